//! Ways to log in to a control plane, and roles that allow little.

use std::{os::unix::fs::PermissionsExt, time::Duration};

use sandbox::{Behaviour, Kind, World, ZONE_A, client_certificate_user};
use serde_json::{Value, json};

use crate::common::*;

#[test]
fn encrypted_credentials_open_with_the_right_key_and_a_wrong_one_is_named() {
    on_both_databases(|world| {
        world.add(Kind::CODEY, "git");
        world.portal.set_credentials(ZONE_A, world.cluster(ZONE_A).credentials().encrypted("old-secret", "salt"));
        let with_key =
            |key| world.command(&["--diff"]).env("RECONCILE_SECRET_KEY", key).env("RECONCILE_SALT_KEY", "salt").run();

        world.run(&["--diff"]).assert_code(3).assert_contains("encrypted").assert_contains("RECONCILE_SECRET_KEY");
        with_key("new-secret").assert_code(3).assert_contains("key is wrong").assert_lacks("new-secret");
        with_key("old-secret").assert_code(0);

        world.write_config("encryption:\n  secret_keys: [new-secret, old-secret]\n  salt_keys: salt\n");
        diff(&world).assert_code(0);
    });
}

pub fn world_with_context() -> World {
    let world = world();
    world.add(Kind::CODEY, "git");
    world.portal.sql("UPDATE core_controlplane SET api_credentials = NULL");
    world.write_config("control_planes:\n  zone-a:\n    context: zone-a\n");
    world
}

fn diff_as(world: &World, user: Value) -> sandbox::Output {
    let mut kubeconfig = world.kubeconfig();
    kubeconfig["users"][0]["user"] = user;
    world.run(&["--diff", "--request-timeout", "5s", "--kubeconfig", &world.write_kubeconfig(&kubeconfig)])
}

pub fn plugin(world: &World, script: &str) -> Value {
    let path = world.write("plugin.sh", script);
    std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o700)).unwrap();
    json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": [path], "interactiveMode": "IfAvailable"}})
}

#[test]
fn a_context_logs_in_with_a_certificate_a_token_file_or_an_exec_plugin() {
    let world = world_with_context();
    let token = world.cluster(ZONE_A).credentials().token;
    diff_as(&world, client_certificate_user()).assert_code(0);

    world.write("token", format!("{token}\n"));
    diff_as(&world, json!({"tokenFile": "token"})).assert_code(0);

    let credential =
        json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": token}});
    diff_as(&world, plugin(&world, &format!("echo \"$KUBERNETES_EXEC_INFO\" > info.json; echo '{credential}'")))
        .assert_code(0);
    assert_says(&std::fs::read_to_string(world.home().join("info.json")).unwrap(), &[r#""interactive":false"#]);
}

#[test]
fn a_broken_plugin_or_kubeconfig_is_named_without_its_token() {
    let world = world_with_context();
    for script in ["echo hunter22; echo hunter22 >&2; exit 1", "echo 'token: [hunter22'"] {
        diff_as(&world, plugin(&world, script)).assert_code(3).assert_contains("exec plugin").assert_lacks("hunter22");
    }
    let broken = world.write("broken", "users:\n- name: a\n  user: {token: hunter22 ]\n");
    world
        .run(&["--diff", "--kubeconfig", &broken])
        .assert_code(3)
        .assert_contains("not a valid kubeconfig")
        .assert_lacks("hunter22");
}

#[test]
fn a_context_goes_through_its_proxy() {
    let world = world_with_context();
    let proxy = sandbox::ConnectProxy::start(world.cluster(ZONE_A).address());
    let mut kubeconfig = world.kubeconfig();
    kubeconfig["clusters"][0]["cluster"]["proxy-url"] = json!(format!("http://{}", proxy.address()));
    world.run(&["--diff", "--kubeconfig", &world.write_kubeconfig(&kubeconfig)]).assert_code(0);
    assert!(proxy.tunnels() > 0);
}

#[test]
fn no_context_is_ever_guessed() {
    let world = world_with_context();
    let kubeconfig = world.write_kubeconfig(&world.kubeconfig());
    let run = || world.command(&["--diff"]).env("KUBECONFIG", format!("/absent:{kubeconfig}")).run();
    run().assert_code(0);

    world.write_config("");
    run().assert_code(3).assert_contains("control_planes.zone-a.context");
    world.write_config("control_planes:\n  zone-a:\n    context: zone_a\n");
    run().assert_code(3).assert_contains("there is no context zone_a");
    world.write_config("control_planes:\n  zone_a:\n    context: zone-a\n");
    run().assert_code(2).assert_contains("zone_a matches nothing");
}

#[test]
fn a_whole_run_works_without_list_and_watch() {
    let world = world();
    let instances = fleet(&world, 12);
    let controller = world.controller();
    controller.set(Behaviour::succeed().after(Duration::from_millis(200)));
    let user = world.cluster(ZONE_A).user_with_verbs(&["get", "create", "patch", "delete"]);
    world.portal.set_credentials(ZONE_A, user.encrypted("secret", "salt"));
    world.write_config("encryption: {secret_keys: secret, salt_keys: salt}");
    ask_for(&world, "15.0.0");

    let checked = world.run(&["check"]).assert_code(0).stdout;
    assert_says(&checked, &["may not list codeyinstances", "slower", "may not watch codeyinstances", "polls"]);
    let applied = apply(&world, &[]).assert_code(0);
    assert_eq!((applied.count("applied"), count_at(&instances, "15.0.0")), (12, 12));
    world
        .run(&["status"])
        .assert_code(0)
        .assert_contains("12 in sync")
        .assert_contains("unmanaged objects may be missing");

    // Without pods, nothing shows that this version crashes.
    controller.on_version("16.0.0", Behaviour::fail());
    ask_for(&world, "16.0.0");
    assert_eq!(apply_impatiently(&world, &[]).assert_code(1).count("drifted"), 11);
}

#[test]
fn read_only_credentials_give_a_diff_that_says_it_is_not_validated() {
    let world = world();
    fleet(&world, 1);
    ask_for(&world, "15.0.0");
    world.portal.set_credentials(ZONE_A, world.cluster(ZONE_A).user_with_verbs(&["get", "list"]).plain());

    world.run(&["--diff"]).assert_code(3).assert_contains("may not patch").assert_contains("--no-dry-run");
    world.run(&["--diff", "--no-dry-run"]).assert_code(1).assert_contains("not validated");
    assert_eq!(world.run_json(&["--diff", "--no-dry-run"]).json()["validated"], false);
}
