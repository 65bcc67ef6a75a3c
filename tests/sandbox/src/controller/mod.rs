//! A stand-in for AppCat, service-catalog, Korifi, generic operators and the kubelet, on real API servers.

mod behaviour;
mod checksum;
mod claim;
mod generic;
mod incidents;
mod job;
mod korifi;
mod kubelet;
mod service_catalog;
mod watch;
mod workload;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde_json::Value;

pub use behaviour::Behaviour;
pub use checksum::parameter_checksum;

use crate::runtime::{Task, eventually, lock};
use crate::{Kind, World, version_of};

/// Acts on each new generation of a world's objects, and stops when dropped.
///
/// The platform follows from the kind. It adds that platform's finalizer, writes its status, and
/// finishes deletions; a paused claim is left alone. It does not refuse any write: use a
/// [webhook](World::validating_webhook) for that. A change of behaviour applies to later
/// generations, and of the rules that match an object, the newest wins.
///
/// A claim gets a Deployment or StatefulSet in `status.instanceNamespace`, and is Ready whatever the
/// pods do. A new version, size or service setting restarts them. A lower version does not: the
/// higher one keeps running, unless `pinImageTag` names another, and the rules for the version that
/// runs decide what its pods do. To change running pods, use [`Controller::break_down`] and its siblings.
#[must_use = "dropping the controller stops it"]
pub struct Controller {
    world: World,
    shared: Arc<Shared>,
    _watches: Vec<Task>,
}

/// One generation of an object, as the controller first saw it.
#[derive(Clone, Debug)]
pub struct Sighting {
    pub name: String,
    pub object: Value,
    pub at: Instant,
}

type Rule = (Box<dyn Fn(&Value) -> bool + Send>, Behaviour);

#[derive(Default)]
struct Shared {
    /// The world's prefix, and its label.
    prefix: String,
    label: String,
    /// By UID. A newer revision replaces, and so cancels, the job for an older one.
    jobs: Mutex<HashMap<String, (job::Job, Task)>>,
    /// By instance namespace.
    releases: Mutex<HashMap<String, kubelet::Release>>,
    /// Keeps a watch that has not yet ended from starting another job.
    is_stopped: AtomicBool,
    rules: Mutex<Vec<Rule>>,
    sightings: Mutex<Vec<Sighting>>,
    /// By UID, the last revision for which there is nothing more to wait for.
    settled: Mutex<HashMap<String, Revision>>,
}

/// What has to change for an object to be acted on again. Deletion raises the generation too.
#[derive(Clone, Copy, PartialEq)]
struct Revision {
    generation: Option<i64>,
    is_paused: bool,
}

impl World {
    /// Starts a controller on all control planes, and waits until existing instances are ready.
    pub fn controller(&self) -> Controller {
        self.controller_with(Behaviour::succeed())
    }

    /// The same, with another behaviour from the start.
    pub fn controller_with(&self, behaviour: Behaviour) -> Controller {
        let shared = Arc::new(Shared { prefix: self.prefix.clone(), label: self.label(), ..Shared::default() });
        lock(&shared.rules).push((Box::new(|_| true), behaviour));
        let mut watches = Vec::new();
        for cluster in self.distinct_clusters() {
            for kind in Kind::CUSTOM {
                watches.push(Task::spawn(watch::run(cluster.clone(), kind, shared.clone())));
            }
            watches.push(Task::spawn(kubelet::run((*cluster).clone(), shared.clone())));
        }
        let controller = Controller { world: self.clone(), shared, _watches: watches };
        controller.settle();
        lock(&controller.shared.sightings).clear();
        controller
    }
}

impl Controller {
    /// Treats every instance this way, and forgets all other rules.
    pub fn set(&self, behaviour: Behaviour) {
        *lock(&self.shared.rules) = vec![(Box::new(|_| true), behaviour)];
    }

    /// Treats the instances of this name this way.
    pub fn set_for(&self, name: &str, behaviour: Behaviour) {
        let name = name.to_owned();
        self.when(move |object| object["metadata"]["name"] == name, behaviour);
    }

    /// Treats the instances that ask for this [version](version_of) this way.
    pub fn on_version(&self, version: &str, behaviour: Behaviour) {
        let version = version.to_owned();
        self.when(move |object| version_of(object) == Some(&version), behaviour);
    }

    /// Treats matching objects this way. `matches` must not block or use the sandbox.
    pub fn when(&self, matches: impl Fn(&Value) -> bool + Send + 'static, behaviour: Behaviour) {
        lock(&self.shared.rules).push((Box::new(matches), behaviour));
    }

    /// Waits until it has reached an outcome for the current generation of every object. Hanging,
    /// being ignored and the first `Ready` of a flap or late failure all count. For a claim, the
    /// outcome is that of its pods.
    pub fn settle(&self) {
        for cluster in self.world.distinct_clusters() {
            for kind in Kind::CUSTOM {
                for namespace in self.world.scopes(&cluster, kind) {
                    eventually(&format!("every {} has settled", kind.name), || {
                        // Before the list, since the controller's own writes can raise a generation.
                        let settled = lock(&self.shared.settled).clone();
                        let objects = cluster.list(kind, &namespace);
                        let mut ours = objects.iter().filter(|object| belongs(object, &self.world.prefix));
                        ours.all(|object| settled.get(&uid(object)) == Some(&Revision::of(object)))
                    });
                }
            }
        }
        eventually("every pod has settled", || lock(&self.shared.releases).values().all(kubelet::Release::is_settled));
    }

    /// Every generation seen since it started, in order, without those that it started with.
    pub fn sightings(&self) -> Vec<Sighting> {
        lock(&self.shared.sightings).clone()
    }

    /// The names of the instances seen at this version, in order, each once.
    pub fn names_at_version(&self, version: &str) -> Vec<String> {
        let mut seen = std::collections::HashSet::new();
        let sightings = self.sightings().into_iter();
        sightings
            .filter(|sighting| version_of(&sighting.object) == Some(version) && seen.insert(uid(&sighting.object)))
            .map(|sighting| sighting.name)
            .collect()
    }
}

impl Drop for Controller {
    /// Jobs refer to the state that holds them, so they do not end by themselves.
    fn drop(&mut self) {
        self.shared.is_stopped.store(true, Ordering::Relaxed);
        lock(&self.shared.jobs).clear();
        lock(&self.shared.releases).clear();
    }
}

impl Shared {
    fn behaviour(&self, object: &Value) -> Behaviour {
        let rules = lock(&self.rules);
        rules.iter().rev().find(|(matches, _)| matches(object)).map(|rule| rule.1).unwrap_or_default()
    }
}

impl Revision {
    fn of(object: &Value) -> Self {
        let metadata = &object["metadata"];
        Self {
            generation: metadata["generation"].as_i64(),
            is_paused: metadata["annotations"]["crossplane.io/paused"] == "true",
        }
    }
}

fn uid(object: &Value) -> String {
    object["metadata"]["uid"].as_str().unwrap_or_default().to_owned()
}

fn belongs(object: &Value, prefix: &str) -> bool {
    let metadata = &object["metadata"];
    metadata["namespace"].as_str().or(metadata["name"].as_str()).is_some_and(|scope| scope.starts_with(prefix))
}
