//! Crossplane claims and composites. They stay Ready while their pods crash, so they can only report trouble.

use serde_json::Value;

use crate::model::{Health, Object};

const FINALIZERS: [&str; 2] = ["finalizer.apiextensions.crossplane.io", "composite.apiextensions.crossplane.io"];
/// Fields that Crossplane adds to the spec. Version 2 keeps them all under `spec.crossplane`.
const MACHINERY: [&str; 5] = [
    "compositionRef",
    "compositionRevisionRef",
    "compositionSelector",
    "compositionUpdatePolicy",
    "compositeDeletePolicy",
];

/// Whether it is a claim or a composite. A provider's managed resource is neither, and its Ready does count.
pub fn has_shape(live: &Object) -> bool {
    let is_composed = ["resourceRef", "resourceRefs"].iter().any(|key| live.at(&["spec", key]).is_some());
    (is_composed && live.condition("Synced").is_some())
        || live.at(&["spec", "crossplane"]).is_some_and(Value::is_object)
        || MACHINERY.iter().any(|key| live.at(&["spec", key]).is_some())
        || live.finalizers.iter().any(|finalizer| FINALIZERS.contains(&finalizer.as_str()))
}

pub fn health(live: &Object) -> Health {
    let (ready, synced) = (live.condition("Ready"), live.condition("Synced"));
    if ready.iter().chain(&synced).any(|condition| live.is_newer_than(condition.observed_generation)) {
        return Health::not_observed();
    }
    if let Some(trouble) = synced.iter().chain(&ready).find(|condition| !condition.is_true()) {
        return Health::Unhealthy(trouble.describe());
    }
    // Crossplane sets Ready along with all that it writes, so here the condition has been lost.
    let has_status = live.at(&["status"]).and_then(Value::as_object).is_some_and(|status| !status.is_empty());
    if ready.is_none() && (has_status || live.at(&["spec", "resourceRef"]).is_some()) {
        return Health::Unhealthy("it has no Ready condition".into());
    }
    Health::NoSignal
}
