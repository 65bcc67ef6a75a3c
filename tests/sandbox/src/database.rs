//! A connection to a database of one test's own.

use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use sqlx::sqlite::{SqliteConnectOptions, SqliteSynchronous};
use sqlx::{AssertSqlSafe, Connection, PgConnection, Row, SqliteConnection, raw_sql};

use crate::runtime::{block_on, lock};
use crate::servers::postgres::Postgres;

/// The database behind a portal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Database {
    Sqlite,
    Postgres,
}

impl Database {
    pub const BOTH: [Self; 2] = [Self::Sqlite, Self::Postgres];
}

pub(crate) struct Session {
    pub(crate) url: String,
    driver: Mutex<Driver>,
}

enum Driver {
    Sqlite(SqliteConnection),
    Postgres { connection: PgConnection, database: String },
}

impl Session {
    pub(crate) fn create(database: Database, folder: &Path) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let (url, driver) = match database {
            Database::Sqlite => {
                let file = folder.join("portal.db");
                let options = SqliteConnectOptions::new()
                    .filename(&file)
                    .create_if_missing(true)
                    .synchronous(SqliteSynchronous::Off);
                let connection = block_on(SqliteConnection::connect_with(&options)).unwrap();
                (format!("sqlite:{}", file.display()), Driver::Sqlite(connection))
            }
            Database::Postgres => {
                let database = format!("portal_{}", COUNT.fetch_add(1, Ordering::Relaxed));
                administer(format!("CREATE DATABASE {database} TEMPLATE template0")).unwrap();
                let url = Postgres::shared().url(&database);
                let connection = block_on(PgConnection::connect(&url)).unwrap();
                (url, Driver::Postgres { connection, database })
            }
        };
        Self { url, driver: Mutex::new(driver) }
    }

    #[track_caller]
    pub(crate) fn run(&self, sql: &str) -> Vec<Vec<Option<String>>> {
        // Unprepared statements return text from both databases, whatever the column's type.
        macro_rules! fetch_text {
            ($connection:expr) => {
                block_on(raw_sql(AssertSqlSafe(sql)).fetch_all($connection)).map(|rows| {
                    rows.iter().map(|row| (0..row.len()).map(|column| row.get_unchecked(column)).collect()).collect()
                })
            };
        }
        let rows = match &mut *lock(&self.driver) {
            Driver::Sqlite(connection) => fetch_text!(connection),
            Driver::Postgres { connection, .. } => fetch_text!(connection),
        };
        match rows {
            Ok(rows) => rows,
            Err(error) => panic!("{error} in: {sql:.500}"),
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if let Driver::Postgres { database, .. } = &*lock(&self.driver) {
            let _ = administer(format!("DROP DATABASE {database} WITH (FORCE)"));
        }
    }
}

fn administer(sql: String) -> sqlx::Result<()> {
    let url = Postgres::shared().url("postgres");
    block_on(async {
        let mut connection = PgConnection::connect(&url).await?;
        raw_sql(AssertSqlSafe(sql)).execute(&mut connection).await?;
        connection.close().await
    })
}

/// `text` as an SQL literal.
pub fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}
