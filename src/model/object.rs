use std::{borrow::Cow, sync::Arc};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Value, value::RawValue};

use super::{Diagnostic, FieldPath, LastSet, Segment, items, managed_fields, select, text};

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
    #[serde(borrow)]
    managed_fields: Option<&'a RawValue>,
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

    pub fn is_being_deleted(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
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
            root: Arc::new(root.into()),
            managed_fields: raw.managed_fields.map(|json| json.get().into()),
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
    /// `spec`, `status`, and of `metadata` the name, namespace, labels and annotations. Copies share it,
    /// since a rollout copies every member for each round of looks.
    pub root: Arc<Value>,
    /// Still JSON text, since only a drifted field needs it.
    managed_fields: Option<Arc<str>>,
}

impl Object {
    pub fn from_json(json: &[u8]) -> Result<Self, Diagnostic> {
        let raw: RawObject =
            serde_json::from_slice(json).map_err(|_| Diagnostic::new("the answer is not a Kubernetes object"))?;
        raw.decode()
    }

    /// The value that the keys lead to. Kubernetes treats `null` as absent, and so does this.
    pub fn at(&self, keys: &[impl AsRef<str>]) -> Option<&Value> {
        let value = keys.iter().try_fold(&*self.root, |value, key| value.get(key.as_ref()));
        value.filter(|value| !value.is_null())
    }

    pub fn get(&self, path: &FieldPath) -> Option<&Value> {
        select(&self.root, path.segments())
    }

    /// Who set the field last, where `managedFields` says so. An absent field has no owner.
    pub fn last_set(&self, path: &FieldPath) -> Option<LastSet> {
        self.get(path)?;
        managed_fields::last_set(self.managed_fields.as_ref()?, &self.root, path)
    }

    /// For an object that is kept only for its health. `managedFields` is a large part of its text.
    pub fn without_managers(self) -> Self {
        Self { managed_fields: None, ..self }
    }

    /// The path with each list item named by its position in this object. Two paths name the same
    /// field if this is equal. Fails if an item is absent or ambiguous.
    pub fn locate(&self, path: &FieldPath) -> Result<FieldPath, Diagnostic> {
        if !path.enters_list() {
            return Ok(path.clone());
        }
        let mut located = Vec::new();
        for (depth, segment) in path.segments().iter().enumerate() {
            if !segment.is_item() {
                located.push(segment.clone());
                continue;
            }
            let list = select(&self.root, &located);
            let position = list.and_then(|list| segment.position_in(list.as_array()?));
            let position = position.ok_or_else(|| no_such_item(&path.prefix(depth), list, segment).about(path))?;
            located.push(Segment::Index(position));
        }
        Ok(located.into_iter().collect())
    }

    /// The outermost parent of `path` that it lacks, or `path` itself if it has them all.
    pub fn first_absent(&self, path: &FieldPath) -> FieldPath {
        let depth = (1..path.depth()).find(|depth| select(&self.root, &path.segments()[..*depth]).is_none());
        path.prefix(depth.unwrap_or(path.depth()))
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

    /// Sets or removes a field as a patch would, creating its parents. It never adds or removes a
    /// list item, and does nothing if the path's item is absent or ambiguous.
    pub fn set(&mut self, path: &FieldPath, value: Option<Value>) {
        let Ok(path) = self.locate(path) else { return };
        if value.is_none() && (path.is_item() || self.get(&path).is_none()) {
            return;
        }
        let Some((last, parents)) = path.segments().split_last() else { return };
        let parent = parents.iter().fold(Arc::make_mut(&mut self.root), slot);
        match (value, parent, last) {
            (Some(value), parent, _) => *slot(parent, last) = value,
            (None, Value::Object(map), Segment::Key(key)) => drop(map.remove(key)),
            (None, ..) => {}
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

/// An object that is kept for long and seldom read. As text, it takes a fraction of the memory.
pub struct PackedObject {
    rest: Object,
    /// The keys of `root`, each with its JSON text.
    parts: Vec<(String, Box<str>)>,
}

impl From<Object> for PackedObject {
    fn from(object: Object) -> Self {
        let parts = object.root.as_object().into_iter().flatten();
        let parts = parts.map(|(key, value)| (key.clone(), value.to_string().into())).collect();
        Self { rest: Object { root: Arc::default(), ..object.without_managers() }, parts }
    }
}

impl PackedObject {
    pub fn unpack(&self) -> Object {
        let decode = |json| serde_json::from_str::<Value>(json).expect("each part has been decoded before");
        let root = self.parts.iter().map(|(key, json)| (key.clone(), decode(json))).collect();
        Object { root: Arc::new(root), ..self.rest.clone() }
    }
}

/// The place that a segment of a located path names, made if need be.
fn slot<'a>(parent: &'a mut Value, segment: &Segment) -> &'a mut Value {
    match segment {
        Segment::Key(key) => {
            if !parent.is_object() {
                *parent = Map::new().into();
            }
            &mut parent[key]
        }
        Segment::Index(index) => &mut parent[index],
        Segment::Match { .. } => unreachable!("a located path has only positions"),
    }
}

fn no_such_item(path: &FieldPath, list: Option<&Value>, item: &Segment) -> Diagnostic {
    let never_created = "reconcile never creates a list item: name one that exists, or give the whole list";
    let items = match list {
        None => return Diagnostic::new(format!("there is no list {path}")).hint(never_created),
        Some(Value::Array(items)) => items,
        Some(_) => return Diagnostic::new(format!("{path} is not a list")).hint("name a key of an object after a dot"),
    };
    match items.iter().filter(|candidate| item.fits(candidate)).count() {
        0 if items.is_empty() => Diagnostic::new(format!("{path} has no item {item}: it is empty")).hint(never_created),
        0 => Diagnostic::new(format!("{path} has no item {item}, only {}", text::some_of(items::labels(items), 5)))
            .hint(never_created),
        many => Diagnostic::new(format!("{item} is ambiguous: {many} items of {path} fit it"))
            .hint("name the item by a key that only it has, or by its position"),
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
