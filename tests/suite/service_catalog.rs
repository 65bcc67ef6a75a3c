//! service-catalog, on a real API server with the stand-in controller.

use std::time::Duration;

use sandbox::{Behaviour, Instance, Kind, Plan, World, ZONE_A};
use serde_json::json;

use crate::common::*;

pub fn with_secret(world: &World, name: &str) -> Instance {
    set_secret(world, "hunter1");
    let spec =
        json!({"parameters": {"size": 1}, "parametersFrom": [{"secretKeyRef": {"name": "login", "key": "json"}}]});
    world.instance(Kind::SERVICE_INSTANCE, name).spec(spec).create()
}

pub fn set_secret(world: &World, value: &str) -> sandbox::Object {
    world.set_secret(ZONE_A, "login", "json", &json!({"phrase": value}).to_string())
}

/// The spec of an instance whose broker is namespaced.
pub fn namespaced() -> serde_json::Value {
    json!({
        "clusterServiceClassExternalName": null, "clusterServicePlanExternalName": null,
        "serviceClassExternalName": "db", "servicePlanExternalName": "small",
    })
}

#[test]
fn a_changed_secret_is_shown_delivered_once_and_never_taken_back() {
    let world = world();
    let db = with_secret(&world, "db");
    let _controller = world.controller();
    diff(&world).assert_code(0);
    let checksum = || db.at("/status/externalProperties/parameterChecksum").as_str().unwrap().to_owned();
    let old_checksum = checksum();

    set_secret(&world, "hunter2");
    let shown = world.run(&["--diff", "-v"]).assert_code(1).assert_contains("Secret login (key json)").text();
    let applied = apply(&world, &[]).assert_code(0);
    assert_eq!([&applied.instance("db")["health"], &db.at("/spec/updateRequests")], [&json!("ready"), &json!(1)]);
    assert_eq!(checksum(), sandbox::parameter_checksum(&json!({"size": 1, "phrase": "hunter2"})));
    apply(&world, &[]).assert_code(0).assert_state("db", "in_sync");

    let undone = roll_back(&world, &run_id(&applied), &[]).assert_contains("cannot be undone");
    assert_eq!((db.at("/spec/updateRequests"), db.annotation(MARK)), (json!(1), None));
    let journal = String::from_utf8_lossy(&std::fs::read(world.state_dir().join("state.db")).unwrap()).into_owned();
    let printed = [shown, applied.text(), undone.text(), world.run(&["status", "db"]).text(), journal].concat();
    assert!(
        ![&"hunter".to_owned(), &old_checksum, &checksum()].iter().any(|secret| printed.contains(*secret)),
        "{printed}"
    );
}

#[test]
fn plans_and_parameters_reach_cluster_and_namespaced_brokers_and_roll_back() {
    let world = world();
    let large = Plan::named("large").limits("1", "1Gi");
    let cluster = world.instance(Kind::SERVICE_INSTANCE, "cluster").plan(large).create();
    let namespaced = world.instance(Kind::SERVICE_INSTANCE, "namespaced").plan(large).spec(namespaced()).create();
    let controller = world.controller();
    controller.set(Behaviour::succeed().after(Duration::from_millis(200)));
    world.portal.set_hardcoded("catalog", json!({"spec.parameters.note": "x<y&z>"}));
    let at_broker = || {
        let plan = |instance: &Instance, key| instance.at(&format!("/status/externalProperties/{key}PlanExternalName"));
        [plan(&cluster, "clusterService"), plan(&namespaced, "service")]
    };

    let run = run_id(&apply(&world, &[]).assert_code(0));
    assert_eq!(at_broker(), ["large", "large"]);
    assert_eq!(cluster.at("/status/externalProperties/parameters/note"), "x<y&z>");
    diff(&world).assert_code(0);

    roll_back(&world, &run, &[]).assert_code(0);
    assert_eq!(at_broker(), ["small", "small"]);
}

#[test]
fn a_secret_that_is_missing_unreadable_or_in_conflict_is_never_in_sync() {
    let world = world();
    with_secret(&world, "db");
    let _controller = world.controller();
    let expect = |state: &str, parts: &[&str]| {
        assert_says(
            &reason(&diff(&world).assert_code(3).assert_state("db", state).assert_lacks("hunter"), "db"),
            parts,
        );
    };
    world.portal.set_hardcoded("catalog", json!({"spec.parameters.phrase": "from the portal"}));
    expect("refused", &["phrase", "both Secret login and spec.parameters"]);
    world.portal.set_hardcoded("catalog", json!({}));

    world.set_secret(ZONE_A, "login", "json", "hunter1");
    expect("refused", &["does not hold a JSON object"]);
    set_secret(&world, "hunter1").delete();
    expect("refused", &["Secret login does not exist"]);
    set_secret(&world, "hunter1");
    world.portal.set_credentials(ZONE_A, world.cluster(ZONE_A).user_with_verbs(&["*"]).plain());
    expect("unknown", &["Secret login", "may not get secrets"]);
}

#[test]
fn what_the_broker_refused_is_failed_and_is_tried_again_only_on_request_or_with_a_new_value() {
    let world = world();
    let db = with_secret(&world, "db");
    let sharer = with_secret(&world, "shares-the-secret");
    let controller = world.controller();
    controller.set(Behaviour::fail());
    set_secret(&world, "bad");
    for _ in 0..3 {
        let applied =
            apply(&world, &[]).assert_code(3).assert_state("db", "failed").assert_state(&sharer.name, "halted");
        assert_says(&reason(&applied, "db"), &["UpdateInstanceCallFailed"]);
    }
    assert_eq!(db.at("/spec/updateRequests"), 1);

    apply(&world, &["--retry-failed", "--instance", "db"]).assert_state("db", "failed");
    assert_eq!(db.at("/spec/updateRequests"), 2);

    controller.set(Behaviour::succeed());
    set_secret(&world, "good");
    assert_eq!(apply(&world, &[]).assert_code(0).count("applied"), 2);
    assert_eq!(db.at("/spec/updateRequests"), 3);
}

#[test]
fn a_running_operation_makes_it_busy() {
    let world = world();
    let db = world.add(Kind::SERVICE_INSTANCE, "db");
    let controller = world.controller();
    controller.set(Behaviour::hang());
    db.patch(json!({"spec": {"parameters": {"size": 2}}}));
    controller.settle();
    let _catalog = world.validating_webhook(ZONE_A, |_| Err("another update is in progress".into()));
    world.portal.set_hardcoded("catalog", json!({"spec.parameters.size": 3}));

    assert_says(
        &reason(&apply(&world, &[]).assert_code(1).assert_state("db", "busy"), "db"),
        &["operation is running"],
    );
    assert_eq!(db.at("/spec/parameters/size"), 2);
}
