//! Decides which instance goes next, and which must not. Pure.

pub mod fleet;
pub mod options;
pub mod schedule;
mod waves;
pub mod window;

pub use options::{Action, Forecast, RolloutOptions};
pub use waves::Waves;
