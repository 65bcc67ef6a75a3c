//! The config file, kind profiles, and the values that flags share with them.

mod file;
mod profile;
mod selectors;
mod values;
mod yaml;

pub use file::{Config, Defaults, Encryption, Queries};
pub use profile::{Profile, Profiles};
pub use selectors::{Hold, Selectors};
pub use values::{ColorChoice, Waves, above_zero, duration, positive_duration};
