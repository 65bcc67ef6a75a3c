//! Draws the server's warnings for a group of instances, each one once.

use super::{Page, likeness::Likeness};
use crate::model::{InstanceId, Outcome, WARNING_NOTE, text};

const MOST: usize = 10;

pub fn draw(page: &mut Page, members: &[&Outcome]) {
    let mut likeness = Likeness::default();
    let mut warnings: Vec<(&str, Vec<&InstanceId>)> = Vec::new();
    for outcome in members {
        let id = &outcome.row.id;
        for note in outcome.notes.iter().filter(|note| note.starts_with(WARNING_NOTE)) {
            match warnings.get_mut(likeness.number(note, id)) {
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
