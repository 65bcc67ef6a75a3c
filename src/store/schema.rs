//! The store's tables: their version, making them, and whether they can be written.

use std::{
    fs::{File, Permissions},
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    path::Path,
};

use anyhow::{Context, bail, ensure};

use super::{Location, Unusable, connection::Connection};

/// Each takes the tables from the version before it to its own. A released one is never changed.
const MIGRATIONS: [&str; 1] = [include_str!("migrations/1.sql")];
pub const VERSION: usize = MIGRATIONS.len();

/// Zero where there are no tables yet. Fails for a store from a newer release, and for a SQLite file
/// that is something else.
pub async fn version(connection: &mut Connection) -> anyhow::Result<usize> {
    let tables = match connection.is_postgres() {
        true => "SELECT 'format' FROM pg_catalog.pg_tables WHERE schemaname = 'reconcile' AND tablename = 'format'",
        false => "SELECT name FROM sqlite_master",
    };
    let tables = connection.script(tables).await?;
    if tables.is_empty() {
        return Ok(0);
    }
    ensure!(tables.iter().any(|table| table[0] == "format"), Unusable::OtherDatabase);
    let rows = connection.script("SELECT CAST(version AS text) FROM reconcile.format").await?;
    supported(rows.first().map_or("", |row| &row[0]))
}

pub fn supported(version: &str) -> anyhow::Result<usize> {
    match version.parse() {
        Ok(version) if version > VERSION => bail!(Unusable::Newer(version)),
        Ok(version) => Ok(version),
        Err(_) => bail!(Unusable::DamagedTable("format".into())),
    }
}

/// Makes the SQLite file, for the owner's eyes only.
pub fn create_file(location: &Location) -> anyhow::Result<()> {
    let Some(file) = location.file() else { return Ok(()) };
    if let Location::Default(folder) = location {
        folder.create(&folder.0)?;
    }
    let file = File::options().append(true).create(true).mode(0o600).open(file)?;
    // One that was made with `touch` is open to all. One that was made for a group is left to it.
    let found = file.metadata()?;
    if found.is_file() && found.len() == 0 && found.permissions().mode() & 0o007 != 0 {
        file.set_permissions(Permissions::from_mode(0o600))?;
    }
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
