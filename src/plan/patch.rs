//! JSON Patches. Each one first tests that the object is still the one that was read.

use serde_json::{Value, json};

use crate::model::{Change, FieldPath, Object, Patch, ROLLOUT_ANNOTATION, items::ListOrder};

/// Writes the change and sets the rollout annotation to `annotation`, unless anything but the status has
/// changed since `live` was read.
pub fn for_change(live: &Object, change: &Change, annotation: Option<&str>) -> Patch {
    let mut steps = preconditions(live);
    let mut object = live.clone();
    // The preconditions fail if a list changes after `live` was read. One that had changed before
    // that must fail the patch too, or it would land on another item.
    let is_in_order = |order: &ListOrder| {
        live.get(&order.path).and_then(Value::as_array).is_some_and(|items| order.is_unchanged(items))
    };
    let places: Result<Vec<_>, _> = change.sent().map(|field| live.locate(&field.path)).collect();
    let Some(places) = places.ok().filter(|_| change.lists.iter().all(is_in_order)) else {
        return Patch(vec![test("/metadata/uid", ())]);
    };
    for (field, place) in change.sent().zip(&places) {
        set(&mut steps, &mut object, place, field.new.clone());
    }
    if annotation != live.annotation(ROLLOUT_ANNOTATION) {
        set(&mut steps, &mut object, &FieldPath::annotation(ROLLOUT_ANNOTATION), annotation.map(Value::from));
    }
    Patch(steps)
}

/// Sets or removes one annotation, unless somebody else has changed it.
pub fn for_annotation(live: &Object, key: &str, value: Option<&str>) -> Patch {
    let path = FieldPath::annotation(key);
    let has_annotations = live.get(&path.prefix(2)).is_some();
    let mut steps = vec![
        test("/metadata/uid", live.uid.as_str()),
        match has_annotations {
            true => test(&path.pointer(), live.annotation(key)),
            false => test("/metadata/annotations", ()),
        },
    ];
    set(&mut steps, &mut live.clone(), &path, value.map(Value::from));
    Patch(steps)
}

/// Leaves just these finalizers, unless the list has changed.
pub fn for_finalizers(live: &Object, keep: &[&String]) -> Patch {
    Patch(vec![
        test("/metadata/uid", live.uid.as_str()),
        test("/metadata/finalizers", live.finalizers.clone()),
        json!({"op": "replace", "path": "/metadata/finalizers", "value": keep}),
    ])
}

/// `path` is located. `object` follows the patch, so that a parent is added only once.
fn set(steps: &mut Vec<Value>, object: &mut Object, path: &FieldPath, value: Option<Value>) {
    if value.is_none() {
        if object.get(path).is_some() {
            steps.push(json!({"op": "remove", "path": path.pointer()}));
        }
        return object.set(path, None);
    }
    let added = object.first_absent(path);
    object.set(path, value);
    // At a position, `add` would insert an item.
    let op = if added.is_item() { "replace" } else { "add" };
    steps.push(json!({"op": op, "path": added.pointer(), "value": object.get(&added)}));
}

/// Whether a patch that was made for `before` still passes its tests on `now`.
pub fn still_applies(before: &Object, now: &Object) -> bool {
    preconditions(before) == preconditions(now)
}

fn preconditions(live: &Object) -> Vec<Value> {
    let [labels, annotations] = ["labels", "annotations"].map(|map| live.at(&["metadata", map]));
    // Go versions spell these two characters differently, so no test of them works on every server.
    let texts = annotations.and_then(Value::as_object).into_iter().flat_map(|map| map.values());
    let is_testable = !texts.filter_map(Value::as_str).any(|text| text.contains(['\u{8}', '\u{c}']));
    let mut tests = vec![test("/metadata/uid", live.uid.as_str())];
    match live.generation {
        Some(generation) if is_testable => tests.extend([
            test("/metadata/generation", generation),
            test("/metadata/labels", labels.cloned()),
            test("/metadata/annotations", annotations.cloned()),
        ]),
        _ => tests.push(test("/metadata/resourceVersion", live.resource_version.as_str())),
    }
    tests
}

fn test(pointer: &str, value: impl Into<Value>) -> Value {
    json!({"op": "test", "path": pointer, "value": value.into()})
}
