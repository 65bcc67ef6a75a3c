//! Decides what to change, and what state an instance is in. Pure: no I/O and no clock.

mod classify;
mod desired;
pub mod diff;
mod field_value;
pub mod guard;
mod hardcoded;
pub mod mark;
pub mod patch;
mod planner;
pub mod saved;
pub mod served;
mod standing;
mod trial;
mod undo;

pub use classify::{Blocker, Detail, InstancePlan, Moment};
pub use field_value::FieldValue;
pub use guard::Allowances;
pub use patch::still_applies;
pub use planner::{Goal, LiveInstance, Planner, ProposedChange, Rules};
pub use standing::Standing;
pub use trial::Candidate;
pub use undo::Undo;
