//! `--diff` on fleets of other shapes.

use sandbox::{Database, Kind, World, ZONE_A, eventually};
use serde_json::json;

use crate::{
    fleet::empty_world,
    measure::{heading, medians, megabytes, run},
};

type Shape = (&'static str, fn(&World), i32);

const SHAPES: [Shape; 6] = [
    ("40 control planes of 50, on one API server", many_control_planes, 0),
    ("2,000 namespaces of 1", many_namespaces, 0),
    ("40 kinds of 50", many_kinds, 0),
    ("300 objects of 200 KB", large_objects, 0),
    ("2,000 with every change different", different_changes, 1),
    ("1,000 on service-catalog, with a Secret each", secrets, 0),
];

pub fn time() {
    heading("`--diff` on other shapes", &["Fleet", "reconcile", "Peak memory"]);
    for (shape, populate, code) in SHAPES {
        let world = empty_world(Database::Sqlite);
        populate(&world);
        let [took] = medians(3, || [run(world.command(&["--diff"]), code)]);
        println!("| {shape} | {took:.2} s | {:.0} MB |", megabytes(world.command(&["--diff"])));
    }
}

fn many_control_planes(world: &World) {
    for zone in (0..40).map(|number| format!("zone-{number}")) {
        world.add_control_plane(&zone, &world.cluster(ZONE_A));
        world.instance(Kind::FORGEJO, "git").on(&zone).organization(&zone).create_many(50);
    }
}

fn many_namespaces(world: &World) {
    for number in 0..2000 {
        world.instance(Kind::FORGEJO, "git").organization(&format!("org-{number}")).create();
    }
}

fn many_kinds(world: &World) {
    let cluster = world.cluster(ZONE_A);
    let spec = cluster.object(Kind::CRD, "", "widgets.example.com").at("/spec");
    for number in 0..40 {
        let kind = Kind { group: format!("group-{number}.example.com").leak(), ..Kind::WIDGET };
        let mut definition = json!({"metadata": {"name": format!("widgets.{}", kind.group)}, "spec": spec});
        definition["spec"]["group"] = json!(kind.group);
        cluster.create(Kind::CRD, "", definition);
        eventually("the kind is served", || cluster.request("GET", &kind.path(""), None).0 == 200);
        world.instance(kind, "w").create_many(50);
    }
}

fn large_objects(world: &World) {
    let settings: serde_json::Map<_, _> =
        (0..2000).map(|key| (format!("key-{key}"), json!(format!("{key:090}")))).collect();
    world.instance(Kind::WIDGET, "w").spec(json!({"settings": settings})).create_many(300);
    world.portal.set_hardcoded("widget", json!({"spec.version": "1.0"}));
}

fn different_changes(world: &World) {
    world.instance(Kind::FORGEJO, "git").create_many(2000);
    world.write_config(
        "annotations:\n  items: {items: [{name: '{{ row.name }}', replicas: '{{ live.spec.parameters.instances }}'}]}",
    );
}

fn secrets(world: &World) {
    for name in (0..1000).map(|number| format!("db-{number}")) {
        world.set_secret(ZONE_A, &name, "json", &json!({"password": name}).to_string());
        let spec = json!({"parametersFrom": [{"secretKeyRef": {"name": name, "key": "json"}}]});
        world.instance(Kind::SERVICE_INSTANCE, &name).spec(spec).create();
    }
    drop(world.controller());
}
