//! A profile's `health` expressions, and its `proof`.

use sandbox::Kind;
use serde_json::json;

use crate::{
    common::*,
    conventions::conditions,
    health::{assert_verdict, verdict, verdict_after},
};

const WIDGET: &str = "example.com/v1 Widget";
const PHASES: &str = "
kinds:
  Widget:
    health:
      inProgress: status.phase in ['Upgrading', 'Both']
      failed: status.phase in ['Error', 'Both']
      current: status.phase == 'Running' && status.version == spec.version";

fn current(expression: &str) -> String {
    json!({"kinds": {"Widget": {"health": {"current": expression}}}}).to_string()
}

#[test]
fn the_generation_comes_first_and_then_each_expression_in_turn() {
    let cases = [
        ("{phase: Running, version: '2'}", "healthy"),
        ("{phase: Running, version: '2', conditions: [{type: Degraded, status: 'True'}]}", "healthy"),
        ("{phase: Running, version: '1'}", "unhealthy: status.phase is Running; status.version is 1"),
        ("{phase: Upgrading}", "in progress: status.phase is Upgrading"),
        ("{phase: Both}", "in progress"),
        ("{phase: Error, message: no disk}", "failed: status.phase is Error: no disk"),
        ("{phase: Error, observedGeneration: 1}", "not observed"),
        ("{phase: Running, version: '2', observedGeneration: 1}", "not observed"),
        ("{phase: Running}", "in progress: health.current cannot be evaluated: the field version is absent"),
        ("null", "in progress: health.inProgress cannot be evaluated: the field phase is absent"),
    ];
    for (status, expected) in cases {
        assert_verdict(&verdict(PHASES, WIDGET, "{version: '2'}", status), expected, status);
    }
}

#[test]
fn after_a_write_a_failure_is_final_only_if_it_is_about_the_new_spec() {
    for (status, expected) in [("{phase: Error}", "unhealthy"), ("{phase: Error, observedGeneration: 2}", "failed")] {
        assert_verdict(&verdict_after(&["spec.version"], PHASES, WIDGET, "{}", status), expected, status);
    }
}

#[test]
fn the_kinds_of_expression_that_flux_users_write() {
    let status = json!({
        "conditions": conditions("Ready=True@2 Synced=False/ReconcileError@2"),
        "ceph": {"health": "HEALTH_OK"}, "ready": 3, "load": 0.5, "gone": null, "at": "2027-01-02T10:00:00Z",
    });
    let cases = [
        ("status.ceph.health == 'HEALTH_OK'", true),
        ("status.conditions.filter(e, e.type == 'Ready').all(e, e.status == 'True')", true),
        ("status.conditions.filter(e, e.type == 'Ready').all(e, e.status == 'False')", false),
        (
            "status.conditions.filter(e, e.type == 'Synced').all(e, e.status == 'False' && e.reason == 'ReconcileError')",
            true,
        ),
        ("status.conditions.exists(e, e.type == 'Ready' && e.observedGeneration == metadata.generation)", true),
        ("status.conditions.exists_one(e, e.status == 'True') && 'Ready' in status.conditions.map(e, e.type)", true),
        ("has(status.attribute) && status.attribute.ready", false),
        ("has(status.gone) || has(metadata.deletionTimestamp)", false),
        ("status.absent == 1 || true", true),
        ("status.?attribute.?ready.orValue(false)", false),
        ("status.?attribute.ready.orValue(true)", true),
        ("status.?ceph.health.orValue('') == 'HEALTH_OK'", true),
        ("status.?ready == optional.of(3) && !status.?absent.hasValue()", true),
        ("status.?absent.or(status.?ready).value() == 3 && status.?ready.optMap(n, n + 1).orValue(0) == 4", true),
        ("metadata.?annotations[?'a/b'].orValue('') == '' && status.conditions[?5].?type.orValue('') == ''", true),
        (
            "status.ready == spec.replicas && status.ready - 1 >= 2 && status.load < 1 && size(status.conditions) == 2",
            true,
        ),
        ("status.ceph.health.lowerAscii().split('_')[1] == 'ok' && status.ceph.health.matches('^HEALTH')", true),
        ("sets.contains([1, 3], [status.ready]) && type(status.ready) == int && string(status.ready) == '3'", true),
        ("base64.decode('YQ==') == b'a' && dyn(1) == 1.0 && metadata.name.startsWith('x')", true),
        ("timestamp(status.at) + duration('1h') > timestamp('2027-01-02T10:30:00Z')", true),
    ];
    for (expression, holds) in cases {
        let health = verdict(&current(expression), WIDGET, "{replicas: 3}", &status.to_string());
        assert_verdict(&health, if holds { "healthy" } else { "unhealthy" }, expression);
    }
}

#[test]
fn an_expression_without_an_answer_says_why_and_repeats_no_value() {
    let status = json!({"list": (0..100).collect::<Vec<_>>(), "password": "hunter22"}).to_string();
    let cases = [
        ("spec.key", "in progress: neither true nor false"),
        ("spec.key > 1", "in progress: cannot be evaluated"),
        ("spec + 1 == 2", "in progress: cannot be evaluated"),
        ("int(spec.key) == 1", "in progress: cannot be evaluated"),
        ("status[spec.key]", "in progress: a key is missing"),
        ("status.list[100] == 1", "in progress: too short"),
        ("1 / status.list[0] == 1", "in progress: divides by zero"),
        ("status.list.all(a, status.list.all(b, status.list.all(c, true)))", "in progress: it takes"),
        ("status.password == ''", "unhealthy: health.current is false"),
    ];
    for (expression, expected) in cases {
        let health = verdict(&current(expression), WIDGET, "{key: hunter22}", &status);
        assert_verdict(&health, expected, expression);
        assert!(!health.describe().contains("hunter22"), "{expression}");
    }
}

#[test]
fn expressions_give_a_claim_a_signal_but_hide_none_of_its_trouble() {
    for (list, expected) in [("Synced=True Ready=True", "healthy"), ("Synced=False Ready=True", "unhealthy: Synced")] {
        let status = json!({"up": true, "conditions": conditions(list)}).to_string();
        assert_verdict(&verdict(&current("status.up"), WIDGET, "{resourceRef: {}}", &status), expected, list);
    }
}

#[test]
fn a_proof_must_hold_too_and_confirms_nothing() {
    let config = "kinds: {Widget: {proof: {spec: spec.version, status: status.version}}}";
    let cases = [
        ("spec.version", "{phase: Running, version: '16.4'}", "healthy"),
        ("spec.version", "{version: '16'}", "no signal"),
        ("spec.version", "{phase: Failed, version: '16'}", "unhealthy"),
        ("spec.version", "{phase: Running, version: '160'}", "not observed: status.version is still 160"),
        ("spec.version", "{version: '15'}", "not observed"),
        ("spec.version", "{phase: Running}", "not observed: status.version is not set"),
        ("spec.other", "{phase: Running, version: '15'}", "healthy"),
    ];
    for (written, status, expected) in cases {
        assert_verdict(&verdict_after(&[written], config, WIDGET, "{version: '16'}", status), expected, status);
    }
}

#[test]
fn a_bad_expression_is_a_config_error_with_its_line() {
    let world = world();
    let nested = format!("current: {}true{}", "(".repeat(500), ")".repeat(500));
    let chained = format!("current: 1{} > 0", "+1".repeat(2000));
    let selected = format!("current: status{}", ".a".repeat(2000));
    let long = format!("current: true{}", " || true".repeat(1000));
    let cases = [
        ("current: status.phase = 'Running'", &["line 5", "health.current", "not a CEL expression"][..]),
        ("current: status.phase == 'Running", &["line 5", "not a CEL expression"]),
        ("current: status.phase == Running", &["line 5", "unknown name Running", "in quotes"]),
        ("current: self.status.ready", &["line 5", "unknown name self"]),
        ("current: status.phase.startswith('R')", &["line 5", "calls startswith"]),
        ("current: ''", &["line 5", "empty"]),
        ("current: [a]", &["line 5", "health.current"]),
        ("in_progress: 'true'", &["line 5", "did you mean inProgress?"]),
        ("inProgress: 'true'", &["line 4", "current"]),
        (&nested, &["line 5", "nested"]),
        (&chained, &["line 5", "nested"]),
        (&selected, &["line 5", "nested"]),
        (&long, &["line 5", "limit of 4096"]),
    ];
    for (line, expected) in cases {
        world.write_config(format!("kinds:\n  Widget:\n    health:\n      failed: 'false'\n      {line}\n"));
        let failed = world.run(&["--diff"]).assert_code(2);
        assert_says(&failed.stderr, &[expected, &["config.yaml", "hint:"]].concat());
    }
}

#[test]
fn the_binary_judges_an_instance_by_its_expressions() {
    let world = world();
    world.add(Kind::WIDGET, "w");
    let seen = |expression| {
        world.write_config(current(expression));
        let instance = world.run_json(&["status"]).json()["instances"][0].take();
        [instance["state"].clone(), instance["health"].clone()]
    };
    assert_eq!(seen("metadata.name == 'w' && metadata.generation > 0"), ["in_sync", "ready"]);
    assert_eq!(seen("metadata.name == 'v'"), ["in_sync", "not_ready"]);
    assert_eq!(seen("status.absent"), ["busy", "updating"]);
    assert_says(&reason(&diff(&world), "w"), &["health.current cannot be evaluated: the field absent is absent"]);
}
