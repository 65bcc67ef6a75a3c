//! A bad change stops at the canary, run after run.

use std::time::Duration;

use sandbox::{Behaviour, Controller, Fault, Instance, Kind, World, ZONE_A, ZONE_B, eventually};
use serde_json::json;

use crate::common::*;

/// Four ready Codey instances on two control planes, which 15.0.0 is going to treat this way.
fn ready_fleet(at_15: Behaviour) -> (World, Vec<Instance>, Controller) {
    let world = world();
    let mut instances = fleet(&world, 3);
    instances.push(world.instance(Kind::CODEY, "code").on(ZONE_B).create());
    let controller = world.controller();
    controller.on_version("15.0.0", at_15);
    ask_for(&world, "15.0.0");
    (world, instances, controller)
}

/// Runs as cron would, in a new pod each time.
#[track_caller]
fn assert_stays_halted(world: &World, runs: usize) {
    for _ in 0..runs {
        world.clear_state();
        let applied = apply_impatiently(world, &[]).assert_code(3);
        assert_eq!([applied.count("failed"), applied.count("halted")], [1, 3], "{applied}");
    }
}

#[test]
fn five_runs_break_exactly_one_instance_while_other_services_roll_out() {
    let (world, instances, controller) = ready_fleet(Behaviour::fail());
    let widgets = world.instance(Kind::WIDGET, "w").create_many(3);
    controller.settle();
    world.portal.set_hardcoded("widget", json!({"spec.version": "2.0"}));

    assert_stays_halted(&world, 5);

    assert_eq!((count_at(&instances, "15.0.0"), count_at(&widgets, "2.0")), (1, 3));
    assert_eq!(diff(&world).count("halted"), 3);
    assert_eq!(world.run_json(&["status", "--service", "codey"]).count("halted"), 3);
}

#[test]
fn so_it_is_if_the_first_run_is_killed_while_waiting() {
    let (world, instances, _controller) = ready_fleet(Behaviour::fail());
    let first = world.command(&["--yes"]).spawn();
    first.expect("waiting for the canary");
    first.kill();

    assert_stays_halted(&world, 4);
    assert_eq!(count_at(&instances, "15.0.0"), 1);
}

#[test]
fn so_it_is_if_the_canary_stays_ready_from_an_old_generation() {
    let (world, instances, _controller) = ready_fleet(Behaviour::ignore());
    assert_stays_halted(&world, 5);
    assert_eq!(count_at(&instances, "15.0.0"), 1);
    assert_eq!(instances[0].condition("Ready")["status"], "True");
}

#[test]
fn so_it_is_if_the_change_is_a_removal() {
    let (world, instances, controller) = ready_fleet(Behaviour::succeed());
    controller.when(|object| sandbox::version_of(object).is_none(), Behaviour::fail());
    world.portal.set_hardcoded("codey", json!({VERSION: null}));
    assert_stays_halted(&world, 5);
    assert_eq!(count_at(&instances, "14.0.0"), 3);
}

#[test]
fn so_it_is_if_annotations_are_written_in_between() {
    let (world, instances, _controller) = ready_fleet(Behaviour::fail());
    assert_stays_halted(&world, 1);
    for order in ["S1", "S2"] {
        world.portal.set_sales_order("acme", order);
        assert_stays_halted(&world, 1);
        apply(&world, &["--only", "annotations"]);
        assert!(instances.iter().all(|instance| instance.annotation(SALES_ORDER).as_deref() == Some(order)));
        instances[0].annotate("by-hand", order);
        assert_stays_halted(&world, 1);
    }
    assert_eq!(count_at(&instances, "15.0.0"), 1);
}

#[test]
fn a_second_bad_version_goes_to_the_same_canary_and_a_lower_good_one_to_all() {
    let (world, instances, controller) = ready_fleet(Behaviour::fail());
    controller.on_version("16.0.0", Behaviour::fail());
    apply_impatiently(&world, &["--instance", "git-2"]).assert_state("git-2", "failed");

    ask_for(&world, "16.0.0");
    assert_stays_halted(&world, 2);
    assert_eq!(controller.names_at_version("16.0.0"), ["git-2"]);

    ask_for(&world, "14.1.0");
    assert_eq!(apply(&world, &[]).assert_code(0).count("applied"), 4);
    assert_eq!(controller.names_at_version("14.1.0")[0], "git-2");
    assert!(instances.iter().all(|instance| instance.annotation(MARK).is_none()));
}

#[test]
fn retry_failed_or_a_hold_on_the_canary_lifts_the_halt() {
    for lift in [&["--retry-failed"][..], &[]] {
        let (world, instances, controller) = ready_fleet(Behaviour::succeed());
        controller.set_for("git-0", Behaviour::fail());
        assert_stays_halted(&world, 1);
        if lift.is_empty() {
            instances[0].annotate("reconcile/hold", "its own problem");
        }
        assert_eq!(apply(&world, lift).count("applied"), 3);
    }
}

#[test]
fn a_canary_that_recovers_by_itself_lets_the_next_run_go_on() {
    let (world, instances, _controller) = ready_fleet(Behaviour::succeed().after(Duration::from_secs(3)));
    assert_stays_halted(&world, 1);
    eventually("the canary is ready", || instances[0].condition("Ready")["status"] == "True");
    let resumed = apply(&world, &["--waves", "1,100%"]).assert_code(0).assert_state("git-0", "in_sync");
    assert_eq!(resumed.count("applied"), 3);
    assert_eq!(instances[0].annotation(MARK), None);
}

#[test]
fn no_version_gets_past_through_a_canary_that_had_another_change_or_could_not_show_it() {
    let world = world();
    let forgejo = |name: &str, parameters| world.instance(Kind::FORGEJO, name).parameters(parameters).create();
    forgejo("a-current", json!({"service": {"majorVersion": "15.0.0"}}));
    let asleep = forgejo("b-suspended", json!({"instances": 0}));
    let pinned = forgejo("c-pinned", json!({"maintenance": {"pinImageTag": "14.0.1"}}));
    let edited = forgejo("d-stale", json!({}));
    let plain = ["e", "f", "g"].map(|name| forgejo(name, json!({})));
    let controller = world.controller();
    controller.on_version("15.0.0", Behaviour::fail());
    ["a-current", "b-suspended", "c-pinned"].iter().for_each(|name| controller.set_for(name, Behaviour::succeed()));
    world.portal.set_hardcoded("forgejo", json!({VERSION: "15.0.0", "spec.parameters.size.disk": "20Gi"}));
    let proxy = world.proxy(ZONE_A);
    proxy.once(
        |request| request.is_write(),
        move || {
            edited.patch(json!({"spec": {"parameters": {"service": {"majorVersion": "14.0.5"}}}}));
            Fault::Pass
        },
    );

    let applied = apply_impatiently(&world, &[])
        .assert_code(3)
        .assert_state("a-current", "applied")
        .assert_state("d-stale", "stale");

    assert_eq!((applied.count("failed"), count_at(&plain, "15.0.0")), (1, 1));
    assert_eq!(count_at(&[asleep, pinned], "14.0.0"), 2);
}

#[test]
fn an_instance_that_was_already_unhealthy_or_has_an_outage_later_halts_nothing() {
    let (world, instances, controller) = ready_fleet(Behaviour::succeed());
    let break_down = |instance: &Instance| {
        controller.set_for(&instance.name, Behaviour::fail());
        instance.patch(json!({"spec": {"parameters": {"service": {"adminEmail": "other@example.com"}}}}));
        controller.settle();
    };
    break_down(&instances[0]);
    let applied = apply(&world, &[]).assert_code(0);
    assert_eq!((applied.count("applied"), &applied.instance("git-0")["health"]), (4, &json!("not_awaited")));

    break_down(&instances[1]);
    world.add(Kind::CODEY, "new");
    controller.settle();
    apply(&world, &[]).assert_code(0).assert_state("new", "applied");
}

#[test]
fn with_no_healthy_instance_an_unhealthy_one_must_become_ready() {
    let world = world();
    let instances = fleet(&world, 4);
    let controller = world.controller_with(Behaviour::fail());
    ask_for(&world, "15.0.0");
    assert_stays_halted(&world, 2);

    controller.on_version("15.0.1", Behaviour::succeed());
    ask_for(&world, "15.0.1");
    apply(&world, &[]).assert_code(0);
    assert_eq!(count_at(&instances, "15.0.1"), 4);
}

#[test]
fn a_canary_that_flaps_does_not_pass() {
    let (world, instances, _controller) = ready_fleet(Behaviour::flap(Duration::from_millis(300)));
    let applied = world.run_json(&["--yes", "--soak", "3s", "--timeout", "1s"]).assert_code(3);
    assert_eq!((applied.count("failed"), count_at(&instances, "15.0.0")), (1, 1));
}

#[test]
fn a_canary_that_another_run_tried_just_before_this_one_had_the_lock_counts() {
    let (world, instances, _controller) = ready_fleet(Behaviour::fail());
    let (proxy, other) = (world.proxy(ZONE_B), world.clone());
    proxy.once(
        |request| request.is_dry_run(),
        move || {
            apply_impatiently(&other, &["--instance", "git-2"]).assert_state("git-2", "failed");
            Fault::Pass
        },
    );
    assert_stays_halted(&world, 1);
    assert_eq!(count_at(&instances, "15.0.0"), 1);
}

#[test]
fn pausing_the_canary_doubling_its_row_or_damaging_its_mark_lifts_no_halt() {
    let (world, instances, _controller) = ready_fleet(Behaviour::fail());
    assert_stays_halted(&world, 1);
    let expect_halt = |state| {
        let applied = apply_impatiently(&world, &[]).assert_code(3);
        assert_eq!((applied.count("halted"), applied.count(state).min(1)), (3, 1), "{applied}");
    };
    instances[0].annotate("crossplane.io/paused", "true");
    expect_halt("held");
    instances[0].annotate("crossplane.io/paused", "false");

    let twin = world.instance(Kind::CODEY, "git-0").missing().create();
    expect_halt("refused");
    world.portal.remove(&twin);

    instances[0].annotate(MARK, r#"{"version": 99}"#);
    expect_halt("refused");
    assert_eq!(count_at(&instances, "15.0.0"), 1);
}

#[test]
fn failing_to_read_the_canary_before_its_next_trial_lifts_no_halt() {
    let (world, instances, _controller) = ready_fleet(Behaviour::fail());
    assert_stays_halted(&world, 1);
    world
        .portal
        .set_hardcoded("codey", json!({VERSION: "15.0.0", "spec.parameters.service.disableRegistration": true}));
    let (proxy, mut is_surveyed) = (world.proxy(ZONE_A), false);
    proxy.set_rule(move |request| {
        is_surveyed |= request.is_dry_run() && request.path.contains("/git-0");
        if is_surveyed && request.path.ends_with("/git-0") { Fault::html(403) } else { Fault::Pass }
    });
    apply_impatiently(&world, &[]).assert_code(3).assert_state("git-0", "unknown");
    assert_eq!(count_at(&instances, "15.0.0"), 1);
}

#[test]
fn a_lower_version_waits_for_the_canary_whose_upgrade_is_still_on_trial() {
    let (world, instances, _controller) = ready_fleet(Behaviour::hang());
    let first = world.command(&["--yes"]).spawn();
    first.expect("waiting for the canary");
    first.kill();
    ask_for(&world, "14.1.0");
    assert_eq!(apply(&world, &[]).assert_state("git-0", "refused").count("halted"), 3);

    eventually("its time is up", || apply_impatiently(&world, &[]).code == 0);
    assert_eq!(count_at(&instances, "14.1.0"), 4);
}

#[test]
fn a_broken_canary_is_still_pointed_out_when_the_portal_stops_managing_the_field() {
    let (world, _, _controller) = ready_fleet(Behaviour::fail());
    assert_stays_halted(&world, 1);
    world.portal.set_hardcoded("codey", json!({}));
    world.run(&["--diff"]).assert_code(0).assert_contains("git-0").assert_contains("has not been ready since run");
}

#[test]
fn no_wait_goes_past_an_open_trial_only_if_its_canary_is_well() {
    for (behaviour, code, written) in [(Behaviour::hang(), 1, 1), (Behaviour::succeed(), 0, 4)] {
        let (world, instances, controller) = ready_fleet(behaviour);
        let first = world.command(&["--yes"]).spawn();
        first.expect("waiting for the canary");
        controller.settle();
        first.kill();
        apply(&world, &["--no-wait"]).assert_code(code);
        assert_eq!((count_at(&instances, "15.0.0"), instances[0].annotation(MARK).is_some()), (written, code == 1));
    }
}

#[test]
fn a_value_that_another_run_is_still_trying_goes_to_no_other_control_plane() {
    let (world, instances, _controller) = ready_fleet(Behaviour::succeed());
    let first = world.command(&["--yes", "--control-plane", "zone-a"]).spawn();
    first.expect("waiting for the canary");
    assert_eq!(apply(&world, &[]).assert_code(1).count("busy"), 4);
    assert_eq!(count_at(&instances, "15.0.0"), 1);
}

#[test]
fn an_instance_that_was_already_unhealthy_halts_only_the_value_that_it_alone_has_tried() {
    let world = world();
    let healthy = world.add(Kind::POSTGRESQL, "healthy");
    let broken =
        world.instance(Kind::POSTGRESQL, "broken").plan(sandbox::Plan::named("own").limits("3", "3Gi")).create();
    let controller = world.controller_with(Behaviour::succeed());
    controller.set_for("broken", Behaviour::fail());
    broken.patch(json!({"spec": {"parameters": {"instances": 2}}}));
    controller.settle();
    world.portal.set_hardcoded("postgresql", json!({VERSION: "16"}));
    apply_impatiently(&world, &[]).assert_state("healthy", "applied").assert_state("broken", "failed");

    world.add(Kind::POSTGRESQL, "new");
    controller.settle();
    apply_impatiently(&world, &[]).assert_state("new", "applied");
    world.portal.set_hardcoded("postgresql", json!({VERSION: "17"}));
    apply_impatiently(&world, &[]);
    assert_eq!(version(&healthy), "17");
}

#[test]
fn a_failed_canary_that_never_stops_reconciling_still_gets_the_corrected_value() {
    let world = world();
    let w = widget(&world, json!({}), json!({"spec.version": "2.0"}));
    let controller = world.controller();
    controller.on_version("2.0", Behaviour::ignore());
    apply_impatiently(&world, &[]).assert_state("w", "failed");
    let conditions =
        ["Ready", "Reconciling"].map(|name| json!({"type": name, "status": "True", "observedGeneration": 2}));
    w.patch_status(json!({"conditions": conditions}));

    world.portal.set_hardcoded("widget", json!({"spec.version": "2.1"}));
    apply(&world, &[]).assert_code(0).assert_state("w", "applied");
}
