//! The journal's records. Later releases must be able to read all that this one writes.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    model::{
        Change, Column, Diagnostic, FieldPath, HealthLabel, InstanceId, LastSet, Outcome, Row, RunId, ServiceName,
        State,
    },
    plan::FieldValue,
};

#[derive(Clone, Serialize, Deserialize)]
pub struct RunHeader {
    pub id: RunId,
    pub started: Timestamp,
    /// `user@host`.
    pub who: String,
    pub command: RunKind,
    /// The run that a rollback undoes; with `--since`, the first of them.
    pub undoes: Option<RunId>,
    pub portal: String,
    /// What `--retry-failed` dismissed.
    #[serde(default)]
    pub dismissed: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RunKind {
    Apply,
    Rollback,
    ForceDelete,
}

/// A change that a run was approved to make. force-delete's are empty.
#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    pub instance: InstanceId,
    pub service: ServiceName,
    #[serde(default)]
    pub organization: Option<String>,
    pub uid: String,
    pub change: Change,
    /// The new values as the portal spelt them, which is how a rollback must block them.
    #[serde(default)]
    pub values: Vec<FieldValue>,
    /// Who had last set each field.
    #[serde(default)]
    pub last_set: Vec<(FieldPath, LastSet)>,
}

/// What selectors can know of an entry.
#[derive(Serialize, Deserialize)]
pub struct EntrySubject(InstanceId, ServiceName, Option<String>);

/// What became of an entry. It is stored as its name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EntryResult {
    /// Its write was never begun.
    NotStarted,
    /// By force-delete.
    Deleted,
    #[serde(untagged)]
    State(State),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Ending {
    pub result: EntryResult,
    pub reason: Option<String>,
    pub health: Option<HealthLabel>,
    /// False only if the change is known not to have been written.
    pub written: bool,
    /// What the server made of the write, where that is not exactly the approved change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub served: Option<Change>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Footer {
    pub time: Timestamp,
    /// How many instances had each result, so that a list of runs need not read their entries.
    pub results: BTreeMap<EntryResult, usize>,
    /// It changed a field, or may have.
    #[serde(default)]
    pub has_written: bool,
}

/// A run as a list shows it.
pub struct Listed {
    pub header: RunHeader,
    /// `None` while it is running, and if it was killed.
    pub finished: Option<Timestamp>,
    pub results: BTreeMap<EntryResult, usize>,
}

pub struct Run {
    pub listed: Listed,
    /// Each change is as the server made it.
    pub entries: Vec<(Entry, Ending)>,
    /// Says so if entries of a format 1 journal have been lost.
    pub damage: Option<Diagnostic>,
}

impl RunHeader {
    pub fn can_be_undone(&self) -> bool {
        self.command != RunKind::ForceDelete
    }
}

impl RunKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Apply => "apply",
            Self::Rollback => "rollback",
            Self::ForceDelete => "force-delete",
        }
    }
}

impl EntryResult {
    pub fn name(self) -> &'static str {
        match self {
            Self::NotStarted => "not_started",
            Self::Deleted => "deleted",
            Self::State(state) => state.name(),
        }
    }
}

impl Entry {
    /// With an empty change.
    pub fn new(id: &InstanceId, row: &Row, uid: &str) -> Self {
        Self {
            instance: id.clone(),
            service: row.service().into(),
            organization: row.get(Column::Organization).map(str::to_owned),
            uid: uid.to_owned(),
            change: Change::default(),
            values: Vec::new(),
            last_set: Vec::new(),
        }
    }

    pub fn subject(&self) -> EntrySubject {
        // It is indexed, and PostgreSQL refuses a key of more than 2,704 bytes.
        let organization = self.organization.as_ref().map(|name| name.chars().take(255).collect());
        EntrySubject(self.instance.clone(), self.service.clone(), organization)
    }
}

impl EntrySubject {
    /// A stand-in for the instance's row, which may have gone.
    pub fn row(self) -> Row {
        let Self(id, service, organization) = self;
        let cells = [(Column::Service, Some(&*service)), (Column::Organization, organization.as_deref())];
        let cells = cells.into_iter().filter_map(|(column, text)| Some((Arc::from(column.name()), Arc::from(text?))));
        Row { cells: cells.collect(), ..Row::unlisted(id) }
    }
}

impl Ending {
    pub fn new(result: EntryResult, reason: Option<String>, written: bool) -> Self {
        Self { result, reason, health: None, written, served: None }
    }

    /// Stored just before a write. It stands if the run is killed.
    pub fn started() -> Self {
        let reason = "no result was recorded, so it may have been written";
        Self::new(EntryResult::State(State::Unknown), Some(reason.into()), true)
    }

    /// Whether its write may still be under way, if its run is alive.
    pub fn is_open(&self) -> bool {
        self.written && self.result == EntryResult::State(State::Unknown)
    }

    pub fn not_started() -> Self {
        Self::new(EntryResult::NotStarted, None, false)
    }

    pub fn of(outcome: &Outcome, served: Option<Change>) -> Self {
        let reason = outcome.reason.as_ref().map(|reason| reason.message.clone());
        let health = outcome.health.filter(|_| outcome.is_written);
        Self { health, served, ..Self::new(EntryResult::State(outcome.state), reason, outcome.is_written) }
    }
}

impl Run {
    pub fn new(header: RunHeader, finished: Option<Timestamp>, mut entries: Vec<(Entry, Ending)>) -> Self {
        for (entry, ending) in &mut entries {
            if let Some(served) = ending.served.take() {
                entry.change = served;
            }
        }
        let results = tally(entries.iter().map(|(_, ending)| ending.result));
        Self { listed: Listed { header, finished, results }, entries, damage: None }
    }

    /// The changes that were written, or may have been.
    pub fn possibly_written(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|(entry, ending)| ending.written && !entry.change.is_empty()).map(|(entry, _)| entry)
    }
}

pub fn tally(results: impl Iterator<Item = EntryResult>) -> BTreeMap<EntryResult, usize> {
    let mut counts = BTreeMap::new();
    for result in results {
        *counts.entry(result).or_default() += 1;
    }
    counts
}
