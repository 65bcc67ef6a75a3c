//! Paths to a field, and how two of them relate. Their text form is in `path_text`.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The way from an object's root to one field.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct FieldPath(Arc<[Segment]>);

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Segment {
    Key(String),
    /// The list item at this position, as in `[0]`.
    Index(usize),
    /// The one list item whose `key` has this value, as in `[name=default]`. The key may be dotted.
    Match {
        key: String,
        value: String,
    },
}

impl Segment {
    pub fn key(&self) -> Option<&str> {
        match self {
            Self::Key(key) => Some(key),
            _ => None,
        }
    }

    pub fn is_item(&self) -> bool {
        self.key().is_none()
    }

    /// Whether this is a `Match` that the item fits. `[port=80]` fits both `80` and `"80"`.
    pub fn fits(&self, item: &Value) -> bool {
        let Self::Match { key, value } = self else { return false };
        match key.split('.').try_fold(item, |item, key| item.get(key)) {
            Some(Value::String(text)) => text == value,
            Some(Value::Number(number)) => number.as_str() == value,
            Some(Value::Bool(flag)) => value.parse() == Ok(*flag),
            _ => false,
        }
    }

    /// The position of the item that it selects, unless that is absent or ambiguous.
    pub fn position_in(&self, items: &[Value]) -> Option<usize> {
        if let Self::Index(index) = self {
            return (*index < items.len()).then_some(*index);
        }
        let mut fitting = (0..items.len()).filter(|index| self.fits(&items[*index]));
        fitting.next().filter(|_| fitting.next().is_none())
    }

    pub fn select<'a>(&self, parent: &'a Value) -> Option<&'a Value> {
        match self {
            Self::Key(key) => parent.get(key),
            _ => parent.get(self.position_in(parent.as_array()?)?),
        }
    }

    /// Whether the two could select the same thing in one object.
    fn may_equal(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Match { key: a, .. }, Self::Match { key: b, .. }) if a != b => true,
            (Self::Match { .. }, Self::Index(_)) | (Self::Index(_), Self::Match { .. }) => true,
            _ => self == other,
        }
    }
}

/// The value that the segments lead to. Kubernetes treats `null` as absent, and so does this.
pub fn select<'a>(root: &'a Value, segments: &[Segment]) -> Option<&'a Value> {
    let value = segments.iter().try_fold(root, |value, segment| segment.select(value));
    value.filter(|value| !value.is_null())
}

impl FieldPath {
    pub fn of(keys: &[impl AsRef<str>]) -> Self {
        keys.iter().map(|key| Segment::Key(key.as_ref().to_owned())).collect()
    }

    pub fn annotation(key: &str) -> Self {
        Self::of(&["metadata", "annotations", key])
    }

    pub fn segments(&self) -> &[Segment] {
        &self.0
    }

    /// Its keys, without the list items between them.
    pub fn keys(&self) -> Vec<&str> {
        self.0.iter().filter_map(Segment::key).collect()
    }

    pub fn last_key(&self) -> &str {
        self.0.iter().rev().find_map(Segment::key).unwrap_or_default()
    }

    /// The number of its segments.
    pub fn depth(&self) -> usize {
        self.0.len()
    }

    /// Its first `depth` segments.
    pub fn prefix(&self, depth: usize) -> Self {
        self.0.iter().take(depth).cloned().collect()
    }

    pub fn child(&self, key: &str) -> Self {
        self.join(Segment::Key(key.to_owned()))
    }

    pub fn join(&self, segment: Segment) -> Self {
        self.0.iter().cloned().chain([segment]).collect()
    }

    pub fn enters_list(&self) -> bool {
        self.0.iter().any(Segment::is_item)
    }

    /// Whether it ends at a list item, and not at a field of one.
    pub fn is_item(&self) -> bool {
        self.0.last().is_some_and(Segment::is_item)
    }

    /// Compares the spelling. `Object::locate` gives two paths into a list the same one.
    pub fn starts_with(&self, prefix: &Self) -> bool {
        self.0.starts_with(&prefix.0)
    }

    /// Whether writing one of the two could change the other. `[0]` could be `[name=a]`.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.0.iter().zip(other.segments()).all(|(a, b)| a.may_equal(b))
    }

    /// As `overlaps`, where a position stands for any item, since items move. This is how a
    /// profile's paths apply, so that a reorder turns no guard or mask off.
    pub fn concerns(&self, other: &Self) -> bool {
        let mut pairs = self.0.iter().zip(other.segments());
        pairs.all(|pair| matches!(pair, (Segment::Index(_), Segment::Index(_))) || pair.0.may_equal(pair.1))
    }

    /// Whether it `concerns` the other's very field, and not a parent or a child of it.
    pub fn may_name(&self, other: &Self) -> bool {
        self.depth() == other.depth() && self.concerns(other)
    }

    pub fn is_in_spec(&self) -> bool {
        matches!(&*self.0, [Segment::Key(root), Segment::Key(_), ..] if root == "spec")
    }

    pub fn is_annotation(&self) -> bool {
        self.is_in_metadata() && self.0[1].key() == Some("annotations")
    }

    /// Whether this is one annotation or one label.
    pub fn is_in_metadata(&self) -> bool {
        matches!(&*self.0, [map @ .., Segment::Key(_)] if is_metadata_map(map))
    }

    /// The path as a JSON Pointer (RFC 6901). A pointer knows items only by position, so a path
    /// into a list must come from `Object::locate`.
    pub fn pointer(&self) -> String {
        let token = |segment: &Segment| match segment {
            Segment::Key(key) => format!("/{}", key.replace('~', "~0").replace('/', "~1")),
            Segment::Index(index) => format!("/{index}"),
            Segment::Match { .. } => unreachable!("{self} has not been located"),
        };
        self.0.iter().map(token).collect()
    }
}

impl FromIterator<Segment> for FieldPath {
    fn from_iter<I: IntoIterator<Item = Segment>>(segments: I) -> Self {
        Self(segments.into_iter().collect())
    }
}

pub(super) fn is_metadata_map(segments: &[Segment]) -> bool {
    matches!(segments, [Segment::Key(root), Segment::Key(map)]
        if root == "metadata" && (map == "annotations" || map == "labels"))
}
