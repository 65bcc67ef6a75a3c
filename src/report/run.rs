//! The parts of a run's text: what it is about, and how it went.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{Page, Tone};
use crate::{
    config::StageRule,
    model::{Diagnostic, Outcome, RunId, State, text},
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
    let mut counts: BTreeMap<_, (usize, usize)> = BTreeMap::new();
    for outcome @ Outcome { state, reason, .. } in outcomes {
        let word = match state {
            State::Drifted if reason.is_none() => drifted,
            State::InSync => "in sync",
            other => other.name(),
        };
        let (all, unhealthy) =
            counts.entry((*state != State::Applied, *state != State::Drifted, *state, word)).or_default();
        *all += 1;
        *unhealthy += usize::from(outcome.is_unhealthy() && *state != State::Failed);
    }
    if counts.is_empty() {
        return page.line(&[(Tone::Plain, "no instances")]);
    }
    let mut parts = Vec::new();
    for ((.., state, word), (all, unhealthy)) in counts {
        parts.push(match unhealthy {
            0 => (Tone::of(state), all, word.to_owned()),
            _ => (Tone::Bad, all, format!("{word} ({} unhealthy)", text::number(unhealthy))),
        });
    }
    page.tally(parts.iter().map(|(tone, count, what)| (*tone, *count, what.as_str())));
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

/// The halts that no instance's reason names, as when the failed instance is gone.
pub fn halts<'a>(page: &mut Page, halts: &[Diagnostic], outcomes: impl Iterator<Item = &'a Outcome> + Clone) {
    for halt in halts.iter().filter(|halt| !outcomes.clone().any(|outcome| outcome.reason.as_ref() == Some(halt))) {
        page.diagnostic(&[(Tone::Bad, "halt: ")], halt);
        page.blank();
    }
}

/// `earlier` are the runs whose pending instances this one took over.
pub fn how_to_undo(page: &mut Page, run: &str, earlier: &BTreeSet<RunId>) {
    let runs = [("To undo: ", run)]
        .into_iter()
        .chain(earlier.iter().map(|run| ("and, for the run that it resumed: ", &run[..])));
    runs.for_each(|(lead, run)| page.line(&[(Tone::Faint, lead), (Tone::Plain, &format!("reconcile rollback {run}"))]));
}
