//! What takes a change out of a run before its rollout is asked: a bad window, and `--max-changes`.

use std::collections::HashMap;

use super::Review;
use crate::{
    config::WindowRule,
    model::{Diagnostic, FieldChange, FieldPath, State, text},
    plan::InstancePlan,
};

impl Review<'_> {
    pub(super) fn read_windows(&mut self) {
        if self.request.options.ignores_timing {
            return;
        }
        for plan in self.plans.iter_mut().filter(|plan| plan.is_writable() && plan.outcome.change.touches_spec()) {
            let Some(detail) = &plan.detail else { continue };
            match WindowRule::opening(&self.session.config.file.windows, &plan.outcome.row, &detail.instance.live) {
                Ok(opening) => _ = self.openings.insert(plan.id().clone(), opening),
                // A failed instance may be corrected whatever its window.
                Err(_) if detail.last_write.as_ref().is_some_and(|last| last.has_failed) => {}
                Err(why) => {
                    let secrets = self.scanner.planner.secrets(&detail.instance, &plan.outcome.change);
                    plan.withhold(State::Refused, Diagnostic { message: secrets.redact(&why.message), ..why });
                }
            }
        }
    }

    /// Leaves for a person each change at a path where too many instances of its service differ.
    /// Returns whether it has withheld any.
    pub(super) fn limit_changes(&mut self) -> bool {
        let Some(most) = self.request.max_changes.filter(|_| !self.is_undoing()) else { return false };
        let mut reach: HashMap<(&str, FieldPath), usize> = HashMap::new();
        let selected = self.plans.iter().filter(|plan| !self.bystanders.contains(plan.id()));
        for plan in selected.filter(|plan| !matches!(plan.outcome.state, State::Held | State::Refused)) {
            for path in self.unapproved_paths(plan) {
                *reach.entry((plan.outcome.row.service(), path)).or_default() += 1;
            }
        }
        let mut withheld = Vec::new();
        for (place, plan) in self.plans.iter().enumerate().filter(|(_, plan)| plan.is_writable()) {
            let service = plan.outcome.row.service();
            let reaches = self.unapproved_paths(plan).into_iter().map(|path| (reach[&(service, path.clone())], path));
            let Some((instances, path)) = reaches.max().filter(|(instances, _)| *instances > most) else { continue };
            let instances = text::count(instances, "instance");
            let why =
                Diagnostic::new(format!("this change to {path} goes to {instances}, more than --max-changes {most}"));
            self.over_limit.insert(plan.id().clone(), path);
            withheld.push((place, why.hint("review it, and apply it with a higher limit")));
        }
        for (place, why) in &withheld {
            self.plans[*place].withhold(State::Drifted, why.clone());
        }
        !withheld.is_empty()
    }

    fn unapproved_paths(&self, plan: &InstancePlan) -> Vec<FieldPath> {
        let (change, approval) = (&plan.outcome.change, self.approval(plan.id()));
        let is_approved = |field: &FieldChange| approval.is_some_and(|approval| approval.covers_field(field));
        let mut paths: Vec<_> =
            change.intended().filter(|field| !is_approved(field)).map(|it| it.path.clone()).collect();
        if approval.is_none() && change.touches_spec() {
            // A Secret's delivery has no field of its own.
            paths.extend(plan.values(&self.scanner.planner).into_iter().filter(|it| it.is_delivery).map(|it| it.path));
        }
        paths.sort();
        paths.dedup();
        paths
    }
}
