//! Stores the approval of what a run leaves for a stage or a window.

use jiff::Timestamp;

use super::{attempts::Attempts, outcome::Attempt, service::Service};
use crate::{
    model::{InstanceId, State},
    plan::InstancePlan,
    rollout::{Approval, Grant, Wait},
};

/// The approvals to store for a service at the end of a run. There are none unless something is
/// scheduled, or would be but for a hold that came while the run was at work.
pub(super) fn to_store(
    service: &Service,
    plans: &[InstancePlan],
    attempts: &Attempts,
    now: Timestamp,
) -> Vec<Approval> {
    let Service { work, driver, .. } = service;
    let is_timed = |wait: &Wait| wait.not_before().is_some();
    let was_put_off = |id: &&InstanceId| {
        matches!(attempts.get(id), Some(Attempt::NotWritten(State::Held | State::Busy | State::Unknown, _)))
    };
    let candidates = work.assignment.candidates.iter().filter(|candidate| candidate.touches_spec());
    let put_off: Vec<_> = candidates.map(|candidate| &candidate.id).filter(was_put_off).collect();
    let is_scheduled = driver.waits().any(|(_, wait)| is_timed(wait));
    if !is_scheduled && (put_off.is_empty() || !work.forecast.waits.values().any(is_timed)) {
        return Vec::new();
    }

    let assignment = &work.assignment;
    let (run, who, options) = (assignment.run.clone(), assignment.who.clone(), assignment.options.clone());
    let grant = Grant { run, who, at: now, allow: work.allow, options };
    let waiting = driver.waits().filter(|(_, wait)| !wait.is_final()).map(|(candidate, _)| &candidate.id);
    let approve = |id: &InstanceId| {
        let plan = InstancePlan::find(plans, id)?;
        let uid = &plan.detail.as_ref()?.instance.live.uid;
        Some(Approval::new(id.clone(), work.name.clone(), uid, &plan.outcome.change, grant.clone()))
    };
    waiting.chain(put_off).filter(|id| !work.approved.contains(id)).filter_map(approve).collect()
}
