use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::Window;

/// Windows in two zones may overlap only in the weeks of a year in which just one has daylight saving time.
const HORIZON: SignedDuration = SignedDuration::from_hours(400 * 24);

/// All the windows that apply to one instance. The default is always open.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Opening {
    entries: Arc<[Vec<Window>]>,
}

impl Opening {
    /// Every entry must be open, and an entry is open when any of its windows is.
    /// An entry with no windows, as from an empty column, restricts nothing.
    pub fn all_of(entries: Vec<Vec<Window>>) -> Self {
        Self { entries: entries.into_iter().filter(|entry| !entry.is_empty()).collect() }
    }

    /// The first moment from `at` on at which every entry is open, or None if they never overlap.
    pub fn next_open(&self, at: Timestamp) -> Option<Timestamp> {
        let mut candidate = at;
        while candidate.duration_since(at) <= HORIZON {
            let before = candidate;
            for entry in self.entries.iter() {
                candidate = entry.iter().filter_map(|window| window.next_open(candidate)).min()?;
            }
            if candidate == before {
                return Some(candidate);
            }
        }
        None
    }
}
