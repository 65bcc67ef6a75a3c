//! Matches stored approvals with today's changes.

use std::collections::HashMap;

use super::{Session, scanned::Scanned};
use crate::{
    model::{InstanceId, State},
    plan::{InstancePlan, Planner},
    rollout::{Approval, RolloutOptions},
};

/// The stored approvals that still hold.
#[derive(Default)]
pub struct Approvals(HashMap<InstanceId, Approval>);

impl Approvals {
    /// An approval's flags count only for the change that was approved, so any other goes through the guards again.
    pub fn matching(session: &Session, planner: &Planner, scanned: &mut Scanned) -> Self {
        let mut holding = HashMap::new();
        for plan in &mut scanned.plans {
            let stored = session.shared().approvals.get(plan.id());
            let Some(approval) = stored.filter(|_| planner.known.approved.contains_key(plan.id())) else { continue };
            if covers(approval, plan) {
                holding.insert(plan.id().clone(), approval.clone());
            } else if let Some(detail) = plan.detail.as_ref().filter(|detail| detail.is_writable) {
                let (change, last_write) = (&plan.outcome.change, detail.last_write.as_ref());
                if let Err(why) = planner.check_change(&detail.instance, change, last_write, planner.rules.allow) {
                    plan.withhold(State::Refused, why);
                }
            }
        }
        Self(holding)
    }

    pub fn get(&self, id: &InstanceId) -> Option<&Approval> {
        self.0.get(id)
    }

    /// The run's `own` options, with those that the last approver of a service's `plans` has set.
    pub fn options(&self, own: &RolloutOptions, plans: &[&InstancePlan]) -> RolloutOptions {
        let usual = RolloutOptions::default();
        let changes = plans.iter().filter(|plan| plan.may_write_spec());
        let approvals: Vec<_> = changes.map(|plan| self.get(plan.id())).collect();
        let Some(latest) = approvals.iter().flatten().max_by_key(|approval| approval.grant.at) else {
            return own.clone();
        };
        let approved = &latest.grant.options;
        // What skips a safeguard must not spread to a change that nobody has approved with it.
        let is_for_all = |is_set: fn(&RolloutOptions) -> bool| {
            approvals.iter().all(|approval| approval.is_some_and(|it| is_set(&it.grant.options)))
        };
        fn chosen<T: PartialEq + Clone>(approved: &T, usual: T, own: &T) -> T {
            if *approved == usual { own.clone() } else { approved.clone() }
        }
        let options = RolloutOptions {
            waves: chosen(&approved.waves, usual.waves, &own.waves),
            max_in_flight: chosen(&approved.max_in_flight, usual.max_in_flight, &own.max_in_flight),
            max_failures: chosen(&approved.max_failures, usual.max_failures, &own.max_failures),
            timeout: chosen(&approved.timeout, usual.timeout, &own.timeout),
            soak: approved.soak.or(own.soak),
            no_wait: own.no_wait || is_for_all(|options| options.no_wait),
            allow_unverified: own.allow_unverified || is_for_all(|options| options.allow_unverified),
            ignores_timing: own.ignores_timing,
            records_events: own.records_events || approved.records_events,
        };
        if is_for_all(|_| true) { options } else { options.no_bolder_than(own, approvals.len()) }
    }
}

/// The stored approvals that are of no more use.
pub fn lapsed(session: &Session, planner: &Planner, scanned: &Scanned) -> Vec<InstanceId> {
    let mut lapsed = Vec::new();
    // One that was given after this run read the portal is none of its business.
    for (id, approval) in session.shared().approvals.iter().filter(|(_, it)| it.grant.at <= session.read_at) {
        let is_gone = session.has_all_rows && session.row(id).is_none();
        let is_outdated = scanned.plan(id).is_some_and(|plan| has_another_change(planner, approval, plan));
        if is_gone || is_outdated || approval.has_lapsed(session.now()) {
            lapsed.push(id.clone());
        }
    }
    lapsed
}

/// Only a run that sees the instance's whole change can tell.
fn has_another_change(planner: &Planner, approval: &Approval, plan: &InstancePlan) -> bool {
    let is_whole = planner.rules.only.is_empty() && !planner.known.holds.contains_key(plan.id());
    let is_compared = match plan.outcome.state {
        State::InSync | State::Drifted => true,
        // A row that cannot be read is refused with no change.
        State::Refused | State::Halted => !plan.outcome.change.is_empty(),
        _ => false,
    };
    is_whole && is_compared && !covers(approval, plan)
}

fn covers(approval: &Approval, plan: &InstancePlan) -> bool {
    plan.detail.as_ref().is_some_and(|detail| approval.covers(&detail.instance.live.uid, &plan.outcome.change))
}
