//! Any kind that follows the Kubernetes conventions for conditions.

use super::{Leftover, Platform, Teardown, crossplane::Crossplane, has_crossplane_shape};
use crate::model::{Condition, Diagnostic, Health, Object};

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

    fn health(&self, live: &Object) -> Health {
        let observed = |condition: &Condition| condition.observed_generation.or(live.observed_generation());
        let reported =
            |name| live.condition(name).filter(|found| found.is_true() && !live.is_newer_than(observed(found)));

        if let Some(failure) = reported("Stalled").or_else(|| reported("Failed")) {
            return match observed(&failure) {
                Some(_) => Health::Failed(failure.describe()),
                // It may be about an earlier spec, and go away.
                None => Health::Unhealthy(failure.describe()),
            };
        }
        if let Some(degraded) = reported("Degraded") {
            return Health::Unhealthy(degraded.describe());
        }
        let ready = ["Ready", "Available", "Healthy"].into_iter().find_map(|name| live.condition(name));
        let ready_observed = ready.as_ref().map_or(live.observed_generation(), observed);
        match ready {
            None if live.conditions().next().is_none() => Health::NoSignal,
            _ if live.is_newer_than(ready_observed) => Health::not_observed(),
            Some(ready) if !ready.is_true() => Health::Unhealthy(ready.describe()),
            _ => match reported("Reconciling") {
                Some(work) => Health::InProgress(work.describe()),
                None => Health::Healthy { proven: ready.is_some() && ready_observed.is_some() },
            },
        }
    }
}
