//! The pods signal.

use super::{Pod, Signals, pod::PodState};
use crate::model::{Health, text};

/// How often an instance's containers have been restarted. The count drops when a pod is replaced.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Restarts {
    pub count: u32,
    /// The latest restart, with its pod and cause.
    pub last: Option<String>,
}

pub fn restarts(signals: &Signals) -> Restarts {
    let restarted = || signals.pods.iter().flatten().filter(|pod| pod.restarts > 0);
    let latest = restarted().max_by_key(|pod| pod.last_exit.as_ref().map(|exit| &exit.at));
    let last = latest.map(|pod| {
        let cause = pod.last_exit.as_ref().map_or("restarted", |exit| &exit.cause);
        format!("pod {}: {cause}, {}", pod.name, restart_count(pod))
    });
    Restarts { count: restarted().fold(0, |sum, pod| pod.restarts.saturating_add(sum)), last }
}

pub(super) fn count_ready(pods: &[Pod]) -> u32 {
    pods.iter().filter(|pod| pod.state == PodState::Ready).count().try_into().unwrap_or(u32::MAX)
}

/// `InProgress` where the pods look as they do in the middle of any rolling update.
pub(super) fn health(pods: &[Pod], least_ready: u32) -> Health {
    let ready = count_ready(pods);
    let broken = pods.iter().find_map(|pod| match &pod.state {
        PodState::Broken(why) => Some(describe(pod, why)),
        _ => None,
    });
    let starting = pods.iter().find_map(|pod| match &pod.state {
        PodState::Starting(why) => Some(describe(pod, why)),
        _ => None,
    });
    match (broken, starting) {
        (Some(why), _) => Health::Unhealthy(why),
        (None, Some(why)) => Health::InProgress(why),
        _ if ready < least_ready => {
            Health::InProgress(format!("it has {}, and needs {least_ready}", text::count(ready as usize, "ready pod")))
        }
        _ if pods.is_empty() => Health::NoSignal,
        _ => Health::Healthy { confirmed: false },
    }
}

fn describe(pod: &Pod, why: &str) -> String {
    let mut text = format!("pod {}: {why}", pod.name);
    if pod.restarts > 0 {
        text += &format!(", {}", restart_count(pod));
    }
    if let Some(exit) = pod.last_exit.as_ref().filter(|exit| exit.cause != why) {
        text += &format!(" (last: {})", exit.cause);
    }
    text
}

fn restart_count(pod: &Pod) -> String {
    text::count(pod.restarts as usize, "restart")
}
