//! Reading pods and composites from real API servers.

use std::time::{Duration, Instant};

use reconcile::{
    config::Config,
    health::{self, Signals},
    model::Health,
    plan::LiveInstance,
};
use sandbox::{Cluster, Fault, FaultProxy, Kind, World, ZONE_A, ZONE_B};
use serde_json::{Value, json};

use super::{ONCE, PACED, Reader, instance, live};
use crate::common::{assert_says, fleet, world};

const BY_LABEL: &str =
    "kinds: {Widget: {pods: {namespace: '{{ row.namespace }}', selector: 'tier=db,app={{ row.name }}'}}}";

fn counts(signals: &[Signals]) -> Vec<Option<usize>> {
    signals.iter().map(|signals| signals.pods.as_ref().map(Vec::len)).collect()
}

/// The paths of the requests for a resource, without their queries.
fn asked(proxy: &FaultProxy, plural: &str) -> Vec<String> {
    let paths = proxy.requests().into_iter().map(|request| request.path.split('?').next().unwrap().to_owned());
    paths.filter(|path| path.contains(&format!("/{plural}"))).collect()
}

/// Claims that are not on the server, each with a namespace of its own and a composite's name.
fn claims(world: &World, count: usize) -> Vec<LiveInstance> {
    let claim = |name: String| {
        json!({
            "apiVersion": "codey.io/v1", "kind": "CodeyInstance", "metadata": {"name": name, "uid": name},
            "spec": {"resourceRef": {"apiVersion": "codey.io/v1", "kind": "XCodeyInstance", "name": name}},
            "status": {"instanceNamespace": name, "conditions": [{"type": "Ready", "status": "True"}]},
        })
    };
    (0..count).map(|number| instance(&claim(world.namespace_of(&format!("n{number}"))), &[])).collect()
}

fn add_pod(cluster: &Cluster, namespace: &str, labels: Value) {
    let spec = json!({"containers": [{"name": "a", "image": "a"}]});
    cluster.create(Kind::POD, namespace, json!({"metadata": {"generateName": "pod-", "labels": labels}, "spec": spec}));
}

/// Makes the server seem to have so many pods, whatever other tests have added.
fn with_remaining(remaining: usize) -> impl FnMut(&sandbox::Request) -> Fault + Send {
    move |request| match request.path.starts_with("/api/v1/pods") {
        true => Fault::rewrite(move |page| {
            page["metadata"] = json!({"continue": "more", "remainingItemCount": remaining});
        }),
        false => Fault::Pass,
    }
}

#[test]
fn the_portals_role_sees_the_pods_of_a_few_instances_by_namespace() {
    let world = world();
    let instances = fleet(&world, 3);
    let controller = world.controller();
    controller.add_failed_backup("git-0");
    controller.break_down("git-1");
    let proxy = world.proxy(ZONE_A);
    let reader = Reader::built_in(world.cluster(ZONE_A).portal_user().via(proxy.address()), Kind::CODEY);

    let instances = live(&instances);
    let signals = reader.read(&instances, ONCE);

    let verdict = |place: usize| health::current(reader.profile(), &instances[place].live, &signals[place]);
    assert_eq!([verdict(0), verdict(2)], [const { Health::Healthy { confirmed: false } }; 2]);
    assert_says(verdict(1).describe(), &["pod forgejo-", "CrashLoopBackOff, 1 restart"]);
    assert_eq!(counts(&signals), [Some(1); 3]);
    assert_eq!(asked(&proxy, "pods").len(), 3);
}

#[test]
fn many_namespaces_are_read_in_one_list_unless_the_cluster_has_far_more_pods() {
    let world = world();
    // More than a page, and few enough pods of other tests beside them.
    let (cluster, instances) = (world.cluster(ZONE_B), claims(&world, 200));
    for (place, pods) in [(0, 1), (199, 110)] {
        cluster.create(Kind::NAMESPACE, "", json!({"metadata": {"name": instances[place].live.name()}}));
        (0..pods).for_each(|_| add_pod(&cluster, instances[place].live.name(), json!({})));
    }
    let proxy = world.proxy(ZONE_B);
    let reader = Reader::built_in(proxy.credentials(), Kind::CODEY);

    let found = counts(&reader.read(&instances, ONCE));
    assert_eq!([found[0], found[1], found[199]], [Some(1), Some(0), Some(110)]);
    let listed = asked(&proxy, "pods");
    assert!((2..5).contains(&listed.len()) && listed.iter().all(|path| path == "/api/v1/pods"), "{listed:?}");

    proxy.set_rule(with_remaining(100_000));
    let reader = Reader::built_in(proxy.credentials(), Kind::CODEY);
    for _ in 0..2 {
        assert_eq!(counts(&reader.read(&instances[194..], ONCE))[4..], [Some(0), Some(110)]);
    }
    let again = asked(&proxy, "pods").split_off(listed.len());
    assert_eq!(again.iter().filter(|path| *path == "/api/v1/pods").count(), 1, "{again:?}");
}

#[test]
fn instances_that_share_a_namespace_get_the_pods_of_their_selectors() {
    let world = world();
    let widgets = live(&world.instance(Kind::WIDGET, "w").create_many(3));
    for (app, tier) in [("w-0", "db"), ("w-1", "db"), ("w-1", "db"), ("w-1", "web"), ("other", "db")] {
        add_pod(&world.cluster(ZONE_A), &world.namespace(), json!({"app": app, "tier": tier}));
    }
    let proxy = world.proxy(ZONE_A);
    let reader = Reader::new(proxy.credentials(), Kind::WIDGET, Config::parse(BY_LABEL).unwrap());

    assert_eq!(counts(&reader.read(&widgets, ONCE)), [Some(1), Some(2), Some(0)]);
    assert_eq!(counts(&reader.read(&widgets[1..2], ONCE)), [Some(2)]);
    assert_eq!(asked(&proxy, "pods").len(), 2);
    assert!(proxy.requests().last().unwrap().query("labelSelector").is_some());
}

#[test]
fn no_permission_is_no_signal_and_is_not_asked_again() {
    let world = world();
    let proxy = world.proxy(ZONE_A);
    let role = json!([{"apiGroups": ["codey.io"], "resources": ["codeyinstances"], "verbs": ["get"]}]);
    let reader = Reader::built_in(world.cluster(ZONE_A).user_with_rules(role).via(proxy.address()), Kind::CODEY);
    let instances = claims(&world, 100);

    for _ in 0..2 {
        let signals = reader.read(&instances, ONCE);
        assert!(signals.iter().all(|signals| signals.pods.is_none() && signals.composite.is_none()));
        assert_eq!((asked(&proxy, "pods").len(), asked(&proxy, "xcodeyinstances").len()), (17, 2));
    }
}

#[test]
fn a_role_for_one_namespace_sees_that_one() {
    let world = world();
    let (proxy, instances) = (world.proxy(ZONE_A), claims(&world, 6));
    let allowed = format!("/api/v1/namespaces/{}/pods", instances[3].live.name());
    proxy.set_rule(move |request| match request.path.contains("/pods") && !request.path.starts_with(&allowed) {
        true => Fault::status(403),
        false => Fault::Pass,
    });
    let reader = Reader::built_in(proxy.credentials(), Kind::CODEY);
    for requests in [7, 8] {
        assert_eq!(counts(&reader.read(&instances, ONCE)), [None, None, None, Some(0), None, None]);
        assert_eq!(asked(&proxy, "pods").len(), requests);
    }
}

#[test]
fn a_failure_to_read_is_out_of_sight_until_it_has_passed() {
    let world = world();
    let (proxy, instances) = (world.proxy(ZONE_A), claims(&world, 1));
    let reader = Reader::built_in(proxy.credentials(), Kind::CODEY);
    for code in [500, 403] {
        assert_eq!(counts(&reader.read(&instances, ONCE)), [Some(0)]);
        proxy.set_rule(move |request| if request.path.contains("/pods") { Fault::status(code) } else { Fault::Pass });
        let failure = reader.runtime.block_on(reader.reading(&instances, ONCE)).remove(0).err().unwrap();
        assert_says(&failure.message, &["cannot read pods"]);
        proxy.heal();
    }
    assert_eq!(counts(&reader.read(&instances, ONCE)), [Some(0)]);
}

#[test]
fn a_broken_composition_shows_on_the_composite() {
    let world = world();
    let (cluster, instances) = (world.cluster(ZONE_A), claims(&world, 6));
    for (place, synced) in [(0, "True"), (1, "False")] {
        let composite =
            cluster.create(Kind::CODEY_COMPOSITE, "", json!({"metadata": {"name": instances[place].live.name()}}));
        let conditions =
            json!([{"type": "Synced", "status": synced, "message": "no chart"}, {"type": "Ready", "status": "True"}]);
        composite.patch_status(json!({"conditions": conditions}));
    }
    let proxy = world.proxy(ZONE_A);
    let reader = Reader::built_in(proxy.credentials(), Kind::CODEY);

    // Three by name, then all in one list.
    for (count, requests) in [(3, 3), (6, 4)] {
        let signals = reader.read(&instances[..count], ONCE);
        let verdict = |place: usize| health::current(reader.profile(), &instances[place].live, &signals[place]);
        assert_eq!([verdict(0), verdict(2)], [const { Health::NoSignal }; 2]);
        assert_says(verdict(1).describe(), &["composite", "Synced=False", "no chart"]);
        assert_eq!(asked(&proxy, "xcodeyinstances").len(), requests);
    }
}

#[test]
fn paced_calls_together_send_at_most_eight_requests_a_second() {
    let world = world();
    let (proxy, instances) = (world.proxy(ZONE_A), claims(&world, 6));
    let reader = Reader::built_in(proxy.credentials(), Kind::CODEY);
    let (before, started) = (proxy.requests().len(), Instant::now());

    let calls = instances.chunks(2).map(|some| reader.reading(some, PACED));
    reader.runtime.block_on(futures::future::join_all(calls));

    let sent = proxy.requests().len() - before;
    assert_eq!(sent, 12);
    assert!(started.elapsed() >= Duration::from_millis(125) * (sent as u32 - 1));
}
