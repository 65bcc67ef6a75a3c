//! The journal, and `history`.

use std::{fs, sync::mpsc, time::Duration};

use sandbox::{Behaviour, Fault, Kind, World, ZONE_A, ZONE_B};
use serde_json::{Value, json};

use crate::common::*;

fn listed(world: &World, more: &[&str]) -> Vec<String> {
    let history = world.run_json(&[&["history"], more].concat()).assert_code(0).json();
    history["runs"].as_array().unwrap().iter().map(|run| run["id"].as_str().unwrap().to_owned()).collect()
}

fn change(world: &World, service: &str, values: Value) -> String {
    world.portal.set_hardcoded(service, values);
    run_id(&apply(world, &["--no-wait", "--service", service]).assert_code(0))
}

#[test]
fn history_says_who_changed_what_and_who_had_set_it_before() {
    on_both_stores(|world| {
        assert!(runs(&world).is_empty());
        let instances = fleet(&world, 2);
        let path = format!("{}?fieldManager=customer", instances[1].path());
        let edit = json!({"spec": {"parameters": {"service": {"majorVersion": "14.1.0"}}}});
        world.cluster(ZONE_A).call("PATCH", &path, Some(&edit));
        let ids = ["15.0.0", "16.0.0"].map(|version| {
            ask_for(&world, version);
            run_id(&world.command(&["--yes", "--no-wait", "-o", "json"]).env("SUDO_USER", "operator").run())
        });
        diff(&world);
        apply(&world, &[]);

        assert_eq!(runs(&world), [ids[1].clone(), ids[0].clone()]);
        let first = &world.run_json(&["history", &ids[0]]).json()["runs"][0]["instances"][1]["changes"][0];
        assert_eq!([&first["old"], &first["new"], &first["last_set"]["manager"]], ["14.1.0", "15.0.0", "customer"]);
        assert_says(&world.run(&["history"]).stdout, &[&ids[0], "operator@", "2 applied"]);
        let shown = world.run(&["history", &ids[0]]).stdout;
        assert_says(&shown, &["applied", "git-1", "majorVersion: \"15.0.0\"", "set by customer"]);
        world.run(&["history", "../x"]).assert_code(2).assert_contains("no run ../x");
    });
}

#[test]
fn history_takes_selectors_and_a_limit() {
    on_both_stores(|world| {
        let gone = world.instance(Kind::WIDGET, "rare").service("rare").organization("bern").on(ZONE_B).create();
        world.instance(Kind::WIDGET, "w").create_many(2);
        let rare = change(&world, "rare", json!({"spec.replicas": 1}));
        let [a, b, c] = [1, 2, 3].map(|replicas| change(&world, "widget", json!({"spec.replicas": replicas})));
        assert_eq!(listed(&world, &["--where", "organization!=acme"]), [&*rare]);
        world.portal.remove(&gone);

        let cases: [(&[&str], &[&str]); 8] = [
            (&["--limit", "2"], &[&c, &b]),
            (&["--service", "widget"], &[&c, &b, &a]),
            (&["--instance", "w-*", "--limit", "1"], &[&c]),
            (&["--instance", "rare", "--limit", "1"], &[&rare]),
            (&["--organization", "bern"], &[&rare]),
            (&["--control-plane", ZONE_B], &[&rare]),
            (&["--where", "service=rare"], &[&rare]),
            (&["--service", "none"], &[]),
        ];
        for (args, expected) in cases {
            assert_eq!(listed(&world, args), expected, "{args:?}");
        }
        world.run(&["history", "--limit", "3"]).assert_contains("There are older runs");
        world.run(&["history", "--limit", "4"]).assert_lacks("There are older runs");
        world.run(&["history", &a, "--instance", "w-1"]).assert_contains("w-1").assert_lacks("w-0");
    });
}

#[test]
fn after_a_kill_what_was_not_started_is_told_from_what_is_unknown() {
    let world = world();
    world.instance(Kind::WIDGET, "w").create_many(3);
    world.portal.set_hardcoded("widget", json!({"spec.version": "2.0"}));
    let (proxy, (reached, kill_now)) = (world.proxy(ZONE_A), mpsc::channel());
    proxy.set_rule(move |request| match request.is_write() {
        true => reached.send(()).map_or(Fault::Silence, |()| Fault::Silence),
        false => Fault::Pass,
    });
    let running = world.command(&[&["--yes"], &PATIENT[..]].concat()).spawn();
    kill_now.recv_timeout(Duration::from_secs(60)).unwrap();
    running.kill();

    assert_says(&world.run(&["history"]).stdout, &["2 not started", "1 unknown", "not finished"]);
    let run = &world.run_json(&["history", &runs(&world)[0]]).json()["runs"][0];
    let entries = run["instances"].as_array().unwrap().iter().map(|entry| json!([entry["state"], entry["written"]]));
    assert_eq!(Value::from_iter(entries), json!([["unknown", true], ["not_started", false], ["not_started", false]]));
    assert_eq!(world.run_json(&["history", "--prune-before", "0s"]).json()["kept"], 1);
}

#[test]
fn pruning_removes_old_runs_with_their_secrets_and_keeps_what_a_rollout_needs() {
    on_both_stores(|world| {
        world.instance(Kind::WIDGET, "w").spec(json!({"password": "the-old-password"})).create();
        world.instance(Kind::WIDGET, "broken").service("broken").create();
        let controller = world.controller();
        change(&world, "widget", json!({"spec.password": "the-new-password"}));
        controller.set(Behaviour::fail());
        world.portal.set_hardcoded("broken", json!({"spec.version": "2.0"}));
        let halted = run_id(&world.run_json(&["--yes", "--timeout", "300ms"]).assert_code(3));
        let has_secret = || match fs::read(world.state_dir().join("state.db")) {
            Ok(file) => String::from_utf8_lossy(&file).contains("the-old-password"),
            Err(_) => {
                !world.store_sql("SELECT 1 FROM reconcile.entries WHERE body LIKE '%the-old-password%'").is_empty()
            }
        };

        world.run(&["history", "--prune-before", "2999-01-01"]).assert_code(2).assert_contains("in the future");
        world.run(&["history", "--prune-before", "2020-01-01"]).assert_code(0).assert_contains("Removed 0 runs");
        assert!(has_secret());
        let pruning = world.command(&["history", "--prune-before", "0s"]).env_remove("RECONCILE_DATABASE_URL");
        pruning.run().assert_code(0).assert_contains("Removed 1 run").assert_contains("kept 1 older run");
        assert_eq!((runs(&world), has_secret()), (vec![halted], false));
    });
}
