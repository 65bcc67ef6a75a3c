//! The values that a rollout is bringing, and what the portal asks for.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    model::{InstanceId, RunId},
    plan::FieldValue,
};

/// What a rollout knows about one value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Target {
    pub state: TargetState,
    /// When the state was set.
    pub since: Timestamp,
    /// Values that joined the rollout together have the same number.
    pub batch: u32,
    pub ask: Ask,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TargetState {
    /// It needs a canary.
    Untried,
    /// Only one instance needs it, and a canary has passed with another such value of its path and batch.
    Admitted,
    Proven,
    /// Its canary had no signal. It waits for a person.
    Unverified {
        canary: InstanceId,
        why: String,
    },
    /// Its canary had no signal, and the operator said to go on.
    Waived,
    Blocked(Block),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Block {
    Failure(InstanceId),
    Rollback(RunId),
}

/// How the portal asks for one value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ask {
    /// How many instances lack it, or have not been read.
    pub needed_by: usize,
    /// An instance was seen to lack it.
    pub is_seen: bool,
    /// A row gives it, with no need for the object, as a template has.
    pub is_in_row: bool,
}

/// What the portal asks of one service, whatever the run's selectors are.
#[derive(Clone, Default)]
pub struct Demand {
    pub values: BTreeMap<FieldValue, Ask>,
    pub coverage: Coverage,
    /// A moment before the portal was read. What has happened since is none of its business.
    pub read_at: Timestamp,
}

/// How much of a service a run has read.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub enum Coverage {
    /// The service has no rows, or some of them cannot be read.
    #[default]
    Partial,
    AllRows,
    AllObjects,
}

impl Target {
    pub fn is_shared(&self) -> bool {
        self.ask.needed_by > 1
    }

    /// Whether an instance can get it without being a canary.
    pub fn is_tried(&self) -> bool {
        match self.state {
            TargetState::Proven | TargetState::Waived => true,
            TargetState::Admitted => !self.is_shared(),
            _ => false,
        }
    }

    /// Whether a canary's verdict has yet to decide on it.
    pub(super) fn is_open(&self) -> bool {
        !self.is_tried() && self.block().is_none()
    }

    pub(super) fn with(&self, state: TargetState, since: Timestamp) -> Self {
        Self { state, since, batch: self.batch, ask: self.ask }
    }

    pub fn block(&self) -> Option<&Block> {
        match &self.state {
            TargetState::Blocked(block) => Some(block),
            _ => None,
        }
    }
}

impl Demand {
    /// Whether the target is known to be of no concern any more.
    pub fn has_withdrawn(&self, value: &FieldValue, target: &Target) -> bool {
        if target.since > self.read_at || self.coverage == Coverage::Partial {
            return false;
        }
        match self.values.get(value) {
            // It joined on behalf of instances that had not been read, and they all turn out to have it.
            Some(ask) => !target.ask.is_seen && ask.needed_by == 0,
            None if target.ask.is_in_row => true,
            // A run without cron's config file has no templates, and must not lift a block on their results.
            None => {
                let is_managed = value.path.is_in_spec() || self.values.keys().any(|other| other.path == value.path);
                self.coverage == Coverage::AllObjects && is_managed
            }
        }
    }
}
