//! One instance on its way through a rollout.

use tokio::time::Instant;

use crate::{
    cluster::Api,
    model::{Diagnostic, InstanceId, State},
    plan::{Detail, InstancePlan, mark::Mark},
};

pub struct Job {
    /// Its place in the journal.
    pub index: usize,
    pub plan: InstancePlan,
    pub api: Api,
    /// The mark of its trial.
    pub mark: Option<Mark>,
    /// The portal must have been read after this.
    pub released: Instant,
    /// It was well just before it was written, so a failure is the change's doing.
    pub was_healthy: bool,
    /// This run has waited for it.
    pub was_tried: bool,
    pub relapses: usize,
}

impl Job {
    pub fn id(&self) -> &InstanceId {
        &self.plan.outcome.row.id
    }

    pub fn detail(&self) -> &Detail {
        self.plan.detail.as_ref().expect("a job has its detail")
    }

    pub fn detail_mut(&mut self) -> &mut Detail {
        self.plan.detail.as_mut().expect("a job has its detail")
    }

    pub fn end(&mut self, state: State, reason: impl Into<Option<Diagnostic>>) {
        self.plan.outcome.set(state, reason);
    }
}
