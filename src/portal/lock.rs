//! One writer for each control plane and service. Both kinds of lock end with the process.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Read, Write},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use sqlx::PgConnection;

use super::database::{Address, Database, Failure};
use crate::model::{Diagnostic, Row};

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LockKey {
    control_plane: Arc<str>,
    service: String,
}

impl LockKey {
    pub fn of(row: &Row) -> Self {
        Self { control_plane: row.id.control_plane.clone(), service: row.service().to_owned() }
    }

    /// Runs of different releases must agree on this number.
    fn number(&self) -> i64 {
        let name = format!("reconcile\0{}\0{}", self.control_plane, self.service);
        let digest = ring::digest::digest(&ring::digest::SHA256, name.as_bytes());
        i64::from_be_bytes(*digest.as_ref().first_chunk().expect("a digest has 32 bytes")) & i64::MAX
    }
}

#[derive(Default)]
pub struct Locks {
    advisory: Vec<i64>,
    files: Vec<(PathBuf, File)>,
}

/// The advisory locks of this database, each with the number that it was taken by.
macro_rules! held {
    () => {
        "(SELECT pid, (CAST(classid AS bigint) << 32) | CAST(objid AS bigint) AS number FROM pg_locks
          WHERE locktype = 'advisory' AND objsubid = 1 AND granted
            AND database = (SELECT oid FROM pg_database WHERE datname = current_database())) AS held"
    };
}

impl Locks {
    pub(super) async fn take(
        &mut self,
        database: &mut Database,
        address: &Address,
        keys: Vec<LockKey>,
        holder: &str,
    ) -> Result<Vec<(LockKey, String)>, Failure> {
        let holders = match (database, address) {
            (Database::Postgres(connection), _) => self.take_advisory(connection, &keys, holder).await?,
            (_, Address::Sqlite(file)) => {
                let folder = folder(file);
                let holders = keys.iter().map(|key| self.take_file(&folder, key, holder));
                holders.collect::<Result<_, _>>().map_err(|error| Failure::Explained(unwritable(&folder, &error)))?
            }
            (Database::Sqlite(_), Address::Postgres(_)) => unreachable!("the connection comes from the address"),
        };
        let named = |holder: String| if holder.is_empty() { "another run".into() } else { holder };
        Ok(keys.into_iter().zip(holders).filter_map(|(key, holder)| Some((key, named(holder?)))).collect())
    }

    pub(super) async fn verify(&self, database: &mut Database) -> Result<(), Failure> {
        let is_same_file = |(path, file): &(PathBuf, File)| matches!((fs::metadata(path), file.metadata()), (Ok(named), Ok(open)) if named.ino() == open.ino());
        let is_intact = match database {
            Database::Postgres(connection) => {
                let sql =
                    concat!("SELECT count(*) FROM ", held!(), " WHERE pid = pg_backend_pid() AND number = ANY($1)");
                let count: i64 = sqlx::query_scalar(sql).bind(&self.advisory).fetch_one(connection).await?;
                usize::try_from(count) == Ok(self.advisory.len())
            }
            Database::Sqlite(_) => self.files.iter().all(is_same_file),
        };
        let lost = Diagnostic::new("this run has lost its lock")
            .hint("run it again; on PostgreSQL, connect directly or through a pooler in session mode");
        if is_intact { Ok(()) } else { Err(Failure::Explained(lost)) }
    }

    /// For each key, who else holds it.
    async fn take_advisory(
        &mut self,
        connection: &mut PgConnection,
        keys: &[LockKey],
        holder: &str,
    ) -> Result<Vec<Option<String>>, Failure> {
        // Keepalives free the lock of a host that has died, and keep a waiting run's connection open.
        let settings = "SELECT set_config(name, value, false)
            FROM (VALUES ('application_name', $1), ('tcp_keepalives_idle', '30'), ('tcp_keepalives_interval', '10'),
                         ('tcp_keepalives_count', '6'), ('idle_session_timeout', '0')) AS wanted (name, value)
            WHERE current_setting(name, true) IS NOT NULL";
        sqlx::query(settings).bind(holder).execute(&mut *connection).await?;

        let numbers: Vec<_> = keys.iter().map(LockKey::number).collect();
        let take = "SELECT number FROM unnest($1) AS number WHERE pg_try_advisory_lock(number)";
        let taken: Vec<i64> = sqlx::query_scalar(take).bind(&numbers).fetch_all(&mut *connection).await?;
        let who = concat!("SELECT number, application_name FROM ", held!(), " JOIN pg_stat_activity USING (pid)");
        let holders: Vec<(i64, Option<String>)> = sqlx::query_as(who).fetch_all(connection).await?;
        let holder_of =
            |number: &i64| holders.iter().find(|(held, _)| held == number).and_then(|(_, name)| name.clone());
        let others =
            numbers.iter().map(|number| (!taken.contains(number)).then(|| holder_of(number).unwrap_or_default()));
        let others = others.collect();
        self.advisory.extend(taken);
        Ok(others)
    }

    /// Who else holds it. The file stays, since removing it would race with the next run.
    fn take_file(&mut self, folder: &Path, key: &LockKey, holder: &str) -> io::Result<Option<String>> {
        fs::create_dir_all(folder)?;
        // Held until the name is written, so that nobody reads a lock without its holder.
        let naming = File::open(folder)?;
        naming.lock()?;
        let path = folder.join(format!("{:016x}", key.number()));
        let mut file = File::options().read(true).append(true).create(true).open(&path)?;
        match file.try_lock() {
            Ok(()) => {
                file.set_len(0)?;
                file.write_all(holder.as_bytes())?;
                self.files.push((path, file));
                Ok(None)
            }
            Err(TryLockError::WouldBlock) => io::read_to_string(file.take(200)).map(Some),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }
}

fn folder(database: &Path) -> PathBuf {
    database.with_added_extension("reconcile-locks")
}

fn unwritable(folder: &Path, error: &io::Error) -> Diagnostic {
    Diagnostic::new(format!("cannot take a lock in {}: {error}", folder.display()))
        .hint("make that folder writable for everyone who applies changes")
}

/// Any PostgreSQL role may take advisory locks, so only a SQLite portal can fail this.
pub(super) fn probe(address: &Address) -> Result<(), Diagnostic> {
    let Address::Sqlite(file) = address else { return Ok(()) };
    let folder = folder(file);
    let nearest = folder.ancestors().find(|path| path.exists()).unwrap_or(&folder);
    tempfile::tempfile_in(nearest).map(drop).map_err(|error| unwritable(&folder, &error))
}
