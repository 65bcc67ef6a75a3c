//! Reads and prunes past runs: those in the store, and format 1 files in the state folder.

use std::{cmp::Reverse, collections::BTreeSet, time::Duration};

use jiff::Timestamp;

use super::{
    Ending, EntrySubject, Footer, Header, Listed, Run, StateDir, Store,
    connection::{Connection, Param, TextRow},
    journal_files,
    state::parse,
};
use crate::model::{Diagnostic, Row, RunId};

pub struct History<'a> {
    pub store: &'a mut Store,
    /// Absent for a user without a home.
    pub folder: Option<&'a StateDir>,
}

/// Which instances a list of runs is about.
pub type Filter<'a> = Option<&'a dyn Fn(&Row) -> bool>;

pub struct Listing {
    /// Newest first.
    pub runs: Vec<Listed>,
    pub has_more: bool,
    /// The files that cannot be read, wholly or in part.
    pub damaged: Vec<Diagnostic>,
}

#[derive(Default)]
pub struct Pruned {
    pub removed: usize,
    /// Runs that are old enough, and have no end or belong to a rollout that has not ended.
    pub kept: usize,
}

/// The name of a format 1 file gives the time only to the second.
const SECOND: Duration = Duration::from_secs(1);

impl History<'_> {
    pub async fn list(&mut self, limit: usize, filter: Filter<'_>) -> Result<Listing, Diagnostic> {
        let (most, scope) = (limit.saturating_add(1), self.store.scope());
        let mut runs = self.store.read(async |store| list_stored(store, &scope, most, filter).await).await?;
        let (mut from_files, mut damaged) = (0, Vec::new());
        for (id, path) in self.files()?.into_iter().rev() {
            if from_files >= most {
                break;
            }
            match journal_files::read(&id, &path) {
                Ok(run) if filter.is_some_and(|fits| !run.entries.iter().any(|it| fits(&it.0.subject().row()))) => {}
                Ok(run) => {
                    damaged.extend(run.damage);
                    runs.push(run.listed);
                    from_files += 1;
                }
                Err(diagnostic) => damaged.push(diagnostic),
            }
        }
        runs.sort_by_key(|run| Reverse(run.header.started));
        let has_more = runs.len() > limit;
        runs.truncate(limit);
        Ok(Listing { runs, has_more, damaged })
    }

    pub async fn run(&mut self, id: &RunId) -> Result<Run, Diagnostic> {
        if let Some(run) = self.stored("id = $1", vec![(**id).into()]).await?.pop() {
            return Ok(run);
        }
        match self.files()?.get(id) {
            Some(path) => journal_files::read(id, path),
            None => Err(Diagnostic::new(format!("there is no run {id} in {}", self.store.location()))
                .hint("reconcile history lists the runs; those of others show only in a store that you share, see --state-url")),
        }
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
            last = Some(run).filter(has_written);
        }
        for (id, path) in self.files()?.into_iter().rev() {
            let started = last.as_ref().map(|run| run.listed.header.started);
            if id.started().map(|time| time + SECOND) < started {
                break;
            }
            // Passing over a run that cannot be read would undo the wrong one.
            let run = journal_files::read(&id, &path)?;
            if (has_written(&run) || run.damage.is_some()) && Some(run.listed.header.started) > started {
                last = Some(run);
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
        let started = first.listed.header.started;
        let later = format!("{} AND may_have_written = 1 AND started > $1", self.store.scope());
        let mut runs = self.stored(&later, vec![started.as_microsecond().into()]).await?;
        for (id, path) in
            self.files()?.into_iter().filter(|(id, _)| id.started().is_none_or(|it| it + SECOND > started))
        {
            runs.extend(Some(journal_files::read(&id, &path)?).filter(|run| run.listed.header.started > started));
        }
        runs.retain(|run| has_written(run) || run.damage.is_some());
        runs.sort_by_key(|run| run.listed.header.started);
        runs.insert(0, first);
        Ok(runs)
    }

    /// Removes the finished runs that started before this time.
    pub async fn prune(&mut self, before: Timestamp) -> Result<Pruned, Diagnostic> {
        let members = self.store.state().rollouts.values().flat_map(|rollout| rollout.members());
        let in_use: BTreeSet<_> = members.map(|(_, member)| member.write.run.clone()).collect();
        let scope = self.store.scope();
        let mut pruned = self.store.read(async |store| prune_stored(store, &scope, before, &in_use).await).await?;
        for (id, path) in self.files()?.into_iter().filter(|(id, _)| id.started().is_some_and(|time| time < before)) {
            let listed = journal_files::read(&id, &path).ok().map(|run| run.listed);
            if listed.as_ref().is_some_and(|listed| listed.header.started >= before) {
                continue;
            }
            if listed.is_none_or(|listed| listed.finished.is_none()) || in_use.contains(&id) {
                pruned.kept += 1;
                continue;
            }
            std::fs::remove_file(&path)
                .map_err(|error| Diagnostic::new(format!("cannot remove {}: {error}", path.display())))?;
            pruned.removed += 1;
        }
        Ok(pruned)
    }

    async fn stored(&mut self, condition: &str, params: Vec<Param>) -> Result<Vec<Run>, Diagnostic> {
        let read = async |store: &mut Connection| {
            let mut runs = Vec::new();
            for row in
                store.query(&format!("SELECT header, footer FROM reconcile.runs WHERE {condition}"), params).await?
            {
                runs.push(read_run(store, &row).await?);
            }
            Ok(runs)
        };
        self.store.read(read).await
    }

    fn files(&self) -> Result<std::collections::BTreeMap<RunId, std::path::PathBuf>, Diagnostic> {
        self.folder.map_or_else(|| Ok(Default::default()), journal_files::list)
    }
}

fn has_written(run: &Run) -> bool {
    run.listed.header.can_be_undone() && run.possibly_written().next().is_some()
}

fn read_ends(row: &TextRow) -> anyhow::Result<(Header, Option<Footer>)> {
    Ok((parse("runs", &row[0])?, (!row[1].is_empty()).then(|| parse("runs", &row[1])).transpose()?))
}

async fn read_run(store: &mut Connection, row: &TextRow) -> anyhow::Result<Run> {
    let (header, footer) = read_ends(row)?;
    let sql = "SELECT entries.body, endings.body FROM reconcile.entries LEFT JOIN reconcile.endings USING (run, place)
               WHERE run = $1 ORDER BY place";
    let mut entries = Vec::new();
    for row in store.query(sql, vec![(*header.id).into()]).await? {
        let ending = if row[1].is_empty() { Ending::not_started() } else { parse("endings", &row[1])? };
        entries.push((parse("entries", &row[0])?, ending));
    }
    Ok(Run::new(header, footer.map(|footer| footer.time), entries))
}

async fn list_stored(
    store: &mut Connection,
    scope: &str,
    most: usize,
    filter: Filter<'_>,
) -> anyhow::Result<Vec<Listed>> {
    let select = format!("SELECT header, footer FROM reconcile.runs WHERE {scope}");
    let newest = format!("ORDER BY started DESC LIMIT {}", most.min(i64::MAX as usize));
    let mut rows = match filter {
        None => store.script(&format!("{select} {newest}")).await?,
        Some(fits) => {
            let mut subjects = Vec::new();
            for mut row in store.script("SELECT DISTINCT subject FROM reconcile.entries").await? {
                if fits(&parse::<EntrySubject>("entries", &row[0])?.row()) {
                    subjects.push(vec![row.remove(0).into()]);
                }
            }
            let head = format!("{select} AND id IN (SELECT run FROM reconcile.entries WHERE subject IN (");
            store.for_rows(&head, &format!(")) {newest}"), subjects).await?
        }
    };
    rows.sort();
    rows.dedup();
    let mut runs = Vec::new();
    for row in rows {
        runs.push(match read_ends(&row)? {
            (header, Some(footer)) => Listed { header, finished: Some(footer.time), results: footer.results },
            (_, None) => read_run(store, &row).await?.listed,
        });
    }
    Ok(runs)
}

async fn prune_stored(
    store: &mut Connection,
    scope: &str,
    before: Timestamp,
    in_use: &BTreeSet<RunId>,
) -> anyhow::Result<Pruned> {
    let before = before.as_microsecond();
    // Writing first takes SQLite's lock, which it cannot wait for once a transaction has read.
    store
        .script(&format!("DELETE FROM reconcile.rewrites WHERE {scope} AND earliest IS NULL AND latest < {before}"))
        .await?;
    let old = format!("SELECT id, substr(footer, 1, 1) FROM reconcile.runs WHERE {scope} AND started < {before}");
    let old = store.script(&old).await?;
    let removable = old.iter().filter(|row| !row[1].is_empty() && !in_use.contains(row[0].as_str()));
    let ids: Vec<_> = removable.map(|row| vec![Param::from(row[0].as_str())]).collect();
    for (table, column) in [("endings", "run"), ("entries", "run"), ("runs", "id")] {
        store.for_rows(&format!("DELETE FROM reconcile.{table} WHERE {column} IN ("), ")", ids.clone()).await?;
    }
    Ok(Pruned { removed: ids.len(), kept: old.len() - ids.len() })
}
