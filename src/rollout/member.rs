//! An instance that a rollout has written.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    health::Baseline,
    model::{FieldPath, RunId, SecretStamp},
    plan::FieldValue,
};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub state: MemberState,
    /// A failure that it has not made good. It outlasts a correction, and only a pass or
    /// `--retry-failed` clears it.
    pub failure: Option<Failure>,
    pub write: Write,
    /// The run that decides on it while it is pending, for as long as that run lives.
    pub watcher: RunId,
    /// Set until the write is known to have landed.
    pub unconfirmed: Option<Unconfirmed>,
    /// When that became known. A look from before may well have missed the write.
    pub confirmed_at: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MemberState {
    Pending {
        /// `--timeout` counts from here.
        since: Timestamp,
        /// What was wrong when it was last seen.
        trouble: Option<String>,
        /// How often it has turned unhealthy after a pass.
        relapses: u32,
    },
    Passed {
        /// False if it had no signal, and the operator let that count.
        is_verified: bool,
        /// Its pods' restarts so far. One more is a relapse.
        restarts: u32,
        relapses: u32,
    },
    /// It cannot be judged, so it proves nothing and holds up nothing.
    Settled(Settled),
    Failed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Settled {
    /// Suspended, or pinned to an image.
    Dormant,
    UnhealthyBefore,
    Unverified(String),
    NotAwaited,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    /// Already redacted.
    pub cause: String,
    pub at: Timestamp,
    /// The service is halted for as long as any member has such a failure.
    pub halts: bool,
}

/// The member's last write.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Write {
    pub run: RunId,
    /// Also tells this write from a later one, so that a late verdict cannot be applied to that.
    pub at: Timestamp,
    pub uid: String,
    pub role: Role,
    /// The values that take effect on it, and that it proves if it passes.
    pub values: Vec<FieldValue>,
    /// The server's own spellings of those.
    pub served: Vec<FieldValue>,
    pub secrets: Vec<SecretStamp>,
    pub changes_version: bool,
    pub was_unhealthy: bool,
    /// Other instances were waiting for values at these paths.
    pub has_followers: bool,
    pub stage: Option<String>,
    /// The rollout's batch at the time. Waves count the members of the current one.
    pub batch: u32,
    pub baseline: Baseline,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// The first to get a value. Nothing else is written until it has passed.
    Canary,
    Wave,
    /// An unhealthy instance that is being rolled back. Nothing waits for it.
    Rescue,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Unconfirmed {
    /// The object's generation before the write.
    pub generation: Option<i64>,
    /// What to go back to if the write never lands.
    pub previous: Option<Box<Member>>,
}

impl MemberState {
    pub fn pending(since: Timestamp) -> Self {
        Self::Pending { since, trouble: None, relapses: 0 }
    }
}

impl Member {
    pub fn is_pending(&self) -> bool {
        matches!(self.state, MemberState::Pending { .. })
    }

    /// It had passed, has turned unhealthy since, and has not passed again.
    pub fn has_relapsed(&self) -> bool {
        matches!(self.state, MemberState::Pending { relapses: 1.., .. })
    }

    pub fn trouble(&self) -> Option<&str> {
        match &self.state {
            MemberState::Pending { trouble, .. } => trouble.as_deref(),
            _ => None,
        }
    }

    pub fn halts(&self) -> bool {
        self.failure.as_ref().is_some_and(|failure| failure.halts)
    }

    /// Whether its failure is the change's doing, and so counts against `--max-failures`.
    pub fn counts_as_failure(&self) -> bool {
        self.failure.is_some() && !self.write.was_unhealthy
    }

    /// Why it could not be verified, if it is a canary that others wait for on that account.
    pub fn unverified_canary(&self) -> Option<&str> {
        match &self.state {
            MemberState::Settled(Settled::Unverified(why)) if self.write.role == Role::Canary => Some(why),
            _ => None,
        }
    }

    /// Whether a look at it could change its state.
    pub fn is_watched(&self) -> bool {
        !matches!(self.state, MemberState::Settled(_))
            || self.unverified_canary().is_some()
            || self.unconfirmed.is_some()
    }

    /// Whether a run with another state store must learn of it.
    pub fn needs_annotation(&self) -> bool {
        let is_awaited_by_others = self.write.role == Role::Canary && self.write.has_followers;
        match &self.state {
            _ if self.failure.is_some() => true,
            MemberState::Pending { .. } => is_awaited_by_others || !self.write.baseline.is_blind(),
            _ => is_awaited_by_others && self.unverified_canary().is_some(),
        }
    }

    pub fn paths(&self) -> Vec<FieldPath> {
        self.write.values.iter().map(|value| value.path.clone()).collect()
    }
}
