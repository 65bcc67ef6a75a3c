//! The flags that reconciling and rolling back share.

use std::{num::NonZeroUsize, path::PathBuf, time::Duration};

use clap::Args;

use super::app::App;
use crate::{
    config::{Only, Selectors, above_zero, duration, positive_duration},
    model::Source,
    plan::Allowances,
    rollout::{RolloutOptions, Waves},
};

#[derive(Args)]
pub struct ApplyArgs {
    /// Show the diff, and write nothing
    #[arg(long, conflicts_with = "yes")]
    pub diff: bool,
    /// Apply without asking
    #[arg(long, short)]
    pub yes: bool,
    /// With --diff: save what was shown, for --plan
    #[arg(long, value_name = "FILE", requires = "diff", conflicts_with = "yes")]
    pub save: Option<PathBuf>,
    /// Apply only those changes that are still exactly as in this saved plan
    #[arg(long, value_name = "FILE", conflicts_with = "only")]
    pub plan: Option<PathBuf>,

    #[command(flatten)]
    pub selectors: Selectors,
    #[command(flatten)]
    pub only: OnlyArgs,

    /// Allow a lower version
    #[arg(long, help_heading = "Guards")]
    allow_downgrade: bool,
    /// Allow shrinking a disk, scaling to zero, and removing an object that has fields in it
    #[arg(long, help_heading = "Guards")]
    allow_destructive: bool,
    /// Go on after a canary whose health cannot be verified
    #[arg(long, help_heading = "Guards")]
    allow_unverified: bool,
    /// Leave for a person any field that differs on more instances of a service than this
    #[arg(long, value_name = "N", help_heading = "Guards")]
    pub max_changes: Option<usize>,
    /// Dismiss the failures and blocks of the selected services, and try again
    #[arg(long, help_heading = "Guards")]
    pub retry_failed: bool,
    /// Do not validate changes on the server, as with read-only credentials
    #[arg(long, help_heading = "Guards")]
    pub no_dry_run: bool,

    /// Sizes of the first waves; the rest follow [default: 1,10%]
    #[arg(long, value_name = "SIZES", help_heading = "Rollout")]
    waves: Option<Waves>,
    /// Instances that may be written and not yet judged [default: 50]
    #[arg(long, value_name = "N", value_parser = above_zero::<NonZeroUsize>, help_heading = "Rollout")]
    max_in_flight: Option<NonZeroUsize>,
    /// Failures that a service may have before its rollout halts [default: 0]
    #[arg(long, value_name = "N", help_heading = "Rollout")]
    max_failures: Option<usize>,
    /// How long an instance has to become healthy, not counting the soak [default: 15m]
    #[arg(long, value_name = "TIME", value_parser = positive_duration, help_heading = "Rollout")]
    timeout: Option<Duration>,
    /// How long it must stay healthy [default: 30s; 5m for the canary of a new version]
    #[arg(long, value_name = "TIME", value_parser = duration, help_heading = "Rollout")]
    soak: Option<Duration>,
    /// Skip windows and stages, but not the canary or a halt
    #[arg(long, help_heading = "Rollout")]
    now: bool,
    /// Write with no canary, stages or health check; halts and windows still count
    #[arg(long, help_heading = "Rollout")]
    no_wait: bool,
    /// Also record a Kubernetes Event on each changed instance
    #[arg(long, help_heading = "Rollout")]
    events: bool,
    /// How long a question waits before it counts as no [default: 15m]
    #[arg(long, value_name = "TIME", value_parser = positive_duration, help_heading = "Rollout")]
    pub answer_timeout: Option<Duration>,
}

#[derive(Args)]
pub struct OnlyArgs {
    /// Only the fields from this source
    #[arg(long, value_name = "SOURCE", value_delimiter = ',')]
    only: Vec<Only>,
}

impl OnlyArgs {
    pub fn sources(&self) -> Vec<Source> {
        self.only.iter().map(|only| Source::from(*only)).collect()
    }
}

impl ApplyArgs {
    pub fn will_ask(&self) -> bool {
        !self.diff && !self.yes
    }

    pub fn allowances(&self) -> Allowances {
        Allowances { downgrade: self.allow_downgrade, destructive: self.allow_destructive }
    }

    pub fn options(&self, app: &App) -> RolloutOptions {
        let (defaults, usual) = (app.defaults(), RolloutOptions::default());
        RolloutOptions {
            waves: self.waves.clone().or_else(|| defaults.waves.clone()).unwrap_or_default(),
            max_in_flight: self.max_in_flight.or(defaults.max_in_flight).map_or(usual.max_in_flight, NonZeroUsize::get),
            max_failures: self.max_failures.or(defaults.max_failures).unwrap_or(usual.max_failures),
            timeout: app.timeout(self.timeout),
            soak: self.soak.or(defaults.soak),
            no_wait: self.no_wait,
            allow_unverified: self.allow_unverified,
            ignores_timing: self.now,
            records_events: self.events || defaults.events,
        }
    }
}
