//! A value at a path: what a canary proves, and what a failure blocks.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    model::{Change, Digest, FieldPath, InstanceId, Object, SecretStamp, redact::embedded_json},
    profile::{DesiredField, Profile, compare::scalar_text, quantity::Quantity},
};

/// Two spellings of one value, such as `2Gi` and `2048Mi`, are equal.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FieldValue {
    pub path: FieldPath,
    pub digest: Digest,
    /// It is sent to a broker, as a Secret's content is, and cannot be read from the object.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_delivery: bool,
}

impl FieldValue {
    pub fn new(profile: &Profile, path: &FieldPath, value: Option<&Value>) -> Self {
        let text = value.and_then(scalar_text);
        let amount = text.filter(|_| profile.is_quantity(path)).and_then(Quantity::parse);
        let json = text.filter(|_| path.is_annotation()).and_then(embedded_json);
        let canonical = match amount {
            Some(amount) => format!("{:e}", amount.approximate()),
            None => json.as_ref().or(value).unwrap_or(&Value::Null).to_string(),
        };
        Self { path: path.clone(), digest: Digest::of(&[&canonical]), is_delivery: false }
    }

    pub fn desired(profile: &Profile, field: &DesiredField) -> Self {
        Self::new(profile, &field.path, field.value.as_ref())
    }

    pub fn live(profile: &Profile, path: &FieldPath, live: &Object) -> Self {
        Self::new(profile, path, live.get(path))
    }

    /// One version of a Secret, which the instances of its namespace may share.
    pub fn of_secret(id: &InstanceId, stamp: &SecretStamp) -> Self {
        let digest = Digest::of(&[&id.control_plane, &id.namespace, &stamp.name, &stamp.key, &stamp.resource_version]);
        Self { path: FieldPath::of(&["spec", "parametersFrom"]), digest, is_delivery: true }
    }

    /// All that a change asks of an instance. Values are as the portal spells them, and not as the
    /// server does, so that they can be recognised in a row whose object has not been read.
    pub fn of_change(profile: &Profile, id: &InstanceId, change: &Change, desired: &[DesiredField]) -> Vec<Self> {
        let mut values = Vec::new();
        for field in change.intended() {
            values.push(match desired.iter().find(|asked| asked.path == field.path) {
                Some(asked) => Self::desired(profile, asked),
                None => Self::new(profile, &field.path, field.new.as_ref()),
            });
        }
        values.extend(change.secrets.iter().map(|stamp| Self::of_secret(id, stamp)));

        // What only makes a platform call its broker again is a change to this one instance.
        let trigger = change.sent().find(|field| field.path.is_in_spec());
        if let Some(trigger) = trigger.filter(|_| !values.iter().any(|value| value.path.is_in_spec())) {
            values.push(Self { path: trigger.path.clone(), digest: Digest::of(&id.identity()), is_delivery: true });
        }
        values
    }
}
