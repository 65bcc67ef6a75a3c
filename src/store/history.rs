//! Finds past runs: those in the store, and format 1 files in the state folder.

use std::collections::HashMap;

use jiff::Timestamp;

use super::{
    Ending, Footer, Run, RunHeader, StateDir, Store,
    connection::{Connection, Param, TextRow},
    journal_files::JournalFiles,
    state::parse,
};
use crate::model::{Diagnostic, RunId};

pub struct History<'a> {
    pub(super) store: &'a mut Store,
    pub(super) files: JournalFiles,
}

impl<'a> History<'a> {
    pub fn new(store: &'a mut Store, folder: Option<&StateDir>) -> Self {
        Self { store, files: JournalFiles::of(folder) }
    }

    /// Whether some runs may be of format 1, whose entries name no organization.
    pub fn has_files(&self) -> bool {
        self.files.exist()
    }

    pub async fn run(&mut self, id: &RunId) -> Result<Run, Diagnostic> {
        if let Some(run) = self.stored("id = $1", vec![(**id).into()]).await?.pop() {
            return Ok(run);
        }
        self.files.read(id)?.ok_or_else(|| {
            Diagnostic::new(format!("there is no run {id} in {}", self.store.location())).hint(
                "reconcile history lists the runs; those of others show only in a store that you share, see --state-url",
            )
        })
    }

    /// The newest run that may have changed a field.
    pub async fn last_that_wrote(&mut self) -> Result<Run, Diagnostic> {
        let mut last = None;
        let mut before = i64::MAX;
        // A run that was killed counts as writing until its entries say otherwise.
        while last.is_none() {
            let newest = format!(
                "{} AND may_have_written = 1 AND started < $1 ORDER BY started DESC LIMIT 1",
                self.store.scope()
            );
            let Some(run) = self.stored(&newest, vec![before.into()]).await?.pop() else { break };
            before = run.listed.header.started.as_microsecond();
            last = Some(run).filter(may_have_written);
        }

        let started = |run: &Option<Run>| run.as_ref().map_or(Timestamp::MIN, |run| run.listed.header.started);
        for id in self.files.after(started(&last))? {
            if id.started().is_some_and(|second| second.as_second() < started(&last).as_second()) {
                break;
            }
            // Passing over a run that cannot be read would undo the wrong one.
            let run = self.files.read(&id)?.filter(may_have_written);
            if started(&run) > started(&last) {
                last = run;
            }
        }
        last.ok_or_else(|| {
            Diagnostic::new(format!("no run in {} has changed a field", self.store.location()))
                .hint("the runs of cron or of another user show only in a store that you share; see --state-url")
        })
    }

    /// That run, and each later one that may have changed a field, oldest first.
    pub async fn since(&mut self, id: &RunId) -> Result<Vec<Run>, Diagnostic> {
        let first = self.run(id).await?;
        let (started, scope) = (first.listed.header.started, self.store.scope());
        // The later runs are this portal's, and the id of another's would undo them by mistake.
        if !self.stored(&format!("id = $1 AND NOT ({scope})"), vec![(**id).into()]).await?.is_empty() {
            return Err(Diagnostic::new(format!("run {id} was on another portal, {}", first.listed.header.portal))
                .hint("pass that portal as --database-url, or pick a run that reconcile history lists"));
        }
        let later = format!("{scope} AND may_have_written = 1 AND started > $1");
        let mut runs = self.stored(&later, vec![started.as_microsecond().into()]).await?;
        for id in self.files.after(started)? {
            runs.extend(self.files.read(&id)?.filter(|run| run.listed.header.started > started));
        }
        // One that is running may write yet.
        runs.retain(|run| may_have_written(run) || run.listed.finished.is_none());
        runs.sort_by_key(|run| run.listed.header.started);
        runs.insert(0, first);
        Ok(runs)
    }

    async fn stored(&mut self, condition: &str, params: Vec<Param>) -> Result<Vec<Run>, Diagnostic> {
        let select = format!("SELECT header, footer FROM reconcile.runs WHERE {condition}");
        let read = async |store: &mut Connection| {
            let rows = store.query(&select, params).await?;
            read_runs(store, rows.iter().map(read_ends).collect::<Result<_, _>>()?).await
        };
        self.store.on_journal("read", read).await
    }
}

impl Store {
    /// Whether the journal has this run, which then obeys the halts and blocks of this store.
    pub async fn knows_run(&mut self, id: &str) -> Result<bool, Diagnostic> {
        let find = async |store: &mut Connection| {
            Ok(!store.query("SELECT id FROM reconcile.runs WHERE id = $1", vec![id.into()]).await?.is_empty())
        };
        self.on_journal("read", find).await
    }
}

fn may_have_written(run: &Run) -> bool {
    run.damage.is_some() || (run.listed.header.can_be_undone() && run.possibly_written().next().is_some())
}

/// From the columns `header` and `footer`.
pub(super) fn read_ends(row: &TextRow) -> anyhow::Result<(RunHeader, Option<Footer>)> {
    Ok((parse("runs", &row[0])?, (!row[1].is_empty()).then(|| parse("runs", &row[1])).transpose()?))
}

/// Adds their entries.
pub(super) async fn read_runs(
    store: &mut Connection,
    ends: Vec<(RunHeader, Option<Footer>)>,
) -> anyhow::Result<Vec<Run>> {
    let select = "SELECT run, entries.body, endings.body
                  FROM reconcile.entries LEFT JOIN reconcile.endings USING (run, place) WHERE run IN (";
    let ids = ends.iter().map(|(header, _)| vec![(*header.id).into()]).collect();
    let mut entries: HashMap<String, Vec<_>> = HashMap::new();
    for row in store.for_rows(select, ") ORDER BY run, place", ids).await? {
        let ending = if row[2].is_empty() { Ending::not_started() } else { parse("endings", &row[2])? };
        entries.entry(row[0].clone()).or_default().push((parse("entries", &row[1])?, ending));
    }
    let run = |(header, footer): (RunHeader, Option<Footer>)| {
        let entries = entries.remove(&*header.id).unwrap_or_default();
        Run::new(header, footer.map(|footer| footer.time), entries)
    };
    Ok(ends.into_iter().map(run).collect())
}
