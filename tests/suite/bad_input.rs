//! Bad input names the thing, the cause and the fix, and affects only the instances concerned.

use sandbox::{Database, Kind, Plan, TcpProxy, World, ZONE_A, ZONE_B};
use serde_json::json;

use crate::common::*;

#[test]
fn a_database_that_cannot_be_used_stops_the_run_without_showing_its_password() {
    let world = World::on(BINARY, Database::Postgres);
    let closed = TcpProxy::start(world.portal.postgres_address());
    closed.cut();
    let password = world.portal.postgres_password();
    let cases = [
        ("mysql://user:hunter22@127.0.0.1/portal".into(), "neither postgres:// nor sqlite:"),
        (format!("postgres://user:1234/hunter22@{}/portal", closed.address()), "must be encoded"),
        ("sqlite:no-such.db".into(), "no-such.db"),
        (format!("sqlite:{}", world.write("notes.txt", "not a database, and long enough to tell")), "not a database"),
        (world.portal.url_via(closed.address()), "check the host and port"),
        (world.portal.url().replace(password, "hunter22"), "password authentication failed"),
    ];
    for (url, cause) in cases {
        let failed = world.run(&["--diff", "--verbose", "--database-url", &url]).assert_code(2);
        failed.assert_contains(cause).assert_contains("hint:").assert_lacks("hunter22").assert_lacks(password);
    }
    assert!(!world.home().join("no-such.db").exists());
    world
        .command(&["--diff"])
        .env_remove("RECONCILE_DATABASE_URL")
        .run()
        .assert_code(2)
        .assert_contains("--database-url");
    world.run(&["--diff", "postgres://user:hunter22@127.0.0.1/portal"]).assert_code(2).assert_lacks("hunter22");
}

#[test]
fn bad_hardcoded_parameters_refuse_their_own_instances_only() {
    let world = world();
    world.add(Kind::WIDGET, "w");
    world.add(Kind::CODEY, "git");
    let deep = format!("{{\"spec.settings\": {}1{}}}", "[".repeat(100_000), "]".repeat(100_000));
    let huge = json!({"spec.description": "x".repeat(3 << 20)}).to_string();
    let cases = [
        (r#"{"spec.version": "2.0",}"#, &["hardcoded", "invalid JSON", "line 1"][..]),
        (r#"["spec.version"]"#, &["not an object"]),
        (r#"{"parameters.size": "x"}"#, &["parameters.size", "did you mean spec.parameters.size?"]),
        (r#"{"metadata.name": "other"}"#, &["metadata.name", "not a field under spec"]),
        (r#"{"status.phase": "ok"}"#, &["status.phase"]),
        (r#"{"spec": null}"#, &["not a field under spec"]),
        (r#"{"spec..version": "2"}"#, &["spec..version", "empty"]),
        (r#"{"spec.ports[0].port": 1}"#, &["there is no list spec.ports", "never creates"]),
        (r#"{"spec.ports[-1].port": 1}"#, &["not a field path", "by a position"]),
        (r#"{"spec.ports[name=web]": null}"#, &["null cannot remove", "whole list"]),
        (r#"{"spec.version": "2", "spec": {"version": "3"}}"#, &["spec.version", "contradict"]),
        (r#"{"spec.version": "2", "spec.version": "3"}"#, &["spec.version", "contradict"]),
        (
            r#"{"spec.resources": null, "spec.resources.cpu": "1"}"#,
            &["spec.resources and spec.resources.cpu contradict"],
        ),
        (r#"{"spec.version.major": "2"}"#, &["spec.version is not an object"]),
        (r#"{"metadata.annotations.count": 3}"#, &["must be a string"]),
        (r#"{"metadata.annotations.reconcile/rollout": null}"#, &["belongs to reconcile"]),
        (&deep, &["spec.settings"]),
        (&huge, &["limit of 2 MiB"]),
    ];
    for (hardcoded, expected) in cases {
        world.portal.set_hardcoded_text("%", "widget", hardcoded);
        let shown = diff(&world).assert_code(3).assert_state("w", "refused").assert_state("git", "in_sync");
        assert_says(&reason(&shown, "w"), expected);
    }
}

#[test]
fn a_bad_plan_or_a_kind_without_a_profile_is_refused() {
    let world = world();
    world.instance(Kind::POSTGRESQL, "db").plan(Plan::named("typo").limits("2", "4 GB")).create();
    world.instance(Kind::WIDGET, "w").plan(Plan::named("small").limits("1", "1Gi")).create();

    let shown = diff(&world).assert_code(3).assert_state("db", "refused").assert_state("w", "refused");
    assert_says(&reason(&shown, "db"), &["memory_limits", "4 GB"]);
    assert_says(&reason(&shown, "w"), &["kinds:\n  Widget:\n    plan:"]);

    world.write_config("kinds:\n  Widget:\n    plan: {}\n");
    diff(&world).assert_state("w", "in_sync");
}

#[test]
fn a_kind_that_is_not_served_is_unknown_and_not_missing() {
    let world = world();
    world.add(Kind::CODEY, "git");
    world.instance(Kind { name: "Widgte", ..Kind::WIDGET }, "typo").missing().create();
    world.instance(Kind { group: "absent.example.com", ..Kind::WIDGET }, "absent").missing().create();

    let shown = diff(&world).assert_code(3).assert_state("git", "in_sync");
    assert_eq!(shown.count("unknown"), 2);
    assert_says(&reason(&shown, "typo"), &["zone-a does not serve the kind Widgte", "did you mean Widget?"]);
    assert_says(&reason(&shown, "absent"), &["absent.example.com/v1", "install its CRD"]);
}

#[test]
fn two_rows_for_one_object_are_both_refused() {
    let world = world();
    let instances = fleet(&world, 10);
    world.instance(Kind::CODEY, "git-3").missing().create();
    ask_for(&world, "15.0.0");

    let applied = apply(&world, &[]).assert_code(3).assert_contains("2 rows for this one object");
    assert_eq!((applied.count("refused"), applied.count("applied")), (2, 9));
    assert_eq!(version(&instances[3]), "14.0.0");
}

#[test]
fn a_name_from_the_portal_stays_a_name_in_the_url_and_on_the_terminal() {
    let world = world();
    world.add(Kind::CODEY, "git");
    for name in ["../../secrets/x", "git?watch=true", "git#", "\x1b[2Jgit", ""] {
        world.instance(Kind::CODEY, name).service("evil\x1b]0;x\x07\u{9b}\u{202e}").missing().create();
    }
    let proxy = world.proxy(ZONE_A);
    for arguments in [&["--diff"][..], &["status"], &["--diff", "-o", "json"]] {
        let shown = world.run(arguments).assert_code(3).text();
        assert!(!shown.contains(['\x1b', '\x07', '\u{9b}', '\u{202e}']), "{shown:?}");
    }
    let shown = diff(&world);
    assert_eq!([shown.count("in_sync"), shown.count("missing"), shown.count("refused")], [1, 2, 3]);
    assert!(proxy.requests().iter().all(|request| !request.path.contains("secrets") && !request.is_watch()));
}

#[test]
fn bad_credentials_take_out_their_own_control_plane_only() {
    let world = world();
    world.add(Kind::CODEY, "git");
    world.instance(Kind::CODEY, "code").on(ZONE_B).create();
    let good = world.cluster(ZONE_B).credentials();
    let with = |key: &str, value: &str| {
        let mut column = good.plain();
        column[key] = json!(value);
        column
    };
    let plain_http = TcpProxy::start(world.cluster(ZONE_B).address());
    let cases = [
        (json!("a string"), "not a JSON object"),
        (json!({"server": good.server}), "no token"),
        (with("server", &format!("http://{}", plain_http.address())), "https://"),
        (with("server", "https://not a url"), "url"),
        (with("certificate-authority-data", "%%%"), "certificate authority"),
        (with("certificate-authority-data", &sandbox::unrelated_authority()), "TLS certificate"),
        (with("token", "expired"), "wrong or have expired"),
    ];
    for (column, cause) in cases {
        world.portal.set_credentials(ZONE_B, column);
        let shown = diff(&world).assert_code(3).assert_state("git", "in_sync").assert_state("code", "unknown");
        assert_says(&reason(&shown.assert_lacks(&good.token), "code"), &["zone-b", cause, "in the portal"]);
    }
    assert_eq!(plain_http.connections(), 0);
}

#[test]
fn an_output_never_replaces_the_database_the_config_file_or_a_folder() {
    let world = world();
    fleet(&world, 1);
    let config = world.write_config("defaults: {}");
    for flag in ["--save", "--metrics-file"] {
        for input in ["../portal.db", &config] {
            world.run(&["--diff", flag, input]).assert_code(2).assert_contains("a file that reconcile reads");
        }
        world.run(&["--diff", flag, "."]).assert_contains("not a regular file");
    }
    diff(&world).assert_code(0);
}

#[test]
fn an_empty_portal_or_a_misspelt_column_is_pointed_out_even_when_quiet() {
    let world = world();
    let query = "SELECT '' control_plane, '' namespace, name, '' api_version, '' kind, 1 hard_coded, 1 on_hold FROM core_serviceinstance";
    world.write_config(format!("queries:\n  instances: {query}"));
    let warned = world.run(&["--yes", "--quiet"]).assert_code(0).stderr;
    assert_says(&warned, &["lists no instances", "did you mean hardcoded?", "did you mean hold?"]);
}
