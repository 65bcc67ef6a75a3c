//! What `status`, the diff and the metrics say about a rollout.

use jiff::{SignedDuration, Timestamp};
use sandbox::{Behaviour, Kind, World};
use serde_json::{Value, json};

use crate::{
    common::*,
    cron::{metrics, value},
};

fn opening_in(hours: i64) -> String {
    (Timestamp::now() + SignedDuration::from_hours(hours)).strftime("%a %H:00 for 1h UTC").to_string()
}

/// A config under which nothing may be written for two days.
pub fn closed_window() -> String {
    format!("windows: [{{open: '{}'}}]", opening_in(50))
}

fn widgets(world: &World, name: &str, count: usize) -> Vec<sandbox::Instance> {
    world.instance(Kind::WIDGET, name).organization(name).spec(json!({"version": "1"})).create_many(count)
}

fn service(world: &World, more: &[&str]) -> Value {
    world.run_json(&[&["status", "--service", "widget"], more].concat()).json()["services"][0].take()
}

#[test]
fn a_rollout_shows_its_progress_who_started_it_and_what_it_waits_for() {
    let world = world();
    world.share_store();
    widgets(&world, "early", 2);
    widgets(&world, "late", 3);
    let _controller = world.controller();
    let config = "kinds: {Widget: {versions: [spec.version]}}\nstages: [{name: first, organization: early, bake: 24h}]";
    world.write_config(config);
    world.portal.set_hardcoded("widget", json!({"spec.version": "2"}));
    assert_eq!(service(&world, &[])["rollout"], Value::Null);
    world.command_as("ana", &[&["--yes"], &PATIENT[..]].concat()).run().assert_code(0);

    let shown = service(&world, &[]);
    assert_eq!(shown["versions"], json!([{"version": "1", "instances": 3}, {"version": "2", "instances": 2}]));
    let rollout = &shown["rollout"];
    let progress = json!({"passed": 2, "settled": 0, "pending": 0, "failed": 0, "held": 0, "remaining": 3});
    assert_eq!(
        [&rollout["progress"], &rollout["all_counted"], &shown["halted"]],
        [&progress, &json!(true), &json!(false)]
    );
    let text = world.run(&["status", "--service", "widget"]).assert_code(0).stdout;
    assert_says(&text, &["1 (3), 2 (2)", "2 of 5 done", "started by ana@", "waits for stage first, until 20"]);
    assert_eq!(service(&world, &["--organization", "early"])["rollout"]["all_counted"], false);

    for command in [&["status", "--service", "widget"][..], &["--diff"], &["--yes"]] {
        let file = metrics(&world, command, 0);
        let count =
            |step| value(&file, &format!(r#"reconcile_rollout_instances{{service="widget",progress="{step}"}}"#));
        assert_eq!([count("passed"), count("remaining")], ["2", "3"], "{command:?}");
    }

    let member = world.run_json(&["status", "early-0"]).instance("early-0")["rollout"].take();
    assert_eq!(
        [&member["state"], &member["role"], &member["run"]],
        [&json!("passed"), &json!("canary"), &rollout["run"]]
    );
    world.run(&["status", "early-0"]).assert_contains("written as a canary by run");
    world.run(&["status", "late-0"]).assert_contains("has not been written").assert_contains("2 of at least 3 done");

    world.run(&["hold", "--service", "widget", "--reason", "incident 7"]).assert_code(0);
    let text = world.run(&["status", "--service", "widget"]).stdout;
    assert_says(&text, &["2 of 5 done, 3 held", "waits for the end of a hold", "incident 7"]);
}

#[test]
fn a_later_value_in_the_same_rollout_names_its_own_author_and_starts_its_count_anew() {
    let world = world();
    world.share_store();
    widgets(&world, "w", 4);
    let controller = world.controller();
    world.run(&["hold", "--instance", "w-3", "--reason", "keeps the rollout open"]).assert_code(0);
    world.portal.set_hardcoded("widget", json!({"spec.version": "2"}));
    world.command_as("ana", &[&["--yes"], &PATIENT[..]].concat()).run().assert_code(0);
    world.run(&["status"]).assert_lacks("latest canary");

    controller.set(Behaviour::fail());
    world.portal.set_hardcoded("widget", json!({"spec.version": "3"}));
    world.command_as("ben", &[&["--yes"], &IMPATIENT[..]].concat()).run().assert_code(3);
    let whole = world.run(&["status", "--service", "widget"]).stdout;
    assert_says(&whole, &["started by ana@", "latest canary by ben@", "0 of 4 done, 1 failed"]);
    world.run(&["status", "w-0"]).assert_contains("0 of at least 3 done, 1 failed");

    world.run(&["hold", "--service", "widget", "--reason", "pause"]).assert_code(0);
    world.run(&["--diff"]).assert_contains("it has failed, and gets no correction until its hold is lifted");
}

#[test]
fn a_halt_shows_when_its_instance_is_gone_and_is_unknown_without_the_store() {
    let world = world();
    let instances = widgets(&world, "w", 2);
    let controller = world.controller();
    controller.set(Behaviour::fail());
    world.portal.set_hardcoded("widget", json!({"spec.version": "2"}));
    apply_impatiently(&world, &[]).assert_code(3).assert_state("w-0", "failed");
    world.run(&["status", "--service", "widget"]).assert_contains("0 of 2 done, 1 failed");

    for instance in &instances {
        world.portal.remove(instance);
        instance.delete();
    }
    let text = world.run(&["status", "--service", "widget", "--quiet", "--attention"]).stdout;
    assert_says(&text, &["waits for a person: it is halted", "/w-0", "--retry-failed"]);
    assert_eq!(service(&world, &[])["halted"], true);

    widgets(&world, "new", 1);
    world.write("damaged/state.db", "not a database ".repeat(100));
    let no_store = ["--state-dir", "damaged"];
    assert_eq!(service(&world, &no_store)["halted"], Value::Null);
    assert!(!metrics(&world, &[&["--diff"], &no_store[..]].concat(), 3).contains("reconcile_service_halted"));
}

#[test]
fn changes_that_wait_for_different_windows_are_one_group_with_the_earliest_time() {
    let world = world();
    widgets(&world, "a", 2);
    widgets(&world, "b", 1);
    let [late, soon] = [opening_in(70), opening_in(50)];
    world.write_config(format!("windows: [{{organization: a, open: '{late}'}}, {{organization: b, open: '{soon}'}}]"));
    world.portal.set_hardcoded("widget", json!({"spec.version": "2"}));
    let earliest: Timestamp = diff(&world).instance("b-0")["not_before"].as_str().unwrap().parse().unwrap();
    let earliest = earliest.strftime("%Y-%m-%d %H:%M UTC").to_string();
    world.run(&["--diff"]).assert_code(1).assert_contains(&format!("once approved, it can start at {earliest}"));

    assert_eq!(apply(&world, &[]).count("scheduled"), 3);
    let text = world.run(&["--diff"]).assert_code(0).stdout;
    assert_says(&text, &["scheduled  3 instances", &format!("its window, until {earliest}"), "the last to start is"]);
    let text = world.run(&["status", "--service", "widget"]).stdout;
    assert_says(&text, &["0 of 3 done", "approved, and not started yet", &format!("a window, until {earliest}")]);
}

#[test]
fn an_instance_that_passes_while_a_later_run_watches_it_is_no_longer_called_unhealthy() {
    let world = world();
    let instances = widgets(&world, "w", 1);
    let controller = world.controller();
    controller.set(Behaviour::fail());
    world.portal.set_hardcoded("widget", json!({"spec.version": "2"}));
    let command = [&["--yes"], &PATIENT[..]].concat();
    let mut first = world.command(&command).spawn();
    sandbox::eventually("it is down", || instances[0].condition("Ready")["status"] == "False");
    first.signal(sandbox::Signal::INT);
    first.wait().assert_code(130);
    assert_says(service(&world, &[])["rollout"]["waits_for"].as_str().unwrap(), &["the next run", "/w-0 pass"]);

    let second = world.command(&[&command[..], &["-o", "json"]].concat()).spawn();
    second.expect("which an earlier run changed");
    controller.heal("w-0");
    let shown = second.wait().assert_code(0).assert_state("w-0", "in_sync");
    assert_eq!(shown.instance("w-0")["health"], Value::Null);
}
