//! How fast a rollout goes.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Waves, soak::LONG_SOAK};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct RolloutOptions {
    pub waves: Waves,
    pub max_in_flight: usize,
    pub max_failures: usize,
    pub timeout: Duration,
    /// The operator's choice, for every instance.
    pub soak: Option<Duration>,
    pub no_wait: bool,
    pub allow_unverified: bool,
    /// `--now`: windows and stages do not apply.
    pub ignores_timing: bool,
    pub records_events: bool,
}

impl Default for RolloutOptions {
    fn default() -> Self {
        Self {
            waves: Waves::default(),
            max_in_flight: 50,
            max_failures: 0,
            timeout: Duration::from_secs(15 * 60),
            soak: None,
            no_wait: false,
            allow_unverified: false,
            ignores_timing: false,
            records_events: false,
        }
    }
}

impl RolloutOptions {
    /// The more careful of each pair of limits, for a rollout of so many instances.
    pub fn no_bolder_than(self, other: &Self, instances: usize) -> Self {
        let first_waves = |waves: &Waves| [0, 1].map(|judged| waves.end_of_wave(judged, instances));
        Self {
            waves: std::cmp::min_by_key(self.waves, other.waves.clone(), first_waves),
            max_in_flight: self.max_in_flight.min(other.max_in_flight),
            max_failures: self.max_failures.min(other.max_failures),
            soak: self.soak.filter(|soak| *soak >= other.soak.unwrap_or(LONG_SOAK)).or(other.soak),
            ..self
        }
    }
}

/// Whose rules a rollout follows.
#[derive(Clone, Copy, PartialEq)]
pub enum Policy {
    /// Towards what the portal asks for. Whatever is in doubt stops it.
    Forward,
    /// Back to old values, in a crisis. It stops only if it breaks a healthy instance.
    Rollback,
}
