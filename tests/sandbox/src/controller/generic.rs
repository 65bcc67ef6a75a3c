//! Crossplane claims, and generic kinds with standard conditions.

use serde_json::{Value, json};
use tokio::time::sleep;

use super::behaviour::Outcome;
use super::job::{Job, now};
use crate::object::find_condition;
use crate::{Kind, version_of};

pub(super) const FINALIZER: &str = "finalizer.apiextensions.crossplane.io";

pub(super) async fn update(job: &Job) {
    if job.takes_time() {
        let ready = if job.behaviour.stays_ready {
            available(job)
        } else {
            job.condition("Ready", "False", "Creating", "Waiting for resources to become ready")
        };
        job.write_status(status(job, ready)).await;
        if !job.work().await {
            return;
        }
    }
    if job.behaviour.outcome == Outcome::Fail {
        return job.write_status(status(job, unavailable(job))).await;
    }
    let mut working = status(job, available(job));
    if job.target.kind == Kind::POSTGRESQL || is_generic(job) {
        working["currentVersion"] = json!(version_of(&job.object));
    }
    job.write_status(working).await;
    job.mark_settled();
    match job.behaviour.outcome {
        Outcome::FailLate(ready_for) => {
            sleep(ready_for).await;
            transition(job, unavailable(job)).await;
        }
        Outcome::Flap(period) => {
            for ready in [unavailable(job), available(job)].into_iter().cycle() {
                sleep(period).await;
                transition(job, ready).await;
            }
        }
        _ => {}
    }
}

pub(super) async fn report_pause(job: &Job) {
    let mut conditions = vec![job.condition("Synced", "False", "ReconcilePaused", "Paused by annotation")];
    conditions.extend(find_condition(&job.object, "Ready").cloned());
    job.write_status(json!({"conditions": conditions})).await;
}

pub(super) async fn report_deletion(job: &Job) {
    transition(job, job.condition("Ready", "False", "Deleting", "")).await;
}

async fn transition(job: &Job, mut ready: Value) {
    ready["lastTransitionTime"] = json!(now());
    job.write_status(status(job, ready)).await;
}

fn available(job: &Job) -> Value {
    job.condition("Ready", "True", "Available", "")
}

fn unavailable(job: &Job) -> Value {
    job.condition("Ready", "False", "Unavailable", "The service does not start")
}

fn status(job: &Job, ready: Value) -> Value {
    if is_generic(job) {
        json!({"observedGeneration": ready["observedGeneration"], "conditions": [ready]})
    } else {
        json!({"conditions": [job.condition("Synced", "True", "ReconcileSuccess", ""), ready]})
    }
}

fn is_generic(job: &Job) -> bool {
    matches!(job.target.kind, Kind::WIDGET | Kind::GADGET)
}
