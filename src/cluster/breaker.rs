//! Stops sending what keeps failing, so that an outage costs a few timeouts in all.

use std::sync::{
    OnceLock,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use super::error::{Error, Trouble};

/// Failures in a row after which one class of requests is given up for the rest of the run.
const STREAK: usize = 24;

#[derive(Default)]
pub struct Breaker {
    streak: AtomicUsize,
    open: OnceLock<Trouble>,
}

impl Breaker {
    pub fn check(&self) -> Result<(), Error> {
        self.open.get().map_or(Ok(()), |trouble| Err(Error::Unavailable(trouble.clone())))
    }

    /// Opens it, and returns the first reason given, so that all instances report the same one.
    pub fn trip(&self, trouble: Trouble) -> Trouble {
        self.open.get_or_init(|| trouble).clone()
    }

    pub fn record<T>(&self, result: &Result<T, Error>) {
        let (Err(Error::Unavailable(trouble)) | Err(Error::Uncertain(trouble))) = result else {
            return self.streak.store(0, Relaxed);
        };
        if self.streak.fetch_add(1, Relaxed) + 1 >= STREAK {
            // What the server said is about another object, whose secrets the caller does not know.
            self.trip(trouble.problem.clone().into());
        }
    }
}
