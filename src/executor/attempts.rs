//! What has become of each write, and of those that a hold has stopped since the run began.

use std::collections::HashMap;

use super::{
    RunContext,
    outcome::Attempt,
    service::Service,
    services::Services,
    write::{Landed, WriteResult},
};
use crate::{
    config::Holds,
    model::{Change, Diagnostic, InstanceId, State},
    plan::{FieldValue, Rewrite},
    rollout::Verdict,
    store::{Batch, Shared},
};

/// An instance whose health keeps changing is written as it is after this many tries.
const MOST_REQUEUES: usize = 3;

pub struct Attempts<'a> {
    context: RunContext<'a>,
    results: HashMap<InstanceId, Attempt>,
    requeues: HashMap<InstanceId, usize>,
    /// The numbers of the stored holds that have been taken in.
    known_holds: Option<Vec<u64>>,
    held: HashMap<InstanceId, Diagnostic>,
}

impl<'a> Attempts<'a> {
    pub fn new(context: RunContext<'a>) -> Self {
        Self { context, results: HashMap::new(), requeues: HashMap::new(), known_holds: None, held: HashMap::new() }
    }

    pub fn get(&self, id: &InstanceId) -> Option<&Attempt> {
        self.results.get(id)
    }

    /// What the server made of the change, where that is not exactly the approved one.
    pub fn served(&self, id: &InstanceId) -> Option<Change> {
        match self.get(id)? {
            Attempt::Written { served, .. } => served.clone(),
            _ => None,
        }
    }

    pub fn may_requeue(&self, id: &InstanceId) -> bool {
        self.requeues.get(id).is_none_or(|count| *count < MOST_REQUEUES)
    }

    pub fn held(&self) -> impl Iterator<Item = &InstanceId> {
        self.held.keys()
    }

    /// Takes the instances out of the run that have been put on hold since it began, and returns them.
    pub fn take_in_holds(&mut self, services: &mut Services, state: &Shared) -> Vec<InstanceId> {
        let numbers: Vec<_> = state.holds.iter().map(|hold| hold.number).collect();
        if self.known_holds.as_ref() == Some(&numbers) {
            return Vec::new();
        }
        self.known_holds = Some(numbers);
        let mut holds = Holds::new(&[], &state.holds, &self.context.config.stages, self.context.clock.now());
        if self.context.planner().is_undoing() {
            holds = holds.for_rollback();
        }
        for plan in self.context.plans.iter().filter(|plan| plan.is_writable() && !holds.is_empty()) {
            let Some(hold) = holds.on(&plan.outcome.row) else { continue };
            if plan.outcome.change.fields.iter().any(|field| hold.covers(field)) {
                self.held.insert(plan.id().clone(), hold.reason.clone());
            }
        }

        let mut withdrawn = Vec::new();
        for service in services.iter_mut() {
            for candidate in service.driver.withdraw(|id| self.held.contains_key(id)) {
                let attempt = Attempt::NotWritten(State::Held, self.held[&candidate.id].clone());
                self.results.insert(candidate.id.clone(), attempt);
                withdrawn.push(candidate.id);
            }
        }
        withdrawn
    }

    /// Tells the service's driver how a write went.
    pub fn take_result(
        &mut self,
        service: &mut Service,
        state: &mut Shared,
        batch: &mut Batch,
        id: &InstanceId,
        result: &WriteResult,
    ) {
        let now = self.context.clock.now();
        let (driver, rollout) = service.parts(state);
        let attempt = match (result, self.held.get(id)) {
            (WriteResult::Landed(landed), _) => {
                self.record_landing(service, state, batch, id, landed);
                let Landed { served, refusal, notes, .. } = landed;
                Attempt::Written { served: served.clone(), refusal: refusal.clone(), notes: notes.clone() }
            }
            (WriteResult::Uncertain(why), _) => {
                driver.lost(id);
                Attempt::Uncertain(why.clone())
            }
            (WriteResult::NotWritten(result, why), _) => {
                driver.not_written(rollout, id, None, now);
                Attempt::NotWritten(*result, why.clone())
            }
            (WriteResult::Requeued(_), Some(hold)) => {
                driver.not_written(rollout, id, None, now);
                Attempt::NotWritten(State::Held, hold.clone())
            }
            (WriteResult::Requeued(candidate), None) => {
                let mut candidate = candidate.clone();
                // The job's copy has lost its window if that did not apply at the time.
                if let Some(queued) = driver.writing().get(id) {
                    candidate.opening = queued.opening.clone();
                }
                driver.not_written(rollout, id, Some(candidate), now);
                *self.requeues.entry(id.clone()).or_default() += 1;
                return;
            }
        };
        self.results.insert(id.clone(), attempt);
    }

    fn record_landing(
        &self,
        service: &mut Service,
        state: &mut Shared,
        batch: &mut Batch,
        id: &InstanceId,
        landed: &Landed,
    ) {
        let (Some(plan), now) = (self.context.plan(id), self.context.clock.now()) else { return };
        let (profile, change) = (self.context.planner().profile(&plan.outcome.row), &plan.outcome.change);
        let (driver, rollout) = service.parts(state);
        let mut spellings = Vec::new();
        for value in rollout.member(id).into_iter().flat_map(|member| &member.write.values) {
            let live = FieldValue::live(profile, &value.path, &landed.object);
            if live != *value {
                spellings.push(live);
            }
        }
        driver.landed(rollout, id, spellings, landed.baseline.clone(), now);
        if let Some(why) = landed.refusal.as_ref().filter(|_| change.touches_spec()) {
            driver.judge(rollout, id, Verdict::Failed(why.message.clone()), now);
        }

        service.note_restored(state, id, now);
        for field in change.intended() {
            batch.rewrite(&service.work.name, Rewrite::of(id, &landed.object.uid, field));
        }
        if state.approvals.remove(id).is_some() {
            batch.withdraw_approval(id);
        }
    }
}
