//! Turns the scan's findings about one service into what a rollout's driver needs.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use super::{RunRequest, Session, approvals::Approvals, demand::Tally, scanned::Scanned, undoing};
use crate::{
    executor::ServiceWork,
    health::Signals,
    model::{InstanceId, Row, ServiceName, State},
    plan::{FieldValue, InstancePlan, Planner},
    rollout::{Annotated, Assignment, Candidate, Demand, Forecast, Look, Policy, Writable, window::Opening},
    store::Entry,
};

/// What is known of single instances, besides their plans.
#[derive(Default)]
pub struct InstanceFacts {
    pub approvals: Approvals,
    pub openings: HashMap<InstanceId, Opening>,
    pub looks: HashMap<InstanceId, Look>,
    pub signals: HashMap<InstanceId, Signals>,
    /// What a rollback undoes on each instance, oldest first.
    pub undone: HashMap<InstanceId, Vec<Entry>>,
}

pub struct Assigner<'a> {
    pub session: &'a Session<'a>,
    pub planner: &'a Planner,
    pub request: &'a RunRequest,
    pub scanned: &'a Scanned,
    pub facts: &'a InstanceFacts,
}

impl Assigner<'_> {
    /// `plans` are those of the service that have their details.
    pub fn work(
        &self,
        service: &ServiceName,
        control_planes: &BTreeSet<Arc<str>>,
        plans: &[&InstancePlan],
    ) -> ServiceWork {
        let (session, known) = (self.session, self.facts);
        let members = session.shared().rollouts.get(service).into_iter().flat_map(|rollout| rollout.members());
        let approvals = session.shared().approvals.values().filter(|approval| !approval.has_lapsed(session.now()));
        let mut work = ServiceWork {
            name: service.clone(),
            assignment: Assignment {
                run: session.run.clone(),
                who: self.request.who.clone(),
                policy: session.policy,
                options: known.approvals.options(&self.request.options, plans),
                stages: session.config.stages.iter().map(|rule| rule.stage.clone()).collect(),
                demand: Demand::default(),
                candidates: Vec::new(),
                annotated: Vec::new(),
                unreadable: None,
                control_planes: control_planes.clone(),
                is_whole: false,
                has_approvals: approvals.into_iter().any(|approval| approval.service == *service),
                retry_failed: self.planner.rules.retry_failed,
            },
            looks: members.filter_map(|(id, _)| known.looks.get(id).cloned()).collect(),
            forecast: Forecast::default(),
            allow: self.planner.rules.allow,
            approved: plans
                .iter()
                .map(|plan| plan.id())
                .filter(|id| known.approvals.get(id).is_some())
                .cloned()
                .collect(),
            undoing: None,
        };
        match session.policy {
            Policy::Forward => {
                self.assign_rows(service, &mut work.assignment);
                self.assign_annotations(plans, &mut work.assignment);
            }
            Policy::Rollback => undoing::assign(self, &mut work, plans),
        }
        work
    }

    fn assign_rows(&self, service: &ServiceName, assignment: &mut Assignment) {
        let (session, planner) = (self.session, self.planner);
        let mut tally = Tally::new(planner);
        assignment.is_whole = session.has_all_rows && planner.rules.only.is_empty();
        for row in session.rows.iter().filter(|row| row.service() == &**service) {
            let plan = self.scanned.plan(&row.id);
            let lacking = tally.add(row, plan);
            assignment.is_whole &= plan.is_some();
            let Some(plan) = plan else { continue };
            let values = match plan.outcome.state {
                State::Held | State::Refused => continue,
                // Nobody knows that it has the change, so the later stages wait for it.
                State::Unknown if self.session.stage_of(row) < assignment.stages.len() => {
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

    pub fn candidate(&self, row: &Arc<Row>, plan: &InstancePlan, values: Vec<FieldValue>) -> Candidate {
        let (profile, none) = (self.planner.profile(row), Signals::default());
        let signals = self.facts.signals.get(&row.id).unwrap_or(&none);
        let writable = plan.detail.as_ref().filter(|detail| detail.is_writable);
        Candidate {
            id: row.id.clone(),
            stage: self.session.stage_of(row),
            opening: self.facts.openings.get(&row.id).cloned().unwrap_or_default(),
            writable: writable
                .map(|detail| Writable::of(profile, &detail.instance, signals, &plan.outcome.change, &values)),
            is_left_to_others: plan.outcome.state == State::Drifted
                && self.scanned.bystanders.contains(&row.id)
                && self.facts.approvals.get(&row.id).is_some(),
            values,
        }
    }

    fn assign_annotations(&self, plans: &[&InstancePlan], assignment: &mut Assignment) {
        for (plan, detail) in plans.iter().filter_map(|plan| Some((plan, plan.detail.as_ref()?))) {
            let (row, live) = (&plan.outcome.row, &detail.instance.live);
            match &detail.annotation {
                Ok(None) => {}
                Ok(Some(annotation)) => {
                    let profile = self.planner.profile(row);
                    let found =
                        Annotated::new(row.id.clone(), annotation.clone(), profile, live, detail.desired.as_deref());
                    assignment.annotated.push((found, self.session.stage_of(row)));
                }
                Err(_) => _ = assignment.unreadable.get_or_insert_with(|| row.id.clone()),
            }
        }
    }
}
