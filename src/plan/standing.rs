//! What an instance's rollout mark means today.

use std::time::Duration;

use jiff::Timestamp;

use super::{
    FieldValue,
    mark::{Entry, Mark},
};
use crate::{
    model::{Diagnostic, FieldPath, Health, Object, text},
    profile::{DesiredField, Profile, compare::holds},
};

#[derive(Clone, Default)]
pub struct Standing {
    /// The mark without the entries that are void.
    pub mark: Option<Mark>,
    /// Values that were written, that the portal still asks for, and that have not passed.
    pub on_trial: Vec<FieldValue>,
    /// Values that were taken back, by a rollback or by hand, and that the portal still asks for.
    pub taken_back: Vec<FieldValue>,
    /// The paths of its last change, if that did not pass and the instance is unhealthy.
    pub unhealthy_after: Vec<FieldPath>,
    /// Why its last change counts as failed. The text is foreign and not yet redacted.
    pub failure: Option<Diagnostic>,
    /// The annotation holds entries that are void for good.
    pub is_outdated: bool,
    /// The annotation is damaged, or from a newer release.
    pub is_unreadable: bool,
}

pub struct Evidence<'a> {
    pub profile: &'a Profile,
    pub live: &'a Object,
    pub health: &'a Health,
    /// `None` where the portal's values cannot be read: then nothing is void.
    pub desired: Option<&'a [DesiredField]>,
    pub timeout: Duration,
    pub now: Timestamp,
}

/// How the portal's intent relates to one entry of a mark.
enum Relation {
    StillAsked { setting: FieldValue, is_live: bool },
    AsksOtherwise,
    NotManaged,
}

impl Standing {
    pub fn of(found: &Mark, evidence: &Evidence) -> Self {
        let mut standing = Self::default();
        let mut mark = found.clone();
        (mark.written, mark.rolled_back) = Default::default();
        for entry in &found.written {
            if let Relation::StillAsked { setting, is_live } = evidence.relation(entry, true) {
                mark.written.push(entry.clone());
                if is_live { &mut standing.on_trial } else { &mut standing.taken_back }.push(setting);
            }
        }
        for entry in &found.rolled_back {
            match evidence.relation(entry, false) {
                Relation::StillAsked { setting, is_live: false } => standing.taken_back.push(setting),
                // A run without cron's config file must not lift a halt that cron relies on.
                Relation::NotManaged => {}
                Relation::StillAsked { .. } | Relation::AsksOtherwise => continue,
            }
            mark.rolled_back.push(entry.clone());
        }

        let is_unhealthy = !evidence.health.is_healthy();
        if is_unhealthy && !found.written.is_empty() {
            standing.unhealthy_after = found.written.iter().map(|entry| entry.path.clone()).collect();
            let is_over = found.failed
                || matches!(evidence.health, Health::Failed(_))
                || text::age(found.time, evidence.now) > evidence.timeout;
            standing.failure = is_over.then(|| {
                let (run, why) = (&found.run, evidence.health.describe());
                Diagnostic::new(format!("it has not become ready since run {run} changed it: {why}"))
                    .hint(format!("correct the value in the portal, or undo it with:\nreconcile rollback {run}"))
            });
        }
        if !is_unhealthy && mark.written.is_empty() {
            mark = mark.passed();
        }
        // While it is unhealthy, void entries still tell which instance the next canary is.
        standing.is_outdated = mark != *found && standing.unhealthy_after.is_empty();
        standing.mark = Some(mark);
        standing
    }

    /// A mark that cannot be read may be about any of the portal's values that the instance has.
    pub fn unreadable(profile: &Profile, live: &Object, desired: &[DesiredField]) -> Self {
        let has = |field: &&DesiredField| {
            field.path.is_in_spec() && holds(profile, &field.path, field.value.as_ref(), live.get(&field.path))
        };
        let on_trial =
            desired.iter().filter(has).map(|field| FieldValue::new(profile, &field.path, live.get(&field.path)));
        Self { on_trial: on_trial.collect(), is_unreadable: true, ..Self::default() }
    }

    pub fn has_mark(&self) -> bool {
        self.mark.is_some() || self.is_unreadable
    }

    pub fn paths_on_trial(&self) -> Vec<FieldPath> {
        self.on_trial.iter().map(|setting| setting.path.clone()).collect()
    }

    pub fn run(&self) -> &str {
        self.mark.as_ref().map_or("", |mark| &mark.run)
    }
}

impl Evidence<'_> {
    fn relation(&self, entry: &Entry, was_written: bool) -> Relation {
        let path = &entry.path;
        let live = self.live.get(path);
        let asked = match self.desired.map(|desired| desired.iter().find(|field| field.path == *path)) {
            Some(None) => return Relation::NotManaged,
            Some(Some(field)) => Some(field.value.as_ref()),
            None => None,
        };
        // A value that the mark withholds is the live one if it was written, and is taken to be
        // the portal's if it was rolled back.
        let value = match &entry.value {
            Some(value) => Some(value).filter(|value| !value.is_null()),
            None if was_written => live,
            None => asked.flatten(),
        };
        if asked.is_some_and(|asked| !holds(self.profile, path, asked, value)) {
            return Relation::AsksOtherwise;
        }
        let is_live = holds(self.profile, path, value, live);
        Relation::StillAsked { setting: FieldValue::new(self.profile, path, value), is_live }
    }
}
