//! AppCat's claims on Crossplane. The service is a Helm release that is installed without waiting,
//! so the claim is Ready whatever its pods do.

use serde_json::{Value, json};
use tokio::time::sleep;

use super::behaviour::Outcome;
use super::job::Job;
use super::workload::{self, Workload};
use crate::object::find_condition;
use crate::{Kind, version_of};

pub(super) const FINALIZER: &str = "finalizer.apiextensions.crossplane.io";

pub(super) async fn update(job: &Job) {
    let workload = Workload::of(job);
    let mut status = status(job, job.condition("Ready", "True", "Available", ""));
    status["instanceNamespace"] = json!(workload.namespace);
    if job.target.kind == Kind::POSTGRESQL {
        // The composition copies what was asked for, whatever runs.
        status["currentVersion"] = json!(version_of(&job.object));
    }
    if job.behaviour.stays_ready && job.takes_time() {
        job.write_status(status.clone()).await;
        sleep(job.behaviour.delay).await;
    }
    if job.behaviour.outcome != Outcome::RestartNothing || !workload::is_provisioned(&job.object) {
        workload.deploy().await;
    }
    job.write_status(status).await;
}

pub(super) async fn report_pause(job: &Job) {
    let mut conditions = vec![job.condition("Synced", "False", "ReconcilePaused", "Paused by annotation")];
    conditions.extend(find_condition(&job.object, "Ready").cloned());
    job.write_status(json!({"conditions": conditions})).await;
}

pub(super) async fn report_deletion(job: &Job) {
    job.write_status(status(job, job.condition("Ready", "False", "Deleting", ""))).await;
}

fn status(job: &Job, ready: Value) -> Value {
    json!({"conditions": [job.condition("Synced", "True", "ReconcileSuccess", ""), ready]})
}
