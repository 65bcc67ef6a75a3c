//! What differs between the systems that act on an instance. Pure: one file for each.

mod crossplane;
mod generic;
mod korifi;
mod service_catalog;

pub use crossplane::has_crossplane_shape;
use jiff::Timestamp;
use serde::Deserialize;

use super::DesiredField;
use crate::model::{Change, Diagnostic, FieldPath, Health, Kind, Object, Row, SecretStamp, SecretValue};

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

    /// What a broker has said in the status and must not be printed, since it may repeat a Secret that
    /// cannot be read for masking. It counts among the object's secrets.
    fn withheld<'a>(&self, _live: &'a Object) -> Vec<&'a str> {
        Vec::new()
    }

    /// Whether its webhook keeps this field for its own records, so that it is no part of a change.
    fn is_bookkeeping(&self, _path: &FieldPath) -> bool {
        false
    }

    /// The way out, if the server's `message` about this change comes from the platform's own webhook.
    fn webhook_hint(&self, _live: &Object, _change: &Change, _message: &str) -> Option<&'static str> {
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

    /// Whether the platform has stopped trying to delete it, so that waiting is of no use.
    fn has_given_up(&self, _live: &Object) -> bool {
        false
    }

    /// What keeps running if the instance or binding is removed without the platform's help.
    fn left_running(&self, _live: &Object) -> Vec<Leftover> {
        Vec::new()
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
    /// After a failed attempt its controller backs off for minutes, unless the object changes. It does
    /// not notice that the bindings have gone.
    pub needs_waking: bool,
    /// The keys in `spec` that its controller fills in, and that a new object must not have.
    pub resolved: &'static [&'static str],
}

impl Teardown {
    /// Whether the object has one of the platform's finalizers.
    pub fn holds(&self, live: &Object) -> bool {
        live.finalizers.iter().any(|finalizer| self.finalizers.contains(&finalizer.as_str()))
    }

    pub fn is_purging(&self, live: &Object) -> bool {
        self.purge_annotation.is_some_and(|key| live.annotation(key) == Some("true"))
    }
}

/// Something that outlives an object which is removed by force.
pub struct Leftover {
    pub description: String,
    /// Present if it is a Kubernetes object, which may turn out to be gone.
    pub object: Option<Reference>,
}

pub struct Reference {
    pub kind: Kind,
    /// Absent if it is cluster-scoped, or beside the object that refers to it.
    pub namespace: Option<String>,
    pub name: String,
}

impl Leftover {
    /// Something outside Kubernetes.
    fn outside(description: String) -> Self {
        Self { description, object: None }
    }
}

pub struct Bindings {
    /// In the API version of the instance.
    pub kind: &'static str,
    /// Where a binding names its instance.
    pub instance_name: &'static [&'static str],
}
