//! What the portal intends for one instance, from its row.

use super::hardcoded;
use crate::{
    model::{Column, Diagnostic, Row, Source, text::shortened},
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
    weaker.retain(|field| !desired.iter().any(|taken| taken.path.overlaps(&field.path)));
    desired.append(&mut weaker);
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
        if Column::LIMITS.contains(&column) && Quantity::parse(text).is_none_or(Quantity::is_negative) {
            let (column, text) = (column.name(), shortened(text, 40));
            return Err(Diagnostic::new(format!("column {column}: {text:?} is not a Kubernetes quantity"))
                .hint("correct the plan in the portal; quantities look like 500m, 2 or 4Gi"));
        }
        Ok(DesiredField { path: path.clone(), value: Some(text.into()), source: Source::Plan })
    });
    fields.collect()
}
