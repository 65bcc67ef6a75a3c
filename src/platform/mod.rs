//! What differs between the systems that act on an instance. Pure: one file for each.

mod crossplane;
mod generic;
mod korifi;
mod service_catalog;

use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    model::{Change, FieldPath, HealthLabel, Object, Problem, Row, SecretStamp, secret::Secrets},
    plan::Wanted,
};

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

/// Text that these methods take from an object is foreign: callers scrub it before showing it.
pub trait Platform: Sync {
    fn health(&self, live: &Object) -> Health;

    /// The platform's report that the last update failed, whoever made it.
    fn failed_update(&self, live: &Object, _now: Timestamp) -> Option<Problem> {
        match self.health(live) {
            Health::Failed(why) => Some(Problem::new(format!("its last update failed: {why}"))),
            _ => None,
        }
    }

    /// Why the platform ignores the object for now.
    fn paused(&self, _live: &Object) -> Option<Problem> {
        None
    }

    /// Whether it refuses a new spec while an operation is running.
    fn freezes_spec(&self) -> bool {
        false
    }

    /// Fits the portal's fields to this object.
    fn adapt(&self, _row: &Row, _live: &Object, _wanted: &mut Vec<Wanted>) -> Result<(), Problem> {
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
    fn deliver(&self, _delivery: &Delivery, _change: &mut Change) -> Result<Vec<String>, Problem> {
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

/// What an object's status says about its current spec.
#[derive(Clone, Debug, PartialEq)]
pub enum Health {
    /// It has no conditions.
    Silent,
    /// `proven` if that is known to be about the current spec.
    Ready { proven: bool },
    /// The platform has not acted on the current spec.
    Behind(String),
    /// An operation is running.
    Working(String),
    /// It does not work now, which may pass.
    NotReady(String),
    /// The platform has given up on the current spec.
    Failed(String),
}

impl Health {
    fn behind() -> Self {
        Self::Behind("the platform has not acted on its current spec".into())
    }

    pub fn is_well(&self) -> bool {
        matches!(self, Self::Silent | Self::Ready { .. })
    }

    pub fn is_working(&self) -> bool {
        matches!(self, Self::Working(_))
    }

    pub fn label(&self) -> HealthLabel {
        match self {
            Self::Ready { proven: true } => HealthLabel::Ready,
            Self::Silent | Self::Ready { proven: false } => HealthLabel::Unverified,
            Self::Behind(_) | Self::Working(_) => HealthLabel::Updating,
            Self::NotReady(_) => HealthLabel::NotReady,
            Self::Failed(_) => HealthLabel::Failed,
        }
    }

    pub fn describe(&self) -> &str {
        match self {
            Self::Silent => "it has no conditions",
            Self::Ready { .. } => "it is ready",
            Self::Behind(why) | Self::Working(why) | Self::NotReady(why) | Self::Failed(why) => why,
        }
    }
}

/// What a platform needs to know in order to deliver a change.
pub struct Delivery<'a> {
    pub live: &'a Object,
    pub wanted: &'a [Wanted],
    pub secrets: &'a [SecretValue],
    /// The Secrets of a delivery that has not passed.
    pub last_delivered: &'a [SecretStamp],
    /// Whether an update may be started although no field of the portal's changes.
    pub may_start_update: bool,
    pub retry_failed: bool,
}

/// One key of a Secret.
#[derive(Clone)]
pub struct SecretValue {
    pub stamp: SecretStamp,
    pub content: SecretString,
}

impl SecretValue {
    pub fn json(&self) -> Option<Value> {
        serde_json::from_str(self.content.expose_secret()).ok()
    }

    pub fn teach(&self, secrets: &mut Secrets) {
        let content = self.json().unwrap_or_else(|| self.content.expose_secret().into());
        secrets.learn(&FieldPath::of(&["data"]), &content, true);
    }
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
