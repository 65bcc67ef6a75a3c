//! What differs between the systems that act on an instance. Pure: one file for each.

mod crossplane;
mod generic;
mod korifi;
mod service_catalog;

use jiff::Timestamp;
use serde::Deserialize;

use super::DesiredField;
use crate::model::{Change, Diagnostic, Health, Object, Row, SecretStamp, SecretValue};

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PlatformName {
    #[default]
    Generic,
    Crossplane,
    ServiceCatalog,
    Korifi,
}

impl PlatformName {
    pub fn platform(self) -> &'static dyn Platform {
        match self {
            Self::Generic => &generic::Generic,
            Self::Crossplane => &crossplane::Crossplane,
            Self::ServiceCatalog => &service_catalog::ServiceCatalog,
            Self::Korifi => &korifi::Korifi,
        }
    }
}

/// Text that these methods take from an object is foreign: callers redact it before showing it.
pub trait Platform: Sync {
    /// The verdict of a platform that has a broker. `health::status` reads the statuses of the others.
    fn health(&self, _live: &Object) -> Health {
        Health::NoSignal
    }

    /// The platform's own account of an update that failed, whoever made it.
    fn failed_update(&self, _live: &Object, _now: Timestamp) -> Option<Diagnostic> {
        None
    }

    /// Why the platform ignores the object for now.
    fn paused(&self, _live: &Object) -> Option<Diagnostic> {
        None
    }

    /// Whether it refuses a new spec while an operation is running.
    fn freezes_spec(&self) -> bool {
        false
    }

    /// Fits the portal's fields to this object.
    fn adapt(&self, _row: &Row, _live: &Object, _wanted: &mut Vec<DesiredField>) -> Result<(), Diagnostic> {
        Ok(())
    }

    /// Whether any of its objects can have `secret_keys`.
    fn reads_secrets(&self) -> bool {
        false
    }

    /// The name and key of each Secret whose content counts as part of the spec.
    fn secret_keys(&self, _live: &Object) -> Vec<(String, String)> {
        Vec::new()
    }

    /// Adds what it takes for the change to reach the service, or refuses one that never would.
    /// Returns notes for the diff.
    fn deliver(&self, _delivery: &Delivery, _change: &mut Change) -> Result<Vec<String>, Diagnostic> {
        Ok(Vec::new())
    }

    /// The platform's report that deleting failed.
    fn deletion_failure(&self, _live: &Object) -> Option<String> {
        None
    }

    /// Whether the platform is still busy taking the service down.
    fn is_deprovisioning(&self, _live: &Object) -> bool {
        false
    }

    /// What keeps running if the object is removed without the platform's help.
    fn left_running(&self, _live: &Object) -> Option<String> {
        None
    }

    fn teardown(&self) -> Teardown {
        Teardown::default()
    }
}

/// What a platform needs to know in order to deliver a change.
pub struct Delivery<'a> {
    pub live: &'a Object,
    pub desired: &'a [DesiredField],
    pub secrets: &'a [SecretValue],
    /// The Secrets of a delivery that has not passed.
    pub last_delivered: &'a [SecretStamp],
    /// Whether an update may be started although no field of the portal's changes.
    pub may_start_update: bool,
    pub retry_failed: bool,
}

/// How a platform's objects are removed by force.
#[derive(Default)]
pub struct Teardown {
    /// The finalizers that are the platform's own, on instances and on bindings.
    pub finalizers: &'static [&'static str],
    pub bindings: Option<Bindings>,
    /// An annotation that, set to `"true"`, makes the platform let go by itself.
    pub purge_annotation: Option<&'static str>,
}

pub struct Bindings {
    /// In the API version of the instance.
    pub kind: &'static str,
    /// Where a binding names its instance.
    pub instance_name: &'static [&'static str],
}
