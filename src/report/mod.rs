//! Turns results into text, JSON and metrics. Pure.

pub mod check;
mod diff;
pub mod force_delete;
pub mod forecast;
pub mod groups;
pub mod history;
pub mod holds;
pub mod instance;
pub mod json;
pub mod metrics;
mod page;
pub mod run;
mod warnings;

pub use page::{Look, Page, Tone};
