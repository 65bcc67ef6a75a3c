//! A yes that outlasts its run, so that cron can finish what had to wait for a stage or a window.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::RolloutOptions;
use crate::{
    model::{Change, Digest, FieldChange, InstanceId, RunId, ServiceName},
    plan::Allowances,
};

const LIFETIME: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Approval {
    pub instance: InstanceId,
    pub service: ServiceName,
    pub grant: Grant,
    /// Of the object's UID and all that the change does to `spec`.
    spec: Digest,
    /// One for each field of metadata, since those drift on their own while the rest waits.
    metadata: Vec<Digest>,
}

/// Who said yes, and with which flags.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    pub run: RunId,
    pub who: String,
    pub at: Timestamp,
    pub allow: Allowances,
    pub options: RolloutOptions,
}

impl Approval {
    pub fn new(instance: InstanceId, service: ServiceName, uid: &str, change: &Change, grant: Grant) -> Self {
        let metadata = change.intended().filter(|field| !field.path.is_in_spec()).map(field_digest).collect();
        Self { instance, service, grant, spec: spec_digest(uid, change), metadata }
    }

    pub fn has_lapsed(&self, now: Timestamp) -> bool {
        self.grant.at + LIFETIME <= now
    }

    /// Whether this is still the change to `spec` that was approved.
    pub fn covers(&self, uid: &str, change: &Change) -> bool {
        self.spec == spec_digest(uid, change)
    }

    /// For a change that it `covers`.
    pub fn covers_field(&self, field: &FieldChange) -> bool {
        field.path.is_in_spec() || self.metadata.contains(&field_digest(field))
    }
}

fn field_digest(field: &FieldChange) -> Digest {
    Digest::of(&[&json!([field.path, field.old, field.new]).to_string()])
}

/// What a webhook stamps on each dry run is left out, or no approval would last.
fn spec_digest(uid: &str, change: &Change) -> Digest {
    let fields: Vec<_> = change.intended().filter(|field| field.path.is_in_spec()).map(field_digest).collect();
    Digest::of(&[uid, &json!([fields, change.secrets, change.lists]).to_string()])
}
