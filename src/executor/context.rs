//! What all parts of the executor read.

use std::collections::BTreeSet;

use super::{Permit, PortalRecheck};
use crate::{
    config::Config,
    model::{InstanceId, RunId},
    plan::{InstancePlan, Planner},
    rollout::Present,
    scan::Scanner,
    store::{Clock, RunHeader, Shared},
};

#[derive(Clone, Copy)]
pub struct RunContext<'a> {
    pub scanner: &'a Scanner,
    pub config: &'a Config,
    pub plans: &'a [InstancePlan],
    pub permit: &'a Permit,
    pub recheck: &'a PortalRecheck,
    pub header: &'a RunHeader,
    pub clock: Clock,
}

impl<'a> RunContext<'a> {
    pub fn planner(&self) -> &'a Planner {
        &self.scanner.planner
    }

    pub fn plan(&self, id: &InstanceId) -> Option<&'a InstancePlan> {
        InstancePlan::find(self.plans, id)
    }

    /// Whether nothing more is to be sent.
    pub fn is_stopped(&self) -> bool {
        self.permit.stop.is_cancelled()
    }

    pub fn other_runs(&self, state: &Shared) -> BTreeSet<RunId> {
        state.other_runs(&self.header.id, self.clock.now())
    }

    pub fn present<'b>(&self, other_runs: &'b BTreeSet<RunId>) -> Present<'b> {
        Present { now: self.clock.now(), other_runs }
    }
}
