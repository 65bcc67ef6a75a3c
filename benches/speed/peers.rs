//! reconcile beside kubectl and the API server's own floor.

use std::{net::SocketAddr, time::Duration};

use sandbox::{Database, Kind, TcpProxy, ZONE_A};

use crate::{
    fleet::{Fleet, version_patch},
    measure::{heading, medians, megabytes, run, seconds},
};

const ROUNDS: usize = 5;

fn row(work: &str, [ours, kubectl, floor]: [f64; 3]) {
    println!(
        "| {work} | {ours:.3} s | {kubectl:.3} s | {:.1}x | {floor:.3} s | {:.2}x |",
        kubectl / ours,
        ours / floor
    );
}

/// One raw list, then a raw patch with each of these queries for every `step`th instance.
fn floor(fleet: &Fleet, address: SocketAddr, step: usize, queries: &[&str]) -> f64 {
    let api = fleet.world.cluster(ZONE_A).reconnected(address);
    seconds(|| {
        api.send_raw("GET", [Kind::FORGEJO.path("")], None);
        for query in queries {
            let paths = fleet.instances.iter().step_by(step).map(|instance| format!("{}{query}", instance.path()));
            api.send_raw("PATCH", paths, Some(&version_patch(fleet.major())));
        }
    })
}

fn diff(fleet: &Fleet, address: SocketAddr, drifted_step: Option<usize>) -> [f64; 3] {
    let code = drifted_step.is_some().into();
    let queries: &[_] = if drifted_step.is_some() { &["?dryRun=All"] } else { &[] };
    let ours = run(fleet.world.command(&["--diff"]), code);
    [ours, run(fleet.kubectl("diff", "manifests"), code), floor(fleet, address, drifted_step.unwrap_or(1), queries)]
}

fn apply(fleet: &Fleet, address: SocketAddr) -> [f64; 3] {
    let next_version = || fleet.ask_for(fleet.major() + 1);
    next_version();
    let ours = run(fleet.world.command(&["--yes", "--no-wait"]), 0);
    next_version();
    fleet.write_manifests();
    let kubectl = run(fleet.kubectl("diff", "manifests"), 1) + run(fleet.kubectl("apply", "manifests"), 0);
    next_version();
    [ours, kubectl, floor(fleet, address, 1, &["?dryRun=All", ""])]
}

pub fn compare() {
    let columns = ["Work", "reconcile", "kubectl", "Faster", "Floor", "Of floor"];
    for (title, round_trip) in [("Loopback", 0), ("20 ms round trip", 20)] {
        let fleet = Fleet::new(Database::Postgres, 1000);
        let direct = fleet.world.cluster(ZONE_A).address();
        let line = (round_trip > 0).then(|| TcpProxy::with_round_trip(direct, Duration::from_millis(round_trip)));
        let address = line.as_ref().map_or(direct, TcpProxy::address);
        fleet.route(address);
        fleet.write_manifests();

        heading(title, &columns);
        row("`--diff`, 1,000 in sync", medians(ROUNDS, || diff(&fleet, address, None)));
        for (work, step) in [("`--diff`, 1,000 with 5% drifted", 20), ("`--diff`, 1,000 all drifted", 1)] {
            fleet.set_live(step, 13);
            row(work, medians(ROUNDS, || diff(&fleet, address, Some(step))));
        }
        row("`--yes --no-wait`, 1,000 all drifted", medians(3, || apply(&fleet, address)));
    }

    let fleet = Fleet::new(Database::Postgres, 10_000);
    let cluster = fleet.world.cluster(ZONE_A);
    fleet.route(cluster.address());
    fleet.write_manifests();
    heading("Loopback, 10,000 instances", &columns);
    row("`--diff`, in sync", medians(3, || diff(&fleet, cluster.address(), None)));
    let one = &fleet.instances[5000];
    let figures = medians(21, || {
        let ours = run(fleet.world.command(&["--diff", "--instance", &one.id()]), 0);
        let kubectl = run(fleet.kubectl("diff", &format!("manifests/{}.json", one.name)), 0);
        [ours, kubectl, seconds(|| cluster.reconnected(cluster.address()).send_raw("GET", [one.path()], None))]
    });
    row("`--diff --instance X`", figures);
    let [ours, kubectl] = [fleet.world.command(&["--diff"]), fleet.kubectl("diff", "manifests")].map(megabytes);
    println!("\nPeak memory of `--diff`: {ours:.0} MB; of kubectl: {kubectl:.0} MB");
}

pub fn scale() {
    heading("`--diff`, in sync", &["Instances", "reconcile", "One raw list", "Peak memory"]);
    let mut fleet = Fleet::new(Database::Postgres, 100);
    let address = fleet.world.cluster(ZONE_A).address();
    for size in [10_000, 100_000] {
        fleet.grow_to(size);
        let [ours, list] = medians(3, || [run(fleet.world.command(&["--diff"]), 0), floor(&fleet, address, 1, &[])]);
        println!("| {size} | {ours:.2} s | {list:.2} s | {:.0} MB |", megabytes(fleet.world.command(&["--diff"])));
    }
}
