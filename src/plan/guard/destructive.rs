//! Changes that lose data or take a service down, and so need `--allow-destructive`.

use serde_json::Value;

use super::edits::{Edit, Edits, amount};
use crate::{
    model::{Diagnostic, FieldPath, Source, text},
    profile::quantity::Quantity,
};

const DISK_WORDS: [&str; 9] =
    ["disk", "disks", "storage", "volume", "volumes", "persistence", "persistent", "pvc", "pv"];
const SIZE_WORDS: [&str; 10] = ["size", "capacity", "space", "gb", "gi", "gib", "mb", "mib", "tb", "bytes"];
/// What else has a size, also beside a disk.
const OTHER_SIZES: [&str; 22] = [
    "memory",
    "mem",
    "ram",
    "cpu",
    "heap",
    "jvm",
    "shm",
    "cache",
    "buffer",
    "buffers",
    "ephemeral",
    "max",
    "min",
    "limit",
    "block",
    "page",
    "chunk",
    "batch",
    "segment",
    "pool",
    "upload",
    "file",
];
const REPLICA_KEYS: [&str; 5] = ["replicas", "replicaCount", "instances", "numberOfInstances", "nodeCount"];

pub struct Loss {
    pub path: FieldPath,
    pub what: String,
    /// Something is left out, as opposed to being given a lower number.
    pub is_removal: bool,
}

pub fn check(losses: &[Loss]) -> Result<(), Diagnostic> {
    if losses.is_empty() {
        return Ok(());
    }
    let message = text::some_of(losses.iter().map(|loss| &loss.what), 5);
    Err(Diagnostic::new(message).hint("correct the value in the portal, or pass --allow-destructive if this is meant"))
}

pub fn losses(edits: &Edits) -> Vec<Loss> {
    let mut losses: Vec<Loss> = Vec::new();
    for edit in edits.all.iter().filter(|edit| edit.source != Source::Server && !edit.is_in_new_item) {
        if edit.new.is_none() && losses.last().is_some_and(|outer| edit.path.starts_with(&outer.path)) {
            continue;
        }
        let loss = |is_removal| move |what| Loss { path: edit.path.clone(), what, is_removal };
        let lowered = || shrunk_disk(edits, edit).or_else(|| scaled_to_zero(edits, edit));
        losses.extend(removed_object(edit).map(loss(true)).or_else(|| lowered().map(loss(edit.new.is_none()))));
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
    let size = amount(edit.old).filter(|size| is_disk(edits, edit, *size))?;
    let [old, new] = [edit.old, edit.new].map(|value| edits.shown(&edit.path, value));
    if edit.new.is_none() {
        let what = format!("{} would go from {old} to its default, which may shrink the disk and lose data", edit.path);
        return (edit.source != Source::Rollback).then_some(what);
    }
    (amount(edit.new)? < size).then(|| format!("{} would shrink from {old} to {new}, which can lose data", edit.path))
}

/// No profile names disks, so they are known by the words in their path.
fn is_disk(edits: &Edits, edit: &Edit, size: Quantity) -> bool {
    let keys = edit.path.keys();
    let has = |keys: &[&str], list: &[&str]| keys.iter().flat_map(|key| words(key)).any(|word| list.contains(&&*word));
    let (own, near) = (&keys[keys.len().saturating_sub(1)..], &keys[keys.len().saturating_sub(2)..]);
    let is_plan = edits.profile.plan.iter().flat_map(|plan| plan.paths()).any(|(_, path)| path.may_name(&edit.path));
    if !edit.path.is_in_spec() || is_plan || has(own, &OTHER_SIZES) {
        return false;
    }
    let last_word = words(edit.path.last_key()).pop().unwrap_or_default();
    let is_size = SIZE_WORDS.contains(&&*last_word) || DISK_WORDS.contains(&&*last_word);
    if is_size && has(near, &DISK_WORDS) {
        return true;
    }
    // `size: 3` is a number of nodes, and `size: 10Gi` a disk.
    let is_declared = edits.profile.is_quantity(&edit.path);
    let is_plain_size = matches!(own, ["size" | "capacity"]);
    (is_declared || is_plain_size)
        && !has(near, &OTHER_SIZES)
        && (size >= Quantity::GIBIBYTE || (size >= Quantity::MEBIBYTE && has(&keys, &DISK_WORDS)))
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

/// `diskSizeGB` and `disk_size_gb` as disk, size and gb.
fn words(key: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    for c in key.chars() {
        if c.is_uppercase() && previous.is_lowercase() && !(c == 'B' && previous == 'i') {
            spaced.push(' ');
        }
        spaced.push(if c.is_alphabetic() { c.to_ascii_lowercase() } else { ' ' });
        previous = c;
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}
