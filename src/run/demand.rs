//! Adds up what the portal asks of one service.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::{
    model::{Row, State},
    plan::{FieldValue, InstancePlan, Planner},
    profile::DesiredField,
    rollout::{Ask, Coverage, Demand},
};

pub struct Tally<'a> {
    planner: &'a Planner,
    values: BTreeMap<FieldValue, Ask>,
    /// `None` before the first row.
    coverage: Option<Coverage>,
}

/// What one instance lacks.
#[derive(Default)]
pub struct Lacking {
    pub seen: Vec<FieldValue>,
    /// What its row asks for, where this run cannot tell whether the object has it.
    pub presumed: Vec<FieldValue>,
}

impl<'a> Tally<'a> {
    pub fn new(planner: &'a Planner) -> Self {
        Self { planner, values: BTreeMap::new(), coverage: None }
    }

    /// `plan` is `None` for a row that has not been scanned.
    pub fn add(&mut self, row: &Row, plan: Option<&InstancePlan>) -> Lacking {
        let (planner, mut lacking) = (self.planner, Lacking::default());
        let profile = planner.profile(row);
        let is_leaving =
            plan.is_some_and(|it| matches!(it.outcome.state, State::Missing | State::Deleting | State::Stuck));
        let compared = plan.filter(|plan| is_compared(plan));
        let in_row = planner.desired_by_row(row);
        let coverage = match in_row {
            Err(_) => Coverage::Partial,
            Ok(_) if is_leaving || compared.is_some() => Coverage::AllObjects,
            Ok(_) => Coverage::AllRows,
        };
        if self.coverage.is_none_or(|so_far| coverage < so_far) {
            self.coverage = Some(coverage);
        }

        if let Some(plan) = compared.filter(|plan| !is_leaving && plan.detail.is_some()) {
            lacking.seen = plan.values(planner);
            for field in plan.detail.iter().flat_map(|detail| detail.desired.iter().flatten()) {
                self.values.entry(FieldValue::desired(profile, field)).or_default();
            }
        }
        for value in &lacking.seen {
            let ask = self.values.entry(value.clone()).or_default();
            (ask.needed_by, ask.is_seen) = (ask.needed_by + 1, true);
        }
        for field in in_row.iter().flatten() {
            let value = FieldValue::desired(profile, field);
            let is_presumed =
                !is_leaving && (compared.is_none() || self.is_left_out(row, field)) && !lacking.seen.contains(&value);
            lacking.presumed.extend(is_presumed.then(|| value.clone()));
            let ask = self.values.entry(value).or_default();
            (ask.needed_by, ask.is_in_row) = (ask.needed_by + usize::from(is_presumed), true);
        }
        lacking
    }

    /// Whether `--only` or a hold keeps the field out of the instance's change.
    fn is_left_out(&self, row: &Row, field: &DesiredField) -> bool {
        let only = &self.planner.rules.only;
        let is_held = self.planner.known.holds.get(&row.id).is_some_and(|hold| hold.only.contains(&field.source));
        is_held || !(only.is_empty() || only.contains(&field.source))
    }

    pub fn finish(self, has_all_rows: bool, read_at: Timestamp) -> Demand {
        Demand { values: self.values, coverage: self.coverage.filter(|_| has_all_rows).unwrap_or_default(), read_at }
    }
}

/// Whether its change is all that it lacks. It is not if its object, or what is asked of it, is unknown.
fn is_compared(InstancePlan { outcome, .. }: &InstancePlan) -> bool {
    outcome.health.is_some() && !(outcome.state == State::Refused && outcome.change.is_empty())
}
