//! Finds the change: first from the intent, then from what the server made of it.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{
    model::{Change, FieldChange, FieldPath, Object, ROLLOUT_ANNOTATION, Source},
    profile::{
        DesiredField, Profile,
        compare::{equal, holds, same},
    },
};

/// The desired fields that the live object does not have.
pub fn differing<'a>(
    profile: &Profile,
    live: &Object,
    desired: impl IntoIterator<Item = &'a DesiredField>,
) -> Vec<FieldChange> {
    let differs = |field: &&DesiredField| !same(profile, &field.path, field.value.as_ref(), live.get(&field.path));
    desired.into_iter().filter(differs).map(|field| field.against(profile, live)).collect()
}

/// Puts the fields in order and notes the parents that they create.
pub fn complete(change: &mut Change, live: &Object) {
    change.fields.sort_by(|a, b| a.path.cmp(&b.path));
    let added = change.fields.iter().filter(|field| field.path.is_in_spec() && field.new.is_some());
    // `spec` itself is left out: it is never managed as a whole.
    let first_absent = |field: &FieldChange| {
        let keys = field.path.keys();
        (2..keys.len()).map(|depth| &keys[..depth]).find(|parent| live.at(parent).is_none()).map(FieldPath::of)
    };
    change.created = added.filter_map(first_absent).collect();
    change.created.dedup();
}

/// A field that would have to be written inside something that is not an object.
pub fn blocked_by_scalar(change: &Change, live: &Object) -> Option<(FieldPath, FieldPath)> {
    change.fields.iter().find_map(|field| {
        let keys = field.path.keys();
        let mut parents = (1..keys.len()).map(|depth| &keys[..depth]);
        let scalar = parents.find(|parent| live.at(parent).is_some_and(|value| !value.is_object()))?;
        Some((field.path.clone(), FieldPath::of(scalar)))
    })
}

/// The first field that was sent and that the server's result does not hold.
pub fn first_lost<'a>(profile: &Profile, sent: &'a Change, result: &Object) -> Option<&'a FieldChange> {
    sent.intended().find(|field| !holds(profile, &field.path, field.new.as_ref(), result.get(&field.path)))
}

/// Whether an object that is read later shows the write. A reference that the platform wants
/// cleared may be back by then.
pub fn is_carried_out(profile: &Profile, change: &Change, live: &Object) -> bool {
    let mut lasting = change.sent().filter(|field| field.is_intended() || field.new.is_some());
    lasting.all(|field| holds(profile, &field.path, field.new.as_ref(), live.get(&field.path)))
}

/// The change as the server carries it out: live against its result.
pub fn as_served(profile: &Profile, live: &Object, sent: &Change, result: &Object) -> Change {
    let served = sent.sent().map(|field| DesiredField {
        path: field.path.clone(),
        value: result.get(&field.path).cloned(),
        source: field.source,
    });
    let mut fields = differing(profile, live, &served.collect::<Vec<_>>());
    if fields.is_empty() {
        return Change::default();
    }
    for field in &mut fields {
        field.sensitive |= sent.fields.iter().any(|asked| asked.sensitive && asked.path == field.path);
    }
    let mut moved = Vec::new();
    for root in [&["spec"][..], &["metadata", "labels"], &["metadata", "annotations"]] {
        moved_leaves(&FieldPath::of(root), live.at(root), result.at(root), &mut moved);
    }
    let mark = FieldPath::annotation(ROLLOUT_ANNOTATION);
    moved.retain(|path| *path != mark && !sent.sent().any(|field| path.overlaps(&field.path)));
    let added =
        moved.into_iter().map(|path| DesiredField { value: result.get(&path).cloned(), path, source: Source::Server });
    fields.extend(added.map(|field| field.against(profile, live)));
    let mut change = Change { fields, created: Vec::new(), secrets: sent.secrets.clone() };
    complete(&mut change, live);
    change
}

fn moved_leaves(path: &FieldPath, old: Option<&Value>, new: Option<&Value>, moved: &mut Vec<FieldPath>) {
    if old == new || old.zip(new).is_some_and(|(old, new)| equal(old, new)) {
        return;
    }
    let sides = || [old, new].into_iter().flatten();
    let keys: BTreeSet<_> = sides().filter_map(Value::as_object).flat_map(|map| map.keys()).collect();
    if keys.is_empty() || !sides().all(Value::is_object) {
        if path.is_in_spec() || path.is_in_metadata() {
            moved.push(path.clone());
        }
        return;
    }
    for key in keys {
        let [old, new] = [old, new].map(|side| side?.get(key).filter(|value| !value.is_null()));
        moved_leaves(&path.child(key), old, new, moved);
    }
}
