//! Matches stored approvals with today's changes.

use super::Review;
use crate::{
    model::{InstanceId, ServiceName, State},
    plan::InstancePlan,
    rollout::{Approval, RolloutOptions},
};

impl Review<'_> {
    /// An approval's flags count only for the change that was approved.
    pub(super) fn match_approvals(&mut self) {
        let (planner, approvals) = (&self.scanner.planner, &self.session.shared().approvals);
        for plan in self.plans.iter_mut().filter(|plan| plan.detail.is_some()) {
            let Some(approval) = approvals.get(plan.id()).filter(|_| planner.known.approved.contains_key(plan.id()))
            else {
                continue;
            };
            if covers(approval, plan) {
                self.approved.insert(plan.id().clone());
            } else if let Some(detail) = plan.detail.as_ref().filter(|detail| detail.is_writable) {
                let last_write = detail.last_write.as_ref();
                if let Err(why) =
                    planner.check_change(&detail.instance, &plan.outcome.change, last_write, planner.rules.allow)
                {
                    plan.withhold(State::Refused, why);
                }
            }
        }
    }

    pub(super) fn approval(&self, id: &InstanceId) -> Option<&Approval> {
        self.session.shared().approvals.get(id).filter(|_| self.approved.contains(id))
    }

    /// The stored approvals that are of no more use.
    pub(super) fn lapsed_approvals(&self) -> Vec<InstanceId> {
        let has_lapsed = |approval: &&Approval| {
            let id = &approval.instance;
            let is_gone = self.session.has_all_rows && self.session.row(id).is_none();
            let is_outdated =
                InstancePlan::find(&self.plans, id).is_some_and(|plan| self.has_another_change(approval, plan));
            approval.has_lapsed(self.session.now()) || is_gone || is_outdated
        };
        let approvals = self.session.shared().approvals.values().filter(|_| !self.is_undoing());
        // One that was given after this run read the portal is none of its business.
        let approvals = approvals.filter(|approval| approval.grant.at <= self.session.read_at);
        approvals.filter(has_lapsed).map(|approval| approval.instance.clone()).collect()
    }

    /// Only a run that sees the instance's whole change can tell.
    fn has_another_change(&self, approval: &Approval, plan: &InstancePlan) -> bool {
        let planner = &self.scanner.planner;
        let is_whole = planner.rules.only.is_empty() && !planner.known.holds.contains_key(plan.id());
        let is_compared = match plan.outcome.state {
            State::InSync | State::Drifted => true,
            // A row that cannot be read is refused with no change.
            State::Refused | State::Halted => !plan.outcome.change.is_empty(),
            _ => false,
        };
        is_whole && is_compared && !covers(approval, plan)
    }

    /// This run's options, with those that the last approver of the service has set.
    pub(super) fn options_for(&self, service: &ServiceName, plans: &[&InstancePlan]) -> RolloutOptions {
        let (own, usual) = (&self.request.options, RolloutOptions::default());
        let changes = plans.iter().filter(|plan| plan.is_writable() && plan.outcome.change.touches_spec());
        let approvals: Vec<_> =
            changes.map(|plan| self.approval(plan.id()).filter(|it| it.service == *service)).collect();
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
        RolloutOptions {
            waves: chosen(&approved.waves, usual.waves, &own.waves),
            max_in_flight: chosen(&approved.max_in_flight, usual.max_in_flight, &own.max_in_flight),
            max_failures: chosen(&approved.max_failures, usual.max_failures, &own.max_failures),
            timeout: chosen(&approved.timeout, usual.timeout, &own.timeout),
            soak: approved.soak.or(own.soak),
            no_wait: own.no_wait || is_for_all(|options| options.no_wait),
            allow_unverified: own.allow_unverified || is_for_all(|options| options.allow_unverified),
            ignores_timing: own.ignores_timing,
            records_events: own.records_events || approved.records_events,
        }
    }
}

fn covers(approval: &Approval, plan: &InstancePlan) -> bool {
    plan.detail.as_ref().is_some_and(|detail| approval.covers(&detail.instance.live.uid, &plan.outcome.change))
}
