//! Kubernetes service-catalog's ServiceInstance.

mod broker_text;
mod parameters;
mod status;

use jiff::Timestamp;
use parameters::{has_checksum, merged_parameters};
use serde_json::Value;
use status::{UpdateFailure, at_broker, other_plan_at_broker};

use super::{Bindings, Delivery, Leftover, Platform, Teardown};
use crate::{
    model::{Change, Diagnostic, FieldChange, FieldPath, Health, Object, Row, Source, text},
    profile::DesiredField,
};

pub struct ServiceCatalog;

/// The keys that name the plan, which differ between cluster and namespaced brokers.
struct PlanKeys {
    name: &'static str,
    reference: &'static str,
}

const CLUSTER: PlanKeys = PlanKeys { name: "clusterServicePlanExternalName", reference: "clusterServicePlanRef" };
const NAMESPACED: PlanKeys = PlanKeys { name: "servicePlanExternalName", reference: "servicePlanRef" };

fn has_spec_key(live: &Object, keys: &[&str]) -> bool {
    keys.iter().any(|key| live.at(&["spec", key]).is_some_and(|value| value != ""))
}

fn plan_keys(live: &Object) -> PlanKeys {
    let keys = ["serviceClassExternalName", "serviceClassExternalID", "serviceClassName", NAMESPACED.name];
    if has_spec_key(live, &keys) { NAMESPACED } else { CLUSTER }
}

impl Platform for ServiceCatalog {
    fn health(&self, live: &Object) -> Health {
        status::health(live)
    }

    fn failed_update(&self, live: &Object, _now: Timestamp) -> Option<Diagnostic> {
        let is_ready = live.condition("Ready").is_some_and(|ready| ready.is_true());
        let (what, why, hint) = match (self.health(live), status::failure(live)) {
            (Health::Failed(why), Some((UpdateFailure::Refused, _))) => (
                "the broker refused its last update",
                why,
                "nothing retries it; correct the value in the portal, or mend the cause and pass --retry-failed",
            ),
            (Health::Failed(why), Some((UpdateFailure::Retried, _))) => (
                "its last update fails at the broker",
                why,
                "service-catalog keeps retrying it; mend the broker, or correct the value in the portal",
            ),
            (Health::Failed(why), _) => (
                "its plan or class is not in the broker's catalog",
                why,
                "give it a plan that the catalog has, in the portal; svcat marketplace lists them",
            ),
            (Health::Unhealthy(why), _) if !is_ready => (
                "service-catalog cannot send its last update",
                why,
                "service-catalog keeps retrying it; mend what the message names",
            ),
            _ => return None,
        };
        Some(Diagnostic::new(format!("{what}: {why}")).hint(hint))
    }

    fn withheld<'a>(&self, live: &'a Object) -> Vec<&'a str> {
        live.conditions().filter_map(|condition| broker_text::withheld(live, condition)).collect()
    }

    fn is_bookkeeping(&self, path: &FieldPath) -> bool {
        let is_index = path.is_in_metadata() && path.last_key().starts_with("servicecatalog.k8s.io/spec.");
        is_index || path.starts_with(&FieldPath::of(&["spec", "userInfo"]))
    }

    fn webhook_hint(&self, live: &Object, change: &Change, message: &str) -> Option<&'static str> {
        let is_locked = ["Another update for this service instance", "when currentOperation is present"]
            .iter()
            .any(|words| message.contains(words));
        if is_locked && status::failure(live).is_some() {
            return Some(
                "service-catalog's webhook allows no change while the controller retries the failed update, and \
                 only the broker can end that: have it accept the update or answer 400, then run this again. \
                 A webhook that runs with --feature-gates OriginatingIdentityLocking=false lets new parameters through",
            );
        }
        let clears_plan = change.sent().any(|field| field.path.keys() == ["spec", NAMESPACED.reference]);
        // A webhook that is not running at all refuses the connection, or has no endpoints.
        let is_cut_off = ["EOF", "stream error", "connection reset"].iter().any(|words| message.contains(words));
        (clears_plan && is_cut_off && message.contains("failed calling webhook")).then_some(
            "service-catalog's webhook crashes when an instance of a namespaced broker changes its plan, as it does \
             for kubectl. Check that the new plan exists, then set spec.servicePlanExternalName by hand, and remove \
             spec.servicePlanRef and spec.serviceClassRef in the same patch",
        )
    }

    fn adapt(&self, _row: &Row, live: &Object, desired: &mut Vec<DesiredField>) -> Result<(), Diagnostic> {
        let is_plan =
            |field: &DesiredField| field.source == Source::Plan && field.path.keys() == ["spec", CLUSTER.name];
        let Some(index) = desired.iter().position(is_plan) else { return Ok(()) };
        let (plan, key) = (desired.remove(index), plan_keys(live).name);
        let path = FieldPath::of(&["spec", key]);

        let by_id =
            ["clusterServicePlanExternalID", "clusterServicePlanName", "servicePlanExternalID", "servicePlanName"];
        if has_spec_key(live, &by_id) {
            // The catalog refuses an instance that names its plan in two ways.
            if at_broker(live, key) != plan.value.as_ref().and_then(Value::as_str) {
                return Err(Diagnostic::new(format!("it selects its plan by id, so {path} cannot change it"))
                    .hint("change this instance's plan by hand"));
            }
        } else if !desired.iter().any(|field| field.path == path) {
            desired.push(DesiredField { path, ..plan });
        }
        Ok(())
    }

    fn freezes_spec(&self) -> bool {
        true
    }

    fn reads_secrets(&self) -> bool {
        true
    }

    fn secret_keys(&self, live: &Object) -> Vec<(String, String)> {
        let sources = live.at(&["spec", "parametersFrom"]).and_then(Value::as_array).into_iter().flatten();
        let name_and_key = |source: &Value| {
            let text = |key| Some(source.get("secretKeyRef")?.get(key)?.as_str()?.to_owned());
            text("name").zip(text("key"))
        };
        sources.filter_map(name_and_key).collect()
    }

    fn deliver(&self, delivery: &Delivery, change: &mut Change) -> Result<Vec<String>, Diagnostic> {
        let live = delivery.live;
        if change.touches_spec() {
            merged_parameters(&change.applied_to(live), delivery.secrets)?;
        }
        let parameters = match merged_parameters(live, delivery.secrets) {
            Err(diagnostic) if !change.touches_spec() => return Err(diagnostic),
            parameters => parameters.ok(),
        };
        let mut notes = Vec::new();
        if !change.touches_spec() && !delivery.may_start_update {
            return Ok(notes);
        }
        let stamps: Vec<_> = delivery.secrets.iter().map(|secret| secret.stamp.clone()).collect();
        let health = self.health(live);
        // Short of Ready, the controller is still trying, and another write would add nothing. Only a
        // mended Secret is news to it.
        let is_settled = matches!(health, Health::Healthy { .. } | Health::Unhealthy(_))
            && live.condition("Ready").is_some_and(|ready| ready.is_true() || ready.reason == "ErrorWithParameters");
        let is_retry = matches!(health, Health::Failed(_))
            && (delivery.retry_failed || !(delivery.last_delivered.is_empty() || delivery.last_delivered == stamps));
        let is_outdated = is_settled
            && live.at(&["status", "externalProperties"]).is_some()
            && parameters.is_some_and(|parameters| !has_checksum(parameters, at_broker(live, "parameterChecksum")));

        // While the reference stays, a new name gives Ready=True on the old plan.
        let keys = plan_keys(live);
        let is_ready = live.condition("Ready").is_some_and(|ready| ready.is_true());
        let is_plan = |path: &FieldPath| path.keys() == ["spec", keys.name];
        let stuck_plan = other_plan_at_broker(live)
            .filter(|_| is_ready && is_settled && delivery.desired.iter().any(|field| is_plan(&field.path)));
        if stuck_plan.is_some() || change.fields.iter().any(|field| is_plan(&field.path)) {
            set(change, live, keys.reference, None);
        }
        notes.extend(stuck_plan.map(|plan| format!("the broker still has plan {plan}")));

        if is_outdated || is_retry {
            let secrets = text::list(stamps.iter().map(|stamp| format!("{} (key {})", stamp.name, stamp.key)));
            notes.push(match (is_retry, stamps.is_empty()) {
                (true, _) => "asks the broker again, after an update that failed".into(),
                (false, true) => "the broker has other parameters than the spec".into(),
                (false, false) => format!("the broker does not have the current content of Secret {secrets}"),
            });
            if delivery.may_start_update {
                let requests = live.at(&["spec", "updateRequests"]).and_then(Value::as_i64).unwrap_or(0);
                set(change, live, "updateRequests", Some(requests.saturating_add(1).into()));
            }
            change.secrets = stamps;
        }
        Ok(notes)
    }

    fn deletion_failure(&self, live: &Object) -> Option<String> {
        let ready = live.condition("Ready");
        let failed = self.has_given_up(live)
            || ready.is_some_and(|ready| ["DeprovisionCallFailed", "UnbindCallFailed"].contains(&ready.reason));
        failed.then(|| ready.map_or_else(|| "deprovisioning failed".into(), |ready| broker_text::describe(live, ready)))
    }

    fn is_deprovisioning(&self, live: &Object) -> bool {
        // The controller sees an update through at the broker before it starts to deprovision.
        let is_calling = matches!(status::text(live, "currentOperation"), Some("Deprovision" | "Unbind"))
            && live.condition("Ready").is_some_and(|ready| ready.reason.ends_with("RequestInFlight"));
        is_calling || status::is_set(live, "asyncOpInProgress")
    }

    fn has_given_up(&self, live: &Object) -> bool {
        // A binding cannot be unbound once its instance is gone.
        teardown_status(live) == Some("Failed")
            || live.condition("Ready").is_some_and(|ready| ready.reason == "ReferencesNonexistentInstance")
    }

    fn left_running(&self, live: &Object) -> Vec<Leftover> {
        // The controller says `Required` before it first calls the broker.
        if matches!(teardown_status(live), None | Some("NotRequired" | "Succeeded")) {
            return Vec::new();
        }
        let id = live.text(&["spec", "externalID"]).unwrap_or("unknown");
        vec![Leftover::outside(match live.at(&["spec", "instanceRef"]) {
            Some(_) => format!("the credentials at the broker, with binding id {id}"),
            None => format!("the service at the broker, with instance id {id}"),
        })]
    }

    fn teardown(&self) -> Teardown {
        Teardown {
            finalizers: &["kubernetes-incubator/service-catalog"],
            bindings: Some(Bindings { kind: "ServiceBinding", instance_name: &["spec", "instanceRef", "name"] }),
            purge_annotation: None,
            needs_waking: true,
            resolved: &["clusterServiceClassRef", CLUSTER.reference, "serviceClassRef", NAMESPACED.reference],
        }
    }
}

/// Whether the broker has something to take down, for an instance or a binding.
fn teardown_status(live: &Object) -> Option<&str> {
    status::text(live, "deprovisionStatus").or(status::text(live, "unbindStatus"))
}

fn set(change: &mut Change, live: &Object, key: &str, new: Option<Value>) {
    let path = FieldPath::of(&["spec", key]);
    let old = live.get(&path).cloned();
    if old != new && !change.fields.iter().any(|field| field.path.overlaps(&path)) {
        change.fields.push(FieldChange {
            path,
            old,
            new,
            source: Source::Platform,
            sensitive: false,
            public: Vec::new(),
        });
    }
}
