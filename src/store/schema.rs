//! The store's tables: their version, making them, and whether they can be written.

use std::{fs::File, os::unix::fs::OpenOptionsExt, path::Path};

use anyhow::{Context, bail, ensure};

use super::{Location, connection::Connection};

/// Each takes the tables from the version before it to its own. A released one is never changed.
const MIGRATIONS: [&str; 1] = [include_str!("migrations/1.sql")];
pub const VERSION: usize = MIGRATIONS.len();

/// Zero where there are no tables yet. Fails for a store from a newer release.
pub async fn version(connection: &mut Connection) -> anyhow::Result<usize> {
    let exists = match connection.is_postgres() {
        true => "SELECT 'yes' FROM pg_catalog.pg_tables WHERE schemaname = 'reconcile' AND tablename = 'format'",
        false => "SELECT 'yes' FROM sqlite_master WHERE name = 'format'",
    };
    if connection.script(exists).await?.is_empty() {
        return Ok(0);
    }
    let rows = connection.script("SELECT CAST(version AS text) FROM reconcile.format").await?;
    supported(&rows.first().context("its table format is empty")?[0])
}

pub fn supported(version: &str) -> anyhow::Result<usize> {
    let version = version.parse()?;
    if version > VERSION {
        bail!(NewerStore(version));
    }
    Ok(version)
}

#[derive(Debug)]
pub struct NewerStore(usize);

impl std::fmt::Display for NewerStore {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "it has the newer format {}, and this reconcile reads up to {VERSION}", self.0)
    }
}

/// Makes the SQLite file, for the owner's eyes only.
pub fn create_file(location: &Location) -> anyhow::Result<()> {
    let Some(file) = location.file() else { return Ok(()) };
    if let Location::Default(folder) = location {
        folder.create(&folder.0)?;
    }
    File::options().append(true).create(true).mode(0o600).open(file)?;
    Ok(())
}

/// All or nothing, and one run at a time.
pub async fn migrate(connection: &mut Connection) -> anyhow::Result<()> {
    if connection.is_postgres() {
        // `CREATE SCHEMA IF NOT EXISTS` needs a privilege even where the schema does exist.
        let begin = "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT CAST(pg_advisory_xact_lock(7235, 1) AS text)";
        connection.script(begin).await?;
        if connection.script("SELECT 'yes' FROM pg_catalog.pg_namespace WHERE nspname = 'reconcile'").await?.is_empty()
        {
            connection.script("CREATE SCHEMA reconcile").await?;
        }
    } else {
        connection.script("BEGIN IMMEDIATE").await?;
    }
    for migration in &MIGRATIONS[version(connection).await?..] {
        connection.script(migration).await?;
    }
    connection.script(&format!("UPDATE reconcile.format SET version = {VERSION}; COMMIT")).await?;
    Ok(())
}

/// Whether a run could write the store, found out without writing it.
pub async fn check_writable(location: &Location, connection: Option<&mut Connection>) -> anyhow::Result<()> {
    if let Some(file) = location.file() {
        if file.exists() {
            File::options().append(true).open(&file)?;
        }
        let folder = file.parent().unwrap_or(Path::new("."));
        let nearest = folder.ancestors().find(|path| path.exists() || !location.is_default());
        tempfile::tempfile_in(nearest.filter(|path| !path.as_os_str().is_empty()).unwrap_or(Path::new(".")))?;
        return Ok(());
    }
    let lacking = "
        SELECT 'the database is read-only for this user' WHERE current_setting('transaction_read_only') = 'on'
        UNION ALL
        SELECT 'this user may not create the schema reconcile'
        WHERE to_regnamespace('reconcile') IS NULL AND NOT has_database_privilege(current_database(), 'CREATE')
        UNION ALL
        SELECT 'this user may not create tables in the schema reconcile' FROM pg_catalog.pg_namespace AS schema
        WHERE nspname = 'reconcile' AND NOT has_schema_privilege(schema.oid, 'CREATE')
          AND NOT EXISTS (SELECT FROM pg_catalog.pg_class WHERE relnamespace = schema.oid)
        UNION ALL
        SELECT 'this user may not ' || verb || ' in the table reconcile' || '.' || relname
        FROM pg_catalog.pg_class, unnest(ARRAY['INSERT', 'UPDATE', 'DELETE']) AS verb
        WHERE relnamespace = to_regnamespace('reconcile') AND relkind = 'r' AND NOT has_table_privilege(oid, verb)";
    let lacking = connection.context("it is not connected")?.script(lacking).await?;
    ensure!(lacking.is_empty(), "{}", lacking[0][0]);
    Ok(())
}
