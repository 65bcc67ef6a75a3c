//! One run, from opening the portal to handing the approved changes to the executor.
//!
//! A [`Session`] is the portal, the state store and the control planes. A [`Review`] scans the
//! instances of a [`Scope`], and asks the rollouts what would become of each. `--diff` and `status`
//! stop there. A run that applies goes on to lock, and to execute.

mod announce;
mod approvals;
mod bystanders;
mod config_rules;
mod demand;
mod execute;
mod guards;
mod health;
mod health_check;
mod known;
mod places;
mod preview;
mod readings;
mod review;
mod scanned;
mod scope;
mod session;
mod stopping;
mod undoing;
mod work;

pub use announce::{announce, announce_failure};
pub use config_rules::check_config_rules;
pub use execute::execute;
pub use health::{add_pods, add_signals};
pub use health_check::health_warnings;
pub use preview::ServicePreview;
pub use review::{Review, RunRequest};
pub use scope::{Scope, check_selectors_for_undoing};
pub use session::{Session, Settings};
pub use stopping::stop_runs;
