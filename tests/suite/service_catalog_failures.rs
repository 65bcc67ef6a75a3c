//! service-catalog's updates that fail, and its webhook.

use reconcile::model::{Change, Health};
use sandbox::{Behaviour, Kind, Plan, ZONE_A};
use serde_json::{Value, json};

use crate::{
    common::*,
    force_delete::crash,
    health::{planner, subject},
    service_catalog::{namespaced, set_secret, with_secret},
};

const SIZE: &str = "spec.parameters.size";

#[test]
fn each_recorded_failure_is_failed_and_repeats_no_secret() {
    let cases = [
        ("update-422", "Status: 422; ErrorMessage: <nil>; Description: broker says no"),
        ("update-500", "Status: 500; ErrorMessage: <nil>; Description: broker says no"),
        ("plan-removed", "has been deleted"),
        ("plan-does-not-exist", "does not exist"),
        ("secret-echoed-by-broker", "Status: 400; ***"),
        ("secret-failed-canary", "Status: 400; ***"),
    ];
    let planner = planner("");
    for (name, words) in cases {
        let file = repository_file(&format!("tests/data/service-catalog/with-webhook/{name}.json"));
        let mut object: Value = serde_json::from_str(&file).unwrap();
        let instance = subject(&object, &[], None);
        let platform = planner.profile(&instance.row).platform();
        let Health::Failed(why) = platform.health(&instance.live) else { panic!("{name} has not failed") };
        assert!(why.contains(words) && !why.contains("SEKRET"), "{why}");

        // The customer corrects it and stops using the Secret, and the controller has not seen that yet.
        object["metadata"]["generation"] = json!(100);
        object["spec"]["parametersFrom"].take();
        object["status"]["externalProperties"].take();
        let instance = subject(&object, &[], None);
        assert_eq!(platform.health(&instance.live), Health::not_observed(), "{name}");
        let secrets = planner.secrets(&instance, &Change::default());
        assert!(instance.live.conditions().all(|it| !secrets.redact(it.message).contains("SEKRET")), "{name}");
    }
}

#[test]
fn an_update_that_is_retried_without_end_is_failed_and_can_be_corrected_or_rolled_back() {
    for status in [422, 500] {
        let world = world();
        let db = world.instance(Kind::SERVICE_INSTANCE, "db").parameters(json!({"size": 1})).create();
        let controller = world.controller();
        controller.when(|it| it["spec"]["parameters"]["size"] == 99, Behaviour::broker_answers(status));
        world.portal.set_hardcoded("catalog", json!({SIZE: 99}));

        let failed = apply(&world, &[]).assert_code(3).assert_state("db", "failed");
        assert_says(&reason(&failed, "db"), &[&format!("Status: {status}"), "broker says no to 99"]);
        assert_eq!(
            world.run_json(&["status", &db.id()]).assert_state("db", "failed").instance("db")["health"],
            "failed"
        );

        world.portal.set_hardcoded("catalog", json!({SIZE: 2}));
        let remedy = || if status == 422 { apply(&world, &[]) } else { roll_back(&world, &run_id(&failed), &[]) };
        let webhook = world.validating_webhook(ZONE_A, |it| {
            match it.old_object["status"]["currentOperation"].is_string() && it.old_object["spec"] != it.object["spec"]
            {
                true => Err("spec: Forbidden: Another update for this service instance is in progress".into()),
                false => Ok(()),
            }
        });
        let refused = remedy().assert_code(3).assert_state("db", "refused");
        assert_says(&reason(&refused, "db"), &["retries the failed update", "OriginatingIdentityLocking"]);

        drop(webhook);
        remedy().assert_code(0);
        assert_eq!(db.at("/status/externalProperties/parameters/size"), if status == 422 { 2 } else { 1 });
        assert_eq!(db.condition("Ready")["status"], "True");
    }
}

#[test]
fn a_plan_that_the_catalog_lacks_fails_at_once_and_is_written_once() {
    for plan in ["legacy", "nope"] {
        let world = world();
        let db = world.instance(Kind::SERVICE_INSTANCE, "db").plan(Plan::named(plan)).create();
        let _controller = world.controller();
        world.run_json(&["--yes", "--timeout", "1h"]).assert_code(3).assert_state("db", "failed");
        let generation = db.at("/metadata/generation");
        assert_says(&reason(&apply(&world, &[]).assert_code(3).assert_state("db", "failed"), "db"), &["ServicePlan"]);
        assert_eq!(db.at("/metadata/generation"), generation);

        world.portal.set_plan(&db, Plan::named("large"));
        apply(&world, &[]).assert_code(0).assert_state("db", "applied");
    }
}

#[test]
fn a_secret_that_the_broker_echoed_is_not_printed_once_it_is_rotated_deleted_or_forbidden() {
    let world = world();
    let db = with_secret(&world, "db");
    let controller = world.controller();
    controller.set(Behaviour::broker_answers(400));
    set_secret(&world, "hunter2");
    let failed = apply(&world, &[]).assert_state("db", "failed").assert_contains("Status: 400").assert_lacks("hunter");
    assert!(db.condition("Failed")["message"].as_str().unwrap().contains("hunter2"));
    let (id, run) = (db.id(), run_id(&failed));
    let check = || {
        for command in [&["status", &id][..], &["force-delete", &id, "--diff"]] {
            world.run(command).assert_contains("Status: 400").assert_lacks("hunter");
            world.run_json(command).assert_contains("Status: 400").assert_lacks("hunter");
        }
        for command in [&["--diff"][..], &["status"], &["history", &run]] {
            world.run_json(command).assert_lacks("hunter");
        }
    };
    let rotated = set_secret(&world, "rotated");
    check();
    rotated.delete();
    check();
    set_secret(&world, "hunter2");
    world.portal.set_credentials(ZONE_A, world.cluster(ZONE_A).user_with_verbs(&["*"]).plain());
    check();
}

#[test]
fn the_webhooks_crash_on_a_namespaced_plan_change_is_explained() {
    let world = world();
    let db = world.instance(Kind::SERVICE_INSTANCE, "db").plan(Plan::named("large")).spec(namespaced()).create();
    let _controller = world.controller();
    let _catalog = world.mutating_webhook(ZONE_A, |object| {
        if object["spec"]["serviceClassRef"].is_object() && object["spec"]["servicePlanRef"].is_null() {
            crash()
        }
    });
    // A webhook that takes no dry run crashes only on the write.
    for flags in [&[][..], &["--no-dry-run"]] {
        assert_says(
            &reason(&apply(&world, flags).assert_code(3), "db"),
            &["webhook crashes", "as it does for kubectl"],
        );
    }
    assert_eq!(db.at("/spec/servicePlanExternalName"), "small");
}

#[test]
fn the_webhooks_record_of_the_user_is_no_part_of_the_diff() {
    let world = world();
    let db = world.instance(Kind::SERVICE_INSTANCE, "db").spec(json!({"userInfo": {"username": "alice"}})).create();
    let _controller = world.controller();
    let _catalog = world.mutating_webhook(ZONE_A, |object| {
        object["spec"]["userInfo"] = json!({"username": "portal", "groups": ["system:authenticated"]});
    });
    world.portal.set_hardcoded("catalog", json!({SIZE: 2}));
    assert_eq!(changes(&diff(&world), "db"), json!([[SIZE, null, 2, "hardcoded"]]));
    apply(&world, &[]).assert_code(0).assert_lacks("userInfo");
    assert_eq!(db.at("/spec/userInfo/username"), "portal");
}

#[test]
fn three_bad_secrets_in_a_row_break_one_instance() {
    let world = world();
    let instances = ["a", "b", "c"].map(|name| with_secret(&world, name));
    let controller = world.controller();
    let updated = || instances.iter().filter(|it| it.at("/spec/updateRequests").as_u64() > Some(0)).count();

    controller.set(Behaviour::fail());
    for secret in ["hunter2", "hunter3", "hunter4"] {
        set_secret(&world, secret);
        let output = apply(&world, &[]).assert_code(3).assert_lacks("reconcile rollback");
        assert_eq!((updated(), output.count("failed"), output.count("halted")), (1, 1, 2), "{output}");
        assert_says(&reason(&output, "a"), &["correct its Secret"]);
    }
    set_secret(&world, "hunter0");
    world.run(&["--yes"]).assert_code(3).assert_contains("failed").assert_lacks("reconcile rollback");

    controller.set(Behaviour::succeed());
    set_secret(&world, "hunter5");
    assert_eq!(apply(&world, &[]).assert_code(0).count("applied"), 3);
}
