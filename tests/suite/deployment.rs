//! The examples in `docs/deploy`, on a real API server and under exactly their roles.

use sandbox::{Cluster, Database, Kind, World, ZONE_A};
use serde_json::Value;

use crate::common::*;

#[test]
fn the_manifests_load_and_their_commands_work_under_their_roles() {
    let [cluster] = Cluster::private();
    let world = World::with_clusters(BINARY, Database::Postgres, &[(ZONE_A, cluster.clone())]);
    for manifest in ["control-plane-role", "cronjob", "job-per-control-plane", "journal-shell"] {
        let path = format!("{}/docs/deploy/{manifest}.yaml", env!("CARGO_MANIFEST_DIR"));
        world
            .kubectl(ZONE_A, &["create", "--validate=strict", "--warnings-as-errors", "-f", &path])
            .run()
            .assert_code(0);
    }
    let instances = fleet(&world, 21);
    let cache = world.add(Kind::REDIS, "cache");
    let _controller = world.controller();
    ask_for(&world, "15.0.0");
    world.portal.set_hardcoded("redis", serde_json::json!({"spec.parameters.size.disk": "2Gi"}));

    world.portal.sql(&(repository_file("docs/deploy/database-role.sql") + "ALTER ROLE reconcile PASSWORD 'secret'"));
    let url = world.portal.url().replace(&format!("portal:{}", world.portal.postgres_password()), "reconcile:secret");
    world.portal.sql("UPDATE core_controlplane SET api_credentials = NULL");
    world.write_kubeconfig(&sandbox::kubeconfig(&[(ZONE_A, cluster.service_account("kube-system", "reconcile"))]));
    world.write_config("kubeconfig: kubeconfig\ncontrol_planes: {zone-a: {context: zone-a}}\ndefaults: {soak: 100ms}");
    let run = |arguments: &[&str]| world.command(arguments).env("RECONCILE_DATABASE_URL", &url).run();
    let run_as_in = |object: &str, pod: &str| {
        let object = cluster.call("GET", &format!("/apis/batch/v1/namespaces/reconcile/{object}"), None);
        let arguments =
            object.pointer(&format!("{pod}/spec/template/spec/containers/0/args")).unwrap().as_array().unwrap();
        run(&arguments.iter().filter_map(Value::as_str).collect::<Vec<_>>())
    };

    run(&["check"]).assert_code(0);
    run_as_in("cronjobs/reconcile", "/spec/jobTemplate").assert_code(1).assert_contains("--max-changes 20");
    assert_eq!((cache.at("/spec/parameters/size/disk"), count_at(&instances, "15.0.0")), ("2Gi".into(), 0));
    run_as_in("jobs/reconcile-zone-a", "").assert_code(0);
    assert_eq!(count_at(&instances, "15.0.0"), 21);

    let crontab = repository_file("docs/deploy/crontab").replace("/var/lib/node_exporter/", "");
    assert_eq!(run(&crontab.lines().last().unwrap().split(' ').skip(6).collect::<Vec<_>>()).assert_code(0).text(), "");

    run(&["rollback", &runs(&world)[0], "--yes", "--allow-downgrade"]).assert_code(0);
    assert_eq!(count_at(&instances, "14.0.0"), 21);
    run(&["force-delete", &cache.id(), "--yes", "--even-if-live"]).assert_code(3).assert_contains("may not delete");
}
