//! One fault at a time, between the product and its real servers.

use std::time::Duration;

use sandbox::{Behaviour, Database, Fault, FaultProxy, Instance, Kind, TcpProxy, World, ZONE_A, ZONE_B};
use serde_json::json;

use crate::{common::*, fleets::*};

fn proxied(count: usize) -> (World, Vec<Instance>, FaultProxy) {
    let world = world();
    let instances = fleet(&world, count);
    ask_for(&world, "15.0.0");
    let proxy = world.proxy(ZONE_A);
    (world, instances, proxy)
}

fn passing_faults() -> [Fault; 7] {
    [
        Fault::Reset,
        Fault::CutShort,
        Fault::Silence,
        Fault::status(500),
        Fault::status(503),
        Fault::html(502),
        Fault::html(200),
    ]
}

#[test]
fn a_read_or_a_dry_run_that_fails_once_is_retried() {
    let (world, _, proxy) = proxied(10);
    for fault in passing_faults() {
        let mut seen = std::collections::HashSet::new();
        proxy.set_rule(move |request| if seen.insert(request.path.clone()) { fault.clone() } else { Fault::Pass });
        assert_eq!(world.run_json(&["--diff", "--request-timeout", "1s"]).assert_code(1).count("drifted"), 10);
    }
}

#[test]
fn a_429_is_waited_out_and_endless_ones_end() {
    let (world, _, proxy) = proxied(1);
    proxy.once(|request| request.is_write(), || Fault::too_many_requests(1));
    apply(&world, &[]).assert_code(0);
    let writes = proxy.writes();
    assert!(writes[1].received - writes[0].received >= Duration::from_secs(1));

    for retry_after in [0, 1, u32::MAX] {
        proxy.set_rule(move |_| Fault::too_many_requests(retry_after));
        world.run(&["--diff", "--request-timeout", "1s"]).assert_code(3).assert_contains("429");
    }
}

#[test]
fn a_410_between_pages_lists_again_and_doubles_nothing() {
    let world = world();
    fleet(&world, 505);
    let proxy = world.proxy(ZONE_A);
    proxy.once(|request| request.query("continue").is_some(), || Fault::status(410));
    assert_eq!(diff(&world).assert_code(0).json()["summary"], json!({"in_sync": 505}));
    assert_eq!(proxy.requests().iter().filter(|request| request.is_list()).count(), 4);

    proxy.set_rule(|request| if request.query("continue").is_some() { Fault::status(410) } else { Fault::Pass });
    assert_eq!(diff(&world).assert_code(0).json()["summary"], json!({"in_sync": 505}));
}

#[test]
fn one_silent_control_plane_of_five_costs_a_few_requests_and_one_line() {
    let (world, _, silent) = proxied(200);
    world.instance(Kind::WIDGET, "w").create_many(5);
    for zone in ["c", "d", "e"] {
        world.add_control_plane(zone, &world.cluster(ZONE_B));
    }
    for zone in [ZONE_B, "c", "d", "e"] {
        world.instance(Kind::CODEY, zone).on(zone).create();
    }
    ask_for(&world, "15.0.0");
    silent.set_rule(|_| Fault::Silence);

    let log = world.run(&["--yes", "--allow-unverified", "--request-timeout", "2s"]).assert_code(3).stdout;

    assert_says(&log, &["4 applied · 205 unknown", "205 instances on zone-a", "no answer within 2s"]);
    assert_eq!(log.lines().filter(|line| line.starts_with("unknown")).count(), 1);
    assert!(silent.requests().len() <= 6);
}

#[test]
fn a_webhook_that_hangs_costs_a_few_timeouts_and_spares_other_kinds() {
    let (world, _, proxy) = proxied(200);
    widget(&world, json!({}), json!({"spec.version": "2.0"}));
    proxy.set_rule(|request| {
        if request.method == "PATCH" && request.path.contains("codey") { Fault::Silence } else { Fault::Pass }
    });
    let applied = apply(&world, &["--request-timeout", "1s"]).assert_code(3).assert_state("w", "applied");
    assert_eq!(applied.count("unknown"), 200);
    assert!(proxy.requests().len() < 200);
}

#[test]
fn a_gateways_page_is_never_missing_or_in_sync() {
    let (world, _, proxy) = proxied(10);
    for code in [404, 403, 302] {
        for spares_discovery in [false, true] {
            proxy.set_rule(move |request| {
                if spares_discovery && !request.path.contains("codeyinstances") {
                    Fault::Pass
                } else {
                    Fault::html(code)
                }
            });
            assert_eq!(diff(&world).assert_code(3).assert_contains("gateway").count("unknown"), 10);
        }
    }
}

#[test]
fn a_401_midway_stops_that_control_plane_and_the_next_run_resumes() {
    let (world, instances, proxy) = proxied(40);
    world.instance(Kind::CODEY, "elsewhere").on(ZONE_B).create();
    ask_for(&world, "15.0.0");
    let mut writes = 0;
    proxy.set_rule(move |request| {
        writes += usize::from(request.is_write());
        if writes > 3 { Fault::status(401) } else { Fault::Pass }
    });

    let applied =
        apply(&world, &["--no-wait", "--concurrency", "2"]).assert_code(3).assert_state("elsewhere", "applied");
    assert_eq!((applied.count("unknown"), count_at(&instances, "15.0.0")), (37, 3));
    assert_says(&reason(&applied, "git-39"), &["401", "expired"]);
    assert!(proxy.writes().len() <= 5);

    proxy.heal();
    assert_eq!(apply(&world, &[]).assert_code(0).count("applied"), 37);
}

#[test]
fn a_write_that_landed_without_a_reply_is_found_and_not_sent_again() {
    for fault in [Fault::DropReply, Fault::CutShort] {
        let (world, instances, proxy) = proxied(1);
        proxy.once(|request| request.is_write(), move || fault);
        apply(&world, &[]).assert_code(0).assert_state("git-0", "applied");
        assert_eq!(
            (proxy.writes().into_iter().filter(writes_spec).count(), version(&instances[0])),
            (1, "15.0.0".into())
        );
    }
}

#[test]
fn writes_that_all_fail_at_once_are_looked_for_and_then_sent_again() {
    let (world, instances, proxy) = proxied(40);
    let mut failed = std::collections::HashSet::new();
    proxy.set_rule(move |request| {
        if request.is_write() && failed.insert(request.path.clone()) { Fault::status(503) } else { Fault::Pass }
    });
    apply(&world, &["--no-wait"]).assert_code(0);
    assert_eq!(count_at(&instances, "15.0.0"), 40);

    let requests = proxy.requests();
    let on_one = requests.iter().filter(|request| request.path.contains("/git-39") && !request.is_dry_run());
    assert_eq!(on_one.map(|request| request.method.as_str()).collect::<Vec<_>>(), ["PATCH", "GET", "PATCH"]);
}

#[test]
fn a_write_whose_result_cannot_be_learnt_is_unknown_halts_its_followers_and_can_be_undone() {
    let (world, instances, proxy) = proxied(1);
    let follower = world.instance(Kind::CODEY, "follower").on(ZONE_B).create();
    ask_for(&world, "15.0.0");
    let mut is_down = false;
    proxy.set_rule(move |request| match is_down {
        true => Fault::Reset,
        false if request.is_write() => {
            is_down = true;
            Fault::DropReply
        }
        false => Fault::Pass,
    });
    let applied = apply(&world, &["--request-timeout", "1s"]).assert_code(3).assert_state("git-0", "unknown");
    assert_eq!([version(&instances[0]), version(&follower)], ["15.0.0", "14.0.0"]);

    proxy.heal();
    roll_back(&world, &run_id(&applied), &["--allow-downgrade"]).assert_code(0);
    assert_eq!(version(&instances[0]), "14.0.0");
}

#[test]
fn a_rollout_outlasts_a_restart_of_the_api_server() {
    let world = world();
    let (instances, _controller) = widgets(&world, 2, Behaviour::succeed());
    let line = TcpProxy::start(world.cluster(ZONE_A).address());
    world.portal.set_credentials(ZONE_A, world.cluster(ZONE_A).credentials().via(line.address()).plain());

    let running = start_canary(&world, &["--soak", "1s"]);
    line.cut();
    std::thread::sleep(Duration::from_secs(4));
    line.heal();
    running.wait().assert_code(0);
    assert_eq!(count_at(&instances, "2.0"), 2);
}

#[test]
fn a_database_that_drops_out_is_retried_and_a_silent_one_is_given_up() {
    let world = World::on(BINARY, Database::Postgres);
    fleet(&world, 1);
    let line = TcpProxy::start(world.portal.postgres_address());
    let url = world.portal.url_via(line.address());
    line.silence();
    world
        .run(&["--diff", "--database-url", &url, "--request-timeout", "300ms"])
        .assert_code(2)
        .assert_contains("no answer");

    let before = line.connections();
    let running = world.command(&["--diff", "--database-url", &url]).spawn();
    sandbox::eventually("it has connected", || line.connections() > before);
    line.cut();
    line.heal();
    running.wait().assert_code(0);
}

#[test]
fn an_answer_past_the_size_limit_is_refused() {
    let (world, _, proxy) = proxied(1);
    proxy.set_rule(|_| Fault::Respond { status: 200, headers: Vec::new(), body: " ".repeat(129 << 20) });
    world.run(&["--diff"]).assert_code(3).assert_contains("limit of 128 MiB");
}
