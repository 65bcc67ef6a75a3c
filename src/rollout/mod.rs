//! Rollouts. Pure: time is an argument.
//!
//! Each service has one stored [`Rollout`]. Its members are the instances that it has written, and its
//! targets are the values that it is bringing. A [`Driver`] is one run's work on it, which goes round
//! this loop:
//!
//! 1. `schedule` reads the record, and says which instances are written now and why the others wait.
//! 2. `recording` makes each of those a pending member, and the executor then writes it.
//! 3. `watch` hands each [`Look`] at a member to its [`Soak`], which in time gives a [`Verdict`].
//! 4. `verdict` has the table of what that means for the member, and `transition` changes the record.
//!
//! Nothing but `transition` changes the record. `transition::halt` says how a halt starts and ends.

mod adoption;
mod approval;
mod assignment;
mod candidate;
mod driver;
mod ending;
mod forecast;
mod member;
mod observation;
mod options;
mod record;
mod recording;
mod schedule;
mod soak;
mod stages;
mod target;
pub mod transition;
mod verdict;
mod wait;
mod watch;
mod waves;
pub mod window;

pub use adoption::{Annotated, annotation_for};
pub use approval::{Approval, Grant};
pub use assignment::{Assignment, Present};
pub use candidate::{Candidate, Fitness, Stage, Writable};
pub use driver::Driver;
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
pub use watch::Look;
pub use waves::Waves;
