//! The three signals together. An instance is healthy if it has one, and all that it has are good.

use super::{Baseline, Pod, pod::digest, pods, status};
use crate::{
    model::{FieldPath, Health, Object},
    profile::Profile,
};

/// What was read besides the object. The default is that nothing was.
#[derive(Clone, Default)]
pub struct Signals {
    /// `None` if the profile does not say where they are, or the role may not list them.
    pub pods: Option<Vec<Pod>>,
    /// A claim's composite.
    pub composite: Option<Object>,
    pub probe: Option<ProbeResult>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ProbeResult {
    Passed,
    /// With what happened, which can hold what the probe answered.
    Failed(String),
}

/// How an instance is doing after a write.
#[derive(Clone, Debug, PartialEq)]
pub struct Assessment {
    pub health: Health,
    pub effect: Effect,
    /// The soak starts anew when this changes. Restart counts are not part of it.
    pub epoch: u64,
}

/// Whether a write can be seen to have reached the service.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// A new generation was observed, or a pod is new.
    Shown,
    NotShown,
    /// A version, CPU or memory changed, and every pod is as it was.
    NoRestart,
}

/// The health of an instance that is not being compared with how it was before a write.
pub fn current(profile: &Profile, live: &Object, signals: &Signals) -> Health {
    let pods = pods::health(signals.pods.as_deref().unwrap_or_default(), 0);
    combine(status::of(profile, live, &[]), pods, signals)
}

pub fn since_write(
    profile: &Profile,
    live: &Object,
    signals: &Signals,
    baseline: &Baseline,
    written: &[FieldPath],
) -> Assessment {
    let status = status_since(status::of(profile, live, written), live, baseline);
    let effect = effect(&status, live, signals, baseline);
    let mut health = combine(status, pods_since(signals, baseline), signals);
    if health.is_healthy() && profile.probe.is_some() && signals.probe.is_none() {
        health = Health::NotObserved("its probe has not run yet".into());
    }
    Assessment { health, effect, epoch: epoch(live, signals) }
}

fn status_since(status: Health, live: &Object, baseline: &Baseline) -> Health {
    if status.is_healthy() && baseline.had_conditions && live.conditions().next().is_none() {
        return Health::Unhealthy("its conditions have vanished".into());
    }
    if status == Health::NoSignal && baseline.had_healthy_status {
        return Health::Unhealthy("its status no longer says that it is healthy".into());
    }
    status
}

fn pods_since(signals: &Signals, baseline: &Baseline) -> Health {
    let Some(pods) = &signals.pods else {
        return match baseline.least_ready {
            0 => Health::NoSignal,
            _ => Health::Unhealthy("its pods can no longer be found or listed".into()),
        };
    };
    match pods::health(pods, baseline.least_ready) {
        // With none to compare them with, they may not be all that the instance needs. Trouble still counts.
        Health::Healthy { .. } if baseline.pods.as_ref().is_some_and(Vec::is_empty) => Health::NoSignal,
        health => health,
    }
}

fn effect(status: &Health, live: &Object, signals: &Signals, baseline: &Baseline) -> Effect {
    let before = baseline.pods.as_deref().unwrap_or_default();
    let now: Vec<_> = signals.pods.iter().flatten().map(|pod| pod.revision).collect();
    let has_new_pod = baseline.pods.is_some() && now.iter().any(|pod| !before.contains(pod));
    // Going back to the old values only removes the pod that never came up, while the old one goes on serving.
    let has_lost_unready_pod = baseline.unready_pods.iter().any(|pod| !now.contains(pod));
    if baseline.needs_restart && !before.is_empty() && !has_new_pod && !has_lost_unready_pod {
        return Effect::NoRestart;
    }
    // Any later generation holds the write. Without the earlier one, only the latest is sure to.
    let observed = observed_generation(live);
    let is_observed = match baseline.generation {
        Some(before) => observed.is_some_and(|observed| observed > before),
        None => observed.is_some() && !live.is_newer_than(observed),
    };
    let is_confirmed = *status == Health::Healthy { confirmed: true };
    if has_new_pod || is_observed || is_confirmed { Effect::Shown } else { Effect::NotShown }
}

fn observed_generation(live: &Object) -> Option<i64> {
    live.conditions().filter_map(|condition| condition.observed_generation).chain(live.observed_generation()).max()
}

fn epoch(live: &Object, signals: &Signals) -> u64 {
    let ready_since = live.condition("Ready").and_then(|ready| ready.changed_at()).map(|time| time.as_second());
    let mut pods: Vec<_> = signals.pods.iter().flatten().map(|pod| i64::from(pod.epoch)).collect();
    pods.sort_unstable();
    let own = [observed_generation(live), ready_since].map(Option::unwrap_or_default);
    digest(own.into_iter().chain(pods).map(i64::to_be_bytes))
}

fn combine(status: Health, pods: Health, signals: &Signals) -> Health {
    let probe = match &signals.probe {
        Some(ProbeResult::Passed) => Health::Healthy { confirmed: false },
        Some(ProbeResult::Failed(why)) => Health::InProgress(format!("probe: {why}")),
        None => Health::NoSignal,
    };
    // A pod that is starting or a probe that fails is part of an update only while the status says that one is
    // running. Otherwise nothing tells it from a service that never comes up.
    let is_updating = matches!(status, Health::InProgress(_) | Health::NotObserved(_));
    let [pods, probe] = [pods, probe].map(|health| match health {
        Health::InProgress(why) if is_updating => Health::NotObserved(why),
        Health::InProgress(why) => Health::Unhealthy(why),
        health => health,
    });
    let composite = signals.composite.as_ref().map(status::of_composite).filter(|health| !health.is_healthy());
    let verdicts: Vec<_> = [status, pods, probe].into_iter().chain(composite).collect();

    let causes: Vec<_> = verdicts.iter().filter(|health| !health.is_healthy()).map(Health::describe).collect();
    let why = causes.join("; ");
    match verdicts.iter().max_by_key(|health| weight(health)) {
        Some(Health::Failed(_)) => Health::Failed(why),
        Some(Health::Unhealthy(_)) => Health::Unhealthy(why),
        Some(Health::InProgress(_)) => Health::InProgress(why),
        Some(Health::NotObserved(_)) => Health::NotObserved(why),
        Some(good) => good.clone(),
        None => Health::NoSignal,
    }
}

/// Any sign of trouble outweighs any sign of health, and a signal that needs a soak outweighs one that does not.
fn weight(health: &Health) -> u8 {
    match health {
        Health::NoSignal => 0,
        Health::Healthy { confirmed: true } => 1,
        Health::Healthy { confirmed: false } => 2,
        Health::NotObserved(_) => 3,
        Health::InProgress(_) => 4,
        Health::Unhealthy(_) => 5,
        Health::Failed(_) => 6,
    }
}
