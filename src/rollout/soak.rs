//! Turns what one run sees of one member into verdicts. Nothing of it is stored, so a soak counts
//! only time that this run has watched.

use std::time::Duration;

use jiff::Timestamp;

use super::{Member, MemberState, Observation, Policy, Role, RolloutOptions, Sample, Verdict, Write};
use crate::{
    health::Effect,
    model::{Health, text},
    plan::FieldValue,
};

const SOAK: Duration = Duration::from_secs(30);
/// A new version often starts well and fails in its migrations, and a controller can take minutes to act.
pub(super) const LONG_SOAK: Duration = Duration::from_secs(300);
/// How long a request that was cut off may still take to reach the object.
const LANDING: Duration = Duration::from_secs(3);

pub(super) const NO_SIGNAL: &str = "it has no health signal";

#[derive(Clone, Copy)]
pub struct Terms<'a> {
    pub options: &'a RolloutOptions,
    pub policy: Policy,
    pub allows_unverified: bool,
    /// The operator has accepted that its values restart nothing, so no restart is waited for.
    pub is_waived: bool,
}

#[derive(Clone, Default)]
pub struct Soak {
    healthy: Option<Stretch>,
    first_seen: Option<Timestamp>,
    last_seen: Option<Timestamp>,
    /// When this run first found an unconfirmed write missing.
    missing_since: Option<Timestamp>,
    /// It was healthy when this run first saw it, and so gets a whole `--timeout` from then.
    started_healthy: bool,
    /// It has failed, and has been healthy at each of this run's looks. It gets one try in a run, or an
    /// instance that comes and goes would keep the run waiting for ever.
    is_recovering: bool,
    holds: Vec<FieldValue>,
    restarts: Option<u32>,
    next_look: Option<Timestamp>,
    is_beyond_reach: bool,
}

/// An unbroken stretch of health.
#[derive(Clone, Copy)]
struct Stretch {
    since: Timestamp,
    epoch: u64,
}

impl Terms<'_> {
    /// How long an instance must stay healthy. `is_confirmed` if its broker has confirmed the change.
    pub fn soak(&self, write: &Write, effect: Effect, is_confirmed: bool) -> Duration {
        let is_risky = write.changes_version || effect == Effect::NotShown;
        self.options.soak.unwrap_or(match () {
            () if is_confirmed || write.baseline.is_blind() => Duration::ZERO,
            () if is_risky && write.role == Role::Canary && self.policy == Policy::Forward => LONG_SOAK,
            () => SOAK,
        })
    }
}

impl Soak {
    /// When a look could give a verdict although nothing has changed.
    pub fn next_look(&self) -> Option<Timestamp> {
        self.next_look
    }

    pub fn is_recovering(&self) -> bool {
        self.is_recovering
    }

    /// Those of the written values that the instance had when it was last seen.
    pub(super) fn holds(&self) -> &[FieldValue] {
        &self.holds
    }

    fn is_running(&self) -> bool {
        self.healthy.is_some()
    }

    /// Whether this run has given up on reading the instance.
    pub fn is_beyond_reach(&self) -> bool {
        self.is_beyond_reach
    }

    /// Nobody is watching from here until the next observation.
    pub fn interrupt(&mut self) {
        self.healthy = None;
    }

    /// `at` is when the instance was asked for.
    pub fn observe(
        &mut self,
        member: &Member,
        observation: Observation,
        at: Timestamp,
        terms: Terms,
    ) -> Option<Verdict> {
        self.next_look = None;
        let may_recover = std::mem::take(&mut self.is_recovering) || self.first_seen.is_none();
        self.is_beyond_reach = matches!(observation, Observation::OutOfSight { is_lasting: true, .. });
        let sample = match observation {
            Observation::Seen(sample) => sample,
            Observation::Deleted => {
                self.interrupt();
                return Some(Verdict::Lost("was deleted".into()));
            }
            Observation::OutOfSight { why, .. } => {
                self.interrupt();
                let MemberState::Pending { since, .. } = member.state else { return None };
                let deadline = self.last_seen.unwrap_or(since).max(since) + terms.options.timeout;
                self.next_look = Some(deadline);
                let timeout = text::duration(terms.options.timeout);
                return (at >= deadline).then(|| Verdict::TimedOut(format!("out of sight for {timeout}: {why}")));
            }
        };
        if self.first_seen.is_none() {
            (self.first_seen, self.started_healthy) = (Some(at), sample.health.is_healthy());
        }
        self.last_seen = Some(at);
        self.holds.clone_from(&sample.holds);

        if member.state == MemberState::Failed {
            return may_recover.then(|| self.watch_failed(member, sample, at, terms)).flatten();
        }
        if let Some(verdict) = self.departure(member, &sample, at) {
            self.interrupt();
            return verdict;
        }
        match member.state {
            MemberState::Pending { since, .. } => self.watch_pending(member, sample, since, at, terms),
            MemberState::Passed { restarts, .. } => self.watch_passed(sample, restarts),
            _ => match sample.health {
                Health::Healthy { .. } if sample.effect != Effect::NoRestart => Some(Verdict::Healthy),
                Health::Unhealthy(why) | Health::Failed(why) => Some(Verdict::Unhealthy(why)),
                _ => None,
            },
        }
    }

    /// `Some` if its health says nothing about the written values, with the verdict if there is one yet.
    fn departure(&mut self, member: &Member, sample: &Sample, at: Timestamp) -> Option<Option<Verdict>> {
        if sample.shows_write(member) {
            return sample.dormancy.map(|dormancy| Some(Verdict::Dormant(format!("was {dormancy}"))));
        }
        // Landing and being undone take two generations.
        let edits = member.unconfirmed.as_ref().map(|before| sample.generation.zip(before.generation));
        let is_unwritten = edits.is_some_and(|edits| edits.is_none_or(|(now, before)| now < before + 2));
        let lost = member.write.values.iter().find(|value| !sample.holds.contains(value));
        if let Some(lost) = lost.filter(|_| !is_unwritten || sample.is_annotated) {
            return Some(Some(Verdict::Lost(format!("had {} changed by someone else", lost.path))));
        }
        let given_up = *self.missing_since.get_or_insert(at) + LANDING;
        self.next_look = Some(given_up);
        Some((at >= given_up || at >= member.write.at + LANDING * 20).then_some(Verdict::NeverLanded))
    }

    fn watch_pending(
        &mut self,
        member: &Member,
        sample: Sample,
        since: Timestamp,
        at: Timestamp,
        terms: Terms,
    ) -> Option<Verdict> {
        let counted_from = self.first_seen.filter(|_| self.started_healthy).map_or(since, |seen| seen.max(since));
        let deadline = counted_from + terms.options.timeout;
        let is_late = at >= deadline;
        self.next_look = Some(deadline);

        let was_running = self.is_running();
        let restart = self.restart(&sample);
        let trouble = match (&sample.health, restart) {
            (Health::Failed(why), _) => return Some(Verdict::Failed(why.clone())),
            (Health::NotObserved(why) | Health::InProgress(why), None) => {
                self.interrupt();
                return is_late.then(|| Verdict::TimedOut(why.clone()));
            }
            (Health::Unhealthy(why), _) => Some(why.clone()),
            (_, restart) => restart,
        };
        if let Some(why) = trouble {
            self.interrupt();
            return match is_late {
                true => Some(Verdict::Failed(why)),
                false => (member.trouble() != Some(&why)).then_some(Verdict::Unhealthy(why)),
            };
        }
        if self.healthy.is_some_and(|stretch| stretch.epoch != sample.epoch) {
            self.interrupt();
        }
        if is_late && was_running && !self.is_running() {
            return Some(Verdict::Failed("it does not stay healthy".into()));
        }

        let awaits_restart = sample.effect == Effect::NoRestart && !terms.is_waived;
        let verdict = self.count(member, &sample, at, terms);
        if awaits_restart && !(is_late && verdict.is_some()) {
            self.next_look = self.next_look.max(Some(deadline));
        } else if verdict.is_some() {
            return verdict;
        }
        member.trouble().map(|_| Verdict::Healthy)
    }

    fn watch_passed(&mut self, sample: Sample, restarts_when_passed: u32) -> Option<Verdict> {
        self.interrupt();
        self.restarts.get_or_insert(restarts_when_passed);
        match (self.restart(&sample), sample.health) {
            (_, Health::Unhealthy(why) | Health::Failed(why)) | (Some(why), _) => Some(Verdict::Unhealthy(why)),
            _ => None,
        }
    }

    /// A failed instance passes by staying healthy with what the portal asks for now.
    fn watch_failed(&mut self, member: &Member, sample: Sample, at: Timestamp, terms: Terms) -> Option<Verdict> {
        let is_disturbed = self.restart(&sample).is_some() || self.healthy.is_some_and(|it| it.epoch != sample.epoch);
        let is_verifiable = sample.health != Health::NoSignal && sample.effect != Effect::NoRestart;
        let is_fit = sample.is_as_asked && sample.dormancy.is_none() && sample.health.is_healthy();
        if !is_fit || is_disturbed || !(is_verifiable || terms.allows_unverified) {
            self.interrupt();
            return None;
        }
        self.is_recovering = true;
        self.count(member, &sample, at, terms)
    }

    /// Counts a healthy sample towards the soak, and gives the verdict once that is over.
    fn count(&mut self, member: &Member, sample: &Sample, at: Timestamp, terms: Terms) -> Option<Verdict> {
        let stretch = *self.healthy.get_or_insert(Stretch { since: at, epoch: sample.epoch });
        let is_confirmed = sample.health == Health::Healthy { confirmed: true };
        let ends = stretch.since + terms.soak(&member.write, sample.effect, is_confirmed);
        self.next_look = Some(ends);
        if at < ends || !sample.is_read {
            return None;
        }
        let holds = sample.holds.clone();
        Some(match (&sample.health, sample.effect) {
            (_, Effect::NoRestart) => Verdict::Unverified { why: "nothing was restarted".into(), holds },
            (Health::NoSignal, _) => Verdict::Unverified { why: NO_SIGNAL.into(), holds },
            _ => Verdict::Passed { holds, restarts: sample.restarts.count },
        })
    }

    /// The cause, if a container has restarted since the last sample.
    fn restart(&mut self, sample: &Sample) -> Option<String> {
        let before = self.restarts.replace(sample.restarts.count)?;
        let cause = || sample.restarts.last.clone().unwrap_or_else(|| "a container has restarted".into());
        (sample.restarts.count > before).then(cause)
    }
}
