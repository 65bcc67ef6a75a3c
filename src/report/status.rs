//! The text of `status` for a fleet.

use super::{
    Page, Tone,
    groups::{self, Group, Grouping},
    run::{self, Targets},
    service_table,
    services::ServiceSummary,
};
use crate::model::{Outcome, State, text};

/// Up to this many instances get a line each without `--expand`.
const SMALL_FLEET: usize = 12;
/// What a terminal of 24 lines shows above the next prompt.
const SCREEN: usize = 23;
/// So many problems are shown even if the services alone fill the screen.
const FEWEST_PROBLEMS: usize = 3;

pub struct Status<'a> {
    pub targets: &'a Targets,
    pub services: &'a [ServiceSummary],
    pub outcomes: &'a [&'a Outcome],
    /// Only the instances that are unhealthy or need a person.
    pub attention: bool,
    pub expand: bool,
}

impl Status<'_> {
    pub fn draw(&self, page: &mut Page) {
        if !self.services.is_empty() {
            service_table::draw(page, self.services, self.expand);
        }
        if self.attention || self.expand || self.outcomes.len() <= SMALL_FLEET {
            self.draw_in_full(page);
        } else {
            self.draw_briefly(page);
        }
        run::summary(page, self.outcomes.iter().copied(), "drifted");
    }

    fn draw_in_full(&self, page: &mut Page) {
        let shown: Vec<_> =
            self.outcomes.iter().copied().filter(|it| !self.attention || it.needs_attention()).collect();
        if self.expand {
            run::targets(page, self.targets);
        }
        if self.expand || shown.len() <= SMALL_FLEET {
            instances(page, &shown);
        }
        let explained = shown.iter().copied().filter(|outcome| outcome.reason.is_some()).enumerate();
        let by_state = groups::group(explained, Grouping { expand: self.expand, shows_changes: false });
        for group in groups::unhealthy(shown.iter().copied(), self.expand).iter().chain(&by_state) {
            group.draw(page, false);
            page.blank();
        }
        let halts: Vec<_> = self.services.iter().filter_map(|service| service.halt.clone()).collect();
        run::halts(page, &halts, shown.iter().copied());
        if self.attention && shown.is_empty() && halts.is_empty() {
            page.prose(0, &[(Tone::Good, "Nothing needs attention.")]);
        }
    }

    /// What needs a person, in as many lines as the screen has left.
    fn draw_briefly(&self, page: &mut Page) {
        let problems = self.problems();
        let drift = self.drift();
        // The pointer to the rest, a blank line, and a summary of two lines.
        let last_line = SCREEN - 4 - usize::from(drift.is_some());
        let mut shown = 0;
        while shown < problems.len() && (shown < FEWEST_PROBLEMS || page.lines() + 2 <= last_line) {
            problems[shown].draw_briefly(page);
            shown += 1;
        }
        if let Some(drift) = &drift {
            page.prose(0, &[(Tone::Caution, "drifted  "), (Tone::Plain, drift)]);
        }
        let is_halted = self.services.iter().any(|service| service.halt.is_some());
        let pointer = match problems.len() - shown {
            0 if shown == 0 && !is_halted => None,
            0 => Some("reconcile status --attention says what to do".to_owned()),
            more => Some(format!("and {}; reconcile status --attention shows all", text::count(more, "more problem"))),
        };
        pointer.iter().for_each(|pointer| page.prose(0, &[(Tone::Faint, pointer)]));
        if pointer.is_some() || drift.is_some() {
            page.blank();
        }
    }

    /// The largest group of each kind comes before any second one, so that no kind crowds out the others.
    fn problems(&self) -> Vec<Group<'_>> {
        let is_told_by_rollout = |outcome: &Outcome| {
            let mut halted = self.services.iter().filter(|service| service.rollout.is_some());
            outcome.state == State::Halted && halted.any(|service| service.halt == outcome.reason)
        };
        let for_person = self.outcomes.iter().copied().filter(|it| it.needs_person() && !is_told_by_rollout(it));
        let by_state = groups::group(for_person.enumerate(), Grouping { expand: false, shows_changes: false });

        let mut ranked: Vec<_> =
            groups::unhealthy(self.outcomes.iter().copied(), false).into_iter().enumerate().collect();
        let (mut rank, mut previous) = (0, None);
        for group in by_state {
            let state = Some(group.first().state);
            rank = if state == previous { rank + 1 } else { 0 };
            previous = state;
            ranked.push((rank, group));
        }
        ranked.sort_by_key(|(rank, group)| (*rank, group.first().state != State::Failed));
        ranked.into_iter().map(|(_, group)| group).collect()
    }

    /// The changes that nothing holds back, and that are not part of a rollout above.
    fn drift(&self) -> Option<String> {
        let rolling: Vec<_> = self.services.iter().filter(|it| it.rollout.is_some()).map(|it| &*it.name).collect();
        let is_rolling = |outcome: &Outcome| outcome.change.touches_spec() && rolling.contains(&outcome.row.service());
        let drifted = self.outcomes.iter().filter(|it| it.state == State::Drifted && it.reason.is_none());
        let count = drifted.filter(|outcome| !is_rolling(outcome)).count();
        (count > 0).then(|| format!("{}; reconcile --diff shows the changes", text::count(count, "instance")))
    }
}

/// A line for each. Those that could not be read have nothing to show.
fn instances(page: &mut Page, outcomes: &[&Outcome]) {
    let mut rows = vec![["INSTANCE", "SERVICE", "VERSION", "STATE", "HEALTH"].map(|it| (Tone::Strong, it.to_owned()))];
    for outcome in outcomes.iter().filter(|outcome| outcome.state != State::Unknown) {
        let tone = if outcome.is_unhealthy() { Tone::Bad } else { Tone::Plain };
        rows.push([
            (Tone::Plain, outcome.row.id.to_string()),
            (Tone::Plain, outcome.row.service().to_owned()),
            (Tone::Plain, outcome.version.as_deref().unwrap_or("-").to_owned()),
            (Tone::of(outcome.state), outcome.state.name().to_owned()),
            (tone, outcome.health.map_or("-", |health| health.name()).to_owned()),
        ]);
    }
    if rows.len() > 1 {
        page.table(0, &rows);
        page.blank();
    }
}
