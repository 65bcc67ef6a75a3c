//! The Deployment or StatefulSet of an AppCat claim. The real kube-controller-manager makes its pods.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use serde_json::{Value, json};

use super::job::Job;
use super::kubelet::{REVISION, Release};
use super::{Behaviour, uid};
use crate::api::typed;
use crate::object::merge;
use crate::runtime::lock;
use crate::world::WORLD_LABEL;
use crate::{Kind, version_of};

pub(super) struct Workload<'a> {
    job: &'a Job,
    pub(super) namespace: String,
    kind: Kind,
    /// That of the service, such as `forgejo`.
    name: String,
}

pub(super) fn is_provisioned(claim: &Value) -> bool {
    !claim["status"].is_null()
}

/// As AppCat names it, after the world's prefix. The suffix stands for that of the composite's name.
pub(super) fn instance_namespace(prefix: &str, kind: Kind, claim: &Value) -> String {
    let name = claim["metadata"]["name"].as_str().unwrap_or_default().replace('.', "-");
    format!("{prefix}vshn-{}-{name:.28}-{:.8}", service(kind), uid(claim))
}

fn service(kind: Kind) -> String {
    if kind == Kind::CODEY { Kind::FORGEJO.default_service() } else { kind.default_service() }
}

impl<'a> Workload<'a> {
    pub(super) fn of(job: &'a Job) -> Self {
        let claim = job.target.kind;
        let kind = if matches!(claim, Kind::POSTGRESQL | Kind::REDIS) { Kind::STATEFUL_SET } else { Kind::DEPLOYMENT };
        Self { job, namespace: instance_namespace(&job.shared.prefix, claim, &job.object), kind, name: service(claim) }
    }

    pub(super) async fn deploy(&self) {
        let job = self.job;
        job.cluster.start_controller_manager();
        let existing = match is_provisioned(&job.object) {
            true => Some(job.request("GET", &self.path(), None).await).filter(|(status, _)| *status == 200),
            false => None,
        };
        let image =
            existing.as_ref().and_then(|(_, it)| it["spec"]["template"]["spec"]["containers"][0]["image"].as_str());
        let tag = self.tag(image.and_then(|image| image.rsplit(':').next()));
        let (template, revision) = self.template(&tag);
        let replicas = job.object["spec"]["parameters"]["instances"].as_u64().unwrap_or(1);
        let behaviour = self.behaviour_of_pods(&tag);
        self.release(|release| _ = release.behaviours.insert(revision.clone(), behaviour));

        let mut status = 409;
        if existing.is_none() {
            let namespace = json!({"metadata": {"name": self.namespace}});
            job.request("POST", &Kind::NAMESPACE.path(""), Some(&namespace)).await;
            let manifest = self.manifest(&template, replicas);
            status = job.request("POST", &self.kind.path(&self.namespace), Some(&manifest)).await.0;
        }
        if status == 409 {
            let patch = json!([
                {"op": "replace", "path": "/spec/template", "value": template},
                {"op": "replace", "path": "/spec/replicas", "value": replicas},
            ]);
            status = job.request("PATCH", &self.path(), Some(&patch)).await.0;
        }
        // Resources that a pod cannot have fail the Helm release, and the claim does not show that either.
        if status < 300 {
            self.release(|release| release.wanted = Some((revision, replicas as usize)));
        }
    }

    /// No garbage collector runs, so this is what ends the pods of a deleted claim.
    pub(super) async fn stop(&self) {
        self.release(|release| release.wanted = None);
        self.job.request("PATCH", &self.path(), Some(&json!({"spec": {"replicas": 0}}))).await;
    }

    fn path(&self) -> String {
        format!("{}/{}", self.kind.path(&self.namespace), self.name)
    }

    fn release(&self, edit: impl FnOnce(&mut Release)) {
        edit(lock(&self.job.shared.releases).entry(self.namespace.clone()).or_default());
    }

    /// A pinned tag, or else the higher of the one that runs and the one that is asked for.
    fn tag(&self, running: Option<&str>) -> String {
        let claim = &self.job.object;
        let pinned = claim["spec"]["parameters"]["maintenance"]["pinImageTag"].as_str().filter(|tag| !tag.is_empty());
        let numbers = |tag: &&str| tag.split('.').map(|part| part.parse::<u64>().unwrap_or(0)).collect::<Vec<_>>();
        let highest = running.into_iter().chain(version_of(claim)).max_by_key(numbers);
        pinned.or(highest).unwrap_or("latest").to_owned()
    }

    /// The rules see the version that runs, which need not be the one that is asked for.
    fn behaviour_of_pods(&self, tag: &str) -> Behaviour {
        let mut running = self.job.object.clone();
        let key = if self.job.target.kind == Kind::REDIS { "version" } else { "majorVersion" };
        if version_of(&running).is_some() {
            running["spec"]["parameters"]["service"][key] = json!(tag);
        }
        let behaviour = self.job.shared.behaviour(&running);
        let starts_slowly = is_provisioned(&running) && !behaviour.stays_ready;
        behaviour.after(if starts_slowly { behaviour.delay } else { Duration::ZERO })
    }

    /// The pod template and its revision. As in a Helm chart, any new setting restarts the pods.
    fn template(&self, tag: &str) -> (Value, String) {
        let mut settings = self.job.object["spec"]["parameters"].clone();
        let size = settings["size"].clone();
        let either = |nested: &str, flat: &str| size.pointer(nested).unwrap_or(&size[flat]).clone();
        let mut resources = json!({});
        merge(
            &mut resources,
            json!({
                "limits": {"cpu": either("/cpu", "cpuLimits"), "memory": either("/memory", "memoryLimits")},
                "requests": {
                    "cpu": either("/requests/cpu", "cpuRequests"), "memory": either("/requests/memory", "memoryRequests"),
                },
            }),
        );
        merge(
            &mut settings,
            json!({
                "instances": null, "maintenance": null, "network": null, "security": null,
                "size": {"disk": null}, "service": {"majorVersion": null, "version": null},
            }),
        );
        let mut hasher = DefaultHasher::new();
        (settings.to_string(), tag).hash(&mut hasher);
        let revision = format!("{:x}", hasher.finish());
        let image = format!("registry.example.com/{}:{tag}", self.name);
        let template = json!({
            "metadata": {
                "labels": {"app": self.name, WORLD_LABEL: self.job.shared.label},
                "annotations": {REVISION: revision},
            },
            "spec": {"containers": [{"name": self.name, "image": image, "resources": resources}]},
        });
        (template, revision)
    }

    fn manifest(&self, template: &Value, replicas: u64) -> Value {
        let mut spec =
            json!({"replicas": replicas, "selector": {"matchLabels": {"app": self.name}}, "template": template});
        if self.kind == Kind::STATEFUL_SET {
            // In order, a pod that never becomes ready would not be replaced even by its fix.
            merge(&mut spec, json!({"serviceName": self.name, "podManagementPolicy": "Parallel"}));
        }
        typed(self.kind, json!({"metadata": {"name": self.name}, "spec": spec}))
    }
}
