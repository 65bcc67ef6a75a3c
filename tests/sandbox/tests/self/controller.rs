use std::time::Duration;

use sandbox::{Behaviour, Kind, ZONE_A, eventually, parameter_checksum};
use serde_json::{Value, json};

use crate::world;

#[test]
fn checksums_match_those_from_go() {
    let vectors: Vec<Value> =
        serde_json::from_str(include_str!("../../../data/service-catalog/checksums.json")).unwrap();
    for vector in vectors {
        let parameters = serde_json::from_str(vector["parameters"].as_str().unwrap()).unwrap();
        assert_eq!(parameter_checksum(&parameters), vector["checksum"], "{vector}");
    }
}

#[test]
fn claims_follow_their_behaviour() {
    let world = world();
    let git = world.add(Kind::FORGEJO, "git");
    let others =
        [Kind::POSTGRESQL, Kind::REDIS, Kind::CODEY, Kind::WIDGET, Kind::GADGET].map(|kind| world.add(kind, "other"));
    let controller = world.controller();
    assert!(others.iter().all(|other| other.condition("Ready")["status"] == "True"));
    let upgrade = |version: &str, behaviour| {
        controller.on_version(version, behaviour);
        git.patch(json!({"spec": {"parameters": {"service": {"majorVersion": version}}}}));
        controller.settle();
        let ready = git.condition("Ready");
        (ready["status"] == "True", ready["observedGeneration"].as_i64())
    };
    let moment = Duration::from_millis(100);

    assert_eq!(upgrade("2", Behaviour::succeed().after(moment)), (true, Some(2)));
    assert_eq!(upgrade("3", Behaviour::ignore()), (true, Some(2)));
    assert_eq!(upgrade("4", Behaviour::fail()), (false, Some(4)));
    assert_eq!(upgrade("5", Behaviour::succeed().without_generation()), (true, None));
    upgrade("6", Behaviour::flap(moment));
    for status in ["False", "True", "False"] {
        eventually("it flaps", || git.condition("Ready")["status"] == status);
    }
    assert_eq!(controller.names_at_version("4"), ["git"]);

    git.annotate("crossplane.io/paused", "true");
    git.delete();
    controller.settle();
    git.annotate("crossplane.io/paused", "false");
    eventually("it is gone", || !git.exists());
}

#[test]
fn service_catalog_delivers_only_what_the_real_one_would() {
    let world = world();
    world.set_secret(ZONE_A, "secret", "key", r#"{"status": true}"#);
    let from_secret = json!({"parametersFrom": [{"secretKeyRef": {"name": "secret", "key": "key"}}]});
    let db = world.instance(Kind::SERVICE_INSTANCE, "db").spec(from_secret).create();
    let binding = db.add_binding("binding");
    let controller = world.controller();
    let update = |spec: Value| {
        db.patch(json!({"spec": spec}));
        controller.settle();
        db.at("/status/externalProperties")
    };

    world.set_secret(ZONE_A, "secret", "key", r#"{"status": false}"#);
    assert_eq!(update(json!({}))["parameterChecksum"], parameter_checksum(&json!({"status": true})));
    let delivered = update(json!({"updateRequests": 1, "parameters": {"note": "x<y&z>", "size": 1}}));
    let recorded: Value =
        serde_json::from_str(include_str!("../../../data/service-catalog/update-succeeded.json")).unwrap();
    assert_eq!(delivered, recorded["status"]["externalProperties"]);

    assert_eq!(update(json!({"clusterServicePlanExternalName": "large"})), delivered);
    let large = update(json!({"clusterServicePlanRef": null}));
    assert_eq!(large["clusterServicePlanExternalName"], "large");

    controller.set(Behaviour::fail().after(Duration::from_millis(50)));
    assert_eq!(update(json!({"parameters": {"size": 2}})), large);
    assert_eq!(db.condition("Failed")["status"], "True");

    controller.set(Behaviour::broker_down());
    db.delete();
    controller.settle();
    assert_eq!(db.condition("Ready")["reason"], "DeprovisionBlockedByExistingCredentials");
    binding.patch(json!({"metadata": {"finalizers": null}}));
    binding.delete();
    eventually("deprovisioning fails", || db.condition("Ready")["reason"] == "DeprovisionCallFailed");
    controller.set(Behaviour::succeed());
    eventually("it is gone", || !db.exists());
}

#[test]
fn korifi_changes_plans_and_purges() {
    let world = world();
    let db = world.add(Kind::CF_SERVICE_INSTANCE, "db");
    let binding = db.add_binding("binding");
    let controller = world.controller();
    let change_plan = |plan: &str, behaviour| {
        controller.set(behaviour);
        db.patch(json!({"spec": {"planGuid": plan}}));
        controller.settle();
        db.at("/status/planGuid")
    };

    assert_eq!(change_plan("bad", Behaviour::fail()), "small");
    assert_eq!(change_plan("large", Behaviour::succeed()), "large");
    assert_eq!(db.condition("UpdateFailed")["observedGeneration"], 2);
    assert_eq!(change_plan("huge", Behaviour::succeed().released_korifi()), Value::Null);

    controller.set(Behaviour::broker_down());
    db.delete();
    controller.settle();
    assert!(db.exists() && binding.exists());
    db.annotate("korifi.cloudfoundry.org/deprovision-without-broker", "true");
    eventually("both are gone", || !db.exists() && !binding.exists());
}
