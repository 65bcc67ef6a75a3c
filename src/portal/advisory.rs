//! PostgreSQL's advisory locks, held by a transaction that stays open on a connection of its own.
//!
//! A pooler keeps an open transaction on one server connection, and ends it when the client goes. A
//! session's lock would stay behind for the next client. Both kinds exclude each other, by number.

use std::collections::{BTreeSet, HashMap};

use sqlx::{AssertSqlSafe, Executor, PgConnection, Row};

use super::{database::DatabaseError, postgres::Server, query::text_literal};

/// The advisory locks of this database, each with the number that it was taken by.
const HELD: &str = "(SELECT pid, (CAST(classid AS bigint) << 32) | CAST(objid AS bigint) AS number FROM pg_locks
    WHERE locktype = 'advisory' AND objsubid = 1 AND granted
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database())) AS held";

pub struct AdvisoryLocks {
    connection: PgConnection,
    numbers: BTreeSet<i64>,
}

impl AdvisoryLocks {
    /// `None` on a standby, whose locks exclude nobody on the primary.
    pub async fn open(target: &Server) -> Result<Option<Self>, DatabaseError> {
        let mut connection = target.connect().await?;
        // At this level the transaction keeps no snapshot, so it does not hold back vacuum. Keepalives
        // free the locks of a host that has died, and keep a waiting run's connection open.
        let begin = "BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY;
            SELECT pg_is_in_recovery(), count(set_config(name, value, true))
            FROM (VALUES ('tcp_keepalives_idle', '30'), ('tcp_keepalives_interval', '10'), ('tcp_keepalives_count', '6'),
                         ('idle_in_transaction_session_timeout', '0'), ('transaction_timeout', '0')) AS wanted (name, value)
            WHERE current_setting(name, true) IS NOT NULL";
        let is_standby: bool = connection.fetch_one(begin).await?.try_get(0)?;
        Ok((!is_standby).then(|| Self { connection, numbers: BTreeSet::new() }))
    }

    /// For each number, who else holds it.
    pub async fn take(&mut self, numbers: &[i64], holder: &str) -> Result<Vec<Option<String>>, DatabaseError> {
        let list: Vec<_> = numbers.iter().map(i64::to_string).collect();
        let take = format!(
            "SELECT set_config('application_name', {}, true);
             SELECT number FROM unnest(CAST('{{{}}}' AS bigint[])) AS number WHERE pg_try_advisory_xact_lock(number)",
            text_literal(holder),
            list.join(","),
        );
        for row in self.connection.fetch_all(AssertSqlSafe(take)).await?.iter().skip(1) {
            self.numbers.insert(row.try_get(0)?);
        }
        let is_missed = |number| !self.numbers.contains(number);
        let holders = if numbers.iter().any(is_missed) { self.holders().await? } else { HashMap::new() };
        let name = |number| holders.get(number).cloned().unwrap_or_default();
        Ok(numbers.iter().map(|number| (!self.numbers.contains(number)).then(|| name(number))).collect())
    }

    pub async fn are_intact(&mut self) -> Result<bool, DatabaseError> {
        let held = self.look(&format!("SELECT number FROM {HELD} WHERE pid = pg_backend_pid()")).await?;
        let held = held.iter().map(|row| row.try_get(0)).collect::<Result<BTreeSet<i64>, _>>()?;
        Ok(held.is_superset(&self.numbers))
    }

    async fn holders(&mut self) -> Result<HashMap<i64, String>, DatabaseError> {
        // A transaction would otherwise go on seeing the sessions as they were when it first looked.
        self.connection.execute("SELECT pg_stat_clear_snapshot()").await?;
        let sql =
            format!("SELECT number, coalesce(application_name, '') FROM {HELD} JOIN pg_stat_activity USING (pid)");
        self.look(&sql).await?.iter().map(|row| Ok((row.try_get(0)?, row.try_get(1)?))).collect()
    }

    /// Gives back the locks that a query takes on the catalogs, which would last as long as the run.
    async fn look(&mut self, sql: &str) -> Result<Vec<sqlx::postgres::PgRow>, DatabaseError> {
        let batch = format!("SAVEPOINT looking; {sql}; ROLLBACK TO looking; RELEASE looking");
        Ok(self.connection.fetch_all(AssertSqlSafe(batch)).await?)
    }
}
