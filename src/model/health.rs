//! Whether an instance works.

use serde::{Deserialize, Serialize};

/// What a signal says about an instance with its current spec. The text names the cause, and is foreign.
#[derive(Clone, Debug, PartialEq)]
pub enum Health {
    /// Nothing says whether it works.
    NoSignal,
    /// `confirmed` if a broker has said so about the current spec, which makes a soak needless.
    Healthy { confirmed: bool },
    /// The platform has not acted on the current spec.
    NotObserved(String),
    /// An operation is running.
    InProgress(String),
    /// It does not work now, which may pass.
    Unhealthy(String),
    /// The platform has given up on the current spec.
    Failed(String),
}

impl Health {
    pub fn not_observed() -> Self {
        Self::NotObserved("the platform has not acted on its current spec".into())
    }

    /// Whether nothing speaks against it, which is also so without a signal.
    pub fn is_healthy(&self) -> bool {
        matches!(self, Self::NoSignal | Self::Healthy { .. })
    }

    pub fn is_in_progress(&self) -> bool {
        matches!(self, Self::InProgress(_))
    }

    pub fn label(&self) -> HealthLabel {
        match self {
            Self::Healthy { .. } => HealthLabel::Ready,
            Self::NoSignal => HealthLabel::Unverified,
            Self::NotObserved(_) | Self::InProgress(_) => HealthLabel::Updating,
            Self::Unhealthy(_) => HealthLabel::NotReady,
            Self::Failed(_) => HealthLabel::Failed,
        }
    }

    pub fn describe(&self) -> &str {
        match self {
            Self::NoSignal => "nothing says whether it works",
            Self::Healthy { .. } => "it is ready",
            Self::NotObserved(why) | Self::InProgress(why) | Self::Unhealthy(why) | Self::Failed(why) => why,
        }
    }
}

/// What is known about whether an instance works.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HealthLabel {
    /// It has a signal, and all that it has are good.
    Ready,
    /// It has no signal.
    Unverified,
    NotAwaited,
    Updating,
    NotReady,
    Failed,
}

impl HealthLabel {
    pub const ALL: [Self; 6] =
        [Self::Ready, Self::Unverified, Self::NotAwaited, Self::Updating, Self::NotReady, Self::Failed];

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
