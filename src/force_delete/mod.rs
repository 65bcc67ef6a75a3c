//! force-delete: removes instances, with no more force than it takes.

mod backup;
mod find;
mod journal;
mod leftovers;
mod remaining;
mod removal;
mod target;

pub use backup::backup;
pub use find::find;
pub use journal::{record_end, record_start};
pub use removal::{Force, ForceDelete, Removal};
pub use target::{Deletable, DeletionTarget};

/// Set to the time, so that a controller which has backed off sees a change.
const WAKE_ANNOTATION: &str = "reconcile/woken-at";
