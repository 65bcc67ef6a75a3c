//! What takes a change out of a run before its rollout is asked: a bad window, and `--max-changes`.

use std::collections::{BTreeMap, HashMap};

use super::{approvals::Approvals, scanned::Scanned};
use crate::{
    config::WindowRule,
    model::{Diagnostic, FieldChange, FieldPath, InstanceId, State, text},
    plan::{InstancePlan, Planner},
    rollout::window::Opening,
};

/// When each change to `spec` may be written. One whose windows cannot be read is refused.
pub fn read_windows(rules: &[WindowRule], planner: &Planner, scanned: &mut Scanned) -> HashMap<InstanceId, Opening> {
    let mut openings = HashMap::new();
    for plan in scanned.plans.iter_mut().filter(|plan| plan.outcome.change.touches_spec()) {
        let Some(detail) = &plan.detail else { continue };
        match WindowRule::opening(rules, &plan.outcome.row, &detail.instance.live) {
            Ok(opening) => _ = openings.insert(plan.id().clone(), opening),
            Err(_) if !detail.is_writable => {}
            // A failed instance may be corrected whatever its window.
            Err(_) if detail.last_write.as_ref().is_some_and(|last| last.has_failed) => {}
            Err(why) => {
                let secrets = planner.secrets(&detail.instance, &plan.outcome.change);
                plan.withhold(State::Refused, Diagnostic { message: secrets.redact(&why.message), ..why });
            }
        }
    }
    openings
}

/// Leaves for a person each change at a path where more than `most` instances of its service differ.
/// Returns those changes, each with the path at fault.
pub fn limit_changes(
    most: usize,
    planner: &Planner,
    approvals: &Approvals,
    scanned: &mut Scanned,
) -> BTreeMap<InstanceId, FieldPath> {
    let mut reach: HashMap<(&str, FieldPath), usize> = HashMap::new();
    for plan in scanned.selected().filter(|plan| !matches!(plan.outcome.state, State::Held | State::Refused)) {
        for path in unapproved_paths(planner, approvals, plan) {
            *reach.entry((plan.outcome.row.service(), path)).or_default() += 1;
        }
    }
    let mut too_wide = Vec::new();
    for plan in scanned.selected().filter(|plan| plan.is_writable()) {
        let (service, paths) = (plan.outcome.row.service(), unapproved_paths(planner, approvals, plan));
        let widest = paths.into_iter().map(|path| (reach[&(service, path.clone())], path)).max();
        too_wide.extend(widest.filter(|(instances, _)| *instances > most).map(|widest| (plan.id().clone(), widest)));
    }

    let mut withheld = BTreeMap::new();
    for (id, (instances, path)) in too_wide {
        let plan = scanned.plan_mut(&id);
        let service = text::shell_word(plan.outcome.row.service());
        let hint = format!("review and apply it with:\nreconcile --service {service} --max-changes {instances}");
        let instances = text::count(instances, "instance");
        let why = Diagnostic::new(format!("this change to {path} goes to {instances}, more than --max-changes {most}"));
        plan.withhold(State::Drifted, why.hint(hint));
        withheld.insert(id, path);
    }
    withheld
}

fn unapproved_paths(planner: &Planner, approvals: &Approvals, plan: &InstancePlan) -> Vec<FieldPath> {
    let (change, approval) = (&plan.outcome.change, approvals.get(plan.id()));
    let is_approved = |field: &FieldChange| approval.is_some_and(|approval| approval.covers_field(field));
    let mut paths: Vec<_> = change.intended().filter(|field| !is_approved(field)).map(|it| it.path.clone()).collect();
    if approval.is_none() && change.touches_spec() {
        // A Secret's delivery has no field of its own.
        paths.extend(plan.values(planner).into_iter().filter(|it| it.is_delivery).map(|it| it.path));
    }
    paths.sort();
    paths.dedup();
    paths
}
