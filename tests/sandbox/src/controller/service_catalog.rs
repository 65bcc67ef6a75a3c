//! service-catalog's ServiceInstance, after the recordings in `tests/data/service-catalog`.

use base64::prelude::*;
use serde_json::{Map, Value, json};

use super::behaviour::Outcome;
use super::job::{Deletion, Job, now};
use super::parameter_checksum;
use crate::Kind;

pub(super) const FINALIZER: &str = "kubernetes-incubator/service-catalog";

pub(super) async fn update(job: &Job) {
    let (spec, old) = (&job.object["spec"], &job.object["status"]);
    // So a failed update is not retried, and a changed Secret goes unnoticed.
    if old["observedGeneration"] == *job.generation() && old["currentOperation"].is_null() {
        return;
    }
    let scope = if spec["servicePlanExternalName"].is_null() { "clusterService" } else { "service" };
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
    let properties = match properties(job, scope).await {
        Ok(properties) => properties,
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
    if job.behaviour.outcome == Outcome::Fail {
        let reason = if is_new { "ProvisionCallFailed" } else { "UpdateInstanceCallFailed" };
        let message = "Update call failed: from the broker";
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

pub(super) async fn report_deletion(job: &Job, obstacle: Deletion) {
    let mut status = match obstacle {
        Deletion::HasBindings => {
            status(job, "False", "DeprovisionBlockedByExistingCredentials", "Its ServiceBindings must go first")
        }
        Deletion::BrokerDown => {
            status(job, "Unknown", "DeprovisionCallFailed", "Deprovision call failed: broker is down")
        }
        Deletion::Running => status(job, "False", "Deprovisioning", "The broker is working on it"),
    };
    if obstacle != Deletion::HasBindings {
        start_operation(&mut status, "Deprovision", obstacle == Deletion::Running);
    }
    write(job, status).await;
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

/// What the broker is sent: the referenced plan, and the parameters with those from Secrets.
async fn properties(job: &Job, scope: &str) -> Result<Value, String> {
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
        properties["parameterChecksum"] = json!(parameter_checksum(&Value::Object(parameters)));
        properties["parameters"] = Value::Object(redacted);
    }
    Ok(properties)
}

async fn secret_parameters(job: &Job, reference: &Value) -> Option<Map<String, Value>> {
    let path = format!("{}/{}", Kind::SECRET.path(&job.target.namespace), reference["name"].as_str()?);
    let (_, secret) = job.request("GET", &path, None).await;
    let bytes = BASE64_STANDARD.decode(secret["data"][reference["key"].as_str()?].as_str()?).ok()?;
    serde_json::from_slice(&bytes).ok()
}
