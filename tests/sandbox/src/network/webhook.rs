//! Real admission webhooks, driven by closures.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use base64::prelude::*;
use http::Response;
use http_body_util::BodyExt;
use serde_json::{Value, json};

use super::https;
use crate::api::typed;
use crate::runtime::Task;
use crate::servers::pki;
use crate::world::WORLD_LABEL;
use crate::{Kind, Object, World, eventually};

/// The name of the dry runs that find out whether a webhook is in effect.
const PROBE: &str = "webhook-probe";

/// A request that the API server asks a webhook about.
#[derive(Clone, Debug)]
pub struct Admission {
    /// `CREATE`, `UPDATE` or `DELETE`.
    pub operation: String,
    pub name: String,
    pub dry_run: bool,
    /// Null on deletion.
    pub object: Value,
    /// Null on creation.
    pub old_object: Value,
}

/// A webhook on the custom kinds in a world's namespaces, apart from their status. It sees the
/// test's own writes too. It is in effect from its creation until it is dropped.
#[must_use = "dropping a webhook removes it"]
pub struct Webhook {
    configuration: Object,
    namespace: String,
    was_probed: Arc<AtomicBool>,
    _listener: Task,
}

impl World {
    /// Refuses the requests for which `validate` returns a message.
    pub fn validating_webhook(
        &self,
        control_plane: &str,
        validate: impl Fn(&Admission) -> Result<(), String> + Send + Sync + 'static,
    ) -> Webhook {
        Webhook::start(self, control_plane, Kind::VALIDATING_WEBHOOK, move |admission| match validate(&admission) {
            Ok(()) => json!({"allowed": true}),
            Err(message) => {
                json!({"allowed": false, "status": {"code": 403, "message": message}})
            }
        })
    }

    /// Answers with whatever `respond` returns as the `response` of an AdmissionReview.
    pub fn answering_webhook(
        &self,
        control_plane: &str,
        respond: impl Fn(Admission) -> Value + Send + Sync + 'static,
    ) -> Webhook {
        Webhook::start(self, control_plane, Kind::VALIDATING_WEBHOOK, respond)
    }

    /// Lets `mutate` edit the `spec` and `metadata` of each object that is created or updated.
    pub fn mutating_webhook(
        &self,
        control_plane: &str,
        mutate: impl Fn(&mut Value) + Send + Sync + 'static,
    ) -> Webhook {
        Webhook::start(self, control_plane, Kind::MUTATING_WEBHOOK, move |mut admission| {
            if admission.object.is_null() {
                return json!({"allowed": true});
            }
            mutate(&mut admission.object);
            let patch = ["spec", "metadata"]
                .map(|key| json!({"op": "add", "path": format!("/{key}"), "value": admission.object[key]}));
            json!({"allowed": true, "patchType": "JSONPatch", "patch": BASE64_STANDARD.encode(json!(patch).to_string())})
        })
    }
}

impl Webhook {
    fn start(
        world: &World,
        control_plane: &str,
        kind: Kind,
        decide: impl Fn(Admission) -> Value + Send + Sync + 'static,
    ) -> Self {
        let was_probed = Arc::<AtomicBool>::default();
        let probed = was_probed.clone();
        let decide = Arc::new(move |admission: Admission| {
            if admission.name != PROBE {
                return decide(admission);
            }
            probed.store(true, SeqCst);
            json!({"allowed": true})
        });
        let (address, listener) = https::serve(move |request| {
            let decide = decide.clone();
            async move {
                let review: Value = serde_json::from_slice(&request.collect().await?.to_bytes())?;
                let admission = admission(&review["request"]);
                let mut response = tokio::task::spawn_blocking(move || decide(admission)).await?;
                response["uid"] = review["request"]["uid"].clone();
                let review = json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response});
                Ok(Response::builder()
                    .header("content-type", "application/json")
                    .body(https::body(review.to_string()))?)
            }
        });
        let configuration = json!({
            "metadata": {"generateName": "sandbox-"},
            "webhooks": [{
                "name": "sandbox.example.com",
                "admissionReviewVersions": ["v1"],
                "sideEffects": "None",
                "timeoutSeconds": 30,
                "clientConfig": {"url": format!("https://{address}/"), "caBundle": BASE64_STANDARD.encode(pki::authority_pem())},
                "namespaceSelector": {"matchLabels": {WORLD_LABEL: world.label()}},
                "rules": [{
                    "apiGroups": Kind::CUSTOM.map(|kind| kind.group), "apiVersions": ["*"], "resources": ["*"],
                    "operations": ["CREATE", "UPDATE", "DELETE"], "scope": "Namespaced",
                }],
            }],
        });
        let configuration = world.cluster(control_plane).create(kind, "", configuration);
        let webhook = Self { configuration, namespace: world.namespace(), was_probed, _listener: listener };
        eventually("the webhook is in effect", || webhook.is_called());
        webhook
    }

    fn is_called(&self) -> bool {
        let path = format!("{}?dryRun=All", Kind::WIDGET.path(&self.namespace));
        self.configuration.api.call(
            "POST",
            &path,
            Some(&typed(Kind::WIDGET, json!({"metadata": {"name": PROBE}, "spec": {}}))),
        );
        self.was_probed.swap(false, SeqCst)
    }
}

impl Drop for Webhook {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.configuration.delete();
            eventually("the webhook is gone", || !self.is_called());
        }
    }
}

fn admission(request: &Value) -> Admission {
    let text = |key: &str| request[key].as_str().unwrap_or_default().to_owned();
    Admission {
        operation: text("operation"),
        name: text("name"),
        dry_run: request["dryRun"] == true,
        object: request["object"].clone(),
        old_object: request["oldObject"].clone(),
    }
}
