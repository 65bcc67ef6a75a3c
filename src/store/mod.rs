//! The record of each run that may write: one file of JSON lines in the state folder.

mod files;
mod read;
mod record;
mod write;

pub use files::{StateDir, Versioned, write_atomically};
pub use read::{Listed, Run};
pub use record::{Approved, Ending, Header, RunKind, new_run_id};
pub use write::Journal;
