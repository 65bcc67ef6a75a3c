//! Reads the portal's database, and never writes it.

mod advisory;
mod credentials;
mod database;
mod lock;
pub mod postgres;
mod query;
mod rows;
mod snapshot;

use std::time::Duration;

pub use credentials::Keyring;
pub use database::{Address, LONGEST_BUSY_TIMEOUT};
use database::{Database, DatabaseError};
pub use lock::LockKey;
use lock::Locks;
use query::{Query, QueryKind};
pub use snapshot::Snapshot;

use crate::{config::Queries, model::Diagnostic};

const ATTEMPTS: u32 = 3;

/// The connection that reads the portal, and the run's locks.
pub struct Portal {
    address: Address,
    /// `None` before the first reading, and after one that failed.
    database: Option<Database>,
    queries: Vec<Query>,
    timeout: Duration,
    is_standby: bool,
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
        let queries = vec![Query::control_planes(queries), Query::instances(queries, address)];
        let mut portal = Self::new(address, queries, timeout);
        let snapshot = portal.read(names).await?;
        Ok((portal, snapshot))
    }

    /// For a rollback when the `instances` query fails: it reads the control planes, and no rows. It can
    /// lock, and [`Self::read_again`] then only verifies the locks and returns an empty snapshot.
    pub async fn open_without_instances(
        address: &Address,
        queries: &Queries,
        timeout: Duration,
    ) -> Result<(Self, Snapshot), Diagnostic> {
        let mut portal = Self::new(address, vec![Query::control_planes(queries)], timeout);
        let snapshot = portal.read(None).await?;
        Ok((portal, snapshot))
    }

    fn new(address: &Address, queries: Vec<Query>, timeout: Duration) -> Self {
        Self { address: address.clone(), database: None, queries, timeout, is_standby: false, locks: Locks::default() }
    }

    /// Moves the connection and the locks to a new value, which ends them when it is dropped.
    pub fn hand_over(&mut self) -> Self {
        std::mem::replace(self, Self::new(&self.address, Vec::new(), self.timeout))
    }

    /// Reads again, and makes sure that the locks are still held.
    pub async fn read_again(&mut self, names: Option<&[String]>) -> Result<Snapshot, Diagnostic> {
        let snapshot = if self.instances().is_some() { self.read(names).await? } else { Snapshot::default() };
        database::within(self.timeout, self.locks.verify()).await.map_err(|failure| failure.explain(&self.address))?;
        if self.is_standby && self.locks.are_held() {
            return Err(lock::on_standby(&self.address));
        }
        Ok(snapshot)
    }

    /// Takes the locks that are free, and returns each other key with who holds it. A standby is refused.
    pub async fn lock(&mut self, keys: Vec<LockKey>, holder: &str) -> Result<Vec<(LockKey, String)>, Diagnostic> {
        if self.is_standby {
            return Err(lock::on_standby(&self.address));
        }
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        let taken = self.locks.take(&self.address, keys, holder);
        database::within(self.timeout, taken).await.map_err(|failure| failure.explain(&self.address))
    }

    /// Whether the last reading came from a PostgreSQL standby, which may be any way behind.
    pub fn is_standby(&self) -> bool {
        self.is_standby
    }

    /// Whether locks can be taken, without taking one.
    pub fn probe_locks(&self) -> Result<(), Diagnostic> {
        lock::probe(&self.address)
    }

    pub fn instance_columns(&self) -> &[String] {
        self.instances().map_or(&[], Query::columns)
    }

    fn instances(&self) -> Option<&Query> {
        self.queries.iter().find(|query| query.kind == QueryKind::Instances)
    }

    /// Connects anew where need be. The locks do not depend on this connection.
    async fn read(&mut self, names: Option<&[String]>) -> Result<Snapshot, Diagnostic> {
        let (mut attempt, timeout) = (1, self.timeout);
        loop {
            let reading = async {
                let mut database = match self.database.take() {
                    Some(database) => database,
                    None => Database::connect(&self.address, timeout).await?,
                };
                let snapshot = snapshot::read(&mut database, &mut self.queries, names).await?;
                (self.database, self.is_standby) = (Some(database), snapshot.is_from_standby);
                Ok(snapshot)
            };
            match database::within(timeout, reading).await {
                Err(DatabaseError::Connection(why)) if attempt < ATTEMPTS => log::debug!("portal: {why}; trying again"),
                result => return result.map_err(|failure| failure.explain(&self.address)),
            }
            tokio::time::sleep(Duration::from_millis(200) * attempt).await;
            attempt += 1;
        }
    }
}
