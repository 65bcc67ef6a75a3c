//! Removes old runs, and with them the old values that they hold.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{
    History,
    connection::{Connection, Param},
    state::parse,
};
use crate::{
    model::{Diagnostic, RunId},
    rollout::Part,
};

#[derive(Default)]
pub struct Pruned {
    pub removed: usize,
    /// Runs that are old enough, and have no end or belong to a rollout that has not ended.
    pub kept: usize,
}

impl History<'_> {
    /// Removes the finished runs that started before this time.
    pub async fn prune(&mut self, before: Timestamp) -> Result<Pruned, Diagnostic> {
        let scope = self.store.scope();
        let (mut pruned, in_use) =
            self.store.on_journal("write", async |store| prune(store, &scope, before).await).await?;
        for id in self.files.after(Timestamp::MIN)?.filter(|id| id.started().is_some_and(|time| time < before)) {
            match self.files.read(&id).ok().flatten().map(|run| run.listed) {
                Some(run) if run.header.started >= before => {}
                Some(run) if run.finished.is_some() && !in_use.contains(&id) => {
                    self.files.remove(&id)?;
                    pruned.removed += 1;
                }
                _ => pruned.kept += 1,
            }
        }
        Ok(pruned)
    }
}

/// Also returns the runs that a rollout still needs.
async fn prune(store: &mut Connection, scope: &str, before: Timestamp) -> anyhow::Result<(Pruned, BTreeSet<RunId>)> {
    let before = before.as_microsecond();
    // Writing first takes SQLite's lock, which it cannot wait for once a transaction has read.
    let forget = format!("DELETE FROM reconcile.rewrites WHERE {scope} AND earliest IS NULL AND latest < {before}");
    store.script(&forget).await?;

    let mut in_use = BTreeSet::new();
    for row in store.script(&format!("SELECT body FROM reconcile.rollouts WHERE {scope}")).await? {
        if let Part::Member(_, Some(member)) = parse("rollouts", &row[0])? {
            in_use.insert(member.write.run);
        }
    }

    let old = format!("SELECT id, substr(footer, 1, 1) FROM reconcile.runs WHERE {scope} AND started < {before}");
    let old = store.script(&old).await?;
    let removable = old.iter().filter(|row| !row[1].is_empty() && !in_use.contains(row[0].as_str()));
    let ids: Vec<_> = removable.map(|row| vec![Param::from(row[0].as_str())]).collect();
    for (table, column) in [("endings", "run"), ("entries", "run"), ("runs", "id")] {
        store.for_rows(&format!("DELETE FROM reconcile.{table} WHERE {column} IN ("), ")", ids.clone()).await?;
    }
    Ok((Pruned { removed: ids.len(), kept: old.len() - ids.len() }, in_use))
}
