//! Plays the run on copies of the rollouts, to say what would become of each instance.

use std::collections::{BTreeMap, HashMap};

use crate::{
    executor::{self, Facts, ServiceWork},
    health,
    model::{Diagnostic, InstanceId, Outcome, text},
    plan::InstancePlan,
    profile::Profiles,
    rollout::{Block, Fitness, Forecast, Present, Rollout, explain_halt},
    store::Shared,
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
    /// Adds to `outcomes` what the rollout has to say about each of the service's `plans`.
    pub(super) fn new(
        mut work: ServiceWork,
        shared: &Shared,
        present: Present,
        plans: &[&InstancePlan],
        outcomes: &mut HashMap<InstanceId, Outcome>,
    ) -> Self {
        let mut stored = shared.rollouts.get(&work.name).cloned().unwrap_or_default();
        let dismissals = dismissals(shared, &work, &stored, present);

        let (driver, own) = work.open(&mut stored, present);
        let rollout = own.as_ref().unwrap_or(&stored);
        work.forecast = Forecast::of(&driver, rollout, present);
        for plan in plans {
            let id = plan.id();
            let facts = Facts {
                service: &work.name,
                policy: work.assignment.policy,
                rollout,
                attempt: None,
                wait: work.forecast.waits.get(id),
                soak: rollout.member(id).and_then(|member| driver.soak(id, member)),
                is_approved: work.approved.contains(id),
            };
            if facts.wait.is_some() || facts.soak.is_some() || rollout.member(id).is_some() {
                outcomes.insert(id.clone(), executor::outcome(plan, &facts));
            }
        }

        let mut closed = rollout.clone();
        driver.close(&mut closed, present.now);
        let has_work = plans.iter().any(|plan| plan.is_writable())
            || work.forecast.resumed > 0
            || work.undoing.as_ref().is_some_and(|it| !it.values.is_empty() || !it.restores.is_empty())
            || !work.assignment.annotated.is_empty()
            || !dismissals.is_empty()
            || closed.has_changes()
            || driver.watched(rollout, present).any(|(id, member)| driver.soak(id, member).is_none());
        Self { work, rollout: stored, dismissals, has_work }
    }

    pub fn halt(&self) -> Option<Diagnostic> {
        let failed = self.rollout.halted_by(self.work.assignment.options.max_failures);
        let failed: Vec<_> = failed.into_iter().map(|(id, _)| id.clone()).collect();
        (!failed.is_empty()).then(|| explain_halt(&self.work.name, &failed, &self.rollout))
    }
}

fn dismissals(shared: &Shared, work: &ServiceWork, stored: &Rollout, present: Present) -> Vec<String> {
    if !work.assignment.retry_failed {
        return Vec::new();
    }
    let (name, mut without, mut rollout) = (&work.name, work.clone(), stored.clone());
    without.assignment.retry_failed = false;
    without.open(&mut rollout, present);

    let mut lines: Vec<_> = rollout.failures().map(|(id, failure)| format!("{name}: {id} {}", failure.cause)).collect();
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
    if let Some(tugs) = shared.tugs_of_war.get(name) {
        lines.push(format!("{name}: {} that something keeps changing back", text::count(tugs.len(), "field")));
    }
    lines
}

/// What to add for each kind that is about to be changed, and has no instance with a signal.
pub fn unverifiable(services: &[ServicePreview], profiles: &Profiles) -> Vec<Diagnostic> {
    let mut is_blind = BTreeMap::new();
    for ServicePreview { work, .. } in services.iter().filter(|it| it.work.undoing.is_none()) {
        let judged = work.assignment.candidates.iter().filter(|_| !work.assignment.options.no_wait);
        for candidate in judged.filter(|candidate| candidate.fitness() != Fitness::Dormant) {
            *is_blind.entry(&candidate.id.kind).or_insert(true) &= candidate.fitness() == Fitness::NoSignal;
        }
    }
    is_blind.retain(|_, is_blind| *is_blind);
    is_blind.into_keys().map(|kind| health::how_to_verify(profiles.of(kind), kind)).collect()
}
