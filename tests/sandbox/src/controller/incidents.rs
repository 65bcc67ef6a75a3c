//! What happens to an instance with no change to its spec.

use serde_json::{Value, json};

use super::workload::instance_namespace;
use super::{Behaviour, Controller, kubelet, uid};
use crate::runtime::{eventually, lock};
use crate::{Cluster, Kind};

impl Controller {
    /// Breaks the instances of this name now: a claim's pods crash-loop, and a Widget turns
    /// `Ready=False`. Returns once that can be seen. Later pods and generations follow the rules.
    pub fn break_down(&self, name: &str) {
        self.convert(name, Behaviour::fail());
    }

    /// The opposite of [`Controller::break_down`], whatever broke them.
    pub fn heal(&self, name: &str) {
        self.convert(name, Behaviour::succeed());
    }

    /// Makes the running pods of a claim, or the current generation of a Widget, act in another way.
    #[track_caller]
    pub fn convert(&self, name: &str, behaviour: Behaviour) {
        self.settle();
        for (_, kind, object) in self.named(name) {
            if kind.is_claim() {
                let namespace = instance_namespace(&self.shared.prefix, kind, &object);
                lock(&self.shared.releases).entry(namespace.clone()).or_default().convert(behaviour);
                eventually("its pods have changed", || lock(&self.shared.releases)[&namespace].is_reported());
            } else {
                assert!(kind.is_generic(), "a {} changes only with its spec", kind.name);
                let mut jobs = lock(&self.shared.jobs);
                let (job, task) = jobs.get_mut(&uid(&object)).expect("it has settled, so it has a job");
                lock(&self.shared.settled).remove(&uid(&object));
                (job.object, job.behaviour) = (object, behaviour);
                *task = job.spawn();
            }
        }
        self.settle();
    }

    /// The pods in the instance namespace of the claims of this name.
    #[track_caller]
    pub fn pods(&self, name: &str) -> Vec<Value> {
        let namespaces = self.instance_namespaces(name).into_iter();
        namespaces.flat_map(|(cluster, namespace)| cluster.list(Kind::POD, &namespace)).collect()
    }

    /// Puts two pods of a backup Job beside the claim's own: one that has failed, and one that keeps crashing.
    #[track_caller]
    pub fn add_failed_backup(&self, name: &str) {
        let container = json!({"name": "backup", "image": "registry.example.com/backup:1"});
        let owner =
            json!({"apiVersion": "batch/v1", "kind": "Job", "name": "backup", "uid": "backup", "controller": true});
        let pod = json!({
            "metadata": {"generateName": "backup-", "ownerReferences": [owner]},
            "spec": {"restartPolicy": "OnFailure", "containers": [container]},
        });
        for (cluster, namespace) in self.instance_namespaces(name) {
            for status in [json!({"phase": "Failed"}), kubelet::crash_loop(&container, 3)] {
                cluster.create(Kind::POD, &namespace, pod.clone()).patch_status(status);
            }
        }
    }

    #[track_caller]
    fn instance_namespaces(&self, name: &str) -> Vec<(Cluster, String)> {
        let claims = self.named(name).into_iter();
        claims.map(|(cluster, kind, claim)| (cluster, instance_namespace(&self.shared.prefix, kind, &claim))).collect()
    }

    #[track_caller]
    fn named(&self, name: &str) -> Vec<(Cluster, Kind, Value)> {
        let jobs: Vec<_> = lock(&self.shared.jobs)
            .values()
            .map(|(job, _)| job)
            .filter(|job| job.target.name == name)
            .cloned()
            .collect();
        assert!(!jobs.is_empty(), "the controller knows no instance named {name}");
        jobs.into_iter().map(|job| (job.cluster, job.target.kind, job.target.get())).collect()
    }
}
