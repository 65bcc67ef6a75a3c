//! How a halt lasts and how it ends, on both state stores.

use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use sandbox::{Behaviour, Controller, Instance, Kind, Plan, Signal, World, ZONE_A, ZONE_B, eventually, quote};
use serde_json::json;

use crate::{common::*, fleets::*};

/// `w-0` has failed with 2.0.
fn halted_fleet(world: &World) -> (Vec<Instance>, Controller) {
    let (instances, controller) = widgets_in_two_zones(world, Behaviour::fail());
    apply_a_bad_change(world, &[]).assert_code(3).assert_state("w-0", "failed");
    (instances, controller)
}

#[test]
fn nothing_that_happens_to_the_failed_canary_ends_the_halt() {
    type Event = fn(&World, &Instance);
    let events: [(&str, Event); 8] = [
        ("held", |_, canary| canary.annotate("reconcile/hold", "on call is looking")),
        ("held in the store", |world, canary| {
            world.run(&["hold", "--instance", &canary.id(), "--reason", "on call is looking"]).assert_code(0);
        }),
        ("paused", |_, canary| canary.annotate("crossplane.io/paused", "true")),
        ("without its annotation", |_, canary| _ = canary.patch(json!({"metadata": {"annotations": {MARK: null}}}))),
        ("without its row", |world, canary| world.portal.remove(canary)),
        ("made again", |_, canary| canary.recreate()),
        ("deleted", |_, canary| canary.delete()),
        ("without its control plane", |world, _| {
            world.portal.sql("DELETE FROM core_serviceinstance WHERE name LIKE 'w-%'");
            world.portal.set_credentials(ZONE_A, json!({}));
        }),
    ];
    for (what, event) in events {
        on_both_stores(|world| {
            let (instances, _controller) = halted_fleet(&world);
            event(&world, &instances[0]);
            for _ in 0..2 {
                let applied = apply_a_bad_change(&world, &[]).assert_code(3).assert_state("far", "halted");
                assert_says(&reason(&applied, "far"), &[&instances[0].id(), "--retry-failed"]);
            }
            assert_eq!(count_at(&instances[1..], "1.0"), 3, "the canary is {what}");
        });
    }
}

#[test]
fn a_canary_that_is_deleted_before_it_has_passed_has_failed() {
    on_both_stores(|world| {
        let (instances, _controller) = widgets_in_two_zones(&world, Behaviour::succeed());
        let running = start_canary(&world, &[]);
        instances[0].delete();
        running.wait().assert_code(3).assert_contains("was deleted before it had passed");
        assert_eq!(apply(&world, &[]).assert_code(3).count("halted"), 3);
    });
}

#[test]
fn a_run_that_selects_another_control_plane_or_does_not_wait_is_halted_too() {
    on_both_stores(|world| {
        let (instances, _controller) = halted_fleet(&world);
        for flags in [&["--control-plane", ZONE_B][..], &["--instance", "far"], &["--no-wait"], &["--now"]] {
            apply(&world, flags).assert_code(3).assert_state("far", "halted");
        }
        assert_eq!(count_at(&instances, "2.0"), 1);
    });
}

#[test]
fn retry_failed_ends_the_halt_and_the_next_instance_is_a_canary_again() {
    on_both_stores(|world| {
        let (instances, controller) = halted_fleet(&world);
        apply_a_bad_change(&world, &["--retry-failed"]).assert_code(3);
        assert_eq!(count_at(&instances, "2.0"), 2);

        controller.set(Behaviour::succeed());
        assert_eq!(apply(&world, &["--retry-failed"]).assert_code(0).count("applied"), 2);
        assert!(instances.iter().all(|instance| instance.annotation(MARK).is_none()));
    });
}

#[test]
fn a_canary_that_recovers_ends_the_halt() {
    on_both_stores(|world| {
        let (instances, controller) = halted_fleet(&world);
        controller.set(Behaviour::succeed());
        controller.heal("w-0");
        let resumed = apply(&world, &[]).assert_code(0).assert_state("w-0", "in_sync");
        assert_eq!((resumed.count("applied"), instances[0].annotation(MARK)), (3, None));
    });
}

/// Six Forgejo instances at 1Gi, on this many plans, each of which asks for another amount that is too small.
fn fleet_on_bad_plans(world: &World, plans: usize) -> (Vec<Instance>, Controller) {
    let create = |number: usize| {
        let memory = format!("{}Mi", 10 + number % plans);
        let instance = world.instance(Kind::FORGEJO, &format!("git-{number}"));
        let instance = instance.parameters(json!({"size": {"memory": "1Gi"}}));
        instance.plan(Plan::named(&memory).limits("", &memory)).create()
    };
    let instances = (0..6).map(create).collect();
    let controller = world.controller();
    controller.when(is_too_small, Behaviour::fail());
    (instances, controller)
}

fn is_too_small(claim: &serde_json::Value) -> bool {
    claim["spec"]["parameters"]["size"]["memory"].as_str().is_some_and(|memory| memory.ends_with("Mi"))
}

fn count_too_small(instances: &[Instance]) -> usize {
    instances.iter().filter(|instance| is_too_small(&instance.get())).count()
}

/// Fails the canary `git-0`, however long its new pod takes to appear.
fn fail_first_claim(world: &World, controller: &Controller) {
    start_canary(world, &[]).kill();
    controller.settle();
    apply_a_bad_change(world, &[]).assert_code(3).assert_state("git-0", "failed");
}

#[test]
fn a_mistake_that_gives_each_plan_or_each_instance_another_bad_value_breaks_one() {
    for plans in [3, 6] {
        on_both_stores(|world| {
            let (instances, controller) = fleet_on_bad_plans(&world, plans);
            fail_first_claim(&world, &controller);
            for _ in 0..5 {
                assert_eq!(apply_a_bad_change(&world, &[]).assert_code(3).count("halted"), 5);
            }
            assert_eq!(count_too_small(&instances), 1);
        });
    }
}

#[test]
fn the_bad_values_stay_blocked_when_the_canarys_customer_moves_to_a_good_plan() {
    // With its former size, the old pod just goes on serving.
    for memory in ["2Gi", "1Gi"] {
        on_both_stores(|world| {
            let (instances, controller) = fleet_on_bad_plans(&world, 3);
            fail_first_claim(&world, &controller);
            world.portal.set_plan(&instances[0], Plan::named("good").limits("", memory));

            let corrected = world.run_json(&["--yes", "--soak", "100ms", "--timeout", "20s"]).assert_code(3);
            assert_eq!(corrected.instance("git-0")["health"], "ready", "{corrected}");
            let later = apply(&world, &[]).assert_code(3).assert_state("git-0", "in_sync");
            assert_says(&reason(&later, "git-1"), &["is blocked"]);
            assert_eq!((later.count("halted"), count_too_small(&instances)), (5, 0));
        });
    }
}

#[test]
fn a_masked_value_stays_blocked_when_it_is_put_back_by_hand() {
    on_both_stores(|world| {
        let instances = world.instance(Kind::WIDGET, "w").spec(json!({"password": "hunter-1"})).create_many(3);
        let controller = world.controller();
        controller.when(|widget| widget["spec"]["password"] == "hunter-2", Behaviour::fail());
        world.portal.set_hardcoded("widget", json!({"spec.password": "hunter-2"}));
        apply_a_bad_change(&world, &[]).assert_state("w-0", "failed");
        assert!(!instances[0].annotation(MARK).unwrap().contains("hunter"));

        instances[0].patch(json!({"spec": {"password": "hunter-1"}}));
        controller.settle();
        for _ in 0..2 {
            apply(&world, &[]).assert_code(3).assert_lacks("hunter");
        }
        // A run with another store has only the annotation to go by.
        world.clear_state();
        apply(&world, &[]).assert_code(3);
        assert!(instances.iter().all(|instance| instance.at("/spec/password") == "hunter-1"));
    });
}

#[test]
fn a_canary_that_dies_after_the_run_was_stopped_in_a_later_wave_halts_the_next_run() {
    on_both_stores(|world| {
        let (instances, controller) = widgets(&world, 5, Behaviour::succeed());
        controller.set_for("w-1", Behaviour::hang());
        let mut running = world.command(&["--yes", "--soak", "100ms"]).spawn();
        eventually("the second wave is written", || version(&instances[1]) == "2.0");
        running.signal(Signal::TERM);
        running.wait().assert_code(130);
        controller.heal("w-1");
        controller.break_down("w-0");

        let applied = apply_impatiently(&world, &[]).assert_code(3).assert_state("w-0", "failed");

        assert_says(&reason(&applied, "w-0"), &["failed after it had passed"]);
        assert_eq!((applied.count("halted"), count_at(&instances, "2.0")), (3, 2));
    });
}

#[test]
fn holding_every_instance_in_mid_rollout_frees_no_place_and_hides_no_write() {
    on_both_stores(|world| {
        let (instances, controller) = widgets(&world, 26, Behaviour::hang());
        controller.set_for("w-0", Behaviour::succeed());
        let running = world.command(&["--yes", "--soak", "100ms", "--waves", "1,2", "-o", "json"]).spawn();
        eventually("the second wave is written", || controller.names_at_version("2.0").len() >= 3);
        let written = controller.names_at_version("2.0");

        instances.iter().for_each(|instance| instance.annotate("reconcile/hold", "stop"));
        written[1..].iter().for_each(|name| controller.heal(name));

        let applied = running.wait();
        assert_eq!((applied.count("applied"), applied.count("held")), (3, 23), "{applied}");
        assert_eq!(count_at(&instances, "2.0"), 3);
    });
}

#[test]
fn a_change_that_another_field_manager_keeps_undoing_is_refused_until_retry_failed() {
    on_both_stores(|world| {
        let (instances, controller) = widgets(&world, 1, Behaviour::succeed());
        let undo = format!("{}?fieldManager=argocd", instances[0].path());
        for _ in 0..3 {
            apply(&world, &[]).assert_code(0).assert_state("w-0", "applied");
            world.cluster(ZONE_A).call("PATCH", &undo, Some(&json!({"spec": {"version": "1.0"}})));
            controller.settle();
        }
        let refused = apply(&world, &[]).assert_code(3).assert_state("w-0", "refused");
        assert_says(&reason(&refused, "w-0"), &["argocd", "--retry-failed"]);
        diff(&world).assert_state("w-0", "refused");
        apply(&world, &["--retry-failed"]).assert_code(0).assert_state("w-0", "applied");
    });
}

/// Makes every time in the stored rollouts ten minutes older, which is how a fast clock sees them.
fn age_the_record(world: &World) {
    let file = world.state_dir().join("state.db");
    let sql = |sql: &str| if file.exists() { world.portal.sql(sql) } else { world.store_sql(sql) };
    if file.exists() {
        sql(&format!("ATTACH {} AS reconcile", quote(&file.to_string_lossy())));
    }
    let times = regex::Regex::new(r"\d{4}-\d\d-\d\dT[\d:.]+Z").unwrap();
    let earlier =
        |time: &regex::Captures| (time[0].parse::<Timestamp>().unwrap() - SignedDuration::from_mins(10)).to_string();
    let bodies: Vec<_> = sql("SELECT body FROM reconcile.rollouts").into_iter().flatten().flatten().collect();
    assert!(bodies.iter().any(|body| body.contains("pending") && times.is_match(body)));
    for body in bodies {
        let aged = times.replace_all(&body, earlier);
        sql(&format!("UPDATE reconcile.rollouts SET body = {} WHERE body = {}", quote(&aged), quote(&body)));
    }
}

#[test]
fn a_clock_that_is_ten_minutes_fast_does_not_skip_a_stored_soak() {
    on_both_stores(|world| {
        let (_, controller) = widgets(&world, 2, Behaviour::succeed());
        start_canary(&world, &[]).kill();
        controller.settle();
        age_the_record(&world);

        let resumed = Instant::now();
        world.run(&["--yes", "--soak", "1s"]).assert_code(0);

        assert!(controller.sightings()[1].at - resumed >= Duration::from_secs(1));
    });
}
