//! Runs the queries in one read-only snapshot. On PostgreSQL that takes one round trip.

use std::sync::Arc;

use futures::TryStreamExt;
use serde_json::Value;
use sqlx::{AssertSqlSafe, Column, Either, Executor, PgConnection, Row as _, SqliteConnection, postgres::PgRow};

use super::{
    database::{Cell, Database, DatabaseError},
    query::{Query, QueryKind},
    rows,
};
use crate::model::{ControlPlaneRow, Row};

/// The portal at one moment.
#[derive(Default)]
pub struct Snapshot {
    pub control_planes: Vec<ControlPlaneRow>,
    /// In the order of their identities, as [`Row::find`] needs them.
    pub rows: Vec<Arc<Row>>,
    /// It comes from a standby, so it may be any age.
    pub is_from_standby: bool,
}

#[derive(Default)]
struct Collector {
    snapshot: Snapshot,
    instances: Option<rows::Builder>,
}

impl Collector {
    fn add(&mut self, query: &Query, cells: &[Cell]) {
        match query.kind {
            QueryKind::ControlPlanes => {
                self.snapshot.control_planes.extend(rows::control_plane(query.columns(), cells))
            }
            QueryKind::Instances => {
                self.instances.get_or_insert_with(|| rows::Builder::new(query.columns())).add(cells)
            }
        }
    }

    fn finish(self) -> Snapshot {
        let rows = self.instances.map(rows::Builder::finish).unwrap_or_default();
        log::debug!("portal: {} control planes, {} instances", self.snapshot.control_planes.len(), rows.len());
        Snapshot { rows, ..self.snapshot }
    }
}

/// With `names`, instances of other names are left out.
pub async fn read(
    database: &mut Database,
    queries: &mut [Query],
    names: Option<&[String]>,
) -> Result<Snapshot, DatabaseError> {
    match database {
        Database::Sqlite(connection) => read_sqlite(connection, queries, names).await,
        Database::Postgres(connection) => read_postgres(connection, queries, names).await,
    }
}

async fn read_sqlite(
    connection: &mut SqliteConnection,
    queries: &mut [Query],
    names: Option<&[String]>,
) -> Result<Snapshot, DatabaseError> {
    for query in queries.iter_mut().filter(|query| !query.is_described()) {
        let columns = column_names(&mut *connection, query.sql()).await.map_err(|failure| query.blame(failure))?;
        query.set_columns(columns)?;
    }
    let mut collector = Collector::default();
    connection.execute("BEGIN").await?;
    for query in queries {
        let names = names.filter(|_| query.kind == QueryKind::Instances).map(|names| Value::from(names).to_string());
        let statement = sqlx::query(AssertSqlSafe(query.for_sqlite(names.is_some())));
        let mut rows =
            names.into_iter().fold(statement, |statement, names| statement.bind(names)).fetch(&mut *connection);
        while let Some(row) = rows.try_next().await.map_err(|error| query.blame(error.into()))? {
            let cells = (0..row.len()).map(|index| row.try_get_unchecked(index)).collect::<Result<Vec<_>, _>>()?;
            collector.add(query, &cells);
        }
    }
    connection.execute("ROLLBACK").await?;
    Ok(collector.finish())
}

/// Describing the queries costs round trips, so it is done only where the batch cannot do without.
async fn read_postgres(
    connection: &mut PgConnection,
    queries: &mut [Query],
    names: Option<&[String]>,
) -> Result<Snapshot, DatabaseError> {
    // A query without a semicolon cannot end the statement that it is put in, and start one that writes.
    if queries.iter().all(|query| query.is_described() || !query.sql().contains(';')) {
        match run_batch(connection, queries, names).await {
            Err((_, DatabaseError::Refusal(_))) => connection.execute("ROLLBACK").await?,
            result => return result.map_err(|(_, failure)| failure),
        };
    }
    // In a transaction, a pooler keeps to one server connection.
    connection.execute("BEGIN READ ONLY").await?;
    for query in queries.iter_mut() {
        let columns = column_names(&mut *connection, query.sql()).await.map_err(|failure| query.blame(failure))?;
        query.set_columns(columns)?;
        // PostgreSQL prepares one statement only, so this proves that the query stays inside it.
        column_names(&mut *connection, &query.for_postgres(names)).await.map_err(|failure| query.blame(failure))?;
    }
    connection.execute("ROLLBACK").await?;
    run_batch(connection, queries, names).await.map_err(|(culprit, failure)| match culprit {
        Some(place) => queries[place].blame(failure),
        None => failure,
    })
}

/// The error comes with the place of the query that was running.
async fn run_batch(
    connection: &mut PgConnection,
    queries: &mut [Query],
    names: Option<&[String]>,
) -> Result<Snapshot, (Option<usize>, DatabaseError)> {
    let opening = ["BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", "SELECT pg_is_in_recovery()"];
    let selects: Vec<_> = queries.iter().map(|query| query.for_postgres(names)).collect();
    let batch = format!("{};\n{};\nROLLBACK", opening.join(";\n"), selects.join(";\n"));
    let mut results = connection.fetch_many(AssertSqlSafe(batch));
    let mut collector = Collector::default();
    let (mut statement, mut is_first_row) = (0_usize, true);
    loop {
        let place = statement.checked_sub(opening.len()).filter(|place| *place < queries.len());
        let failed = |error: sqlx::Error| (place, error.into());
        match (results.try_next().await.map_err(failed)?, place) {
            (None, _) => return Ok(collector.finish()),
            (Some(Either::Left(_)), _) => (statement, is_first_row) = (statement + 1, true),
            (Some(Either::Right(row)), None) => collector.snapshot.is_from_standby = row.try_get(0).map_err(failed)?,
            (Some(Either::Right(row)), Some(place)) => {
                let query = &mut queries[place];
                if std::mem::take(&mut is_first_row) {
                    let columns = row.columns()[1..].iter().map(|column| column.name().to_owned()).collect();
                    query.set_columns(columns).map_err(|failure| (None, failure))?;
                }
                add_row(&mut collector, query, &row).map_err(failed)?;
            }
        }
    }
}

fn add_row(collector: &mut Collector, query: &Query, row: &PgRow) -> Result<(), sqlx::Error> {
    let texts = (0..row.len()).map(|index| text_of(row, index)).collect::<Result<Vec<_>, _>>()?;
    // The first column tells a row from the empty one that only carries the names of the columns.
    if let [Some(_), texts @ ..] = &texts[..] {
        collector.add(query, &texts.iter().map(|text| text.as_deref().map(str::as_bytes)).collect::<Vec<_>>());
    }
    Ok(())
}

/// What `CAST(... AS text)` gives. For two types, that is not how PostgreSQL sends them.
fn text_of(row: &PgRow, index: usize) -> Result<Option<std::borrow::Cow<'_, str>>, sqlx::Error> {
    const BOOLEAN: u32 = 16;
    const INET: u32 = 869;
    let Some(text) = row.try_get_unchecked::<Option<&str>, _>(index)? else { return Ok(None) };
    Ok(Some(match row.column(index).type_info().oid().map(|oid| oid.0) {
        Some(BOOLEAN) => if text == "t" { "true" } else { "false" }.into(),
        Some(INET) if !text.contains('/') => format!("{text}/{}", if text.contains(':') { 128 } else { 32 }).into(),
        _ => text.into(),
    }))
}

/// The statement is not run.
async fn column_names<'c>(connection: impl Executor<'c>, sql: &str) -> Result<Vec<String>, DatabaseError> {
    use sqlx::{SqlSafeStr, Statement};
    let statement = connection.prepare(AssertSqlSafe(sql).into_sql_str()).await?;
    Ok(statement.columns().iter().map(|column| column.name().to_owned()).collect())
}
