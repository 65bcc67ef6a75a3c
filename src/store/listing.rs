//! Lists the latest runs, at a cost that does not grow with the number of older ones.

use std::{cmp::Reverse, collections::BTreeSet};

use jiff::Timestamp;

use super::{
    EntrySubject, History, Listed, Run,
    connection::{Connection, TextRow},
    history::{read_ends, read_runs},
    state::parse,
};
use crate::model::{Diagnostic, Row};

/// Which instances a list of runs is about.
type Filter<'a> = &'a dyn Fn(&Row) -> bool;

pub struct Listing {
    /// Newest first.
    pub runs: Vec<Listed>,
    pub has_more: bool,
    /// The files that cannot be read, wholly or in part.
    pub damaged: Vec<Diagnostic>,
}

/// So many of the latest runs are tried against a filter, before it is looked up by instance.
const RECENT: usize = 500;

/// `SELECT DISTINCT` would read every entry. This jumps through the index, from one subject to the next.
const EACH_SUBJECT: &str = "
    WITH RECURSIVE subjects(subject) AS (
        SELECT min(subject) FROM reconcile.entries
        UNION ALL
        SELECT (SELECT min(subject) FROM reconcile.entries WHERE entries.subject > subjects.subject)
        FROM subjects WHERE subject IS NOT NULL
    )
    SELECT subject FROM subjects WHERE subject IS NOT NULL";

impl History<'_> {
    pub async fn list(&mut self, limit: usize, filter: Option<Filter<'_>>) -> Result<Listing, Diagnostic> {
        let (most, scope) = (limit.saturating_add(1), self.store.scope());
        let mut runs = self.store.on_journal("read", async |store| list(store, &scope, most, filter).await).await?;
        runs.sort_by_key(|run| Reverse(run.header.started));

        let oldest = runs.get(limit).map_or(Timestamp::MIN, |run| run.header.started);
        let fits = |run: &Run| filter.is_none_or(|fits| run.entries.iter().any(|it| fits(&it.0.subject().row())));
        let (mut from_files, mut damaged) = (Vec::<Listed>::new(), Vec::new());
        for id in self.files.after(oldest)? {
            // Within one second, names are in no order.
            if from_files.len() >= most && from_files.last().is_some_and(|it| it.header.id.started() > id.started()) {
                break;
            }
            match self.files.read(&id) {
                Ok(Some(run)) if fits(&run) => {
                    damaged.extend(run.damage);
                    from_files.push(run.listed);
                }
                Ok(_) => {}
                Err(diagnostic) => damaged.push(diagnostic),
            }
        }
        runs.extend(from_files);
        runs.sort_by_key(|run| Reverse(run.header.started));
        let has_more = runs.len() > limit;
        runs.truncate(limit);
        Ok(Listing { runs, has_more, damaged })
    }
}

/// At least the `most` newest runs that fit, in any order.
async fn list(
    store: &mut Connection,
    scope: &str,
    most: usize,
    filter: Option<Filter<'_>>,
) -> anyhow::Result<Vec<Listed>> {
    let select = format!("SELECT header, footer FROM reconcile.runs WHERE {scope}");
    let newest = format!("ORDER BY started DESC LIMIT {}", most.min(i64::MAX as usize));
    let rows = match filter {
        None => store.script(&format!("{select} {newest}")).await?,
        Some(fits) => {
            let ids = fitting_runs(store, scope, most, fits).await?.into_iter().map(|id| vec![id.into()]);
            store.for_rows("SELECT header, footer FROM reconcile.runs WHERE id IN (", ")", ids.collect()).await?
        }
    };
    let (mut runs, mut unfinished) = (Vec::new(), Vec::new());
    for row in &rows {
        match read_ends(row)? {
            (header, Some(footer)) => {
                runs.push(Listed { header, finished: Some(footer.time), results: footer.results })
            }
            ends => unfinished.push(ends),
        }
    }
    runs.extend(read_runs(store, unfinished).await?.into_iter().map(|run| run.listed));
    Ok(runs)
}

/// Instances that change often are in the latest runs, and the others are in few runs at all.
async fn fitting_runs(
    store: &mut Connection,
    scope: &str,
    most: usize,
    fits: Filter<'_>,
) -> anyhow::Result<Vec<String>> {
    let mut subjects = Vec::new();
    for mut row in store.script(EACH_SUBJECT).await? {
        if fits(&parse::<EntrySubject>("entries", &row[0])?.row()) {
            subjects.push(vec![row.remove(0).into()]);
        }
    }
    for depth in [most, RECENT].into_iter().filter(|_| most <= RECENT) {
        // With `EXISTS`, PostgreSQL may choose to read every entry of these subjects.
        let select = format!(
            "SELECT id, CAST(started AS text)
             FROM (SELECT id, started FROM reconcile.runs WHERE {scope} ORDER BY started DESC LIMIT {depth}) AS recent
             WHERE 1 = (SELECT 1 FROM reconcile.entries WHERE run = id AND subject IN ("
        );
        let ids = newest_ids(store.for_rows(&select, ") LIMIT 1)", subjects.clone()).await?, most)?;
        if ids.len() == most {
            return Ok(ids);
        }
    }
    // `CROSS JOIN` keeps SQLite from starting at the runs.
    let select = format!(
        "SELECT id, CAST(started AS text) FROM reconcile.entries CROSS JOIN reconcile.runs
         WHERE run = id AND {scope} AND subject IN ("
    );
    newest_ids(store.for_rows(&select, ")", subjects).await?, most)
}

/// Each row starts with a run's id and its time.
fn newest_ids(rows: Vec<TextRow>, most: usize) -> anyhow::Result<Vec<String>> {
    let mut runs = BTreeSet::new();
    for mut row in rows {
        runs.insert((row[1].parse::<i64>()?, row.swap_remove(0)));
    }
    Ok(runs.into_iter().rev().take(most).map(|(_, id)| id).collect())
}
