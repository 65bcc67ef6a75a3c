//! Korifi, on a real API server with the stand-in controller.

use std::time::Duration;

use sandbox::{Behaviour, Controller, Instance, Kind, Plan, World};
use serde_json::json;

use crate::common::*;

const QUERY: &str = "queries:
  instances: >
    SELECT 'zone-a' AS control_plane, o.namespace, i.name, 'korifi.cloudfoundry.org/v1alpha1' AS api_version,
      'CFServiceInstance' AS kind, p.name AS plan_id, '{\"billed\": \"yes\"}' AS annotations
    FROM core_serviceinstance i JOIN core_organization o ON o.id = i.organization_id
    JOIN core_computeplanassignment a ON a.id = i.compute_plan_assignment_id
    JOIN core_computeplan p ON p.id = a.compute_plan_id";

fn moved_to_large(from_start: Behaviour) -> (World, Instance, Controller) {
    let world = world();
    let db = world.instance(Kind::CF_SERVICE_INSTANCE, "db").plan(Plan::named("large")).create();
    let controller = world.controller_with(from_start);
    world.write_config(QUERY);
    (world, db, controller)
}

#[test]
fn a_plan_change_succeeds_at_once_or_slowly() {
    for delay in [Duration::ZERO, Duration::from_secs(1)] {
        let (world, db, controller) = moved_to_large(Behaviour::succeed());
        controller.set(Behaviour::succeed().after(delay));
        assert_eq!(apply(&world, &[]).assert_code(0).instance("db")["health"], "ready");
        assert_eq!(db.at("/status/planGuid"), "large");
        diff(&world).assert_code(0);
    }
}

#[test]
fn a_plan_change_fails_and_that_old_failure_does_not_count_against_the_next() {
    let (world, db, controller) = moved_to_large(Behaviour::succeed());
    controller.set(Behaviour::fail());
    assert_says(&reason(&apply(&world, &[]).assert_code(3).assert_state("db", "failed"), "db"), &["broker refused"]);
    diff(&world).assert_state("db", "failed");

    controller.set(Behaviour::succeed());
    world.portal.set_plan(&db, Plan::named("medium"));
    apply(&world, &[]).assert_code(0).assert_state("db", "applied");
    assert_eq!(db.condition("UpdateFailed")["status"], "True");
}

#[test]
fn an_update_in_progress_is_busy() {
    let (world, db, controller) = moved_to_large(Behaviour::succeed());
    controller.set(Behaviour::hang());
    db.patch(json!({"spec": {"planGuid": "medium"}}));
    controller.settle();
    apply(&world, &[]).assert_code(1).assert_state("db", "busy");
}

#[test]
fn a_plan_change_that_cannot_be_delivered_is_refused() {
    let (world, db, _controller) = moved_to_large(Behaviour::succeed().released_korifi());
    assert_says(&reason(&apply(&world, &[]).assert_state("db", "refused"), "db"), &["status.planGuid"]);
    world.write_config("");
    assert_says(&reason(&apply(&world, &[]).assert_state("db", "refused"), "db"), &["plan_id"]);
    assert_eq!(db.at("/spec/planGuid"), "small");
}

#[test]
fn a_user_provided_instance_has_no_plan_but_gets_its_annotations() {
    let world = world();
    let own = world.instance(Kind::CF_SERVICE_INSTANCE, "own").plan(Plan::named("large"));
    let own = own.spec(json!({"type": "user-provided", "planGuid": ""})).create();
    world.write_config(QUERY);
    apply(&world, &[]).assert_code(0);
    assert_eq!((own.at("/spec/planGuid"), own.annotation("billed")), (json!(""), Some("yes".into())));
}

#[test]
fn the_brokers_words_are_not_printed_where_it_was_sent_a_secret() {
    let world = world();
    let db = world.instance(Kind::CF_SERVICE_INSTANCE, "db").spec(json!({"parameters": {"name": "login"}})).create();
    let failed = json!({
        "type": "UpdateFailed", "status": "True", "reason": "UpdateFailed", "message": "hunter1 is too short",
        "observedGeneration": 1, "lastTransitionTime": "2027-01-01T00:00:00Z",
    });
    db.patch_status(json!({"conditions": [failed]}));
    for command in [&["--diff"][..], &["status", "db"], &["force-delete", &db.id(), "--diff"]] {
        world.run(command).assert_contains("UpdateFailed").assert_lacks("hunter");
    }
}
