//! One read-only connection to PostgreSQL or SQLite.

use std::{
    fmt,
    path::{Path, PathBuf},
    time::Duration,
};

use secrecy::{ExposeSecret, SecretString};
use sqlx::{ConnectOptions, Executor, PgConnection, SqliteConnection, sqlite::SqliteConnectOptions};

use super::postgres::{self, Server};
use crate::model::{Diagnostic, redact::mask_text, text};

/// Where the database is. It displays without its password.
#[derive(Clone)]
pub enum Address {
    Postgres(Server),
    Sqlite(PathBuf),
}

impl Address {
    pub fn into_file(self) -> Option<PathBuf> {
        if let Self::Sqlite(path) = self { Some(path) } else { None }
    }

    /// The same for everybody who reads this portal.
    pub fn without_user(&self) -> String {
        match self {
            Self::Sqlite(_) => self.to_string(),
            Self::Postgres(target) => target.without_user(),
        }
    }

    /// `resolve` places a SQLite file's path.
    pub fn parse(url: &SecretString, resolve: impl Fn(&Path) -> PathBuf) -> Result<Self, Diagnostic> {
        let text = url.expose_secret().trim();
        let invalid = |why: &dyn fmt::Display| {
            Diagnostic::new(format!("the database URL is not valid: {why}")).hint(
                "write postgres://USER:PASSWORD@HOST:PORT/DATABASE, with / ? @ % & in the password percent-encoded, \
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
            _ if postgres::is_conninfo(text) => Server::parse(url).map(Self::Postgres),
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

pub enum DatabaseError {
    /// It may work on another try.
    Connection(String),
    /// The database said no.
    Refusal(String),
    /// The login failed, or the server is not to be trusted.
    Login(Diagnostic),
    Explained(Diagnostic),
}

impl From<sqlx::Error> for DatabaseError {
    fn from(error: sqlx::Error) -> Self {
        if let Some(diagnostic) = postgres::refusal(&error) {
            return Self::Login(diagnostic.clone());
        }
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

impl DatabaseError {
    pub fn explain(self, address: &Address) -> Diagnostic {
        let subject = format!("cannot read the portal database {address}");
        let (why, hint) = match self {
            Self::Login(diagnostic) => return diagnostic.about(subject),
            Self::Explained(diagnostic) => return diagnostic,
            Self::Connection(why) => (why, "check the host and port in the database URL, and that the server is up"),
            Self::Refusal(why) => (why, "check the database URL, and that its user may read the database"),
        };
        Diagnostic::new(why).about(subject).hint(hint)
    }
}

/// sqlx has no timeouts of its own.
pub async fn within<T>(
    timeout: Duration,
    work: impl Future<Output = Result<T, DatabaseError>>,
) -> Result<T, DatabaseError> {
    let late = || DatabaseError::Connection(format!("no answer within --request-timeout {}", text::duration(timeout)));
    tokio::time::timeout(timeout, work).await.map_err(|_| late())?
}

/// SQLite counts it in 31 bits of milliseconds.
pub const LONGEST_BUSY_TIMEOUT: Duration = Duration::from_millis(i32::MAX as u64);

/// A cell of a result. SQLite does not make sure that text is UTF-8.
pub type Cell<'a> = Option<&'a [u8]>;

pub enum Database {
    Postgres(PgConnection),
    Sqlite(SqliteConnection),
}

impl Database {
    pub async fn connect(address: &Address, timeout: Duration) -> Result<Self, DatabaseError> {
        Ok(match address {
            Address::Postgres(target) => Self::Postgres(target.connect().await?),
            Address::Sqlite(path) => {
                let options = SqliteConnectOptions::new()
                    .filename(path)
                    .read_only(true)
                    .busy_timeout(timeout.min(LONGEST_BUSY_TIMEOUT));
                let mut connection = options.row_buffer_size(1024).connect().await?;
                // Opening reads nothing, so a file that is no database would be blamed on a query.
                connection.execute("PRAGMA schema_version").await?;
                Self::Sqlite(connection)
            }
        })
    }
}
