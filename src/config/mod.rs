//! The config file, selectors, and the values that flags share with them.

mod expansion;
mod file;
mod selectors;
mod values;
mod yaml;

pub use file::{Config, Defaults, Encryption, Queries};
pub use selectors::{Hold, Selectors};
pub use values::{ColorChoice, above_zero, duration, positive_duration};
