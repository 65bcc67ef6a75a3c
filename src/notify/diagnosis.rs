//! Which outcomes are trouble, and of what kind.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Findings;
use crate::{
    model::{Digest, HealthLabel, Outcome, State},
    rollout::{Rollout, TargetState},
};

const PATIENCE: Duration = Duration::from_secs(15 * 60);
pub const DAY: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TroubleKind {
    OverLimit,
    Unverified,
    /// No instance of a control plane can be read.
    Unreachable,
    Unknown,
    Missing,
    Stuck,
    Refused,
    Failed,
    Blocked,
    /// Its controller never finishes, so it never gets its change, and nor do later stages.
    Busy,
    /// Runs with the same selectors do not get as far as the instances.
    NoStart,
}

impl TroubleKind {
    /// How long it may take to pass by itself.
    pub fn patience(self) -> Duration {
        match self {
            Self::OverLimit | Self::Unverified => Duration::ZERO,
            Self::Busy => DAY,
            _ => PATIENCE,
        }
    }

    pub fn headline(self) -> &'static str {
        match self {
            Self::OverLimit => "A change needs a person to review it.",
            Self::Unverified => "A rollout needs a person to check its canary.",
            Self::Unreachable => "A control plane has been out of reach for 15 minutes or more.",
            Self::Unknown => "Instances have been unknown for 15 minutes or more.",
            Self::Missing => "Instances have been missing for 15 minutes or more.",
            Self::Stuck => "Deletions are stuck, and need a person.",
            Self::Refused => "Changes have been refused for 15 minutes or more.",
            Self::Failed => "Instances failed 15 minutes ago or more, and have not recovered.",
            Self::Blocked => "The portal has been asking for blocked values for 15 minutes or more.",
            Self::Busy => "Instances have been too busy for their change for a day or more.",
            Self::NoStart => "Runs have not been able to start for 15 minutes or more.",
        }
    }

    /// Whether a witness in this other state shows that a trouble which was said is over. A state
    /// that only hides it, as an outage or a hold does, must not lead to its being said again.
    pub fn is_ended_by(self, state: State) -> bool {
        match state {
            State::InSync | State::Applied | State::Scheduled | State::Deleting => true,
            State::Held => false,
            State::Unknown => self == Self::Unreachable,
            _ => matches!(self, Self::Unreachable | Self::Unknown | Self::Missing | Self::Stuck),
        }
    }
}

/// What a service's rollout says about the states of its instances.
#[derive(Clone, Copy, Default)]
pub struct ServiceFacts {
    is_halted: bool,
    has_unverified_canary: bool,
}

impl ServiceFacts {
    pub fn of(rollout: Option<&Rollout>) -> Self {
        let Some(rollout) = rollout else { return Self::default() };
        Self {
            is_halted: rollout.failures().any(|(_, failure)| failure.halts),
            has_unverified_canary: rollout.targets().any(|(_, it)| matches!(it.state, TargetState::Unverified { .. })),
        }
    }
}

/// The kind of its trouble, and what other instances with the same trouble have in common with it.
/// A reason would not do for that, since a server may word it differently each time.
pub fn diagnose(outcome: &Outcome, service: ServiceFacts, findings: Findings) -> Option<(TroubleKind, String)> {
    let (id, change) = (&outcome.row.id, &outcome.change);
    Some(match outcome.state {
        State::Unknown => (TroubleKind::Unknown, id.control_plane.to_string()),
        State::Missing => (TroubleKind::Missing, id.to_string()),
        State::Stuck => (TroubleKind::Stuck, id.to_string()),
        State::Refused if change.is_empty() => (TroubleKind::Refused, id.to_string()),
        State::Refused => {
            let fields = change.intended().filter(|field| field.path.is_in_spec() || !change.touches_spec());
            let values: Vec<_> = fields.map(|field| json!([field.path, field.new])).collect();
            (TroubleKind::Refused, Digest::of(&[&json!(values).to_string()]).to_string())
        }
        // The halt has been said.
        State::Failed | State::Halted if service.is_halted => return None,
        State::Failed => (TroubleKind::Failed, id.to_string()),
        State::Halted => (TroubleKind::Blocked, String::new()),
        State::Busy
            if outcome.health == Some(HealthLabel::Updating) && change.touches_spec() && !outcome.is_written =>
        {
            (TroubleKind::Busy, id.to_string())
        }
        State::Drifted => match findings.over_limit.get(id) {
            Some(path) => (TroubleKind::OverLimit, path.to_string()),
            None if service.has_unverified_canary && outcome.reason.is_some() => {
                (TroubleKind::Unverified, String::new())
            }
            None => return None,
        },
        _ => return None,
    })
}
