//! The state store: the journal, rollouts, approvals and holds, in SQLite or PostgreSQL.

mod batch;
mod connection;
mod error;
mod files;
mod history;
mod journal;
mod journal_files;
mod listing;
mod location;
mod pruning;
mod schema;
mod state;
#[cfg(test)]
mod tug_of_war_tests;

use std::time::Duration;

use anyhow::{Context, anyhow};
pub use batch::{Batch, LEASE};
use connection::Connection;
use error::Unusable;
pub use files::{StateDir, write_atomically};
pub use history::History;
use jiff::Timestamp;
pub use journal::{Ending, Entry, EntryResult, EntrySubject, Footer, Listed, Run, RunHeader, RunKind, tally};
pub use listing::Listing;
pub use location::Location;
pub use pruning::Pruned;
use state::Extent;
pub use state::Shared;
use tokio::time::Instant;

use crate::{
    model::{Diagnostic, Digest, text},
    portal::Address,
};

/// The store's time. It is asked for once and then counted on, so that it never jumps within a run.
#[derive(Clone, Copy)]
pub struct Clock {
    time: Timestamp,
    asked: Instant,
}

impl Clock {
    pub fn local() -> Self {
        Self { time: Timestamp::now(), asked: Instant::now() }
    }

    pub fn now(&self) -> Timestamp {
        self.time_of(Instant::now())
    }

    pub fn time_of(&self, instant: Instant) -> Timestamp {
        self.time + instant.saturating_duration_since(self.asked) - self.asked.saturating_duration_since(instant)
    }

    pub fn instant_of(&self, time: Timestamp) -> Instant {
        self.asked + text::age(self.time, time)
    }
}

pub struct Store {
    location: Location,
    /// The value of the `portal` columns. `None` where the default store is opened for every portal.
    portal: Option<String>,
    timeout: Duration,
    connection: Option<Connection>,
    has_tables: bool,
    /// The revision that `state` is of.
    revision: i64,
    state: Shared,
    clock: Clock,
}

const PG_CLOCK: &str = "CAST(CAST(extract(epoch FROM clock_timestamp()) * 1000000 AS bigint) AS text)";

impl Store {
    /// Only reads. A store that does not exist is empty. Without a portal, the default store is opened for all of them.
    pub async fn open(location: Location, portal: Option<&Address>, timeout: Duration) -> Result<Self, Diagnostic> {
        if portal.is_some_and(|portal| location.is_file_of(portal)) {
            return Err(error::explain(&location, "use", &anyhow!(Unusable::PortalsFile)));
        }
        let portal = match location.is_default() {
            true => portal.map(|address| Digest::of(&[&address.without_user()]).to_string()),
            false => Some("portal".to_owned()),
        };
        let (state, clock) = (Shared::default(), Clock::local());
        let mut store =
            Self { location, portal, timeout, connection: None, has_tables: false, revision: 0, state, clock };
        let loaded = within(timeout, store.load()).await;
        loaded.map_err(|error| store.explain("read", &error))?;
        Ok(store)
    }

    pub fn location(&self) -> &Location {
        &self.location
    }

    pub fn clock(&self) -> Clock {
        self.clock
    }

    /// As of the last transaction.
    pub fn state(&self) -> &Shared {
        &self.state
    }

    /// Reads the whole state anew.
    pub async fn reload(&mut self) -> Result<(), Diagnostic> {
        let clock = self.clock;
        let loaded = within(self.timeout, self.load()).await;
        self.clock = clock;
        loaded.map_err(|error| self.explain("read", &error))
    }

    /// Whether a run could write it. Nothing is written to find out.
    pub async fn check_writable(&mut self) -> Result<(), Diagnostic> {
        let checked = within(self.timeout, schema::check_writable(&self.location, self.connection.as_mut())).await;
        checked.map_err(|error| self.explain("write", &error))
    }

    /// One transaction: takes in what other runs have written, lets `change` edit that, and stores the
    /// result. Runs take turns, so `change` sees all that came before it. After an error, `state` may
    /// hold what was not stored.
    pub async fn update<T>(&mut self, change: impl FnOnce(&mut Shared, &mut Batch) -> T) -> Result<T, Diagnostic> {
        let timeout = self.timeout;
        let transaction = async {
            let revision = match self.begin().await {
                // The connection may have been cut while it was idle, and nothing has happened yet.
                Err(error) if self.connection.take().is_some() && !error.is::<Unusable>() => self.begin().await,
                begun => begun,
            }?;
            let portal = self.portal.as_deref().unwrap_or_default();
            let connection = self.connection.as_mut().context("it is not connected")?;
            if revision != self.revision + 1 {
                self.state.load(connection.script(&Shared::query(portal, Extent::Since(self.revision))).await?)?;
            }
            let (mut batch, now) = (Batch::default(), self.clock.now());
            self.state.expired_leases(now).for_each(|run| batch.release_lease(run));
            let result = change(&mut self.state, &mut batch);
            for (service, rollout) in self.state.rollouts.iter_mut().filter(|(_, rollout)| rollout.has_changes()) {
                batch.rollout(service, rollout.take_changes());
            }
            batch.write(connection, portal, revision, now).await?;
            connection.script("COMMIT").await?;
            self.revision = revision;
            Ok(result)
        };
        let result = within(timeout, transaction).await;
        result.map_err(|error| {
            self.connection = None;
            self.explain("write", &error)
        })
    }

    /// Starts a transaction, waits for its turn, and returns its revision.
    async fn begin(&mut self) -> anyhow::Result<i64> {
        if !self.has_tables {
            schema::create_file(&self.location)?;
        }
        if self.connection.is_none() {
            self.connection = Connection::open(&self.location, self.timeout).await?;
        }
        let connection = self.connection.as_mut().context("its file is gone")?;
        if !self.has_tables {
            schema::migrate(connection).await?;
            self.has_tables = true;
        }
        let begin = match connection.is_postgres() {
            // A run that hangs inside its turn must not keep the others out for ever.
            true => "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '20s'",
            false => "BEGIN IMMEDIATE",
        };
        let portal = self.portal.as_deref().context("no portal database is set")?;
        let take_turn = format!(
            "{begin}; INSERT INTO reconcile.portals VALUES ('{portal}', 1)
             ON CONFLICT (portal) DO UPDATE SET revision = portals.revision + 1
             RETURNING CAST(revision AS text), (SELECT CAST(version AS text) FROM reconcile.format)"
        );
        let row = connection.script(&take_turn).await?.pop().context("it gives no revision")?;
        schema::supported(&row[1])?;
        let revision = row[0].parse()?;
        anyhow::ensure!(revision > self.revision, "it has been emptied or restored during this run");
        Ok(revision)
    }

    async fn load(&mut self) -> anyhow::Result<()> {
        if self.connection.is_none() {
            self.connection = Connection::open(&self.location, self.timeout).await?;
        }
        let Some(connection) = &mut self.connection else { return Ok(()) };
        let portal = self.portal.as_deref().unwrap_or_default();
        let time = if connection.is_postgres() { PG_CLOCK } else { "''" };
        let everything = format!(
            "SELECT 'format', CAST(version AS text), {time} FROM reconcile.format
             UNION ALL SELECT 'revision', CAST(revision AS text), '' FROM reconcile.portals WHERE portal = '{portal}'
             UNION ALL {}",
            Shared::query(portal, Extent::Everything)
        );
        let rows = match connection.script(&everything).await {
            Ok(rows) => rows,
            Err(_) if schema::version(connection).await? == 0 => {
                connection.script(&format!("SELECT 'format', '0', {time}")).await?
            }
            // Another run may have made the tables just now.
            Err(_) => connection.script(&everything).await?,
        };
        let find = |name: &str| rows.iter().find(|row| row[0] == name);
        let format = find("format").context(Unusable::DamagedTable("format".into()))?;
        self.has_tables = schema::supported(&format[1])? == schema::VERSION;
        if let Ok(microseconds) = format[2].parse() {
            self.clock = Clock { time: Timestamp::from_microsecond(microseconds)?, asked: Instant::now() };
        }
        self.revision = find("revision").map_or(Ok(0), |row| row[1].parse())?;
        self.state = Shared::default();
        self.state.load(rows)
    }

    /// One transaction on the journal. Where there are no tables, the result is empty.
    async fn on_journal<T: Default>(
        &mut self,
        verb: &str,
        work: impl AsyncFnOnce(&mut Connection) -> anyhow::Result<T>,
    ) -> Result<T, Diagnostic> {
        if !self.has_tables {
            return Ok(T::default());
        }
        let transaction = async {
            let connection = self.connection.as_mut().context("the connection has been lost")?;
            connection.script("BEGIN").await?;
            let result = work(connection).await?;
            connection.script("COMMIT").await?;
            Ok(result)
        };
        // Pruning years of runs takes longer than one request.
        let result = within(self.timeout * 10, transaction).await;
        result.map_err(|error| {
            self.connection = None;
            self.explain(verb, &error)
        })
    }

    /// The condition that picks this portal's rows.
    fn scope(&self) -> String {
        self.portal.as_ref().map_or("1 = 1".into(), |portal| format!("portal = '{portal}'"))
    }

    fn explain(&self, verb: &str, error: &anyhow::Error) -> Diagnostic {
        error::explain(&self.location, verb, error)
    }
}

/// sqlx has no timeouts of its own.
async fn within<T>(timeout: Duration, work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let late = |_| anyhow!("no answer within --request-timeout {}", text::duration(timeout));
    tokio::time::timeout(timeout, work).await.map_err(late)?
}
