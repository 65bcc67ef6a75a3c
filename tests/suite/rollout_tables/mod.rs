//! The rollout's pure core, with one row for each rule. `tests/simulation` plays the rules together.

mod schedule;
mod soak;
mod transition;

use std::time::Duration;

use jiff::Timestamp;
use reconcile::{
    health::Baseline,
    model::{Digest, FieldPath, InstanceId, Kind},
    plan::FieldValue,
    rollout::{Member, MemberState, Role, Write},
};

/// So many seconds after noon UTC on a Monday.
fn time(seconds: u64) -> Timestamp {
    "2027-01-04T12:00:00Z".parse::<Timestamp>().unwrap() + Duration::from_secs(seconds)
}

fn id(name: &str) -> InstanceId {
    let kind = Kind::new("v1", "Widget").into();
    InstanceId { control_plane: "main".into(), namespace: "shop".into(), name: name.into(), kind }
}

/// The first letter is the path: `v2` is a version, `s2` a size, and `m2` is in the metadata.
fn value(name: &str) -> FieldValue {
    let path = FieldPath::of(&[if name.starts_with('m') { "metadata" } else { "spec" }, &name[..1]]);
    FieldValue { path, digest: Digest::of(&[name]), is_delivery: false }
}

/// A healthy instance on which `v2` has just landed.
fn member(role: Role) -> Member {
    let write = Write {
        run: "first".into(),
        at: time(0),
        uid: "uid".into(),
        role,
        values: vec![value("v2")],
        served: Vec::new(),
        secrets: Vec::new(),
        changes_version: false,
        was_unhealthy: false,
        has_followers: true,
        stage: None,
        batch: 1,
        baseline: Baseline::default(),
    };
    let (state, watcher) = (MemberState::pending(time(0)), write.run.clone());
    Member { state, failure: None, write, watcher, unconfirmed: None, confirmed_at: None }
}
