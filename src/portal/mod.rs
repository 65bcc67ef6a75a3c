//! Reads the portal's database, and never writes it.

mod credentials;
mod database;
mod lock;
pub mod postgres;
mod query;
mod rows;

use std::{sync::Arc, time::Duration};

pub use credentials::Keyring;
pub use database::Address;
use database::{Cell, Database, Failure};
pub use lock::LockKey;
use lock::Locks;
use query::Query;

use crate::{
    config::Queries,
    model::{ControlPlaneRow, Diagnostic, Row},
};

const ATTEMPTS: u32 = 3;

/// The portal at one moment.
#[derive(Default)]
pub struct Snapshot {
    pub control_planes: Vec<ControlPlaneRow>,
    /// In the order of their identities, as [`Row::find`] needs them.
    pub rows: Vec<Arc<Row>>,
}

/// One connection, which also holds the run's locks on PostgreSQL.
pub struct Portal {
    address: Address,
    database: Database,
    control_planes: Query,
    /// `None` where it was opened without them.
    instances: Option<Query>,
    timeout: Duration,
    locks: Locks,
}

impl Portal {
    /// Connects and reads. With `names`, instances of other names are left out.
    pub async fn open(
        address: &Address,
        queries: &Queries,
        names: Option<&[String]>,
        timeout: Duration,
    ) -> Result<(Self, Snapshot), Diagnostic> {
        Self::open_with_retries(address, queries, true, names, timeout).await
    }

    /// For a rollback when the `instances` query fails: it reads the control planes, and no rows. It can
    /// lock, and [`Self::read_again`] then only verifies the locks and returns an empty snapshot.
    pub async fn open_without_instances(
        address: &Address,
        queries: &Queries,
        timeout: Duration,
    ) -> Result<(Self, Snapshot), Diagnostic> {
        Self::open_with_retries(address, queries, false, None, timeout).await
    }

    async fn open_with_retries(
        address: &Address,
        queries: &Queries,
        has_instances: bool,
        names: Option<&[String]>,
        timeout: Duration,
    ) -> Result<(Self, Snapshot), Diagnostic> {
        let mut attempt = 1;
        loop {
            let opened = async {
                let mut database = Database::connect(address, timeout).await?;
                let control_planes = Query::control_planes(&mut database, queries).await?;
                let instances =
                    if has_instances { Some(Query::instances(&mut database, queries).await?) } else { None };
                let (address, locks) = (address.clone(), Locks::default());
                let mut portal = Self { address, database, control_planes, instances, timeout, locks };
                let snapshot = portal.snapshot(names).await?;
                Ok((portal, snapshot))
            };
            match database::within(timeout, opened).await {
                Err(Failure::Connection(why)) if attempt < ATTEMPTS => log::debug!("portal: {why}; trying again"),
                result => return result.map_err(|failure| failure.explain(address)),
            }
            tokio::time::sleep(Duration::from_millis(200) * attempt).await;
            attempt += 1;
        }
    }

    /// Reads again, and makes sure that the locks are still held. It does not reconnect, since the
    /// locks go with the connection.
    pub async fn read_again(&mut self, names: Option<&[String]>) -> Result<Snapshot, Diagnostic> {
        let timeout = self.timeout;
        let read = async {
            let snapshot = if self.instances.is_some() { self.snapshot(names).await? } else { Snapshot::default() };
            self.locks.verify(&mut self.database).await?;
            Ok(snapshot)
        };
        database::within(timeout, read).await.map_err(|failure| failure.explain(&self.address))
    }

    /// Takes the locks that are free, and returns each other key with who holds it.
    pub async fn lock(&mut self, keys: Vec<LockKey>, holder: &str) -> Result<Vec<(LockKey, String)>, Diagnostic> {
        let taken = self.locks.take(&mut self.database, &self.address, keys, holder);
        database::within(self.timeout, taken).await.map_err(|failure| failure.explain(&self.address))
    }

    /// Whether locks can be taken, without taking one.
    pub fn probe_locks(&self) -> Result<(), Diagnostic> {
        lock::probe(&self.address)
    }

    pub fn instance_columns(&self) -> &[String] {
        self.instances.as_ref().map_or(&[], Query::columns)
    }

    async fn snapshot(&mut self, names: Option<&[String]>) -> Result<Snapshot, Failure> {
        self.database.begin().await?;
        let mut control_planes = Vec::new();
        let columns = self.control_planes.columns();
        let add = |cells: &[Cell]| control_planes.extend(rows::control_plane(columns, cells));
        self.control_planes.fetch(&mut self.database, None, add).await?;

        let mut rows = rows::Builder::new(self.instance_columns());
        if let Some(instances) = &self.instances {
            instances.fetch(&mut self.database, names, |cells| rows.add(cells)).await?;
        }
        self.database.end().await?;
        let rows = rows.finish();
        log::debug!("portal: {} control planes, {} instances", control_planes.len(), rows.len());
        Ok(Snapshot { control_planes, rows })
    }
}
