//! Reads the portal's database, and never writes it.

mod credentials;
mod database;
mod lock;
mod query;
mod rows;

use std::{sync::Arc, time::Duration};

pub use credentials::{Credentials, Keyring};
pub use database::Address;
use database::{Cell, Database, Failure};
pub use lock::LockKey;
use lock::Locks;
use query::Query;
use secrecy::SecretString;

use crate::{
    config::Queries,
    model::{Diagnostic, Row},
};

const ATTEMPTS: u32 = 3;

pub struct ControlPlaneRow {
    pub name: Arc<str>,
    pub credentials: Option<SecretString>,
}

/// The portal at one moment.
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
    instances: Query,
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
        let mut attempt = 1;
        loop {
            let opened = async {
                let mut database = Database::connect(address, timeout).await?;
                let control_planes = Query::control_planes(&mut database, queries).await?;
                let instances = Query::instances(&mut database, queries).await?;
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
            let snapshot = self.snapshot(names).await?;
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
        self.instances.columns()
    }

    async fn snapshot(&mut self, names: Option<&[String]>) -> Result<Snapshot, Failure> {
        self.database.begin().await?;
        let mut control_planes = Vec::new();
        let columns = self.control_planes.columns();
        let add = |cells: &[Cell]| control_planes.extend(rows::control_plane(columns, cells));
        self.control_planes.fetch(&mut self.database, None, add).await?;

        let mut rows = rows::Builder::new(self.instances.columns());
        self.instances.fetch(&mut self.database, names, |cells| rows.add(cells)).await?;
        self.database.end().await?;
        let rows = rows.finish();
        log::debug!("portal: {} control planes, {} instances", control_planes.len(), rows.len());
        Ok(Snapshot { control_planes, rows })
    }
}
