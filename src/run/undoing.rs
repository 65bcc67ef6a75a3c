//! A rollback's work on one service: what it writes, and which values it blocks.

use std::collections::HashMap;

use super::work::Assigner;
use crate::{
    executor::{ServiceWork, Undoing},
    model::{FieldChange, Row, Source},
    plan::{FieldValue, Goal, InstancePlan, Planner},
    profile::compare::holds,
    rollout::{Ask, Coverage},
    store::Entry,
};

pub fn assign(assigner: &Assigner, work: &mut ServiceWork, plans: &[&InstancePlan]) {
    let (Assigner { session, planner, scanned, facts, .. }, assignment) = (assigner, &mut work.assignment);
    (assignment.stages, assignment.retry_failed) = ([].into(), false);
    (assignment.options.allow_unverified, assignment.options.ignores_timing) = (true, true);
    (assignment.demand.coverage, assignment.demand.read_at) = (Coverage::Partial, session.read_at);

    let stored = session.shared().rollouts.get(&work.name);
    for plan in plans.iter().filter(|plan| plan.is_writable()) {
        let mut candidate = assigner.candidate(&plan.outcome.row, plan, plan.values(planner));
        for value in &candidate.values {
            let ask = assignment.demand.values.entry(value.clone()).or_default();
            (ask.needed_by, ask.is_seen) = (ask.needed_by + 1, true);
        }
        let has_failed = plan.detail.iter().flat_map(|detail| &detail.last_write).any(|last| last.has_failed);
        let is_failing =
            has_failed || stored.and_then(|it| it.member(plan.id())).is_some_and(|it| it.trouble().is_some());
        candidate.writable = candidate.writable.map(|writable| writable.for_rollback(is_failing));
        candidate.stage = 0;
        assignment.candidates.push(candidate);
    }

    // An instance that has gone, or is out of reach, got the same bad change as the others.
    let rows = scanned.plans.iter().map(|plan| &plan.outcome.row).filter(|row| row.service() == &*work.name);
    let mut undoing = Undoing::default();
    for row in rows {
        for entry in facts.undone.get(&row.id).into_iter().flatten() {
            add_undone(planner, &mut undoing, row, entry);
        }
    }
    let mut reach: HashMap<_, usize> = HashMap::new();
    for (value, _) in undoing.values.values().flatten() {
        *reach.entry(value.clone()).or_default() += 1;
    }
    undoing.values.values_mut().flatten().for_each(|(value, ask)| ask.needed_by = reach[value]);
    undoing.restores.retain(|value| !reach.contains_key(value));
    work.undoing = Some(undoing);
}

fn add_undone(planner: &Planner, undoing: &mut Undoing, row: &Row, entry: &Entry) {
    let Goal::Undo(undos) = &planner.goal else { return };
    let is_undone = |field: &&FieldChange| undos[&row.id].change.fields.iter().any(|it| it.path == field.path);
    let (profile, in_row) = (planner.profile(row), planner.desired_by_row(row).unwrap_or_default());
    for field in entry.change.intended().filter(is_undone) {
        let asked = |value| {
            in_row.iter().find(|it| it.path == field.path && holds(profile, &it.path, it.value.as_ref(), value))
        };
        let as_asked = |value| match asked(value) {
            Some(asked) => FieldValue::desired(profile, asked),
            None => FieldValue::new(profile, &field.path, value),
        };
        if field.source == Source::Rollback {
            undoing.restores.push(as_asked(field.old.as_ref()));
            continue;
        }
        // A journal of format 1 has only the server's spelling.
        let recorded = entry.values.iter().find(|value| value.path == field.path).cloned();
        let value = recorded.unwrap_or_else(|| as_asked(field.new.as_ref()));
        let is_in_row = field.source != Source::Annotations || asked(field.new.as_ref()).is_some();
        let ask = Ask { needed_by: 1, is_seen: true, is_in_row };
        undoing.values.entry(row.id.clone()).or_default().push((value, ask));
    }
}
