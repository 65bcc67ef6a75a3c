//! The pods on their own, for `status`.

use serde::Serialize;

use super::{Pod, pod::PodState, pods};
use crate::model::Health;

/// One pod as an operator would look it up. `cause` and `last_exit` are foreign text.
#[derive(Serialize)]
pub struct PodView {
    pub name: String,
    pub ready: bool,
    /// Why it is not ready.
    pub cause: Option<String>,
    pub restarts: u32,
    pub last_exit: Option<String>,
}

impl PodView {
    pub fn of(pod: &Pod) -> Self {
        let cause = match &pod.state {
            PodState::Ready => None,
            PodState::Starting(why) | PodState::Broken(why) => Some(why.to_string()),
        };
        Self {
            name: pod.name.to_string(),
            ready: cause.is_none(),
            cause,
            restarts: pod.restarts,
            last_exit: pod.last_exit.as_ref().map(|exit| exit.cause.clone()),
        }
    }
}

/// What the pods say, without the instance's other signals.
pub fn of_pods(pods: &[Pod]) -> Health {
    pods::health(pods, 0)
}
