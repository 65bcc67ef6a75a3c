//! What an instance can prove about a change, and the mark that records the attempt.

use jiff::Timestamp;

use super::{
    Detail, FieldValue, Goal, Planner,
    mark::{Entry, Mark},
};
use crate::{
    model::{Change, FieldChange, FieldPath, Health},
    profile::compare::same,
};

/// How good a canary an instance makes, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    /// Its last change has not passed, so it has the least to lose.
    Marked,
    Healthy,
    /// Marked, but it was unhealthy before that, and would fail any change.
    MarkedUnhealthy,
    Unhealthy,
    Pinned,
    /// It has no conditions to wait for.
    NoSignal,
    Suspended,
}

/// One instance's part in the rollout of its service.
#[derive(Clone)]
pub struct Candidate {
    pub rank: Rank,
    pub is_healthy: bool,
    /// The values that its change writes to `spec`.
    pub needs: Vec<FieldValue>,
    /// The values that it vouches for if it passes.
    pub proves: Vec<FieldValue>,
    /// Those of them that an earlier run wrote.
    pub carried: Vec<FieldValue>,
}

impl Candidate {
    /// The paths that its trial is about.
    pub fn paths(&self) -> Vec<FieldPath> {
        self.proves.iter().map(|setting| setting.path.clone()).collect()
    }

    /// One that is already unhealthy is not waited for, unless something rests on it.
    pub fn is_awaited(&self, is_canary: bool) -> bool {
        let is_inert = self.proves.is_empty() && !self.needs.is_empty();
        !matches!(self.rank, Rank::NoSignal | Rank::Suspended)
            && !is_inert
            && (self.is_healthy || is_canary || self.needs.is_empty() || !self.carried.is_empty())
    }
}

fn in_spec(change: &Change) -> impl Iterator<Item = &FieldChange> {
    change.intended().filter(|field| field.path.is_in_spec())
}

fn rewrites(change: &Change, path: &FieldPath) -> bool {
    change.intended().any(|field| field.path.overlaps(path))
}

impl Planner {
    /// `change` is empty for an instance that is only waited for.
    pub fn candidate(&self, detail: &Detail, change: &Change) -> Candidate {
        let (live, standing) = (&detail.instance.live, &detail.standing);
        let profile = self.profile(&detail.instance.row);
        let health = crate::health::status::of(profile, live, &[]);
        let is_pinned = profile.pinned_image.is_some() && profile.is_pinned(&change.applied_to(live));
        let is_marked = !standing.unhealthy_after.is_empty() || !standing.on_trial.is_empty();
        let rank = match () {
            () if profile.is_suspended(live) && change.touches_spec() => Rank::Suspended,
            () if health == Health::NoSignal && change.touches_spec() => Rank::NoSignal,
            () if is_marked && !health.is_healthy() && standing.mark.as_ref().is_some_and(|mark| mark.was_unwell) => {
                Rank::MarkedUnhealthy
            }
            () if is_marked => Rank::Marked,
            () if is_pinned => Rank::Pinned,
            () if health.is_healthy() => Rank::Healthy,
            () => Rank::Unhealthy,
        };
        let needs: Vec<_> =
            FieldValue::all(profile, &detail.instance.row.id, change).filter(|it| it.path.is_in_spec()).collect();
        let carried: Vec<_> = standing.on_trial.iter().filter(|it| !rewrites(change, &it.path)).cloned().collect();
        let takes_effect =
            |setting: &&FieldValue| rank != Rank::Suspended && !(is_pinned && profile.is_version(&setting.path));
        let proves = needs.iter().chain(&carried).filter(takes_effect).cloned().collect();
        Candidate { rank, is_healthy: health.is_healthy(), needs, proves, carried }
    }

    /// The mark to write along with a change. `on_trial` is given if the write is waited for.
    pub fn mark_for(
        &self,
        detail: &Detail,
        change: &Change,
        on_trial: Option<&[FieldValue]>,
        run: &str,
        now: Timestamp,
    ) -> Option<Mark> {
        let instance = &detail.instance;
        let found = match on_trial.is_some() || (detail.standing.is_outdated && !self.is_undoing()) {
            true => detail.standing.mark.clone(),
            false => Mark::read(&instance.live).ok().flatten(),
        };
        let mut mark = found.unwrap_or_else(|| Mark::new(run, now));
        let overwritten: Vec<_> = mark.written.extract_if(.., |entry| rewrites(change, &entry.path)).collect();
        if let Some(on_trial) = on_trial {
            let is_on_trial = |field: &&FieldChange| on_trial.iter().any(|setting| setting.path == field.path);
            mark.written.extend(in_spec(change).filter(is_on_trial).map(Entry::of));
            mark.secrets = instance.secrets.iter().map(|secret| secret.stamp.clone()).collect();
            let is_healthy = crate::health::status::of(self.profile(&instance.row), &instance.live, &[]).is_healthy();
            mark.was_unwell = !is_healthy && (mark.was_unwell || detail.standing.unhealthy_after.is_empty());
            (mark.run, mark.time, mark.failed) = (run.to_owned(), now, false);
        }
        match &self.goal {
            Goal::Portal => mark.rolled_back.retain(|entry| !rewrites(change, &entry.path)),
            // Undoing one run after another keeps every value barred, since the portal may ask for any.
            Goal::Undo(_) => {
                for entry in self.undone(detail, change).chain(overwritten) {
                    if !mark.rolled_back.contains(&entry) {
                        mark.rolled_back.push(entry);
                    }
                }
            }
        }
        (!mark.is_empty()).then_some(mark)
    }

    /// Whether a rollback has nothing to restore on an instance, and yet cron would redo the change.
    pub fn lacks_rollback_mark(&self, detail: &Detail) -> bool {
        let marked = Mark::read(&detail.instance.live).ok().flatten().map(|mark| mark.rolled_back).unwrap_or_default();
        self.undone(detail, &Change::default()).any(|entry| !marked.contains(&entry))
    }

    /// The values of the run being undone that the instance will not have after `change`.
    fn undone(&self, Detail { instance, .. }: &Detail, change: &Change) -> impl Iterator<Item = Entry> {
        let undo = match &self.goal {
            Goal::Undo(undos) => undos.get(&instance.row.id).filter(|undo| undo.uid == instance.live.uid),
            Goal::Portal => None,
        };
        let profile = self.profile(&instance.row);
        let is_gone = move |field: &&FieldChange| {
            rewrites(change, &field.path)
                || !same(profile, &field.path, field.new.as_ref(), instance.live.get(&field.path))
        };
        undo.into_iter().flat_map(|undo| undo.change.intended()).filter(is_gone).map(Entry::of)
    }
}
