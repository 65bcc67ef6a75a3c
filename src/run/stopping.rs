//! Stops the runs that a rollback undoes while they are still writing.

use std::{collections::BTreeSet, time::Duration};

use tokio::time::{Instant, sleep};

use super::{Session, scope::row_for_undoing};
use crate::{
    model::{Diagnostic, Source},
    rollout::{
        Ask,
        transition::{self, Event},
    },
    store::{History, Run},
};

/// How long to wait for the writes that are under way, and how often to look.
const PATIENCE: Duration = Duration::from_secs(3);
const POLL: Duration = Duration::from_millis(50);

/// Blocks the values of those of the runs that are at work, and then reads those runs anew. What
/// they wrote during the rollback's scan would otherwise be left out of it.
pub async fn stop_runs(session: &mut Session<'_>, runs: &mut [Run], only: &[Source]) -> Result<(), Diagnostic> {
    let at_work = session.shared().other_runs(&session.run, session.now());
    let is_running = |run: &Run| run.listed.finished.is_none() && at_work.contains(&run.listed.header.id);
    let mut running: Vec<_> = runs.iter_mut().filter(|run| is_running(run)).collect();

    let mut values = BTreeSet::new();
    for entry in running.iter().flat_map(|run| run.possibly_written()) {
        if !session.selectors.matches(&row_for_undoing(session, entry)) {
            continue;
        }
        let fields = entry.change.intended().filter(|field| field.source != Source::Rollback);
        for field in fields.filter(|field| only.is_empty() || only.contains(&field.source)) {
            let written = entry.values.iter().filter(|value| value.path == field.path);
            values.extend(written.map(|value| (entry.service.clone(), value.clone())));
        }
    }
    if values.is_empty() {
        return Ok(());
    }

    let (run, now) = (session.run.clone(), session.now());
    let store = session.store_mut()?;
    let blocked = store.update(|shared, _| {
        for (service, rollout) in &mut shared.rollouts {
            let own = values.iter().filter(|(of, value)| of == service && rollout.target(value).is_some());
            let own: Vec<_> = own.map(|(_, value)| (value.clone(), Ask::default())).collect();
            transition::apply(rollout, Event::RolledBack { run: &run, values: &own, restores: &[] }, now);
        }
    });
    blocked.await?;

    let (mut history, deadline) = (History::new(store, None), Instant::now() + PATIENCE);
    for run in &mut running {
        loop {
            **run = history.run(&run.listed.header.id).await?;
            let is_writing = run.listed.finished.is_none() && run.entries.iter().any(|(_, ending)| ending.is_open());
            if !is_writing || Instant::now() > deadline {
                break;
            }
            sleep(POLL).await;
        }
    }
    Ok(())
}
