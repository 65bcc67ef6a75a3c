//! The config file, selectors, and the values that flags share with them.

mod expansion;
mod file;
mod holds;
mod selectors;
mod timing;
mod values;
mod yaml;

pub use file::{Config, Defaults, Encryption, Queries};
pub use holds::{ConfiguredHold, HoldRule, Holds, Only, StoredHold};
pub use selectors::{Selectable, Selectors, Unmatched};
pub use timing::{StageRule, WindowRule};
pub use values::{ColorChoice, above_zero, duration, positive_duration, when};
