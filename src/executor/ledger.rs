//! What a run does inside a transaction of the store: it takes in what has happened, asks the drivers
//! what is next, and records that. It sends nothing.

use std::collections::{BTreeSet, HashMap, HashSet};

use tokio::time::Instant;

use super::{
    Facts, Message, RunContext, ServiceWork,
    annotations::{AnnotateJob, Annotations},
    approvals,
    attempts::Attempts,
    journal::Journal,
    outcome::outcome,
    service::Service,
    services::{Services, Wave},
    write::{WriteJob, WriteResult},
};
use crate::{
    model::{Health, InstanceId, Outcome, State},
    rollout::{Look, Observation, Present, Role, Wait, window::Opening},
    store::{Batch, Ending, LEASE, Shared},
};

pub struct Ledger<'a> {
    context: RunContext<'a>,
    pub services: Services,
    pub attempts: Attempts<'a>,
    pub annotations: Annotations<'a>,
    journal: Journal,
    /// When its lease was last renewed.
    renewed: Option<Instant>,
}

/// What follows from a transaction, once it has been stored.
#[derive(Default)]
pub struct Effects {
    pub writes: Vec<WriteJob>,
    /// The instances about which something may have changed.
    pub touched: BTreeSet<InstanceId>,
    pub waves: Vec<Wave>,
    /// The health of the canaries that have been looked at.
    pub canaries: Vec<(InstanceId, Health)>,
}

impl<'a> Ledger<'a> {
    pub fn new(context: RunContext<'a>) -> Self {
        Self {
            context,
            services: Services::default(),
            attempts: Attempts::new(context),
            annotations: Annotations::new(context),
            journal: Journal::new(context.header.clone()),
            renewed: None,
        }
    }

    pub fn open(&mut self, state: &mut Shared, batch: &mut Batch, work: Vec<ServiceWork>, has_waited: bool) {
        let other_runs = self.context.other_runs(state);
        let present = self.context.present(&other_runs);
        if self.context.header.undoes.is_some() || !self.context.header.dismissed.is_empty() {
            self.journal.record_run(batch);
        }
        let mut services = Vec::new();
        for work in work {
            self.record_approval(state, batch, &work);
            let mut service = Service::open(work, state, present);
            if has_waited {
                service.driver.forget_looks();
            }
            services.push(service);
        }
        self.services = Services::new(services, self.context.plans);
        self.annotations.open(&self.services, state);
    }

    fn record_approval(&mut self, state: &Shared, batch: &mut Batch, work: &ServiceWork) {
        let ServiceWork { name, assignment, forecast, undoing, .. } = work;
        if assignment.retry_failed {
            batch.forget_rewrites(name);
        }
        for approval in state.approvals.values().filter(|it| undoing.is_some() && it.service == *name) {
            batch.withdraw_approval(&approval.instance);
        }
        for candidate in &assignment.candidates {
            let is_due = candidate.writable.is_some() && !forecast.waits.contains_key(&candidate.id);
            if let Some(plan) = self.context.plan(&candidate.id).filter(|_| is_due) {
                self.journal.approve(batch, self.context.planner(), plan);
            }
        }
    }

    pub fn step(&mut self, state: &mut Shared, batch: &mut Batch, messages: Vec<Message>) -> Effects {
        let other_runs = self.context.other_runs(state);
        let present = self.context.present(&other_runs);
        if self.renewed.is_none_or(|renewed| renewed.elapsed() > LEASE / 5) {
            batch.renew_lease(&self.context.header.id, present.now);
            self.renewed = Some(Instant::now());
        }
        if self.context.recheck.closed().is_some() {
            self.context.permit.stop.cancel();
        }

        let mut effects = Effects::default();
        effects.touched.extend(self.attempts.take_in_holds(&mut self.services, state));
        for message in messages {
            match message {
                Message::Written(id, result) => {
                    self.take_result(state, batch, &id, *result);
                    effects.touched.insert(id);
                }
                Message::Annotated(id, result) => self.annotations.finish(id, *result),
                Message::Looks(looks) => {
                    looks.into_iter().for_each(|look| self.take_look(state, look, present, &mut effects));
                }
            }
        }
        if !self.context.is_stopped() {
            for (place, id) in self.services.start(state, present, &mut effects.waves) {
                effects.writes.extend(self.prepare_write(state, batch, place, &id));
            }
        }

        effects.touched.extend(self.services.take_changed(state));
        for id in effects.touched.iter().filter(|id| self.attempts.get(id).is_some()) {
            if let Some(outcome) = self.outcome(state, id, None) {
                self.journal.end(batch, &outcome, self.attempts.served(id));
            }
        }
        effects
    }

    pub fn take_result(&mut self, state: &mut Shared, batch: &mut Batch, id: &InstanceId, result: WriteResult) {
        let Some(service) = self.services.of_mut(id) else { return };
        self.attempts.take_result(service, state, batch, id, &result);
        match result {
            WriteResult::Landed(landed) => self.annotations.written(id, landed.object, service.rollout(state)),
            WriteResult::Uncertain(_) => self.annotations.forget(id),
            WriteResult::Requeued(_) => self.journal.set(batch, id, &Ending::not_started()),
            WriteResult::NotWritten(..) => {}
        }
    }

    fn take_look(&mut self, state: &mut Shared, look: Look, present: Present, effects: &mut Effects) {
        let Some(service) = self.services.of_mut(&look.id) else { return };
        let (driver, rollout) = service.parts(state);
        let is_canary = rollout.member(&look.id).is_some_and(|it| it.is_pending() && it.write.role == Role::Canary);
        if let (Observation::Seen(sample), true) = (&look.observation, is_canary) {
            effects.canaries.push((look.id.clone(), sample.health.clone()));
        }
        effects.touched.insert(look.id.clone());
        driver.observe(rollout, look, present);
    }

    fn prepare_write(&mut self, state: &Shared, batch: &mut Batch, place: usize, id: &InstanceId) -> Option<WriteJob> {
        let (plan, service) = (self.context.plan(id)?, &self.services[place]);
        self.journal.approve(batch, self.context.planner(), plan);
        self.journal.set(batch, id, &Ending::started());

        let assignment = &service.work.assignment;
        let mut candidate = service.driver.writing().get(id)?.clone();
        let is_correction = service.stored(state).member(id).is_some_and(|member| member.failure.is_some());
        if is_correction || assignment.options.ignores_timing || !candidate.touches_spec() {
            candidate.opening = Opening::default();
        }
        Some(WriteJob {
            plan: plan.clone(),
            candidate,
            annotation: self.annotations.for_write(service, state, plan),
            options: assignment.options.clone(),
            policy: assignment.policy,
            released: service.released,
            may_requeue: self.attempts.may_requeue(id),
        })
    }

    pub fn allow_unverified(&mut self, state: &mut Shared, place: usize) {
        let (driver, rollout) = self.services[place].parts(state);
        driver.allow_unverified(rollout, self.context.clock.now());
        driver.forget_looks();
    }

    /// The last transaction. The outcomes are taken before a rollout that has ended loses its members.
    pub fn close(&mut self, state: &mut Shared, batch: &mut Batch) -> HashMap<InstanceId, Outcome> {
        let (now, outcomes) = (self.context.clock.now(), self.outcomes(state));
        for (id, outcome) in &outcomes {
            if self.attempts.get(id).is_some() || outcome.state != State::Drifted {
                self.journal.end(batch, outcome, self.attempts.served(id));
            }
        }
        for service in self.services.iter_mut() {
            if self.context.is_stopped() || service.work.undoing.is_some() {
                continue;
            }
            for approval in approvals::to_store(service, self.context.plans, &self.attempts, now) {
                self.journal.record_run(batch);
                batch.approve(&approval);
                state.approvals.insert(approval.instance.clone(), approval);
            }
            let (driver, rollout) = service.parts(state);
            driver.close(rollout, now);
        }
        self.annotations.take_in(HashMap::new(), self.services.take_changed(state));
        self.journal.finish(batch, now);
        batch.release_lease(&self.context.header.id);
        outcomes
    }

    pub fn is_recorded(&self) -> bool {
        self.journal.is_recorded()
    }

    pub fn is_at_work(&self, state: &Shared) -> bool {
        if self.context.is_stopped() {
            return self.services.writing() > 0;
        }
        let other_runs = self.context.other_runs(state);
        let present = self.context.present(&other_runs);
        self.services.iter().any(|service| service.driver.is_at_work(service.rollout(state), present))
    }

    /// The instances whose writes must not be sent after all.
    pub fn revoked(&self, state: &Shared) -> HashSet<InstanceId> {
        let now = self.context.clock.now();
        let vetoed = self.services.iter().flat_map(|service| service.driver.vetoes(service.rollout(state), now));
        vetoed.chain(self.attempts.held().cloned()).collect()
    }

    pub fn annotation_jobs(&mut self, state: &Shared) -> Vec<AnnotateJob> {
        self.annotations.jobs(&self.services, &self.attempts, state)
    }

    pub fn outcome(&self, state: &Shared, id: &InstanceId, wait: Option<&Wait>) -> Option<Outcome> {
        let service = self.services.of(id)?;
        let rollout = service.rollout(state);
        let facts = Facts {
            service: &service.work.name,
            policy: service.work.assignment.policy,
            rollout,
            attempt: self.attempts.get(id),
            wait,
            soak: rollout.member(id).and_then(|member| service.driver.soak(id, member)),
            is_approved: true,
        };
        Some(outcome(self.context.plan(id)?, &facts))
    }

    pub fn outcomes(&self, state: &Shared) -> HashMap<InstanceId, Outcome> {
        let mut waits = HashMap::new();
        for service in self.services.iter() {
            let approved = service.work.assignment.candidates.iter().filter(|it| it.writable.is_some());
            waits.extend(approved.map(|candidate| (&candidate.id, &Wait::Turn)));
            let lasting = service.driver.waits().filter(|(_, wait)| !self.context.is_stopped() || wait.is_final());
            waits.extend(lasting.map(|(candidate, wait)| (&candidate.id, wait)));
        }
        let outcomes = self.services.instances().filter_map(|id| self.outcome(state, id, waits.get(id).copied()));
        outcomes.map(|outcome| (outcome.row.id.clone(), outcome)).collect()
    }
}
