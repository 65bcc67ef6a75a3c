//! The words that every other module shares. Pure data.

pub mod calendar;
mod change;
pub mod config_value;
mod control_plane;
mod diagnostic;
mod digest;
pub mod go_json;
mod health;
mod ids;
mod instance;
pub mod items;
mod managed_fields;
mod object;
mod outcome;
mod patch;
mod path;
mod path_text;
pub mod plumbing;
pub mod redact;
mod row;
mod secret_value;
pub mod text;
mod when;

pub use change::{Change, FieldChange, MaskedChange, SecretStamp, Source};
pub use control_plane::{ControlPlaneRow, Credentials};
pub use diagnostic::Diagnostic;
pub use digest::Digest;
pub use health::{Health, HealthLabel};
pub use ids::{RunId, ServiceName};
pub use instance::{InstanceId, InstanceName, Kind};
pub use managed_fields::LastSet;
pub use object::{Condition, Object, PackedObject, RawObject};
pub use outcome::{Exit, Outcome, State, WARNING_NOTE};
pub use patch::Patch;
pub use path::{FieldPath, Segment, select};
pub use row::{Column, Row};
pub use secret_value::SecretValue;
pub use when::When;

/// The annotation that puts an instance on hold. Its value is the reason.
pub const HOLD_ANNOTATION: &str = "reconcile/hold";
/// The annotation that tells runs with another state store of a halt.
pub const ROLLOUT_ANNOTATION: &str = "reconcile/rollout";
