//! Turns the scan's findings about one service into what a rollout's driver needs.

use std::sync::Arc;

use super::{Review, demand::Tally};
use crate::{
    executor::ServiceWork,
    health::Signals,
    model::{Row, ServiceName, State},
    plan::{FieldValue, InstancePlan},
    rollout::{Annotated, Assignment, Candidate, Demand, Forecast, Policy, Subject},
};

impl Review<'_> {
    /// `plans` are those of the service that have their details.
    pub(super) fn work(&self, service: &ServiceName, plans: &[&InstancePlan]) -> ServiceWork {
        let session = &self.session;
        let members = session.shared().rollouts.get(service).into_iter().flat_map(|rollout| rollout.members());
        let approvals = session.shared().approvals.values().filter(|approval| !approval.has_lapsed(session.now()));
        let mut work = ServiceWork {
            name: service.clone(),
            assignment: Assignment {
                run: session.run.clone(),
                who: self.request.who.clone(),
                policy: Policy::Forward,
                options: self.options_for(service, plans),
                stages: session.config.stages.iter().map(|rule| rule.stage.clone()).collect(),
                demand: Demand::default(),
                candidates: Vec::new(),
                annotated: Vec::new(),
                unreadable: None,
                control_planes: self.control_planes[service].clone(),
                is_whole: false,
                has_approvals: approvals.into_iter().any(|approval| approval.service == *service),
                retry_failed: self.scanner.planner.rules.retry_failed,
            },
            looks: members.filter_map(|(id, _)| self.looks.get(id).cloned()).collect(),
            forecast: Forecast::default(),
            allow: self.scanner.planner.rules.allow,
            approved: plans.iter().map(|plan| plan.id()).filter(|id| self.approved.contains(id)).cloned().collect(),
            undoing: None,
        };
        if self.is_undoing() {
            self.assign_rollback(&mut work, plans);
        } else {
            self.assign_rows(service, &mut work.assignment);
            self.assign_annotations(plans, &mut work.assignment);
        }
        work
    }

    fn assign_rows(&self, service: &ServiceName, assignment: &mut Assignment) {
        let (session, planner) = (&self.session, &self.scanner.planner);
        let mut tally = Tally::new(planner);
        assignment.is_whole = session.has_all_rows && planner.rules.only.is_empty();
        for row in session.rows.iter().filter(|row| row.service() == &**service) {
            let plan = InstancePlan::find(&self.plans, &row.id);
            let lacking = tally.add(row, plan);
            assignment.is_whole &= plan.is_some();
            let Some(plan) = plan else { continue };
            let values = match plan.outcome.state {
                State::Held | State::Refused => continue,
                // Nobody knows that it has the change, so the later stages wait for it.
                State::Unknown if self.stage_of(row) < assignment.stages.len() => {
                    [lacking.seen, lacking.presumed].concat()
                }
                _ => lacking.seen,
            };
            if !values.is_empty() || plan.is_writable() {
                assignment.candidates.push(self.candidate(row, plan, values));
            }
        }
        assignment.demand = tally.finish(session.has_all_rows, session.read_at);
    }

    pub(super) fn candidate(&self, row: &Arc<Row>, plan: &InstancePlan, values: Vec<FieldValue>) -> Candidate {
        let (profile, none) = (self.scanner.planner.profile(row), Signals::default());
        let signals = self.signals.get(&row.id).unwrap_or(&none);
        let writable = plan.detail.as_ref().filter(|detail| detail.is_writable);
        Candidate {
            id: row.id.clone(),
            stage: self.stage_of(row),
            opening: self.openings.get(&row.id).cloned().unwrap_or_default(),
            subject: writable
                .map(|detail| Subject::of(profile, &detail.instance, signals, &plan.outcome.change, &values)),
            values,
        }
    }

    fn assign_annotations(&self, plans: &[&InstancePlan], assignment: &mut Assignment) {
        for (plan, detail) in plans.iter().filter_map(|plan| Some((plan, plan.detail.as_ref()?))) {
            let (row, live) = (&plan.outcome.row, &detail.instance.live);
            match &detail.annotation {
                Ok(None) => {}
                Ok(Some(annotation)) => {
                    let profile = self.scanner.planner.profile(row);
                    let found =
                        Annotated::new(row.id.clone(), annotation.clone(), profile, live, detail.desired.as_deref());
                    assignment.annotated.push((found, self.stage_of(row)));
                }
                Err(_) => _ = assignment.unreadable.get_or_insert_with(|| row.id.clone()),
            }
        }
    }
}
