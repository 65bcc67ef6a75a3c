//! Past runs.

use serde_json::{Value, json};

use super::{
    Page, Tone, diff,
    json::{identified, merged},
    last_set,
};
use crate::{
    model::text,
    store::{Ending, EntryResult, Listed, Run},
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

pub fn listed_json(run: &Listed) -> Value {
    let header = &run.header;
    json!({
        "id": header.id, "command": header.command, "undoes": header.undoes, "who": header.who,
        "portal": header.portal, "started": header.started, "finished": run.finished, "summary": run.results,
        "dismissed": header.dismissed,
    })
}

pub fn run_json(run: &Run) -> Value {
    let instances = run.entries.iter().map(|(approved, ending)| {
        let Ending { result, reason, health, written, .. } = ending;
        let changes: Vec<_> = approved.change.fields.iter().map(|field| last_set::change_json(&approved.last_set, field)).collect();
        let more = json!({"service": approved.service, "state": result, "reason": reason, "health": health, "written": written, "changes": changes});
        identified(&approved.instance, more)
    });
    merged(listed_json(&run.listed), json!({"instances": instances.collect::<Vec<_>>()}))
}
