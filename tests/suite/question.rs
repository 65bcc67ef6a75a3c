//! The question, in a real pseudo-terminal, and what may happen while it is open.

use sandbox::{Fault, Instance, Kind, Plan, Terminal, World, ZONE_A};
use serde_json::json;

use crate::common::*;

const PROMPT: &str = "[q]uit: ";

fn ask(world: &World, more: &[&str]) -> Terminal {
    let mut terminal = world.command(&[&PATIENT[..], more].concat()).terminal();
    terminal.expect(PROMPT);
    terminal
}

fn answer(mut terminal: Terminal, line: &str) -> sandbox::Output {
    terminal.send_line(line);
    terminal.wait()
}

fn drifted_fleet(count: usize) -> (World, Vec<Instance>) {
    let world = world();
    let instances = fleet(&world, count);
    ask_for(&world, "15.0.0");
    (world, instances)
}

#[test]
fn all_applies_everything_after_a_coloured_diff_and_a_forecast() {
    let (world, instances) = drifted_fleet(3);
    let mut terminal = ask(&world, &[]);
    terminal.send_line("a");
    let shown = terminal.wait_raw().assert_code(0).stdout;
    let forecast = format!("1 canary ({}), then 1, then 1", instances[0].id());
    assert_says(&shown, &["\x1b[31m  - ", "\x1b[32m  + ", &forecast, "Apply to 3 instances?"]);
    assert_eq!(count_at(&instances, "15.0.0"), 3);
}

#[test]
fn no_color_turns_colour_off_on_a_terminal() {
    let (world, _) = drifted_fleet(1);
    world.command(&["--diff"]).env("NO_COLOR", "1").terminal().wait_raw().assert_code(1).assert_lacks("\x1b[3");
}

#[test]
fn enter_quit_silence_and_ctrl_c_apply_nothing() {
    let (world, instances) = drifted_fleet(2);
    for (keys, code) in [("\r", 1), ("q\r", 1), ("apply?\rn\r", 1), ("a\x03", 130)] {
        let mut terminal = ask(&world, &[]);
        terminal.send(keys);
        terminal.wait().assert_code(code);
    }
    ask(&world, &["--answer-timeout", "300ms"]).wait().assert_code(1).assert_contains("No answer in 300ms");
    assert_eq!(count_at(&instances, "14.0.0"), 2);
    assert!(runs(&world).is_empty());
}

#[test]
fn the_terminal_is_usable_after_a_question_that_timed_out() {
    let (world, _) = drifted_fleet(1);
    let script = format!("{BINARY} --answer-timeout 200ms; stty -a");
    world.program("sh", &["-c", &script]).terminal().wait().assert_contains(" icanon").assert_contains(" echo ");
}

#[test]
fn groups_and_instances_can_be_chosen_one_by_one() {
    let (world, instances) = drifted_fleet(3);
    let w = widget(&world, json!({}), json!({"spec.version": "2.0"}));

    let mut terminal = ask(&world, &[]);
    terminal.send_line("g").expect("codey").expect("(1/2)").send_line("n").expect("widget").expect("(2/2)");
    answer(terminal, "y").assert_code(1).assert_contains("1 applied · 3 drifted");
    assert_eq!((version(&w), count_at(&instances, "14.0.0")), ("2.0".into(), 3));

    let mut terminal = ask(&world, &[]);
    terminal.send_line("i").expect("(1/3)").send_line("y").expect("(2/3)");
    answer(terminal, "q").assert_code(1);
    assert_eq!(count_at(&instances, "14.0.0"), 3);

    let mut terminal = ask(&world, &[]);
    terminal.send_line("i").expect("(1/3)").send_line("").expect("(2/3)").send_line("y").expect("(3/3)");
    answer(terminal, "s").assert_code(1);
    assert_eq!(instances.iter().map(version).collect::<Vec<_>>(), ["14.0.0", "15.0.0", "14.0.0"]);
}

#[test]
fn the_diff_reaches_the_terminal_before_the_question_when_stdout_goes_elsewhere() {
    let (world, _) = drifted_fleet(1);
    let mut terminal = world.program("sh", &["-c", &format!("{BINARY} -o json > result.json")]).terminal();
    terminal.expect("majorVersion: \"15.0.0\"").expect(PROMPT);
    answer(terminal, "a").assert_code(0);
    let result: serde_json::Value =
        serde_json::from_slice(&std::fs::read(world.home().join("result.json")).unwrap()).unwrap();
    assert_eq!(result["summary"], json!({"applied": 1}));
}

#[test]
fn a_piped_yes_is_no_answer() {
    let (world, instances) = drifted_fleet(1);
    world.program("sh", &["-c", &format!("echo a | {BINARY}")]).terminal().wait().assert_code(2);
    assert_eq!(version(&instances[0]), "14.0.0");
}

#[test]
fn a_status_or_unrelated_edit_meanwhile_does_not_get_in_the_way() {
    let (world, instances) = drifted_fleet(2);
    let terminal = ask(&world, &["--no-wait"]);
    instances[0].patch_status(json!({"conditions": [{"type": "Ready", "status": "True", "reason": "Available", "lastTransitionTime": "2027-01-01T00:00:00Z"}]}));
    instances[1].patch(json!({"spec": {"parameters": {"service": {"disableRegistration": true}}}}));
    answer(terminal, "a").assert_code(0);
    assert_eq!(count_at(&instances, "15.0.0"), 2);
    assert_eq!(instances[1].at("/spec/parameters/service/disableRegistration"), true);
}

#[test]
fn an_instance_that_is_edited_replaced_held_or_deleted_meanwhile_is_not_written() {
    for pace in [&[][..], &["--no-wait"]] {
        let (world, instances) = drifted_fleet(5);
        let terminal = ask(&world, &[pace, &["-o", "json"]].concat());
        instances[0].patch(json!({"spec": {"parameters": {"service": {"majorVersion": "14.5.0"}}}}));
        instances[1].recreate();
        instances[2].annotate("reconcile/hold", "not now");
        instances[3].delete();
        let shown = answer(terminal, "a").assert_code(3).stdout;

        assert_says(&shown, &[r#""stale": 2"#, r#""held": 1"#, r#""missing": 1"#, r#""applied": 1"#]);
        assert_eq!([0, 1, 2, 4].map(|index| version(&instances[index])), ["14.5.0", "14.0.0", "14.0.0", "15.0.0"]);
        assert!(!instances[3].exists());
    }
}

const SMALL: fn() -> Plan<'static> = || Plan::named("small").limits("1", "2Gi");

/// What the portal does when a customer picks another plan.
fn upgrade_plan(world: &World, db: &Instance, also_live: bool) {
    world.portal.set_plan(db, Plan::named("large").limits("4", "8Gi"));
    if also_live {
        db.patch(json!({"spec": {"parameters": {"size": {"cpu": "4", "memory": "8Gi"}}}}));
    }
}

#[test]
fn a_customer_who_changes_plan_while_the_question_is_open_keeps_it() {
    for also_live in [true, false] {
        on_both_databases(|world| {
            let db = world.instance(Kind::POSTGRESQL, "db").plan(SMALL()).create();
            let terminal = ask(&world, &[]);
            upgrade_plan(&world, &db, also_live);
            let expected = db.get();
            answer(terminal, "a").assert_code(1).assert_contains("1 stale");
            assert_eq!(db.get(), expected);
        });
    }
}

#[test]
fn a_customer_who_changes_plan_between_the_portal_read_and_the_listing_keeps_it() {
    on_both_databases(|world| {
        let size = json!({"size": {"cpu": "1", "memory": "2Gi"}});
        let db = world.instance(Kind::POSTGRESQL, "db").plan(SMALL()).parameters(size).create_many(10).remove(0);
        let proxy = world.proxy(ZONE_A);
        let (portal, changed) = (world.clone(), db.clone());
        proxy.once(
            |request| request.is_list(),
            move || {
                upgrade_plan(&portal, &changed, true);
                Fault::Pass
            },
        );

        apply(&world, &["--no-wait"]).assert_code(1).assert_state("db-0", "stale");
        assert_eq!(db.at("/spec/parameters/size/cpu"), "4");
        assert!(proxy.writes().is_empty());
    });
}

#[test]
fn an_instance_that_never_holds_still_is_busy_after_ten_tries() {
    let (world, instances) = drifted_fleet(1);
    let (proxy, git) = (world.proxy(ZONE_A), instances[0].clone());
    let mut edits = 0;
    proxy.set_rule(move |request| {
        if request.is_write() {
            edits += 1;
            git.annotate("edits", &edits.to_string());
        }
        Fault::Pass
    });
    apply(&world, &[]).assert_code(1).assert_state("git-0", "busy");
    assert_eq!((proxy.writes().len(), version(&instances[0])), (10, "14.0.0".into()));
}
