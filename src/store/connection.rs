//! One code path to SQLite and PostgreSQL.

use std::{io::ErrorKind, time::Duration};

use anyhow::ensure;
use sqlx::{AssertSqlSafe, ConnectOptions, PgConnection, Row, SqliteConnection, sqlite::SqliteConnectOptions};

use super::Location;
use crate::portal::LONGEST_BUSY_TIMEOUT;

#[derive(Clone)]
pub enum Param {
    Text(String),
    Number(i64),
}

impl From<String> for Param {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<&str> for Param {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<i64> for Param {
    fn from(number: i64) -> Self {
        Self::Number(number)
    }
}

/// The columns of a row, which must all be text. NULL is empty.
pub type TextRow = Vec<String>;

pub enum Connection {
    Postgres(Box<PgConnection>),
    Sqlite(SqliteConnection),
}

impl Connection {
    /// `None` for a SQLite file that does not exist.
    pub async fn open(location: &Location, timeout: Duration) -> anyhow::Result<Option<Self>> {
        let file = match location {
            Location::Postgres(target) => return Ok(Some(Self::Postgres(target.connect().await?.into()))),
            _ => location.file().unwrap_or_default(),
        };
        match file.metadata() {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(None),
            found => ensure!(found?.is_file(), "it is not a regular file"),
        }
        // Pruned runs hold secrets, which must not stay behind in free pages.
        let options = SqliteConnectOptions::new().filename(file).busy_timeout(timeout.min(LONGEST_BUSY_TIMEOUT));
        let options = options.pragma("secure_delete", "ON");
        Ok(Some(Self::Sqlite(options.row_buffer_size(1024).connect().await?)))
    }

    pub fn is_postgres(&self) -> bool {
        matches!(self, Self::Postgres(_))
    }

    /// Runs statements that have no parameters, in one round trip.
    pub async fn script(&mut self, sql: &str) -> sqlx::Result<Vec<TextRow>> {
        match self {
            Self::Postgres(connection) => {
                text_rows(sqlx::raw_sql(AssertSqlSafe(sql)).fetch_all(&mut **connection).await?)
            }
            Self::Sqlite(connection) => text_rows(sqlx::raw_sql(for_sqlite(sql)).fetch_all(connection).await?),
        }
    }

    /// The statement is unnamed, and must be inside a transaction, so that it works behind a pooler.
    pub async fn query(&mut self, sql: &str, params: Vec<Param>) -> sqlx::Result<Vec<TextRow>> {
        macro_rules! fetch {
            ($sql:expr, $connection:expr) => {{
                let mut query = sqlx::query($sql).persistent(false);
                for param in params {
                    query = match param {
                        Param::Text(text) => query.bind(text),
                        Param::Number(number) => query.bind(number),
                    };
                }
                text_rows(query.fetch_all($connection).await?)
            }};
        }
        match self {
            Self::Postgres(connection) => fetch!(AssertSqlSafe(sql), &mut **connection),
            // SQLite looks named parameters up one by one, which is slow in a large insert.
            Self::Sqlite(connection) => fetch!(for_sqlite(&sql.replace('$', "?")), connection),
        }
    }

    /// Runs `head (row), (row), ... tail` for all the rows, in as few statements as the databases allow.
    pub async fn for_rows(&mut self, head: &str, tail: &str, rows: Vec<Vec<Param>>) -> sqlx::Result<Vec<TextRow>> {
        const ROWS_AT_A_TIME: usize = 200;
        let mut result = Vec::new();
        let mut rows = rows.into_iter().peekable();
        while rows.peek().is_some() {
            let (mut tuples, mut params) = (Vec::new(), Vec::new());
            for row in rows.by_ref().take(ROWS_AT_A_TIME) {
                let places: Vec<_> = (1..=row.len()).map(|column| format!("${}", params.len() + column)).collect();
                tuples.push(format!("({})", places.join(",")));
                params.extend(row);
            }
            result.extend(self.query(&format!("{head} {} {tail}", tuples.join(",")), params).await?);
        }
        Ok(result)
    }
}

fn for_sqlite(sql: &str) -> AssertSqlSafe<String> {
    AssertSqlSafe(sql.replace("reconcile.", ""))
}

fn text_rows<R: Row>(rows: Vec<R>) -> sqlx::Result<Vec<TextRow>>
where
    usize: sqlx::ColumnIndex<R>,
    for<'r> String: sqlx::Decode<'r, R::Database>,
{
    let cell = |row: &R, column| Ok(row.try_get_unchecked::<Option<String>, _>(column)?.unwrap_or_default());
    rows.iter().map(|row| (0..row.len()).map(|column| cell(row, column)).collect()).collect()
}
