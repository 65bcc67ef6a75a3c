//! One pod, cut down to what says whether it works.

use std::{borrow::Cow, collections::BTreeMap};

use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;

/// A pod that is meant to be running. It is small, since a run may hold tens of thousands.
#[derive(Clone, Debug)]
pub struct Pod {
    pub(super) name: Box<str>,
    /// Another one for a new pod, and for one that has been given other images or resources.
    pub(super) revision: u32,
    /// Changes with the revision, and each time that it becomes ready.
    pub(super) epoch: u32,
    pub(super) state: PodState,
    pub(super) restarts: u32,
    pub(super) last_exit: Option<Box<Termination>>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum PodState {
    Ready,
    /// Not ready, for a reason that every rolling update has for a moment.
    Starting(Box<str>),
    Broken(Box<str>),
}

/// The latest end of a container that was then restarted.
#[derive(Clone, Debug)]
pub(super) struct Termination {
    /// In UTC, so that text order is time order.
    pub at: String,
    pub cause: String,
}

/// A pod as the API server lists it, with only the fields that are read.
#[derive(Deserialize)]
pub struct RawPod<'a> {
    #[serde(borrow)]
    metadata: Metadata<'a>,
    #[serde(borrow, default)]
    spec: Spec<'a>,
    #[serde(borrow, default)]
    status: PodStatus<'a>,
}

/// Text that is borrowed from the page where it has no escapes.
#[derive(Default, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata<'a> {
    #[serde(borrow)]
    name: Text<'a>,
    namespace: Text<'a>,
    uid: Text<'a>,
    labels: BTreeMap<Text<'a>, Text<'a>>,
    owner_references: Vec<Owner<'a>>,
    deletion_timestamp: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Owner<'a> {
    #[serde(borrow)]
    kind: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec<'a> {
    #[serde(borrow)]
    containers: Vec<Container<'a>>,
    init_containers: Vec<Container<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Container<'a> {
    #[serde(borrow)]
    image: Text<'a>,
    #[serde(borrow)]
    resources: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodStatus<'a> {
    #[serde(borrow)]
    phase: Text<'a>,
    conditions: Vec<PodCondition<'a>>,
    container_statuses: Vec<ContainerStatus<'a>>,
    init_container_statuses: Vec<ContainerStatus<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodCondition<'a> {
    #[serde(borrow, rename = "type")]
    name: Text<'a>,
    status: Text<'a>,
    reason: Text<'a>,
    message: Text<'a>,
    last_transition_time: Option<Text<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerStatus<'a> {
    restart_count: u32,
    #[serde(borrow)]
    state: ContainerState<'a>,
    last_state: ContainerState<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ContainerState<'a> {
    #[serde(borrow)]
    waiting: Option<Cause<'a>>,
    terminated: Option<Cause<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Cause<'a> {
    #[serde(borrow)]
    reason: Text<'a>,
    message: Text<'a>,
    exit_code: i32,
    finished_at: Option<Text<'a>>,
}

impl RawPod<'_> {
    pub fn namespace(&self) -> &str {
        &self.metadata.namespace.0
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.metadata.labels.iter().find(|(name, _)| name.0 == key).map(|(_, value)| &*value.0)
    }

    pub fn labels(&self) -> impl Iterator<Item = (&str, &str)> {
        self.metadata.labels.iter().map(|(key, value)| (&*key.0, &*value.0))
    }

    /// `None` for a pod that says nothing about the service: a Job's, or one that is finished or terminating.
    pub fn summary(&self) -> Option<Pod> {
        let Self { metadata, spec, status } = self;
        let is_of_job = metadata.owner_references.iter().any(|owner| owner.kind.0 == "Job");
        if is_of_job || metadata.deletion_timestamp.is_some() || matches!(&*status.phase.0, "Succeeded" | "Failed") {
            return None;
        }
        let containers = spec.init_containers.iter().chain(&spec.containers);
        let settings = containers.flat_map(|it| [&*it.image.0, it.resources.map_or("", RawValue::get)]);
        let revision = digest([&*metadata.uid.0].into_iter().chain(settings)) as u32;
        let ready_since = self.condition("Ready").and_then(|ready| ready.last_transition_time.as_ref());
        let exits = self.containers().filter_map(|container| container.last_state.terminated.as_ref());
        let last_exit = exits.max_by_key(|exit| &exit.finished_at).map(|exit| Termination {
            at: exit.finished_at.as_ref().map(|time| time.0.to_string()).unwrap_or_default(),
            cause: exit.describe_exit(),
        });
        Some(Pod {
            name: metadata.name.0.as_ref().into(),
            revision,
            epoch: revision ^ digest(ready_since.map(|time| &*time.0)) as u32,
            state: self.state(),
            restarts: self.containers().fold(0, |sum, container| container.restart_count.saturating_add(sum)),
            last_exit: last_exit.map(Box::new),
        })
    }

    fn state(&self) -> PodState {
        let holds = |name| self.condition(name).filter(|condition| condition.status.0 == "True");
        if holds("Ready").is_some() {
            // Its spec has the new resources, and its containers do not.
            return match holds("PodResizePending").or_else(|| holds("PodResizeInProgress")) {
                Some(resize) => PodState::Starting(explained(&resize.name.0, &resize.message).into()),
                None => PodState::Ready,
            };
        }
        let waiting = || self.containers().filter_map(|container| container.state.waiting.as_ref());
        let is_routine = |cause: &Cause| matches!(&*cause.reason.0, "" | "ContainerCreating" | "PodInitializing");
        if let Some(stuck) = waiting().find(|cause| !is_routine(cause)) {
            return PodState::Broken(match &*stuck.reason.0 {
                // Its message only says how long the back-off is.
                reason @ "CrashLoopBackOff" => reason.into(),
                reason => explained(reason, &stuck.message).into(),
            });
        }
        let mut ended = self.containers().filter_map(|container| container.state.terminated.as_ref());
        if let Some(crash) = ended.find(|cause| cause.exit_code != 0) {
            return PodState::Broken(crash.describe_exit().into());
        }
        if let Some(unplaced) = self.condition("PodScheduled").filter(|condition| condition.status.0 == "False") {
            return PodState::Broken(explained(&format!("Pending, {}", unplaced.reason.0), &unplaced.message).into());
        }
        PodState::Starting(match (waiting().find(|cause| !cause.reason.0.is_empty()), &*self.status.phase.0) {
            (Some(cause), _) => cause.reason.0.as_ref().into(),
            (None, "Running") => "Running, but not ready".into(),
            (None, "") => "Pending".into(),
            (None, phase) => phase.into(),
        })
    }

    fn condition(&self, name: &str) -> Option<&PodCondition<'_>> {
        self.status.conditions.iter().find(|condition| condition.name.0 == name)
    }

    fn containers(&self) -> impl Iterator<Item = &ContainerStatus<'_>> {
        self.status.init_container_statuses.iter().chain(&self.status.container_statuses)
    }
}

impl Cause<'_> {
    fn describe_exit(&self) -> String {
        match &*self.reason.0 {
            "" | "Error" | "Completed" => format!("exit code {}", self.exit_code),
            reason => reason.to_owned(),
        }
    }
}

fn explained(reason: &str, message: &Text) -> String {
    if message.0.is_empty() { reason.to_owned() } else { format!("{reason}: {}", message.0) }
}

/// A hash that every build computes alike, since one run stores it and another compares it.
pub(super) fn digest(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> u64 {
    let mut context = ring::digest::Context::new(&ring::digest::SHA256);
    for part in parts {
        context.update(part.as_ref());
        context.update(&[0]);
    }
    u64::from_be_bytes(*context.finish().as_ref().first_chunk().expect("a digest has 32 bytes"))
}
