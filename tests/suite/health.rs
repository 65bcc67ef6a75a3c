//! Health as a pure function of an object, and the states recorded from the real service-catalog.

use std::{sync::Arc, time::Duration};

use reconcile::{
    config::Config,
    health::status,
    model::{Health, InstanceId, Kind, Object, Row, SecretStamp, SecretValue},
    plan::{Allowances, Goal, LiveInstance, Moment, Planner, Rules},
};
use serde_json::{Value, json};

use crate::common::repository_file;

pub fn planner(config: &str) -> Planner {
    let Config { profiles, templates, .. } = Config::parse(config).unwrap();
    let rules = Rules {
        allow: Allowances { downgrade: true, destructive: true },
        timeout: Duration::from_secs(900),
        ..Rules::default()
    };
    Planner { profiles, templates, known: Default::default(), rules, goal: Goal::Portal }
}

pub fn subject(object: &Value, cells: &[(&str, &str)], secret: Option<&str>) -> LiveInstance {
    let kind = Kind::new(object["apiVersion"].as_str().unwrap(), object["kind"].as_str().unwrap()).into();
    let id = InstanceId { control_plane: "zone".into(), namespace: "acme".into(), name: "x".into(), kind };
    let cells = cells.iter().map(|(column, text)| (Arc::from(*column), Arc::from(*text))).collect();
    let stamp = SecretStamp { name: "status-secret".into(), key: "statusKey".into(), resource_version: "1".into() };
    let secrets = secret.map(|content| SecretValue { stamp, content: content.into() }).into_iter().collect();
    LiveInstance {
        row: Row { id, cells, defect: None }.into(),
        live: Object::from_json(object.to_string().as_bytes()).unwrap(),
        secrets,
    }
}

pub fn parse(yaml: &str) -> Value {
    serde_json::from_str(yaml).unwrap_or_else(|_| serde_yaml::from_str(yaml).unwrap())
}

/// From an API version and a kind, with a space between them.
pub fn kind(text: &str) -> Kind {
    let (api_version, name) = text.split_once(' ').unwrap();
    Kind::new(api_version, name)
}

/// At generation 2.
pub fn object(spec: &Value, status: &Value) -> Object {
    let metadata = json!({"name": "x", "namespace": "acme", "uid": "u", "generation": 2});
    Object::from_json(json!({"metadata": metadata, "spec": spec, "status": status}).to_string().as_bytes()).unwrap()
}

/// The verdict of a status. The config, the spec and the status are YAML.
pub fn verdict(config: &str, kind: &str, spec: &str, status: &str) -> Health {
    verdict_after(&[], config, kind, spec, status)
}

pub fn verdict_after(written: &[&str], config: &str, kind_name: &str, spec: &str, status: &str) -> Health {
    let profiles = Config::parse(config).unwrap().profiles;
    let written: Vec<_> = written.iter().map(|path| path.parse().unwrap()).collect();
    status::of(profiles.of(&kind(kind_name)), &object(&parse(spec), &parse(status)), &written)
}

/// `expected` is the verdict in words. After a colon it may have a part of the cause.
#[track_caller]
pub fn assert_verdict(health: &Health, expected: &str, case: &str) {
    let name = match health {
        Health::NoSignal => "no signal",
        Health::Healthy { confirmed: false } => "healthy",
        Health::Healthy { confirmed: true } => "confirmed",
        Health::NotObserved(_) => "not observed",
        Health::InProgress(_) => "in progress",
        Health::Unhealthy(_) => "unhealthy",
        Health::Failed(_) => "failed",
    };
    let (verdict, cause) = expected.split_once(": ").unwrap_or((expected, ""));
    assert!(name == verdict && health.describe().contains(cause), "{case}: expected {expected}, got {health:?}");
}

fn state_and_health(subject: LiveInstance) -> (&'static str, &'static str) {
    let (planner, now) = (planner(""), "2027-01-02T17:45:00Z".parse().unwrap());
    let proposal = planner.propose(&subject, None, now);
    let outcome = planner.classify(subject, proposal, None, Moment::BeforeApproval, now).outcome;
    (outcome.state.name(), outcome.health.unwrap().name())
}

/// At generation 2. Each condition is its type, status, generation, and minutes since it changed.
fn with_conditions(api_version: &str, kind: &str, conditions: &[(&str, &str, Option<u32>, u32)]) -> Value {
    let conditions = conditions.iter().map(|(name, status, generation, minutes)| {
        json!({"type": name, "status": status, "observedGeneration": generation, "lastTransitionTime": format!("2027-01-02T17:{:02}:00Z", 45 - minutes)})
    });
    let metadata = json!({"name": "x", "uid": "u", "generation": 2});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": {}, "status": {"conditions": conditions.collect::<Vec<_>>()}})
}

#[test]
fn standard_conditions() {
    let cases = [
        (&[][..], ("in_sync", "unverified")),
        (&[("Ready", "True", Some(2), 0)], ("in_sync", "ready")),
        (&[("Available", "True", Some(2), 0)], ("in_sync", "ready")),
        (&[("Ready", "True", None, 0)], ("in_sync", "ready")),
        (&[("Ready", "True", Some(1), 0)], ("busy", "updating")),
        (&[("Ready", "False", Some(2), 0)], ("in_sync", "not_ready")),
        (&[("Ready", "Unknown", Some(2), 0)], ("in_sync", "not_ready")),
        (&[("Ready", "True", Some(2), 0), ("Reconciling", "True", Some(2), 0)], ("busy", "updating")),
        (&[("Ready", "False", Some(2), 0), ("Stalled", "True", Some(2), 0)], ("failed", "failed")),
        (&[("Ready", "True", Some(2), 0), ("Stalled", "True", Some(1), 0)], ("in_sync", "ready")),
        (&[("Ready", "Unknown", Some(2), 0), ("Reconciling", "True", Some(2), 0)], ("busy", "updating")),
        (&[("NotReady", "True", None, 0)], ("in_sync", "not_ready")),
        (&[("Degraded", "True", Some(2), 0)], ("in_sync", "not_ready")),
        (&[("Healthy", "False", None, 0)], ("in_sync", "not_ready")),
        (&[("Unheard", "False", Some(2), 0)], ("in_sync", "unverified")),
    ];
    for (conditions, expected) in cases {
        let object = with_conditions("example.com/v1", "Widget", conditions);
        assert_eq!(state_and_health(subject(&object, &[], None)), expected, "{conditions:?}");
    }
}

#[test]
fn crossplane_claims() {
    let cases = [
        ([("Ready", "True", Some(2), 0), ("Synced", "True", Some(2), 0)], ("in_sync", "unverified")),
        ([("Ready", "True", None, 0), ("Synced", "True", None, 0)], ("in_sync", "unverified")),
        ([("Ready", "True", Some(1), 0), ("Synced", "True", Some(1), 0)], ("busy", "updating")),
        ([("Ready", "False", None, 0), ("Synced", "True", None, 0)], ("in_sync", "not_ready")),
        ([("Ready", "True", None, 0), ("Synced", "False", None, 1)], ("in_sync", "not_ready")),
        ([("Ready", "True", None, 0), ("Synced", "False", None, 30)], ("failed", "not_ready")),
    ];
    for (conditions, expected) in cases {
        let object = with_conditions("codey.io/v1", "CodeyInstance", &conditions);
        assert_eq!(state_and_health(subject(&object, &[], None)), expected, "{conditions:?}");
    }
}

fn recorded(name: &str) -> Value {
    serde_json::from_str(&repository_file(&format!("tests/data/service-catalog/{name}.json"))).unwrap()
}

#[test]
fn each_state_recorded_from_service_catalog() {
    let cases = [
        ("provisioned", ("in_sync", "ready")),
        ("secret-changed-unnoticed", ("drifted", "ready")),
        ("secret-change-delivered", ("in_sync", "ready")),
        ("update-in-progress", ("busy", "updating")),
        ("update-succeeded", ("in_sync", "ready")),
        ("update-refused", ("failed", "failed")),
        ("update-failed-async", ("failed", "failed")),
        ("plan-name-changed-ref-kept", ("drifted", "not_ready")),
        ("plan-changed", ("in_sync", "ready")),
        ("deprovision-failing", ("stuck", "updating")),
    ];
    for (name, expected) in cases {
        let object = recorded(name);
        let plan = object["spec"]["clusterServicePlanExternalName"].as_str().unwrap();
        let secret = json!({"status": name == "provisioned"}).to_string();
        assert_eq!(state_and_health(subject(&object, &[("plan", plan)], Some(&secret))), expected, "{name}");
    }
}

#[test]
fn each_checksum_that_go_computed_matches() {
    for vector in recorded("checksums").as_array().unwrap() {
        // The stand-in controller has its own implementation, which must be right too.
        let parameters = serde_json::from_str(vector["parameters"].as_str().unwrap()).unwrap();
        assert_eq!(sandbox::parameter_checksum(&parameters), vector["checksum"]);

        let mut object = recorded("provisioned");
        object["spec"]["parameters"] = json!(null);
        let mut state_with = |checksum: &Value| {
            object["status"]["externalProperties"]["parameterChecksum"] = checksum.clone();
            state_and_health(subject(&object, &[], vector["parameters"].as_str())).0
        };
        assert_eq!([state_with(&vector["checksum"]), state_with(&json!("other"))], ["in_sync", "drifted"], "{vector}");
    }
}
