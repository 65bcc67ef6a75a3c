//! Seeded properties of planning, checked against an independent JSON Patch library.

use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};
use reconcile::{
    model::{Change, FieldPath, Object, PackedObject},
    plan::{Goal, LiveInstance, Undo, patch},
};
use serde_json::{Value, json};

use crate::health::{planner, subject};

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

fn key() -> impl Strategy<Value = String> {
    prop::sample::select(&["a", "b", "c", "a.b", "x/y~z", "Müller & Co", "0", "-"][..]).prop_map(String::from)
}

fn object_of(values: impl Strategy<Value = Value>) -> impl Strategy<Value = Value> {
    prop::collection::btree_map(key(), values, 0..4).prop_map(|map| json!(map))
}

fn tree(has_null: bool) -> impl Strategy<Value = Value> {
    let mut leaves =
        vec![json!(1), json!(1.5), json!("1"), json!("<&>"), json!(""), json!(true), json!([]), json!([{"a": 1}, 2])];
    leaves.extend(has_null.then_some(json!(null)));
    object_of(prop::sample::select(leaves).prop_recursive(3, 12, 4, object_of))
}

fn texts(has_null: bool) -> impl Strategy<Value = Value> {
    object_of(prop::sample::select([json!("x"), json!("y & z"), json!(null)][..2 + usize::from(has_null)].to_vec()))
}

fn live_object() -> impl Strategy<Value = Value> {
    (tree(false), texts(false)).prop_map(|(spec, annotations)| {
        let metadata = json!({"name": "x", "uid": "u", "generation": 1, "labels": {"l": "1"}, "annotations": annotations});
        json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": metadata, "spec": spec, "status": {"a": 1}})
    })
}

fn intent() -> impl Strategy<Value = Value> {
    (tree(true), texts(true))
        .prop_map(|(spec, annotations)| json!({"spec": spec, "metadata": {"annotations": annotations}}))
}

fn patched(object: &Value, live: &Object, change: &Change) -> Value {
    let patch: json_patch::Patch = serde_json::from_slice(&patch::for_change(live, change, None).to_bytes()).unwrap();
    let mut object = object.clone();
    json_patch::patch(&mut object, &patch).unwrap();
    object
}

/// Every value that is not an object, by its keys.
fn leaves(value: &Value, keys: &[String]) -> Vec<(FieldPath, Value)> {
    match value.as_object() {
        Some(map) => {
            map.iter().flat_map(|(key, value)| leaves(value, &[keys, std::slice::from_ref(key)].concat())).collect()
        }
        None => vec![(FieldPath::of(keys), value.clone())],
    }
}

/// The subject and its change, unless the intent runs into a scalar.
fn planned(object: &Value, intent: &Value) -> Option<(LiveInstance, Change)> {
    let subject = subject(object, &[("hardcoded", &intent.to_string())], None);
    let proposal = planner("").propose(&subject, None, jiff::Timestamp::UNIX_EPOCH);
    match proposal.refusal {
        Some(refusal) => {
            assert!(refusal.message.contains("is not an object"), "{refusal}");
            None
        }
        None => Some((subject, proposal.change)),
    }
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn applying_a_change_gives_the_intent_and_planning_again_gives_no_change(object in live_object(), intent in intent()) {
        let Some((subject, change)) = planned(&object, &intent) else { return Err(TestCaseError::reject("refused")) };
        let after = patched(&object, &subject.live, &change);
        for (path, value) in leaves(&intent, &[]) {
            prop_assert_eq!(path.keys().iter().fold(&after, |value, key| &value[*key]), &value, "at {}", path);
        }
        prop_assert!(planned(&after, &intent).unwrap().1.is_empty());
    }

    #[test]
    fn packing_an_object_loses_none_of_its_fields(object in live_object()) {
        let live = subject(&object, &[], None).live;
        let unpacked = PackedObject::from(live.clone()).unpack();
        prop_assert_eq!((unpacked.root, unpacked.uid, unpacked.generation), (live.root, live.uid, live.generation));
    }

    #[test]
    fn nothing_outside_the_managed_paths_moves(object in live_object(), intent in intent()) {
        let Some((subject, change)) = planned(&object, &intent) else { return Err(TestCaseError::reject("refused")) };
        let managed = leaves(&intent, &[]);
        let unmanaged = |object: &Value| {
            let mut all = leaves(object, &[]);
            all.retain(|(path, _)| !managed.iter().any(|(managed, _)| path.starts_with(managed)));
            all
        };
        prop_assert_eq!(unmanaged(&patched(&object, &subject.live, &change)), unmanaged(&object));
    }

    #[test]
    fn undoing_a_change_restores_the_object(object in live_object(), intent in intent()) {
        let Some((before, change)) = planned(&object, &intent) else { return Err(TestCaseError::reject("refused")) };
        let after = patched(&object, &before.live, &change);
        let written = subject(&after, &[], None);
        let mut planner = planner("");
        planner.goal = Goal::Undo([(written.row.id.clone(), Undo::new("u".into(), change))].into());
        let inverse = planner.propose(&written, None, jiff::Timestamp::UNIX_EPOCH).change;
        prop_assert_eq!(patched(&after, &written.live, &inverse), object);
    }
}
