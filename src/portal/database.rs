//! One read-only connection to PostgreSQL or SQLite.

use std::{
    fmt,
    path::{Path, PathBuf},
    time::Duration,
};

use futures::TryStreamExt;
use secrecy::{ExposeSecret, SecretString};
use sqlx::{
    AssertSqlSafe, Column, ConnectOptions, Executor, PgConnection, Row, SqlSafeStr, SqliteConnection, Statement,
    sqlite::SqliteConnectOptions,
};

use super::postgres::Target;
use crate::model::{Diagnostic, redact::mask_text, text};

/// Where the database is. It displays without its password.
#[derive(Clone)]
pub enum Address {
    Postgres(Target),
    Sqlite(PathBuf),
}

impl Address {
    pub fn into_file(self) -> Option<PathBuf> {
        if let Self::Sqlite(path) = self { Some(path) } else { None }
    }

    /// `resolve` places a SQLite file's path.
    pub fn parse(url: &SecretString, resolve: impl Fn(&Path) -> PathBuf) -> Result<Self, Diagnostic> {
        let text = url.expose_secret().trim();
        let invalid = |why: &dyn fmt::Display| {
            Diagnostic::new(format!("the database URL is not valid: {why}")).hint(
                "write postgres://USER:PASSWORD@HOST:PORT/DATABASE, with / ? # @ in the password percent-encoded, \
                 or sqlite:PATH",
            )
        };
        match text.split_once(':') {
            Some(("sqlite", _)) => {
                let options: SqliteConnectOptions = text.parse().map_err(|error| invalid(&error))?;
                let path = resolve(options.get_filename());
                // Two spellings of one file must lead to the same locks.
                path.canonicalize().map(Self::Sqlite).map_err(|error| {
                    Diagnostic::new(format!("cannot open the portal database {}: {error}", path.display()))
                        .hint("check the path after sqlite: in the database URL")
                })
            }
            Some(("postgres" | "postgresql", _)) => Target::parse(url).map(Self::Postgres),
            _ => Err(invalid(&"it starts with neither postgres:// nor sqlite:")),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(path) => write!(f, "sqlite:{}", path.display()),
            Self::Postgres(target) => target.fmt(f),
        }
    }
}

pub enum Failure {
    /// It may work on another try.
    Connection(String),
    /// The database said no.
    Refusal(String),
    Explained(Diagnostic),
}

impl From<sqlx::Error> for Failure {
    fn from(error: sqlx::Error) -> Self {
        match &error {
            // These SQLSTATE classes are a lost connection, too many of them, and a shutdown.
            sqlx::Error::Database(refusal) => match refusal.code() {
                Some(code) if code.len() == 5 && ["08", "53", "57P"].iter().any(|class| code.starts_with(class)) => {
                    Self::Connection(refusal.message().into())
                }
                _ => Self::Refusal(mask_text(refusal.message())),
            },
            sqlx::Error::Io(cause) => Self::Connection(cause.to_string()),
            _ => Self::Refusal(error.to_string()),
        }
    }
}

impl Failure {
    pub fn explain(self, address: &Address) -> Diagnostic {
        let (why, hint) = match self {
            Self::Explained(diagnostic) => return diagnostic,
            Self::Connection(why) => (why, "check the host and port in the database URL, and that the server is up"),
            Self::Refusal(why) => (why, "check the database URL, and that its user may read the database"),
        };
        Diagnostic::new(format!("cannot read the portal database {address}: {why}")).hint(hint)
    }
}

/// sqlx has no timeouts of its own.
pub async fn within<T>(timeout: Duration, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    let late = || Failure::Connection(format!("no answer within --request-timeout {}", text::duration(timeout)));
    tokio::time::timeout(timeout, work).await.map_err(|_| late())?
}

/// A cell of a result. SQLite does not make sure that text is UTF-8.
pub type Cell<'a> = Option<&'a [u8]>;

pub enum Database {
    Postgres(PgConnection),
    Sqlite(SqliteConnection),
}

/// The same code for both drivers; sqlx's own `Any` driver cannot describe a jsonb column.
macro_rules! either {
    ($database:expr, $connection:ident => $body:expr) => {
        match $database {
            Database::Postgres($connection) => $body,
            Database::Sqlite($connection) => $body,
        }
    };
}

impl Database {
    pub async fn connect(address: &Address, timeout: Duration) -> Result<Self, Failure> {
        Ok(match address {
            Address::Postgres(target) => Self::Postgres(target.connect().await?),
            Address::Sqlite(path) => {
                let options = SqliteConnectOptions::new().filename(path).read_only(true).busy_timeout(timeout);
                let mut connection = options.row_buffer_size(1024).connect().await?;
                // Opening reads nothing, so a file that is no database would be blamed on a query.
                connection.execute("PRAGMA schema_version").await?;
                Self::Sqlite(connection)
            }
        })
    }

    pub fn is_postgres(&self) -> bool {
        matches!(self, Self::Postgres(_))
    }

    /// Starts the snapshot that both queries see.
    pub async fn begin(&mut self) -> Result<(), Failure> {
        let sql = if self.is_postgres() { "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY" } else { "BEGIN" };
        either!(self, connection => _ = connection.execute(sql).await?);
        Ok(())
    }

    pub async fn end(&mut self) -> Result<(), Failure> {
        either!(self, connection => _ = connection.execute("ROLLBACK").await?);
        Ok(())
    }

    /// The names of a statement's columns. The statement is not run.
    pub async fn columns(&mut self, sql: &str) -> Result<Vec<String>, Failure> {
        let sql = AssertSqlSafe(sql).into_sql_str();
        Ok(either!(self, connection => {
            connection.prepare(sql).await?.columns().iter().map(|column| column.name().to_owned()).collect()
        }))
    }

    /// Runs a query whose columns are all text, with at most one parameter.
    pub async fn fetch(
        &mut self,
        sql: &str,
        parameter: Option<&str>,
        mut each: impl FnMut(&[Cell]),
    ) -> Result<(), Failure> {
        either!(self, connection => {
            let query = parameter.into_iter().fold(sqlx::query(AssertSqlSafe(sql)), |query, text| query.bind(text));
            let mut rows = query.fetch(connection);
            while let Some(row) = rows.try_next().await? {
                each(&(0..row.len()).map(|index| row.try_get_unchecked(index)).collect::<Result<Vec<_>, _>>()?);
            }
        });
        Ok(())
    }
}
