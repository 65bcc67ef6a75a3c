//! When the store's count of equal writes makes the planner refuse another.

use std::time::Duration;

use serde_json::json;

use super::{Location, Store};
use crate::{
    model::{Change, FieldChange, FieldPath, InstanceId, Kind, Object, Source},
    plan::{Known, Rewrite},
};

fn field(new: u32) -> FieldChange {
    let (path, old, new) = (FieldPath::of(&["spec", "size"]), Some(json!(1)), Some(json!(new)));
    FieldChange { path, old, new, source: Source::Hardcoded, sensitive: false, public: Vec::new() }
}

/// Whether changing the size from 1 to 2 is refused after these steps.
async fn is_refused(steps: &str) -> bool {
    let folder = tempfile::tempdir().unwrap();
    let location = Location::Sqlite(folder.path().join("state.db"));
    let mut store = Store::open(location, None, Duration::from_secs(60)).await.unwrap();
    let kind = Kind::new("v1", "Widget").into();
    let id = InstanceId { control_plane: "main".into(), namespace: "shop".into(), name: "a".into(), kind };
    let service = "widget".into();
    for step in steps.split(' ') {
        if step == "4d" {
            store.clock.time += Duration::from_secs(4 * 24 * 3600);
            continue;
        }
        let stored = store.update(|_, batch| match step {
            "write" => batch.rewrite(&service, Rewrite::of(&id, "uid", &field(2))),
            "other-value" => batch.rewrite(&service, Rewrite::of(&id, "uid", &field(3))),
            "other-object" => batch.rewrite(&service, Rewrite::of(&id, "old", &field(2))),
            "retry" => batch.forget_rewrites(&service),
            _ => panic!("unknown step {step}"),
        });
        stored.await.unwrap();
    }
    store.reload().await.unwrap();

    let tugs_of_war = store.state().tugs_of_war.values().flatten().copied().collect();
    let live = Object::from_json(br#"{"metadata": {"name": "a", "uid": "uid"}}"#).unwrap();
    let change = Change { fields: vec![field(2)], ..Change::default() };
    Known { tugs_of_war, ..Known::default() }.check_tug_of_war(&id, &live, &change).is_err()
}

#[tokio::test]
async fn the_same_change_three_times_in_a_week_is_refused_from_then_on() {
    let rows = [
        ("write write", false),
        ("write write write", true),
        ("write write 4d write", true),
        ("write write write 4d 4d 4d", true),
        ("write 4d write 4d write", false),
        ("write 4d 4d write write write", true),
        ("write write other-value write", false),
        ("other-value other-value other-value", false),
        ("other-object other-object write", false),
        ("write write write retry", false),
        ("write write write retry write", false),
    ];
    for (steps, expected) in rows {
        assert_eq!(is_refused(steps).await, expected, "after: {steps}");
    }
}
