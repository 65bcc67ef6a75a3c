//! A state store.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use reconcile::{
    model::RunId,
    rollout::{Approval, Rollout},
};

#[derive(Default)]
pub struct Store {
    pub rollout: Rollout,
    /// The record as it comes out of the parts that were written.
    written: Rollout,
    pub approvals: BTreeMap<usize, Approval>,
    pub leases: BTreeMap<RunId, Timestamp>,
    /// How often the record has changed or a run has ended.
    pub commits: usize,
}

impl Store {
    pub fn commit(&mut self) {
        self.commits += usize::from(self.rollout.has_changes());
        self.rollout.take_changes().parts.into_iter().for_each(|part| self.written.restore(part));
    }

    /// Reads the record as a new process does, so that whatever was not written is lost.
    pub fn reload(&mut self) {
        self.rollout.clone_from(&self.written);
    }

    pub fn other_runs(&self, own: &RunId, now: Timestamp) -> BTreeSet<RunId> {
        self.leases.iter().filter(|(run, until)| *run != own && **until > now).map(|(run, _)| run.clone()).collect()
    }
}
