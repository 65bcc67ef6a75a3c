//! Plays the run on copies of the rollouts, to say what would become of each instance.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::Review;
use crate::{
    executor::{self, Facts, ServiceWork},
    health,
    model::{Diagnostic, InstanceId, Outcome, ServiceName, State, text},
    plan::InstancePlan,
    rollout::{Block, Fitness, Forecast, Present, Rollout, Wait, explain_halt},
};

pub struct ServicePreview {
    pub work: ServiceWork,
    /// The record, with what this run has seen.
    pub rollout: Rollout,
    /// What `--retry-failed` would dismiss.
    pub dismissals: Vec<String>,
    /// Whether the executor has anything to write, watch or record.
    pub(super) has_work: bool,
}

impl ServicePreview {
    pub fn halt(&self) -> Option<Diagnostic> {
        let failed = self.rollout.halted_by(self.work.assignment.options.max_failures);
        let failed: Vec<_> = failed.into_iter().map(|(id, _)| id.clone()).collect();
        (!failed.is_empty()).then(|| explain_halt(&self.work.name, &failed, &self.rollout))
    }
}

impl Review<'_> {
    /// Works out the outcomes, and takes each change out of the run that waits for a person. So a halt
    /// that ends in mid-run lets nothing through that was not put to the operator.
    pub(super) fn settle(&mut self) {
        loop {
            let mut has_withheld = false;
            for (id, state, why) in self.preview() {
                let place = self.plans.binary_search_by(|plan| plan.id().cmp(&id)).expect("a candidate has a plan");
                self.plans[place].withhold(state, why);
                has_withheld = true;
            }
            if !(self.limit_changes() || has_withheld) {
                return;
            }
        }
    }

    /// Returns the instances that are halted or refused by their rollout.
    fn preview(&mut self) -> Vec<(InstanceId, State, Diagnostic)> {
        let mut by_service: HashMap<&str, Vec<_>> = HashMap::new();
        for plan in self.plans.iter().filter(|plan| plan.detail.is_some()) {
            by_service.entry(plan.outcome.row.service()).or_default().push(plan);
        }
        let (mut services, mut outcomes, mut barred) = (Vec::new(), HashMap::new(), Vec::new());
        for name in self.control_planes.keys() {
            let plans = by_service.remove(&**name).unwrap_or_default();
            let shared = self.session.shared();
            let stored = shared.rollouts.get(name).filter(|rollout| !rollout.is_empty());
            if plans.is_empty() && stored.is_none() && !self.is_undoing() && !shared.tugs_of_war.contains_key(name) {
                continue;
            }
            let service = self.preview_service(name, &plans, &mut outcomes);
            for (id, wait) in service.work.forecast.waits.iter().filter(|(_, wait)| wait.is_final()) {
                barred.push((id.clone(), wait.state(), wait.explain(name, &service.rollout)));
            }
            services.push(service);
        }
        (self.services, self.outcomes) = (services, outcomes);
        barred
    }

    fn preview_service(
        &self,
        name: &ServiceName,
        plans: &[&InstancePlan],
        outcomes: &mut HashMap<InstanceId, Outcome>,
    ) -> ServicePreview {
        let (shared, now) = (self.session.shared(), self.session.now());
        let other_runs = shared.other_runs(&self.session.run, now);
        let present = Present { now, other_runs: &other_runs };
        let mut work = self.work(name, plans);
        let mut stored = shared.rollouts.get(name).cloned().unwrap_or_default();
        let dismissals = self.dismissals(&work, stored.clone(), present);

        let (driver, own) = work.open(&mut stored, present);
        let rollout = own.as_ref().unwrap_or(&stored);
        work.forecast = Forecast::of(&driver, rollout, present);
        for plan in plans {
            let id = plan.id();
            let facts = Facts {
                service: name,
                policy: work.assignment.policy,
                rollout,
                attempt: None,
                wait: work.forecast.waits.get(id),
                soak: rollout.member(id).and_then(|member| driver.soak(id, member)),
                is_approved: self.approved.contains(id),
            };
            if facts.wait.is_some() || facts.soak.is_some() || rollout.member(id).is_some() {
                outcomes.insert(id.clone(), executor::outcome(plan, &facts));
            }
        }

        let mut closed = rollout.clone();
        driver.close(&mut closed, now);
        let has_work = plans.iter().any(|plan| plan.is_writable())
            || work.forecast.resumed > 0
            || work.undoing.as_ref().is_some_and(|it| !it.values.is_empty() || !it.restores.is_empty())
            || !work.assignment.annotated.is_empty()
            || !dismissals.is_empty()
            || closed.has_changes()
            || driver.watched(rollout, present).any(|(id, member)| driver.soak(id, member).is_none());
        ServicePreview { work, rollout: stored, dismissals, has_work }
    }

    fn dismissals(&self, work: &ServiceWork, mut rollout: Rollout, present: Present) -> Vec<String> {
        if !work.assignment.retry_failed {
            return Vec::new();
        }
        let (name, mut without) = (&work.name, work.clone());
        without.assignment.retry_failed = false;
        without.open(&mut rollout, present);

        let mut lines: Vec<_> =
            rollout.failures().map(|(id, failure)| format!("{name}: {id} {}", failure.cause)).collect();
        let mut blocks: BTreeMap<_, usize> = BTreeMap::new();
        for (value, block) in rollout.blocks() {
            let cause = match block {
                Block::Failure(id) => format!("the failure of {id}"),
                Block::Rollback(run) => format!("the rollback {run}"),
            };
            *blocks.entry((&value.path, cause)).or_default() += 1;
        }
        for ((path, cause), values) in blocks {
            lines.push(format!("{name}: {} of {path}, blocked by {cause}", text::count(values, "value")));
        }
        if let Some(tugs) = self.session.shared().tugs_of_war.get(name) {
            lines.push(format!("{name}: {} that something keeps changing back", text::count(tugs.len(), "field")));
        }
        lines
    }

    /// The changes to put to the operator. One that has been approved, and is not due, needs no second yes.
    pub fn approvable(&self) -> impl Iterator<Item = &Outcome> + Clone {
        let is_due = |plan: &&InstancePlan| !self.approved.contains(plan.id()) || self.wait_of(plan).is_none();
        self.plans.iter().filter(|plan| plan.is_writable()).filter(is_due).map(|plan| self.outcome(plan))
    }

    fn wait_of(&self, plan: &InstancePlan) -> Option<&Wait> {
        let service = self.services.iter().find(|service| *service.work.name == *plan.outcome.row.service())?;
        service.work.forecast.waits.get(plan.id())
    }

    /// Takes out of the run what the operator has said no to.
    pub fn decline(&mut self, declined: &BTreeSet<InstanceId>) {
        for plan in self.plans.iter_mut().filter(|plan| declined.contains(plan.id())) {
            plan.withhold(State::Drifted, None);
            self.undone.remove(plan.id());
        }
        if !declined.is_empty() {
            self.settle();
        }
    }

    /// How many instances a rollback has nothing to restore on, and marks all the same.
    pub fn only_marked(&self) -> usize {
        let undoings = self.services.iter().filter_map(|service| service.work.undoing.as_ref());
        let plans =
            undoings.flat_map(|undoing| undoing.values.keys()).filter_map(|id| InstancePlan::find(&self.plans, id));
        plans.filter(|plan| plan.detail.is_some() && plan.outcome.change.is_empty()).count()
    }

    /// What to add for each kind that is about to be changed, and has no instance with a signal.
    pub fn unverifiable(&self) -> Vec<Diagnostic> {
        let mut kinds = BTreeMap::new();
        for service in
            self.services.iter().filter(|it| !it.work.assignment.options.no_wait && it.work.undoing.is_none())
        {
            let candidates = service.work.assignment.candidates.iter().filter(|it| it.fitness() != Fitness::Dormant);
            for candidate in candidates {
                *kinds.entry(&candidate.id.kind).or_insert(true) &= candidate.fitness() == Fitness::NoSignal;
            }
        }
        let blind = kinds.into_iter().filter(|(_, is_blind)| *is_blind);
        blind.map(|(kind, _)| health::how_to_verify(self.scanner.planner.profiles.of(kind), kind)).collect()
    }
}
