//! Locks on PostgreSQL, directly and through PgBouncer in both modes.

use sandbox::{Database, PgBouncer, PoolMode, World, eventually};

use crate::common::*;

/// The number of the lock for codey on zone-a: from SHA-256 of `reconcile\0zone-a\0codey`.
const NUMBER: i64 = 8_322_890_638_328_122_034;
const LOCKS: &str = "pg_locks WHERE locktype = 'advisory'
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";

fn value(world: &World, sql: &str) -> Option<String> {
    world.portal.sql(sql).remove(0).remove(0)
}

fn is_unlocked(world: &World) -> bool {
    world.portal.sql(&format!("SELECT 1 FROM {LOCKS}")).is_empty()
}

#[test]
fn behind_pgbouncer_a_lock_names_its_holder_and_ends_with_its_run() {
    for mode in [PoolMode::Session, PoolMode::Transaction] {
        println!("in {mode:?} mode");
        let world = World::on(BINARY, Database::Postgres);
        let instances = fleet(&world, 2);
        let _controller = world.controller();
        let pooler = PgBouncer::start(mode);
        let url = world.portal.url_via(pooler.address);
        let through = ["--database-url", &url];
        ask_for(&world, "15.0.0");

        let mut first = world.command(&through).terminal();
        first.expect("[q]uit");
        for second in [apply(&world, &through), apply(&world, &[])] {
            assert_says(&reason(&second, "git-0"), &["holds the lock", &format!("pid {} ", first.process.pid())]);
        }
        first.process.kill();
        eventually("the killed run's lock is free", || is_unlocked(&world));

        let applied = apply(&world, &through).assert_code(0);
        assert_eq!(count_at(&instances, "15.0.0"), 2);
        eventually("the finished run's lock is free", || is_unlocked(&world));
        roll_back(&world, &run_id(&applied), &["--database-url", &url, "--allow-downgrade"]).assert_code(0);
        assert_eq!(count_at(&instances, "14.0.0"), 2);
        let named =
            "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND application_name LIKE '% pid %'";
        eventually("no pooled connection bears a run's name", || world.portal.sql(named).is_empty());

        // The query's own message, though its statements may go to different server connections.
        world.write_config("queries:\n  instances: SELECT nmae FROM core_serviceinstance\n");
        world.run(&["--diff", "--database-url", &url]).assert_code(2).assert_contains("\"nmae\" does not exist");
    }
}

#[test]
fn a_run_and_one_of_the_first_release_exclude_each_other() {
    let world = World::on(BINARY, Database::Postgres);
    fleet(&world, 1);
    ask_for(&world, "15.0.0");
    // The first release takes a session's lock, and puts its name in application_name.
    let take = format!("SELECT pg_try_advisory_lock({NUMBER})");

    world.portal.sql(&format!("SET application_name = 'an older run'; {take}"));
    assert_says(&reason(&apply(&world, &[]), "git-0"), &["an older run"]);
    world.portal.sql("SELECT pg_advisory_unlock_all()");

    let mut newer = world.command(&[]).terminal();
    newer.expect("[q]uit");
    assert_eq!(value(&world, &take).unwrap(), "f");
    let holder =
        value(&world, &format!("SELECT application_name FROM pg_stat_activity WHERE pid IN (SELECT pid FROM {LOCKS})"));
    assert_says(&holder.unwrap(), &[&format!("pid {} ", newer.process.pid())]);
}

#[test]
fn a_waiting_run_outlasts_idle_timeouts_and_holds_up_neither_vacuum_nor_a_migration() {
    let world = World::on(BINARY, Database::Postgres);
    let instances = fleet(&world, 1);
    let _controller = world.controller();
    ask_for(&world, "15.0.0");
    let timeouts = "-c idle_in_transaction_session_timeout=1s -c idle_session_timeout=1s";
    let mut waiting = world.command(&PATIENT).env("PGOPTIONS", timeouts).terminal();
    waiting.expect("[q]uit");

    let sessions = "pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid() AND backend_type = 'client backend'";
    let only_the_lock = format!("SELECT count(*) = 1 AND max(now() - state_change) > '1.2 s' FROM {sessions}");
    eventually("the server has closed the idle reader", || value(&world, &only_the_lock).unwrap() == "t");
    assert_eq!(value(&world, &format!("SELECT backend_xmin FROM {sessions}")), None);
    world.portal.sql("BEGIN; LOCK core_serviceinstance, core_controlplane NOWAIT; COMMIT");

    waiting.send_line("y");
    waiting.wait().assert_code(0);
    assert_eq!(count_at(&instances, "15.0.0"), 1);
}

#[test]
fn a_run_whose_lock_is_ended_behind_a_pooler_writes_nothing() {
    let world = World::on(BINARY, Database::Postgres);
    let instances = fleet(&world, 1);
    let pooler = PgBouncer::start(PoolMode::Transaction);
    ask_for(&world, "15.0.0");
    let mut waiting = world.command(&["--database-url", &world.portal.url_via(pooler.address)]).terminal();
    waiting.expect("[q]uit");

    world.portal.sql(&format!("SELECT pg_terminate_backend(pid) FROM {LOCKS}"));
    eventually("the lock is gone", || is_unlocked(&world));
    waiting.send_line("y");

    waiting.wait().assert_contains("lost its lock");
    assert_eq!(count_at(&instances, "14.0.0"), 1);
}
