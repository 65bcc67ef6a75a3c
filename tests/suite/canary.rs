//! A bad change stops at the canary, run after run.

use std::time::Duration;

use sandbox::{Behaviour, Controller, Fault, Instance, Kind, World, ZONE_A, ZONE_B, eventually};
use serde_json::json;

use crate::{common::*, fleets::*};

fn ready_fleet(at_2: Behaviour) -> (World, Vec<Instance>, Controller) {
    let world = world();
    let (instances, controller) = widgets_in_two_zones(&world, at_2);
    (world, instances, controller)
}

/// Runs as cron would, in a new pod each time, so that only the annotation tells of the halt.
#[track_caller]
fn assert_stays_halted(world: &World, runs: usize) {
    for _ in 0..runs {
        world.clear_state();
        let applied = apply_a_bad_change(world, &[]).assert_code(3);
        assert_eq!([applied.count("failed"), applied.count("halted")], [1, 3], "{applied}");
    }
}

#[test]
fn five_runs_break_exactly_one_instance_while_other_services_roll_out() {
    let (world, instances, controller) = ready_fleet(Behaviour::fail());
    assert_stays_halted(&world, 4);
    let others = world.instance(Kind::WIDGET, "other").service("other").create_many(3);
    controller.settle();
    world.portal.set_hardcoded("other", json!({"spec.version": "3.0"}));

    apply(&world, &[]).assert_code(3);

    assert_eq!((count_at(&instances, "2.0"), count_at(&others, "3.0")), (1, 3));
    assert_eq!(diff(&world).count("halted"), 3);
    assert_eq!(world.run_json(&["status", "--service", "widget"]).count("halted"), 3);
}

#[test]
fn so_it_is_if_the_first_run_is_killed_while_waiting() {
    let (world, instances, _controller) = ready_fleet(Behaviour::fail());
    start_canary(&world, &[]).kill();
    assert_stays_halted(&world, 4);
    assert_eq!(count_at(&instances, "2.0"), 1);
}

#[test]
fn so_it_is_if_the_canary_stays_ready_from_an_old_generation() {
    let (world, instances, _controller) = ready_fleet(Behaviour::ignore());
    assert_stays_halted(&world, 5);
    assert_eq!(count_at(&instances, "2.0"), 1);
    assert_eq!(instances[0].condition("Ready")["status"], "True");
}

#[test]
fn so_it_is_if_the_change_is_a_removal() {
    let (world, instances, controller) = ready_fleet(Behaviour::succeed());
    controller.when(|object| sandbox::version_of(object).is_none(), Behaviour::fail());
    world.portal.set_hardcoded("widget", json!({"spec.version": null}));
    assert_stays_halted(&world, 5);
    assert_eq!(count_at(&instances, "1.0"), 3);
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
    assert_eq!(count_at(&instances, "2.0"), 1);
}

#[test]
fn a_second_bad_version_goes_to_the_same_canary_and_a_lower_good_one_to_all() {
    let (world, instances, controller) = ready_fleet(Behaviour::fail());
    controller.on_version("3.0", Behaviour::fail());
    apply_a_bad_change(&world, &["--instance", "w-2"]).assert_state("w-2", "failed");

    ask_widgets_for(&world, "3.0");
    assert_stays_halted(&world, 2);
    assert_eq!(controller.names_at_version("3.0"), ["w-2"]);

    ask_widgets_for(&world, "1.1");
    assert_eq!(apply(&world, &[]).assert_code(0).count("applied"), 4);
    assert_eq!(controller.names_at_version("1.1")[0], "w-2");
    assert!(instances.iter().all(|instance| instance.annotation(MARK).is_none()));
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

    let mut running = world.command(&["--yes", "--soak", "2s", "-o", "json"]).spawn();
    running.expect(&format!("waiting for the canary {}", plain[0].id()));
    running.signal(sandbox::Signal::TERM);
    running.wait().assert_state("a-current", "applied").assert_state("d-stale", "stale");
    controller.settle();
    apply_a_bad_change(&world, &[]).assert_code(3).assert_state("e", "failed");

    assert_eq!(count_at(&plain, "15.0.0"), 1);
    assert_eq!(count_at(&[asleep, pinned], "14.0.0"), 2);
}

#[test]
fn an_instance_that_was_already_unhealthy_or_has_an_outage_after_the_rollout_halts_nothing() {
    let (world, _, controller) = ready_fleet(Behaviour::succeed());
    controller.break_down("w-0");
    controller.set_for("w-0", Behaviour::fail());
    let applied = apply(&world, &[]).assert_code(0);
    assert_eq!((applied.count("applied"), &applied.instance("w-0")["health"]), (4, &json!("not_awaited")));

    controller.break_down("w-1");
    world.add(Kind::WIDGET, "new");
    controller.settle();
    apply(&world, &[]).assert_code(0).assert_state("new", "applied");
}

#[test]
fn with_no_healthy_instance_an_unhealthy_one_must_become_ready() {
    let world = world();
    let instances = world.instance(Kind::WIDGET, "w").create_many(4);
    let controller = world.controller_with(Behaviour::fail());
    ask_widgets_for(&world, "2.0");
    assert_stays_halted(&world, 2);

    controller.on_version("2.1", Behaviour::succeed());
    ask_widgets_for(&world, "2.1");
    apply(&world, &[]).assert_code(0);
    assert_eq!(count_at(&instances, "2.1"), 4);
}

#[test]
fn an_instance_that_was_already_unhealthy_blocks_only_the_value_that_it_alone_has_tried() {
    let (world, instances, controller) = ready_fleet(Behaviour::succeed());
    controller.break_down("far");
    controller.set_for("far", Behaviour::fail());
    world.portal.set_hardcoded_text(ZONE_B, "widget", r#"{"spec.color": "red"}"#);
    apply_a_bad_change(&world, &["--control-plane", ZONE_B]).assert_state("far", "failed");

    apply(&world, &[]).assert_state("far", "failed");
    assert_eq!(count_at(&instances, "2.0"), 3);
}

#[test]
fn a_canary_that_flaps_does_not_pass() {
    let (world, instances, _controller) = ready_fleet(Behaviour::flap(Duration::from_millis(300)));
    assert_stays_halted(&world, 1);
    apply_a_bad_change(&world, &[]).assert_code(3);
    assert_eq!(count_at(&instances, "2.0"), 1);
}

#[test]
fn a_canary_that_another_run_tried_just_before_this_one_had_the_lock_counts() {
    let (world, instances, _controller) = ready_fleet(Behaviour::fail());
    let (proxy, other) = (world.proxy(ZONE_B), world.clone());
    proxy.once(
        |request| request.is_dry_run(),
        move || {
            apply_a_bad_change(&other, &["--instance", "w-2"]).assert_state("w-2", "failed");
            Fault::Pass
        },
    );
    assert_eq!(apply_a_bad_change(&world, &[]).assert_code(3).count("halted"), 3);
    assert_eq!(count_at(&instances, "2.0"), 1);
}

#[test]
fn doubling_the_canarys_row_or_damaging_its_annotation_lifts_no_halt_for_another_store() {
    let (world, instances, _controller) = ready_fleet(Behaviour::fail());
    assert_stays_halted(&world, 1);
    let expect_halt = || {
        world.clear_state();
        let applied = apply_a_bad_change(&world, &[]).assert_code(3);
        assert_eq!(applied.count("halted"), 3, "{applied}");
    };
    let twin = world.instance(Kind::WIDGET, "w-0").missing().create();
    expect_halt();
    world.portal.remove(&twin);

    instances[0].annotate(MARK, r#"{"version": 99}"#);
    expect_halt();
    assert_eq!(count_at(&instances, "2.0"), 1);
}

#[test]
fn failing_to_read_the_canary_before_its_correction_lifts_no_halt() {
    let (world, instances, _controller) = ready_fleet(Behaviour::fail());
    assert_stays_halted(&world, 1);
    ask_widgets_for(&world, "2.1");
    let (proxy, mut is_scanned) = (world.proxy(ZONE_A), false);
    proxy.set_rule(move |request| {
        is_scanned |= request.is_dry_run() && request.path.contains("/w-0");
        if is_scanned && request.path.ends_with("/w-0") { Fault::html(403) } else { Fault::Pass }
    });
    apply_a_bad_change(&world, &[]).assert_code(3).assert_state("w-0", "unknown");
    assert_eq!(count_at(&instances, "1.0"), 3);
}

#[test]
fn a_correction_goes_first_to_an_unhealthy_canary_and_need_not_wait_for_its_timeout() {
    let (world, instances, controller) = ready_fleet(Behaviour::hang());
    start_canary(&world, &[]).kill();
    controller.settle();
    ask_widgets_for(&world, "1.1");
    world.run(&["--yes", "--soak", "100ms"]).assert_code(0);
    assert_eq!((count_at(&instances, "1.1"), &*controller.names_at_version("1.1")[0]), (4, "w-0"));
}

#[test]
fn a_broken_canary_is_still_pointed_out_when_the_portal_stops_managing_the_field() {
    let (world, _, _controller) = ready_fleet(Behaviour::fail());
    assert_stays_halted(&world, 1);
    world.portal.set_hardcoded("widget", json!({}));
    diff(&world).assert_code(3).assert_state("w-0", "failed");
}

#[test]
fn no_wait_goes_past_a_pending_canary_only_if_that_is_healthy() {
    for (behaviour, code, written) in [(Behaviour::hang(), 1, 1), (Behaviour::succeed(), 0, 4)] {
        let (world, instances, controller) = ready_fleet(behaviour);
        start_canary(&world, &[]).kill();
        controller.settle();
        apply(&world, &["--no-wait"]).assert_code(code);
        assert_eq!((count_at(&instances, "2.0"), instances[0].annotation(MARK).is_some()), (written, code == 1));
    }
}

#[test]
fn a_failed_canary_that_never_stops_reconciling_still_gets_the_corrected_value() {
    let world = world();
    let (instances, _controller) = widgets(&world, 1, Behaviour::ignore());
    apply_a_bad_change(&world, &[]).assert_state("w-0", "failed");
    let conditions =
        ["Ready", "Reconciling"].map(|name| json!({"type": name, "status": "True", "observedGeneration": 2}));
    instances[0].patch_status(json!({"conditions": conditions}));

    ask_widgets_for(&world, "2.1");
    apply(&world, &[]).assert_code(0).assert_state("w-0", "applied");
}

#[test]
fn a_soak_that_was_dated_by_another_clock_is_neither_skipped_nor_drawn_out() {
    for minutes in [-10, 10] {
        let (world, instances, controller) = ready_fleet(Behaviour::succeed());
        start_canary(&world, &[]).kill();
        eventually("the canary is ready", || instances[0].at("/status/currentVersion") == "2.0");
        let mut annotation: serde_json::Value = serde_json::from_str(&instances[0].annotation(MARK).unwrap()).unwrap();
        annotation["time"] = json!(jiff::Timestamp::now() + jiff::SignedDuration::from_mins(minutes));
        instances[0].annotate(MARK, &annotation.to_string());
        world.clear_state();

        let resumed = std::time::Instant::now();
        world.run(&["--yes", "--soak", "1s", "--waves", "1,100%"]).assert_code(0);

        assert!(controller.sightings()[1].at - resumed >= Duration::from_secs(1));
        assert_eq!(count_at(&instances, "2.0"), 4);
    }
}
