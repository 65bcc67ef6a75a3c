//! The work on one revision of one object, as far as all platforms share it.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio::time::sleep;

use super::behaviour::Outcome;
use super::workload::Workload;
use super::{Behaviour, Revision, Shared, claim, generic, korifi, service_catalog, uid};
use crate::object::find_condition;
use crate::runtime::{Task, lock};
use crate::{Api, Cluster, Kind, Object};

const RETRY: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub(super) struct Job {
    pub(super) cluster: Cluster,
    pub(super) target: Object,
    /// As it was when the revision was first seen.
    pub(super) object: Value,
    pub(super) behaviour: Behaviour,
    pub(super) shared: Arc<Shared>,
    pub(super) requests: Arc<Semaphore>,
}

/// Why a deletion has not finished.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Deletion {
    HasBindings,
    BrokerDown,
    Running,
}

impl Job {
    pub(super) fn spawn(&self) -> Task {
        Task::spawn(self.clone().run())
    }

    async fn run(self) {
        let kind = self.target.kind;
        if Revision::of(&self.object).is_paused && self.finalizer() == Some(claim::FINALIZER) {
            claim::report_pause(&self).await;
        } else if !self.object["metadata"]["deletionTimestamp"].is_null() {
            match kind {
                Kind::SERVICE_INSTANCE | Kind::SERVICE_BINDING => service_catalog::delete(&self).await,
                _ => self.delete().await,
            }
        } else if self.behaviour.outcome != Outcome::Ignore {
            self.set_finalizer(true).await;
            match kind {
                Kind::SERVICE_INSTANCE => service_catalog::update(&self).await,
                Kind::CF_SERVICE_INSTANCE => korifi::update(&self).await,
                Kind::WIDGET | Kind::GADGET => generic::update(&self).await,
                Kind::SERVICE_BINDING => service_catalog::bind(&self).await,
                Kind::CF_SERVICE_BINDING => {}
                _ => claim::update(&self).await,
            }
        }
        self.mark_settled();
    }

    pub(super) fn mark_settled(&self) {
        lock(&self.shared.settled).insert(uid(&self.object), Revision::of(&self.object));
    }

    pub(super) fn generation(&self) -> &Value {
        &self.object["metadata"]["generation"]
    }

    /// Whether anyone can see the update in progress.
    pub(super) fn takes_time(&self) -> bool {
        let is_provisioned = !self.object["status"].is_null();
        self.behaviour.outcome == Outcome::Hang || (is_provisioned && !self.behaviour.delay.is_zero())
    }

    /// Takes the update's time. False if it never ends.
    pub(super) async fn work(&self) -> bool {
        sleep(self.behaviour.delay).await;
        self.behaviour.outcome != Outcome::Hang
    }

    pub(super) fn condition(&self, condition_type: &str, status: &str, reason: &str, message: &str) -> Value {
        let has_moved = self.takes_time() && !self.target.kind.is_claim();
        let unchanged =
            find_condition(&self.object, condition_type).filter(|old| old["status"] == status && !has_moved);
        let since = unchanged.and_then(|old| old["lastTransitionTime"].as_str()).map_or_else(now, str::to_owned);
        let mut condition = json!({"type": condition_type, "status": status, "reason": reason, "message": message, "lastTransitionTime": since});
        if !self.behaviour.omits_generation && self.target.kind != Kind::SERVICE_INSTANCE {
            condition["observedGeneration"] = self.generation().clone();
        }
        condition
    }

    pub(super) async fn write_status(&self, status: Value) {
        self.patch("/status", json!({"status": status})).await;
    }

    /// Pinned to the UID, so that it never reaches a replacement of the same name.
    pub(super) async fn patch(&self, subresource: &str, mut patch: Value) -> u16 {
        patch["metadata"]["uid"] = self.object["metadata"]["uid"].clone();
        let path = format!("{}{subresource}?fieldManager=controller", self.target.path());
        let (status, reply) = self.request("PATCH", &path, Some(&patch)).await;
        if !matches!(status, 200 | 404 | 409) {
            eprintln!("the stand-in controller cannot patch {path}: {}", reply["message"]);
        }
        status
    }

    pub(super) async fn request(&self, method: &str, path: &str, body: Option<&Value>) -> (u16, Value) {
        persist(&self.target.api, &self.requests, method, path, body).await
    }

    fn finalizer(&self) -> Option<&'static str> {
        match self.target.kind {
            Kind::SERVICE_INSTANCE | Kind::SERVICE_BINDING => Some(service_catalog::FINALIZER),
            Kind::CF_SERVICE_INSTANCE => Some(korifi::INSTANCE_FINALIZER),
            Kind::CF_SERVICE_BINDING => Some(korifi::BINDING_FINALIZER),
            Kind::WIDGET | Kind::GADGET => None,
            _ => Some(claim::FINALIZER),
        }
    }

    pub(super) async fn read(&self) -> Value {
        self.request("GET", &self.target.path(), None).await.1
    }

    pub(super) async fn set_finalizer(&self, is_wanted: bool) {
        let Some(ours) = self.finalizer() else { return };
        let mut object = self.object.clone();
        while uid(&object) == uid(&self.object) {
            let mut finalizers = object["metadata"]["finalizers"].as_array().cloned().unwrap_or_default();
            if finalizers.contains(&json!(ours)) == is_wanted {
                return;
            }
            finalizers.retain(|finalizer| finalizer != ours);
            finalizers.extend(is_wanted.then(|| json!(ours)));
            let metadata = json!({"finalizers": finalizers, "resourceVersion": object["metadata"]["resourceVersion"]});
            if self.patch("", json!({"metadata": metadata})).await != 409 {
                return;
            }
            object = self.read().await;
        }
    }

    /// Polls, since what holds a deletion up can change without a new generation.
    async fn delete(&self) {
        let start = tokio::time::Instant::now();
        let mut reported = None;
        loop {
            let behaviour = self.shared.behaviour(&self.object);
            if behaviour.outcome != Outcome::Ignore {
                if korifi::release_bindings(self).await {
                    break;
                }
                let obstacle = if !self.bindings().await.is_empty() {
                    Deletion::HasBindings
                } else if behaviour.is_broker_down {
                    Deletion::BrokerDown
                } else if behaviour.outcome == Outcome::Hang || start.elapsed() < behaviour.delay {
                    Deletion::Running
                } else {
                    break;
                };
                if reported.replace(obstacle) != Some(obstacle) {
                    match self.target.kind {
                        Kind::CF_SERVICE_INSTANCE => korifi::report_deletion(self, obstacle).await,
                        Kind::WIDGET | Kind::GADGET => generic::report_deletion(self).await,
                        Kind::CF_SERVICE_BINDING => {}
                        _ => claim::report_deletion(self).await,
                    }
                }
            }
            self.mark_settled();
            sleep(RETRY).await;
        }
        if self.target.kind.is_claim() {
            Workload::of(self).stop().await;
        }
        self.set_finalizer(false).await;
    }

    pub(super) async fn bindings(&self) -> Vec<Object> {
        let (kind, pointer) = match self.target.kind {
            Kind::SERVICE_INSTANCE => (Kind::SERVICE_BINDING, "/spec/instanceRef/name"),
            Kind::CF_SERVICE_INSTANCE => (Kind::CF_SERVICE_BINDING, "/spec/service/name"),
            _ => return Vec::new(),
        };
        let Object { api, namespace, name, .. } = &self.target;
        let (_, list) = self.request("GET", &kind.path(namespace), None).await;
        let items = list["items"].as_array().into_iter().flatten();
        items
            .filter(|binding| binding.pointer(pointer).is_some_and(|instance| instance == name))
            .filter_map(|binding| Some(api.object(kind, namespace, binding["metadata"]["name"].as_str()?)))
            .collect()
    }
}

/// Sends a request until the server gives a final answer.
pub(super) async fn persist(
    api: &Api,
    turns: &Semaphore,
    method: &str,
    path: &str,
    body: Option<&Value>,
) -> (u16, Value) {
    let _turn = turns.acquire().await;
    loop {
        match api.exchange(method, path, body).await {
            Ok((429 | 500.., _)) | Err(_) => sleep(RETRY).await,
            Ok(reply) => return reply,
        }
    }
}

pub(super) fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}
