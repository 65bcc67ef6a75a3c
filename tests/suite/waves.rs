//! Waves, the limits on a rollout, and what counts as working.

use std::time::Duration;

use sandbox::{Behaviour, Controller, Fault, Instance, Kind, Signal, World, ZONE_A, eventually};
use serde_json::json;

use crate::common::*;

const MOMENT: Duration = Duration::from_millis(300);

fn widgets(count: usize, behaviour: Behaviour) -> (World, Vec<Instance>, Controller) {
    let world = world();
    let instances = world.instance(Kind::WIDGET, "w").create_many(count);
    let controller = world.controller();
    controller.set(behaviour);
    world.portal.set_hardcoded("widget", json!({"spec.version": "2.0"}));
    (world, instances, controller)
}

#[test]
fn each_wave_waits_for_the_one_before_and_for_a_free_place() {
    let (world, instances, controller) = widgets(10, Behaviour::succeed().after(MOMENT));
    let proxy = world.proxy(ZONE_A);

    let applied = apply(&world, &["--waves", "1,20%", "--max-in-flight", "4"]).assert_code(0);

    assert!(applied.json()["instances"].as_array().unwrap().iter().all(|instance| instance["health"] == "ready"));
    let times: Vec<_> = controller.sightings().iter().map(|sighting| sighting.at).collect();
    // The first of the second and the third wave, and those that had to wait for a place.
    for (later, earlier) in [(1, 0), (3, 2), (7, 3), (8, 4), (9, 5)] {
        assert!(times[later] - times[earlier] >= MOMENT, "{later} did not wait for {earlier}");
    }
    assert_eq!(proxy.requests().iter().filter(|request| request.is_watch()).count(), 1);
    assert!(instances.iter().all(|instance| instance.annotation(MARK).is_none()));
}

#[test]
fn a_large_first_wave_still_starts_with_one_canary() {
    let (world, instances, _controller) = widgets(5, Behaviour::fail());
    apply_impatiently(&world, &["--waves", "100%", "--max-failures", "9"]).assert_code(3);
    assert_eq!(count_at(&instances, "2.0"), 1);
}

#[test]
fn the_rollout_halts_when_failures_exceed_the_budget() {
    for (budget, written) in [("0", 2), ("1", 5)] {
        let (world, instances, controller) = widgets(5, Behaviour::succeed());
        controller.set_for("w-1", Behaviour::fail());
        apply_impatiently(&world, &["--max-failures", budget]).assert_code(3).assert_state("w-1", "failed");
        assert_eq!(count_at(&instances, "2.0"), written);
    }
}

#[test]
fn an_instance_that_fails_after_it_has_passed_halts_the_rest_now_and_later() {
    for verbs in [&["*"][..], &["get", "patch"]] {
        let (world, instances, controller) = widgets(4, Behaviour::succeed().after(Duration::from_millis(1500)));
        controller.set_for("w-0", Behaviour::fail_late(Duration::from_millis(900)));
        world.portal.set_credentials(ZONE_A, world.cluster(ZONE_A).user_with_verbs(verbs).plain());
        for _ in 0..2 {
            let applied = world.run_json(&["--yes", "--timeout", "3s", "--waves", "1,1,1"]).assert_code(3);
            applied.assert_state("w-0", "failed").assert_state("w-3", "halted");
        }
        assert_eq!(version(&instances[3]), "1.0");
    }
}

#[test]
fn health_says_how_much_is_known() {
    let world = world();
    world.add(Kind::WIDGET, "proven");
    world.add(Kind::POSTGRESQL, "reports-version");
    world.instance(Kind::WIDGET, "no-generation").service("old").create();
    world.add(Kind::CODEY, "claim");
    let controller = world.controller_with(Behaviour::succeed());
    controller.set_for("no-generation", Behaviour::succeed().without_generation());
    controller.set_for("silent", Behaviour::ignore());
    world.instance(Kind::WIDGET, "silent").service("silent").create();
    ["widget", "old", "silent"]
        .iter()
        .for_each(|service| world.portal.set_hardcoded(service, json!({"spec.version": "2.0"})));
    world.portal.set_hardcoded("postgresql", json!({VERSION: "16"}));
    ask_for(&world, "15.0.0");
    let proxy = world.proxy(ZONE_A);

    let applied = apply(&world, &[]).assert_code(0);

    let health = ["proven", "reports-version", "no-generation", "claim", "silent"]
        .map(|name| applied.instance(name)["health"].clone());
    assert_eq!(health, ["ready", "ready", "unverified", "unverified", "unverified"]);
    assert!(!proxy.writes().iter().any(|write| write.path.contains("/silent") && write.body.contains("rollout")));
}

#[test]
fn without_proof_the_soak_must_pass_before_the_next_one_is_written() {
    let world = world();
    let instances = fleet(&world, 2);
    let controller = world.controller_with(Behaviour::succeed().without_generation());
    // As on Crossplane 1.x: the old Ready stands for a while, and only then turns false.
    controller.set(Behaviour::fail().without_generation().staying_ready().after(MOMENT));
    ask_for(&world, "15.0.0");
    world.run_json(&["--yes", "--soak", "60s", "--timeout", "1s"]).assert_code(3).assert_state("git-0", "failed");
    assert_eq!(version(&instances[1]), "14.0.0");
}

#[test]
fn the_forecast_gives_the_waves_and_the_least_time() {
    let world = world();
    fleet(&world, 70);
    let _controller = world.controller();
    ask_for(&world, "15.0.0");
    let mut terminal = world.command(&[]).terminal();
    terminal
        .expect("codey: 1 canary, then 7, then 62, at most 50 at a time; takes at least 6m 30s")
        .expect("[q]uit")
        .send_line("");
    terminal.wait().assert_code(1);
}

#[test]
fn no_wait_and_metadata_changes_set_no_mark_and_wait_for_nothing() {
    let (world, instances, _controller) = widgets(3, Behaviour::hang());
    world.portal.set_sales_order("acme", "S1");
    for flags in [&["--only", "annotations"][..], &["--no-wait"]] {
        let applied = apply(&world, flags).assert_code(0);
        assert_eq!((applied.count("applied"), &applied.instance("w-0")["health"]), (3, &json!("not_awaited")));
        assert!(instances.iter().all(|instance| instance.annotation(MARK).is_none()));
    }
}

#[test]
fn waiting_survives_dropped_and_refused_watches() {
    let (world, _, _controller) = widgets(3, Behaviour::succeed().after(Duration::from_secs(1)));
    let proxy = world.proxy(ZONE_A);
    let running = world.command(&["--yes"]).spawn();
    eventually("a watch is open", || {
        proxy.requests().iter().any(|request| request.is_watch() && request.status.is_some())
    });
    proxy.once(|request| request.is_watch(), || Fault::status(410));
    proxy.drop_watches();
    running.wait().assert_code(0).assert_contains("3 applied");
    assert!(proxy.requests().iter().filter(|request| request.is_watch()).count() >= 3);
}

#[test]
fn a_portal_change_during_the_rollout_takes_the_rest_out() {
    let (world, instances, _controller) = widgets(3, Behaviour::succeed());
    let (proxy, portal) = (world.proxy(ZONE_A), world.clone());
    proxy.once(
        |request| request.is_write(),
        move || {
            portal.portal.set_hardcoded("widget", json!({"spec.version": "3.0"}));
            Fault::Pass
        },
    );
    assert_eq!(apply(&world, &[]).assert_code(1).count("stale"), 2);
    assert_eq!(count_at(&instances, "1.0"), 2);
}

#[test]
fn a_signal_stops_the_run_with_a_summary_and_running_again_resumes() {
    for signal in [Signal::INT, Signal::TERM] {
        let (world, instances, _controller) = widgets(3, Behaviour::succeed());
        let proxy = world.proxy(ZONE_A);
        proxy.once(|request| request.is_write(), || Fault::Delay(Duration::from_secs(1)));
        let mut running = world.command(&["--yes"]).spawn();
        eventually("a write is under way", || !proxy.writes().is_empty());
        running.signal(signal);

        running.wait().assert_code(130).assert_contains("1 applied · 2 drifted");
        assert_eq!(count_at(&instances, "2.0"), 1);
        assert!(world.run_json(&["history"]).json()["runs"][0]["finished"].is_string());
        let interrupted = runs(&world).remove(0);
        world
            .run(&["--yes"])
            .assert_code(0)
            .assert_contains("2 applied")
            .assert_contains(&format!("resumed: reconcile rollback {interrupted}"));
        assert!(instances.iter().all(|instance| instance.annotation(MARK).is_none()));
    }
}

#[test]
fn events_are_recorded_on_request() {
    let (world, instances, _controller) = widgets(2, Behaviour::succeed());
    let events = || world.cluster(ZONE_A).list(Kind::EVENT, &world.namespace());
    apply(&world, &["--instance", "w-0"]).assert_code(0);
    assert!(events().is_empty());

    let run = run_id(&apply(&world, &["--events"]).assert_code(0));
    let [event] = &events()[..] else { panic!("expected one Event") };
    assert_eq!(event["involvedObject"]["uid"], instances[1].at("/metadata/uid"));
    assert_says(event["message"].as_str().unwrap(), &[&run, "spec.version"]);
}
