//! A value at a path: what a canary proves, and what a failure halts.

use serde_json::Value;

use crate::{
    model::{Change, FieldPath, InstanceId, SecretStamp, redact::embedded_json},
    profile::{Profile, compare::scalar_text, quantity::Quantity},
};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct FieldValue {
    pub path: FieldPath,
    /// Spelt so that equal values are equal text.
    value: String,
}

impl FieldValue {
    pub fn new(profile: &Profile, path: &FieldPath, value: Option<&Value>) -> Self {
        let text = value.and_then(scalar_text);
        let amount = text.filter(|_| profile.is_quantity(path)).and_then(Quantity::parse);
        let json = text.filter(|_| path.is_annotation()).and_then(embedded_json);
        let value = match amount {
            Some(amount) => format!("{amount:?}"),
            None => json.as_ref().or(value).unwrap_or(&Value::Null).to_string(),
        };
        Self { path: path.clone(), value }
    }

    /// One version of a Secret, which the instances of its namespace may share.
    pub fn of_secret(id: &InstanceId, stamp: &SecretStamp) -> Self {
        let value = format!("{}/{}/{stamp:?}", id.control_plane, id.namespace);
        Self { path: FieldPath::of(&["spec", "parametersFrom"]), value }
    }

    /// All that a change asks of an instance.
    pub fn all(profile: &Profile, id: &InstanceId, change: &Change) -> impl Iterator<Item = Self> {
        let fields = change.intended().map(|field| Self::new(profile, &field.path, field.new.as_ref()));
        fields.chain(change.secrets.iter().map(|stamp| Self::of_secret(id, stamp)))
    }
}
