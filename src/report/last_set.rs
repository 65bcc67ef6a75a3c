//! Says in a few words who last set a field on the instances of a group.

use std::{cmp::Reverse, collections::BTreeMap};

use crate::model::{FieldPath, LastSet, Outcome, redact::mask_text, text};

const MOST_MANAGERS: usize = 2;

pub fn of<'a>(outcome: &'a Outcome, path: &FieldPath) -> Option<&'a LastSet> {
    outcome.last_set.iter().find(|(known, _)| known == path).map(|(_, last)| last)
}

pub fn describe(outcomes: &[&Outcome], path: &FieldPath) -> Option<String> {
    let known: Vec<_> = outcomes.iter().filter_map(|outcome| of(outcome, path)).collect();
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    known.iter().for_each(|last| *counts.entry(&last.manager).or_default() += 1);
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|(_, count)| Reverse(*count));

    let name = |manager: &str| text::shortened(&mask_text(manager), 40).into_owned();
    let who = match counts[..] {
        [] => return None,
        [(manager, count)] if count == outcomes.len() => name(manager),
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
