//! Decides what to change, and what state an instance is in. Pure: no I/O and no clock.

pub mod diff;
mod guard;
mod hardcoded;
mod intent;
pub mod mark;
pub mod patch;
mod planner;
pub mod saved;
pub mod served;
mod setting;
mod standing;
mod trial;
mod undo;
mod verdict;

pub use patch::still_applies;
pub use planner::{Draft, Goal, Planner, Rules, Subject};
pub use setting::Setting;
pub use standing::Standing;
pub use trial::Candidate;
pub use undo::Undo;
pub use verdict::{Detail, Finding, Moment, Obstacle};
