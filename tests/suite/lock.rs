//! One writer for each control plane and service.

use std::time::Duration;

use sandbox::{Behaviour, Database, Kind, TcpProxy, World, ZONE_B};
use serde_json::json;

use crate::common::*;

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
        fleet(&world, 2);
        let controller = world.controller();
        controller.set(Behaviour::succeed().after(Duration::from_secs(1)));
        ask_for(&world, "15.0.0");
        let both = [(); 2].map(|()| world.command(&["--yes", "--soak", "100ms", "-o", "json"]).spawn());
        let mut outputs = both.map(sandbox::Running::wait);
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
        let instances = fleet(&world, 3);
        let _controller = world.controller();
        ask_for(&world, "15.0.0");
        let line = (database == Database::Postgres).then(|| TcpProxy::start(world.portal.postgres_address()));
        let url = line.as_ref().map_or(world.portal.url().into(), |line| world.portal.url_via(line.address()));
        let running = world.command(&["--yes", "--soak", "2s", "--database-url", &url]).spawn();
        running.expect("waiting for the canary");
        match &line {
            Some(line) => line.cut(),
            None => std::fs::remove_dir_all(world.home().join("../portal.db.reconcile-locks")).unwrap(),
        }

        running.wait().assert_code(3).assert_contains("stopped writing");
        assert_eq!(count_at(&instances, "15.0.0"), 1);
    }
}
