//! `force-delete`.

use std::time::{Duration, Instant};

use sandbox::{Behaviour, Controller, Fault, Instance, Kind, Object, Output, World, ZONE_A, ZONE_B};
use serde_json::json;

use crate::common::*;

pub const NOW: [&str; 3] = ["--yes", "--grace", "0"];

pub fn force(world: &World, instance: &Instance, more: &[&str]) -> Output {
    world.run(&[&["force-delete", &instance.id()], more].concat())
}

/// An instance that is being deleted while its broker is down, with any bindings that its kind has.
pub fn stuck(kind: Kind) -> (World, Instance, Vec<Object>, Controller) {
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
        let mut spec = db.at("/spec");
        spec.as_object_mut().unwrap().retain(|key, _| !key.starts_with("clusterService") || !key.ends_with("Ref"));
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
    assert!(!db.exists() && !proxy.writes().iter().any(|write| write.body.contains("finalizers")));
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

#[test]
fn a_webhook_that_is_down_is_named_with_the_way_out() {
    for kind in [Kind::POSTGRESQL, Kind::SERVICE_INSTANCE] {
        let (world, db, _, _controller) = stuck(kind);
        let live = world.add(Kind::WIDGET, "live");
        let webhook = world.validating_webhook(ZONE_A, |_| crash());
        for instance in [&db, &live] {
            let failed = force(&world, instance, &[&NOW[..], &["--even-if-live"]].concat()).assert_code(3);
            assert_says(&unwrapped(&failed), &["the webhook sandbox.example.com", "validatingwebhookconfigurations"]);
            assert!(instance.exists() && !failed.text().contains("keeps changing"));
        }
        drop(webhook);
        force(&world, &db, &NOW).assert_code(0);
    }
}

/// Makes a webhook drop the connection, as one does that panics.
pub fn crash() -> ! {
    std::panic::resume_unwind(Box::new(()))
}

pub fn unwrapped(output: &Output) -> String {
    output.text().split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn a_composite_is_known_by_its_shape_and_only_what_still_exists_is_left_running() {
    let world = world();
    let composed = world.add(Kind::REDIS, "cache");
    let refs = ["cache", "long-gone"]
        .map(|name| json!({"apiVersion": composed.kind.api_version(), "kind": composed.kind.name, "name": name}));
    let composite = world.instance(Kind::WIDGET, "xr").spec(json!({"crossplane": {"resourceRefs": refs}}));
    let composite = composite.merge(json!({"metadata": {"finalizers": ["composite.apiextensions.crossplane.io"]}}));
    let composite = composite.annotation("crossplane.io/paused", "true").create();
    let lookalike = world.instance(Kind::WIDGET, "plain").annotation("crossplane.io/paused", "true").create();
    world.portal.set_hardcoded("widget", json!({"spec.version": "2.0"}));
    diff(&world).assert_state("xr", "held").assert_state(&lookalike.name, "drifted");

    composite.delete();
    force(&world, &composite, &["--diff"]).assert_contains("unpausing").assert_lacks("--all-finalizers");
    let done =
        force(&world, &composite, &[&NOW[..], &["-o", "json"]].concat()).assert_code(0).assert_lacks("long-gone");
    assert_says(done.instance("xr")["left_to_clean_up"][0].as_str().unwrap(), &["composed VSHNRedis cache"]);
    assert!(!composite.exists() && composed.exists());
}

#[test]
fn a_claim_is_known_without_a_profile() {
    let world = world();
    let composite = world.add(Kind::GADGET, "composite");
    let reference = json!({"apiVersion": "example.com/v1", "kind": "Gadget", "name": composite.name});
    let claim = world.instance(Kind::WIDGET, "claim").spec(json!({"resourceRef": reference}));
    let claim = claim.merge(json!({"metadata": {"finalizers": ["finalizer.apiextensions.crossplane.io"]}})).create();
    claim.delete();
    force(&world, &claim, &["--diff"]).assert_contains(&format!("the composite Gadget {}", composite.name));
    composite.delete();
    force(&world, &claim, &NOW).assert_code(0).assert_lacks("the composite");
    assert!(!claim.exists());
}

#[test]
fn several_names_get_one_question_one_list_one_backup_and_one_run() {
    let world = world();
    let all = [(ZONE_A, "a"), (ZONE_B, "b")].map(|(zone, name)| {
        world.instance(Kind::SERVICE_INSTANCE, name).on(zone).spec(json!({"externalID": format!("id-{name}")})).create()
    });
    let controller = world.controller();
    controller.set(Behaviour::broker_down());
    all[0].delete();
    let ids = all.each_ref().map(Instance::id);
    let command = ["force-delete", &ids[0], &ids[1], &ids[0], "--grace", "0"];

    world.run(&[&command[..], &["--yes"]].concat()).assert_code(2).assert_contains(&format!("{} is live", ids[1]));
    world.run(&[&command[..], &["--yes", "--even-if-live", "no-such-instance"]].concat()).assert_code(2);
    let answer = |typed| {
        let mut terminal = world.command(&command).terminal();
        terminal.expect("id-a").expect("id-b").expect("To delete all 2 (1 LIVE)").send_line(typed);
        terminal.wait()
    };
    answer("a").assert_code(2);
    assert!(all.iter().all(|instance| instance.exists()) && runs(&world).is_empty());

    let done = unwrapped(&answer("delete 2").assert_code(0));
    let [_, left] = done.split("Left to clean up by hand").collect::<Vec<_>>()[..] else { panic!("{done}") };
    assert_says(left, &[&format!("{}: the service at the broker, with instance id id-b", ids[1]), "id-a"]);
    let [run] = &runs(&world)[..] else { panic!("not one run") };
    assert!(!all.iter().any(|instance| instance.exists()));

    drop(controller);
    let backup = world.state_dir().join(format!("backups/{run}.json"));
    for (instance, zone) in all.iter().zip([ZONE_A, ZONE_B]) {
        let selector = format!("reconcile/control-plane={zone}");
        assert!(done.contains(&selector) && !instance.exists());
        world.kubectl(zone, &["create", "-f", backup.to_str().unwrap(), "-l", &selector]).run().assert_code(0);
        assert!(instance.exists());
    }
}

#[test]
fn of_several_one_that_is_refused_stops_all_and_one_that_stays_stops_no_other() {
    let world = world();
    let held = world.instance(Kind::WIDGET, "held").merge(json!({"metadata": {"finalizers": ["example.com/backup"]}}));
    let (held, free) = (held.create(), world.add(Kind::WIDGET, "free"));
    let run = || world.run_json(&[&["force-delete", &held.id(), &free.id(), "--even-if-live"], &NOW[..]].concat());
    let webhook =
        world.validating_webhook(ZONE_A, |it| if it.name == "free" { Err("protected".into()) } else { Ok(()) });
    run().assert_code(3).assert_contains("protected");
    assert_eq!(held.at("/metadata/deletionTimestamp"), json!(null));

    drop(webhook);
    let done = run().assert_code(3);
    assert_eq!([&done.instance("held")["deleted"], &done.instance("free")["deleted"]], [false, true]);
    assert_eq!((done.instance("free")["reason"].clone(), free.exists()), (json!(null), false));
}

#[test]
fn the_grace_starts_anew_when_the_controller_finishes_another_of_the_instances() {
    let world = world();
    let [first, second] = ["first", "second"].map(|name| world.add(Kind::REDIS, name));
    let controller = world.controller();
    controller.set(Behaviour::succeed().after(Duration::from_secs(1)));
    controller.set_for("second", Behaviour::ignore());
    let start = Instant::now();
    world.run(&["force-delete", &first.id(), &second.id(), "--yes", "--even-if-live", "--grace", "4s"]).assert_code(0);
    assert!(start.elapsed() >= Duration::from_secs(5) && !second.exists());
}
