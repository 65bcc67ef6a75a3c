//! Kubernetes service-catalog's ServiceInstance.

use jiff::Timestamp;
use serde_json::{Map, Value};

use super::{Bindings, Delivery, Platform, Teardown};
use crate::{
    model::{Change, Diagnostic, FieldChange, FieldPath, Health, Object, Row, SecretValue, Source, go_json, text},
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

fn at_broker<'a>(live: &'a Object, key: &str) -> Option<&'a str> {
    live.text(&["status", "externalProperties", key])
}

/// The broker's plan, where it is not the one that the spec names.
fn other_plan_at_broker(live: &Object) -> Option<&str> {
    let key = plan_keys(live).name;
    let named = live.text(&["spec", key])?;
    at_broker(live, key).filter(|actual| *actual != named)
}

fn is_set(live: &Object, flag: &str) -> bool {
    live.at(&["status", flag]).is_some_and(|value| value == true)
}

impl Platform for ServiceCatalog {
    fn health(&self, live: &Object) -> Health {
        let ready = live.condition("Ready");
        let operation = live.text(&["status", "currentOperation"]);
        if let Some(operation) = operation.or(is_set(live, "orphanMitigationInProgress").then_some("orphan mitigation"))
        {
            let progress = ready.map(|ready| format!(": {}", ready.describe())).unwrap_or_default();
            return Health::InProgress(format!("an operation is running on it ({operation}){progress}"));
        }
        if live.is_newer_than(Some(live.observed_generation().unwrap_or(0))) {
            return Health::not_observed();
        }
        if let Some(failed) = live.condition("Failed").filter(|failed| failed.is_true()) {
            return Health::Failed(failed.describe());
        }
        match (ready, other_plan_at_broker(live)) {
            (None, _) => Health::not_observed(),
            (Some(ready), _) if !ready.is_true() => Health::Unhealthy(ready.describe()),
            (_, Some(plan)) => Health::Unhealthy(format!("the broker still has plan {plan}")),
            (_, None) => Health::Healthy { proven: true },
        }
    }

    fn failed_update(&self, live: &Object, _now: Timestamp) -> Option<Diagnostic> {
        let Health::Failed(why) = self.health(live) else { return None };
        let diagnostic = Diagnostic::new(format!("the broker refused its last update: {why}"));
        Some(
            diagnostic
                .hint("nothing retries it; correct the value in the portal, or mend the cause and pass --retry-failed"),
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
        let is_settled = matches!(health, Health::Healthy { .. } | Health::Unhealthy(_));
        let is_retry = matches!(health, Health::Failed(_))
            && (delivery.retry_failed || !(delivery.last_delivered.is_empty() || delivery.last_delivered == stamps));
        let is_outdated = is_settled
            && live.at(&["status", "externalProperties"]).is_some()
            && parameters.is_some_and(|parameters| !has_checksum(parameters, at_broker(live, "parameterChecksum")));

        // While the reference stays, a new name gives Ready=True on the old plan.
        let keys = plan_keys(live);
        let is_plan = |path: &FieldPath| path.keys() == ["spec", keys.name];
        let stuck_plan = other_plan_at_broker(live)
            .filter(|_| is_settled && delivery.desired.iter().any(|field| is_plan(&field.path)));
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
        let failed = live.text(&["status", "deprovisionStatus"]) == Some("Failed")
            || ready.is_some_and(|ready| ready.reason == "DeprovisionCallFailed");
        failed.then(|| ready.map_or_else(|| "deprovisioning failed".into(), |ready| ready.describe()))
    }

    fn is_deprovisioning(&self, live: &Object) -> bool {
        live.text(&["status", "currentOperation"]) == Some("Deprovision") && self.deletion_failure(live).is_none()
    }

    fn left_running(&self, live: &Object) -> Option<String> {
        let id = live.text(&["spec", "externalID"]).unwrap_or("unknown");
        Some(format!("the service at the broker, with instance id {id}"))
    }

    fn teardown(&self) -> Teardown {
        Teardown {
            finalizers: &["kubernetes-incubator/service-catalog"],
            bindings: Some(Bindings { kind: "ServiceBinding", instance_name: &["spec", "instanceRef", "name"] }),
            purge_annotation: None,
        }
    }
}

fn set(change: &mut Change, live: &Object, key: &str, new: Option<Value>) {
    let path = FieldPath::of(&["spec", key]);
    let old = live.get(&path).cloned();
    if old != new && !change.fields.iter().any(|field| field.path.overlaps(&path)) {
        change.fields.push(FieldChange { path, old, new, source: Source::Platform, sensitive: false });
    }
}

/// The parameters as the controller sends them. It refuses a key that is set twice.
fn merged_parameters(object: &Object, secrets: &[SecretValue]) -> Result<Map<String, Value>, Diagnostic> {
    let inline = object.at(&["spec", "parameters"]).and_then(Value::as_object);
    let mut merged = inline.cloned().unwrap_or_default();
    for secret in secrets {
        let (name, key) = (&secret.stamp.name, &secret.stamp.key);
        let Some(Value::Object(parameters)) = secret.json() else {
            return Err(Diagnostic::new(format!("key {key} of Secret {name} does not hold a JSON object"))
                .hint("correct the Secret"));
        };
        for (parameter, value) in parameters {
            let is_inline = inline.is_some_and(|inline| inline.contains_key(&parameter));
            if merged.insert(parameter.clone(), value).is_some() {
                let other = if is_inline { "spec.parameters" } else { "another Secret" };
                return Err(Diagnostic::new(format!(
                    "the parameter {parameter} is set by both Secret {name} and {other}"
                ))
                .hint("service-catalog refuses that, even with equal values; remove one of the two"));
            }
        }
    }
    Ok(merged)
}

/// A checksum is an unsalted digest of secrets, so it is compared here and goes nowhere else.
fn has_checksum(parameters: Map<String, Value>, checksum: Option<&str>) -> bool {
    let Some(checksum) = checksum else { return parameters.is_empty() };
    let json = go_json::remarshalled(&parameters.into());
    [go_json::before_go_1_22(&json), json].iter().any(|json| text::sha256_hex(json.as_bytes()) == checksum)
}
