//! Rollouts. Pure: time is an argument.
//!
//! Each service has one stored [`Rollout`]. Only `transition` changes it, which is where halts and
//! blocks start and end. A [`Soak`] turns observations of one member into a [`Verdict`], and `schedule`
//! says which instance is written next. A [`Driver`] is one run's use of all three.

mod adoption;
mod approval;
mod candidate;
mod driver;
mod ending;
mod forecast;
mod member;
mod observation;
mod options;
mod record;
mod schedule;
mod soak;
mod stages;
mod target;
pub mod transition;
mod verdict;
mod wait;
mod waves;
pub mod window;

pub use adoption::{Annotated, annotation_for};
pub use approval::{Approval, Grant};
pub use candidate::{Candidate, Fitness, Stage, Subject};
pub use driver::{Assignment, Driver, Look, Present};
pub use forecast::{Forecast, Step};
pub use member::{Failure, Member, MemberState, Role, Settled, Unconfirmed, Write};
pub use observation::{Evidence, Observation, Sample};
pub use options::{Policy, RolloutOptions};
pub use record::{Changes, Header, LastPass, Part, Rollout, Start};
pub use schedule::Action;
pub use soak::{Soak, Terms};
pub use target::{Ask, Block, Coverage, Demand, Target, TargetState};
pub use verdict::Verdict;
pub use wait::{Timing, Wait, explain_halt};
pub use waves::Waves;
