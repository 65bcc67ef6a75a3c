//! When the earlier stages let an instance go.

use std::collections::HashMap;

use jiff::Timestamp;

use super::{Candidate, Rollout, Stage, Timing, Wait};
use crate::model::{FieldPath, InstanceId};

/// What the stages so far hold against later ones. It is filled one stage after another.
pub(super) struct StageGates<'a> {
    stages: &'a [Stage],
    rollout: &'a Rollout,
    now: Timestamp,
    /// An instance of an earlier stage that is pending, whatever its paths.
    pending: Option<&'a InstanceId>,
    by_path: HashMap<&'a FieldPath, Wait>,
}

impl<'a> StageGates<'a> {
    pub fn new(stages: &'a [Stage], rollout: &'a Rollout, now: Timestamp) -> Self {
        Self { stages, rollout, now, pending: None, by_path: HashMap::new() }
    }

    /// What holds up an instance of the next stage.
    pub fn wait(&self, candidate: &Candidate) -> Option<Wait> {
        let waits = candidate.in_spec().filter_map(|value| self.by_path.get(&value.path));
        let longest = waits.max_by_key(|wait| end(wait)).cloned();
        self.pending.map(|id| Wait::Pending(id.clone())).or(longest)
    }

    /// Takes in a stage: its members, and each instance that still differs with its own wait.
    pub fn add_stage(&mut self, place: usize, differing: impl Iterator<Item = (&'a Candidate, Option<Timestamp>)>) {
        let Some(Stage { name, bake }) = self.stages.get(place) else { return };
        let mut members = self.rollout.members().filter(|(_, member)| member.write.stage.as_ref() == Some(name));
        self.pending = self.pending.or_else(|| Some(members.find(|(_, member)| member.is_pending())?.0));

        let baked = |time: Timestamp| Wait::Until { time: time + *bake, cause: Timing::Stage(name.clone()) };
        for pass in self.rollout.header().last_passes.iter().filter(|pass| pass.stage == *name) {
            if pass.at + *bake > self.now {
                self.raise(&pass.path, baked(pass.at));
            }
        }
        for (candidate, not_before) in differing {
            let wait = match not_before {
                Some(time) => baked(time),
                None => Wait::Stage { stage: name.clone(), instance: candidate.id.clone() },
            };
            candidate.in_spec().for_each(|value| self.raise(&value.path, wait.clone()));
        }
    }

    fn raise(&mut self, path: &'a FieldPath, wait: Wait) {
        if self.by_path.get(path).is_none_or(|known| end(known) < end(&wait)) {
            self.by_path.insert(path, wait);
        }
    }
}

/// A wait with no known end is the longest.
fn end(wait: &Wait) -> Timestamp {
    wait.not_before().unwrap_or(Timestamp::MAX)
}
