//! The signs in the counts of ready members.

use serde_json::Value;

use super::conventions::{Sign, Signs};
use crate::model::Object;

/// Each count of members that work, with the fields of status or spec that say how many there should be.
const READY: [(&str, &[&str]); 10] = [
    ("readyReplicas", REPLICAS),
    ("availableReplicas", REPLICAS),
    ("readyInstances", &["instances"]),
    ("readyMembers", &["members", "size"]),
    ("readyNodes", &["nodes"]),
    ("availableNodes", &["expectedNodes"]),
    ("readyMachineCount", &["machineCount"]),
    ("numberReady", &["desiredNumberScheduled"]),
    ("currentHealthy", &["expectedMachines", "desiredHealthy"]),
    ("ready", &["size", "desired", "total", "replicas"]),
];
/// Each count of members that have the current spec, likewise.
const UPDATED: [(&str, &[&str]); 4] = [
    ("updatedReplicas", REPLICAS),
    ("upToDateReplicas", REPLICAS),
    ("updatedMachineCount", &["machineCount"]),
    ("updatedNumberScheduled", &["desiredNumberScheduled"]),
];
const UNAVAILABLE: [&str; 3] = ["unavailableReplicas", "numberUnavailable", "unavailableMachineCount"];
const REPLICAS: &[&str] = &["replicas", "desiredReplicas"];

pub fn read(live: &Object, status: &Value, signs: &mut Signs) {
    let wanted = |keys: &[&str]| {
        let counts = keys.iter().flat_map(|key| [status.get(key), live.at(&["spec", key])]);
        counts.flatten().filter_map(Value::as_u64).max()
    };
    for (key, totals) in READY {
        if let Some((ready, wanted)) = status[key].as_u64().zip(wanted(totals)).or_else(|| fraction(&status[key])) {
            compare(key, ready, wanted, signs);
        }
    }
    for (key, totals) in UPDATED {
        // A rollout can stay stuck for good, so this is not called an operation in progress.
        if let Some((updated, wanted)) = status[key].as_u64().zip(wanted(totals)).filter(|(has, wanted)| has < wanted) {
            compare(key, updated, wanted, signs);
        }
    }
    for key in UNAVAILABLE {
        if let Some(count) = status[key].as_u64().filter(|count| *count > 0) {
            signs.add(Sign::NotReady, || format!("status.{key} is {count}"));
        }
    }
    // Go leaves out a zero. A kind that counts updated replicas counts ready ones too.
    let has = |key| status.get(key).is_some();
    if has("updatedReplicas") && !has("readyReplicas") && !has("availableReplicas") {
        compare("readyReplicas", 0, wanted(REPLICAS).unwrap_or(0), signs);
    }
}

fn compare(key: &str, count: u64, wanted: u64, signs: &mut Signs) {
    if wanted > 0 {
        let sign = if count < wanted { Sign::NotReady } else { Sign::Good };
        signs.add(sign, || format!("status.{key} is {count} of {wanted}"));
    }
}

/// A count that is written as `2/3`.
fn fraction(value: &Value) -> Option<(u64, u64)> {
    let (ready, wanted) = value.as_str()?.split_once('/')?;
    ready.trim().parse().ok().zip(wanted.trim().parse().ok())
}
