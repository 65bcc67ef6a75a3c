//! Small things that several modules need alike.

use std::{
    error::Error,
    iter,
    sync::{Mutex, MutexGuard, PoisonError},
};

use serde::Deserialize;

/// What every stored format has. It is read first, so that a newer one is not called damaged.
#[derive(Deserialize)]
pub struct Versioned {
    pub version: u32,
}

/// A panic ends the whole run, so a poisoned lock needs no handling of its own.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error).to_string()
}
