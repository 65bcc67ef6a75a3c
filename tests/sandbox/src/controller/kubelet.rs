//! A stand-in for the kubelet and the scheduler: it runs nothing, and writes the status that they would.
//! No pod is bound to a node, so a deleted one is gone at once.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio::time::sleep;

use super::behaviour::Outcome;
use super::job::{now, persist};
use super::{Behaviour, Shared, uid, watch};
use crate::object::find_condition;
use crate::runtime::{Task, lock};
use crate::world::WORLD_LABEL;
use crate::{Api, Kind};

/// The annotation that tells the pods of one template from those of another.
pub(super) const REVISION: &str = "checksum/config";

/// The pods of one claim.
#[derive(Default)]
pub(super) struct Release {
    /// How new pods act, by revision.
    pub(super) behaviours: HashMap<String, Behaviour>,
    /// The revision that its workload asks for, and how many pods.
    pub(super) wanted: Option<(String, usize)>,
    /// By UID.
    pods: HashMap<String, Running>,
}

struct Running {
    pod: Pod,
    revision: String,
    restarts: u64,
    /// Whether it became ready, once it has reached its first outcome.
    came_up: Option<bool>,
    task: Option<Task>,
}

#[derive(Clone)]
struct Pod {
    api: Api,
    requests: Arc<Semaphore>,
    shared: std::sync::Weak<Shared>,
    namespace: String,
    name: String,
    uid: String,
    container: Value,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Unschedulable,
    Creating,
    CannotPull,
    NotReady,
    Ready,
    CrashLoop,
    /// Killed for memory, and ready again before anyone could see it down.
    Revived,
}

impl Release {
    /// Whether the rolling update is over, or stuck on a pod that does not come up.
    pub(super) fn is_settled(&self) -> bool {
        let Some((revision, replicas)) = &self.wanted else { return true };
        let current = || self.pods.values().filter(|pod| pod.revision == *revision);
        let is_whole =
            self.pods.len() == *replicas && current().filter(|pod| pod.came_up.is_some()).count() == *replicas;
        is_whole || (*replicas > 0 && current().any(|pod| pod.came_up == Some(false)))
    }

    pub(super) fn is_reported(&self) -> bool {
        self.pods.values().all(|pod| pod.came_up.is_some())
    }

    /// Makes the pods that exist act in another way.
    pub(super) fn convert(&mut self, behaviour: Behaviour) {
        for running in self.pods.values_mut() {
            (running.came_up, running.task) = (None, Some(Task::spawn(running.pod.clone().run(behaviour))));
        }
    }
}

pub(super) async fn run(api: Api, shared: Arc<Shared>) {
    let requests = Arc::new(Semaphore::new(16));
    let query = format!("&labelSelector={WORLD_LABEL}%3D{}", shared.label);
    watch::follow(&api, Kind::POD, &query, &shared.prefix, |event| {
        let object = &event["object"];
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let (namespace, uid) = (text(&object["metadata"]["namespace"]), uid(object));
        let mut releases = lock(&shared.releases);
        let release = releases.entry(namespace.clone()).or_default();
        if event["type"] == "DELETED" {
            release.pods.remove(&uid);
        } else if !release.pods.contains_key(&uid) {
            let (name, container) = (text(&object["metadata"]["name"]), object["spec"]["containers"][0].clone());
            let (api, requests, shared) = (api.clone(), requests.clone(), Arc::downgrade(&shared));
            let pod = Pod { api, requests, shared, namespace, name, uid: uid.clone(), container };
            let revision = text(&object["metadata"]["annotations"][REVISION]);
            // One that an earlier controller started stays as it is.
            let came_up = find_condition(object, "PodScheduled")
                .map(|_| find_condition(object, "Ready").is_some_and(|ready| ready["status"] == "True"));
            let behaviour = release.behaviours.get(&revision).copied().unwrap_or_default();
            let task = came_up.is_none().then(|| Task::spawn(pod.clone().run(behaviour)));
            let restarts = object["status"]["containerStatuses"][0]["restartCount"].as_u64().unwrap_or(0);
            release.pods.insert(uid, Running { pod, revision, restarts, came_up, task });
        }
    })
    .await;
}

impl Pod {
    async fn run(self, behaviour: Behaviour) {
        if !behaviour.delay.is_zero() && behaviour.outcome != Outcome::StayPending {
            self.report(State::Creating).await;
            sleep(behaviour.delay).await;
        }
        let first = match behaviour.outcome {
            Outcome::Fail => State::CrashLoop,
            Outcome::Hang => State::NotReady,
            Outcome::CannotPull => State::CannotPull,
            Outcome::StayPending => State::Unschedulable,
            _ => State::Ready,
        };
        let ready_since = now();
        self.report_since(first, &ready_since).await;
        self.record(|running| running.came_up = Some(first == State::Ready));
        match behaviour.outcome {
            Outcome::Fail => self.keep_crashing().await,
            Outcome::FailLate(ready_for) => {
                sleep(ready_for).await;
                self.report(State::CrashLoop).await;
                self.keep_crashing().await;
            }
            Outcome::Flap(period) => {
                for state in [State::NotReady, State::Ready].into_iter().cycle() {
                    sleep(period).await;
                    self.report(state).await;
                }
            }
            Outcome::OutOfMemory(period) => loop {
                sleep(period).await;
                self.report_since(State::Revived, &ready_since).await;
            },
            _ => {}
        }
    }

    /// With the kubelet's back-off: ten seconds, doubled each time, up to five minutes.
    async fn keep_crashing(&self) {
        let mut back_off = Duration::from_secs(10);
        loop {
            sleep(back_off).await;
            self.report(State::CrashLoop).await;
            back_off = (back_off * 2).min(Duration::from_secs(300));
        }
    }

    fn record<T>(&self, edit: impl FnOnce(&mut Running) -> T) -> Option<T> {
        let shared = self.shared.upgrade()?;
        let mut releases = lock(&shared.releases);
        releases.get_mut(&self.namespace)?.pods.get_mut(&self.uid).map(edit)
    }

    async fn report(&self, state: State) {
        self.report_since(state, &now()).await;
    }

    async fn report_since(&self, state: State, since: &str) {
        let restarts = self.record(|running| {
            running.restarts += u64::from(matches!(state, State::CrashLoop | State::Revived));
            running.restarts
        });
        let status = status(&self.container, state, restarts.unwrap_or(0), since);
        let path = format!("{}/{}/status", Kind::POD.path(&self.namespace), self.name);
        let patch = json!({"metadata": {"uid": self.uid}, "status": status});
        let (code, reply) = persist(&self.api, &self.requests, "PATCH", &path, Some(&patch)).await;
        // A StatefulSet's next pod has the same name, and another UID.
        if !matches!(code, 200 | 404 | 409) && !reply["message"].to_string().contains("metadata.uid") {
            eprintln!("the stand-in kubelet cannot patch {path}: {}", reply["message"]);
        }
    }
}

/// The status of a pod whose only container has crashed this often.
pub(super) fn crash_loop(container: &Value, restarts: u64) -> Value {
    status(container, State::CrashLoop, restarts, &now())
}

fn status(container: &Value, state: State, restarts: u64, since: &str) -> Value {
    if state == State::Unschedulable {
        let message = "0/3 nodes are available: 3 Insufficient memory.";
        let unplaced = json!({
            "type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message,
            "lastTransitionTime": since,
        });
        return json!({"phase": "Pending", "conditions": [unplaced]});
    }
    let is_ready = matches!(state, State::Ready | State::Revived);
    let condition = |name, holds| json!({"type": name, "status": if holds { "True" } else { "False" }, "lastTransitionTime": since});
    let waiting = |reason, message: String| json!({"waiting": {"reason": reason, "message": message}});
    let (phase, current) = match state {
        State::Creating => ("Pending", waiting("ContainerCreating", String::new())),
        State::CannotPull => {
            ("Pending", waiting("ImagePullBackOff", format!("Back-off pulling image {}", container["image"])))
        }
        State::CrashLoop => ("Running", waiting("CrashLoopBackOff", "back-off 10s restarting failed container".into())),
        _ => ("Running", json!({"running": {"startedAt": now()}})),
    };
    let (reason, code) = if state == State::Revived { ("OOMKilled", 137) } else { ("Error", 1) };
    let last = (restarts > 0).then(|| json!({"reason": reason, "exitCode": code, "finishedAt": now()}));
    json!({
        "phase": phase,
        "conditions": [
            condition("PodScheduled", true), condition("Initialized", true),
            condition("ContainersReady", is_ready), condition("Ready", is_ready),
        ],
        "containerStatuses": [{
            "name": container["name"], "image": container["image"], "imageID": "",
            "ready": is_ready, "restartCount": restarts, "state": current, "lastState": {"terminated": last},
        }],
    })
}
