//! What a run brings to one service.

use std::{collections::BTreeSet, sync::Arc};

use jiff::Timestamp;

use super::{Annotated, Candidate, Demand, Policy, RolloutOptions, Stage};
use crate::model::{InstanceId, RunId};

/// What a run has found out about a service, and what it may do there.
#[derive(Clone)]
pub struct Assignment {
    pub run: RunId,
    pub who: String,
    pub policy: Policy,
    pub options: RolloutOptions,
    pub stages: Arc<[Stage]>,
    pub demand: Demand,
    pub candidates: Vec<Candidate>,
    /// With each instance's place among the stages.
    pub annotated: Vec<(Annotated, usize)>,
    /// An instance whose annotation cannot be read.
    pub unreadable: Option<InstanceId>,
    /// The control planes on which the run has selected instances, and where no other run has the lock.
    pub control_planes: BTreeSet<Arc<str>>,
    /// It has selected every instance and every source.
    pub is_whole: bool,
    pub has_approvals: bool,
    pub retry_failed: bool,
}

/// The time, and the other runs that are at work.
#[derive(Clone, Copy)]
pub struct Present<'a> {
    pub now: Timestamp,
    pub other_runs: &'a BTreeSet<RunId>,
}
