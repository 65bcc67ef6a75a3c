//! What the store holds for one portal, apart from the journal.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    time::Duration,
};

use anyhow::anyhow;
use jiff::Timestamp;
use percent_encoding::percent_decode_str;
use serde::de::DeserializeOwned;

use super::{Unusable, connection::TextRow};
use crate::{
    config::StoredHold,
    model::{InstanceId, RunId, ServiceName},
    plan::Rewrite,
    rollout::{Approval, Rollout},
};

/// Three equal changes within this time are a tug of war.
const TUG_OF_WAR: Duration = Duration::from_secs(7 * 24 * 3600);

#[derive(Clone, Default)]
pub struct Shared {
    pub rollouts: BTreeMap<ServiceName, Rollout>,
    pub holds: Vec<StoredHold>,
    pub approvals: HashMap<InstanceId, Approval>,
    pub tugs_of_war: HashMap<ServiceName, HashSet<Rewrite>>,
    /// Each is JSON.
    pub memos: BTreeMap<String, String>,
    leases: BTreeMap<RunId, Timestamp>,
}

/// How much of the state is read.
#[derive(Clone, Copy)]
pub(super) enum Extent {
    Everything,
    /// What a running rollout has to notice, as far as it is newer than this revision.
    Since(i64),
}

impl Shared {
    /// The runs that are at work, apart from this one.
    pub fn other_runs(&self, own: &RunId, now: Timestamp) -> BTreeSet<RunId> {
        self.leases.iter().filter(|(run, until)| *run != own && **until > now).map(|(run, _)| run.clone()).collect()
    }

    pub(super) fn expired_leases(&self, now: Timestamp) -> impl Iterator<Item = &RunId> {
        self.leases.iter().filter(move |(_, until)| **until <= now).map(|(run, _)| run)
    }

    pub fn memo<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_str(self.memos.get(key)?).ok()
    }

    /// One statement, so that it sees one moment and takes one round trip. Its rows are a table's
    /// name, a key and a body. `portal` is hexadecimal or a fixed word, and so safe to spell out.
    pub(super) fn query(portal: &str, extent: Extent) -> String {
        let whole =
            |table: &str| format!("SELECT '{table}', key, body FROM reconcile.{table} WHERE portal = '{portal}'");
        let since = match extent {
            Extent::Everything => 0,
            Extent::Since(revision) => revision,
        };
        let mut parts = vec![
            format!(
                "SELECT CASE part WHEN '' THEN 'header' ELSE 'part' END, service, body FROM reconcile.rollouts
                 WHERE portal = '{portal}' AND revision > {since}"
            ),
            whole("holds"),
            whole("leases"),
            whole("memos"),
        ];
        if let Extent::Everything = extent {
            parts.push(whole("approvals"));
            parts.push(format!(
                "SELECT 'rewrites', service, '[\"' || field || '\",\"' || digest || '\"]' FROM reconcile.rewrites
                 WHERE portal = '{portal}' AND earliest IS NOT NULL AND latest - earliest <= {}",
                TUG_OF_WAR.as_micros()
            ));
        }
        parts.join(" UNION ALL ")
    }

    /// Takes in the rows of `query`.
    pub(super) fn load(&mut self, mut rows: Vec<TextRow>) -> anyhow::Result<()> {
        (self.holds, self.leases, self.memos) = Default::default();
        rows.sort_by_key(|row| row[0] != "header");
        for row in rows {
            let (table, key, body) = (row[0].as_str(), row[1].as_str(), row[2].as_str());
            match table {
                "header" | "part" => {
                    self.rollouts.entry(service_of(key)).or_default().restore(parse("rollouts", body)?)
                }
                "holds" => self.holds.push(parse(table, body)?),
                "leases" => _ = self.leases.insert(key.into(), parse(table, body)?),
                "memos" => _ = self.memos.insert(key.into(), body.into()),
                "rewrites" => _ = self.tugs_of_war.entry(service_of(key)).or_default().insert(parse(table, body)?),
                "approvals" => {
                    let approval: Approval = parse(table, body)?;
                    self.approvals.insert(approval.instance.clone(), approval);
                }
                _ => {}
            }
        }
        self.holds.sort_by_key(|hold| hold.number);
        Ok(())
    }
}

/// A service's name as the `service` columns have it. PostgreSQL's text cannot hold NUL.
pub(super) fn service_key(service: &ServiceName) -> String {
    service.replace('%', "%25").replace('\0', "%00")
}

fn service_of(key: &str) -> ServiceName {
    ServiceName::from(&*percent_decode_str(key).decode_utf8_lossy())
}

/// The parser's own message could quote a secret value.
pub(super) fn parse<T: DeserializeOwned>(table: &str, body: &str) -> anyhow::Result<T> {
    serde_json::from_str(body).map_err(|_| anyhow!(Unusable::DamagedTable(table.into())))
}
