//! `force-delete`.

use std::time::Duration;

use sandbox::{Behaviour, Controller, Fault, Instance, Kind, Object, Output, World, ZONE_A, ZONE_B};
use serde_json::json;

use crate::common::*;

const NOW: [&str; 3] = ["--yes", "--grace", "0"];

fn force(world: &World, instance: &Instance, more: &[&str]) -> Output {
    world.run(&[&["force-delete", &instance.id()], more].concat())
}

/// An instance that is being deleted while its broker is down, with any bindings that its kind has.
fn stuck(kind: Kind) -> (World, Instance, Vec<Object>, Controller) {
    let world = world();
    let mut instance = world.instance(kind, "db").annotation("kept", "yes");
    if kind == Kind::POSTGRESQL {
        instance =
            instance.spec(json!({"resourceRef": {"apiVersion": "v1", "kind": "XVSHNPostgreSQL", "name": "db-7c4xq"}}));
    }
    let instance = instance.create();
    let bindings =
        ["web", "worker"].iter().filter(|_| kind != Kind::POSTGRESQL).map(|name| instance.add_binding(name)).collect();
    let controller = world.controller();
    controller.set(Behaviour::broker_down());
    instance.delete();
    controller.settle();
    (world, instance, bindings, controller)
}

#[test]
fn on_each_platform_it_removes_the_instance_and_its_bindings_and_the_copy_restores() {
    for kind in [Kind::POSTGRESQL, Kind::SERVICE_INSTANCE, Kind::CF_SERVICE_INSTANCE] {
        let (world, db, bindings, controller) = stuck(kind);
        let neighbour = (kind != Kind::POSTGRESQL).then(|| world.add(kind, "other").add_binding("unrelated"));
        let spec = db.at("/spec");
        force(&world, &db, &["--diff"]).assert_code(0).assert_contains("being deleted since");
        assert!(db.exists() && runs(&world).is_empty());

        let result = force(&world, &db, &[&NOW[..], &["-o", "json"]].concat()).assert_code(0).json();

        assert!(!db.exists() && !bindings.iter().any(Object::exists) && neighbour.iter().all(Object::exists));
        assert_eq!(result["instances"][0]["left_to_clean_up"].as_array().unwrap().len(), 2, "{result}");
        assert_says(&world.run(&["history"]).stdout, &["force-delete", &format!("{} deleted", 1 + bindings.len())]);
        world
            .run(&["rollback", result["run"].as_str().unwrap(), "--diff"])
            .assert_code(2)
            .assert_contains("kubectl create -f");

        drop(controller);
        world.kubectl(ZONE_A, &["create", "-f", result["backup"].as_str().unwrap()]).run().assert_code(0);
        assert_eq!((db.at("/spec"), db.at("/metadata/annotations")), (spec, json!({"kept": "yes"})));
        assert!(bindings.iter().all(Object::exists));
    }
}

#[test]
fn it_names_the_composite_and_the_pause_before_asking() {
    let (world, db, _, _controller) = stuck(Kind::POSTGRESQL);
    db.annotate("crossplane.io/paused", "true");
    let mut terminal = world.command(&["force-delete", &db.id(), "--grace", "0"]).terminal();
    terminal.expect("unpausing").expect("XVSHNPostgreSQL db-7c4xq").expect("type its name").send_line("db");
    terminal.wait().assert_code(0).assert_contains("its row in the portal");
    assert!(!db.exists());
}

#[test]
fn bindings_are_listed_and_go_first() {
    let (world, db, _, _controller) = stuck(Kind::SERVICE_INSTANCE);
    let proxy = world.proxy(ZONE_A);
    force(&world, &db, &NOW).assert_code(0).assert_contains("  ServiceBinding web\n  ServiceBinding worker\n");
    let on_instance: Vec<_> = proxy.writes().iter().map(|write| write.path.contains("/serviceinstances/")).collect();
    assert_eq!(on_instance, [false, false, false, false, true]);
}

#[test]
fn korifi_gets_its_own_purge_before_any_finalizer_is_removed() {
    for is_controller_up in [true, false] {
        let (world, db, _, controller) = stuck(Kind::CF_SERVICE_INSTANCE);
        let _controller = is_controller_up.then_some(controller);
        let proxy = world.proxy(ZONE_A);
        force(&world, &db, &NOW).assert_code(0);
        let patches: Vec<_> = proxy.writes().into_iter().filter(|write| write.method == "PATCH").collect();
        assert!(patches[0].body.contains("deprovision-without-broker"));
        assert_eq!(patches.iter().any(|patch| patch.body.contains("finalizers")), !is_controller_up);
    }
}

#[test]
fn a_controller_that_is_still_deprovisioning_is_waited_for_and_no_force_is_used() {
    let world = world();
    let db = world.add(Kind::SERVICE_INSTANCE, "db");
    let controller = world.controller();
    controller.set(Behaviour::succeed().after(Duration::from_secs(3)));
    let proxy = world.proxy(ZONE_A);

    force(&world, &db, &["--yes"]).assert_code(2).assert_contains("--even-if-live");
    let done = force(&world, &db, &["--yes", "--even-if-live", "--grace", "1s"]).assert_code(0).stdout;
    assert_eq!(proxy.writes().iter().map(|write| write.method.as_str()).collect::<Vec<_>>(), ["DELETE"]);
    assert!(done.ends_with("Left to clean up by hand\n  its row in the portal\n"), "{done}");
}

#[test]
fn other_finalizers_need_their_flag_and_a_row_is_not_needed() {
    let world = world();
    for kind in [Kind::GADGET, Kind::REDIS] {
        let orphan =
            world.instance(kind, "orphan").merge(json!({"metadata": {"finalizers": ["example.com/backup"]}})).create();
        world.write_config("kinds: {Gadget: {}}");
        world.portal.remove(&orphan);
        orphan.delete();
        force(&world, &orphan, &NOW)
            .assert_code(3)
            .assert_contains("still held by example.com/backup")
            .assert_lacks("deleted  ");
        world
            .run(&[&["force-delete", &orphan.name, "--all-finalizers"], &NOW[..]].concat())
            .assert_code(0)
            .assert_lacks("its row");
        assert!(!orphan.exists());
    }
}

#[test]
fn a_mistyped_name_no_terminal_a_glob_or_an_ambiguous_name_deletes_nothing() {
    let world = world();
    let twins = [ZONE_A, ZONE_B].map(|zone| world.instance(Kind::WIDGET, "only-here").on(zone).create());
    for typed in ["only-her", "y", ""] {
        let mut terminal = world.command(&["force-delete", &twins[0].id()]).terminal();
        terminal.expect("LIVE").expect("type its name").send_line(typed);
        terminal.wait().assert_code(2);
    }
    force(&world, &twins[0], &[]).assert_code(2).assert_contains("no terminal");
    let by_name = |name| world.run(&["force-delete", name, "--yes", "--even-if-live"]).assert_code(2);
    by_name("only-*").assert_contains("exactly one");
    by_name("only-here").assert_contains(&twins[0].id()).assert_contains(&twins[1].id());
    // The one that is meant may be the one whose row is gone.
    world.portal.remove(&twins[1]);
    by_name("only-here").assert_contains("ambiguous");
    assert!(twins.iter().all(|twin| twin.exists()) && runs(&world).is_empty());
}

#[test]
fn deletion_protection_is_never_worked_around() {
    let world = world();
    let db = world.add(Kind::POSTGRESQL, "db");
    let _controller = world.controller();
    let _webhook = world.validating_webhook(ZONE_A, |admission| {
        let is_protected = admission.old_object["spec"]["parameters"]["security"]["deletionProtection"] == true;
        if admission.operation == "DELETE" && is_protected { Err("deletion protection is on".into()) } else { Ok(()) }
    });
    let untouched = db.get();
    let flags = ["--yes", "--even-if-live", "--all-finalizers"];
    let refused = force(&world, &db, &flags).assert_code(3).assert_contains("deletion protection is on");
    assert_eq!(db.get(), untouched);

    let advice = refused.stderr.lines().find_map(|line| line.trim().strip_prefix("kubectl ")).unwrap();
    world
        .kubectl(ZONE_A, &advice.split(' ').map(|word| word.trim_matches('\'')).collect::<Vec<_>>())
        .run()
        .assert_code(0);
    force(&world, &db, &flags).assert_code(0);
}

#[test]
fn a_proxys_404_is_not_taken_for_gone() {
    let (world, db, _, _controller) = stuck(Kind::POSTGRESQL);
    let proxy = world.proxy(ZONE_A);
    let mut reads = 0;
    for honest_reads in 0..6 {
        proxy.set_rule(move |request| {
            reads += usize::from(request.path.contains("/vshnpostgresqls/db"));
            if reads > honest_reads || request.is_write() { Fault::html(404) } else { Fault::Pass }
        });
        force(&world, &db, &NOW).assert_code(3).assert_contains("404 page").assert_lacks("deleted  ");
    }
    assert!(db.exists());
}

#[test]
fn a_replacement_of_the_same_name_is_left_alone() {
    let (world, db, _, controller) = stuck(Kind::POSTGRESQL);
    drop(controller);
    let mut terminal = world.command(&["force-delete", &db.id(), "--grace", "0"]).terminal();
    terminal.expect("type its name");
    db.recreate();
    terminal.send_line("db");
    terminal.wait().assert_code(3).assert_contains("replaced");

    let (proxy, replaced) = (world.proxy(ZONE_A), db.clone());
    proxy.once(
        |request| request.is_write(),
        move || {
            replaced.recreate();
            Fault::Pass
        },
    );
    force(&world, &db, &["--yes", "--even-if-live"]).assert_code(3).assert_contains("replaced");
    assert_eq!(db.at("/metadata/deletionTimestamp"), json!(null));
}
