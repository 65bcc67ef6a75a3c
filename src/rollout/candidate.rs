//! An instance that differs from the portal, as the scheduler sees it.

use std::time::Duration;

use super::window::Opening;
use crate::{
    health::{self, Baseline, Signals},
    model::{Change, FieldPath, Health, InstanceId, SecretStamp},
    plan::{FieldValue, LiveInstance},
    profile::Profile,
};

/// One entry of `stages:`, without its selectors.
#[derive(Clone, PartialEq)]
pub struct Stage {
    pub name: String,
    pub bake: Duration,
}

#[derive(Clone)]
pub struct Candidate {
    pub id: InstanceId,
    /// All that its change writes, metadata included.
    pub values: Vec<FieldValue>,
    /// Its place among the stages. Instances that fit none come after them all.
    pub stage: usize,
    pub opening: Opening,
    /// `None` if this run cannot write it. It then counts only by holding up later stages.
    pub writable: Option<Writable>,
    /// It is outside this run's selectors and has a stored approval, so another run writes it when it is due.
    pub is_left_to_others: bool,
}

/// What was read about an instance that this run may write.
#[derive(Clone)]
pub struct Writable {
    pub uid: String,
    pub generation: Option<i64>,
    pub fitness: Fitness,
    /// The paths at which a new value does nothing on this instance.
    pub inert: Vec<FieldPath>,
    pub changes_version: bool,
    /// Its platform confirms a change, so that it needs no soak.
    pub confirms: bool,
    pub secrets: Vec<SecretStamp>,
    pub baseline: Baseline,
}

/// How good a canary an instance makes, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fitness {
    Healthy,
    NoSignal,
    Unhealthy,
    /// Suspended, or pinned to an image while only its version changes.
    Dormant,
}

impl Writable {
    pub fn of(
        profile: &Profile,
        instance: &LiveInstance,
        signals: &Signals,
        change: &Change,
        values: &[FieldValue],
    ) -> Self {
        let live = &instance.live;
        let is_pinned = profile.pinned_image.is_some() && profile.is_pinned(&change.applied_to(live));
        let is_inert = |path: &FieldPath| profile.is_suspended(live) || (is_pinned && profile.is_version(path));
        let paths = values.iter().map(|value| &value.path).filter(|path| path.is_in_spec());
        let (inert, effective): (Vec<_>, Vec<_>) = paths.cloned().partition(is_inert);
        let health = health::current(profile, live, signals);
        let baseline = Baseline::before(profile, live, signals, change);
        Self {
            uid: live.uid.clone(),
            generation: live.generation,
            fitness: match health {
                _ if effective.is_empty() => Fitness::Dormant,
                Health::Healthy { .. } | Health::NoSignal if health::can_verify(profile, live, signals) => {
                    Fitness::Healthy
                }
                Health::Healthy { .. } | Health::NoSignal => Fitness::NoSignal,
                _ => Fitness::Unhealthy,
            },
            changes_version: effective.iter().any(|path| profile.is_version(path)),
            confirms: health == Health::Healthy { confirmed: true },
            secrets: instance.secrets.iter().map(|secret| secret.stamp.clone()).collect(),
            baseline,
            inert,
        }
    }

    /// A rollback of an instance that the change has broken need not replace its pods: they may never have started.
    pub fn for_rollback(self, is_failing: bool) -> Self {
        let fitness = if is_failing && self.fitness != Fitness::Dormant { Fitness::Unhealthy } else { self.fitness };
        Self { fitness, baseline: self.baseline.without_restart(), ..self }
    }
}

impl Candidate {
    pub fn in_spec(&self) -> impl Iterator<Item = &FieldValue> + Clone {
        self.values.iter().filter(|value| value.path.is_in_spec())
    }

    pub fn touches_spec(&self) -> bool {
        self.in_spec().next().is_some()
    }

    /// The values in `spec` that take effect on it, and that it can therefore prove.
    pub fn effective(&self) -> impl Iterator<Item = &FieldValue> {
        self.in_spec().filter(|value| self.writable.as_ref().is_some_and(|it| !it.inert.contains(&value.path)))
    }

    pub fn fitness(&self) -> Fitness {
        self.writable.as_ref().map_or(Fitness::Dormant, |writable| writable.fitness)
    }
}
