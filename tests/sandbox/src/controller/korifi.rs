//! Korifi's CFServiceInstance.

use serde_json::{Value, json};

use super::behaviour::Outcome;
use super::job::{Deletion, Job};
use crate::Kind;
use crate::object::{find_condition, merge};

pub(super) const INSTANCE_FINALIZER: &str = "cfServiceInstance.korifi.cloudfoundry.org";
pub(super) const BINDING_FINALIZER: &str = "cfServiceBinding.korifi.cloudfoundry.org";
const PURGE: &str = "korifi.cloudfoundry.org/deprovision-without-broker";

pub(super) async fn update(job: &Job) {
    let ready = job.condition("Ready", "True", "Ready", "");
    let plan = &job.object["spec"]["planGuid"];
    if job.object["spec"]["type"] != "managed" || job.behaviour.is_released_korifi {
        return report(
            job,
            vec![ready],
            json!({"planGuid": null, "provisioned": null, "brokerReconciledGeneration": null}),
        )
        .await;
    }
    let operation_type = if job.object["status"]["provisioned"] == true { "update" } else { "create" };
    let operation = |state: &str| json!({"lastOperation": {"type": operation_type, "state": state}});
    if job.takes_time() {
        report(job, vec![job.condition("Ready", "False", "UpdateInProgress", "")], operation("in progress")).await;
        if !job.work().await {
            return;
        }
    }
    if job.behaviour.outcome == Outcome::Fail {
        let failure = |condition_type, status| {
            job.condition(condition_type, status, "UpdateFailed", "The broker refused the plan")
        };
        return report(job, vec![failure("Ready", "False"), failure("UpdateFailed", "True")], operation("failed"))
            .await;
    }
    let mut status = json!({"planGuid": plan, "provisioned": true, "brokerReconciledGeneration": job.generation()});
    merge(&mut status, operation("succeeded"));
    report(job, vec![ready], status).await;
}

pub(super) async fn report_deletion(job: &Job, obstacle: Deletion) {
    let (reason, message, state) = match obstacle {
        Deletion::HasBindings => ("BindingsAvailable", "Waiting for bindings to go", "initial"),
        Deletion::BrokerDown => ("DeprovisionFailed", "broker is down", "failed"),
        Deletion::Running => ("DeprovisionInProgress", "", "in progress"),
    };
    let operation = json!({"lastOperation": {"type": "delete", "state": state, "description": message}});
    report(job, vec![job.condition("Ready", "False", reason, message)], operation).await;
}

/// Deletes the bindings of a Korifi instance that is being deleted. True if the instance is being
/// purged, in which case neither it nor they wait for the broker.
pub(super) async fn release_bindings(job: &Job) -> bool {
    if job.target.kind != Kind::CF_SERVICE_INSTANCE {
        return false;
    }
    let is_purged = job.read().await["metadata"]["annotations"][PURGE] == "true";
    for binding in job.bindings().await {
        let (_, deleted) = job.request("DELETE", &binding.path(), None).await;
        if let Some(finalizers) = deleted["metadata"]["finalizers"].as_array().filter(|_| is_purged) {
            let others: Vec<_> = finalizers.iter().filter(|name| *name != BINDING_FINALIZER).collect();
            job.request("PATCH", &binding.path(), Some(&json!({"metadata": {"finalizers": others}}))).await;
        }
    }
    is_purged
}

async fn report(job: &Job, mut conditions: Vec<Value>, mut status: Value) {
    // Korifi never clears this condition.
    if conditions.iter().all(|condition| condition["type"] != "UpdateFailed") {
        conditions.extend(find_condition(&job.object, "UpdateFailed").cloned());
    }
    status["conditions"] = json!(conditions);
    status["observedGeneration"] = job.generation().clone();
    job.write_status(status).await;
}
