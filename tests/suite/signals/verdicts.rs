//! The pure functions, with tables.

use reconcile::{
    config::Config,
    health::{self, Assessment, Baseline, Effect, ProbeResult, RawPod, Signals},
    model::{Change, FieldChange, Health, Source},
};
use serde_json::{Value, json};

use super::instance;
use crate::common::{VERSION, assert_says};

const HEALTHY: Health = Health::Healthy { confirmed: false };
const INSTANCES: &str = "spec.parameters.instances";
const PROBED: &str = "kinds: {Widget: {probe: {command: ['true']}}}";

fn patched(mut value: Value, patch: Value) -> Value {
    json_patch::merge(&mut value, &patch);
    value
}

fn claim() -> Value {
    json!({
        "apiVersion": "vshn.appcat.vshn.io/v1", "kind": "VSHNForgejo",
        "metadata": {"name": "git", "namespace": "acme", "uid": "1", "generation": 1}, "spec": {},
        "status": {"conditions": [{"type": "Synced", "status": "True"}, {"type": "Ready", "status": "True"}]},
    })
}

fn widget(status: Value) -> Value {
    patched(
        patched(claim(), json!({"apiVersion": "example.com/v1", "kind": "Widget", "status": null})),
        json!({"status": status}),
    )
}

fn ready_widget(generation: u32, observed: u32) -> Value {
    let status = json!({"observedGeneration": observed, "conditions": [{"type": "Ready", "status": "True"}]});
    patched(widget(status), json!({"metadata": {"generation": generation}}))
}

fn ready(name: &str) -> Value {
    json!({
        "metadata": {"name": name, "uid": name},
        "spec": {"containers": [{"image": "forgejo:14", "resources": {"limits": {"memory": "1Gi"}}}]},
        "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
    })
}

fn unready(name: &str, status: Value) -> Value {
    let down = patched(ready(name), json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}}));
    patched(down, json!({"status": status}))
}

fn crashing(name: &str) -> Value {
    let container =
        json!({"restartCount": 4, "state": {"waiting": {"reason": "CrashLoopBackOff", "message": "back-off 40s"}}});
    unready(name, json!({"containerStatuses": [container]}))
}

fn killed(name: &str, restarts: u32, reason: &str, at: &str) -> Value {
    let exit = json!({"reason": reason, "exitCode": 137, "finishedAt": at});
    patched(
        ready(name),
        json!({"status": {"containerStatuses": [{"restartCount": restarts, "lastState": {"terminated": exit}}]}}),
    )
}

fn with(pods: &[Value]) -> Signals {
    let summary = |pod: &Value| serde_json::from_str::<RawPod>(&pod.to_string()).unwrap().summary();
    Signals { pods: Some(pods.iter().filter_map(summary).collect()), ..Signals::default() }
}

fn probed(result: ProbeResult, signals: Signals) -> Signals {
    Signals { probe: Some(result), ..signals }
}

fn change(path: &str, old: Value, new: Value) -> Change {
    let [old, new] = [old, new].map(|value| Some(value).filter(|value| !value.is_null()));
    let field = FieldChange {
        path: path.parse().unwrap(),
        old,
        new,
        source: Source::Hardcoded,
        sensitive: false,
        public: Default::default(),
    };
    Change { fields: vec![field], ..Change::default() }
}

fn upgrade() -> Change {
    change(VERSION, json!("14"), json!("15"))
}

fn setting() -> Change {
    change("spec.parameters.service.serviceLevel", json!("besteffort"), json!("guaranteed"))
}

fn current(object: &Value, signals: &Signals) -> Health {
    let (config, it) = (Config::parse("").unwrap(), instance(object, &[]));
    health::current(config.profiles.of(&it.row.id.kind), &it.live, signals)
}

/// Through JSON, as the store keeps it.
fn baseline(config: &str, object: &Value, signals: &Signals, change: &Change) -> Baseline {
    let (config, it) = (Config::parse(config).unwrap(), instance(object, &[]));
    let baseline = Baseline::before(config.profiles.of(&it.row.id.kind), &it.live, signals, change);
    serde_json::from_value(serde_json::to_value(baseline).unwrap()).unwrap()
}

fn assess(config: &str, object: &Value, signals: &Signals, baseline: &Baseline) -> Assessment {
    let (config, it) = (Config::parse(config).unwrap(), instance(object, &[]));
    health::since_write(config.profiles.of(&it.row.id.kind), &it.live, signals, baseline, &[])
}

fn unhealthy(why: &str) -> Health {
    Health::Unhealthy(why.into())
}

#[test]
fn a_pod_that_is_not_ready_is_named_with_its_cause() {
    let waiting = |reason, message| json!([{"state": {"waiting": {"reason": reason, "message": message}}}]);
    let unplaced =
        json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "0/3 nodes"});
    let out_of_memory = json!({"terminated": {"reason": "OOMKilled", "exitCode": 137}});
    let resizing = json!([{"type": "Ready", "status": "True"}, {"type": "PodResizePending", "status": "True", "message": "no room"}]);
    let cases = [
        (crashing("a")["status"].clone(), "CrashLoopBackOff, 4 restarts"),
        (json!({"containerStatuses": waiting("ImagePullBackOff", "\"x:9\"")}), "ImagePullBackOff: \"x:9\""),
        (json!({"containerStatuses": waiting("ContainerCreating", "")}), "ContainerCreating"),
        (json!({"phase": "Pending", "conditions": [unplaced]}), "Pending, Unschedulable: 0/3 nodes"),
        (json!({"phase": null, "conditions": null}), "Pending"),
        (json!({}), "Running, but not ready"),
        (json!({"conditions": resizing}), "PodResizePending: no room"),
        (json!({"containerStatuses": [{"state": out_of_memory}]}), "OOMKilled"),
        (
            json!({"initContainerStatuses": [{"state": {"terminated": {"reason": "Error", "exitCode": 2}}}]}),
            "exit code 2",
        ),
        (
            json!({
                "initContainerStatuses": [{"restartCount": 1, "state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": out_of_memory}],
                "containerStatuses": waiting("PodInitializing", ""),
            }),
            "CrashLoopBackOff, 1 restart (last: OOMKilled)",
        ),
    ];
    for (status, cause) in cases {
        let signals = with(&[ready("old"), unready("new", status)]);
        assert_eq!(current(&claim(), &signals), unhealthy(&format!("pod new: {cause}")));
    }
}

#[test]
fn pods_of_jobs_and_those_that_are_finished_or_terminating_say_nothing() {
    for patch in [
        json!({"metadata": {"ownerReferences": [{"kind": "Job"}]}}),
        json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}),
        json!({"status": {"phase": "Succeeded"}}),
        json!({"status": {"phase": "Failed", "reason": "Evicted"}}),
    ] {
        let other = patched(crashing("other"), patch);
        assert_eq!(current(&claim(), &with(&[ready("a"), other.clone()])), HEALTHY);
        assert_eq!(current(&claim(), &with(std::slice::from_ref(&other))), Health::NoSignal);
        assert_eq!(health::restarts(&with(&[other])).count, 0);
    }
}

#[test]
fn it_takes_one_signal_to_be_healthy_and_any_to_be_unhealthy() {
    let none = Signals::default;
    let failing = || ProbeResult::Failed("exit code 1".into());
    let down = json!({"conditions": [{"type": "Synced", "status": "False"}, {"type": "Ready", "status": "True"}]});
    let down = patched(claim(), json!({"status": down}));
    let composite = |object: &Value| Signals { composite: Some(instance(object, &[]).live), ..with(&[ready("a")]) };
    let cases = [
        (claim(), none(), "NoSignal"),
        (claim(), with(&[]), "NoSignal"),
        (claim(), Signals { pods: None, ..composite(&claim()) }, "NoSignal"),
        (claim(), with(&[ready("a")]), "Healthy"),
        (claim(), probed(ProbeResult::Passed, none()), "Healthy"),
        (ready_widget(1, 1), none(), "Healthy"),
        (claim(), composite(&down), "Unhealthy(\"composite git: Synced=False"),
        (down, with(&[ready("a")]), "Unhealthy(\"Synced=False"),
        (claim(), probed(failing(), with(&[ready("a")])), "Unhealthy(\"probe: exit code 1"),
        (ready_widget(1, 1), probed(ProbeResult::Passed, with(&[crashing("a")])), "Unhealthy(\"pod a"),
        // A starting pod is part of an update that the status reports. A crashing one never is.
        (ready_widget(2, 1), probed(failing(), with(&[unready("a", json!({}))])), "NotObserved"),
        (ready_widget(2, 1), with(&[crashing("a")]), "Unhealthy"),
    ];
    for (object, signals, expected) in cases {
        let verdict = format!("{:?}", current(&object, &signals));
        assert!(verdict.starts_with(expected), "expected {expected}, got {verdict}");
    }
}

#[test]
fn a_new_version_cpu_or_memory_must_reach_a_pod() {
    let container = |container: Value| patched(ready("a"), json!({"spec": {"containers": [container]}}));
    let reimaged = container(json!({"image": "forgejo:15", "resources": {"limits": {"memory": "1Gi"}}}));
    let resized = container(json!({"image": "forgejo:14", "resources": {"limits": {"memory": "2Gi"}}}));
    let size = |key| change(&format!("spec.parameters.size.{key}"), json!("1Gi"), json!("2Gi"));
    let cases = [
        (upgrade(), ready("a"), Effect::NoRestart),
        (size("memory"), ready("a"), Effect::NoRestart),
        (size("requests.cpu"), ready("a"), Effect::NoRestart),
        (size("disk"), ready("a"), Effect::NotShown),
        (setting(), ready("a"), Effect::NotShown),
        (setting(), ready("b"), Effect::Shown),
        (upgrade(), ready("b"), Effect::Shown),
        (upgrade(), reimaged, Effect::Shown),
        (size("memory"), resized, Effect::Shown),
    ];
    for (change, pod, effect) in cases {
        let before = baseline("", &claim(), &with(&[ready("a")]), &change);
        let after = assess("", &claim(), &with(&[pod]), &before);
        assert_eq!((after.health, after.effect), (HEALTHY, effect), "{}", change.fields[0].path);
    }

    let same = with(&[ready("a")]);
    let undoing = baseline("", &claim(), &same, &upgrade()).without_restart();
    assert_eq!(assess("", &claim(), &same, &undoing).effect, Effect::NotShown);
    let unknown = assess("", &claim(), &same, &serde_json::from_str("{}").unwrap());
    assert_eq!((unknown.health, unknown.effect), (HEALTHY, Effect::NotShown));
}

#[test]
fn a_generation_shows_once_it_is_observed() {
    let before = baseline("", &ready_widget(1, 1), &Signals::default(), &setting());
    for (baseline, object, effect) in [
        (&before, ready_widget(2, 1), Effect::NotShown),
        (&before, ready_widget(2, 2), Effect::Shown),
        (&Baseline::default(), ready_widget(3, 2), Effect::NotShown),
        (&Baseline::default(), ready_widget(3, 3), Effect::Shown),
    ] {
        assert_eq!(assess("", &object, &Signals::default(), baseline).effect, effect);
    }
}

#[test]
fn no_fewer_pods_may_be_ready_unless_the_write_asks_for_fewer() {
    let some = |count: usize| with(&["a", "b", "c"].map(ready)[..count]);
    let scale = |old, new| change(INSTANCES, old, new);
    let cases = [
        (some(3), setting(), some(3), HEALTHY),
        (some(3), setting(), some(2), unhealthy("it has 2 ready pods, and needs 3")),
        (some(3), scale(json!(3), json!(1)), some(1), HEALTHY),
        (some(3), scale(json!(3), json!(2)), some(1), unhealthy("it has 1 ready pod, and needs 2")),
        (some(3), scale(json!(3), json!(0)), some(0), Health::NoSignal),
        (some(3), scale(Value::Null, json!(1)), some(1), HEALTHY),
        (some(3), change("spec.proxy.replicas", json!(2), json!(1)), some(2), HEALTHY),
        (
            some(3),
            change("spec.proxy.replicas", json!(2), json!(0)),
            some(0),
            unhealthy("it has 0 ready pods, and needs 1"),
        ),
        (some(3), change("spec.sets", json!([{"count": 2}, {"count": 1}]), json!([{"count": 2}])), some(2), HEALTHY),
        (some(3), change("spec.office.enabled", json!(true), json!(false)), some(2), HEALTHY),
        (some(2), scale(json!(2), json!(3)), some(1), unhealthy("it has 1 ready pod, and needs 2")),
        (with(&[crashing("a")]), setting(), some(0), unhealthy("it has 0 ready pods, and needs 1")),
        (some(1), setting(), Signals::default(), unhealthy("its pods can no longer be found or listed")),
        (some(0), upgrade(), some(1), Health::NoSignal),
        (Signals::default(), upgrade(), Signals::default(), Health::NoSignal),
        (some(0), upgrade(), with(&[crashing("a")]), unhealthy("pod a: CrashLoopBackOff, 4 restarts")),
    ];
    for (number, (before, change, after, expected)) in cases.into_iter().enumerate() {
        let old = change
            .fields
            .iter()
            .filter(|field| field.path.last_key() == "instances")
            .find_map(|field| field.old.clone());
        let object = patched(claim(), json!({"spec": {"parameters": {"instances": old}}}));
        let baseline = baseline("", &object, &before, &change);
        assert_eq!(assess("", &claim(), &after, &baseline).health, expected, "case {number}");
    }
}

#[test]
fn a_status_that_vanishes_or_a_probe_that_has_not_run_does_not_pass() {
    let pods = with(&[ready("a")]);
    for object in [claim(), ready_widget(1, 1)] {
        let before = baseline("", &object, &pods, &setting());
        let after = assess("", &patched(object, json!({"status": null})), &pods, &before);
        assert!(matches!(after.health, Health::Unhealthy(_)), "{after:?}");
    }
    let before = baseline(PROBED, &ready_widget(1, 1), &pods, &setting());
    assert!(!assess(PROBED, &ready_widget(2, 2), &pods, &before).health.is_healthy());
    assert_eq!(assess(PROBED, &ready_widget(2, 2), &probed(ProbeResult::Passed, pods), &before).health, HEALTHY);
}

#[test]
fn the_epoch_follows_generations_pods_and_readiness_but_not_restarts() {
    let epoch = |object: &Value, pods: &[Value]| assess("", object, &with(pods), &Baseline::default()).epoch;
    let ready_again = json!({"status": {"conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": "2026-01-01T00:00:00Z"}]}});
    let (object, first) = (ready_widget(1, 1), epoch(&ready_widget(1, 1), &[ready("a"), ready("b")]));
    assert_eq!(epoch(&object, &[ready("b"), killed("a", 1, "OOMKilled", "")]), first);
    for other in [
        epoch(&ready_widget(2, 2), &[ready("a"), ready("b")]),
        epoch(&patched(object.clone(), ready_again.clone()), &[ready("a"), ready("b")]),
        epoch(&object, &[ready("a"), patched(ready("b"), ready_again)]),
        epoch(&object, &[ready("a"), ready("c")]),
        epoch(&object, &[ready("a")]),
    ] {
        assert_ne!(other, first);
    }
}

#[test]
fn restarts_are_summed_and_the_latest_is_named() {
    let pods = [
        killed("a", 2, "OOMKilled", "2026-01-02T00:00:00Z"),
        killed("b", 5, "Error", "2026-01-01T00:00:00Z"),
        ready("c"),
    ];
    let restarts = health::restarts(&with(&pods));
    assert_eq!((restarts.count, restarts.last.as_deref()), (7, Some("pod a: OOMKilled, 2 restarts")));
    assert_eq!(health::restarts(&with(&[ready("c")])).last, None);
}

#[test]
fn it_is_known_beforehand_what_can_be_verified() {
    let down = patched(claim(), json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}}));
    // The config, the object and its signals; whether it can be verified, and whether nothing can ever show.
    let cases = [
        ("", claim(), with(&[ready("a")]), true, false),
        ("", claim(), with(&[]), false, false),
        ("", down, Signals::default(), false, false),
        ("", ready_widget(2, 1), Signals::default(), true, false),
        ("", widget(json!({"address": "x"})), Signals::default(), false, false),
        ("", widget(Value::Null), Signals::default(), false, true),
        ("", widget(Value::Null), with(&[ready("a")]), true, false),
        (PROBED, widget(Value::Null), Signals::default(), true, false),
    ];
    for (number, (yaml, object, signals, can_verify, is_blind)) in cases.into_iter().enumerate() {
        let (config, it) = (Config::parse(yaml).unwrap(), instance(&object, &[]));
        let profile = config.profiles.of(&it.row.id.kind);
        assert_eq!(health::can_verify(profile, &it.live, &signals), can_verify, "case {number}");
        assert_eq!(baseline(yaml, &object, &signals, &setting()).is_blind(), is_blind, "case {number}");
    }
    assert!(!Baseline::default().is_blind());
}

#[test]
fn the_lines_that_a_hint_offers_are_a_valid_config() {
    for (object, expected) in [(claim(), "resources: [pods], verbs: [list]"), (widget(Value::Null), "    pods:\n")] {
        let kind = instance(&object, &[]).row.id.kind.clone();
        let hint = health::how_to_verify(Config::parse("").unwrap().profiles.of(&kind), &kind).hint.unwrap();
        assert_says(&hint, &[expected]);
        let config = Config::parse(&hint[hint.find("kinds:").unwrap()..]).unwrap();
        assert!(config.profiles.of(&kind).probe.is_some());
    }
}

#[test]
fn a_cause_survives_redaction_where_a_service_is_named_like_a_secret() {
    for name in ["keycloakx-0", "valkey-0", "passbolt-0"] {
        let why = current(&claim(), &with(&[crashing(name)])).describe().to_owned();
        assert_eq!(reconcile::model::redact::Secrets::default().redact(&why), why);
    }
}
