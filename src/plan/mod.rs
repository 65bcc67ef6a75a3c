//! Decides what to change, and what state an instance is in. Pure: no I/O and no clock.

pub mod annotation;
mod classify;
mod desired;
pub mod diff;
mod field_value;
pub mod guard;
mod hardcoded;
mod known;
pub mod patch;
mod planner;
pub mod saved;
pub mod served;
mod undo;

pub use classify::{Blocker, Detail, InstancePlan, Moment};
pub use field_value::FieldValue;
pub use guard::Allowances;
pub use hardcoded::set_parameters;
pub use known::{Hold, Known, LastWrite, Rewrite};
pub use patch::still_applies;
pub use planner::{Goal, LiveInstance, Planner, ProposedChange, Rules};
pub use undo::Undo;
