//! One writer for each control plane and service, and one canary between them.

use std::time::Duration;

use sandbox::{Behaviour, Controller, Database, Kind, Output, Running, TcpProxy, World, ZONE_A, ZONE_B};
use serde_json::json;

use crate::{common::*, fleets::*};

#[test]
fn a_second_run_is_told_who_holds_the_lock_and_a_killed_run_leaves_none() {
    on_both_databases(|world| {
        let instances = fleet(&world, 2);
        world.instance(Kind::CODEY, "elsewhere").on(ZONE_B).create();
        widget(&world, json!({}), json!({"spec.version": "2.0"}));
        ask_for(&world, "15.0.0");
        let mut first = world.command(&["--control-plane", "zone-a", "--service", "codey"]).terminal();
        first.expect("[q]uit");

        assert_eq!(diff(&world).count("drifted"), 4);
        let second =
            apply(&world, &[]).assert_code(1).assert_state("elsewhere", "applied").assert_state("w", "applied");
        assert_eq!((second.count("busy"), count_at(&instances, "14.0.0")), (2, 2));
        assert_says(&reason(&second, "git-0"), &["holds the lock", &format!("pid {} ", first.process.pid())]);

        first.process.kill();
        sandbox::eventually("the lock is free", || apply(&world, &[]).code == 0);
        assert_eq!(count_at(&instances, "15.0.0"), 2);
    });
}

#[test]
fn of_two_runs_started_at_once_only_one_writes() {
    on_both_databases(|world| {
        let (_, controller) = widgets(&world, 2, Behaviour::hang());
        let mut both = [(); 2].map(|()| world.command(&["--yes", "--soak", "100ms", "-o", "json"]).spawn());
        sandbox::eventually("one has given way", || both.iter_mut().any(|run| !run.is_running()));
        sandbox::eventually("the other has written", || !controller.sightings().is_empty());
        controller.set(Behaviour::succeed());
        controller.heal("w-0");
        let mut outputs = both.map(Running::wait);
        outputs.sort_by_key(|output| output.code);

        let [winner, loser] = outputs;
        assert_eq!((winner.count("applied"), loser.count("applied")), (2, 0));
        loser.assert_contains(&run_id(&winner));
    });
}

#[test]
fn a_run_that_loses_its_lock_stops_writing() {
    for database in Database::BOTH {
        let world = World::on(BINARY, database);
        let (instances, controller) = widgets(&world, 3, Behaviour::hang());
        let line = (database == Database::Postgres).then(|| TcpProxy::start(world.portal.postgres_address()));
        let url = line.as_ref().map_or(world.portal.url().into(), |line| world.portal.url_via(line.address()));
        let running = start_canary(&world, &["--soak", "100ms", "--database-url", &url]);
        match &line {
            Some(line) => line.cut(),
            None => std::fs::remove_dir_all(world.home().join("../portal.db.reconcile-locks")).unwrap(),
        }
        controller.heal("w-0");

        running.wait().assert_code(3).assert_contains("stopped writing");
        assert_eq!(count_at(&instances, "2.0"), 1);
    }
}

/// Starts a Job for each of four control planes with two Widgets, all at once and on one new store.
fn run_four_jobs(at_2: Behaviour, flags: &[&str]) -> ([Output; 4], Controller) {
    let world = World::on(BINARY, Database::Postgres);
    world.share_store();
    world.add_control_plane("zone-c", &world.cluster(ZONE_A));
    world.add_control_plane("zone-d", &world.cluster(ZONE_B));
    let zones = [ZONE_A, ZONE_B, "zone-c", "zone-d"];
    for zone in zones {
        world.instance(Kind::WIDGET, zone).on(zone).create_many(2);
    }
    let controller = world.controller();
    controller.on_version("2.0", at_2);
    ask_widgets_for(&world, "2.0");

    let job = |zone| world.command_as(zone, &[&["--yes", "--control-plane", zone, "-o", "json"], flags].concat());
    (zones.map(|zone| job(zone).spawn()).map(Running::wait), controller)
}

#[test]
fn four_jobs_on_one_store_take_one_canary_between_them_and_then_all_go_on() {
    let (outputs, controller) = run_four_jobs(Behaviour::succeed(), &["--soak", "1s"]);

    for output in outputs {
        assert_eq!(count_with_health(&output.assert_code(0), "ready"), 2);
    }
    let sightings = controller.sightings();
    assert_eq!(sightings.len(), 8);
    assert!(sightings[1].at - sightings[0].at >= Duration::from_secs(1));
}

#[test]
fn four_jobs_on_one_store_break_one_instance_between_them() {
    let (outputs, controller) = run_four_jobs(Behaviour::fail(), &["--soak", "10s", "--timeout", "2s"]);

    let outputs = outputs.map(|output| output.assert_code(3));
    let count = |state| outputs.iter().map(|output| output.count(state)).sum::<usize>();
    assert_eq!([count("failed"), count("halted"), controller.sightings().len()], [1, 7, 1]);
}

#[test]
fn a_value_that_a_run_with_another_store_is_still_trying_goes_to_no_other_control_plane() {
    let world = world();
    let (instances, _controller) = widgets_in_two_zones(&world, Behaviour::hang());
    let _first = start_canary(&world, &["--control-plane", ZONE_A]);
    let second = world.command_as("other", &["--yes", "--timeout", "1s", "-o", "json"]).run();
    assert!(["busy", "halted"].contains(&&*second.state_of("far")), "{second}");
    assert_eq!(count_at(&instances, "2.0"), 1);
}

#[test]
fn a_job_takes_over_the_canary_of_one_that_has_died() {
    let world = world();
    world.share_store();
    let (instances, controller) = widgets_in_two_zones(&world, Behaviour::hang());
    let first = start_canary(&world, &["--control-plane", ZONE_A]);
    let second = world.command(&["--yes", "--soak", "100ms", "--control-plane", ZONE_B]).spawn();
    second.expect("which another run is watching");

    first.kill();
    controller.set(Behaviour::succeed());
    controller.heal("w-0");
    // In place of waiting for its lease to run out.
    world.store_sql("UPDATE reconcile.portals SET revision = revision + 1; DELETE FROM reconcile.leases");

    second.wait().assert_code(0).assert_contains("1 applied");
    assert_eq!(controller.names_at_version("2.0"), ["w-0", "far"]);
    assert_eq!(instances[0].annotation(MARK), None);
}
