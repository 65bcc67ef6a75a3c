//! Cloud Foundry Korifi's CFServiceInstance.

use super::{Bindings, Delivery, Leftover, Platform, Teardown};
use crate::{
    model::{Change, Column, Diagnostic, Health, Object, Row, Source},
    profile::DesiredField,
};

const PLAN: [&str; 2] = ["spec", "planGuid"];
/// The plan that the broker has. Only controllers that can update plans report it.
const ACTUAL_PLAN: [&str; 2] = ["status", "planGuid"];

pub struct Korifi;

fn is_managed(live: &Object) -> bool {
    live.text(&["spec", "type"]) == Some("managed")
}

fn last_operation(live: &Object) -> [Option<&str>; 2] {
    ["type", "state"].map(|key| live.text(&["status", "lastOperation", key]))
}

impl Platform for Korifi {
    fn health(&self, live: &Object) -> Health {
        // Nothing clears this condition, so only its generation tells whether it still holds.
        let failed = live.condition("UpdateFailed");
        if let Some(failed) = failed.filter(|it| it.is_true() && it.observed_generation == live.generation) {
            return Health::Failed(failed.describe());
        }
        let Some(ready) = live.condition("Ready") else { return Health::NoSignal };
        if !ready.is_true() && ready.reason == "UpdateInProgress" {
            return Health::InProgress(format!("the broker is updating it: {}", ready.describe()));
        }
        let observed = ready.observed_generation.or(live.observed_generation());
        if live.is_newer_than(observed) {
            return Health::not_observed();
        }
        if !ready.is_true() {
            return Health::Unhealthy(ready.describe());
        }
        match live.text(&ACTUAL_PLAN) {
            Some(actual) if is_managed(live) && Some(actual) != live.text(&PLAN) => {
                Health::NotObserved(format!("the broker still has plan {actual}"))
            }
            _ => Health::Healthy { confirmed: observed.is_some() },
        }
    }

    fn adapt(&self, row: &Row, live: &Object, desired: &mut Vec<DesiredField>) -> Result<(), Diagnostic> {
        if !is_managed(live) {
            desired.retain(|field| field.source != Source::Plan);
        } else if row.get(Column::Plan).is_some() && row.get(Column::PlanId).is_none() {
            return Err(Diagnostic::new("the portal names its plan, but Korifi needs the plan's GUID")
                .hint("return the GUID as the column plan_id from queries.instances"));
        }
        Ok(())
    }

    fn deliver(&self, delivery: &Delivery, change: &mut Change) -> Result<Vec<String>, Diagnostic> {
        let changes_plan = change.fields.iter().any(|field| field.path.keys() == PLAN);
        if changes_plan && delivery.live.text(&ACTUAL_PLAN).is_none() {
            return Err(Diagnostic::new(
                "this Korifi reports no status.planGuid, so a new spec.planGuid would never reach the broker",
            )
            .hint("upgrade to a Korifi that updates plans, or put the old plan back in the portal"));
        }
        Ok(Vec::new())
    }

    fn withheld<'a>(&self, live: &'a Object) -> Vec<&'a str> {
        // Korifi sends the broker this Secret, which reconcile never reads, and copies the answers whole.
        if live.text(&["spec", "parameters", "name"]).is_none() {
            return Vec::new();
        }
        let messages = live.conditions().map(|condition| condition.message).filter(|message| !message.is_empty());
        messages.chain(live.text(&["status", "lastOperation", "description"])).collect()
    }

    fn deletion_failure(&self, live: &Object) -> Option<String> {
        let failed = live.condition("DeprovisioningFailed").filter(|failed| failed.is_true());
        failed.map(|failed| failed.describe()).or_else(|| {
            let why = live.text(&["status", "lastOperation", "description"]).unwrap_or("no reason given");
            (last_operation(live) == [Some("delete"), Some("failed")])
                .then(|| format!("the broker failed to deprovision it: {why}"))
        })
    }

    fn is_deprovisioning(&self, live: &Object) -> bool {
        live.condition("Ready").is_some_and(|ready| ready.reason == "DeprovisionInProgress")
    }

    fn left_running(&self, live: &Object) -> Vec<Leftover> {
        let is_deprovisioned = last_operation(live) == [Some("delete"), Some("succeeded")];
        let service = format!("the service at the broker, with instance id {}", live.name());
        Vec::from_iter((is_managed(live) && !is_deprovisioned).then(|| Leftover::outside(service)))
    }

    fn teardown(&self) -> Teardown {
        Teardown {
            finalizers: &["cfServiceInstance.korifi.cloudfoundry.org", "cfServiceBinding.korifi.cloudfoundry.org"],
            bindings: Some(Bindings { kind: "CFServiceBinding", instance_name: &["spec", "service", "name"] }),
            purge_annotation: Some("korifi.cloudfoundry.org/deprovision-without-broker"),
            ..Teardown::default()
        }
    }
}
