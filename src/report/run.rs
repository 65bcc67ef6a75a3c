//! The parts of a run's text: what it is about, and how it went.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{Page, Tone, groups};
use crate::{
    config::StageRule,
    model::{Outcome, RunId, State},
    run::Session,
};

/// The database and the servers that a report is about.
pub struct Targets {
    pub portal: String,
    /// Each control plane's name and URL.
    pub servers: Vec<(String, String)>,
    /// Whether changes went through a dry run.
    pub is_validated: bool,
    pub stages: Arc<[StageRule]>,
}

impl Targets {
    pub fn of(session: &Session, is_validated: bool) -> Self {
        let servers = session.control_planes.in_use().map(|cluster| (cluster.name.to_string(), cluster.server.clone()));
        Self {
            portal: session.label.clone(),
            servers: servers.collect(),
            is_validated,
            stages: session.config.stages.clone(),
        }
    }
}

pub fn targets(page: &mut Page, targets: &Targets) {
    let row = |name: &str, place: &str| [(Tone::Strong, name.to_owned()), (Tone::Faint, place.to_owned())];
    let servers = targets.servers.iter().map(|(name, url)| row(name, url));
    page.table(0, &[row("portal", &targets.portal)].into_iter().chain(servers).collect::<Vec<_>>());
    if !targets.is_validated {
        let warning = "the servers have not seen these changes, and may refuse them or add to them (--no-dry-run)";
        page.prose(0, &[(Tone::Caution, "not validated: "), (Tone::Plain, warning)]);
    }
    page.blank();
}

/// `drifted` is the word for instances that differ and that nothing holds back.
pub fn summary<'a>(page: &mut Page, outcomes: impl Iterator<Item = &'a Outcome>, drifted: &str) {
    let mut counts = BTreeMap::new();
    for Outcome { state, reason, .. } in outcomes {
        let word = match state {
            State::Drifted if reason.is_none() => drifted,
            State::InSync => "in sync",
            other => other.name(),
        };
        *counts.entry((*state != State::Applied, *state != State::Drifted, *state, word)).or_default() += 1;
    }
    if counts.is_empty() {
        return page.line(&[(Tone::Plain, "no instances")]);
    }
    page.tally(counts.into_iter().map(|((.., state, word), count)| (Tone::of(state), count, word)));
}

/// The line for an instance that a rollout has finished with.
pub fn finished(page: &mut Page, outcome: &Outcome) {
    let detail = match (&outcome.reason, outcome.health) {
        (Some(reason), _) => reason.message.as_str(),
        (None, health) => health.map_or("", |health| health.name()),
    };
    let (state, id) = (format!("{:8} ", outcome.state.name()), format!("{}  ", outcome.row.id));
    page.prose(0, &[(Tone::of(outcome.state), &state), (Tone::Plain, &id), (Tone::Faint, detail)]);
}

/// Every instance's state and health, then the reasons.
pub fn status(page: &mut Page, outcomes: &[&Outcome], expand: bool) {
    let heading = ["INSTANCE", "SERVICE", "STATE", "HEALTH"].map(|title| (Tone::Strong, title.to_owned()));
    let rows = outcomes.iter().filter(|outcome| outcome.state != State::Unknown).map(|outcome| {
        [
            (Tone::Plain, outcome.row.id.to_string()),
            (Tone::Plain, outcome.row.service().to_owned()),
            (Tone::of(outcome.state), outcome.state.name().to_owned()),
            (Tone::Plain, outcome.health.map_or("-", |health| health.name()).to_owned()),
        ]
    });
    page.table(0, &[heading].into_iter().chain(rows).collect::<Vec<_>>());
    page.blank();
    let explained = outcomes.iter().copied().filter(|outcome| outcome.reason.is_some());
    groups::draw_notable(page, explained, groups::Grouping { expand, shows_changes: false });
    summary(page, outcomes.iter().copied(), "drifted");
}

/// `earlier` are the runs whose pending instances this one took over.
pub fn how_to_undo(page: &mut Page, run: &str, earlier: &BTreeSet<RunId>) {
    let runs = [("To undo: ", run)]
        .into_iter()
        .chain(earlier.iter().map(|run| ("and, for the run that it resumed: ", &run[..])));
    runs.for_each(|(lead, run)| page.line(&[(Tone::Faint, lead), (Tone::Plain, &format!("reconcile rollback {run}"))]));
}
