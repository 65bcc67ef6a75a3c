//! A rollback waits for nothing, and stops only if it does harm.

use sandbox::{Behaviour, Instance, Kind, World, eventually};
use serde_json::json;

use crate::{common::*, fleets::ask_widgets_for};

/// Widgets that one run has taken from 1.0 to 2.0, and that run.
fn upgraded(world: &World, count: usize) -> (Vec<Instance>, String) {
    let instances = world.instance(Kind::WIDGET, "w").create_many(count);
    ask_widgets_for(world, "2.0");
    (instances, run_id(&apply(world, &["--no-wait"]).assert_code(0)))
}

#[test]
fn it_waits_for_no_stage_window_limit_or_hold_on_a_whole_service() {
    let world = world();
    let (instances, run) = upgraded(&world, 3);
    let in_three_days = (jiff::Timestamp::now() + jiff::SignedDuration::from_hours(72)).strftime("%a");
    world.write_config(format!(
        "stages: [{{name: first, instance: w-0, bake: 24h}}]\n\
         windows: [{{open: '{in_three_days} 02:00-03:00 UTC'}}]\n\
         holds: [{{service: widget, reason: frozen}}]\n\
         defaults: {{max_changes: 1}}\n"
    ));
    world.run(&["hold", "--service", "widget", "--reason", "paused"]).assert_code(0);
    world.run(&["hold", "--instance", "w-2", "--reason", "a customer's wish"]).assert_code(0);

    let undone = roll_back(&world, &run, &["--max-changes", "1"]).assert_code(0);
    assert_eq!(undone.json()["summary"], json!({"applied": 2, "held": 1}));
    assert_eq!(instances.iter().map(version).collect::<Vec<_>>(), ["1.0", "1.0", "2.0"]);
}

#[test]
fn it_waits_for_no_halt_and_no_block() {
    let world = world();
    let (instances, run) = upgraded(&world, 3);
    let controller = world.controller();
    controller.when(|object| object["spec"]["replicas"] == 9, Behaviour::fail());
    world.portal.set_hardcoded("widget", json!({"spec.version": "2.0", "spec.replicas": 9}));
    assert_eq!(apply_impatiently(&world, &[]).assert_code(3).count("halted"), 2);

    controller.when(|_| true, Behaviour::succeed());
    let undo = roll_back(&world, &run, &[]).assert_code(0);
    assert_eq!(count_at(&instances, "1.0"), 3);
    // That rollback has blocked 2.0.
    roll_back(&world, &run_id(&undo), &[]).assert_code(0);
    assert_eq!(count_at(&instances, "2.0"), 3);
}

#[test]
fn it_goes_on_when_all_are_down_and_stay_down() {
    let world = world();
    let instances = fleet(&world, 3);
    let controller = world.controller();
    controller.set(Behaviour::fail());
    ask_for(&world, "15.0.0");
    let run = run_id(&apply(&world, &["--no-wait"]).assert_code(0));
    controller.settle();
    (0..3).for_each(|place| controller.break_down(&format!("git-{place}")));

    let undone = world.run_json(&[&["rollback", &run, "--yes", "--allow-downgrade"], &IMPATIENT[..]].concat());
    assert_eq!((undone.count("applied"), count_at(&instances, "14.0.0")), (3, 3), "{undone}");
    assert_eq!(undone.instance("git-0")["health"], "not_ready");
}

#[test]
fn it_goes_on_when_nothing_can_be_verified() {
    let world = world();
    let (instances, run) = upgraded(&world, 3);
    let undone = world.run_json(&["rollback", &run, "--yes", "--soak", "100ms"]).assert_code(0);
    assert_eq!((undone.count("applied"), count_at(&instances, "1.0")), (3, 3));
    assert_eq!(undone.instance("w-0")["health"], "unverified");
}

#[test]
fn it_stops_when_it_breaks_a_healthy_instance() {
    let world = world();
    let (instances, run) = upgraded(&world, 3);
    let controller = world.controller();
    controller.on_version("1.0", Behaviour::fail());

    let undone = world.run_json(&[&["rollback", &run, "--yes"], &IMPATIENT[..]].concat()).assert_code(3);
    assert_eq!(undone.json()["summary"], json!({"failed": 1, "halted": 2}));
    assert_says(&reason(&undone, "w-0"), &["the rollback has stopped"]);
    assert_eq!(count_at(&instances, "1.0"), 1);
}

#[test]
fn it_works_after_a_column_was_renamed_or_a_row_removed() {
    on_both_databases(|world| {
        let (instances, run) = upgraded(&world, 3);
        world.portal.remove(&instances[0]);
        roll_back(&world, &run, &["--instance", "w-0"]).assert_code(0).assert_state("w-0", "applied");

        let rename = |from, to| world.portal.sql(&format!("ALTER TABLE core_controlplanecrd RENAME {from} TO {to}"));
        rename("hardcoded_parameters", "fixed");
        diff(&world).assert_code(2);
        roll_back(&world, &run, &["--where", "organization!=acme"])
            .assert_code(2)
            .assert_contains("need the portal's rows");
        let undone = roll_back(&world, &run, &["--organization", "acme"]).assert_code(0);
        assert_says(&undone.stderr, &["without the portal's rows"]);
        assert_eq!(count_at(&instances, "1.0"), 3);

        rename("fixed", "hardcoded_parameters");
        assert_eq!(apply(&world, &[]).assert_code(3).count("halted"), 2);
    });
}

#[test]
fn it_stops_a_rollout_that_is_still_running_and_undoes_all_that_it_wrote() {
    on_both_stores(|world| {
        let instances = world.instance(Kind::WIDGET, "w").create_many(30);
        let controller = world.controller();
        // The rollout goes at full speed, and cannot end.
        controller.set_for("w-9", Behaviour::hang());
        ask_widgets_for(&world, "2.0");
        let rollout = world.command(&["--yes", "--soak", "50ms", "--timeout", "3s", "--max-in-flight", "1"]).spawn();
        eventually("two have the change", || controller.names_at_version("2.0").len() >= 2);

        roll_back(&world, &runs(&world)[0], &["--no-wait"]).assert_code(0);
        assert_eq!(count_at(&instances, "1.0"), 30);
        rollout.wait();
        assert_eq!(count_at(&instances, "1.0"), 30);
        assert_eq!(apply(&world, &[]).assert_code(3).count("halted"), 30);
    });
}

#[test]
fn what_a_rollout_writes_while_the_question_is_open_is_undone_too() {
    let world = world();
    let instances = world.instance(Kind::WIDGET, "w").create_many(2);
    let controller = world.controller();
    controller.set_for("w-0", Behaviour::hang());
    ask_widgets_for(&world, "2.0");
    let rollout = world.command(&[&["--yes"], &PATIENT[..]].concat()).spawn();
    eventually("the canary has the change", || version(&instances[0]) == "2.0");

    let mut terminal = world.command(&["rollback", "--no-wait"]).terminal();
    terminal.expect("[q]uit");
    controller.heal("w-0");
    eventually("the other has it too", || version(&instances[1]) == "2.0");
    rollout.wait().assert_code(0);
    terminal.send_line("y").expect("got the change after the diff was made").expect("[q]uit").send_line("y");
    terminal.wait().assert_code(0);
    assert_eq!(count_at(&instances, "1.0"), 2);
}

#[test]
fn one_user_s_run_halts_and_another_sees_it_and_rolls_it_back() {
    let world = world();
    world.share_store();
    let instances = fleet(&world, 3);
    let controller = world.controller();
    controller.on_version("15.0.0", Behaviour::fail());
    ask_for(&world, "15.0.0");
    let run_as = |user, args: &[&str]| world.command_as(user, &[args, &["-o", "json"]].concat()).run();
    let run = run_id(&run_as("ada", &[&["--yes"], &IMPATIENT[..]].concat()).assert_code(3));
    // Only the store can tell.
    instances[0].patch(json!({"metadata": {"annotations": {MARK: null}}}));

    assert_eq!(
        run_as("bo", &["status", "-n", &world.namespace()])
            .assert_code(3)
            .assert_state("git-0", "failed")
            .count("halted"),
        2
    );
    let seen = &run_as("bo", &["history"]).assert_code(0).json()["runs"][0];
    assert!(seen["id"] == run && seen["who"].as_str().unwrap().starts_with("ada@"), "{seen}");
    run_as("bo", &[&["rollback", &run, "--yes"], &IMPATIENT[..]].concat())
        .assert_code(0)
        .assert_state("git-0", "applied");

    assert_eq!(run_as("ada", &[&["--yes"], &PATIENT[..]].concat()).assert_code(3).count("applied"), 0);
    assert_eq!(count_at(&instances, "14.0.0"), 3);
    for user in ["ada", "bo"] {
        assert_eq!(world.home().with_file_name(format!("home-{user}")).read_dir().unwrap().count(), 0);
    }
}
