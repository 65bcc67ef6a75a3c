//! reconcile beside kubectl and the API server's own floor.

use std::{net::SocketAddr, time::Duration};

use sandbox::{Database, Kind, TcpProxy, ZONE_A};

use crate::{
    fleet::{Fleet, version_patch},
    measure::{heading, median_of_each, medians, megabytes, run, samples, seconds},
};

const ROUNDS: usize = 7;
const COLUMNS: [&str; 7] = ["Work", "reconcile", "kubectl", "Faster", "In the worst round", "Floor", "Of floor"];

/// Each sample is the time of reconcile, of kubectl and of the floor.
fn row(work: &str, samples: &[[f64; 3]]) {
    let [ours, kubectl, floor] = median_of_each(samples);
    let worst = samples.iter().map(|[ours, kubectl, _]| kubectl / ours).fold(f64::MAX, f64::min);
    let (faster, of_floor) = (kubectl / ours, ours / floor);
    println!("| {work} | {ours:.3} s | {kubectl:.3} s | {faster:.1}x | {worst:.1}x | {floor:.3} s | {of_floor:.2}x |");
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

fn one_instance(fleet: &Fleet, address: SocketAddr, database_url: &str) -> Vec<[f64; 3]> {
    let (one, cluster) = (&fleet.instances[fleet.instances.len() / 2], fleet.world.cluster(ZONE_A));
    samples(21, || {
        let ours = run(fleet.world.command(&["--diff", "--instance", &one.id(), "--database-url", database_url]), 0);
        let kubectl = run(fleet.kubectl("diff", &format!("manifests/{}.json", one.name)), 0);
        [ours, kubectl, seconds(|| cluster.reconnected(address).send_raw("GET", [one.path()], None))]
    })
}

pub fn loopback() {
    compare("Loopback", Duration::ZERO);
}

pub fn distant() {
    compare("20 ms round trip", Duration::from_millis(20));
}

fn compare(title: &str, round_trip: Duration) {
    let fleet = Fleet::new(Database::Postgres, 1000);
    let (portal, direct) = (&fleet.world.portal, fleet.world.cluster(ZONE_A).address());
    let line_to = |server| (!round_trip.is_zero()).then(|| TcpProxy::with_round_trip(server, round_trip));
    let (line, database_line) = (line_to(direct), line_to(portal.postgres_address()));
    let address = line.as_ref().map_or(direct, TcpProxy::address);
    fleet.route(address);
    fleet.write_manifests();

    heading(title, &COLUMNS);
    row("One instance", &one_instance(&fleet, address, portal.url()));
    if let Some(line) = &database_line {
        row("One instance, PostgreSQL as far away", &one_instance(&fleet, address, &portal.url_via(line.address())));
    }
    row("`--diff`, 1,000 in sync", &samples(ROUNDS, || diff(&fleet, address, None)));
    for (work, step) in [("`--diff`, 5% drifted", 20), ("`--diff`, all drifted", 1)] {
        fleet.set_live(step, 13);
        row(work, &samples(ROUNDS, || diff(&fleet, address, Some(step))));
    }
    row("`--yes --no-wait`, SQLite store", &samples(3, || apply(&fleet, address)));
    fleet.world.share_store();
    row("`--yes --no-wait`, PostgreSQL store", &samples(3, || apply(&fleet, address)));
}

pub fn large() {
    let fleet = Fleet::new(Database::Postgres, 10_000);
    let (world, cluster) = (&fleet.world, fleet.world.cluster(ZONE_A));
    fleet.route(cluster.address());
    fleet.write_manifests();
    heading("Loopback, 10,000 instances", &COLUMNS);
    row("One instance", &one_instance(&fleet, cluster.address(), world.portal.url()));
    row("`--diff`, in sync", &samples(3, || diff(&fleet, cluster.address(), None)));
    let [ours, kubectl] = [world.command(&["--diff"]), fleet.kubectl("diff", "manifests")].map(megabytes);
    println!("\nPeak memory of `--diff`: {ours:.0} MB; of kubectl: {kubectl:.0} MB");
}

pub fn status() {
    let fleet = Fleet::new(Database::Postgres, 10_000);
    fleet.add_pods();
    let (world, cluster) = (&fleet.world, fleet.world.cluster(ZONE_A));
    let lists =
        || cluster.reconnected(cluster.address()).send_raw("GET", [Kind::FORGEJO.path(""), Kind::POD.path("")], None);
    let [ours, floor] = medians(5, || [run(world.command(&["status"]), 0), seconds(lists)]);
    heading("`status` of 10,000 with their pods", &["reconcile", "Two raw lists at once", "Ratio", "Peak memory"]);
    println!("| {ours:.2} s | {floor:.2} s | {:.2}x | {:.0} MB |", ours / floor, megabytes(world.command(&["status"])));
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
