//! Shows instances with the same change, or the same problem, once.

use std::collections::{BTreeSet, HashMap};

use super::{Page, Tone, diff, warnings};
use crate::model::{Outcome, State, WARNING_NOTE, text};

/// Instances that read the same.
pub struct Group<'a> {
    /// Each with its place among the outcomes that were grouped.
    pub members: Vec<(usize, &'a Outcome)>,
}

#[derive(Clone, Copy)]
pub struct Grouping {
    /// Every instance on its own.
    pub expand: bool,
    pub shows_changes: bool,
}

/// Changes to apply come first, then the problems. Within each, larger groups come first.
pub fn group<'a>(outcomes: impl Iterator<Item = (usize, &'a Outcome)>, grouping: Grouping) -> Vec<Group<'a>> {
    let mut places = HashMap::new();
    let mut groups: Vec<Group> = Vec::new();
    for (index, outcome) in outcomes {
        let fields = outcome.change.fields.iter().filter(|_| grouping.shows_changes);
        let fields: Vec<_> = fields.map(|field| (field.to_masked_json(), field.changes_secret())).collect();
        let service = (!fields.is_empty()).then(|| outcome.row.service());
        // An outage is one fact, however many instances it hides.
        let alone = (grouping.expand && outcome.state != State::Unknown).then_some(index);
        // A warning often names its instance, which must not split equal changes.
        let notes: Vec<_> = outcome.notes.iter().filter(|note| !note.starts_with(WARNING_NOTE)).collect();
        let place =
            *places.entry((outcome.state, &outcome.reason, notes, service, fields, alone)).or_insert(groups.len());
        match groups.get_mut(place) {
            Some(group) => group.members.push((index, outcome)),
            None => groups.push(Group { members: vec![(index, outcome)] }),
        }
    }
    groups.sort_by_key(|group| {
        let first = group.first();
        (first.reason.is_some(), first.state, std::cmp::Reverse(group.members.len()))
    });
    groups
}

/// Groups and draws all that are not simply in sync or applied.
pub fn draw_notable<'a>(page: &mut Page, outcomes: impl Iterator<Item = &'a Outcome>, grouping: Grouping) {
    let is_notable = |outcome: &Outcome| {
        outcome.reason.is_some() || (grouping.shows_changes && !outcome.change.is_empty()) || !outcome.notes.is_empty()
    };
    for group in group(outcomes.enumerate().filter(|(_, outcome)| is_notable(outcome)), grouping) {
        group.draw(page, grouping.shows_changes);
        page.blank();
    }
}

impl<'a> Group<'a> {
    pub fn first(&self) -> &'a Outcome {
        self.members[0].1
    }

    pub fn draw(&self, page: &mut Page, shows_changes: bool) {
        let first = self.first();
        let (who, state) = (self.who(page), (Tone::of(first.state), first.state.name()));
        match &first.reason {
            Some(reason) => {
                page.diagnostic(&[state, (Tone::Plain, "  "), (Tone::Strong, &who), (Tone::Plain, "  ")], reason)
            }
            None if shows_changes && first.state == State::Drifted => {
                page.prose(0, &[(Tone::Strong, first.row.service()), (Tone::Faint, " · "), (Tone::Plain, &who)]);
            }
            None => page.prose(0, &[state, (Tone::Plain, "  "), (Tone::Strong, &who)]),
        }
        if shows_changes {
            diff::change(page, &first.change);
        }
        first.notes.iter().filter(|note| !note.starts_with(WARNING_NOTE)).for_each(|note| page.note(note));
        warnings::draw(page, &self.members.iter().map(|(_, outcome)| *outcome).collect::<Vec<_>>());
    }

    fn who(&self, page: &Page) -> String {
        let ids = || self.members.iter().map(|(_, outcome)| &outcome.row.id);
        if self.members.len() == 1 {
            return text::list(ids());
        }
        let planes: BTreeSet<_> = ids().map(|id| &id.control_plane).collect();
        let place = if planes.len() == 1 { text::list(planes) } else { text::count(planes.len(), "control plane") };
        let naming = |most| {
            format!("{} on {place} ({})", text::count(self.members.len(), "instance"), text::some_of(ids(), most))
        };
        // The service or state goes in front of it.
        Some(naming(2)).filter(|who| page.has_room_for(who.len() + 12)).unwrap_or_else(|| naming(1))
    }
}
