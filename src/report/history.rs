//! Past runs.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use super::{
    Page, Tone, diff,
    json::{Changes, Identity, VERSION},
    last_set,
};
use crate::{
    model::{HealthLabel, RunId, text},
    store::{Ending, Entry, EntryResult, Listed, Pruned, Run, RunKind},
};

fn in_words(result: EntryResult) -> String {
    result.name().replace('_', " ")
}

fn results(run: &Listed) -> String {
    let mut counts: Vec<_> = run.results.iter().map(|(result, count)| (in_words(*result), *count)).collect();
    counts.sort();
    let counts = counts.iter().map(|(result, count)| format!("{} {result}", text::number(*count)));
    let dismissed = (!run.header.dismissed.is_empty()).then(|| "--retry-failed".to_owned());
    let unfinished = run.finished.is_none().then(|| "not finished".to_owned());
    text::list(dismissed.into_iter().chain(counts).chain(unfinished))
}

pub fn list(page: &mut Page, runs: &[Listed], is_filtered: bool) {
    if runs.is_empty() {
        let nothing = if is_filtered { "no run was about an instance that the selectors match" } else { "no runs yet" };
        return page.line(&[(Tone::Plain, nothing)]);
    }
    let heading = ["RUN (UTC)", "COMMAND", "BY", "RESULT"].map(|title| (Tone::Strong, title.to_owned()));
    let rows = runs.iter().map(|run| {
        let header = &run.header;
        [header.id.to_string(), header.command.name().into(), header.who.clone(), results(run)]
            .map(|cell| (Tone::Plain, cell))
    });
    page.table(0, &[heading].into_iter().chain(rows).collect::<Vec<_>>());
}

pub fn run(page: &mut Page, Run { listed, entries, .. }: &Run) {
    let header = &listed.header;
    let unfinished = "no: it is still running, was killed, or its journal was cut short";
    let facts = [
        ("run", Some(header.id.to_string())),
        ("command", Some(header.command.name().into())),
        ("undoes", header.undoes.as_ref().map(|run| run.to_string())),
        ("by", Some(header.who.clone())),
        ("portal", Some(header.portal.clone())),
        ("started", Some(format!("{:.0}", header.started))),
        ("finished", Some(listed.finished.map_or(unfinished.into(), |time| format!("{time:.0}")))),
    ];
    let facts =
        facts.into_iter().filter_map(|(name, value)| Some([(Tone::Strong, name.to_owned()), (Tone::Plain, value?)]));
    page.table(0, &facts.collect::<Vec<_>>());
    for dismissed in &header.dismissed {
        page.prose(0, &[(Tone::Caution, "dismissed  "), (Tone::Plain, dismissed)]);
    }
    for (approved, ending) in entries {
        let Ending { result, reason, health, .. } = ending;
        let tone = match result {
            EntryResult::State(state) => Tone::of(*state),
            EntryResult::NotStarted | EntryResult::Deleted => Tone::Note,
        };
        let detail = reason.as_deref().or(health.map(|health| health.name())).unwrap_or_default();
        page.blank();
        page.prose(
            0,
            &[(tone, &in_words(*result)), (Tone::Strong, &format!("  {}  ", approved.instance)), (Tone::Plain, detail)],
        );
        diff::change(page, &approved.change, &|path| last_set::describe([&*approved.last_set].into_iter(), path));
    }
    page.blank();
    page.prose(0, &[(Tone::Plain, &results(listed))]);
}

#[derive(Serialize)]
pub struct RunsDocument<'a> {
    version: u32,
    runs: Vec<RunJson<'a>>,
}

#[derive(Serialize)]
struct RunJson<'a> {
    id: &'a RunId,
    command: RunKind,
    undoes: Option<&'a RunId>,
    who: &'a str,
    portal: &'a str,
    started: Timestamp,
    finished: Option<Timestamp>,
    summary: &'a BTreeMap<EntryResult, usize>,
    dismissed: &'a [String],
    /// A list of runs leaves them out.
    #[serde(skip_serializing_if = "Option::is_none")]
    instances: Option<Vec<EntryJson<'a>>>,
}

#[derive(Serialize)]
struct EntryJson<'a> {
    #[serde(flatten)]
    id: Identity<'a>,
    service: &'a str,
    state: EntryResult,
    reason: Option<&'a str>,
    health: Option<HealthLabel>,
    written: bool,
    changes: Changes<'a>,
}

#[derive(Serialize)]
pub struct PrunedDocument {
    version: u32,
    removed: usize,
    kept: usize,
}

impl<'a> RunsDocument<'a> {
    pub fn of_list(runs: &'a [Listed]) -> Self {
        Self { version: VERSION, runs: runs.iter().map(RunJson::new).collect() }
    }

    pub fn of_run(run: &'a Run) -> Self {
        let instances = run.entries.iter().map(|(entry, ending)| EntryJson::new(entry, ending)).collect();
        Self { version: VERSION, runs: vec![RunJson { instances: Some(instances), ..RunJson::new(&run.listed) }] }
    }
}

impl<'a> RunJson<'a> {
    fn new(Listed { header, finished, results }: &'a Listed) -> Self {
        Self {
            id: &header.id,
            command: header.command,
            undoes: header.undoes.as_ref(),
            who: &header.who,
            portal: &header.portal,
            started: header.started,
            finished: *finished,
            summary: results,
            dismissed: &header.dismissed,
            instances: None,
        }
    }
}

impl<'a> EntryJson<'a> {
    fn new(entry: &'a Entry, ending: &'a Ending) -> Self {
        Self {
            id: Identity::from(&entry.instance),
            service: &entry.service,
            state: ending.result,
            reason: ending.reason.as_deref(),
            health: ending.health,
            written: ending.written,
            changes: Changes(&entry.change, &entry.last_set),
        }
    }
}

impl From<&Pruned> for PrunedDocument {
    fn from(&Pruned { removed, kept }: &Pruned) -> Self {
        Self { version: VERSION, removed, kept }
    }
}
