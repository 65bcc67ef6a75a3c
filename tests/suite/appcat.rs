//! Fifty AppCat claims, which stay Ready whatever their pods do, with no config file.

use std::time::{Duration, Instant};

use sandbox::{Behaviour, Controller, Instance, Kind, Output, World, ZONE_A, eventually};
use serde_json::json;

use crate::{common::*, fleets::*};

/// Under the portal's own role.
fn fifty_claims() -> (World, Vec<Instance>, Controller) {
    let world = world();
    let instances = fleet(&world, 50);
    let controller = world.controller();
    world.portal.set_credentials(ZONE_A, world.cluster(ZONE_A).portal_user().plain());
    (world, instances, controller)
}

/// Returns the last one. The pods get all the time that they need before the second.
fn five_cron_runs(world: &World, controller: &Controller, soak: &str) -> Output {
    let run = || world.run_json(&["--yes", "--soak", soak, "--timeout", "1s"]);
    for _ in 0..4 {
        let output = run();
        assert_ne!(output.code, 0, "{output}");
        controller.settle();
    }
    run()
}

#[test]
fn each_kind_of_bad_version_breaks_exactly_one_and_the_pod_is_named() {
    let (world, mut instances, controller) = fifty_claims();
    let faults = [
        ("15.0.0", Behaviour::fail(), "CrashLoopBackOff"),
        ("16.0.0", Behaviour::cannot_pull(), "ImagePullBackOff"),
        ("17.0.0", Behaviour::stay_pending(), "Unschedulable"),
        ("18.0.0", Behaviour::out_of_memory(Duration::from_millis(700)), "OOMKilled"),
    ];
    for (bad, behaviour, cause) in faults {
        controller.on_version(bad, behaviour);
        ask_for(&world, bad);

        let last = five_cron_runs(&world, &controller, "4s").assert_code(3);

        let [broken] = &controller.names_at_version(bad)[..] else { panic!("not exactly one has {bad}\n{last}") };
        assert_eq!([last.count("failed"), last.count("halted")], [1, 49], "{last}");
        assert_says(&reason(&last, broken), &["pod forgejo-", cause]);

        // The next fault gets fifty sound instances again.
        let broken = instances.remove(instances.iter().position(|instance| instance.name == *broken).unwrap());
        assert_eq!(broken.condition("Ready")["status"], "True");
        world.portal.remove(&broken);
        broken.delete();
        world.clear_state();
        instances.push(world.add(Kind::CODEY, &format!("spare-{}", &bad[..2])));
        controller.settle();
    }
}

#[test]
fn a_good_version_reaches_all_as_ready_beside_a_failed_backup() {
    let (world, instances, controller) = fifty_claims();
    ["git-0", "git-7"].iter().for_each(|name| controller.add_failed_backup(name));
    ask_for(&world, "15.0.0");

    let applied = world.run_json(&["--yes", "--soak", "300ms"]).assert_code(0);

    assert_eq!((count_with_health(&applied, "ready"), count_at(&instances, "15.0.0")), (50, 50), "{applied}");
    assert_eq!(diff(&world).assert_code(0).count("in_sync"), 50);
}

#[test]
fn a_version_that_restarts_nothing_does_not_go_on() {
    let (world, instances, controller) = fifty_claims();
    controller.on_version("15.0.0", Behaviour::restart_nothing());
    ask_for(&world, "15.0.0");

    let last = five_cron_runs(&world, &controller, "300ms").assert_code(1);

    assert_eq!((last.count("drifted"), count_at(&instances, "15.0.0")), (49, 1));
    assert_says(&reason(&last, "git-1"), &["nothing was restarted", "--allow-unverified"]);
}

#[test]
fn watching_fifty_takes_at_most_twenty_requests_a_second_and_a_routine_diff_reads_no_pods() {
    const WINDOW: Duration = Duration::from_secs(4);
    let (world, _, controller) = fifty_claims();
    let proxy = world.proxy(ZONE_A);
    assert_eq!(diff(&world).assert_code(0).count("in_sync"), 50);
    world.add(Kind::CODEY, "canary");
    controller.settle();
    world.portal.set_hardcoded("codey", json!({"spec.parameters.service.disableRegistration": true}));
    assert_eq!(diff(&world).assert_code(1).count("drifted"), 51);
    assert!(!proxy.requests().iter().any(|request| request.path.contains("/pods")));

    apply(&world, &["--instance", "canary"]).assert_code(0);
    let cluster = world.cluster(ZONE_A);
    for (user, may_watch) in [(cluster.portal_user(), false), (cluster.credentials(), true)] {
        world.portal.set_credentials(ZONE_A, proxy.credentials().with_token(&user.token).plain());
        let earlier = proxy.requests().len();
        let running = world.command(&["--yes", "--waves", "1,100%", "--soak", "10m"]).spawn();
        match may_watch {
            false => eventually("all are written", || controller.sightings().len() == 52),
            true => running.expect("which an earlier run changed"),
        }
        // Each is read once as its watch begins.
        std::thread::sleep(Duration::from_secs(1));

        let began = Instant::now();
        std::thread::sleep(WINDOW);
        let requests = proxy.requests().split_off(earlier);
        let sent = requests.iter().filter(|request| (began..began + WINDOW).contains(&request.received)).count();

        println!("may watch: {may_watch}; {sent} requests in {WINDOW:?}");
        assert!((1..=20 * WINDOW.as_secs() as usize).contains(&sent), "{sent} requests in {WINDOW:?}");
        assert_eq!(requests.iter().any(|request| request.is_watch() && request.status == Some(200)), may_watch);
        running.kill();
    }
}

#[test]
fn a_pod_that_breaks_after_its_instance_has_passed_stops_the_rollout_until_it_is_well() {
    let world = world();
    let instances = fleet(&world, 4);
    let controller = world.controller();
    world.portal.set_credentials(ZONE_A, world.cluster(ZONE_A).portal_user().plain());
    controller.set_for("git-1", Behaviour::hang());
    ask_for(&world, "15.0.0");
    let running = world.command(&["--yes", "--soak", "100ms"]).spawn();
    eventually("the second wave is written", || version(&instances[1]) == "15.0.0");

    controller.break_down("git-0");
    running.expect("had passed and is no longer healthy");
    controller.heal("git-1");
    running.expect(&format!("{}  ready", instances[1].id()));
    assert_says(&reason(&diff(&world).assert_state("git-2", "busy"), "git-2"), &["git-0", "CrashLoopBackOff"]);
    assert_eq!(count_at(&instances, "15.0.0"), 2);

    controller.heal("git-0");
    running.wait().assert_code(0).assert_contains("4 applied");
}
