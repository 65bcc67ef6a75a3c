use std::borrow::Cow;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Value, value::RawValue};

use super::{Diagnostic, FieldPath};

/// A live object with only its name decoded, so that objects nobody asked for cost little.
#[derive(Deserialize)]
pub struct RawObject<'a> {
    #[serde(borrow)]
    metadata: RawMetadata<'a>,
    #[serde(borrow)]
    spec: Option<&'a RawValue>,
    #[serde(borrow)]
    status: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawMetadata<'a> {
    #[serde(borrow)]
    name: Cow<'a, str>,
    #[serde(borrow, default)]
    namespace: Cow<'a, str>,
    #[serde(borrow)]
    uid: Cow<'a, str>,
    #[serde(borrow, default)]
    resource_version: Cow<'a, str>,
    generation: Option<i64>,
    deletion_timestamp: Option<Timestamp>,
    #[serde(default)]
    finalizers: Vec<String>,
    #[serde(borrow)]
    labels: Option<&'a RawValue>,
    #[serde(borrow)]
    annotations: Option<&'a RawValue>,
}

impl RawObject<'_> {
    pub fn name(&self) -> &str {
        &self.metadata.name
    }

    pub fn namespace(&self) -> &str {
        &self.metadata.namespace
    }

    pub fn resource_version(&self) -> &str {
        &self.metadata.resource_version
    }

    pub fn decode(self) -> Result<Object, Diagnostic> {
        let decode_all = |parts: [(&str, Option<&RawValue>); 2]| {
            let present = parts.into_iter().filter_map(|(key, raw)| Some((key, raw?)));
            present
                .map(|(key, raw)| match serde_json::from_str(raw.get()) {
                    Ok(value) => Ok((key.to_owned(), value)),
                    Err(error) => Err(Diagnostic::new(format!("cannot read its {key}: {error}"))),
                })
                .collect::<Result<Map<_, _>, _>>()
        };
        let raw = self.metadata;
        let mut metadata = decode_all([("labels", raw.labels), ("annotations", raw.annotations)])?;
        metadata.insert("name".into(), raw.name.into());
        metadata.insert("namespace".into(), raw.namespace.into());
        let mut root = decode_all([("spec", self.spec), ("status", self.status)])?;
        root.insert("metadata".into(), metadata.into());
        Ok(Object {
            uid: raw.uid.into(),
            resource_version: raw.resource_version.into(),
            generation: raw.generation,
            deleted_at: raw.deletion_timestamp,
            finalizers: raw.finalizers,
            root: root.into(),
        })
    }
}

/// The parts of a live object that matter here. It has no `Debug`, since a spec may hold secrets.
#[derive(Clone)]
pub struct Object {
    pub uid: String,
    pub resource_version: String,
    pub generation: Option<i64>,
    pub deleted_at: Option<Timestamp>,
    pub finalizers: Vec<String>,
    /// `spec`, `status`, and of `metadata` the name, namespace, labels and annotations.
    pub root: Value,
}

impl Object {
    pub fn from_json(json: &[u8]) -> Result<Self, Diagnostic> {
        let raw: RawObject =
            serde_json::from_slice(json).map_err(|_| Diagnostic::new("the answer is not a Kubernetes object"))?;
        raw.decode()
    }

    /// The value that the keys lead to. Kubernetes treats `null` as absent, and so does this.
    pub fn at(&self, keys: &[impl AsRef<str>]) -> Option<&Value> {
        let value = keys.iter().try_fold(&self.root, |value, key| value.get(key.as_ref()));
        value.filter(|value| !value.is_null())
    }

    pub fn get(&self, path: &FieldPath) -> Option<&Value> {
        self.at(path.keys())
    }

    /// The outermost parent of `path` that it lacks, or `path` itself if it has them all.
    pub fn first_absent(&self, path: &FieldPath) -> FieldPath {
        let keys = path.keys();
        let depth = (1..keys.len()).find(|depth| self.at(&keys[..*depth]).is_none());
        FieldPath::of(&keys[..depth.unwrap_or(keys.len())])
    }

    /// The text that the keys lead to, unless it is empty.
    pub fn text(&self, keys: &[&str]) -> Option<&str> {
        self.at(keys)?.as_str().filter(|text| !text.is_empty())
    }

    pub fn name(&self) -> &str {
        self.text(&["metadata", "name"]).unwrap_or_default()
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.at(&["metadata", "annotations", key])?.as_str()
    }

    /// Sets or removes a field as a patch would, creating its parents.
    pub fn set(&mut self, path: &FieldPath, value: Option<Value>) {
        let Some((last, parents)) = path.keys().split_last() else { return };
        let mut parent = &mut self.root;
        for key in parents {
            if !parent[key].is_object() {
                if value.is_none() {
                    return;
                }
                parent[key] = Map::new().into();
            }
            parent = &mut parent[key];
        }
        match (value, parent.as_object_mut()) {
            (Some(value), Some(map)) => drop(map.insert(last.clone(), value)),
            (None, Some(map)) => drop(map.remove(last)),
            (_, None) => {}
        }
    }

    pub fn observed_generation(&self) -> Option<i64> {
        self.at(&["status", "observedGeneration"])?.as_i64()
    }

    /// Whether a report about the `observed` generation is about an earlier spec.
    pub fn is_newer_than(&self, observed: Option<i64>) -> bool {
        matches!((self.generation, observed), (Some(current), Some(seen)) if current > seen)
    }

    pub fn conditions(&self) -> impl Iterator<Item = Condition<'_>> {
        let list = self.at(&["status", "conditions"]).and_then(Value::as_array);
        list.into_iter().flatten().map(|item| {
            let text = |key| item.get(key).and_then(Value::as_str).unwrap_or_default();
            Condition {
                name: text("type"),
                status: text("status"),
                reason: text("reason"),
                message: text("message"),
                changed_at: text("lastTransitionTime"),
                observed_generation: item.get("observedGeneration").and_then(Value::as_i64),
            }
        })
    }

    pub fn condition(&self, name: &str) -> Option<Condition<'_>> {
        self.conditions().find(|condition| condition.name == name)
    }
}

/// One item of `status.conditions`. Its message is foreign text, to be redacted before it is shown.
#[derive(Clone, Copy)]
pub struct Condition<'a> {
    pub name: &'a str,
    pub status: &'a str,
    pub reason: &'a str,
    pub message: &'a str,
    changed_at: &'a str,
    pub observed_generation: Option<i64>,
}

impl Condition<'_> {
    pub fn is_true(&self) -> bool {
        self.status == "True"
    }

    pub fn changed_at(&self) -> Option<Timestamp> {
        self.changed_at.parse().ok()
    }

    pub fn describe(&self) -> String {
        let mut text = format!("{}={}", self.name, self.status);
        if !self.reason.is_empty() {
            text += &format!(" ({})", self.reason);
        }
        if !self.message.is_empty() {
            text += &format!(": {}", self.message);
        }
        text
    }
}
