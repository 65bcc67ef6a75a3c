//! Says in a few words who last set a field on the instances of a group.

use std::{cmp::Reverse, collections::BTreeMap};

use crate::model::{FieldPath, LastSet, redact::mask_text, text};

const MOST_MANAGERS: usize = 2;

/// What is known of one instance's fields.
type FieldOwners = [(FieldPath, LastSet)];

pub fn of<'a>(fields: &'a FieldOwners, path: &FieldPath) -> Option<&'a LastSet> {
    fields.iter().find(|(known, _)| known == path).map(|(_, last)| last)
}

pub fn describe<'a>(instances: impl ExactSizeIterator<Item = &'a FieldOwners>, path: &FieldPath) -> Option<String> {
    let total = instances.len();
    let known: Vec<_> = instances.filter_map(|fields| of(fields, path)).collect();
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    known.iter().for_each(|last| *counts.entry(&last.manager).or_default() += 1);
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|(_, count)| Reverse(*count));

    let name = |manager: &str| text::shortened(&mask_text(manager), 40).into_owned();
    let who = match counts[..] {
        [] => return None,
        [(manager, count)] if count == total => name(manager),
        _ => {
            let each = counts.iter().map(|(manager, count)| format!("{} ({})", name(manager), text::number(*count)));
            text::some_of(each, MOST_MANAGERS)
        }
    };
    let latest = if known.len() > 1 { "last " } else { "" };
    Some(match known.iter().filter_map(|last| last.time).max() {
        Some(time) => format!("set by {who}, {latest}{}", text::time(time)),
        None => format!("set by {who}"),
    })
}
