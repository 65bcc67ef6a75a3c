//! Stops sending what keeps failing, so that an outage costs a few timeouts in all.

use std::{
    sync::{Mutex, OnceLock},
    time::Duration,
};

use tokio::time::Instant;

use super::error::{Error, TransportError};
use crate::model::plumbing::lock;

/// So many failures in a row cannot be the fault of a few bad objects.
const STREAK: usize = 16;

#[derive(Default)]
pub struct Breaker {
    /// When the first of the failures in a row was sent, and how many there are.
    streak: Mutex<Option<(Instant, usize)>>,
    open: OnceLock<TransportError>,
}

impl Breaker {
    pub fn check(&self) -> Result<(), Error> {
        self.open.get().map_or(Ok(()), |failure| Err(Error::Unavailable(failure.clone())))
    }

    /// Opens it, and returns the first reason given, so that all instances report the same one.
    pub fn trip(&self, failure: TransportError) -> TransportError {
        self.open.get_or_init(|| failure).clone()
    }

    /// Opens it after a streak that has lasted for `patience`. One blip fails many requests at once.
    pub fn record<T>(&self, result: &Result<T, Error>, sent: Instant, patience: Duration) {
        let mut streak = lock(&self.streak);
        let (Err(Error::Unavailable(failure)) | Err(Error::Uncertain(failure))) = result else {
            *streak = None;
            return;
        };
        let (since, failures) = streak.get_or_insert((sent, 0));
        *failures += 1;
        if *failures >= STREAK && since.elapsed() > patience {
            // What the server said is about another object, whose secrets the caller does not know.
            self.trip(failure.diagnostic.clone().into());
        }
    }
}
