//! The `reconcile/rollout` annotation: the record on the cluster that makes a halt outlive its run.

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::model::{Diagnostic, FieldChange, FieldPath, Object, ROLLOUT_ANNOTATION, SecretStamp};

const VERSION: u32 = 1;
/// Longer values are named by their path alone, to leave room for other annotations.
const MAX_VALUE_BYTES: usize = 16 * 1024;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    version: u32,
    pub run: String,
    pub time: Timestamp,
    /// A run saw the written values fail.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub failed: bool,
    /// The instance was unhealthy before they were written.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_unwell: bool,
    /// Values that have not passed yet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub written: Vec<Entry>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rolled_back: Vec<Entry>,
    /// The Secrets as they were when they were delivered.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<SecretStamp>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub path: FieldPath,
    /// `null` for a removal; left out for a sensitive or very long value.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "keep_null")]
    pub value: Option<Value>,
}

fn keep_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}

impl Entry {
    pub fn of(field: &FieldChange) -> Self {
        let [_, shown] = field.masked();
        let value = field.new.clone().unwrap_or_default();
        let is_public = shown == field.new && value.to_string().len() <= MAX_VALUE_BYTES;
        Self { path: field.path.clone(), value: is_public.then_some(value) }
    }
}

impl Mark {
    pub fn new(run: &str, time: Timestamp) -> Self {
        Self {
            version: VERSION,
            run: run.to_owned(),
            time,
            failed: false,
            was_unwell: false,
            written: Vec::new(),
            rolled_back: Vec::new(),
            secrets: Vec::new(),
        }
    }

    pub fn read(live: &Object) -> Result<Option<Self>, Diagnostic> {
        let Some(text) = live.annotation(ROLLOUT_ANNOTATION) else { return Ok(None) };
        match serde_json::from_str::<Self>(text) {
            Ok(mark) if mark.version <= VERSION => Ok(Some(mark)),
            _ => Err(Diagnostic::new(format!(
                "its {ROLLOUT_ANNOTATION} annotation is damaged or from a newer reconcile"
            ))
            .hint("upgrade reconcile, or check the instance and remove the annotation")),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.written.is_empty() && self.rolled_back.is_empty() && self.secrets.is_empty()
    }

    /// The annotation's value; `None` when there is nothing to record.
    pub fn text(&self) -> Option<String> {
        (!self.is_empty()).then(|| serde_json::to_string(self).expect("a mark is plain JSON"))
    }

    pub fn into_failed(self) -> Self {
        Self { failed: true, ..self }
    }

    /// What remains once the written values have passed.
    pub fn passed(&self) -> Self {
        Self { rolled_back: self.rolled_back.clone(), ..Self::new(&self.run, self.time) }
    }
}
