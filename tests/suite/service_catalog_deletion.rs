//! force-delete on service-catalog: the controller gets its chance, and the report is true.

use sandbox::{Behaviour, Fault, Instance, Kind, Output, World, ZONE_A, eventually};
use serde_json::json;

use crate::{
    common::*,
    force_delete::{NOW, force, stuck},
    service_catalog::namespaced,
};

const ONLY_THE_ROW: [&str; 1] = ["its row in the portal"];

fn force_json(world: &World, instance: &Instance, grace: &str) -> Output {
    force(world, instance, &["--yes", "--even-if-live", "--grace", grace, "-o", "json"])
}

#[test]
fn a_controller_that_has_backed_off_is_woken_once_no_binding_blocks_it() {
    for binding in ["is in use", "has been removed", "is stuck"] {
        let world = world();
        let db = world.add(Kind::SERVICE_INSTANCE, "db");
        let web = db.add_binding("web");
        let controller = world.controller();
        controller.set(Behaviour::succeed().backed_off());
        db.delete();
        controller.settle();
        assert_eq!(db.condition("Ready")["reason"], "DeprovisionBlockedByExistingCredentials");
        if binding == "has been removed" {
            web.delete();
            eventually("the binding is gone", || !web.exists());
        } else if binding == "is stuck" {
            controller.set_for("web", Behaviour::broker_down());
        }
        let proxy = world.proxy(ZONE_A);

        let done = force_json(&world, &db, if binding == "is stuck" { "4s" } else { "60s" }).assert_code(0);

        assert_eq!(done.instance("db")["left_to_clean_up"], json!(ONLY_THE_ROW), "{binding}");
        let forced: Vec<_> = proxy.writes().into_iter().filter(|write| write.body.contains("finalizers")).collect();
        assert_eq!(forced.len(), usize::from(binding == "is stuck"));
        assert!(!db.exists() && forced.iter().all(|write| write.path.contains("/servicebindings/")));
    }
}

#[test]
fn a_controller_that_has_given_up_is_not_waited_for() {
    let world = world();
    let db = world.add(Kind::SERVICE_INSTANCE, "db");
    drop(world.controller());
    db.delete();
    db.patch_status(json!({"deprovisionStatus": "Failed"}));
    force(&world, &db, &["--yes", "--grace", "1h"]).assert_code(0).assert_contains("the service at the broker");
}

#[test]
fn only_a_service_that_the_broker_has_is_left_running() {
    let cases = [("deprovision-succeeded-finalizer-still-on", false), ("blocked-by-binding", true)];
    for (recording, is_left) in cases {
        // Without its finalizer it goes at once, but the broker never hears of it.
        for finalizers in [json!(["kubernetes-incubator/service-catalog"]), json!([])] {
            let world = world();
            let file = repository_file(&format!("tests/data/service-catalog/with-webhook/{recording}.json"));
            let status = serde_json::from_str::<serde_json::Value>(&file).unwrap()["status"].take();
            let db =
                world.instance(Kind::SERVICE_INSTANCE, "db").merge(json!({"metadata": {"finalizers": finalizers}}));
            let db = db.status(status).create();

            let done = force_json(&world, &db, "0").assert_code(0).instance("db");

            assert_eq!(done["left_running_if_forced"].is_string(), is_left, "{done}");
            assert_eq!(done["left_to_clean_up"] != json!(ONLY_THE_ROW), is_left, "{done}");
        }
    }
}

#[test]
fn a_service_that_is_deprovisioned_meanwhile_is_not_left_running() {
    let (world, db, _, controller) = stuck(Kind::SERVICE_INSTANCE);
    drop(controller);
    let (proxy, deprovisioned) = (world.proxy(ZONE_A), db.clone());
    proxy.once(
        |request| request.is_write(),
        move || {
            deprovisioned.patch_status(json!({"deprovisionStatus": "Succeeded"}));
            Fault::Pass
        },
    );
    assert_eq!(force_json(&world, &db, "0").assert_code(0).instance("db")["left_to_clean_up"], json!(ONLY_THE_ROW));
}

#[test]
fn bindings_that_have_outlived_their_instance_go_by_their_own_name_or_by_its() {
    for (kind, has_row) in
        [(Kind::SERVICE_INSTANCE, true), (Kind::SERVICE_INSTANCE, false), (Kind::CF_SERVICE_INSTANCE, true)]
    {
        let (world, db, bindings, controller) = stuck(kind);
        let in_use = world.add(kind, "other").add_binding("in-use");
        bindings.iter().for_each(|binding| binding.delete());
        db.patch(json!({"metadata": {"finalizers": null}}));
        drop(controller);
        if !has_row {
            world.portal.remove(&db);
        }
        let by_name = |name: &str| {
            let id = format!("{}/{name}", db.namespace);
            world.run(&[&["force-delete", &id, "--even-if-live"], &NOW[..]].concat())
        };
        by_name("in-use").assert_code(2);

        let done = by_name("web").assert_code(0).assert_contains("its instance, db, is gone");
        assert_eq!(done.stdout.contains("the credentials at the broker"), kind == Kind::SERVICE_INSTANCE);
        assert_eq!([bindings[0].exists(), bindings[1].exists()], [false, true]);
        by_name("db").assert_code(0);
        assert!(!bindings[1].exists() && in_use.exists());
        by_name("db").assert_code(2);
    }
}

#[test]
fn the_backup_of_a_namespaced_instance_restores_under_the_webhook() {
    let world = world();
    let db = world.instance(Kind::SERVICE_INSTANCE, "db").spec(namespaced()).create();
    let controller = world.controller();
    let _catalog = world.validating_webhook(ZONE_A, |admission| {
        let has_reference =
            ["serviceClassRef", "servicePlanRef"].iter().any(|key| admission.object["spec"][key].is_object());
        if admission.operation == "CREATE" && has_reference {
            Err("must not be present on create".into())
        } else {
            Ok(())
        }
    });
    let spec = db.at("/spec");
    let done = force_json(&world, &db, "60s").assert_code(0).json();

    world.kubectl(ZONE_A, &["create", "-f", done["backup"].as_str().unwrap()]).run().assert_code(0);
    controller.settle();
    assert_eq!((db.at("/spec"), &spec["servicePlanRef"]["name"]), (spec.clone(), &json!("small")));
}

#[test]
fn a_webhook_that_takes_no_dry_run_does_not_stop_the_deletion() {
    let world = world();
    let db = world.add(Kind::WIDGET, "db");
    // Only API servers before 1.22 let such a webhook be registered.
    let message = "admission webhook \"mutating.serviceinstances.servicecatalog.k8s.io\" does not support dry run";
    let body = json!({"kind": "Status", "status": "Failure", "code": 400, "reason": "BadRequest", "message": message});
    let proxy = world.proxy(ZONE_A);
    proxy.set_rule(move |request| match request.is_dry_run() {
        true => Fault::Respond { status: 400, headers: Vec::new(), body: body.to_string() },
        false => Fault::Pass,
    });
    force(&world, &db, &["--diff"]).assert_code(0).assert_contains("not validated");
    assert!(db.exists());
    force_json(&world, &db, "0").assert_code(0);
    assert!(!db.exists());
}
