//! The member that is recorded for an instance just before it is written.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;

use super::{
    Assignment, Candidate, Fitness, Member, MemberState, Role, Rollout, Settled, Soak, Unconfirmed, Write,
    watch::Watcher,
};
use crate::plan::FieldValue;

pub(super) struct Recording<'a> {
    pub run: &'a Assignment,
    pub rollout: &'a Rollout,
    pub watch: &'a Watcher,
    /// How many instances still lack each value.
    pub lacking: &'a BTreeMap<FieldValue, usize>,
}

impl Recording<'_> {
    pub fn member(&self, candidate: &Candidate, role: Role, now: Timestamp) -> Member {
        let Assignment { run, options, stages, .. } = self.run;
        let writable = candidate.writable.as_ref().expect("only a candidate that can be written is started");
        let previous =
            self.rollout.member(&candidate.id).filter(|known| known.write.uid == writable.uid || known.halts());
        let corrected = previous.filter(|previous| previous.failure.is_some());

        let mut values: Vec<_> = candidate.effective().cloned().collect();
        values.extend(corrected.into_iter().flat_map(|failed| self.kept_values(candidate, failed)));
        let state = match writable.fitness {
            _ if corrected.is_some() => MemberState::pending(now),
            _ if options.no_wait => MemberState::Settled(Settled::NotAwaited),
            Fitness::Dormant => MemberState::Settled(Settled::Dormant),
            Fitness::Unhealthy if role == Role::Wave => MemberState::Settled(Settled::UnhealthyBefore),
            _ => MemberState::pending(now),
        };
        let write = Write {
            run: run.clone(),
            at: previous.map_or(now, |previous| now.max(previous.write.at + Duration::from_micros(1))),
            uid: writable.uid.clone(),
            role,
            has_followers: role == Role::Canary && self.has_followers(&values),
            values,
            served: corrected.map(|failed| failed.write.served.clone()).unwrap_or_default(),
            secrets: writable.secrets.clone(),
            changes_version: writable.changes_version,
            was_unhealthy: corrected
                .map_or(writable.fitness == Fitness::Unhealthy, |failed| failed.write.was_unhealthy),
            stage: stages.get(candidate.stage).map(|stage| stage.name.clone()),
            batch: self.rollout.header().batch,
            baseline: writable.baseline.clone(),
        };
        let unconfirmed = Unconfirmed { generation: writable.generation, previous: previous.cloned().map(Box::new) };
        let failure = corrected.and_then(|failed| failed.failure.clone());
        Member { state, failure, write, watcher: run.clone(), unconfirmed: Some(unconfirmed), confirmed_at: None }
    }

    /// What a failed instance still has of its last write, and keeps through its correction, still has to pass.
    fn kept_values(&self, candidate: &Candidate, failed: &Member) -> Vec<FieldValue> {
        let holds = self.watch.soak(&candidate.id, failed).map_or(&[][..], Soak::holds);
        let is_replaced = |old: &FieldValue| candidate.values.iter().any(|new| new.path.overlaps(&old.path));
        holds.iter().filter(|old| self.lacking.contains_key(old) && !is_replaced(old)).cloned().collect()
    }

    /// Whether other instances lack a value at the paths of these.
    fn has_followers(&self, values: &[FieldValue]) -> bool {
        let at_paths = self.lacking.iter().filter(|(value, _)| values.iter().any(|own| own.path == value.path));
        at_paths.map(|(_, instances)| instances).sum::<usize>() > values.len()
    }
}
