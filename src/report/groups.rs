//! Shows instances with the same change, or the same problem, once.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, HashMap},
    hash::Hash,
};

use super::{Page, Tone, diff, last_set, likeness::Likeness, page::Span, warnings};
use crate::model::{Diagnostic, Outcome, State, WARNING_NOTE, text};

/// Beside a diff, more kinds of ill health than this are left to `status`.
const MOST_UNHEALTHY: usize = 5;

/// Instances that read the same.
pub struct Group<'a> {
    /// Each with its place among the outcomes that were grouped.
    pub members: Vec<(usize, &'a Outcome)>,
    topic: GroupedBy,
}

/// What the members have in common.
#[derive(Clone, Copy, PartialEq)]
enum GroupedBy {
    State,
    IllHealth,
}

#[derive(Clone, Copy)]
pub struct Grouping {
    /// Every instance on its own.
    pub expand: bool,
    pub shows_changes: bool,
}

/// Changes to apply come first, then the problems. Within each, larger groups come first.
pub fn group<'a>(outcomes: impl Iterator<Item = (usize, &'a Outcome)>, grouping: Grouping) -> Vec<Group<'a>> {
    let mut likeness = Likeness::default();
    let mut groups = gather(outcomes, GroupedBy::State, |index, outcome| {
        let fields = outcome.change.fields.iter().filter(|_| grouping.shows_changes);
        let fields: Vec<_> = fields.map(|field| (field.to_masked(), field.changes_secret())).collect();
        let service = (!fields.is_empty()).then(|| outcome.row.service());
        // An outage is one fact, however many instances it hides.
        let alone = (grouping.expand && outcome.state != State::Unknown).then_some(index);
        // A warning often names its instance, which must not split equal changes.
        let notes: Vec<_> = outcome.notes.iter().filter(|note| !note.starts_with(WARNING_NOTE)).collect();
        let reason = outcome.reason.as_ref().map(|reason| likeness.number(&reason.message, &outcome.row.id));
        (outcome.state, reason, notes, service, fields, alone)
    });
    groups.sort_by_key(|group| (group.first().reason.is_some(), group.first().state, Reverse(group.members.len())));
    groups
}

/// The unhealthy ones by their cause, larger groups first. One that has failed has its cause as its reason.
pub fn unhealthy<'a>(outcomes: impl Iterator<Item = &'a Outcome>, expand: bool) -> Vec<Group<'a>> {
    let mut likeness = Likeness::default();
    let unhealthy = outcomes.filter(|outcome| outcome.is_unhealthy() && outcome.state != State::Failed);
    let mut groups = gather(unhealthy.enumerate(), GroupedBy::IllHealth, |index, outcome| {
        (likeness.number(outcome.health_reason().unwrap_or_default(), &outcome.row.id), expand.then_some(index))
    });
    groups.sort_by_key(|group| Reverse(group.members.len()));
    groups
}

fn gather<'a, K: Eq + Hash>(
    outcomes: impl Iterator<Item = (usize, &'a Outcome)>,
    topic: GroupedBy,
    mut key: impl FnMut(usize, &'a Outcome) -> K,
) -> Vec<Group<'a>> {
    let mut places = HashMap::new();
    let mut groups: Vec<Group> = Vec::new();
    for (index, outcome) in outcomes {
        let place = *places.entry(key(index, outcome)).or_insert(groups.len());
        match groups.get_mut(place) {
            Some(group) => group.members.push((index, outcome)),
            None => groups.push(Group { members: vec![(index, outcome)], topic }),
        }
    }
    groups
}

/// Groups and draws all that are not simply in sync or applied.
pub fn draw_notable<'a>(page: &mut Page, outcomes: impl Iterator<Item = &'a Outcome>, grouping: Grouping) {
    let outcomes: Vec<_> = outcomes.collect();
    let is_notable = |outcome: &Outcome| {
        outcome.reason.is_some() || (grouping.shows_changes && !outcome.change.is_empty()) || !outcome.notes.is_empty()
    };
    for group in group(outcomes.iter().copied().enumerate().filter(|(_, outcome)| is_notable(outcome)), grouping) {
        group.draw(page, grouping.shows_changes);
        page.blank();
    }

    let is_untold = |outcome: &&Outcome| {
        let is_in_reason = |cause| outcome.reason.as_ref().is_some_and(|reason| reason.message.contains(cause));
        outcome.health_reason().is_some_and(|cause| !is_in_reason(cause))
    };
    let unhealthy = unhealthy(outcomes.iter().copied().filter(is_untold), grouping.expand);
    let most = if grouping.expand { usize::MAX } else { MOST_UNHEALTHY };
    unhealthy.iter().take(most).for_each(|group| group.draw(page, false));
    if unhealthy.len() > most {
        page.note("more instances are unhealthy; reconcile status --attention shows them all");
    }
    if !unhealthy.is_empty() {
        page.blank();
    }
}

impl<'a> Group<'a> {
    pub fn of_one(outcome: &'a Outcome) -> Self {
        Self { members: vec![(0, outcome)], topic: GroupedBy::State }
    }

    pub fn first(&self) -> &'a Outcome {
        self.members[0].1
    }

    fn outcomes(&self) -> impl Iterator<Item = &'a Outcome> {
        self.members.iter().map(|(_, outcome)| *outcome)
    }

    /// The one whose turn comes first, if any has to wait.
    fn earliest(&self) -> Option<&'a Outcome> {
        self.outcomes().filter(|outcome| outcome.not_before.is_some()).min_by_key(|outcome| outcome.not_before)
    }

    fn label(&self) -> Span<'static> {
        match self.topic {
            GroupedBy::State => (Tone::of(self.first().state), self.first().state.name()),
            GroupedBy::IllHealth => (Tone::Bad, "unhealthy"),
        }
    }

    /// That of the first instance that `who` names, or the one with the earliest time.
    fn reason(&self) -> Option<Diagnostic> {
        match self.topic {
            GroupedBy::State => self.earliest().unwrap_or(self.first()).reason.clone(),
            GroupedBy::IllHealth => self.first().health_reason().map(Diagnostic::new),
        }
    }

    pub fn draw(&self, page: &mut Page, shows_changes: bool) {
        let first = self.first();
        let (who, label) = (self.who(page), self.label());
        match &self.reason() {
            Some(reason) => {
                page.diagnostic(&[label, (Tone::Plain, "  "), (Tone::Strong, &who), (Tone::Plain, "  ")], reason)
            }
            None if shows_changes && first.state == State::Drifted => {
                page.prose(0, &[(Tone::Strong, first.row.service()), (Tone::Faint, " · "), (Tone::Plain, &who)]);
            }
            None => page.prose(0, &[label, (Tone::Plain, "  "), (Tone::Strong, &who)]),
        }
        if self.topic == GroupedBy::IllHealth {
            return;
        }
        let outcomes: Vec<_> = self.outcomes().collect();
        if shows_changes {
            diff::change(page, &first.change, &|path| {
                last_set::describe(outcomes.iter().map(|it| &*it.last_set), path)
            });
        }
        first.notes.iter().filter(|note| !note.starts_with(WARNING_NOTE)).for_each(|note| page.note(note));
        self.start().iter().chain(&self.last_start()).for_each(|note| page.note(note));
        warnings::draw(page, &outcomes);
    }

    /// In at most two lines, with no hint.
    pub fn draw_briefly(&self, page: &mut Page) {
        let (who, message) = (self.who(page), self.reason().map(|reason| reason.message).unwrap_or_default());
        page.brief(&[self.label(), (Tone::Plain, "  "), (Tone::Strong, &who), (Tone::Plain, "  ")], &message);
    }

    /// When a change that nobody has approved could start, if a stage or a window holds it up.
    fn start(&self) -> Option<String> {
        let time = text::time(self.earliest().filter(|outcome| outcome.state == State::Drifted)?.not_before?);
        let waiting = self.outcomes().filter(|outcome| outcome.not_before.is_some()).count();
        Some(match self.members.len() - waiting {
            0 => format!("once approved, it can start at {time}"),
            now => format!("once approved, {} can start at once, and the rest from {time}", text::number(now)),
        })
    }

    /// The one that has to wait longest, as for a window of its own.
    fn last_start(&self) -> Option<String> {
        let last = self.outcomes().max_by_key(|outcome| outcome.not_before)?;
        let [first, time] = [self.earliest()?.not_before?, last.not_before?].map(text::time);
        (time != first).then(|| format!("the last to start is {}, from {time}", last.row.id))
    }

    fn who(&self, page: &Page) -> String {
        let ids = || self.outcomes().map(|outcome| &outcome.row.id);
        if self.members.len() == 1 {
            return text::list(ids());
        }
        let planes: BTreeSet<_> = ids().map(|id| &id.control_plane).collect();
        let place = if planes.len() == 1 { text::list(planes) } else { text::count(planes.len(), "control plane") };
        let instances = text::count(self.members.len(), "instance");
        let namings = [
            format!("{instances} on {place} ({})", text::some_of(ids(), 2)),
            format!("{instances} on {place} ({})", text::some_of(ids(), 1)),
        ];
        // The service or state goes in front of it.
        let fitting = namings.into_iter().find(|who| page.has_room_for(who.len() + 12));
        fitting.unwrap_or_else(|| format!("{instances} ({})", text::some_of(ids(), 1)))
    }
}
