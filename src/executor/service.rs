//! The executor's part in one service.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;
use tokio::time::Instant;

use crate::{
    model::{InstanceId, ServiceName},
    plan::{Allowances, FieldValue},
    rollout::{
        Ask, Assignment, Driver, Forecast, Look, Present, Rollout, Verdict,
        transition::{self, Event},
    },
    store::Shared,
};

/// What the scan has found out about a service, and what has been approved.
#[derive(Clone)]
pub struct ServiceWork {
    pub name: ServiceName,
    pub assignment: Assignment,
    pub looks: Vec<Look>,
    pub forecast: Forecast,
    /// The run's own `--allow-*` flags, for an approval that it stores.
    pub allow: Allowances,
    /// Instances whose stored approval still holds.
    pub approved: BTreeSet<InstanceId>,
    pub undoing: Option<Undoing>,
}

/// What a rollback does to a service's stored record.
#[derive(Clone, Default)]
pub struct Undoing {
    /// The values that it takes from each instance, and so blocks.
    pub values: HashMap<InstanceId, Vec<(FieldValue, Ask)>>,
    /// The values that it unblocks, since it undoes a rollback.
    pub restores: Vec<FieldValue>,
}

impl ServiceWork {
    /// Plays the scan's findings on the service's record. A rollback's own progress is no part of
    /// that, so it gets a record of its own, which is returned.
    pub fn open(&self, stored: &mut Rollout, present: Present) -> (Driver, Option<Rollout>) {
        let mut own = self.undoing.as_ref().map(|undoing| {
            let values: BTreeSet<_> = undoing.values.values().flatten().map(|(value, _)| value).collect();
            let asks: HashMap<_, _> = undoing.values.values().flatten().map(|(value, ask)| (value, *ask)).collect();
            let values: Vec<_> = values.into_iter().map(|value| (value.clone(), asks[value])).collect();
            let event = Event::RolledBack { run: &self.assignment.run, values: &values, restores: &undoing.restores };
            transition::apply(stored, event, present.now);
            Rollout::default()
        });
        let rollout = own.as_mut().unwrap_or(stored);
        let mut driver = Driver::open(self.assignment.clone(), rollout);
        driver.begin(rollout, &self.looks, present);
        (driver, own)
    }

    pub fn undone_on(&self, id: &InstanceId) -> Vec<FieldValue> {
        let values = self.undoing.iter().filter_map(|undoing| undoing.values.get(id)).flatten();
        values.map(|(value, _)| value.clone()).collect()
    }
}

pub struct Service {
    pub work: ServiceWork,
    pub driver: Driver,
    own: Option<Rollout>,
    /// When its current wave began.
    pub released: Instant,
    /// The operator has been asked about its unverified canary.
    pub was_asked: bool,
}

impl Service {
    pub fn open(work: ServiceWork, state: &mut Shared, present: Present) -> Self {
        let (driver, own) = work.open(state.rollouts.entry(work.name.clone()).or_default(), present);
        Self { work, driver, own, released: Instant::now(), was_asked: false }
    }

    /// The record that its driver works on.
    pub fn rollout<'a>(&'a self, state: &'a Shared) -> &'a Rollout {
        self.own.as_ref().unwrap_or_else(|| self.stored(state))
    }

    /// The record in the store. It is the same one, except in a rollback.
    pub fn stored<'a>(&self, state: &'a Shared) -> &'a Rollout {
        &state.rollouts[&self.work.name]
    }

    pub fn in_flight(&self, state: &Shared) -> usize {
        self.driver.in_flight(self.rollout(state))
    }

    pub fn parts<'a>(&'a mut self, state: &'a mut Shared) -> (&'a mut Driver, &'a mut Rollout) {
        let stored = state.rollouts.entry(self.work.name.clone()).or_default();
        (&mut self.driver, self.own.as_mut().unwrap_or(stored))
    }

    /// The members that this transaction has changed.
    pub fn take_changed(&mut self, state: &Shared) -> Vec<InstanceId> {
        let changed = self.rollout(state).changed_members().cloned().collect();
        self.own.iter_mut().for_each(|own| drop(own.take_changes()));
        changed
    }

    /// A pending instance that has been rolled back leaves the stored rollout.
    pub fn note_restored(&self, state: &mut Shared, id: &InstanceId, now: Timestamp) {
        let Some(stored) = state.rollouts.get_mut(&self.work.name).filter(|_| self.own.is_some()) else { return };
        let undone = self.work.undone_on(id);
        if stored.member(id).is_some_and(|member| member.write.values.iter().any(|value| undone.contains(value))) {
            self.driver.judge(stored, id, Verdict::Lost("was rolled back".into()), now);
        }
    }
}
