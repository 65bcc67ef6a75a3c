//! Crossplane claims, such as AppCat's, and composites.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use super::{Leftover, Platform, Reference, Teardown};
use crate::model::{Condition, Diagnostic, Kind, Object, text};

const PAUSED: &str = "crossplane.io/paused";
/// `Synced=False` comes and goes with every conflict. After this long it is no longer passing.
const LASTING: Duration = Duration::from_secs(15 * 60);
/// A claim's and a composite's.
const FINALIZERS: [&str; 2] = ["finalizer.apiextensions.crossplane.io", "composite.apiextensions.crossplane.io"];
/// Fields that Crossplane adds to the spec. Version 2 keeps them all under `spec.crossplane`.
const MACHINERY: [&str; 5] = [
    "compositionRef",
    "compositionRevisionRef",
    "compositionSelector",
    "compositionUpdatePolicy",
    "compositeDeletePolicy",
];

pub struct Crossplane;

/// Whether it is a claim or a composite. A provider's managed resource is neither.
pub fn has_crossplane_shape(live: &Object) -> bool {
    let is_composed = ["resourceRef", "resourceRefs"].iter().any(|key| live.at(&["spec", key]).is_some());
    (is_composed && live.condition("Synced").is_some())
        || live.at(&["spec", "crossplane"]).is_some_and(Value::is_object)
        || MACHINERY.iter().any(|key| live.at(&["spec", key]).is_some())
        || live.finalizers.iter().any(|finalizer| FINALIZERS.contains(&finalizer.as_str()))
}

fn referenced(reference: &Value, role: &str, remark: &str) -> Option<Leftover> {
    let text = |key| reference.get(key)?.as_str().filter(|text| !text.is_empty());
    let (name, kind) = (text("name")?, text("kind").unwrap_or("resource"));
    let object = text("apiVersion").map(|api_version| Reference {
        kind: Kind::new(api_version, kind),
        namespace: text("namespace").map(str::to_owned),
        name: name.to_owned(),
    });
    let place = text("namespace").map(|namespace| format!("{namespace}/")).unwrap_or_default();
    Some(Leftover { description: format!("the {role} {kind} {place}{name}, {remark}"), object })
}

fn out_of_sync(live: &Object) -> Option<Condition<'_>> {
    live.condition("Synced").filter(|synced| !synced.is_true())
}

impl Platform for Crossplane {
    fn failed_update(&self, live: &Object, now: Timestamp) -> Option<Diagnostic> {
        let synced = out_of_sync(live).filter(|synced| !live.is_newer_than(synced.observed_generation))?;
        let since = synced.changed_at().filter(|since| text::age(*since, now) > LASTING)?;
        Some(Diagnostic::new(format!("Crossplane has not synced it since {since}: {}", synced.describe())))
    }

    fn paused(&self, live: &Object) -> Option<Diagnostic> {
        (live.annotation(PAUSED) == Some("true"))
            .then(|| Diagnostic::new(format!("paused by {PAUSED}, so Crossplane neither updates nor deletes it")))
    }

    fn deletion_failure(&self, live: &Object) -> Option<String> {
        let since = live.deleted_at?;
        let synced = out_of_sync(live).filter(|synced| synced.reason == "ReconcileError")?;
        // An error from before the deletion says nothing about it.
        synced.changed_at().is_none_or(|changed| changed >= since).then(|| synced.describe())
    }

    fn left_running(&self, live: &Object) -> Vec<Leftover> {
        let composite = live.at(&["spec", "resourceRef"]);
        let composite = composite.and_then(|it| referenced(it, "composite", "with everything that it has created"));
        // A composite owns these, so the garbage collector asks for their deletion. Each has its own finalizer.
        let composed = live.at(&["spec", "crossplane", "resourceRefs"]).or(live.at(&["spec", "resourceRefs"]));
        let composed = composed.and_then(Value::as_array).into_iter().flatten();
        let composed = composed.filter_map(|it| referenced(it, "composed", "until its own controller has deleted it"));
        composite.into_iter().chain(composed).collect()
    }

    fn teardown(&self) -> Teardown {
        Teardown { finalizers: &FINALIZERS, ..Teardown::default() }
    }
}
