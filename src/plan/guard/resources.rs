//! CPU and memory that no pod could run with. No flag lifts these.

use super::edits::{Edit, Edits, amount};
use crate::{
    model::{Column, Diagnostic, FieldPath},
    profile::{PlanPaths, quantity::Quantity},
};

const REQUESTS_AND_LIMITS: [(Column, Column); 2] =
    [(Column::CpuRequests, Column::CpuLimits), (Column::MemoryRequests, Column::MemoryLimits)];

/// Checks a value for one of the plan's quantity columns. `shown` is how it is written.
pub fn check_amount(column: Column, amount: Quantity, shown: &str) -> Result<(), Diagnostic> {
    if amount <= Quantity::ZERO {
        return Err(Diagnostic::new(format!("{shown} is not above zero"))
            .hint("correct it in the portal; a plan column that is NULL leaves its field alone"));
    }
    if matches!(column, Column::MemoryRequests | Column::MemoryLimits) && amount < Quantity::MEBIBYTE {
        return Err(Diagnostic::new(format!("{shown} is less than 1Mi of memory")).hint(
            "correct it in the portal: a plain number is bytes, m is thousandths of a byte, and Mi is mebibytes",
        ));
    }
    Ok(())
}

pub fn check(edits: &Edits) -> Result<(), Diagnostic> {
    for edit in &edits.all {
        let Some(new) = amount(edit.new) else { continue };
        let planned = plan_paths(edits).find(|(_, path)| edits.is_at(path, edit)).map(|(column, _)| column);
        // In a pod's own `resources`, zero is a way to ask for nothing.
        let is_pod_memory = edit.path.last_key() == "memory" && pod_pair(edit).is_some() && new != Quantity::ZERO;
        if let Some(column) = planned.or(is_pod_memory.then_some(Column::MemoryLimits)) {
            let shown = edits.shown(&edit.path, edit.new);
            check_amount(column, new, &shown).map_err(|diagnostic| diagnostic.about(&edit.path))?;
        }
        for (request, limit) in
            planned.and_then(|column| plan_pair(edits, column, edit)).into_iter().chain(pod_pair(edit))
        {
            check_pair(edits, &request, &limit)?;
        }
    }
    Ok(())
}

fn plan_paths<'a>(edits: &Edits<'a>) -> impl Iterator<Item = (Column, &'a FieldPath)> {
    let paths = edits.profile.plan.iter().flat_map(PlanPaths::paths);
    paths.filter(|(column, _)| Column::LIMITS.contains(column))
}

/// The profile's request and limit, of which the edit is one.
fn plan_pair(edits: &Edits, column: Column, edit: &Edit) -> Option<(FieldPath, FieldPath)> {
    let path_of = |wanted: Column| Some(plan_paths(edits).find(|(column, _)| *column == wanted)?.1);
    let (request, limit) =
        REQUESTS_AND_LIMITS.into_iter().find(|(request, limit)| [*request, *limit].contains(&column))?;
    let own = path_of(column)?.segments();
    // Where the two lie in one list item, it is the edited item.
    let in_edited_item = |path: &FieldPath| {
        let shared = path.segments().iter().zip(own).take_while(|(a, b)| a == b).count();
        edit.path.segments()[..shared].iter().chain(&path.segments()[shared..]).cloned().collect()
    };
    Some((in_edited_item(path_of(request)?), in_edited_item(path_of(limit)?)))
}

/// `requests.x` and `limits.x` as a pod has them, which needs no profile.
fn pod_pair(edit: &Edit) -> Option<(FieldPath, FieldPath)> {
    let [.., side, resource] = edit.path.segments() else { return None };
    let resources = edit.path.prefix(edit.path.depth() - 2);
    let under = |side: &str| resources.child(side).join(resource.clone());
    matches!(side.key(), Some("requests" | "limits")).then(|| (under("requests"), under("limits")))
}

fn check_pair(edits: &Edits, request_path: &FieldPath, limit_path: &FieldPath) -> Result<(), Diagnostic> {
    let (request, limit) = (edits.after().get(request_path), edits.after().get(limit_path));
    if amount(request).zip(amount(limit)).is_none_or(|(request, limit)| request <= limit) {
        return Ok(());
    }
    let (request, limit) = (edits.shown(request_path, request), edits.shown(limit_path, limit));
    Err(Diagnostic::new(format!("the limit {limit} at {limit_path} is under the request {request} at {request_path}"))
        .hint("Kubernetes makes no such pod; have the portal set both, with the request at or under the limit"))
}
