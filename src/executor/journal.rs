//! Keeps the run's entry in the journal up to date.

use std::collections::HashMap;

use jiff::Timestamp;

use crate::{
    model::{Change, InstanceId, Outcome},
    plan::{InstancePlan, Planner},
    store::{Batch, Ending, Entry, EntryResult, Footer, RunHeader, tally},
};

pub struct Journal {
    header: RunHeader,
    /// A run that neither writes nor decides anything is not recorded.
    is_recorded: bool,
    entries: HashMap<InstanceId, Recorded>,
}

/// What the store has of one entry so far.
struct Recorded {
    place: usize,
    result: EntryResult,
    may_be_written: bool,
}

impl Journal {
    pub fn new(header: RunHeader) -> Self {
        Self { header, is_recorded: false, entries: HashMap::new() }
    }

    pub fn is_recorded(&self) -> bool {
        self.is_recorded
    }

    fn has(&self, id: &InstanceId) -> bool {
        self.entries.contains_key(id)
    }

    pub fn record_run(&mut self, batch: &mut Batch) {
        if !std::mem::replace(&mut self.is_recorded, true) {
            batch.begin_run(self.header.clone());
        }
    }

    /// Records all that a rollback of this plan needs.
    pub fn approve(&mut self, batch: &mut Batch, planner: &Planner, plan: &InstancePlan) {
        let Some(detail) = plan.detail.as_ref().filter(|_| !self.has(plan.id())) else { return };
        self.record_run(batch);
        let entry = Entry {
            change: plan.outcome.change.clone(),
            values: plan.values(planner),
            last_set: plan.outcome.last_set.to_vec(),
            ..Entry::new(plan.id(), &plan.outcome.row, &detail.instance.live.uid)
        };
        let place = self.entries.len();
        batch.entry(&self.header.id, place, &entry);
        self.entries
            .insert(plan.id().clone(), Recorded { place, result: EntryResult::NotStarted, may_be_written: false });
    }

    pub fn end(&mut self, batch: &mut Batch, outcome: &Outcome, served: Option<Change>) {
        self.set(batch, &outcome.row.id, &Ending::of(outcome, served));
    }

    pub fn set(&mut self, batch: &mut Batch, id: &InstanceId, ending: &Ending) {
        if let Some(recorded) = self.entries.get_mut(id) {
            batch.ending(&self.header.id, recorded.place, ending);
            (recorded.result, recorded.may_be_written) = (ending.result, ending.written);
        }
    }

    pub fn finish(&self, batch: &mut Batch, time: Timestamp) {
        if self.is_recorded {
            let results = tally(self.entries.values().map(|recorded| recorded.result));
            let has_written = self.entries.values().any(|recorded| recorded.may_be_written);
            batch.finish_run(&self.header.id, Footer { time, results, has_written });
        }
    }
}
