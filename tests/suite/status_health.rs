//! Health in `status`, in summaries and in the metrics.

use sandbox::{Fault, Instance, Kind, Output, World, ZONE_A};
use serde_json::{Value, json};

use crate::{
    common::*,
    cron::{metrics, value},
};

fn status(world: &World, more: &[&str]) -> Output {
    world.run_json(&[&["status", "--service", "codey"], more].concat())
}

fn not_ready(message: &str) -> Value {
    json!({"conditions": [{"type": "Ready", "status": "False", "reason": "Down", "message": message}]})
}

#[test]
fn crashing_pods_are_not_hidden_behind_in_sync() {
    let world = world();
    fleet(&world, 6);
    let controller = world.controller();
    controller.break_down("git-1");
    controller.break_down("git-4");
    let proxy = world.proxy(ZONE_A);

    let shown = status(&world, &[]).assert_code(0).assert_state("git-1", "in_sync");
    let service = shown.json()["services"][0].take();
    assert_eq!([&service["health"], &service["unhealthy"]], [&json!({"ready": 4, "not_ready": 2}), &json!(2)]);
    let pod = controller.pods("git-1")[0]["metadata"]["name"].as_str().unwrap().to_owned();
    assert_says(shown.instance("git-1")["health_reason"].as_str().unwrap(), &[&pod, "CrashLoopBackOff"]);

    let text = world.run(&["status", "--service", "codey", "--quiet"]).stdout;
    assert!(text.starts_with("SERVICE"), "{text}");
    assert_says(&text, &["2 unhealthy, 4 ready", "unhealthy  2 instances", "6 in sync (2 unhealthy)"]);
    assert_eq!(status(&world, &["--attention"]).json()["summary"], json!({"in_sync": 2}));
    let file = metrics(&world, &["status", "--service", "codey"], 0);
    let series = r#"reconcile_instances_by_health{control_plane="zone-a",service="codey",health="not_ready"}"#;
    assert_eq!(value(&file, series), "2");

    let one = world.run(&["status", "git-1"]).stdout;
    assert_says(&one, &["health not_ready", "unhealthy: pod", "Pods", &format!("{pod}  CrashLoopBackOff")]);
    assert_eq!(world.run_json(&["status", "git-0"]).instance("git-0")["pods"][0]["ready"], true);

    let before = proxy.requests().len();
    world.run(&["--diff"]).assert_code(0).assert_lacks("unhealthy");
    assert!(proxy.requests()[before..].iter().all(|request| !request.path.contains("/pods")));
}

#[test]
fn pods_that_cannot_be_read_are_unknown_and_forbidden_ones_are_no_signal() {
    let world = world();
    fleet(&world, 1);
    let _controller = world.controller();
    let proxy = world.proxy(ZONE_A);
    let answer_for_pods = |code| {
        proxy.set_rule(move |request| if request.path.contains("/pods") { Fault::status(code) } else { Fault::Pass });
    };
    answer_for_pods(403);
    assert_eq!(status(&world, &[]).assert_code(0).json()["services"][0]["health"], json!({"unverified": 1}));
    answer_for_pods(400);
    let shown = status(&world, &[]).assert_code(3).assert_contains("health is unknown: cannot read pods");
    assert_eq!(shown.json()["services"][0]["health"], json!({"unknown": 1}));
    assert_eq!(world.run_json(&["status", "git-0"]).assert_code(3).instance("git-0")["health"], Value::Null);
}

fn add_pod(world: &World, instance: &Instance, status: Value) {
    let pod = json!({
        "metadata": {"name": format!("{}-0", instance.name), "labels": {"app": instance.name, "tier": "db"}},
        "spec": {"containers": [{"name": "db", "image": "db:1"}]},
    });
    world.cluster(ZONE_A).create(Kind::POD, &instance.namespace, pod).patch_status(status);
}

#[test]
fn one_list_serves_all_instances_by_their_labels_and_a_pods_message_is_redacted() {
    let cluster = sandbox::Cluster::private::<1>()[0].clone();
    let world = World::with_clusters(BINARY, sandbox::Database::Sqlite, &[(ZONE_A, cluster.clone())]);
    let organizations = ["a", "b", "c", "d", "e", "f"];
    let spec = json!({"settings": {"password": "tangerine-77"}});
    let mut instances = Vec::new();
    for name in organizations {
        instances.extend(world.instance(Kind::WIDGET, name).organization(name).spec(spec.clone()).create_many(2));
        let account = json!({"metadata": {"name": "default"}});
        cluster.create(Kind::SERVICE_ACCOUNT, &world.namespace_of(name), account);
    }
    let waiting = json!({"waiting": {"reason": "CreateContainerConfigError", "message": "bad value tangerine-77"}});
    let container =
        json!({"name": "db", "image": "db:1", "imageID": "", "ready": false, "restartCount": 0, "state": waiting});
    add_pod(&world, &instances[0], json!({"phase": "Pending", "containerStatuses": [container]}));
    for instance in &instances[1..11] {
        add_pod(&world, instance, json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}));
    }
    let pods = r#"{namespace: "{{ live.metadata.namespace }}", selector: "app={{ live.metadata.name }}"}"#;
    world.write_config(format!("kinds: {{Widget: {{pods: {pods}, probe: {{command: [touch, probed]}}}}}}"));
    let proxy = world.proxy(ZONE_A);

    let shown = world.run_json(&["status"]).assert_contains("bad value ***").assert_lacks("tangerine");
    assert_eq!(shown.json()["services"][0]["health"], json!({"not_ready": 1, "ready": 10, "unverified": 1}));
    assert_eq!(proxy.requests().iter().filter(|request| request.path.contains("/pods")).count(), 1);
    assert!(!world.home().join("probed").exists());

    world
        .run(&["status", "a-0"])
        .assert_contains("Probe  passed")
        .assert_contains("bad value ***")
        .assert_lacks("tangerine");
    assert!(world.home().join("probed").exists());
}

#[test]
fn a_diff_says_what_the_status_shows_and_groups_the_same_trouble() {
    let world = world();
    for (name, time) in
        [("db", "2027-01-02T03:04:05Z"), ("shop", "2027-01-03T10:00:00Z"), ("wiki", "2027-01-03T11:30:00Z")]
    {
        let message = format!("volume data-{name}-0 is full since {time}");
        world.instance(Kind::CODEY, name).organization(name).status(not_ready(&message)).create();
    }
    world.instance(Kind::CODEY, "other").status(not_ready("certificate has expired")).create();
    world.add(Kind::CODEY, "fine");

    let text = world.run(&["--diff"]).assert_code(0).stdout;
    assert_says(&text, &["unhealthy  3 instances", "data-db-0 is full", "has expired", "5 in sync (4 unhealthy)"]);
    let shown = diff(&world);
    assert_eq!(
        [&shown.instance("db")["health"], &shown.instance("fine")["health"]],
        [&json!("not_ready"), &Value::Null]
    );
}

#[test]
fn what_matters_in_a_large_fleet_fits_one_screen() {
    let world = world();
    fleet(&world, 30);
    for number in 0..15 {
        let message = format!("error E{number}: {}", "and so on ".repeat(20));
        world.instance(Kind::CODEY, &format!("sick-{number}")).status(not_ready(&message)).create();
    }
    world.instance(Kind::CODEY, "lost").missing().create();
    ask_for(&world, "15.0.0");

    let screen = world.command(&["status", "--service", "codey"]).terminal().wait().assert_code(3).text();
    let screen = &screen[screen.find("SERVICE").unwrap()..];
    assert!(screen.lines().count() <= 23, "{screen}");
    assert!(screen.lines().all(|line| line.trim_end().chars().count() <= 80), "{screen}");
    assert_says(
        screen,
        &["14.0.0 (45)", "15 unhealthy", "/lost", "error E0", "more problems", "drifted  45 instances"],
    );

    let attention = world.run(&["status", "--service", "codey", "--attention"]);
    attention.assert_contains("error E14").assert_contains("hint: reconcile never creates").assert_lacks("/git-");
    assert_eq!(status(&world, &["--attention", "--max-changes", "20"]).count("drifted"), 45);
    world.run(&["status", "--service", "codey", "--expand"]).assert_contains("/git-29 ");
}

#[test]
fn a_stuck_object_without_a_row_is_stuck() {
    let world = world();
    world.add(Kind::CODEY, "git");
    let [old, recent] = ["old", "recent"].map(|name| {
        let instance = world.instance(Kind::CODEY, name).merge(json!({"metadata": {"finalizers": ["a.b/c"]}})).create();
        world.portal.remove(&instance);
        instance.delete();
        instance
    });
    // The server sets this time itself, and lets nobody change it.
    let proxy = world.proxy(ZONE_A);
    proxy.set_rule(|_| {
        Fault::rewrite(|list| {
            let items = list.get_mut("items").and_then(Value::as_array_mut).into_iter().flatten();
            for item in items.filter(|item| item["metadata"]["name"] == "old") {
                item["metadata"]["deletionTimestamp"] = json!("2020-01-01T00:00:00Z");
            }
        })
    });
    let shown = world.run_json(&["status", "-n", &world.namespace()]).assert_code(3);
    let shown = shown.assert_state(&old.name, "stuck").assert_state(&recent.name, "unmanaged");
    assert_says(&reason(&shown, "old"), &[&format!("reconcile force-delete {}", old.id())]);
}
