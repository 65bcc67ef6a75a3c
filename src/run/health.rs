//! The signals that only `status` reads for instances that no rollout has written.

use std::collections::HashMap;

use super::Review;
use crate::{
    health::{self, Signals},
    model::{Diagnostic, HealthLabel, InstanceId, Outcome, State},
    scan::{self, PodFinding, PodLists, Reading, Scanner},
};

impl Review<'_> {
    /// Adds the pods to each instance's health. `lister` has made the lists. Returns why some could not be read.
    pub async fn add_pods(&mut self, lister: &Scanner, lists: PodLists) -> Vec<Diagnostic> {
        let mut failures = HashMap::new();
        for (row, finding) in lister.judge_pods(lists, &mut self.plans).await {
            let outcome = self.outcome_mut(&row.id);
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
    pub async fn add_signals(&mut self, id: &InstanceId) -> Result<Signals, Diagnostic> {
        let plan = self.plans().find(|plan| plan.id() == id);
        let Some((plan, detail)) = plan.and_then(|plan| Some((plan, plan.detail.as_ref()?))) else {
            return Ok(Signals::default());
        };
        let (planner, instance) = (&self.scanner.planner, &detail.instance);
        let how = Reading { probe: true, paced: false };
        let signals = scan::read_signals(&self.scanner, &[instance], how).await.remove(0);
        match &signals {
            Ok(signals) => {
                let health = health::current(planner.profile(&instance.row), &instance.live, signals);
                let cause = planner.health_cause(instance, &plan.outcome.change, &health);
                set_health(self.outcome_mut(id), health.label(), cause);
            }
            Err(_) => forget_good_health(self.outcome_mut(id)),
        }
        signals
    }

    fn outcome_mut(&mut self, id: &InstanceId) -> &mut Outcome {
        let place = self.plans.binary_search_by(|plan| plan.id().cmp(id)).expect("it has been scanned");
        self.outcomes.get_mut(id).unwrap_or(&mut self.plans[place].outcome)
    }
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
