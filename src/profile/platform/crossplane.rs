//! Crossplane claims, such as AppCat's.

use std::time::Duration;

use jiff::Timestamp;

use super::{Platform, Teardown};
use crate::model::{Condition, Diagnostic, Object, text};

const PAUSED: &str = "crossplane.io/paused";
/// `Synced=False` comes and goes with every conflict. After this long it is no longer passing.
const LASTING: Duration = Duration::from_secs(15 * 60);

pub struct Crossplane;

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

    fn left_running(&self, live: &Object) -> Option<String> {
        let name = live.text(&["spec", "resourceRef", "name"])?;
        let kind = live.text(&["spec", "resourceRef", "kind"]).unwrap_or("resource");
        Some(format!("the composite {kind} {name}, with everything that it has created"))
    }

    fn teardown(&self) -> Teardown {
        Teardown { finalizers: &["finalizer.apiextensions.crossplane.io"], ..Teardown::default() }
    }
}
