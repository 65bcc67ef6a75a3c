//! What is still there while a target is being deleted.

use super::Deletable;
use crate::model::{Diagnostic, Object, text};

/// What is left of the instance and its bindings.
pub struct Remaining<'a> {
    pub instance: Option<(&'a Deletable, Object)>,
    pub bindings: Vec<(&'a Deletable, Object)>,
}

/// What the controller is given time for.
#[derive(Clone, Copy)]
pub enum Awaited {
    Bindings,
    Everything,
}

impl<'a> Remaining<'a> {
    pub fn of(&self, awaited: Awaited) -> impl Iterator<Item = &(&'a Deletable, Object)> {
        self.bindings.iter().chain(self.instance.iter().filter(move |_| matches!(awaited, Awaited::Everything)))
    }

    pub fn has(&self, awaited: Awaited) -> bool {
        self.of(awaited).next().is_some()
    }

    pub fn count(&self) -> usize {
        self.of(Awaited::Everything).count()
    }

    pub fn any(&self, holds: impl Fn(&Object) -> bool) -> bool {
        self.of(Awaited::Everything).any(|(_, live)| holds(live))
    }

    pub fn still_held(&self, all_finalizers: bool) -> Diagnostic {
        let held = self.of(Awaited::Everything).map(|(part, live)| match &live.finalizers[..] {
            [] => format!("{part} is still there"),
            finalizers => format!("{part} is still held by {}", text::list(finalizers)),
        });
        Diagnostic::new(held.collect::<Vec<_>>().join("; ")).hint(match all_finalizers {
            true => "something keeps it or puts the finalizer back; stop that controller first",
            false => "mend the controller that owns the finalizer, or pass --all-finalizers to skip its clean-up",
        })
    }
}
