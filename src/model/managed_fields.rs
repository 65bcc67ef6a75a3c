//! Who last set a field, from `metadata.managedFields`.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{FieldPath, Segment};

/// The field manager that owns a field. The manager's name is foreign text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LastSet {
    pub manager: String,
    /// The server keeps one time for each manager, so this is its last write to any of its fields.
    pub time: Option<Timestamp>,
}

#[derive(Deserialize)]
struct ManagedFieldsEntry {
    #[serde(default)]
    manager: String,
    time: Option<Timestamp>,
    #[serde(default, rename = "fieldsV1")]
    fields: Value,
}

/// Of several owners, the one that wrote last.
pub(super) fn last_set(managed_fields: &str, root: &Value, path: &FieldPath) -> Option<LastSet> {
    let entries: Vec<ManagedFieldsEntry> = serde_json::from_str(managed_fields).ok()?;
    let owners = entries.into_iter().filter(|entry| !entry.manager.is_empty());
    let owners = owners.filter(|entry| owns(&entry.fields, root, path.segments()));
    owners.max_by_key(|entry| entry.time).map(|entry| LastSet { manager: entry.manager, time: entry.time })
}

/// `fields` is the part of a manager's field set that is about `value`.
fn owns(fields: &Value, value: &Value, segments: &[Segment]) -> bool {
    let Some((segment, rest)) = segments.split_first() else { return true };
    let Some((fields, child)) = fields.as_object().zip(segment.select(value)) else { return false };
    if let Segment::Key(key) = segment {
        return fields.get(&format!("f:{key}")).is_some_and(|fields| owns(fields, child, rest));
    }
    // An atomic list, which is the default in a CRD, has one owner for all that is in it.
    fields.is_empty() || fields.iter().any(|(name, fields)| names_item(name, child) && owns(fields, child, rest))
}

/// `k:` is followed by the keys of an item of a map list, and `v:` by an item of a set.
fn names_item(name: &str, item: &Value) -> bool {
    let Some((kind, json)) = name.split_once(':') else { return false };
    match (kind, serde_json::from_str(json)) {
        ("k", Ok(Value::Object(keys))) => keys.iter().all(|(key, value)| item.get(key) == Some(value)),
        ("v", Ok(value)) => value == *item,
        _ => false,
    }
}
