//! Turns results into text, Markdown, JSON and metrics. Pure.

pub mod check;
mod diff;
pub mod force_delete;
pub mod forecast;
pub mod groups;
pub mod history;
pub mod holds;
pub mod instance;
pub mod json;
mod last_set;
mod likeness;
pub mod markdown;
pub mod metrics;
mod page;
pub mod progress;
pub mod run;
mod service_table;
pub mod services;
pub mod status;
mod warnings;

pub use page::{Capabilities, Page, Tone};
