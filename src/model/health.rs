//! Whether an instance works.

use serde::{Deserialize, Serialize};

/// What an object's status says about its current spec.
#[derive(Clone, Debug, PartialEq)]
pub enum Health {
    /// It has no conditions.
    Silent,
    /// `proven` if that is known to be about the current spec.
    Ready { proven: bool },
    /// The platform has not acted on the current spec.
    Behind(String),
    /// An operation is running.
    Working(String),
    /// It does not work now, which may pass.
    NotReady(String),
    /// The platform has given up on the current spec.
    Failed(String),
}

impl Health {
    pub fn behind() -> Self {
        Self::Behind("the platform has not acted on its current spec".into())
    }

    pub fn is_well(&self) -> bool {
        matches!(self, Self::Silent | Self::Ready { .. })
    }

    pub fn is_working(&self) -> bool {
        matches!(self, Self::Working(_))
    }

    pub fn label(&self) -> HealthLabel {
        match self {
            Self::Ready { proven: true } => HealthLabel::Ready,
            Self::Silent | Self::Ready { proven: false } => HealthLabel::Unverified,
            Self::Behind(_) | Self::Working(_) => HealthLabel::Updating,
            Self::NotReady(_) => HealthLabel::NotReady,
            Self::Failed(_) => HealthLabel::Failed,
        }
    }

    pub fn describe(&self) -> &str {
        match self {
            Self::Silent => "it has no conditions",
            Self::Ready { .. } => "it is ready",
            Self::Behind(why) | Self::Working(why) | Self::NotReady(why) | Self::Failed(why) => why,
        }
    }
}

/// What is known about whether an instance works.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HealthLabel {
    /// The platform says so about the current spec.
    Ready,
    /// Nothing says otherwise, but nothing ties that to the current spec.
    Unverified,
    NotAwaited,
    Updating,
    NotReady,
    Failed,
}

impl HealthLabel {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ready => "ready",
            Self::Unverified => "unverified",
            Self::NotAwaited => "not_awaited",
            Self::Updating => "updating",
            Self::NotReady => "not_ready",
            Self::Failed => "failed",
        }
    }
}
