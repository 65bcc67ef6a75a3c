//! Crossplane claims and composites. They stay Ready while their pods crash, so they can only report trouble.

use serde_json::Value;

use crate::model::{Health, Object};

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
