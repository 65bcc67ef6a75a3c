//! Starts two control planes and a SQLite portal with a dozen instances, and runs the real
//! `reconcile` on them.

use std::{
    io::{IsTerminal, stdin, stdout},
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use sandbox::{Behaviour, Cluster, Controller, Database, Kind, Plan, World, ZONE_A, ZONE_B};
use serde_json::json;

const VERSION: &str = "spec.parameters.service.majorVersion";
const TOUR: &str = "
This shell points at the demo. Things to try:

  reconcile status
  reconcile history
  reconcile rollback --allow-downgrade
  reconcile force-delete old-wiki
  kubectl --context zone-a get codeyinstances -A

The portal is a SQLite file, $PORTAL. The pods of codey 16.0.0 crash-loop,
while their instance stays Ready. To see the canary stop that version:

  sqlite3 $PORTAL \"UPDATE core_controlplanecrd SET hardcoded_parameters =
    replace(hardcoded_parameters, '15.0.0', '16.0.0')\"
  reconcile --service codey
  kubectl --context zone-a get pods -A

Leave the shell to stop the servers.
";

fn main() {
    let binary = build_product();
    println!("Starting etcd and two Kubernetes control planes...");
    let [a, b] = Cluster::private();
    let world = World::with_clusters(&binary, Database::Sqlite, &[(ZONE_A, a), (ZONE_B, b)]);
    let controller = populate(&world);
    world.write_config(
        "# Real defaults are minutes; the demo's instances are quick.\ndefaults:\n  soak: 2s\n  timeout: 10s\n",
    );

    if stdin().is_terminal() && stdout().is_terminal() {
        explore(&world, &binary);
    } else {
        show(&world, &["--diff"], 1);
        show(&world, &["--yes"], 0);
        show(&world, &["--diff"], 0);
        println!("\nThe portal now asks for codey 16.0.0, whose pods crash-loop while their instance stays Ready.");
        world.portal.set_hardcoded("codey", json!({VERSION: "16.0.0"}));
        show(&world, &["--service", "codey", "--yes"], 3);
        assert_eq!(controller.names_at_version("16.0.0").len(), 1, "the bad version got past its canary");
    }
}

fn show(world: &World, arguments: &[&str], expected: i32) {
    let line = format!("reconcile {}", arguments.join(" "));
    println!("\n$ {line}");
    let status = world.command(arguments).into_command().status().expect("reconcile runs");
    assert_eq!(status.code(), Some(expected), "{line} gave an unexpected exit code");
}

/// Cargo does not build a package's binary for its examples.
fn build_product() -> PathBuf {
    let folder = std::env::current_exe().unwrap().ancestors().nth(2).unwrap().to_owned();
    let mut cargo = Command::new(env!("CARGO"));
    // With the example, so that dependencies get the features that they were just built with.
    cargo.args(["build", "--quiet", "--bin", "reconcile", "--example", "demo"]).current_dir(env!("CARGO_MANIFEST_DIR"));
    cargo.args(folder.ends_with("release").then_some("--release"));
    // Build scripts watch these, and would run again.
    for (name, _) in
        std::env::vars().filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
    {
        cargo.env_remove(name);
    }
    assert!(cargo.status().expect("cargo runs").success(), "reconcile does not build");
    folder.join("reconcile")
}

fn populate(world: &World) -> Controller {
    let codey = [
        (ZONE_A, "acme", "git"),
        (ZONE_A, "bern", "code"),
        (ZONE_A, "helvetia", "forge"),
        (ZONE_B, "acme", "mirror"),
        (ZONE_B, "lumen", "git"),
        (ZONE_B, "nordwind", "src"),
    ];
    for (zone, organization, name) in codey {
        world.instance(Kind::CODEY, name).on(zone).organization(organization).create();
    }
    let frozen = world.instance(Kind::CODEY, "ci").organization("bern");
    frozen.annotation("reconcile/hold", "release freeze until Monday").create();
    world.portal.set_hardcoded("codey", json!({VERSION: "15.0.0"}));

    let standard = Plan::named("standard-4").limits("2", "4Gi");
    let size = |cpu, memory| json!({"size": {"cpu": cpu, "memory": memory}});
    world.instance(Kind::POSTGRESQL, "orders").plan(standard).parameters(size("1", "2Gi")).create();
    // The same amounts, spelt differently: no drift.
    world.instance(Kind::POSTGRESQL, "crm").on(ZONE_B).plan(standard).parameters(size("2000m", "4096Mi")).create();
    world
        .instance(Kind::POSTGRESQL, "metrics")
        .organization("lumen")
        .plan(standard)
        .parameters(size("2", "4Gi"))
        .create();
    world.instance(Kind::REDIS, "sessions").on(ZONE_B).organization("bern").create();
    let billed = world.instance(Kind::REDIS, "cache").organization("tessin");
    billed.annotation("billing.servala.com/salesOrderID", "S01207").create();
    world.portal.set_sales_order("tessin", "S01342");

    let doomed = world.instance(Kind::FORGEJO, "old-wiki").on(ZONE_B).organization("nordwind");
    let doomed = doomed.spec(json!({"resourceRef": {"apiVersion": "vshn.appcat.vshn.io/v1", "kind": "XVSHNForgejo", "name": "old-wiki-7c4xq"}})).create();

    let controller = world.controller();
    controller.set(Behaviour::succeed().after(Duration::from_secs(1)));
    controller.on_version("16.0.0", Behaviour::fail());
    controller.set_for("old-wiki", Behaviour::broker_down());
    doomed.delete();
    controller
}

fn explore(world: &World, binary: &Path) {
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    let tools = [binary, &sandbox::kubectl()].map(|program| program.parent().unwrap().to_owned());
    let path = std::env::join_paths(tools.into_iter().chain(std::env::split_paths(&inherited))).unwrap();
    let kubeconfig = world.write_kubeconfig(&world.kubeconfig());
    let run = |mut command: Command| {
        command.envs(world.environment()).env("PATH", &path).env("KUBECONFIG", &kubeconfig).current_dir(world.home());
        command.env("PORTAL", world.portal.url().trim_start_matches("sqlite:")).env("PS1", "demo$ ");
        command.status().expect("the command runs");
    };
    println!("\n$ reconcile");
    run(Command::new(binary));
    println!("{TOUR}");
    // Not the user's own shell, whose start-up files could point it back at production.
    let mut shell = Command::new("bash");
    shell.args(["--norc", "-i"]);
    run(shell);
}
