//! The command line. Its doc comments are the help, the man page and the reference.

use std::{num::NonZeroU16, path::PathBuf, time::Duration};

use clap::{Args, Parser, Subcommand, ValueEnum};

use super::{
    apply_args::ApplyArgs,
    commands::{check, force_delete, history, hold, rollback, status},
};
use crate::config::{ColorChoice, above_zero, positive_duration};

const EXAMPLES: &str = "\
Examples:
  reconcile check                       Test the set-up
  reconcile status                      Show versions, health and rollouts
  reconcile status --attention          Show what is unhealthy or needs a person
  reconcile --diff                      Show what differs, and write nothing
  reconcile --diff -o markdown          The same, for a merge request
  reconcile --service codey             Show one service's diff, ask, apply
  reconcile --yes -q --max-changes 20   Apply small changes from cron
  reconcile hold --service codey --reason 'incident 7'
                                        Pause a rollout, wherever it runs
  reconcile release 1                   Lift that hold
  reconcile rollback                    Undo the last run

Exit codes:
  0 all is well; 1 something is left to do; 2 the run could not start and
  wrote nothing; 3 an instance needs a person; 130 interrupted";

/// Make Kubernetes custom resources match what a service portal intends
///
/// Without a command, reconcile reads the portal's database, compares each instance with its
/// control plane, shows the diff, and applies it once you confirm: a canary first, then waves.
#[derive(Parser)]
#[command(name = "reconcile", version, after_help = EXAMPLES, max_term_width = 100, disable_help_subcommand = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub apply: ApplyArgs,
    /// With --diff: show what this hardcoded value would do; the value is JSON, or else text
    #[arg(long, value_name = "PATH=VALUE", requires = "diff", conflicts_with_all = ["plan", "yes"], help_heading = None::<&str>)]
    pub set: Vec<String>,
    #[command(flatten)]
    pub output: OutputArgs,
    #[command(flatten)]
    pub settings: SettingArgs,
}

#[derive(Subcommand)]
pub enum Command {
    Status(status::StatusArgs),
    Check(check::CheckArgs),
    History(history::HistoryArgs),
    Rollback(rollback::RollbackArgs),
    Hold(hold::HoldArgs),
    Release(hold::ReleaseArgs),
    ForceDelete(force_delete::ForceDeleteArgs),
    /// Print completions for a shell
    #[command(after_help = "Example:\n  source <(reconcile completions bash)")]
    Completions {
        /// The shell to complete for
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
#[command(next_help_heading = "Settings")]
pub struct SettingArgs {
    /// The config file [env: RECONCILE_CONFIG] [default: ~/.config/reconcile/config.yaml]
    #[arg(long, global = true, value_name = "FILE", display_order = 100)]
    pub config: Option<PathBuf>,
    /// The portal's database, as postgres://... or sqlite:PATH [env: RECONCILE_DATABASE_URL]
    #[arg(long, global = true, value_name = "URL", display_order = 101)]
    pub database_url: Option<String>,
    /// The kubeconfig for contexts that the config file names [env: KUBECONFIG]
    #[arg(long, global = true, value_name = "FILE", display_order = 102)]
    pub kubeconfig: Option<PathBuf>,
    /// The state store that a team shares, as postgres://... [env: RECONCILE_STATE_URL] [default: a file in --state-dir]
    #[arg(long, global = true, value_name = "URL", display_order = 103)]
    pub state_url: Option<String>,
    /// Where backups and the default state store go [env: RECONCILE_STATE_DIR] [default: ~/.local/state/reconcile]
    #[arg(long, global = true, value_name = "DIR", display_order = 103)]
    pub state_dir: Option<PathBuf>,
    /// How long one request may take [default: 30s]
    #[arg(long, global = true, value_name = "TIME", value_parser = positive_duration, display_order = 104)]
    pub request_timeout: Option<Duration>,
    /// Requests at a time for each control plane [default: 32]
    #[arg(long, global = true, value_name = "N", value_parser = above_zero::<NonZeroU16>, display_order = 105)]
    pub concurrency: Option<NonZeroU16>,
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct OutputArgs {
    /// The format of the result
    #[arg(long, short, global = true, value_name = "FORMAT", default_value = "text", help_heading = None::<&str>, display_order = 90)]
    pub output: Format,
    /// When to use colour; auto also obeys NO_COLOR [default: auto]
    #[arg(long, global = true, value_name = "WHEN", display_order = 91)]
    pub color: Option<ColorChoice>,
    /// Show no progress, and no text at all when there is nothing to report
    #[arg(long, short, global = true, help_heading = None::<&str>, display_order = 92)]
    pub quiet: bool,
    /// Log each request to stderr
    #[arg(long, short, global = true, display_order = 93)]
    pub verbose: bool,
    /// Show each instance on its own, not in groups
    #[arg(long, global = true, help_heading = None::<&str>, display_order = 94)]
    pub expand: bool,
    /// Write Prometheus metrics to this file, also when the run fails
    #[arg(long, global = true, value_name = "FILE", display_order = 95)]
    pub metrics_file: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Text,
    Json,
    Markdown,
}
