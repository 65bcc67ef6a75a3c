//! What one transaction writes, gathered so that each table takes one statement.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use serde::Serialize;

use super::{
    Ending, Entry, Footer, RunHeader,
    connection::{Connection, Param},
    state::service_key,
};
use crate::{
    config::StoredHold,
    model::{Digest, InstanceId, RunId, ServiceName},
    plan::Rewrite,
    rollout::{Approval, Changes, Part},
};

/// How long a run counts as alive after it last said so.
pub const LEASE: Duration = Duration::from_secs(15);

#[derive(Default)]
pub struct Batch {
    /// For the tables that are a key and a body. `None` removes the row.
    documents: BTreeMap<&'static str, BTreeMap<String, Option<String>>>,
    rollouts: Vec<(ServiceName, Changes)>,
    rewrites: BTreeMap<Digest, (ServiceName, Digest)>,
    forgotten_rewrites: Vec<ServiceName>,
    runs: Vec<RunHeader>,
    footers: Vec<(RunId, Footer)>,
    entries: Vec<Vec<Param>>,
    endings: BTreeMap<(RunId, usize), String>,
}

fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("what is stored is plain JSON")
}

fn key_of(id: &InstanceId) -> String {
    json(&id.identity())
}

impl Batch {
    pub fn begin_run(&mut self, header: RunHeader) {
        self.runs.push(header);
    }

    pub fn entry(&mut self, run: &RunId, place: usize, entry: &Entry) {
        self.entries.push(vec![
            (**run).into(),
            (place as i64).into(),
            json(&entry.subject()).into(),
            json(entry).into(),
        ]);
    }

    /// A later one replaces an earlier one.
    pub fn ending(&mut self, run: &RunId, place: usize, ending: &Ending) {
        self.endings.insert((run.clone(), place), json(ending));
    }

    pub fn finish_run(&mut self, run: &RunId, footer: Footer) {
        self.footers.push((run.clone(), footer));
    }

    pub fn renew_lease(&mut self, run: &RunId, now: Timestamp) {
        self.set("leases", run.to_string(), Some(json(&(now + LEASE))));
    }

    pub fn release_lease(&mut self, run: &RunId) {
        self.set("leases", run.to_string(), None);
    }

    pub fn hold(&mut self, hold: &StoredHold) {
        self.set("holds", hold.number.to_string(), Some(json(hold)));
    }

    pub fn release_hold(&mut self, number: u64) {
        self.set("holds", number.to_string(), None);
    }

    pub fn approve(&mut self, approval: &Approval) {
        self.set("approvals", key_of(&approval.instance), Some(json(approval)));
    }

    pub fn withdraw_approval(&mut self, id: &InstanceId) {
        self.set("approvals", key_of(id), None);
    }

    pub fn memo(&mut self, key: &str, value: Option<&impl Serialize>) {
        self.set("memos", key.to_owned(), value.map(json));
    }

    pub fn rewrite(&mut self, service: &ServiceName, Rewrite(field, change): Rewrite) {
        self.rewrites.insert(field, (service.clone(), change));
    }

    pub fn forget_rewrites(&mut self, service: &ServiceName) {
        self.forgotten_rewrites.push(service.clone());
    }

    pub(super) fn rollout(&mut self, service: &ServiceName, changes: Changes) {
        self.rollouts.push((service.clone(), changes));
    }

    fn set(&mut self, table: &'static str, key: String, body: Option<String>) {
        self.documents.entry(table).or_default().insert(key, body);
    }

    pub(super) async fn write(
        mut self,
        to: &mut Connection,
        portal: &str,
        revision: i64,
        now: Timestamp,
    ) -> sqlx::Result<()> {
        for (table, documents) in std::mem::take(&mut self.documents) {
            let (mut kept, mut removed) = (Vec::new(), Vec::new());
            for (key, body) in documents {
                match body {
                    Some(body) => kept.push(vec![portal.into(), key.into(), body.into()]),
                    None => removed.push(vec![key.into()]),
                }
            }
            let replace = "ON CONFLICT (portal, key) DO UPDATE SET body = excluded.body";
            to.for_rows(&format!("INSERT INTO reconcile.{table} VALUES"), replace, kept).await?;
            to.for_rows(&format!("DELETE FROM reconcile.{table} WHERE portal = '{portal}' AND key IN ("), ")", removed)
                .await?;
        }
        self.write_rollouts(to, portal, revision).await?;
        self.write_rewrites(to, portal, now).await?;
        self.write_journal(to, portal).await
    }

    async fn write_rollouts(&mut self, to: &mut Connection, portal: &str, revision: i64) -> sqlx::Result<()> {
        let mut rows = Vec::new();
        for (service, Changes { replaces_all, parts }) in &self.rollouts {
            if *replaces_all {
                let clear = "DELETE FROM reconcile.rollouts WHERE portal = $1 AND service = $2";
                to.query(clear, vec![portal.into(), service_key(service).into()]).await?;
            }
            for part in parts {
                let key = match part {
                    Part::Header(_) => String::new(),
                    Part::Target(value, _) => Digest::of(&[&json(value)]).to_string(),
                    Part::Member(id, _) => key_of(id),
                };
                rows.push(vec![
                    portal.into(),
                    service_key(service).into(),
                    key.into(),
                    revision.into(),
                    json(part).into(),
                ]);
            }
        }
        let replace =
            "ON CONFLICT (portal, service, part) DO UPDATE SET revision = excluded.revision, body = excluded.body";
        to.for_rows("INSERT INTO reconcile.rollouts VALUES", replace, rows).await.map(drop)
    }

    async fn write_rewrites(&mut self, to: &mut Connection, portal: &str, now: Timestamp) -> sqlx::Result<()> {
        let services = self.forgotten_rewrites.iter().map(|service| vec![service_key(service).into()]).collect();
        to.for_rows(
            &format!("DELETE FROM reconcile.rewrites WHERE portal = '{portal}' AND service IN ("),
            ")",
            services,
        )
        .await?;

        let row = |(field, (service, change)): (&Digest, &(ServiceName, Digest))| {
            let [field, change] = [field, change].map(Digest::to_string);
            vec![portal.into(), field.into(), service_key(service).into(), change.into(), now.as_microsecond().into()]
        };
        let shift = "ON CONFLICT (portal, field) DO UPDATE SET
            earliest = CASE WHEN rewrites.digest = excluded.digest THEN rewrites.middle END,
            middle = CASE WHEN rewrites.digest = excluded.digest THEN rewrites.latest END,
            latest = excluded.latest, digest = excluded.digest, service = excluded.service";
        let insert = "INSERT INTO reconcile.rewrites (portal, field, service, digest, latest) VALUES";
        to.for_rows(insert, shift, self.rewrites.iter().map(row).collect()).await.map(drop)
    }

    async fn write_journal(self, to: &mut Connection, portal: &str) -> sqlx::Result<()> {
        let runs = self.runs.iter().map(|header| {
            let started = header.started.as_microsecond();
            let may_write = i64::from(header.can_be_undone());
            vec![(*header.id).into(), portal.into(), started.into(), may_write.into(), json(header).into()]
        });
        let insert = "INSERT INTO reconcile.runs (id, portal, started, may_have_written, header) VALUES";
        to.for_rows(insert, "", runs.collect()).await?;
        to.for_rows("INSERT INTO reconcile.entries VALUES", "", self.entries).await?;

        let endings = self
            .endings
            .into_iter()
            .map(|((run, place), body)| vec![(*run).into(), (place as i64).into(), body.into()]);
        let replace = "ON CONFLICT (run, place) DO UPDATE SET body = excluded.body";
        to.for_rows("INSERT INTO reconcile.endings VALUES", replace, endings.collect()).await?;
        for (run, footer) in self.footers {
            let finish = "UPDATE reconcile.runs SET footer = $1, may_have_written = $2 WHERE id = $3";
            to.query(finish, vec![json(&footer).into(), i64::from(footer.has_written).into(), (*run).into()]).await?;
        }
        Ok(())
    }
}
