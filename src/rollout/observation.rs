//! What one look at a member shows.

use super::{Member, MemberState};
use crate::{
    health::{self, Assessment, Baseline, Effect, Restarts, Signals},
    model::{Health, Object, ROLLOUT_ANNOTATION, redact::Secrets},
    plan::FieldValue,
    profile::Profile,
};

/// Text is already redacted.
#[derive(Clone)]
pub enum Observation {
    /// It could not be read. `is_lasting` if this run is not going to be able to.
    OutOfSight {
        why: String,
        is_lasting: bool,
    },
    /// It is gone, is being deleted, or another object has its name.
    Deleted,
    Seen(Sample),
}

#[derive(Clone)]
pub struct Sample {
    /// Those of the written values that it holds.
    pub holds: Vec<FieldValue>,
    /// The portal asks for nothing else at the written paths.
    pub is_as_asked: bool,
    pub generation: Option<i64>,
    /// It carries the annotation that went with the write.
    pub is_annotated: bool,
    /// Why its health says nothing about those values.
    pub dormancy: Option<&'static str>,
    pub health: Health,
    pub effect: Effect,
    /// When this changes, the soak starts anew.
    pub epoch: u64,
    pub restarts: Restarts,
    /// It was asked of the server. What a watch has delivered may be old, and ends no soak.
    pub is_read: bool,
}

/// What was read about a member.
pub struct Evidence<'a> {
    pub profile: &'a Profile,
    pub live: &'a Object,
    pub signals: &'a Signals,
    pub is_as_asked: bool,
    pub is_read: bool,
    /// Asked for only when there is text to redact.
    pub secrets: &'a dyn Fn() -> Secrets,
}

impl Sample {
    /// Whether the member's write has reached the object, and all its values are still there.
    pub(super) fn shows_write(&self, member: &Member) -> bool {
        match &member.unconfirmed {
            // None of its values takes effect, so only the generation can tell.
            Some(before) if member.write.values.is_empty() => {
                self.generation.is_none() || self.generation != before.generation
            }
            _ => self.holds.len() == member.write.values.len(),
        }
    }
}

impl Observation {
    pub fn of(member: &Member, evidence: &Evidence) -> Self {
        let &Evidence { profile, live, signals, is_as_asked, is_read, secrets } = evidence;
        let write = &member.write;
        if live.uid != write.uid || live.deleted_at.is_some() {
            return Self::Deleted;
        }
        let holds = held_values(member, profile, live);
        let paths = member.paths();
        let assessment = match member.state {
            // What its owner does to it from now on is not measured against the time before the write.
            MemberState::Passed { .. } => {
                Assessment { health: health::current(profile, live, signals), effect: Effect::Shown, epoch: 0 }
            }
            _ if holds.len() < write.values.len() || member.has_relapsed() => {
                health::since_write(profile, live, signals, &Baseline::default(), &[])
            }
            _ => health::since_write(profile, live, signals, &write.baseline, &paths),
        };
        let redact = |text: String| secrets().redact(&text);
        let restarts = health::restarts(signals);
        Self::Seen(Sample {
            holds,
            is_as_asked,
            generation: live.generation,
            is_annotated: live.annotation(ROLLOUT_ANNOTATION).is_some_and(|text| text.contains(&*write.run)),
            dormancy: profile.dormancy(live, &paths),
            health: match assessment.health {
                Health::NotObserved(why) => Health::NotObserved(redact(why)),
                Health::InProgress(why) => Health::InProgress(redact(why)),
                Health::Unhealthy(why) => Health::Unhealthy(redact(why)),
                Health::Failed(why) => Health::Failed(redact(why)),
                good => good,
            },
            effect: assessment.effect,
            epoch: assessment.epoch,
            restarts: Restarts { last: restarts.last.map(redact), ..restarts },
            is_read,
        })
    }
}

/// Those of a member's written values that the object has.
fn held_values(member: &Member, profile: &Profile, live: &Object) -> Vec<FieldValue> {
    let is_untouched = member.unconfirmed.as_ref().is_some_and(|before| before.generation == live.generation);
    let is_held = |value: &&FieldValue| {
        if value.is_delivery {
            return !is_untouched;
        }
        let actual = FieldValue::live(profile, &value.path, live);
        actual == **value || member.write.served.contains(&actual)
    };
    member.write.values.iter().filter(is_held).cloned().collect()
}
