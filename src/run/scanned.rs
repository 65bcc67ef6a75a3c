//! The instances that a run has scanned, and what there is to say about each.

use std::collections::{HashMap, HashSet};

use crate::{
    model::{InstanceId, Outcome},
    plan::InstancePlan,
};

#[derive(Default)]
pub struct Scanned {
    /// In the order of their ids.
    pub plans: Vec<InstancePlan>,
    /// Those that were read for what they say about a rollout, and are neither written nor reported.
    pub bystanders: HashSet<InstanceId>,
    /// Where a rollout has more to say about an instance than its plan does.
    pub outcomes: HashMap<InstanceId, Outcome>,
}

impl Scanned {
    pub fn add(&mut self, mut plans: Vec<InstancePlan>) {
        plans.append(&mut self.plans);
        plans.sort_unstable_by(|a, b| a.id().cmp(b.id()));
        self.plans = plans;
    }

    pub fn plan(&self, id: &InstanceId) -> Option<&InstancePlan> {
        InstancePlan::find(&self.plans, id)
    }

    pub fn plan_mut(&mut self, id: &InstanceId) -> &mut InstancePlan {
        let place = self.plans.binary_search_by(|plan| plan.id().cmp(id)).expect("it has been scanned");
        &mut self.plans[place]
    }

    /// All but the bystanders.
    pub fn selected(&self) -> impl Iterator<Item = &InstancePlan> + Clone {
        self.plans.iter().filter(|plan| !self.bystanders.contains(plan.id()))
    }

    /// Those whose `spec` this run may write.
    pub fn spec_changes(&self) -> impl Iterator<Item = &InstancePlan> {
        self.plans.iter().filter(|plan| plan.may_write_spec())
    }

    pub fn outcome<'a>(&'a self, plan: &'a InstancePlan) -> &'a Outcome {
        self.outcomes.get(plan.id()).unwrap_or(&plan.outcome)
    }

    pub fn outcome_mut(&mut self, id: &InstanceId) -> &mut Outcome {
        match self.outcomes.contains_key(id) {
            true => self.outcomes.get_mut(id).expect("it is there"),
            false => &mut self.plan_mut(id).outcome,
        }
    }

    /// Those of the selected instances.
    pub fn outcomes(&self) -> impl Iterator<Item = &Outcome> + Clone {
        self.selected().map(|plan| self.outcome(plan))
    }
}
