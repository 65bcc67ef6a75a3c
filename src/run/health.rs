//! The signals that only `status` reads for instances that no rollout has written.

use std::collections::HashMap;

use super::Review;
use crate::{
    health::{self, Signals},
    model::{Diagnostic, HealthLabel, InstanceId, Outcome, State},
    scan::{self, PodFinding, PodLists, Reading, Scanner},
};

/// Adds the pods to each instance's health. `lister` has made the lists. Returns why some could not be read.
pub async fn add_pods(review: &mut Review<'_>, lister: &Scanner, lists: PodLists) -> Vec<Diagnostic> {
    let mut failures = HashMap::new();
    for (row, finding) in lister.judge_pods(lists, &mut review.scanned.plans).await {
        let outcome = review.scanned.outcome_mut(&row.id);
        match finding {
            PodFinding::AllReady if outcome.health == Some(HealthLabel::Unverified) => {
                outcome.health = Some(HealthLabel::Ready);
            }
            PodFinding::AllReady => {}
            PodFinding::Trouble(label, cause) => set_health(outcome, label, cause),
            PodFinding::Unreadable(why) => {
                forget_good_health(outcome);
                failures.entry(row.id.control_plane.clone()).or_insert(why);
            }
        }
    }
    failures.into_values().collect()
}

/// Adds all of one instance's signals to its health, its probe too. Its plan must have kept the object.
pub async fn add_signals(review: &mut Review<'_>, id: &InstanceId) -> Result<Signals, Diagnostic> {
    let plan = review.scanned.plan(id);
    let Some((plan, detail)) = plan.and_then(|plan| Some((plan, plan.detail.as_ref()?))) else {
        return Ok(Signals::default());
    };
    let (planner, instance) = (&review.scanner.planner, &detail.instance);
    let how = Reading { probe: true, paced: false };
    let signals = scan::read_signals(&review.scanner, &[instance], how).await.remove(0);
    match &signals {
        Ok(signals) => {
            let health = health::current(planner.profile(&instance.row), &instance.live, signals);
            let cause = planner.health_cause(instance, &plan.outcome.change, &health);
            set_health(review.scanned.outcome_mut(id), health.label(), cause);
        }
        Err(_) => forget_good_health(review.scanned.outcome_mut(id)),
    }
    signals
}

/// What has failed stays so until a run sees it pass.
fn set_health(outcome: &mut Outcome, label: HealthLabel, cause: Option<Box<str>>) {
    if outcome.state != State::Failed || outcome.health != Some(HealthLabel::Failed) {
        outcome.health = Some(label);
    }
    outcome.health_cause = cause;
}

/// With a signal out of sight, only trouble is still known.
fn forget_good_health(outcome: &mut Outcome) {
    if !outcome.is_unhealthy() {
        outcome.health = None;
    }
}
