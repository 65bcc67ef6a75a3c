//! The journal's format. Later releases must be able to read every line that this one writes.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::{Change, HealthLabel, InstanceId, Outcome, State};

pub const VERSION: u32 = 1;

/// The first line.
#[derive(Clone, Serialize, Deserialize)]
pub struct Header {
    pub(super) version: u32,
    pub id: String,
    pub started: Timestamp,
    /// `user@host`.
    pub who: String,
    pub command: RunKind,
    /// The run that a rollback undoes.
    pub undoes: Option<String>,
    pub portal: String,
    /// How many `approved` lines follow.
    pub instances: usize,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RunKind {
    Apply,
    Rollback,
    ForceDelete,
}

/// Each later line. `index` counts the `approved` lines from zero.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Record {
    Approved(Approved),
    /// What the server made of a write, where that is not exactly the approved change.
    Served {
        index: usize,
        change: Change,
    },
    /// A later one replaces an earlier one.
    Ended {
        index: usize,
        ending: Ending,
    },
    Finished(Footer),
}

/// An object that the run may write. With an empty change, that is its rollout mark, or its deletion.
#[derive(Serialize, Deserialize)]
pub struct Approved {
    pub instance: InstanceId,
    pub service: String,
    pub uid: String,
    pub change: Change,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Ending {
    /// An instance's state, or `deleted`.
    pub result: String,
    pub reason: Option<String>,
    pub health: Option<HealthLabel>,
    /// False only if the change is known not to have been written.
    pub written: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Footer {
    pub time: Timestamp,
    /// How many instances had each result, so that a list of runs need not read every line.
    pub results: BTreeMap<String, usize>,
}

impl Header {
    pub fn new(id: String, who: String, command: RunKind, undoes: Option<String>, portal: String) -> Self {
        Self { version: VERSION, id, started: Timestamp::now(), who, command, undoes, portal, instances: 0 }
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

impl Ending {
    pub fn of(outcome: &Outcome) -> Self {
        Self {
            result: outcome.state.name().into(),
            reason: outcome.reason.as_ref().map(|reason| reason.message.clone()),
            health: outcome.health.filter(|_| outcome.is_written),
            written: outcome.is_written,
        }
    }
}

/// The time in UTC, and digits that tell runs of one second apart.
pub fn new_run_id() -> String {
    format!("{}-{:06x}", Timestamp::now().strftime("%Y%m%d-%H%M%S"), fastrand::u32(..1 << 24))
}

pub(super) fn tally<'a>(endings: impl Iterator<Item = Option<&'a str>>) -> BTreeMap<String, usize> {
    let mut results = BTreeMap::new();
    for result in endings {
        *results.entry(result.unwrap_or(State::Unknown.name()).to_owned()).or_default() += 1;
    }
    results
}
