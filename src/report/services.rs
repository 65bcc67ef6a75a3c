//! What a run knows about each service as a whole, for the table of `status`, its JSON and the metrics.

use std::{cmp::Reverse, collections::BTreeMap};

use serde::Serialize;

use super::progress::RolloutProgress;
use crate::{
    model::{Diagnostic, HealthLabel, Outcome},
    run::{Review, ServicePreview},
};

/// The health of an instance that could not be read.
pub const UNKNOWN_HEALTH: &str = "unknown";

#[derive(Serialize)]
pub struct ServiceSummary {
    pub name: String,
    pub instances: usize,
    /// The most common first.
    pub versions: Vec<VersionInUse>,
    pub health: BTreeMap<&'static str, usize>,
    pub unhealthy: usize,
    /// `None` if the state store cannot be read.
    pub halted: Option<bool>,
    pub halt: Option<Diagnostic>,
    pub rollout: Option<RolloutProgress>,
}

#[derive(Serialize)]
pub struct VersionInUse {
    pub version: String,
    pub instances: usize,
}

/// In the order of their names. A service whose rows have all gone is there for as long as its rollout is.
pub fn summarize(review: &Review) -> Vec<ServiceSummary> {
    let mut by_service: BTreeMap<&str, (Vec<&Outcome>, Option<&ServicePreview>)> = BTreeMap::new();
    for outcome in review.outcomes() {
        by_service.entry(outcome.row.service()).or_default().0.push(outcome);
    }
    for preview in review.services() {
        by_service.entry(&preview.work.name).or_default().1 = Some(preview);
    }
    let mut services = Vec::new();
    for (name, (outcomes, preview)) in by_service {
        let halt = preview.and_then(ServicePreview::halt);
        services.push(ServiceSummary {
            name: name.to_owned(),
            instances: outcomes.len(),
            versions: versions(&outcomes),
            health: health_counts(&outcomes),
            unhealthy: outcomes.iter().filter(|outcome| outcome.is_unhealthy()).count(),
            halted: (halt.is_some() || review.session.store.is_ok()).then_some(halt.is_some()),
            halt,
            rollout: preview.and_then(|preview| RolloutProgress::of(&review.session, preview, &outcomes)),
        });
    }
    services
}

/// How many of the instances that are meant to be running have each health.
pub fn health_counts(outcomes: &[&Outcome]) -> BTreeMap<&'static str, usize> {
    let mut counts = BTreeMap::new();
    for outcome in outcomes.iter().filter(|outcome| outcome.should_be_running()) {
        *counts.entry(outcome.health.map_or(UNKNOWN_HEALTH, HealthLabel::name)).or_default() += 1;
    }
    counts
}

fn versions(outcomes: &[&Outcome]) -> Vec<VersionInUse> {
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    for version in outcomes.iter().filter_map(|outcome| outcome.version.as_deref()) {
        *counts.entry(version).or_default() += 1;
    }
    let mut versions: Vec<_> =
        counts.into_iter().map(|(version, instances)| VersionInUse { version: version.into(), instances }).collect();
    versions.sort_by_key(|version| Reverse(version.instances));
    versions
}
