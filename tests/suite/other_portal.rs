//! A portal with tables of its own, and kinds that are not built in, from a config file alone.

use sandbox::{Kind, World, ZONE_A, quote};
use serde_json::json;

use crate::common::*;

const CONFIG: &str = r#"
queries:
  control_planes: SELECT login AS credentials, label AS name FROM sites;
  instances: |
    -- Any order, any types.
    SELECT cores AS cpu_limits, ram AS memory_limits, extras AS hardcoded, notes AS annotations,
           type AS kind, 'example.com/v1' AS api_version, slug AS "Name", project AS namespace,
           site AS control_plane, tenant AS organization, frozen AS hold
    FROM subscriptions;  -- all of them
kinds:
  Widget: &profile
    plan: {cpu_limits: spec.resources.cpu, memory_limits: spec.resources.memory}
    versions: [spec.version]
    proof: {spec: spec.version, status: status.currentVersion}
  Gadget.example.com: *profile
annotations:
  example.com/tenant: "{{ row.organization }}"
"#;
const TENANT: &str = "0b7e6a52-0000-4000-8000-000000000001";

fn create_tables(world: &World, subscriptions: &[String]) {
    let login = quote(&world.cluster(ZONE_A).credentials().plain().to_string());
    world.portal.sql(&format!(
        "DROP TABLE core_serviceinstance;
         CREATE TABLE sites (label text, login json);
         INSERT INTO sites VALUES ('zone-a', {login});
         CREATE TABLE subscriptions (slug text, project text, type text, cores numeric(4, 2), ram char(12), frozen boolean,
             site text DEFAULT 'zone-a', tenant uuid DEFAULT '{TENANT}',
             extras jsonb DEFAULT '{{\"spec.version\": \"2.0\"}}', notes text DEFAULT '{{\"seats\": 5}}');
         INSERT INTO subscriptions (slug, project, type, cores, ram, frozen) VALUES {}",
        subscriptions.join(", "),
    ));
}

#[test]
fn it_reconciles_namespaced_and_cluster_scoped_kinds() {
    on_both_databases(|world| {
        let half = world.instance(Kind::WIDGET, "half").spec(json!({"resources": {"cpu": "500m"}})).create();
        let (frozen, gadget) = (world.add(Kind::WIDGET, "frozen"), world.add(Kind::GADGET, "g"));
        let _controller = world.controller();
        let namespace = world.namespace();
        create_tables(
            &world,
            &[
                format!("('half', '{namespace}', 'Widget', 0.50, ' 4Gi ', false)"),
                format!("('frozen', '{namespace}', 'Widget', 1, NULL, true)"),
                format!("('{}', NULL, 'Gadget', 2, '', NULL)", gadget.name),
            ],
        );
        world
            .run(&["--diff"])
            .assert_code(2)
            .assert_contains("core_serviceinstance")
            .assert_contains("queries:\n        instances: |");
        world.write_config(CONFIG);

        world.run(&["check"]).assert_code(0);
        world.run_json(&["--diff", "--instance", &gadget.id()]).assert_code(1);
        let applied = apply(&world, &[]).assert_code(0).assert_state("frozen", "held");

        assert_eq!([&applied.instance("half")["health"], &applied.instance("half")["service"]], ["ready", "Widget"]);
        assert_eq!(half.at("/spec/resources"), json!({"cpu": "500m", "memory": "4Gi"}));
        assert_eq!(half.at("/metadata/annotations"), json!({"seats": "5", "example.com/tenant": TENANT}));
        assert_eq!([&half, &gadget, &frozen].map(version), ["2.0", "2.0", "1.0"]);
        assert_eq!(gadget.at("/spec/resources/cpu").as_str().unwrap().parse(), Ok(2.0));
        assert_eq!(diff(&world).assert_code(0).count("in_sync"), 2);
    });
}

#[test]
fn a_wrong_query_is_shown_with_the_key_to_correct() {
    on_both_databases(|world| {
        let cases = [
            ("SELECT nmae FROM core_serviceinstance", "nmae"),
            ("SELECT\u{a0}name FROM core_serviceinstance", "no-break space"),
            ("SELECT name FROM core_serviceinstance", "returns no column control_plane"),
            ("SELECT name, name FROM core_serviceinstance", "column name twice"),
        ];
        for (query, cause) in cases {
            world.write_config(format!("queries:\n  instances: {query}\n"));
            assert_says(&world.run(&["--diff"]).assert_code(2).stderr, &["queries.instances", cause, query]);
        }
    });
}

#[test]
fn a_query_that_tries_to_write_fails() {
    on_both_databases(|world| {
        if world.portal.url().starts_with("postgres") {
            world.portal.sql(
                "CREATE FUNCTION wipe() RETURNS text AS $$ DELETE FROM core_controlplane RETURNING 'x' $$ LANGUAGE sql",
            );
        }
        let attempts = [
            "DELETE FROM core_controlplane",
            "DELETE FROM core_controlplane RETURNING name",
            "SELECT name FROM core_controlplane; DELETE FROM core_controlplane",
            "WITH gone AS (DELETE FROM core_controlplane RETURNING name) SELECT name FROM gone",
            "SELECT wipe() AS name",
            "SELECT 'a' AS name) AS a) AS b ON true; COMMIT; DELETE FROM core_controlplane; SELECT 1 FROM (SELECT) AS c JOIN (SELECT 1 FROM (SELECT 1",
            "SELECT set_config('transaction_read_only', 'off', true) AS name, wipe()",
        ];
        for query in attempts {
            world.write_config(format!("queries:\n  control_planes: {query}\n"));
            world.run(&["--diff"]).assert_code(2).assert_contains("queries.control_planes");
            assert_eq!(world.portal.sql("SELECT name FROM core_controlplane").len(), 2);
        }
    });
}

#[test]
fn a_query_may_hold_semicolons_and_its_values_read_as_they_are_cast_to_text() {
    let world = World::on(BINARY, sandbox::Database::Postgres);
    let git = world.add(Kind::CODEY, "git");
    let identity = format!(
        "'zone-a' AS control_plane, '{}' AS namespace, 'git' AS name, 'codey.io/v1' AS api_version, 'CodeyInstance' AS kind",
        git.namespace,
    );
    let values =
        ["true", "inet '10.0.0.1'", "inet '::1'", "inet '10.0.0.1/8'", "0.1::float8", "date '2030-01-02'", "'a;b'"];
    for value in values {
        let query = format!("SELECT {identity}, {value} AS extra");
        world.write_config(
            json!({"queries": {"instances": query}, "annotations": {"extra": "{{ row.extra }}"}}).to_string(),
        );
        let cast = world.portal.sql(&format!("SELECT CAST({value} AS text)")).remove(0).remove(0);
        assert_eq!(changes(&world.run_json(&["--diff", "--instance", "git"]), "git")[0][2], json!(cast));
    }
    world.run(&["--diff", "--instance", "git'--"]).assert_code(2).assert_contains("matches nothing");
}

#[test]
fn a_portal_whose_instances_query_fails_can_still_be_opened_and_locked() {
    use reconcile::portal::{Address, LockKey, Portal};
    on_both_databases(|world| {
        world.add(Kind::CODEY, "git");
        let address = Address::parse(&world.portal.url().into(), std::path::Path::to_owned).unwrap();
        let (queries, timeout) = (Default::default(), std::time::Duration::from_secs(60));
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let (mut other, snapshot) = runtime.block_on(Portal::open(&address, &queries, None, timeout)).unwrap();
        let keys = vec![LockKey::new(snapshot.rows[0].id.control_plane.clone(), snapshot.rows[0].service())];
        world.portal.sql("DROP TABLE core_serviceinstance");

        runtime.block_on(async {
            assert!(Portal::open(&address, &queries, None, timeout).await.is_err());
            let (mut portal, snapshot) = Portal::open_without_instances(&address, &queries, timeout).await.unwrap();
            assert_eq!((snapshot.control_planes.len(), snapshot.rows.len()), (2, 0));
            assert!(portal.lock(keys.clone(), "the rollback").await.unwrap().is_empty());
            assert!(portal.read_again(None).await.is_ok());
            assert_eq!(other.lock(keys, "another").await.unwrap()[0].1, "the rollback");
        });
    });
}
