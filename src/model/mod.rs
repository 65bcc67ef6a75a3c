//! The words that every other module shares. Pure data.

mod change;
mod instance;
mod object;
mod outcome;
mod path;
mod problem;
mod row;
pub mod secret;
pub mod text;

pub use change::{Change, FieldChange, SecretStamp, Source};
pub use instance::{InstanceId, InstanceName, Kind};
pub use object::{Condition, Object, RawObject};
pub use outcome::{Exit, HealthLabel, Outcome, State};
pub use path::FieldPath;
pub use problem::Problem;
pub use row::{Column, Row};

/// The annotation that puts an instance on hold. Its value is the reason.
pub const HOLD_ANNOTATION: &str = "reconcile/hold";
/// The annotation that carries a halt from one run to the next.
pub const ROLLOUT_ANNOTATION: &str = "reconcile/rollout";
