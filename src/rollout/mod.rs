//! Decides which instance goes next, and which must not. Pure.

pub mod fleet;
pub mod pace;
pub mod schedule;
mod waves;

pub use pace::{Duty, Forecast, Pace};
pub use waves::Waves;
