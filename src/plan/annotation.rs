//! The `reconcile/rollout` annotation, from which a run with another state store learns of a halt.

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::FieldValue;
use crate::{
    model::{Diagnostic, Digest, FieldPath, Object, ROLLOUT_ANNOTATION, RunId, SecretStamp, plumbing::Versioned},
    profile::{DesiredField, Profile, compare::holds},
};

const VERSION: u32 = 2;
/// Keeps it small. One value is enough to recognise a change by.
const MOST_ENTRIES: usize = 24;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Annotation {
    version: u32,
    pub run: RunId,
    pub time: Timestamp,
    salt: Digest,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub write: Option<OpenWrite>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rolled_back: Vec<Fingerprint>,
}

/// A write that has not passed.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct OpenWrite {
    pub failed: bool,
    /// Its failure halts the service, whatever `--max-failures` allows.
    pub halts: bool,
    pub was_unhealthy: bool,
    pub values: Vec<Fingerprint>,
    /// The Secrets as they were when they were delivered.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<SecretStamp>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint {
    pub path: FieldPath,
    /// Of the salt and the value.
    digest: Digest,
}

impl Annotation {
    /// An empty one for the object with this UID.
    pub fn new(uid: &str, run: RunId, time: Timestamp) -> Self {
        Self { version: VERSION, run, time, salt: Digest::of(&["salt", uid]), write: None, rolled_back: Vec::new() }
    }

    /// `desired` is what the portal asks of the instance. Format 1 needs it.
    pub fn read(profile: &Profile, live: &Object, desired: &[DesiredField]) -> Result<Option<Self>, Diagnostic> {
        let Some(text) = live.annotation(ROLLOUT_ANNOTATION) else { return Ok(None) };
        let read = match serde_json::from_str(text) {
            Ok(Versioned { version: 1 }) => {
                serde_json::from_str::<FormatOne>(text).ok().map(|old| old.migrate(profile, live, desired))
            }
            Ok(Versioned { version: VERSION }) => serde_json::from_str(text).ok(),
            _ => None,
        };
        read.map(Some).ok_or_else(|| {
            Diagnostic::new(format!("its {ROLLOUT_ANNOTATION} annotation is damaged or from a newer reconcile"))
                .hint("upgrade reconcile, or check the instance and remove the annotation")
        })
    }

    pub fn entry(&self, value: &FieldValue) -> Fingerprint {
        Fingerprint {
            path: value.path.clone(),
            digest: Digest::of(&[&self.salt.to_string(), &value.digest.to_string()]),
        }
    }

    pub fn entries<'a>(&self, values: impl IntoIterator<Item = &'a FieldValue>) -> Vec<Fingerprint> {
        values.into_iter().take(MOST_ENTRIES).map(|value| self.entry(value)).collect()
    }

    /// Those of the `known` values that the entries stand for.
    pub fn resolve(&self, entries: &[Fingerprint], known: &[FieldValue]) -> Vec<FieldValue> {
        let stands_for =
            |entry: &Fingerprint| known.iter().find(|it| it.path == entry.path && self.entry(it) == *entry);
        entries.iter().filter_map(stands_for).cloned().collect()
    }

    /// Whether it says that these values were rolled back, and nothing of a write.
    pub fn is_about_rollback_of(&self, values: &[FieldValue]) -> bool {
        self.write.is_none() && self.entries(values).iter().all(|entry| self.rolled_back.contains(entry))
    }

    pub fn add_rolled_back(&mut self, values: &[FieldValue]) {
        let newest = self.entries(values);
        self.rolled_back.retain(|entry| !newest.contains(entry));
        self.rolled_back.splice(0..0, newest);
        self.rolled_back.truncate(MOST_ENTRIES);
    }

    /// The annotation's value; `None` when there is nothing to say.
    pub fn text(&self) -> Option<String> {
        let has_content = self.write.is_some() || !self.rolled_back.is_empty();
        has_content.then(|| serde_json::to_string(self).expect("an annotation is plain JSON"))
    }
}

/// Format 1 held the values themselves, apart from sensitive and very long ones.
#[derive(Deserialize)]
struct FormatOne {
    run: RunId,
    time: Timestamp,
    #[serde(default)]
    failed: bool,
    #[serde(default)]
    was_unwell: bool,
    #[serde(default)]
    written: Vec<PlainEntry>,
    #[serde(default)]
    rolled_back: Vec<PlainEntry>,
    #[serde(default)]
    secrets: Vec<SecretStamp>,
}

#[derive(Deserialize)]
struct PlainEntry {
    path: FieldPath,
    /// `null` for a removal.
    #[serde(default, deserialize_with = "keep_null")]
    value: Option<Value>,
}

fn keep_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}

impl FormatOne {
    fn migrate(self, profile: &Profile, live: &Object, desired: &[DesiredField]) -> Annotation {
        // A value that was left out is taken to be the portal's, which is the one that could do harm.
        let value_of = |PlainEntry { path, value }: &PlainEntry| {
            let asked = desired.iter().find(|field| field.path == *path);
            let stated = value.as_ref().map(|value| Some(value).filter(|value| !value.is_null()));
            match (asked, stated) {
                (Some(asked), None) => FieldValue::desired(profile, asked),
                (Some(asked), Some(stated)) if holds(profile, path, asked.value.as_ref(), stated) => {
                    FieldValue::desired(profile, asked)
                }
                (_, Some(stated)) => FieldValue::new(profile, path, stated),
                (None, None) => FieldValue::live(profile, path, live),
            }
        };
        let written: Vec<_> = self.written.iter().map(value_of).collect();
        let rolled_back: Vec<_> = self.rolled_back.iter().map(value_of).collect();

        let mut annotation = Annotation::new(&live.uid, self.run, self.time);
        annotation.rolled_back = annotation.entries(&rolled_back);
        if !written.is_empty() || !self.secrets.is_empty() {
            let (values, secrets) = (annotation.entries(&written), self.secrets);
            annotation.write =
                Some(OpenWrite { failed: self.failed, halts: true, was_unhealthy: self.was_unwell, values, secrets });
        }
        annotation
    }
}
