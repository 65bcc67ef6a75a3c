//! A change taken apart, so that a guard sees a field however it is written: by itself, under
//! another spelling of its path, or inside a whole list.

use std::{cell::OnceCell, collections::BTreeSet};

use serde_json::Value;

use crate::{
    model::{Change, FieldPath, Object, Segment, Source, items, redact, text::shortened},
    profile::{
        Profile,
        compare::{same, scalar_text},
        quantity::Quantity,
    },
};

/// One value that differs, at any depth. A parent comes just before what is in it.
pub struct Edit<'a> {
    /// A list item is named as it stands after the change, unless it is dropped.
    pub path: FieldPath,
    pub old: Option<&'a Value>,
    pub new: Option<&'a Value>,
    pub source: Source,
    pub is_in_new_item: bool,
    pub is_in_dropped_item: bool,
}

pub struct Edits<'a> {
    pub profile: &'a Profile,
    pub live: &'a Object,
    change: &'a Change,
    after: OnceCell<Object>,
    pub all: Vec<Edit<'a>>,
}

impl<'a> Edits<'a> {
    pub fn of(profile: &'a Profile, live: &'a Object, change: &'a Change) -> Self {
        let mut all = Vec::new();
        for field in change.fields.iter().filter(|field| field.source != Source::Platform) {
            let (old, new) = (field.old.as_ref(), field.new.as_ref());
            collect(
                Edit {
                    path: field.path.clone(),
                    old,
                    new,
                    source: field.source,
                    is_in_new_item: false,
                    is_in_dropped_item: false,
                },
                &mut all,
            );
        }
        Self { profile, live, change, after: OnceCell::new(), all }
    }

    /// The object with the change applied. Most changes are judged without it.
    pub fn after(&self) -> &Object {
        self.after.get_or_init(|| self.change.applied_to(self.live))
    }

    /// Whether a profile's path names the edited field.
    pub fn is_at(&self, named: &FieldPath, edit: &Edit) -> bool {
        let fits = |(depth, segment): (usize, &Segment)| {
            let items = || [self.after(), self.live].map(|object| object.get(&edit.path.prefix(depth + 1)));
            !matches!(segment, Segment::Match { .. }) || items().into_iter().flatten().any(|item| segment.fits(item))
        };
        named.may_name(&edit.path) && named.segments().iter().enumerate().all(fits)
    }

    /// The change without these edits. A whole list is still written, with the old values in it.
    pub fn without(&self, change: &Change, dropped: &[&Edit]) -> Change {
        let mut after = self.after().clone();
        let mut change = change.clone();
        change.fields.retain_mut(|field| {
            let inside: Vec<_> = dropped.iter().filter(|edit| edit.path.starts_with(&field.path)).collect();
            if inside.is_empty() || !field.new.as_ref().is_some_and(Value::is_array) {
                return inside.is_empty();
            }
            for edit in inside {
                after.set(&edit.path, edit.old.cloned());
            }
            field.new = after.get(&field.path).cloned();
            !same(self.profile, &field.path, field.new.as_ref(), field.old.as_ref())
        });
        change
    }

    /// A value as a message may show it.
    pub fn shown(&self, path: &FieldPath, value: Option<&Value>) -> String {
        let Some(value) = value else { return "its default".into() };
        let masked = redact::mask(path, value, self.profile.is_sensitive(path));
        shortened(scalar_text(&masked).unwrap_or("another value"), 200).into_owned()
    }
}

pub fn amount(value: Option<&Value>) -> Option<Quantity> {
    Quantity::parse(scalar_text(value?)?)
}

fn collect<'a>(edit: Edit<'a>, all: &mut Vec<Edit<'a>>) {
    if edit.old == edit.new {
        return;
    }
    let inner = |segment: Segment, old: Option<&'a Value>, new: Option<&'a Value>| Edit {
        is_in_new_item: edit.is_in_new_item || (segment.is_item() && old.is_none()),
        is_in_dropped_item: edit.is_in_dropped_item || (segment.is_item() && new.is_none()),
        path: edit.path.join(segment),
        old: old.filter(|value| !value.is_null()),
        new: new.filter(|value| !value.is_null()),
        source: edit.source,
    };
    let mut children = Vec::new();
    let maps = [edit.old, edit.new].into_iter().flatten().filter_map(Value::as_object);
    for key in maps.flat_map(|map| map.keys()).collect::<BTreeSet<_>>() {
        let [old, new] = [edit.old, edit.new].map(|side| side?.get(key));
        children.push(inner(Segment::Key(key.clone()), old, new));
    }

    let [old, new] = [edit.old, edit.new].map(|side| side.and_then(Value::as_array).map_or(&[][..], Vec::as_slice));
    // No guard looks into a list of plain values, and such a list can be long.
    if old.iter().chain(new).any(|item| item.is_object() || item.is_array()) {
        let successors = items::successors(old, new);
        let mut predecessors = vec![None; new.len()];
        for (index, label) in items::labels(old).into_iter().enumerate() {
            match successors[index] {
                Some(successor) => predecessors[successor] = old.get(index),
                None => children.push(inner(label, old.get(index), None)),
            }
        }
        for (index, label) in items::labels(new).into_iter().enumerate() {
            children.push(inner(label, predecessors[index], new.get(index)));
        }
    }
    all.push(edit);
    children.into_iter().for_each(|child| collect(child, all));
}
