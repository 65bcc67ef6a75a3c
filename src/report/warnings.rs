//! Draws the server's warnings for a group of instances, each one once.

use std::collections::HashMap;

use super::Page;
use crate::model::{InstanceId, Outcome, WARNING_NOTE, text};

const MOST: usize = 10;

pub fn draw(page: &mut Page, members: &[&Outcome]) {
    let mut places = HashMap::new();
    let mut warnings: Vec<(&str, Vec<&InstanceId>)> = Vec::new();
    for outcome in members {
        let id = &outcome.row.id;
        for note in outcome.notes.iter().filter(|note| note.starts_with(WARNING_NOTE)) {
            // The same text, or the same but for the instance's own names.
            let spellings = [note.clone(), without_names(note, id)];
            let place = spellings.iter().find_map(|spelling| places.get(spelling).copied()).unwrap_or(warnings.len());
            places.extend(spellings.map(|spelling| (spelling, place)));
            match warnings.get_mut(place) {
                Some((_, ids)) => ids.push(id),
                None => warnings.push((note, vec![id])),
            }
        }
    }
    for (note, ids) in warnings.iter().take(MOST) {
        match members.len() {
            1 => page.note(note),
            _ => page.note(&format!("{note} (for {})", text::some_of(ids, 1))),
        }
    }
    if warnings.len() > MOST {
        page.note(&format!(
            "{} from the server; -o json has them all",
            text::count(warnings.len() - MOST, "more warning")
        ));
    }
}

/// Only whole words go, since a short name is part of many others.
fn without_names(note: &str, id: &InstanceId) -> String {
    let mut rest = note.to_owned();
    for name in [&*id.namespace, &*id.name].into_iter().filter(|name| !name.is_empty()) {
        let is_word = |start: usize| {
            !rest[..start].ends_with(char::is_alphanumeric)
                && !rest[start + name.len()..].starts_with(char::is_alphanumeric)
        };
        let starts: Vec<_> = rest.match_indices(name).map(|(start, _)| start).filter(|start| is_word(*start)).collect();
        starts.into_iter().rev().for_each(|start| rest.replace_range(start..start + name.len(), ""));
    }
    rest
}
