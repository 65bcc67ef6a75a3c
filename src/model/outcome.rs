use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Change, Diagnostic, FieldPath, HealthLabel, LastSet, Row};

/// How a note starts that repeats a warning from the server.
pub const WARNING_NOTE: &str = "the server warns: ";

/// The exit codes, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Fine = 0,
    Pending = 1,
    NotStarted = 2,
    Trouble = 3,
    Interrupted = 130,
}

/// Where an instance stands. When several fit, the first one counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Held,
    Unknown,
    Missing,
    Stuck,
    Deleting,
    Refused,
    Failed,
    Busy,
    Halted,
    Stale,
    Applied,
    Scheduled,
    Drifted,
    InSync,
    Unmanaged,
}

impl State {
    pub const ALL: [Self; 15] = [
        Self::Held,
        Self::Unknown,
        Self::Missing,
        Self::Stuck,
        Self::Deleting,
        Self::Refused,
        Self::Failed,
        Self::Busy,
        Self::Halted,
        Self::Stale,
        Self::Applied,
        Self::Scheduled,
        Self::Drifted,
        Self::InSync,
        Self::Unmanaged,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Held => "held",
            Self::Unknown => "unknown",
            Self::Missing => "missing",
            Self::Stuck => "stuck",
            Self::Deleting => "deleting",
            Self::Refused => "refused",
            Self::Failed => "failed",
            Self::Busy => "busy",
            Self::Halted => "halted",
            Self::Stale => "stale",
            Self::Applied => "applied",
            Self::Scheduled => "scheduled",
            Self::Drifted => "drifted",
            Self::InSync => "in_sync",
            Self::Unmanaged => "unmanaged",
        }
    }

    pub fn exit(self) -> Exit {
        match self {
            Self::Held | Self::Deleting | Self::Applied | Self::Scheduled | Self::InSync | Self::Unmanaged => {
                Exit::Fine
            }
            Self::Busy | Self::Stale | Self::Drifted => Exit::Pending,
            Self::Unknown | Self::Missing | Self::Stuck | Self::Refused | Self::Failed | Self::Halted => Exit::Trouble,
        }
    }
}

/// All that a run has to say about one instance.
#[derive(Clone)]
pub struct Outcome {
    pub row: Arc<Row>,
    pub state: State,
    pub reason: Option<Diagnostic>,
    pub health: Option<HealthLabel>,
    /// What was wrong when its health was read, redacted. See `health_reason`.
    pub health_cause: Option<Box<str>>,
    pub change: Change,
    /// This run wrote the change, or cannot rule that out.
    pub is_written: bool,
    /// What the operator should know and the changed fields do not show.
    pub notes: Vec<String>,
    /// False if the change should have had a dry run, and its server cannot give one.
    pub is_validated: bool,
    /// The live value at the first of its profile's version paths.
    pub version: Option<Box<str>>,
    /// The earliest time at which its stage and its window let it be written.
    pub not_before: Option<Timestamp>,
    /// Who last set each of the changed fields, where the object says so.
    pub last_set: Box<[(FieldPath, LastSet)]>,
}

impl Outcome {
    pub fn new(row: Arc<Row>, state: State, reason: impl Into<Option<Diagnostic>>) -> Self {
        let reason = reason.into();
        Self {
            row,
            state,
            reason,
            health: None,
            health_cause: None,
            change: Change::default(),
            is_written: false,
            notes: Vec::new(),
            is_validated: true,
            version: None,
            not_before: None,
            last_set: Box::default(),
        }
    }

    pub fn set(&mut self, state: State, reason: impl Into<Option<Diagnostic>>) {
        (self.state, self.reason) = (state, reason.into());
    }

    /// The health of one that is being deleted, or is not the portal's, is nobody's concern.
    pub fn should_be_running(&self) -> bool {
        !matches!(self.state, State::Deleting | State::Stuck | State::Unmanaged)
    }

    pub fn is_unhealthy(&self) -> bool {
        self.should_be_running() && matches!(self.health, Some(HealthLabel::NotReady | HealthLabel::Failed))
    }

    /// Why it is not healthy, unless it has passed since that was read.
    pub fn health_reason(&self) -> Option<&str> {
        let is_current =
            matches!(self.health, Some(HealthLabel::NotReady | HealthLabel::Failed | HealthLabel::Updating));
        self.health_cause.as_deref().filter(|_| is_current)
    }

    /// Whether `--yes` leaves its change alone, as it does over `--max-changes` or behind an unverified canary.
    pub fn awaits_approval(&self) -> bool {
        self.state == State::Drifted && self.reason.is_some()
    }

    pub fn needs_person(&self) -> bool {
        self.state.exit() == Exit::Trouble || self.awaits_approval()
    }

    pub fn needs_attention(&self) -> bool {
        self.needs_person() || self.is_unhealthy()
    }
}
