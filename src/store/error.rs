//! What goes wrong with a store, and what the operator can do about it.

use std::fmt;

use super::{Location, schema::VERSION};
use crate::{
    model::{Diagnostic, redact::mask_text},
    portal::postgres,
};

/// The store was reached, and must not be used.
#[derive(Debug)]
pub enum Unusable {
    Newer(usize),
    PortalsFile,
    OtherDatabase,
    DamagedTable(String),
}

impl fmt::Display for Unusable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Newer(found) => {
                write!(f, "it has the newer format {found}, and this reconcile reads up to {VERSION}")
            }
            Self::PortalsFile => f.write_str("it is the portal's database, which reconcile never writes"),
            Self::OtherDatabase => f.write_str("it is some other database, with tables of its own"),
            Self::DamagedTable(table) => write!(f, "its table {table} is damaged"),
        }
    }
}

/// SQLite's `SQLITE_CORRUPT` and `SQLITE_NOTADB`, which are the low byte of its extended codes.
const DAMAGED_FILE: [u32; 2] = [11, 26];
const BUSY_FILE: u32 = 5;

pub fn explain(location: &Location, verb: &str, error: &anyhow::Error) -> Diagnostic {
    let subject = format!("cannot {verb} the state store {location}");
    if let Some(refusal) = error.downcast_ref().and_then(postgres::refusal) {
        return refusal.clone().about(subject);
    }
    let answer = error.downcast_ref().and_then(sqlx::Error::as_database_error);
    let cause = answer.map_or_else(|| error.root_cause().to_string(), |answer| answer.message().to_owned());
    let code = answer.and_then(|answer| answer.code()?.parse::<u32>().ok()).map_or(0, |code| code & 0xff);
    let hint = match (error.downcast_ref(), location) {
        (Some(Unusable::Newer(_)), _) => "upgrade reconcile",
        (Some(Unusable::PortalsFile | Unusable::OtherDatabase), _) => {
            "give the store a file of its own, with --state-url or --state-dir"
        }
        (Some(Unusable::DamagedTable(_)), _) => "restore the store from a backup",
        (None, Location::Postgres(_)) => {
            "check --state-url, that the database is up, and that its user may use the schema reconcile"
        }
        _ if DAMAGED_FILE.contains(&code) => {
            "restore the file from a backup; or move it away to start an empty store, without its runs and holds"
        }
        _ if code == BUSY_FILE => "another program has the file locked; try again when that has finished",
        (None, Location::Default(_)) => "check that folder's permissions and free space, or choose another --state-dir",
        (None, Location::Sqlite(_)) => "check the path in --state-url, and its folder's permissions and free space",
    };
    Diagnostic::new(mask_text(&cause)).about(subject).hint(hint)
}
