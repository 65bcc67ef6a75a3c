//! The examples in `docs/deploy`, on a real API server and under exactly their roles.

use std::path::Path;

use sandbox::{Behaviour, Cluster, Database, Invocation, Kind, Signal, World, ZONE_A, eventually};
use serde_json::{Value, json};

use crate::common::*;

const DEPLOY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/deploy");
const CRON_JOB: (&str, &str) = ("cronjobs/reconcile", "/spec/jobTemplate");
const JOB: (&str, &str) = ("jobs/reconcile-zone-a", "");

/// The program and arguments of a manifest, as the API server has stored them.
fn command_of(cluster: &Cluster, (object, job): (&str, &str)) -> Vec<String> {
    let object = cluster.call("GET", &format!("/apis/batch/v1/namespaces/reconcile/{object}"), None);
    let job = &object.pointer(job).unwrap()["spec"];
    assert!(job["activeDeadlineSeconds"].is_u64(), "a pod that cannot start would stay for ever");
    let container = &job["template"]["spec"]["containers"][0];
    let words = ["command", "args"].into_iter().flat_map(|key| container[key].as_array().unwrap());
    words.filter_map(Value::as_str).map(str::to_owned).collect()
}

/// A program of the image.
fn in_image(world: &World, command: &[impl AsRef<str>]) -> Invocation {
    let path = format!("{DEPLOY}:{}:/usr/bin:/bin", Path::new(BINARY).parent().unwrap().display());
    world.program("env", &command.iter().map(AsRef::as_ref).collect::<Vec<_>>()).env("PATH", path)
}

#[test]
fn the_manifests_load_and_their_commands_work_under_their_roles() {
    let [cluster] = Cluster::private();
    let world = World::with_clusters(BINARY, Database::Postgres, &[(ZONE_A, cluster.clone())]);
    let roles = ["control-plane-role", "role-service-catalog", "role-korifi", "role-operators"];
    for manifest in roles.into_iter().chain(["cronjob", "job-per-control-plane"]) {
        let path = format!("{DEPLOY}/{manifest}.yaml");
        let create = ["create", "--validate=strict", "--warnings-as-errors", "-f", &path];
        world.kubectl(ZONE_A, &create).run().assert_code(0);
    }
    let instances = fleet(&world, 21);
    let cache = world.add(Kind::REDIS, "cache");
    world.set_secret(ZONE_A, "parameters", "all", r#"{"size": 1}"#);
    let from_secret = json!({"parametersFrom": [{"secretKeyRef": {"name": "parameters", "key": "all"}}]});
    let brokered = world.instance(Kind::SERVICE_INSTANCE, "db").spec(from_secret).create();
    let korifi = world.add(Kind::CF_SERVICE_INSTANCE, "cf");
    let _controller = world.controller();
    ask_for(&world, "15.0.0");
    world.portal.set_hardcoded("redis", json!({"spec.parameters.size.disk": "32Gi"}));
    world.portal.set_hardcoded("catalog", json!({"spec.parameters.tier": "gold"}));
    world.portal.set_hardcoded("korifi", json!({"spec.planGuid": "large"}));

    let store = world.share_store().to_owned();
    world.portal.sql(&(repository_file("docs/deploy/database-role.sql") + "ALTER ROLE reconcile PASSWORD 'secret'"));
    world.store_sql(&repository_file("docs/deploy/store-roles.sql"));
    world.store_sql("ALTER ROLE reconcile_store PASSWORD 'secret'; ALTER ROLE reconcile_viewer PASSWORD 'secret'");
    let owner = format!("portal:{}", world.portal.postgres_password());
    let url_for = |url: &str, role: &str| url.replace(&owner, &format!("{role}:secret"));
    world.portal.sql("UPDATE core_controlplane SET api_credentials = NULL");
    world.write_kubeconfig(&sandbox::kubeconfig(&[(ZONE_A, cluster.service_account("kube-system", "reconcile"))]));
    world.write_config("kubeconfig: kubeconfig\ncontrol_planes: {zone-a: {context: zone-a}}\ndefaults: {soak: 100ms}");
    let run_as = |role: &str, command: Invocation| {
        let command = command.env("RECONCILE_DATABASE_URL", url_for(world.portal.url(), "reconcile"));
        command.env("RECONCILE_STATE_URL", url_for(&store, role)).run()
    };
    let run = |arguments: &[&str]| run_as("reconcile_store", world.command(arguments));
    let view = |arguments: &[&str]| run_as("reconcile_viewer", world.command(arguments));
    let run_job = |manifest| run_as("reconcile_store", in_image(&world, &command_of(&cluster, manifest)));

    run(&["check"]).assert_code(0).assert_lacks("may not list").assert_lacks("may not get");
    view(&["--diff"]).assert_code(1);
    // The upgrade waits for a person, which is no failure of the Job.
    run_job(CRON_JOB).assert_code(0).assert_contains("--max-changes 20");
    assert_eq!((cache.at("/spec/parameters/size/disk"), count_at(&instances, "15.0.0")), ("32Gi".into(), 0));
    assert_eq!((brokered.at("/spec/parameters/tier"), korifi.at("/spec/planGuid")), ("gold".into(), "large".into()));
    run_job(JOB).assert_code(0).assert_lacks("unverified");
    assert_eq!(count_at(&instances, "15.0.0"), 21);
    assert!(!world.state_dir().exists(), "a pod has no folder to write to");

    let crontab = repository_file("docs/deploy/crontab").replace("/var/lib/node_exporter/", "");
    assert_eq!(run(&crontab.lines().last().unwrap().split(' ').skip(6).collect::<Vec<_>>()).assert_code(0).text(), "");

    let upgrade = &runs(&world)[0];
    view(&["history", upgrade]).assert_code(0);
    view(&["rollback", upgrade, "--yes", "--allow-downgrade"]).assert_code(2).assert_contains("state store");
    world.store_sql("REVOKE SELECT ON reconcile.entries, reconcile.endings FROM reconcile_viewer");
    view(&["status"]).assert_code(0);
    view(&["hold"]).assert_code(0);
    view(&["history", upgrade]).assert_code(2);

    run(&["rollback", upgrade, "--yes", "--allow-downgrade"]).assert_code(0);
    assert_eq!(count_at(&instances, "14.0.0"), 21);
    run_job(CRON_JOB).assert_code(3).assert_contains("halted");
    run(&["force-delete", &cache.id(), "--yes", "--even-if-live"]).assert_code(3).assert_contains("may not delete");
}

#[test]
fn a_job_that_is_told_to_stop_lets_its_run_finish_cleanly() {
    let world = world();
    let git = world.add(Kind::CODEY, "git");
    let _controller = world.controller_with(Behaviour::hang());
    ask_for(&world, "15.0.0");

    let mut job = in_image(&world, &["reconcile-job", "--yes"]).spawn();
    eventually("the canary is written", || version(&git) == "15.0.0");
    job.signal(Signal::TERM);
    job.wait().assert_code(130);
    assert!(world.run_json(&["history"]).json()["runs"][0]["finished"].is_string());
}

#[test]
fn the_image_reads_a_config_file_only_if_there_is_one() {
    let world = world();
    world.add(Kind::CODEY, "git");
    let dockerfile = repository_file("docs/deploy/Dockerfile");
    let variables = dockerfile.lines().filter_map(|line| line.strip_prefix("ENV ")).flat_map(str::split_whitespace);
    // The home folder stands in for the image's root.
    let variables = variables.map(|variable| variable.replace("=/", &format!("={}/", world.home().display())));
    let command: Vec<_> = variables.chain(["reconcile".into(), "check".into()]).collect();

    in_image(&world, &command).run().assert_code(0);
    let config = world.write("etc/reconcile/config.yaml", "defaults: {soak: 1m}");
    in_image(&world, &command).run().assert_code(0).assert_contains(&config);
}
