//! Decides what to change, and what state an instance is in. Pure: no I/O and no clock.

pub mod compare;
pub mod diff;
pub mod fleet;
pub mod go_json;
mod guard;
mod hardcoded;
mod intent;
pub mod mark;
mod patch;
mod planner;
pub mod quantity;
pub mod saved;
pub mod served;
mod setting;
mod standing;
mod template;
mod trial;
mod undo;
mod verdict;
pub mod version;

pub use hardcoded::check_manageable;
pub use intent::Wanted;
pub use patch::{Patch, still_applies};
pub use planner::{Draft, Goal, Planner, Rules, Subject};
pub use setting::Setting;
pub use standing::Standing;
pub use template::{AnnotationTemplates, Templates};
pub use trial::Candidate;
pub use undo::Undo;
pub use verdict::{Detail, Finding, Moment, Obstacle};
