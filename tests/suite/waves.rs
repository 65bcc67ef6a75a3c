//! Waves, the limits on a rollout, and what counts as working.

use std::time::Duration;

use sandbox::{Behaviour, Controller, Fault, Instance, Kind, Signal, World, ZONE_A, eventually};
use serde_json::json;

use crate::{common::*, fleets::*};

const MOMENT: Duration = Duration::from_millis(300);

fn ready_fleet(count: usize, at_2: Behaviour) -> (World, Vec<Instance>, Controller) {
    let world = world();
    let (instances, controller) = widgets(&world, count, at_2);
    (world, instances, controller)
}

#[test]
fn each_wave_waits_for_the_one_before_and_for_a_free_place() {
    let (world, instances, controller) = ready_fleet(10, Behaviour::succeed().after(MOMENT));
    let proxy = world.proxy(ZONE_A);

    let applied = apply(&world, &["--waves", "1,20%", "--max-in-flight", "4"]).assert_code(0);

    assert_eq!(count_with_health(&applied, "ready"), 10);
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
    let (world, instances, _controller) = ready_fleet(5, Behaviour::fail());
    apply_a_bad_change(&world, &["--waves", "100%", "--max-failures", "9"]).assert_code(3);
    assert_eq!(count_at(&instances, "2.0"), 1);
}

#[test]
fn the_rollout_halts_when_failures_exceed_the_budget() {
    for (budget, written) in [("0", 2), ("1", 5)] {
        let (world, instances, controller) = ready_fleet(5, Behaviour::succeed());
        controller.set_for("w-1", Behaviour::fail());
        apply_impatiently(&world, &["--max-failures", budget]).assert_code(3).assert_state("w-1", "failed");
        assert_eq!(count_at(&instances, "2.0"), written);
    }
}

#[test]
fn an_instance_that_fails_after_it_has_passed_halts_the_rest_now_and_later() {
    for verbs in [&["*"][..], &["get", "patch"]] {
        let (world, instances, controller) = ready_fleet(4, Behaviour::succeed());
        controller.set_for("w-1", Behaviour::hang());
        world.portal.set_credentials(ZONE_A, world.cluster(ZONE_A).user_with_verbs(verbs).plain());
        let running = world.command(&["--yes", "--soak", "100ms", "--timeout", "4s", "-o", "json"]).spawn();
        eventually("the second wave is written", || version(&instances[1]) == "2.0");
        controller.break_down("w-0");
        running.expect("had passed and is no longer healthy");
        controller.heal("w-1");

        for applied in [running.wait(), apply(&world, &[])] {
            applied.assert_code(3).assert_state("w-0", "failed").assert_state("w-3", "halted");
        }
        assert_eq!(count_at(&instances, "2.0"), 2);
    }
}

#[test]
fn health_says_how_much_is_known() {
    let world = world();
    world.add(Kind::WIDGET, "proven");
    world.add(Kind::POSTGRESQL, "database");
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

    let applied = apply(&world, &[]).assert_code(0);

    let health =
        ["proven", "database", "no-generation", "claim", "silent"].map(|name| applied.instance(name)["health"].clone());
    assert_eq!(health, ["ready", "ready", "ready", "ready", "unverified"]);
}

#[test]
fn the_soak_must_pass_before_the_next_one_is_written() {
    // With no generation, the old Ready stands for a while, and only then turns false.
    let world = world();
    let instances = world.instance(Kind::WIDGET, "w").create_many(2);
    let controller = world.controller_with(Behaviour::succeed().without_generation());
    controller.set(Behaviour::fail().without_generation().staying_ready().after(MOMENT));
    ask_widgets_for(&world, "2.0");
    apply_a_bad_change(&world, &[]).assert_code(3).assert_state("w-0", "failed");
    assert_eq!(version(&instances[1]), "1.0");
}

#[test]
fn the_forecast_gives_the_waves_and_the_least_time() {
    let (world, instances, _controller) = ready_fleet(70, Behaviour::succeed());
    world.write_config("kinds: {Widget: {versions: [spec.version]}}");
    let mut terminal = world.command(&[]).terminal();
    terminal.expect("[q]uit").send_line("");
    let shown = terminal.wait().assert_code(1).stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    let canary = instances[0].id();
    let forecast = format!("widget: 1 canary ({canary}), then 7, then 62, at most 50 at a time; takes at least 6m 30s");
    assert_says(&shown, &[&forecast]);
}

#[test]
fn no_wait_and_metadata_changes_set_no_mark_and_wait_for_nothing() {
    let (world, instances, _controller) = ready_fleet(3, Behaviour::hang());
    world.portal.set_sales_order("acme", "S1");
    for flags in [&["--only", "annotations"][..], &["--no-wait"]] {
        let applied = apply(&world, flags).assert_code(0);
        assert_eq!((applied.count("applied"), &applied.instance("w-0")["health"]), (3, &json!("not_awaited")));
        assert!(instances.iter().all(|instance| instance.annotation(MARK).is_none()));
    }
}

#[test]
fn waiting_survives_dropped_and_refused_watches() {
    let (world, _, _controller) = ready_fleet(3, Behaviour::succeed().after(Duration::from_secs(1)));
    let proxy = world.proxy(ZONE_A);
    let running = world.command(&["--yes", "--soak", "100ms"]).spawn();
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
    let (world, instances, _controller) = ready_fleet(3, Behaviour::succeed());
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
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let (world, instances, _controller) = ready_fleet(3, Behaviour::succeed());
        let proxy = world.proxy(ZONE_A);
        proxy.once(|request| request.is_write(), || Fault::Delay(Duration::from_secs(1)));
        let mut running = world.command(&["--yes", "--metrics-file", "metrics.prom"]).spawn();
        eventually("a write is under way", || !proxy.writes().is_empty());
        running.signal(signal);

        running.wait().assert_code(130).assert_contains("1 applied · 2 drifted");
        assert_eq!(count_at(&instances, "2.0"), 1);
        let metrics = std::fs::read_to_string(world.home().join("metrics.prom")).unwrap();
        assert_says(&metrics, &["reconcile_last_run_exit_code 130", "state=\"applied\"} 1"]);
        assert!(world.run_json(&["history"]).json()["runs"][0]["finished"].is_string());
        let interrupted = runs(&world).remove(0);
        world
            .run(&["--yes", "--soak", "100ms"])
            .assert_code(0)
            .assert_contains("2 applied")
            .assert_contains(&format!("resumed: reconcile rollback {interrupted}"));
        assert!(instances.iter().all(|instance| instance.annotation(MARK).is_none()));
    }
}

#[test]
fn events_are_recorded_on_request() {
    let (world, instances, _controller) = ready_fleet(2, Behaviour::succeed());
    let events = || world.cluster(ZONE_A).list(Kind::EVENT, &world.namespace());
    apply(&world, &["--instance", "w-0"]).assert_code(0);
    assert!(events().is_empty());

    let run = run_id(&apply(&world, &["--events"]).assert_code(0));
    let [event] = &events()[..] else { panic!("expected one Event") };
    assert_eq!(event["involvedObject"]["uid"], instances[1].at("/metadata/uid"));
    assert_says(event["message"].as_str().unwrap(), &[&run, "spec.version"]);
}

#[test]
fn a_second_signal_ends_the_run_at_once_and_its_probe_with_it() {
    let (world, _, _controller) = ready_fleet(1, Behaviour::succeed());
    let probe = json!({"command": ["sh", "-c", "sleep 600 & echo $! $$ > new; mv new pids; wait"], "timeout": "1m"});
    world.write_config(json!({"kinds": {"Widget": {"probe": probe}}}).to_string());
    world.instance(Kind::GADGET, "slow").create();
    world.portal.set_hardcoded("gadget", json!({"spec.version": "2.0"}));
    // A write that is never answered keeps the run from ending at the first signal.
    let proxy = world.proxy(ZONE_A);
    let is_slow = |request: &sandbox::Request| request.is_write() && request.path.contains("gadgets");
    proxy.set_rule(move |request| if is_slow(request) { Fault::Silence } else { Fault::Pass });
    let mut running = world.command(&["--yes", "--request-timeout", "1m"]).spawn();
    let pids = world.home().join("pids");
    eventually("the probe and the write are under way", || pids.exists() && proxy.requests().iter().any(is_slow));

    running.signal(Signal::TERM);
    running.expect("interrupt again");
    running.signal(Signal::TERM);

    running.wait().assert_code(130);
    for pid in std::fs::read_to_string(pids).unwrap().split_whitespace() {
        // A zombie has ended, and only waits for its parent.
        let stat = || std::fs::read_to_string(format!("/proc/{pid}/stat"));
        eventually("the probe has ended", || stat().map_or(true, |stat| stat.contains(") Z ")));
    }
}

#[test]
fn eighteen_values_of_15_kb_are_applied_under_a_small_annotation() {
    let (world, instances, controller) = ready_fleet(2, Behaviour::succeed());
    let values = (0..18).map(|number| (format!("spec.settings.file{number}"), json!(format!("{number:x>15000}"))));
    world.portal.set_hardcoded("widget", values.collect());

    assert_eq!(count_with_health(&apply(&world, &[]).assert_code(0), "ready"), 2);

    let annotation = controller.sightings()[0].object["metadata"]["annotations"][MARK].as_str().unwrap().len();
    assert!(annotation < 4000, "{annotation} bytes");
    assert_eq!(instances[1].at("/spec/settings").as_object().unwrap().len(), 18);
}
