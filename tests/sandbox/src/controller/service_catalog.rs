//! service-catalog's ServiceInstance and ServiceBinding, after its source and the recordings in
//! `tests/data/service-catalog`.

use std::time::Duration;

use base64::prelude::*;
use serde_json::{Map, Value, json};
use tokio::time::{Instant, sleep};

use super::behaviour::Outcome;
use super::job::{Job, now};
use super::parameter_checksum;
use crate::Kind;

pub(super) const FINALIZER: &str = "kubernetes-incubator/service-catalog";
/// The catalog has every plan but these two, and once had the second.
const UNKNOWN_PLAN: &str = "nope";
const REMOVED_PLAN: &str = "legacy";
const POLL: Duration = Duration::from_millis(100);
/// The work queue's delay doubles from 5 ms, and it drops an object after 15 retries.
const LAST_RETRY: u32 = 15;

pub(super) async fn update(job: &Job) {
    let (spec, old) = (&job.object["spec"], &job.object["status"]);
    // So a failed update is not retried, and a changed Secret goes unnoticed.
    if old["observedGeneration"] == *job.generation() && old["currentOperation"].is_null() {
        return;
    }
    let scope = if spec["servicePlanExternalName"].is_null() { "clusterService" } else { "service" };
    if spec[format!("{scope}PlanExternalName")] == UNKNOWN_PLAN && spec[format!("{scope}PlanRef")].is_null() {
        let message = "The instance references a ClusterServicePlan that does not exist.";
        return write(job, status(job, "False", "ReferencesNonexistentServicePlan", message)).await;
    }
    // A reference that is set is never resolved again, even if the plan's name has changed.
    let unresolved: Map<_, _> = ["Class", "Plan"]
        .into_iter()
        .map(|what| (format!("{scope}{what}Ref"), json!({"name": spec[format!("{scope}{what}ExternalName")]})))
        .filter(|(key, reference)| spec[key].is_null() && !reference["name"].is_null())
        .collect();
    if !unresolved.is_empty() {
        // This makes a new generation, whose job takes over.
        job.patch("", json!({"spec": unresolved})).await;
        return;
    }
    let plan = &spec[format!("{scope}PlanRef")]["name"];
    if plan == REMOVED_PLAN && old["externalProperties"][format!("{scope}PlanExternalID")] != *plan {
        let message = format!("ClusterServicePlan (ExternalName: {plan}) has been deleted; cannot provision.");
        return write(job, status(job, "False", "ReferencesDeletedServicePlan", &message)).await;
    }
    let (properties, parameters) = match properties(job, scope).await {
        Ok(sent) => sent,
        Err(message) => {
            return write(job, status(job, "False", "ErrorWithParameters", &message)).await;
        }
    };
    let is_new = old["externalProperties"].is_null();
    if job.takes_time() {
        let (operation, reason) = if is_new { ("Provision", "Provisioning") } else { ("Update", "UpdatingInstance") };
        let mut running = status(job, "False", reason, "The broker is working on it");
        start_operation(&mut running, operation, !job.behaviour.is_broker_down);
        running["inProgressProperties"] = properties.clone();
        write(job, running).await;
        if !job.work().await {
            return;
        }
    }
    let reason = if is_new { "ProvisionCallFailed" } else { "UpdateInstanceCallFailed" };
    let answer = |code: u16| {
        let retry = if code == 400 { "will not be retried" } else { "will be retried" };
        let echo: Vec<_> = parameters.values().map(|value| value.to_string().replace('"', "")).collect();
        format!(
            "ServiceBroker returned a failure for update call; update {retry}: Status: {code}; ErrorMessage: <nil>; \
             Description: broker says no to {}; ResponseError: <nil>",
            echo.join(" ")
        )
    };
    let (mut behaviour, mut retries) = (job.behaviour, 0);
    while let Some(code) = behaviour.broker_status.filter(|code| *code != 400) {
        let mut retrying = status(job, "False", reason, &answer(code));
        start_operation(&mut retrying, if is_new { "Provision" } else { "Update" }, false);
        retrying["inProgressProperties"] = properties.clone();
        write(job, retrying).await;
        job.mark_settled();
        // Updates have a backoff of their own, which only a new generation ends.
        sleep(Duration::from_secs(1 << retries.min(10))).await;
        (behaviour, retries) = (job.shared.behaviour(&job.object), retries + 1);
    }
    if behaviour.outcome == Outcome::Fail {
        let message = &behaviour.broker_status.map_or("Update call failed: from the broker".into(), answer);
        let mut failed = status(job, "False", reason, message);
        failed["conditions"].as_array_mut().unwrap().push(job.condition("Failed", "True", reason, message));
        failed["lastConditionState"] = json!("Failed");
        return write(job, failed).await;
    }
    let reason = if is_new { "ProvisionedSuccessfully" } else { "InstanceUpdatedSuccessfully" };
    let mut done = status(job, "True", reason, "The broker has finished");
    done["externalProperties"] = properties;
    done["reconciledGeneration"] = job.generation().clone();
    done["provisionStatus"] = json!("Provisioned");
    write(job, done).await;
}

pub(super) async fn bind(job: &Job) {
    write(job, binding_status(job, "True", "InjectedBindResult", "Injected bind result")).await;
}

/// Nothing tells it that a binding has gone or that the broker is back: it finds out on a retry.
pub(super) async fn delete(job: &Job) {
    let (start, mut retries) = (Instant::now(), 0);
    loop {
        let (seen, behaviour) = (job.read().await, job.shared.behaviour(&job.object));
        let is_running = behaviour.outcome == Outcome::Hang || start.elapsed() < behaviour.delay;
        let obstacle = match job.target.kind {
            _ if behaviour.outcome == Outcome::Ignore => Some(seen["status"].clone()),
            Kind::SERVICE_BINDING => unbind_obstacle(job, behaviour.is_broker_down, is_running).await,
            _ => deprovision_obstacle(job, behaviour.is_broker_down, is_running).await,
        };
        let Some(status) = obstacle else { break };
        let is_polled = status["asyncOpInProgress"] == true;
        if status["conditions"][0]["reason"] != seen["status"]["conditions"][0]["reason"] {
            write(job, status).await;
        }
        job.mark_settled();
        retries = if behaviour.is_backed_off { LAST_RETRY } else { LAST_RETRY.min(retries + 1) };
        let retry_at = Instant::now() + if is_polled { POLL } else { Duration::from_millis(5 << retries) };
        let is_unchanged = async || job.read().await["metadata"]["annotations"] == seen["metadata"]["annotations"];
        while Instant::now() < retry_at && is_unchanged().await {
            sleep(POLL).await;
        }
    }
    if job.target.kind == Kind::SERVICE_INSTANCE {
        let mut done = status(job, "False", "DeprovisionedSuccessfully", "The instance was deprovisioned successfully");
        done["deprovisionStatus"] = json!("Succeeded");
        done["provisionStatus"] = json!("NotProvisioned");
        done.as_object_mut().unwrap().remove("externalProperties");
        write(job, done).await;
        job.mark_settled();
    }
    job.set_finalizer(false).await;
}

/// The status that says why the instance cannot go yet.
async fn deprovision_obstacle(job: &Job, is_broker_down: bool, is_running: bool) -> Option<Value> {
    if !job.bindings().await.is_empty() {
        return Some(status(
            job,
            "False",
            "DeprovisionBlockedByExistingCredentials",
            "Its ServiceBindings must go first",
        ));
    }
    let mut status = match (is_broker_down, is_running) {
        (true, _) => status(job, "Unknown", "DeprovisionCallFailed", "Deprovision call failed: broker is down"),
        (_, true) => status(job, "False", "Deprovisioning", "The broker is working on it"),
        _ => return None,
    };
    start_operation(&mut status, "Deprovision", !is_broker_down);
    Some(status)
}

async fn unbind_obstacle(job: &Job, is_broker_down: bool, is_running: bool) -> Option<Value> {
    let instance = job.object["spec"]["instanceRef"]["name"].as_str()?;
    let path = format!("{}/{instance}", Kind::SERVICE_INSTANCE.path(&job.target.namespace));
    if job.request("GET", &path, None).await.0 == 404 {
        Some(binding_status(job, "False", "ReferencesNonexistentInstance", "References a non-existent ServiceInstance"))
    } else if is_broker_down {
        Some(binding_status(job, "Unknown", "UnbindCallFailed", "Error unbinding: broker is down"))
    } else {
        let mut running = binding_status(job, "False", "Unbinding", "The binding is being deleted asynchronously");
        running["asyncOpInProgress"] = json!(true);
        is_running.then_some(running)
    }
}

fn binding_status(job: &Job, ready: &str, reason: &str, message: &str) -> Value {
    json!({"conditions": [job.condition("Ready", ready, reason, message)], "unbindStatus": "Required"})
}

/// A whole status with this `Ready` condition and no operation, for what the broker already has.
fn status(job: &Job, ready: &str, reason: &str, message: &str) -> Value {
    let (spec, old) = (&job.object["spec"], &job.object["status"]);
    let either =
        |cluster: &str, namespaced: &str| spec[cluster].as_str().or(spec[namespaced].as_str()).unwrap_or_default();
    let mut status = json!({
        "conditions": [job.condition("Ready", ready, reason, message)],
        "lastConditionState": if ready == "True" { "Ready" } else { reason },
        "observedGeneration": job.generation(),
        "reconciledGeneration": old["reconciledGeneration"].as_i64().unwrap_or(0),
        "provisionStatus": old["provisionStatus"].as_str().unwrap_or("NotProvisioned"),
        "deprovisionStatus": "Required",
        "asyncOpInProgress": false,
        "orphanMitigationInProgress": false,
        "userSpecifiedClassName": either("clusterServiceClassExternalName", "serviceClassExternalName"),
        "userSpecifiedPlanName": either("clusterServicePlanExternalName", "servicePlanExternalName"),
    });
    if let Some(properties) = old.get("externalProperties") {
        status["externalProperties"] = properties.clone();
    }
    status
}

fn start_operation(status: &mut Value, operation: &str, is_async: bool) {
    status["currentOperation"] = json!(operation);
    status["operationStartTime"] = json!(now());
    status["asyncOpInProgress"] = json!(is_async);
}

/// Replaces the status, since merging would keep parameters that were removed.
async fn write(job: &Job, status: Value) {
    let patch = json!([
        {"op": "test", "path": "/metadata/uid", "value": job.object["metadata"]["uid"]},
        {"op": "add", "path": "/status", "value": status},
    ]);
    job.request("PATCH", &format!("{}/status", job.target.path()), Some(&patch)).await;
}

/// What the broker is sent, as the status records it, and the parameters with those from Secrets.
async fn properties(job: &Job, scope: &str) -> Result<(Value, Map<String, Value>), String> {
    let spec = &job.object["spec"];
    let mut parameters = spec["parameters"].as_object().cloned().unwrap_or_default();
    let mut redacted = parameters.clone();
    for source in spec["parametersFrom"].as_array().into_iter().flatten() {
        for (key, value) in secret_parameters(job, &source["secretKeyRef"])
            .await
            .ok_or("A Secret is missing or holds no JSON object")?
        {
            if parameters.insert(key.clone(), value).is_some() {
                return Err(format!("The parameter {key} is set twice"));
            }
            redacted.insert(key, json!("<redacted>"));
        }
    }
    let plan = spec[format!("{scope}PlanRef")]["name"].as_str().unwrap_or_default();
    let mut properties = json!({"clusterServicePlanExternalID": "", "clusterServicePlanExternalName": ""});
    properties[format!("{scope}PlanExternalID")] = json!(plan);
    properties[format!("{scope}PlanExternalName")] = json!(plan);
    if !parameters.is_empty() {
        properties["parameterChecksum"] = json!(parameter_checksum(&Value::Object(parameters.clone())));
        properties["parameters"] = Value::Object(redacted);
    }
    Ok((properties, parameters))
}

async fn secret_parameters(job: &Job, reference: &Value) -> Option<Map<String, Value>> {
    let path = format!("{}/{}", Kind::SECRET.path(&job.target.namespace), reference["name"].as_str()?);
    let (_, secret) = job.request("GET", &path, None).await;
    let bytes = BASE64_STANDARD.decode(secret["data"][reference["key"].as_str()?].as_str()?).ok()?;
    serde_json::from_slice(&bytes).ok()
}
