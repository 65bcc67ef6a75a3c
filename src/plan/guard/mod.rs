//! Guards on one instance's change: what is refused, and what the diff must say beside the fields.

mod destructive;
mod disks;
mod edits;
mod resources;
mod suspended;
mod versions;

use serde::{Deserialize, Serialize};
pub use versions::keeps_higher_version;

use self::{destructive::Loss, edits::Edits};
pub(super) use self::{resources::check_amount, suspended::keep_suspended};
use crate::{
    model::{Change, Diagnostic, FieldPath, Kind, Object, Source},
    profile::{Profile, check_manageable},
};

/// The guards that the operator has lifted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Allowances {
    pub downgrade: bool,
    pub destructive: bool,
}

/// Says why the change must not be written to `live`.
pub fn check(profile: &Profile, live: &Object, change: &Change, allow: Allowances) -> Result<(), Diagnostic> {
    let mut from_portal = change.intended().filter(|field| field.source != Source::Rollback);
    from_portal.try_for_each(|field| check_manageable(&field.path))?;
    let edits = Edits::of(profile, live, change);
    if !is_rollback(change) {
        resources::check(&edits)?;
    }
    if !allow.downgrade {
        versions::check(&edits)?;
    }
    if !allow.destructive {
        destructive::check(&destructive::losses(&edits))?;
    }
    Ok(())
}

/// Whether the change lowers a version, and only at or inside these paths. The planner allows
/// that where the instance's own upgrade there has failed.
pub fn lowers_only(profile: &Profile, live: &Object, change: &Change, paths: &[FieldPath]) -> bool {
    let edits = Edits::of(profile, live, change);
    let located = |path: &FieldPath| edits.after().locate(path).ok();
    let excused: Vec<_> = paths.iter().filter_map(located).collect();
    let is_excused = |path| located(path).is_some_and(|path| excused.iter().any(|outer| path.starts_with(outer)));
    let mut lowered = versions::downgrades(&edits).peekable();
    lowered.peek().is_some() && lowered.all(|edit| is_excused(&edit.path))
}

/// Whether this refusal is only for what a new list lacks. A server may add that again, so the
/// change gets its dry run, and is checked anew.
pub fn may_be_lifted_by_server(profile: &Profile, live: &Object, change: &Change, refusal: &Diagnostic) -> bool {
    if !change.intended().any(|field| field.new.as_ref().is_some_and(|value| value.is_array())) {
        return false;
    }
    let edits = Edits::of(profile, live, change);
    let losses = destructive::losses(&edits);
    losses.iter().all(|loss| loss.edit.new.is_none()) && destructive::check(&losses).as_ref() == Err(refusal)
}

/// What the operator should know before approving the change.
pub fn notes(profile: &Profile, kind: &Kind, live: &Object, change: &Change, allow: Allowances) -> Vec<String> {
    let edits = Edits::of(profile, live, change);
    let mut notes = versions::notes(&edits, kind);
    if allow.destructive {
        notes.extend(destructive::losses(&edits).into_iter().map(|loss| format!("destructive: {}", loss.what)));
    }
    // A rollback has no portal to correct, so it is told, not refused.
    if is_rollback(change) {
        notes.extend(resources::check(&edits).err().map(|diagnostic| diagnostic.message));
    }
    notes
}

/// Takes out of a rollback each field that would shrink a disk or scale to zero, and returns its
/// path with the reason. Refusing the whole instance would keep a bad version in place for the
/// sake of a disk that its server may never let shrink.
pub(super) fn spare_in_rollback(profile: &Profile, live: &Object, change: &mut Change) -> Vec<(FieldPath, String)> {
    let edits = Edits::of(profile, live, change);
    let (spared, reasons): (Vec<_>, Vec<_>) = destructive::losses(&edits)
        .into_iter()
        .map(|Loss { edit, what }| {
            (edit, (edit.path.clone(), format!("not restored without --allow-destructive: {what}")))
        })
        .unzip();
    *change = edits.without(change, &spared);
    reasons
}

fn is_rollback(change: &Change) -> bool {
    change.intended().all(|field| field.source == Source::Rollback)
}
