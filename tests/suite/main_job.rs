//! Diff, apply, and a clean second run.

use sandbox::{Kind, Plan, ZONE_A, ZONE_B};
use serde_json::json;

use crate::common::*;

#[test]
fn a_raised_version_reaches_every_control_plane_and_nothing_else_moves() {
    on_both_databases(|world| {
        let customer =
            world.instance(Kind::CODEY, "git").annotation("portal/customer", "Müller & Co <müller@example.com>");
        let customer = customer.merge(json!({"metadata": {"labels": {"team": "a"}}}));
        let instances = [
            customer.parameters(json!({"service": {"disableRegistration": true}})).create(),
            world.instance(Kind::CODEY, "code").on(ZONE_B).organization("bern").create(),
            world.add(Kind::REDIS, "cache"),
        ];
        let mut expected = instances.each_ref().map(content);
        ask_for(&world, "15.0.0");
        let untouched = resource_versions(&instances);

        let shown = diff(&world).assert_code(1).assert_state("cache", "in_sync");
        for name in ["git", "code"] {
            assert_eq!(changes(&shown, name), json!([[VERSION, "14.0.0", "15.0.0", "hardcoded"]]));
        }
        assert_eq!(resource_versions(&instances), untouched);

        apply(&world, &[]).assert_code(0).assert_state("git", "applied").assert_state("code", "applied");
        for codey in &mut expected[..2] {
            codey["spec"]["parameters"]["service"]["majorVersion"] = json!("15.0.0");
        }
        assert_eq!(instances.each_ref().map(content), expected);

        let proxies = [ZONE_A, ZONE_B].map(|zone| world.proxy(zone));
        let second = apply(&world, &[]).assert_code(0);
        assert_eq!((second.count("in_sync"), &second.json()["run"]), (3, &json!(null)));
        assert!(proxies.iter().all(|proxy| proxy.requests().iter().all(|request| request.method == "GET")));
    });
}

#[test]
fn a_plan_goes_to_the_paths_of_each_appcat_layout() {
    let world = world();
    let plan = Plan::named("small").limits("2", "4Gi").requests("500m", "1Gi");
    let [forgejo, postgres, redis, codey] = [Kind::FORGEJO, Kind::POSTGRESQL, Kind::REDIS, Kind::CODEY]
        .map(|kind| world.instance(kind, &kind.name.to_lowercase()).plan(plan).create());

    assert_eq!(apply(&world, &[]).assert_code(0).count("applied"), 4);

    for nested in [forgejo, postgres] {
        let size = nested.at("/spec/parameters/size");
        assert_eq!([&size["cpu"], &size["memory"]], ["2", "4Gi"]);
        assert_eq!(size["requests"], json!({"cpu": "500m", "memory": "1Gi"}));
    }
    let size = redis.at("/spec/parameters/size");
    assert_eq!(
        ["cpuLimits", "memoryLimits", "cpuRequests", "memoryRequests"].map(|key| &size[key]),
        ["2", "4Gi", "500m", "1Gi"]
    );
    assert_eq!(codey.at("/spec/parameters/size"), json!({"plan": "small"}));
}

#[test]
fn each_source_is_named_and_can_be_applied_alone() {
    on_both_databases(|world| {
        let db = world.instance(Kind::POSTGRESQL, "db").plan(Plan::named("p").limits("2", "4Gi")).create();
        world.portal.set_sales_order("acme", "S0042");
        world.portal.set_hardcoded("postgresql", json!({"spec.parameters.size.cpu": "3"}));

        let annotation = format!("metadata.annotations.{SALES_ORDER}");
        let expected = json!([
            [annotation, null, "S0042", "annotations"],
            ["spec.parameters.size.cpu", null, "3", "hardcoded"],
            ["spec.parameters.size.memory", null, "4Gi", "plan"],
        ]);
        assert_eq!(changes(&diff(&world), "db"), expected);

        // The plan's CPU must not slip in for the hardcoded one that beats it.
        apply(&world, &["--only", "plan"]).assert_code(0);
        assert_eq!(
            [db.at("/spec/parameters/size/cpu"), db.at("/spec/parameters/size/memory")],
            [json!(null), json!("4Gi")]
        );
        assert_eq!(db.annotation(SALES_ORDER), None);

        apply(&world, &[]).assert_code(0);
        world.portal.set_sales_order("acme", "");
        apply(&world, &[]).assert_code(0).assert_state("db", "in_sync");
        assert_eq!(db.annotation(SALES_ORDER).as_deref(), Some("S0042"));
    });
}

#[test]
fn the_same_change_is_shown_once_and_the_odd_one_stands_out() {
    let world = world();
    fleet(&world, 5);
    world.instance(Kind::CODEY, "odd").on(ZONE_B).parameters(json!({"service": {"majorVersion": "13.0.0"}})).create();
    ask_for(&world, "15.0.0");

    let shown = world.run(&["--diff"]).assert_code(1).stdout.replace(&world.namespace(), "acme");
    let (targets, body) = shown.split_once("\n\n").unwrap();
    assert_says(targets, &["portal  sqlite:", "zone-a  https://127.0.0.1:", "zone-b  https://127.0.0.1:"]);
    let expected = r#"codey · 5 instances on zone-a (zone-a/acme/git-0, zone-a/acme/git-1, and 3 more)
    spec:
      parameters:
        service:
  -       majorVersion: "14.0.0"
  +       majorVersion: "15.0.0"    # hardcoded

codey · zone-b/acme/odd
    spec:
      parameters:
        service:
  -       majorVersion: "13.0.0"
  +       majorVersion: "15.0.0"    # hardcoded

6 to update
"#;
    assert_eq!(without_last_set(body), expected);
    assert_eq!(world.run(&["--diff", "--expand"]).stdout.matches("# hardcoded").count(), 6);
}

#[test]
fn output_to_a_file_has_a_line_per_instance_a_summary_and_no_escape_codes() {
    on_both_stores(|world| {
        let instances = fleet(&world, 3);
        ask_for(&world, "15.0.0");

        world.run(&["--diff", "--color", "always"]).assert_contains("\x1b[32m");
        let log =
            world.run(&["--yes", "--allow-unverified"]).assert_code(0).assert_lacks("\x1b").assert_lacks("\r").stdout;

        for instance in &instances {
            assert_eq!(
                log.lines().filter(|line| line.starts_with("applied") && line.contains(&instance.id())).count(),
                1
            );
        }
        assert_says(&log, &["\n3 applied\n", "reconcile rollback 2"]);
    });
}

#[test]
fn selectors_narrow_the_run_and_spare_other_control_planes() {
    let world = world();
    let git = world.add(Kind::CODEY, "git");
    world.instance(Kind::REDIS, "cache").organization("bern").create();
    world.instance(Kind::CODEY, "git").on(ZONE_B).create();
    let other = world.proxy(ZONE_B);
    let selected = |selectors: &[&str]| {
        let document = world.run_json(&[&["--diff"], selectors].concat()).assert_code(0).json();
        document["instances"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["name"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };

    assert_eq!(selected(&["--control-plane", "*-a"]), ["git", "cache"]);
    assert_eq!(selected(&["--service", "red*"]), ["cache"]);
    assert_eq!(selected(&["--organization", "bern"]), ["cache"]);
    assert_eq!(selected(&["--kind", "vshnredis"]), ["cache"]);
    assert_eq!(selected(&["-n", &world.namespace_of("bern")]), ["cache"]);
    assert_eq!(selected(&["--instance", &git.id(), "--instance", "cache"]), ["git", "cache"]);
    assert!(other.requests().is_empty());

    let refusal = |selectors: &[&str]| world.run(&[&["--diff"], selectors].concat()).assert_code(2).stderr;
    assert_says(
        &refusal(&["--service", "codey", "--service", "rediss"]),
        &["--service rediss matches nothing", "did you mean redis?"],
    );
    assert_says(&refusal(&["--instance", "cahce"]), &["did you mean cache?"]);
    assert_says(&refusal(&["--service", "redis", "--control-plane", "zone-b"]), &["together"]);
    assert_says(&refusal(&["--instance", "git"]), &["ambiguous", &git.id(), "zone-b/"]);
}

#[test]
fn few_instances_are_read_by_name_and_many_in_gzipped_pages() {
    let world = world();
    fleet(&world, 520);
    let proxy = world.proxy(ZONE_A);

    world.run(&["--diff", "--instance", "git-7"]).assert_code(0);
    assert!(!proxy.requests().iter().any(|request| request.is_list()));

    let before = proxy.requests().len();
    assert_eq!(diff(&world).assert_code(0).count("in_sync"), 520);
    let requests = proxy.requests().split_off(before);
    let lists: Vec<_> = requests.iter().filter(|request| request.is_list()).collect();
    assert_eq!((requests.len(), lists.len()), (3, 2));
    assert!(
        lists.iter().all(|list| list.headers["accept-encoding"] == "gzip" && list.query("resourceVersion").is_none())
    );
}

#[test]
fn a_usage_error_or_a_refusal_is_never_the_exit_code_of_drift() {
    let world = world();
    world.add(Kind::CODEY, "git");
    world.instance(Kind::CODEY, "code").on(ZONE_B).create();
    ask_for(&world, "15.0.0");

    world.run(&["--dif"]).assert_code(2);
    world.run(&[]).assert_code(2).assert_contains("--diff").assert_contains("--yes");
    world
        .run(&["--diff", "force-delete", "git", "--yes", "--even-if-live"])
        .assert_code(2)
        .assert_contains("after the command");

    world.portal.set_credentials(ZONE_B, world.cluster(ZONE_B).user_with_verbs(&["create"]).plain());
    let shown = diff(&world).assert_code(3).assert_state("git", "drifted").assert_state("code", "unknown");
    assert_says(&reason(&shown, "code"), &["may not get codeyinstances.codey.io"]);
}

#[test]
fn a_missing_instance_is_never_created_and_stops_no_other() {
    let world = world();
    let lost = world.instance(Kind::CODEY, "lost").missing().create();
    fleet(&world, 12);
    ask_for(&world, "15.0.0");

    let applied = apply(&world, &[]).assert_code(3).assert_state("lost", "missing");
    assert_eq!(applied.count("applied"), 12);
    assert!(!lost.exists());
}

#[test]
fn writes_are_made_as_field_manager_reconcile() {
    let world = world();
    let git = world.add(Kind::CODEY, "git");
    ask_for(&world, "15.0.0");
    apply(&world, &[]).assert_code(0);
    assert!(git.at("/metadata/managedFields").as_array().unwrap().iter().any(|entry| entry["manager"] == "reconcile"));
}
