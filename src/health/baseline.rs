//! What an instance showed just before a write, and so must show after it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Signals, pod::PodState, pods, status};
use crate::{
    model::{Change, Column, FieldChange, FieldPath, Health, Object},
    profile::{Profile, compare::scalar_text},
};

/// What operators call a number of pods, for those that a profile's `replicas` does not name.
const REPLICA_KEYS: [&str; 6] = ["replicas", "replicaCount", "instances", "numberOfInstances", "count", "size"];

/// The default is for a write of which nothing is known. Stored as JSON.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Baseline {
    /// The object's generation before the write.
    pub(super) generation: Option<i64>,
    pub(super) had_conditions: bool,
    /// Its status said that it was healthy.
    pub(super) had_healthy_status: bool,
    /// The revisions of its pods. `None` if they are unknown, and empty if pods are no signal.
    pub(super) pods: Option<Vec<u32>>,
    /// Those of them that were not ready.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) unready_pods: Vec<u32>,
    /// How many pods must be ready.
    pub(super) least_ready: u32,
    /// The write only takes effect through a new or changed pod.
    pub(super) needs_restart: bool,
    is_blind: bool,
}

impl Baseline {
    pub fn before(profile: &Profile, live: &Object, signals: &Signals, change: &Change) -> Self {
        let scaled = scaled_down_to(profile, live, change);
        let seen = signals.pods.as_deref().unwrap_or_default();
        // Pods that were all down must not pass by vanishing.
        let ready = if seen.is_empty() { 0 } else { pods::count_ready(seen).max(1) };
        let has_status = live.at(&["status"]).and_then(Value::as_object).is_some_and(|status| !status.is_empty());
        let status = status::of(profile, live, &[]);
        Self {
            generation: live.generation,
            had_conditions: live.conditions().next().is_some(),
            had_healthy_status: matches!(status, Health::Healthy { .. }),
            pods: Some(seen.iter().map(|pod| pod.revision).collect()),
            unready_pods: seen.iter().filter(|pod| pod.state != PodState::Ready).map(|pod| pod.revision).collect(),
            least_ready: ready.min(scaled.unwrap_or(u32::MAX)),
            needs_restart: scaled != Some(0) && restarts_pods(profile, change),
            is_blind: !has_status && status == Health::NoSignal && seen.is_empty() && profile.probe.is_none(),
        }
    }

    /// Whether nothing can ever show: it has no status at all, no pods and no probe.
    pub fn is_blind(&self) -> bool {
        self.is_blind
    }

    /// For a rollback: where the bad change never reached the pods, undoing it restarts none.
    pub fn without_restart(self) -> Self {
        Self { needs_restart: false, ..self }
    }
}

/// How many pods are left at the least, if the change asks for fewer.
fn scaled_down_to(profile: &Profile, live: &Object, change: &Change) -> Option<u32> {
    let named = profile.replicas.as_ref().filter(|path| change.changes(path)).and_then(|path| {
        match [live, &change.applied_to(live)].map(|object| object.get(path).and_then(whole_number)) {
            [Some(old), Some(new)] => (new < old).then_some(new),
            // An absent number is the operator's default, which may be higher or lower.
            [_, new] => Some(new.unwrap_or(1)),
        }
    });
    // Of any other part of the service, only its operator knows how many pods it had.
    let shrinks_a_part = |field: &FieldChange| {
        let is_named = profile.replicas.as_ref().is_some_and(|path| path.may_name(&field.path));
        let [old, new] =
            [&field.old, &field.new].map(|value| value.iter().map(|it| units(field.path.last_key(), it)).sum::<u64>());
        !is_named && new < old
    };
    named.into_iter().chain(change.intended().any(shrinks_a_part).then_some(1)).min()
}

/// The replicas and the enabled components in a value, added up.
fn units(key: &str, value: &Value) -> u64 {
    match value {
        Value::Object(fields) => fields.iter().map(|(key, value)| units(key, value)).sum(),
        Value::Array(items) => items.iter().map(|item| units("", item)).sum(),
        Value::Bool(is_on) => (*is_on && key == "enabled").into(),
        _ => whole_number(value).filter(|_| REPLICA_KEYS.contains(&key)).unwrap_or(0).into(),
    }
}

fn whole_number(value: &Value) -> Option<u32> {
    scalar_text(value)?.parse().ok()
}

/// Whether the change is to a version, CPU or memory.
fn restarts_pods(profile: &Profile, change: &Change) -> bool {
    let mut plan = profile.plan.iter().flat_map(|plan| plan.paths());
    let is_resource = |path: &FieldPath| {
        let key = path.last_key().to_lowercase();
        profile.is_quantity(path) && (key.contains("cpu") || key.contains("memory"))
    };
    profile.changes_version(change)
        || plan.any(|(column, path)| Column::LIMITS.contains(&column) && change.changes(path))
        || change.intended().any(|field| is_resource(&field.path))
}
