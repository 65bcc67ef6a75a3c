//! Lower versions, and version changes that will not do what they seem to.

use std::cmp::Ordering;

use super::edits::{Edit, Edits};
use crate::{
    model::{Diagnostic, Kind, Source},
    profile::{compare::scalar_text, version},
};

const APPCAT_GROUPS: [&str; 2] = ["vshn.appcat.vshn.io", "codey.io"];

pub fn check(edits: &Edits) -> Result<(), Diagnostic> {
    let Some(edit) = downgrades(edits).next() else { return Ok(()) };
    let [old, new] = [edit.old, edit.new].map(|value| edits.shown(&edit.path, value));
    Err(Diagnostic::new(format!("{} would go down from {old} to {new}", edit.path)).hint(
        "data that a newer version has migrated may not open in an older one; pass --allow-downgrade if this is meant",
    ))
}

pub fn downgrades<'a>(edits: &'a Edits) -> impl Iterator<Item = &'a Edit<'a>> {
    version_edits(edits).filter(|edit| order(edit) == Some(Ordering::Less))
}

pub fn notes(edits: &Edits, kind: &Kind) -> Vec<String> {
    let profile = edits.profile;
    let pin = profile.pinned_image.as_ref().filter(|_| profile.is_pinned(edits.after()));
    let mut notes = Vec::new();
    for edit in version_edits(edits) {
        let order = order(edit);
        if order == Some(Ordering::Greater) && pin.is_none() {
            continue;
        }
        let [old, new] = [edit.old, edit.new].map(|value| edits.shown(&edit.path, value));
        // Where the field was absent, nothing was running that could be lowered.
        let is_unordered = order.is_none() && edit.old.is_some();
        if is_unordered && (edit.new.is_some() || edit.source != Source::Rollback) {
            notes.push(format!("{}: {old} and {new} cannot be ordered, so this may be a downgrade", edit.path));
        }
        let goes_back = order == Some(Ordering::Less) || (is_unordered && edit.source == Source::Rollback);
        if let Some(pin) = pin {
            notes.push(format!("the image is pinned by {pin}, so the new version does nothing until that is cleared"));
        } else if goes_back && keeps_higher_version(kind) {
            let remedy = match &profile.pinned_image {
                Some(pin) => format!("to run the lower one, set {pin} to its image tag"),
                None => format!(
                    "{} has no maintenance.pinImageTag to force a lower one, so move on to a version that works, or restore a backup",
                    kind.name
                ),
            };
            notes.push(format!(
                "AppCat keeps running the higher version: if {old} is deployed, this changes only the field; {remedy}"
            ));
        }
    }
    notes.dedup();
    notes
}

/// Whether a lower version changes only the field, and not what runs.
pub fn keeps_higher_version(kind: &Kind) -> bool {
    APPCAT_GROUPS.contains(&kind.group())
}

fn version_edits<'a>(edits: &'a Edits) -> impl Iterator<Item = &'a Edit<'a>> {
    let kept = edits.all.iter().filter(|edit| !edit.is_in_dropped_item);
    kept.filter(|edit| edits.profile.versions.iter().any(|path| edits.is_at(path, edit)))
}

/// How the new version compares with the old one.
fn order(edit: &Edit) -> Option<Ordering> {
    version::order(scalar_text(edit.new?)?, scalar_text(edit.old?)?)
}
