//! A canary with no health signal proves nothing, so a person decides.

use sandbox::{Instance, Kind, Terminal, World, ZONE_A};
use serde_json::json;

use crate::{common::*, fleets::*};

fn silent_widgets(world: &World) -> Vec<Instance> {
    let instances = world.instance(Kind::WIDGET, "w").status(json!({"endpoint": "w.example.com"})).create_many(4);
    ask_widgets_for(world, "2.0");
    instances
}

/// Approves the diff, and waits for the second question.
fn reach_the_question(world: &World, instances: &[Instance]) -> Terminal {
    let mut terminal = world.command(&["--soak", "100ms"]).terminal();
    terminal.expect("warning:").expect("probe:").expect("[q]uit").send_line("a");
    terminal.expect("unverified").expect("Go on with 3 more instances?");
    assert_eq!(count_at(instances, "2.0"), 1);
    terminal
}

#[test]
fn on_a_terminal_a_yes_lets_the_others_go() {
    let world = world();
    let instances = silent_widgets(&world);
    let mut terminal = reach_the_question(&world, &instances);
    terminal.send_line("y");
    terminal.wait().assert_code(0).assert_contains("4 applied");
    assert_eq!(count_at(&instances, "2.0"), 4);
    assert!(instances.iter().all(|instance| instance.annotation(MARK).is_none()));
}

#[test]
fn after_a_no_later_runs_leave_the_others_drifted_until_the_flag_is_given() {
    on_both_stores(|world| {
        let instances = silent_widgets(&world);
        let mut terminal = reach_the_question(&world, &instances);
        terminal.send_line("n");
        terminal.wait().assert_code(1).assert_contains("1 applied · 3 drifted");

        for _ in 0..3 {
            let later = world.run_json(&["--yes", "--soak", "100ms"]).assert_code(1);
            assert_says(&reason(&later, "w-1"), &[&instances[0].id(), "--allow-unverified"]);
            assert_eq!((later.count("drifted"), count_at(&instances, "2.0")), (3, 1));
            // The next run may have a new pod, and with it a new default store.
            world.clear_state();
        }
        assert_eq!(count_with_health(&apply(&world, &[]).assert_code(0), "unverified"), 3);
    });
}

#[test]
fn a_probe_that_is_added_later_verifies_the_same_canary() {
    let world = world();
    let instances = silent_widgets(&world);
    let first = world.run_json(&["--yes", "--soak", "100ms"]).assert_code(1).assert_state("w-0", "applied");
    assert_eq!(first.instance("w-0")["health"], "unverified");

    world.write_config("kinds: {Widget: {probe: {command: ['true']}}}");
    let second = world.run_json(&["--yes", "--soak", "100ms"]).assert_code(0);
    assert_eq!((count_with_health(&second, "ready"), count_at(&instances, "2.0")), (3, 4));
}

#[test]
fn check_names_a_kind_without_a_signal_and_an_expression_that_cannot_be_evaluated() {
    let world = world();
    silent_widgets(&world);
    let warned = world.run(&["check"]).assert_code(0).stdout;
    assert_says(&warned, &["on zone-a: the health of Widget cannot be verified", "Widget.example.com:", "probe:"]);

    world.write_config("kinds: {Widget: {health: {current: status.endpont != ''}}}");
    world.run(&["check"]).assert_contains("no Widget can be written").assert_contains("the field endpont is absent");

    for signal in ["health: {current: status.endpoint != ''}", "probe: {command: ['false']}"] {
        world.write_config(format!("kinds: {{Widget: {{{signal}}}}}"));
        world.run(&["check"]).assert_code(0).assert_lacks("warning");
    }
}

#[test]
fn check_warns_of_claims_only_where_the_role_may_not_list_their_pods() {
    let world = world();
    fleet(&world, 2);
    let _controller = world.controller();
    world.run(&["check"]).assert_code(0).assert_lacks("cannot be verified");

    world.portal.set_credentials(ZONE_A, world.cluster(ZONE_A).user_with_verbs(&["get", "patch"]).plain());
    world.run(&["check"]).assert_code(0).assert_contains("cannot be verified").assert_contains("resources: [pods]");
}
