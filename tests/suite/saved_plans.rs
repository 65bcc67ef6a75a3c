//! `--save` and `--plan`.

use std::{fs, os::unix::fs::PermissionsExt};

use sandbox::{Behaviour, Kind, World, ZONE_A};
use serde_json::json;

use crate::{common::*, rollback::roll_back_since};

fn save(world: &World, more: &[&str]) {
    world.run(&[&["--diff", "--save", "plan.json"], more].concat()).assert_code(1);
}

#[test]
fn a_plan_applies_what_was_reviewed_and_applying_it_twice_writes_nothing() {
    let world = world();
    let instances = fleet(&world, 3);
    ask_for(&world, "15.0.0");
    world.portal.set_sales_order("acme", "S1");
    save(&world, &["--only", "hardcoded"]);
    assert_eq!(fs::metadata(world.home().join("plan.json")).unwrap().permissions().mode() & 0o777, 0o600);
    let later = world.add(Kind::CODEY, "later");
    instances[2].recreate();

    let applied = apply(&world, &["--plan", "plan.json"]).assert_code(1).assert_state("git-2", "stale");
    assert_eq!(applied.json()["summary"], json!({"stale": 1, "applied": 2}));
    assert_eq!((version(&later), instances[0].annotation(SALES_ORDER)), ("14.0.0".into(), None));

    let proxy = world.proxy(ZONE_A);
    assert_eq!(apply(&world, &["--plan", "plan.json"]).count("in_sync"), 2);
    assert!(proxy.writes().is_empty());
}

#[test]
fn a_plan_cannot_cause_what_the_portal_does_not_ask_for() {
    let world = world();
    let w = widget(&world, json!({}), json!({"spec.version": "2.0", "spec.password": "reviewed"}));
    save(&world, &[]);
    let saved = fs::read_to_string(world.home().join("plan.json")).unwrap();

    world.write("edited.json", saved.replace("\"2.0\"", "\"6.6\""));
    apply(&world, &["--plan", "edited.json"]).assert_code(1).assert_state("w", "stale");
    world.portal.set_hardcoded("widget", json!({"spec.version": "2.0", "spec.password": "swapped"}));
    apply(&world, &["--plan", "plan.json"]).assert_code(1).assert_state("w", "stale");
    world.portal.remove(&w);
    apply(&world, &["--plan", "plan.json"]).assert_code(1).assert_state("w", "stale");
    assert_eq!(version(&w), "1.0");
}

#[test]
fn a_plan_that_cannot_be_read_stops_the_run_and_one_saved_on_windows_does_not() {
    let world = world();
    widget(&world, json!({}), json!({"spec.version": "2.0"}));
    save(&world, &[]);
    let saved = fs::read_to_string(world.home().join("plan.json")).unwrap();
    for (text, cause) in [
        (saved[..saved.len() / 2].to_owned(), "damaged"),
        (saved.replace("\"version\": 1", "\"version\": 2"), "newer format"),
    ] {
        world.run(&["--yes", "--plan", &world.write("bad.json", text)]).assert_code(2).assert_contains(cause);
    }
    world.run(&["--yes", "--save", "plan.json"]).assert_code(2);
    apply(&world, &["--plan", &world.write("mailed.json", format!("\u{feff}{}", saved.replace('\n', "\r\n")))])
        .assert_code(0);
}

#[test]
fn a_canary_that_is_not_in_the_plan_still_halts_it() {
    let world = world();
    let instances = fleet(&world, 3);
    let controller = world.controller();
    controller.set(Behaviour::fail());
    ask_for(&world, "15.0.0");
    save(&world, &["--instance", "git-1", "--instance", "git-2"]);
    apply_impatiently(&world, &[]).assert_state("git-0", "failed");

    assert_eq!(apply_impatiently(&world, &["--plan", "plan.json"]).assert_code(3).count("halted"), 2);
    assert_eq!(count_at(&instances, "15.0.0"), 1);
}

#[test]
fn a_plan_from_set_applies_only_once_the_portal_has_that_value() {
    let world = world();
    let w = widget(&world, json!({}), json!({}));
    save(&world, &["--set", "spec.description=new"]);

    let early = apply(&world, &["--plan", "plan.json"]).assert_code(1);
    assert_says(&reason(&early, "w"), &["none of the saved plan's changes apply"]);
    world.portal.set_hardcoded("widget", json!({"spec.description": "new"}));
    apply(&world, &["--plan", "plan.json"]).assert_code(0).assert_state("w", "applied");
    apply(&world, &["--plan", "plan.json"]).assert_code(0).assert_state("w", "in_sync");
    assert_eq!(w.at("/spec/description"), "new");
}

#[test]
fn a_saved_rollback_of_several_runs_is_applied_with_since() {
    let world = world();
    let w = widget(&world, json!({}), json!({"spec.version": "2.0"}));
    let run = run_id(&apply(&world, &[]));
    world.portal.set_hardcoded("widget", json!({"spec.version": "3.0"}));
    apply(&world, &[]).assert_code(0);
    let command = format!("reconcile rollback --since {run} --plan plan.json");
    world.run(&["rollback", "--since", &run, "--diff", "--save", "plan.json"]).assert_code(1).assert_contains(&command);

    roll_back(&world, &run, &["--plan", "plan.json"]).assert_code(2).assert_contains(&command);
    for state in ["applied", "in_sync"] {
        roll_back_since(&world, &run, &["--plan", "plan.json"]).assert_code(0).assert_state("w", state);
    }
    assert_eq!(version(&w), "1.0");
}

#[test]
fn a_saved_rollback_is_applied_by_rollback_alone() {
    let world = world();
    let w = widget(&world, json!({}), json!({"spec.version": "2.0"}));
    world.add(Kind::CODEY, "git");
    let run = run_id(&apply(&world, &[]));
    let command = format!("reconcile rollback {run} --plan plan.json");
    world.run(&["rollback", "--diff", "--save", "plan.json"]).assert_code(1).assert_contains(&command);

    apply(&world, &["--plan", "plan.json"]).assert_code(2).assert_contains(&command);
    roll_back(&world, &run, &["--instance", "git"]).assert_code(2);
    roll_back(&world, &run, &["--plan", "plan.json"]).assert_code(0);
    assert_eq!(version(&w), "1.0");
}
