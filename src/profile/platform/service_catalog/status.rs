//! Reads the status that service-catalog writes on an instance or a binding.

use super::{broker_text::describe, plan_keys};
use crate::model::{Condition, Health, Object};

/// Reasons of `Ready=False` for a plan or class that is not, or no longer, in the catalog.
const NOT_IN_CATALOG: [&str; 4] = [
    "ReferencesNonexistentServicePlan",
    "ReferencesNonexistentServiceClass",
    "ReferencesDeletedServicePlan",
    "ReferencesDeletedServiceClass",
];
/// Reasons of `Ready=False` for a failed call to the broker. Only a 400 ends the controller's retries.
const CALL_FAILED: [&str; 4] =
    ["UpdateInstanceCallFailed", "ErrorCallingUpdateInstance", "ProvisionCallFailed", "ErrorCallingProvision"];

/// Why the current spec does not reach the service.
#[derive(Clone, Copy, PartialEq)]
pub enum UpdateFailure {
    /// The broker said no, and the controller has stopped.
    Refused,
    /// The controller repeats a call that fails, and `status.currentOperation` stays set meanwhile.
    Retried,
    NotInCatalog,
}

pub fn text<'a>(live: &'a Object, key: &str) -> Option<&'a str> {
    live.text(&["status", key])
}

pub fn is_set(live: &Object, flag: &str) -> bool {
    live.at(&["status", flag]).is_some_and(|value| value == true)
}

pub fn at_broker<'a>(live: &'a Object, key: &str) -> Option<&'a str> {
    live.text(&["status", "externalProperties", key])
}

/// The broker's plan, where it is not the one that the spec names.
pub fn other_plan_at_broker(live: &Object) -> Option<&str> {
    let key = plan_keys(live).name;
    let named = live.text(&["spec", key])?;
    at_broker(live, key).filter(|actual| *actual != named)
}

/// The failure that the status reports, which may be about an earlier spec.
pub fn failure(live: &Object) -> Option<(UpdateFailure, Condition<'_>)> {
    if is_set(live, "asyncOpInProgress") || is_set(live, "orphanMitigationInProgress") {
        return None;
    }
    if let Some(failed) = live.condition("Failed").filter(Condition::is_true) {
        return text(live, "currentOperation").is_none().then_some((UpdateFailure::Refused, failed));
    }
    match live.condition("Ready").filter(|ready| !ready.is_true())? {
        ready if NOT_IN_CATALOG.contains(&ready.reason) => Some((UpdateFailure::NotInCatalog, ready)),
        ready if CALL_FAILED.contains(&ready.reason) => Some((UpdateFailure::Retried, ready)),
        _ => None,
    }
}

pub fn health(live: &Object) -> Health {
    let (ready, failure) = (live.condition("Ready"), failure(live));
    let mitigation = is_set(live, "orphanMitigationInProgress").then_some("orphan mitigation");
    if let Some(operation) = text(live, "currentOperation").or(mitigation).filter(|_| failure.is_none()) {
        let progress = ready.map(|ready| format!(": {}", describe(live, ready))).unwrap_or_default();
        return Health::InProgress(format!("an operation is running on it ({operation}){progress}"));
    }
    if live.is_newer_than(Some(live.observed_generation().unwrap_or(0))) {
        return Health::not_observed();
    }
    if let Some((_, condition)) = failure {
        return Health::Failed(describe(live, condition));
    }
    match (ready, other_plan_at_broker(live)) {
        (None, _) => Health::not_observed(),
        (Some(ready), _) if !ready.is_true() => Health::Unhealthy(describe(live, ready)),
        (_, Some(plan)) => Health::Unhealthy(format!("the broker still has plan {plan}")),
        (_, None) => Health::Healthy { confirmed: true },
    }
}
