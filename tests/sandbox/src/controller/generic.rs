//! Kinds with standard conditions and no pods.

use serde_json::{Value, json};
use tokio::time::sleep;

use super::behaviour::Outcome;
use super::job::{Job, now};
use crate::version_of;

pub(super) async fn update(job: &Job) {
    if job.takes_time() {
        let ready = if job.behaviour.stays_ready {
            available(job)
        } else {
            job.condition("Ready", "False", "Creating", "Waiting for resources to become ready")
        };
        job.write_status(status(ready)).await;
        if !job.work().await {
            return;
        }
    }
    if matches!(job.behaviour.outcome, Outcome::Fail | Outcome::CannotPull | Outcome::StayPending) {
        return job.write_status(status(unavailable(job))).await;
    }
    let mut working = status(available(job));
    working["currentVersion"] = json!(version_of(&job.object));
    job.write_status(working).await;
    job.mark_settled();
    match job.behaviour.outcome {
        Outcome::FailLate(ready_for) => {
            sleep(ready_for).await;
            transition(job, unavailable(job)).await;
        }
        Outcome::Flap(period) | Outcome::OutOfMemory(period) => {
            for ready in [unavailable(job), available(job)].into_iter().cycle() {
                sleep(period).await;
                transition(job, ready).await;
            }
        }
        _ => {}
    }
}

pub(super) async fn report_deletion(job: &Job) {
    transition(job, job.condition("Ready", "False", "Deleting", "")).await;
}

async fn transition(job: &Job, mut ready: Value) {
    ready["lastTransitionTime"] = json!(now());
    job.write_status(status(ready)).await;
}

fn available(job: &Job) -> Value {
    job.condition("Ready", "True", "Available", "")
}

fn unavailable(job: &Job) -> Value {
    job.condition("Ready", "False", "Unavailable", "The service does not start")
}

fn status(ready: Value) -> Value {
    json!({"observedGeneration": ready["observedGeneration"], "conditions": [ready]})
}
