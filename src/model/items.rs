//! Recognises a list item in another state of its list, where it may have moved.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{FieldPath, Segment};

/// The keys that tell the items of a list apart, by Kubernetes' conventions. The first one counts.
const NAMING_KEYS: [&str; 4] = ["name", "metadata.name", "id", "key"];

/// A list that a change enters by position. A position means nothing once the list is reordered,
/// so this records which item stood where. An item that has a name is reduced to it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct ListOrder {
    pub path: FieldPath,
    pub before: Vec<Value>,
    pub after: Vec<Value>,
}

impl ListOrder {
    pub fn new(path: FieldPath, before: &[Value], after: &[Value]) -> Self {
        Self { path, before: identities(before), after: identities(after) }
    }

    /// Whether the items are still those that the change was planned for, in their places.
    pub fn is_unchanged(&self, now: &[Value]) -> bool {
        self.before == identities(now)
    }

    /// Where the item that was written at `index` is now. An item without a name is known only by
    /// its whole content, so an edit to it loses it: it could as well be another item.
    pub fn follow(&self, index: usize, now: &[Value]) -> Option<usize> {
        let now = identities(now);
        if now == self.after || now == self.before {
            return Some(index);
        }
        let only_place = |items: &[Value], item: &Value| {
            let mut places = (0..items.len()).filter(|place| items[*place] == *item);
            places.next().filter(|_| places.next().is_none())
        };
        // The write may not have landed, or may have been undone.
        [&self.after, &self.before].into_iter().find_map(|then| {
            let item = then.get(index)?;
            only_place(then, item).and(only_place(&now, item))
        })
    }
}

fn identities(items: &[Value]) -> Vec<Value> {
    let identity = |(name, item): (Option<Segment>, &Value)| match name {
        Some(name) => json!({"named": name.to_string()}),
        None => json!({"content": item}),
    };
    names(items).into_iter().zip(items).map(identity).collect()
}

/// For each item, the `[key=value]` that selects it alone, if there is one.
fn names(items: &[Value]) -> Vec<Option<Segment>> {
    let name = |item: &Value| {
        NAMING_KEYS.into_iter().find_map(|key| {
            let value = key.split('.').try_fold(item, |item, key| item.get(key))?;
            let value = value.as_str().or_else(|| Some(value.as_number()?.as_str()))?;
            Some(Segment::Match { key: key.to_owned(), value: value.to_owned() })
        })
    };
    let names: Vec<_> = items.iter().map(name).collect();
    let mut uses = HashMap::new();
    for name in &names {
        *uses.entry(name).or_insert(0) += 1;
    }
    names.iter().map(|name| name.clone().filter(|_| uses[name] == 1)).collect()
}

/// For each item, how a message or a diff names it. An `id` or a `key` could be a secret.
pub fn labels(items: &[Value]) -> Vec<Segment> {
    let label = |(index, name): (usize, Option<Segment>)| {
        let name = name.filter(|name| matches!(name, Segment::Match { key, .. } if key.ends_with("name")));
        name.unwrap_or(Segment::Index(index))
    };
    names(items).into_iter().enumerate().map(label).collect()
}

/// For each old item, the position of the new one that it has become; `None` if it is dropped.
/// Items with a name go by it. Each of the others takes the most similar one that is left.
pub fn successors(old: &[Value], new: &[Value]) -> Vec<Option<usize>> {
    let (old_names, new_names) = (names(old), names(new));
    let is_same = |from: usize, to: usize| match &old_names[from] {
        Some(name) => name.fits(&new[to]),
        None => old[from] == new[to],
    };
    // Most items stay in their places, and need no search.
    let in_place = |index: usize| (index < new.len() && is_same(index, index)).then_some(index);
    let mut successors: Vec<_> = (0..old.len()).map(in_place).collect();
    let mut is_taken: Vec<_> = (0..new.len()).map(|to| successors.get(to) == Some(&Some(to))).collect();
    let mut pair_up = |score: &dyn Fn(usize, usize) -> Option<usize>| {
        for (from, successor) in successors.iter_mut().enumerate().filter(|(_, successor)| successor.is_none()) {
            let free = (0..new.len()).rev().filter(|to| !is_taken[*to]);
            let best = free.filter_map(|to| Some((score(from, to)?, to))).max_by_key(|(score, _)| *score);
            if let Some((_, to)) = best {
                (*successor, is_taken[to]) = (Some(to), true);
            }
        }
    };
    let are_unnamed = |from: usize, to: usize| {
        old_names[from].is_none() && new_names[to].is_none() && old[from].is_object() == new[to].is_object()
    };
    let shared = |from: usize, to: usize| {
        let fields = old[from].as_object().into_iter().flatten();
        fields.filter(|(key, value)| new[to].get(key) == Some(value)).count()
    };
    pair_up(&|from, to| is_same(from, to).then_some(0));
    pair_up(&|from, to| are_unnamed(from, to).then(|| shared(from, to)).filter(|shared| *shared > 0));
    pair_up(&|from, to| are_unnamed(from, to).then_some(0));
    successors
}
