//! The state store, on SQLite and PostgreSQL.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use sandbox::{Database, Kind, Output, PgBouncer, PoolMode, World, ZONE_A, quote};
use serde_json::json;

use crate::common::*;

const LOOKS: [&[&str]; 5] = [&["--diff"], &["status"], &["check"], &["history"], &["hold"]];

fn mode(path: impl AsRef<Path>) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

#[track_caller]
pub fn hold(world: &World, more: &[&str]) -> Output {
    world.run(&[&["hold", "--service", "*", "--reason", "paused"], more].concat())
}

/// A role with no privileges, and the store's URL for it. Roles are shared by all databases.
fn new_role(world: &World) -> (String, String) {
    let (url, role) = (world.share_store(), world.namespace_of("role").replace('-', "_"));
    let password = world.portal.postgres_password();
    world.store_sql(&format!("CREATE ROLE {role} LOGIN PASSWORD '{password}'"));
    (url.replacen("//portal:", &format!("//{role}:"), 1), role)
}

#[test]
fn the_file_is_for_its_owner_alone() {
    let world = world();
    widget(&world, json!({}), json!({"spec.version": "2.0"}));
    fs::create_dir(world.state_dir()).unwrap();
    apply(&world, &[]).assert_code(0);
    assert_eq!([mode(world.state_dir()), mode(world.state_dir().join("state.db"))], [0o700, 0o600]);

    world.write("touched.db", "");
    for name in ["new.db", "touched.db"] {
        hold(&world, &["--state-url", &format!("sqlite:{name}?mode=rwc")]).assert_code(0);
        assert_eq!(mode(world.home().join(name)), 0o600, "{name}");
    }
}

#[test]
fn looking_creates_nothing_and_changes_nothing() {
    let world = world();
    widget(&world, json!({}), json!({"spec.version": "2.0"}));
    let look = || LOOKS.map(|args| world.run(args).code);
    assert_eq!(look(), [1, 1, 0, 0, 0]);
    assert!(!world.state_dir().exists());

    hold(&world, &[]).assert_code(0);
    let before = fs::read(world.state_dir().join("state.db")).unwrap();
    assert_eq!(look(), [0; 5]);
    assert!(before == fs::read(world.state_dir().join("state.db")).unwrap());

    world.share_store();
    assert_eq!(look(), [1, 1, 0, 0, 0]);
    assert!(world.store_sql("SELECT 1 FROM pg_namespace WHERE nspname = 'reconcile'").is_empty());
}

#[test]
fn a_read_only_role_can_look_and_cannot_apply() {
    let world = world();
    let w = widget(&world, json!({}), json!({"spec.version": "2.0"}));
    let (url, role) = new_role(&world);
    let as_reader = |args: &[&str]| world.run_json(&[args, &["--state-url", &url]].concat());
    as_reader(&["--diff"]).assert_code(1);
    as_reader(&["check"]).assert_code(2).assert_contains("may not create the schema");

    let run = run_id(&apply(&world, &[]));
    roll_back(&world, &run, &[]).assert_code(0);
    w.patch(json!({"metadata": {"annotations": {MARK: null}}}));
    as_reader(&["--diff"]).assert_code(3).assert_contains("halts and holds are unknown");
    world.store_sql(&format!(
        "GRANT USAGE ON SCHEMA reconcile TO {role}; GRANT SELECT ON ALL TABLES IN SCHEMA reconcile TO {role}"
    ));
    for look in ["--diff", "status"] {
        as_reader(&[look, "-n", &world.namespace()])
            .assert_state("w", "halted")
            .assert_lacks("halts and holds are unknown");
    }
    as_reader(&["history", &run]).assert_code(0);
    as_reader(&["rollback", &run, "--diff"]).assert_code(0);
    as_reader(&["check"]).assert_code(2).assert_contains("may not INSERT");
    as_reader(&["--yes", "--retry-failed"]).assert_code(2).assert_contains("cannot write the state store");
    as_reader(&["history", "--prune-before", "0s"]).assert_code(2).assert_contains("cannot write the state store");
    assert_eq!(version(&w), "1.0");
}

#[test]
fn a_role_that_owns_only_the_schema_is_enough_also_behind_pgbouncer() {
    let world = world();
    let instances = world.instance(Kind::WIDGET, "w").create_many(2);
    let (direct, role) = new_role(&world);
    world.store_sql(&format!("CREATE SCHEMA reconcile AUTHORIZATION {role}"));
    let pooler = PgBouncer::start(PoolMode::Transaction);
    let pooled = world.share_store().replace(&world.portal.postgres_address().to_string(), &pooler.address.to_string());

    for url in [direct, pooled] {
        let store = ["--state-url", &url];
        let run = |args: &[&str]| world.run(&[args, &store].concat());
        run(&["check"]).assert_code(0);
        world.portal.set_hardcoded("widget", json!({"spec.version": "2.0"}));
        let applied = run_id(&apply(&world, &[&store[..], &["--retry-failed"]].concat()).assert_code(0));
        roll_back(&world, &applied, &store).assert_code(0);
        assert_eq!(count_at(&instances, "1.0"), 2);
        run(&["history", "--instance", "w-0"]).assert_code(0).assert_contains(&applied);
        run(&["history", "--prune-before", "0s"]).assert_code(0).assert_contains("Removed 2 runs");
    }
    assert!(world.store_sql("SELECT 1 FROM pg_tables WHERE schemaname = 'public'").is_empty());
}

#[test]
fn many_first_runs_at_once_make_the_tables_once_and_lose_nothing() {
    let check = |world: &World, more: &[&str]| {
        world.add(Kind::WIDGET, "w");
        let args = [&["hold", "--service", "widget", "--reason", "paused"], more].concat();
        let running: Vec<_> = (0..8).map(|_| world.command(&args).spawn()).collect();
        running.into_iter().for_each(|run| _ = run.wait().assert_code(0));
        let holds = world.run_json(&["hold"]).json();
        assert_eq!(holds["holds"].as_array().unwrap().len(), 8, "{holds}");
    };
    on_both_stores(|world| check(&world, &[]));

    let (world, pooler) = (world(), PgBouncer::start(PoolMode::Transaction));
    let pooled = world.share_store().replace(&world.portal.postgres_address().to_string(), &pooler.address.to_string());
    check(&world, &["--state-url", &pooled]);
    assert_eq!(world.store_sql("SELECT version FROM reconcile.format").len(), 1);
}

#[test]
fn the_default_store_keeps_portals_apart_and_a_named_one_serves_its_portal_under_any_address() {
    let world = world();
    widget(&world, json!({}), json!({"spec.version": "2.0"}));
    let copy = world.home().join("copy.db");
    fs::copy(world.portal.url().strip_prefix("sqlite:").unwrap(), &copy).unwrap();
    let elsewhere = ["--database-url", "sqlite:copy.db"];
    let run_elsewhere = |args: &[&str]| world.run_json(&[args, &elsewhere].concat());

    let run = run_id(&apply(&world, &[]));
    hold(&world, &[]).assert_code(0);
    run_elsewhere(&["--diff"]).assert_state("w", "in_sync");
    run_elsewhere(&["history"]).assert_lacks(&run);
    run_elsewhere(&["history", "--instance", "w"]).assert_lacks(&run);
    run_elsewhere(&["rollback", "--diff"]).assert_code(2).assert_contains("no run");
    run_elsewhere(&["rollback", "--since", &run, "--diff"]).assert_code(2).assert_contains("on another portal");
    assert_eq!(run_elsewhere(&["history", "--prune-before", "0s"]).json()["removed"], 0);
    world.command(&["history"]).env_remove("RECONCILE_DATABASE_URL").run().assert_contains(&run);

    for url in ["sqlite:named.db", world.share_store()] {
        hold(&world, &["--state-url", url]).assert_code(0);
        run_elsewhere(&["--diff", "--state-url", url]).assert_state("w", "held");
    }
}

#[test]
fn text_from_users_stays_text() {
    const TEXT: &str = r#"'); DROP TABLE reconcile.runs; -- "$1" ?2 %00 \ é"#;
    on_both_stores(|world| {
        let w = world.instance(Kind::WIDGET, "w").spec(json!({"description": format!("{TEXT}\0")})).create();
        world.portal.set_hardcoded("widget", json!({"spec.description": TEXT}));
        let mut random = fastrand::Rng::with_seed(1);
        let long: String = std::iter::repeat_with(|| random.alphanumeric()).take(9000).collect();
        world.portal.sql(&format!(
            "UPDATE core_service SET slug = {} || char(0) || 'x'; UPDATE core_organization SET name = '{long}'",
            quote(TEXT)
        ));

        let run = run_id(&apply(&world, &[]).assert_code(0));
        let entry = &world.run_json(&["history", &run]).json()["runs"][0]["instances"][0];
        assert_eq!([&entry["service"], &entry["changes"][0]["new"]], [&format!("{TEXT}\0x"), TEXT]);
        world.run(&["history", TEXT]).assert_code(2).assert_contains("there is no run");
        world.run(&["history", "--service", &format!("{TEXT}*")]).assert_code(0).assert_contains(&run);

        roll_back(&world, &run, &[]).assert_code(0);
        assert_eq!(w.at("/spec/description"), format!("{TEXT}\0"));
        w.patch(json!({"metadata": {"annotations": {MARK: null}}}));
        diff(&world).assert_state("w", "halted");
        world.run(&["hold", "--instance", "w", "--reason", TEXT]).assert_code(0);
        assert_eq!(world.run_json(&["hold"]).json()["holds"][0]["reason"], TEXT);
    });
}

#[test]
fn the_portal_s_own_file_is_refused_under_any_name_and_so_is_another_database() {
    let world = world();
    let w = widget(&world, json!({}), json!({"spec.version": "2.0"}));
    let portal = Path::new(world.portal.url().strip_prefix("sqlite:").unwrap());
    let before = fs::read(portal).unwrap();
    fs::hard_link(portal, world.home().join("state.db")).unwrap();
    std::os::unix::fs::symlink(portal, world.home().join("link.db")).unwrap();
    fs::copy(portal, world.home().join("copy.db")).unwrap();

    for (store, cause) in [
        (["--state-url", world.portal.url()], "the portal's database"),
        (["--state-url", "sqlite:link.db"], "the portal's database"),
        (["--state-dir", "."], "the portal's database"),
        (["--state-url", "sqlite:copy.db"], "some other database"),
    ] {
        apply(&world, &store).assert_code(2).assert_contains(cause);
        hold(&world, &store).assert_code(2).assert_contains(cause);
    }
    assert!(fs::read(portal).unwrap() == before && fs::read(world.home().join("copy.db")).unwrap() == before);
    assert_eq!(version(&w), "1.0");
}

#[test]
fn a_store_in_the_portal_s_postgresql_database_keeps_to_its_schema() {
    let world = World::on(BINARY, Database::Postgres);
    widget(&world, json!({}), json!({"spec.version": "2.0"}));
    let tables = || world.portal.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1");
    let (before, proxy) = (tables(), world.proxy(ZONE_A));
    apply(&world, &["--state-url", world.portal.url()]).assert_code(0);
    assert!(tables() == before && !proxy.writes().is_empty());
    assert_eq!(world.portal.sql("SELECT id FROM reconcile.runs").len(), 1);
}
