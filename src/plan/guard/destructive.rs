//! Changes that lose data or take a service down, and so need `--allow-destructive`.

use serde_json::Value;

use super::{
    disks::is_disk,
    edits::{Edit, Edits, amount},
};
use crate::{
    model::{Diagnostic, Source, text},
    profile::quantity::Quantity,
};

const REPLICA_KEYS: [&str; 5] = ["replicas", "replicaCount", "instances", "numberOfInstances", "nodeCount"];

pub struct Loss<'a> {
    pub edit: &'a Edit<'a>,
    pub what: String,
}

pub fn check(losses: &[Loss]) -> Result<(), Diagnostic> {
    if losses.is_empty() {
        return Ok(());
    }
    let message = text::some_of(losses.iter().map(|loss| &loss.what), 5);
    Err(Diagnostic::new(message).hint("correct the value in the portal, or pass --allow-destructive if this is meant"))
}

pub fn losses<'a>(edits: &'a Edits) -> Vec<Loss<'a>> {
    let mut losses: Vec<Loss> = Vec::new();
    for edit in edits.all.iter().filter(|edit| edit.source != Source::Server && !edit.is_in_new_item) {
        if edit.new.is_none() && losses.last().is_some_and(|outer| edit.path.starts_with(&outer.edit.path)) {
            continue;
        }
        let what = removed_object(edit).or_else(|| shrunk_disk(edits, edit)).or_else(|| scaled_to_zero(edits, edit));
        losses.extend(what.map(|what| Loss { edit, what }));
    }
    losses
}

/// A rollback removes only what still holds the values that the run wrote.
fn removed_object(edit: &Edit) -> Option<String> {
    let fields = edit.old?.as_object().filter(|fields| !fields.is_empty())?;
    let is_lost = !edit.new.is_some_and(Value::is_object) && edit.source != Source::Rollback;
    is_lost.then(|| format!("{} would be lost with its fields ({})", edit.path, text::some_of(fields.keys(), 8)))
}

fn shrunk_disk(edits: &Edits, edit: &Edit) -> Option<String> {
    let size = amount(edit.old).filter(|size| is_disk(edits.profile, &edit.path, *size))?;
    let [old, new] = [edit.old, edit.new].map(|value| edits.shown(&edit.path, value));
    if edit.new.is_none() {
        let what = format!("{} would go from {old} to its default, which may shrink the disk and lose data", edit.path);
        return (edit.source != Source::Rollback).then_some(what);
    }
    (amount(edit.new)? < size).then(|| format!("{} would shrink from {old} to {new}, which can lose data", edit.path))
}

fn scaled_to_zero(edits: &Edits, edit: &Edit) -> Option<String> {
    let is_zero = |value| amount(value).is_some_and(|count| count <= Quantity::ZERO);
    let is_declared = || edits.profile.replicas.iter().any(|replicas| edits.is_at(replicas, edit));
    let is_usual = match edit.path.keys()[..] {
        ["spec", .., "nodeSets", "count"] => true,
        ["spec", .., key] => REPLICA_KEYS.contains(&key),
        _ => false,
    };
    (is_zero(edit.new) && !is_zero(edit.old) && (is_usual || is_declared())).then(|| {
        format!("{} would go from {} to zero, which stops its pods", edit.path, edits.shown(&edit.path, edit.old))
    })
}
