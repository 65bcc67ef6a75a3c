//! Any kind whose controller needs nothing but a new spec.

use super::{Leftover, Platform, Teardown, crossplane::Crossplane, has_crossplane_shape};
use crate::model::{Diagnostic, Object};

pub struct Generic;

/// A claim or a composite needs no profile to be known.
fn by_shape(live: &Object) -> Option<Crossplane> {
    has_crossplane_shape(live).then_some(Crossplane)
}

impl Platform for Generic {
    fn paused(&self, live: &Object) -> Option<Diagnostic> {
        Crossplane.paused(live).filter(|_| has_crossplane_shape(live))
    }

    fn deletion_failure(&self, live: &Object) -> Option<String> {
        by_shape(live)?.deletion_failure(live)
    }

    fn left_running(&self, live: &Object) -> Vec<Leftover> {
        by_shape(live).map(|platform| platform.left_running(live)).unwrap_or_default()
    }

    fn teardown(&self) -> Teardown {
        // Whatever has one of Crossplane's finalizers is a claim or a composite.
        Crossplane.teardown()
    }
}
