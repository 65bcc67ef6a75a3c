//! `status` and `check`.

use sandbox::{Kind, Plan, ZONE_A, ZONE_B};
use serde_json::json;

use crate::common::*;

#[test]
fn the_fleet_shows_missing_and_unmanaged_instances_and_nothing_is_written() {
    let world = world();
    world.add(Kind::CODEY, "git");
    world.instance(Kind::CODEY, "lost").missing().create();
    let strays = [world.add(Kind::CODEY, "stray"), world.add(Kind::REDIS, "other-kind")];
    strays.iter().for_each(|stray| world.portal.remove(stray));
    let _controller = world.controller();
    ask_for(&world, "15.0.0");
    let (proxy, namespace) = (world.proxy(ZONE_A), world.namespace());

    let shown = world.run_json(&["status", "-n", &namespace]).assert_code(3);
    assert_eq!(shown.json()["summary"], json!({"missing": 1, "drifted": 1, "unmanaged": 2}));
    assert_eq!(shown.instance("git")["health"], "ready");
    let table = world.run(&["status", "-n", &namespace]).stdout;
    let row = |name: &str| {
        table.lines().find(|line| line.contains(name)).unwrap().split_whitespace().skip(1).collect::<Vec<_>>()
    };
    assert_eq!(row("/git "), ["codey", "14.0.0", "drifted", "ready"]);
    assert_eq!(row("/other-kind "), ["VSHNRedis", "-", "unmanaged", "-"]);

    assert_eq!(diff(&world).count("unmanaged"), 0);
    world.run_json(&["status", &strays[1].id()]).assert_code(0).assert_state("other-kind", "unmanaged");
    assert!(proxy.writes().is_empty());
}

#[test]
fn one_instance_shows_each_managed_field_then_conditions_and_finalizers() {
    let world = world();
    let db = world.instance(Kind::POSTGRESQL, "db").plan(Plan::named("p").limits("1000m", "4Gi"));
    db.parameters(json!({"size": {"cpu": "1"}})).create();
    let _controller = world.controller();

    let shown = world.run_json(&["status", "db"]).assert_code(1).instance("db");
    let expected = json!([
        {"path": "spec.parameters.size.cpu", "intended": "1000m", "live": "1", "source": "plan", "differs": false},
        {"path": "spec.parameters.size.memory", "intended": "4Gi", "live": null, "source": "plan", "differs": true},
    ]);
    assert_eq!(shown["fields"], expected);
    assert_eq!(shown["finalizers"], json!(["finalizer.apiextensions.crossplane.io"]));
    let text = world.run(&["status", "db"]).stdout;
    assert_says(
        &text,
        &["drifted", "intended  \"4Gi\"", "live      absent", "# plan", "Ready=True", "finalizer.apiextensions"],
    );
}

#[test]
fn a_name_must_be_unique_and_kind_tells_two_apart() {
    let world = world();
    let [codey, _] = [Kind::CODEY, Kind::REDIS].map(|kind| world.add(kind, "twin"));
    world.run(&["status", &codey.id()]).assert_code(2).assert_contains("CodeyInstance").assert_contains("VSHNRedis");
    world.run(&["status", "twin", "--kind", "VSHNRedis"]).assert_code(0).assert_contains("service redis");
    world.run(&["status", "twni"]).assert_code(2).assert_contains("did you mean twin?");
}

#[test]
fn check_reports_every_failure_with_its_fix_and_passes_once_they_are_made() {
    let world = world();
    world.add(Kind::CODEY, "git");
    world.instance(Kind::WIDGET, "w").on(ZONE_B).create();
    let [a, b] = [ZONE_A, ZONE_B].map(|zone| world.cluster(zone));
    world.portal.set_credentials(ZONE_A, a.user_with_verbs(&["get"]).plain());
    world.portal.set_credentials(ZONE_B, b.credentials().with_token("expired").plain());
    world.portal.set_hardcoded("widget", json!({"version": "2"}));
    world.write_config("kinds:\n  Widgit: {}\n");

    let checked = world.run(&["check"]).assert_code(3).stdout;
    let expected = [
        r#"{apiGroups: ["codey.io"], resources: [codeyinstances], verbs: [patch]}"#,
        "correct the credentials of zone-b in the portal",
        "did you mean spec.version?",
        "did you mean Widget?",
        "3 problems to fix",
    ];
    assert_says(&checked, &expected);
    assert_eq!(world.run_json(&["check"]).json()["ok"], false);

    world.portal.set_credentials(ZONE_A, a.credentials().plain());
    world.portal.set_credentials(ZONE_B, b.credentials().plain());
    world.portal.set_hardcoded("widget", json!({"spec.version": "2"}));
    world.run(&["check"]).assert_code(0).assert_contains("A run would work.");

    world.run(&["check", "--state-dir", &world.write("file", "")]).assert_code(2).assert_contains("--state-dir");
    world.write_config("kinsd: {}");
    assert_eq!(world.run_json(&["check"]).assert_code(2).json()["checks"][0]["hint"], "did you mean kinds?");
}

#[test]
fn check_finds_a_profile_path_or_a_hardcoded_one_that_the_kind_does_not_have() {
    let world = world();
    widget(&world, json!({"color": "red"}), json!({"spec.colour": "blue"}));
    world.write_config("kinds: {Widget: {versions: [spec.verison], sensitive: [spec.settings.anything]}}");
    sandbox::eventually("the schema is published", || world.run(&["check"]).text().contains("did you mean version?"));
    world.run(&["check"]).assert_code(3).assert_contains("did you mean color?").assert_lacks("anything");
}
