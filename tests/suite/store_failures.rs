//! A state store that is out of reach, newer, damaged or full.

use std::{fs, path::Path};

use sandbox::{Kind, TcpProxy, World, ZONE_A};
use serde_json::json;
use sqlx::{AssertSqlSafe, ConnectOptions, sqlite::SqliteConnectOptions};

use crate::{common::*, store::hold};

pub fn has_shared_store(world: &World) -> bool {
    world.environment().iter().any(|(name, _)| *name == "RECONCILE_STATE_URL")
}

/// Runs SQL that is written for PostgreSQL on the world's store, whichever that is.
pub fn change_store(world: &World, sql: &str) {
    if has_shared_store(world) {
        world.store_sql(sql);
        return;
    }
    fs::create_dir_all(world.state_dir()).unwrap();
    let options = SqliteConnectOptions::new().filename(world.state_dir().join("state.db")).create_if_missing(true);
    let statements = sqlx::raw_sql(AssertSqlSafe(sql.replace("reconcile.", "")));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async { statements.execute(&mut options.connect().await?).await }).unwrap();
}

/// The world has the Widget `w`, which differs from the portal. Returns all that was printed.
#[track_caller]
fn assert_unusable(world: &World, store: &[&str], cause: &[&str]) -> String {
    let run = |args: &[&str]| world.run_json(&[args, store].concat());
    let mut outputs = Vec::new();
    for look in ["--diff", "status"] {
        outputs.push(
            run(&[look, "-n", &world.namespace()])
                .assert_code(3)
                .assert_contains("halts and holds are unknown")
                .assert_state("w", "drifted"),
        );
    }
    for args in [&["--yes"][..], &["check"], &["history"], &["rollback", "--diff"]] {
        outputs.push(run(args).assert_code(2));
    }
    outputs.push(hold(world, store).assert_code(2));
    outputs.iter().for_each(|output| assert_says(&output.text(), cause));
    outputs.iter().map(|output| output.text()).collect()
}

#[test]
fn without_its_store_nothing_is_applied_and_the_password_is_not_printed() {
    let world = world();
    let w = widget(&world, json!({}), json!({"spec.version": "2.0"}));
    let (url, password) = (world.share_store(), world.portal.postgres_password());
    let proxy = TcpProxy::start(world.portal.postgres_address());
    let proxied = url.replace(&world.portal.postgres_address().to_string(), &proxy.address().to_string());

    let mut printed = String::new();
    proxy.cut();
    printed += &assert_unusable(&world, &["--state-url", &proxied], &["the state store postgres"]);
    let wrong = url.replace(password, &format!("{password}-wrong"));
    printed += &assert_unusable(&world, &["--state-url", &wrong], &["password"]);
    proxy.heal();
    proxy.silence();
    printed += &apply(&world, &["--state-url", &proxied, "--request-timeout", "1s"]).assert_code(2).text();
    for mistake in [url.replacen("postgres:", "mysql:", 1), format!("{url}?sslmoed=disable"), url.replace('@', "/@")] {
        printed += &world.run(&["--diff", "--state-url", &mistake]).text();
    }
    assert_eq!(version(&w), "1.0");

    printed += &world.run(&["check"]).assert_code(0).assert_contains("store").text();
    printed += &world.run(&["--yes", "--no-wait", "-v"]).assert_code(0).text();
    printed += &world.run(&["history", "none"]).assert_code(2).text();
    printed += &world.run(&["--help"]).text();
    assert!(!printed.contains(password), "{printed}");
}

#[test]
fn a_store_from_a_newer_release_is_refused_and_left_as_it_is() {
    on_both_stores(|world| {
        let w = widget(&world, json!({}), json!({"spec.version": "2.0"}));
        hold(&world, &[]).assert_code(0);
        let contents = || {
            fs::read(world.state_dir().join("state.db"))
                .map_err(|_| world.store_sql("SELECT * FROM reconcile.format, reconcile.portals, reconcile.memos"))
        };
        for migration in ["UPDATE reconcile.format SET version = 2", "DROP TABLE reconcile.holds"] {
            change_store(&world, migration);
            let before = contents();
            assert_unusable(&world, &[], &["newer format 2", "upgrade reconcile"]);
            assert!(contents() == before && version(&w) == "1.0");
        }
    });
}

#[test]
fn a_damaged_file_gets_a_clear_error_and_is_left_as_it_is() {
    let world = world();
    widget(&world, json!({}), json!({"spec.version": "2.0"}));
    hold(&world, &[]).assert_code(0);
    let file = world.state_dir().join("state.db");
    let whole = fs::read(&file).unwrap();
    change_store(&world, "UPDATE reconcile.holds SET body = '{\"hunter2'");
    let with_bad_row = fs::read(&file).unwrap();

    for damaged in [with_bad_row, whole[..whole.len() / 2].to_vec(), b"not a database at all".repeat(9)] {
        fs::write(&file, &damaged).unwrap();
        let printed = assert_unusable(&world, &[], &["state.db", "from a backup"]);
        assert!(!printed.contains("hunter2") && fs::read(&file).unwrap() == damaged);
    }
}

#[test]
fn nothing_is_written_when_the_store_cannot_be() {
    let world = world();
    widget(&world, json!({}), json!({"spec.version": "2.0"}));
    let proxy = world.proxy(ZONE_A);

    // Permissions do not stop root, but a file in the folder's place does.
    let folder = world.write("a-file", "");
    apply(&world, &["--state-dir", &folder]).assert_code(2).assert_contains("cannot write the state store");
    world.run(&["--diff", "--state-dir", &folder]).assert_code(1);
    for url in ["sqlite::memory:", "sqlite:", "sqlite:x?mode=memory", "sqlite:file:x"] {
        apply(&world, &["--state-url", url]).assert_code(2).assert_contains("names no SQLite file");
    }
    apply(&world, &["--state-url", "sqlite:."]).assert_code(2).assert_contains("not a regular file");
    apply(&world, &["--state-url", "sqlite:absent/state.db"]).assert_code(2).assert_contains("check the path");
    let full = format!("trap '' XFSZ; ulimit -f 4; exec {BINARY} --yes");
    world.program("sh", &["-c", &full]).run().assert_code(2).assert_contains("free space");
    assert!(proxy.writes().is_empty() && runs(&world).is_empty());
}

#[test]
fn a_disk_that_fills_up_during_a_run_stops_it_and_loses_no_record() {
    let world = world();
    let instances = world.instance(Kind::WIDGET, "w").create_many(40);
    world.portal.set_hardcoded("widget", json!({"spec.version": "2.0"}));
    let args = ["--yes", "--soak", "0s", "--allow-unverified", "--max-in-flight", "2"];
    let blocks = |file: &Path| fs::metadata(file).unwrap().len() / 512;
    world.run(&[&args[..], &["--state-url", "sqlite:whole.db"]].concat()).assert_code(0);

    world.portal.set_hardcoded("widget", json!({"spec.version": "3.0"}));
    let room = blocks(&world.home().join("whole.db")) - 32;
    let filling = format!("trap '' XFSZ; ulimit -f {room}; exec {BINARY} {}", args.join(" "));
    world.program("sh", &["-c", &filling]).run().assert_code(3).assert_contains("cannot write the state store");
    assert!((1..40).contains(&count_at(&instances, "3.0")));

    roll_back(&world, &runs(&world)[0], &["--no-wait"]).assert_code(0).assert_contains("no recorded end");
    assert_eq!(count_at(&instances, "2.0"), 40);
}
