//! What a status means by the conventions that most operators follow.

use crate::model::{Condition, Health, Object};

pub fn health(live: &Object) -> Health {
    let observed = |condition: &Condition| condition.observed_generation.or(live.observed_generation());
    let reported = |name| live.condition(name).filter(|found| found.is_true() && !live.is_newer_than(observed(found)));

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
            None if ready.is_some() => Health::Healthy { confirmed: false },
            None => Health::NoSignal,
        },
    }
}
