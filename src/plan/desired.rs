//! What the portal intends for one instance, from its row.

use super::{guard, hardcoded};
use crate::{
    model::{Column, Diagnostic, FieldPath, Object, Row, Source, text::shortened},
    profile::{DesiredField, Profile, quantity::Quantity},
};

/// The fields of all three sources, where hardcoded parameters win.
pub fn from_row(row: &Row, profile: &Profile) -> Result<Vec<DesiredField>, Diagnostic> {
    if let Some(defect) = &row.defect {
        return Err(Diagnostic::clone(defect));
    }
    let mut desired = row.get(Column::Hardcoded).map_or(Ok(Vec::new()), hardcoded::parameters)?;
    add_unless_taken(&mut desired, plan_fields(row, profile)?);
    if let Some(json) = row.get(Column::Annotations) {
        add_unless_taken(&mut desired, hardcoded::annotations(json)?);
    }
    Ok(desired)
}

pub fn add_unless_taken(desired: &mut Vec<DesiredField>, mut weaker: Vec<DesiredField>) {
    weaker.retain(|field| !desired.iter().any(|taken| is_nested(&taken.path, &field.path)));
    desired.append(&mut weaker);
}

fn is_nested(a: &FieldPath, b: &FieldPath) -> bool {
    a.starts_with(b) || b.starts_with(a)
}

/// Finds the list items that the fields name in this object. Where two paths turn out to name one
/// field, the stronger source keeps it. `desired` has the stronger sources first.
pub fn locate_items(live: &Object, desired: &mut Vec<DesiredField>) -> Result<(), Diagnostic> {
    if !desired.iter().any(|field| field.path.enters_list()) {
        return Ok(());
    }
    let mut kept: Vec<(FieldPath, DesiredField)> = Vec::new();
    for field in desired.iter() {
        let place = live.locate(&field.path)?;
        match kept.iter().find(|(taken, _)| field.path.enters_list() && is_nested(taken, &place)) {
            None => kept.push((place, field.clone())),
            Some((_, other)) if other.source != field.source => {}
            Some((taken, other)) if *taken == place && hardcoded::agree(other, field) => {}
            Some((_, other)) => return Err(hardcoded::contradiction(other, field)),
        }
    }
    let mut after = live.clone();
    for (place, field) in &kept {
        after.set(place, field.value.clone());
    }
    // The next run, and a rollback, must find the same items again.
    if let Some((_, field)) = kept.iter().find(|(place, field)| after.locate(&field.path).as_ref() != Ok(place)) {
        return Err(Diagnostic::new(format!(
            "{} would no longer name its item once the portal's values are written",
            field.path
        ))
        .hint("do not change the key that a path selects by; give the whole list to rename an item"));
    }
    *desired = kept.into_iter().map(|(_, field)| field).collect();
    Ok(())
}

fn plan_fields(row: &Row, profile: &Profile) -> Result<Vec<DesiredField>, Diagnostic> {
    let Some(plan) = &profile.plan else {
        if Column::LIMITS.iter().all(|column| row.get(*column).is_none()) {
            return Ok(Vec::new());
        }
        let kind = &row.id.kind.name;
        return Err(Diagnostic::new(format!(
            "the portal has plan limits for it, but no profile says where they go in a {kind}"
        ))
        .hint(format!(
            "name the paths in the config file, or opt out with `plan: {{}}`:\n\
             kinds:\n  {kind}:\n    plan:\n      cpu_limits: spec.resources.limits.cpu\n      \
             memory_limits: spec.resources.limits.memory"
        )));
    };
    let cells = plan.paths().filter_map(|(column, path)| Some((column, path, row.get(column)?)));
    let fields = cells.map(|(column, path, text)| {
        if Column::LIMITS.contains(&column) {
            check_quantity(column, text)
                .map_err(|diagnostic| diagnostic.about(format_args!("column {}", column.name())))?;
        }
        Ok(DesiredField { path: path.clone(), value: Some(text.into()), source: Source::Plan })
    });
    fields.collect()
}

fn check_quantity(column: Column, text: &str) -> Result<(), Diagnostic> {
    let shown = shortened(text, 40);
    let Some(amount) = Quantity::parse(text) else {
        return Err(Diagnostic::new(format!("{shown:?} is not a Kubernetes quantity"))
            .hint("correct the plan in the portal; quantities look like 500m, 2 or 4Gi"));
    };
    guard::check_amount(column, amount, &shown)
}
