//! Notifications, from the real binary to a webhook on loopback.

use sandbox::{Behaviour, Chat, ConnectProxy, Fault, Kind, Output, World, ZONE_A, ZONE_B, eventually};
use serde_json::json;

use crate::{common::*, notify_rules::assert_heard};

fn cron(world: &World, chat: &Chat, more: &[&str]) -> Output {
    chat.hears(world.command(&[&["--yes", "--verbose"], &PATIENT[..], more].concat())).run().assert_lacks(Chat::KEY)
}

/// Moves the first sight of each trouble into the past.
fn let_time_pass(world: &World) {
    let earlier = r#"regexp_replace(body, '"since":"[^"]*"', '"since":"' || to_char(
        now() AT TIME ZONE 'UTC' - interval '1 hour', 'YYYY-MM-DD"T"HH24:MI:SS"Z"') || '"', 'g')"#;
    world.store_sql(&format!("UPDATE reconcile.memos SET body = {earlier}"));
}

fn revision(world: &World) -> Vec<Vec<Option<String>>> {
    world.store_sql("SELECT CAST(revision AS text) FROM reconcile.portals")
}

#[test]
fn the_start_is_heard_while_the_canary_soaks_and_the_end_after_the_last_instance() {
    on_both_stores(|world| {
        let (chat, _) = (world.chat(), fleet(&world, 2));
        ask_for(&world, "15.0.0");
        for command in [&["--diff"][..], &["status"], &["check"]] {
            chat.hears(world.command(command)).run().assert_lacks(Chat::KEY);
        }
        assert_eq!(chat.requests(), 0);

        let mut running = chat.hears(world.command(&["--yes", "--soak", "1h"])).env("SUDO_USER", "alice").spawn();
        eventually("the start is heard", || chat.requests() > 0);
        running.signal(sandbox::Signal::INT);
        running.wait().assert_code(130);
        let started = chat.take();
        assert_heard(&started, &["`codey`: `alice@"]);
        assert_says(&started[0], &["has started a rollout", "majorVersion: \"15.0.0\"` to 2 instances."]);

        cron(&world, &chat, &[]).assert_code(0);
        cron(&world, &chat, &[]).assert_code(0);
        assert_heard(&chat.take(), &["`codey`: the rollout has finished."]);
    });
}

#[test]
fn a_failure_to_deliver_stops_nothing_shows_no_url_and_is_made_good_by_the_next_run() {
    let world = world();
    let (chat, instances) = (world.chat(), fleet(&world, 2));
    ask_for(&world, "15.0.0");
    chat.answer(Some(500));
    cron(&world, &chat, &[]).assert_code(0).assert_contains("answers 500");
    assert_eq!((count_at(&instances, "15.0.0"), chat.requests()), (2, 1));

    chat.answer(Some(307));
    cron(&world, &chat, &[]).assert_code(0).assert_contains("no redirect");
    assert_eq!(chat.requests(), 2);
    let untrusting = world.command(&["--yes"]).env("RECONCILE_NOTIFY_URL", chat.url());
    untrusting.run().assert_code(0).assert_contains("not delivered").assert_lacks(&chat.address().to_string());
    chat.answer(None);
    cron(&world, &chat, &["--request-timeout", "3s"]).assert_code(0).assert_contains("not delivered");

    chat.answer(Some(200));
    cron(&world, &chat, &[]).assert_code(0).assert_lacks("not delivered");
    cron(&world, &chat, &[]).assert_code(0);
    assert_heard(&chat.take(), &["has started", "has finished"]);
}

#[test]
fn the_url_comes_from_the_file_or_the_environment_and_goes_through_a_proxy_and_to_no_probe() {
    let world = world();
    let (chat, _) = (world.chat(), widget(&world, json!({}), json!({"spec.version": "2.0"})));
    world.run(&["check"]).assert_contains("no URL is set");
    let probe = json!({"Widget": {"probe": {"command": ["sh", "-c", "env >> seen"]}}});
    world.write_config(json!({"notify": {"url": format!("{}\n", chat.url())}, "kinds": probe}).to_string());
    world.run(&["check"]).assert_contains("a URL is set").assert_lacks(Chat::KEY);

    let proxy = ConnectProxy::start(chat.address());
    let command = || chat.hears(world.command(&["--yes", "--soak", "100ms"]));
    let proxied =
        command().env_remove("RECONCILE_NOTIFY_URL").env("HTTPS_PROXY", format!("http://{}", proxy.address()));
    proxied.run().assert_code(0);
    assert_eq!((chat.take().len(), proxy.tunnels()), (2, 2));

    world.portal.set_hardcoded("widget", json!({"spec.version": "3.0"}));
    command().env("CHAT_HOOK", chat.url()).run().assert_code(0);
    let seen = std::fs::read_to_string(world.home().join("seen")).unwrap();
    assert!(seen.contains("SSL_CERT_FILE") && !seen.contains(Chat::KEY), "{seen}");

    for bad in ["chat.example.com/hooks/KEY", "ftp://127.0.0.1/KEY", "https://a:KEY@127.0.0.1/", "https://a b/KEY"] {
        let with = |arguments: &[&str]| {
            world
                .command(arguments)
                .env("RECONCILE_NOTIFY_URL", bad.replace("KEY", Chat::KEY))
                .run()
                .assert_lacks(Chat::KEY)
        };
        with(&["check"]).assert_code(2).assert_contains("the URL for notifications");
        with(&["--yes"]).assert_code(0).assert_contains("the URL for notifications");
    }
}

#[test]
fn a_change_over_the_limit_and_an_unverified_canary_need_a_person_and_no_secret_is_told() {
    let world = world();
    let chat = world.chat();
    world.instance(Kind::WIDGET, "w").create_many(3);
    world.portal.set_hardcoded("widget", json!({"spec.password": "hunter22hunter22", "spec.version": "<!here>"}));
    let run = |more: &[&str]| chat.hears(world.command(&[&["--yes"], more].concat())).run().assert_code(1);
    run(&["--max-changes", "2"]);
    run(&["--max-changes", "2"]);
    assert_heard(&chat.take(), &["needs a person to review it"]);

    run(&[]);
    run(&[]);
    let heard = chat.take();
    assert_heard(&heard, &["password: \"***\"`, `spec.version: \"‹!here›\"`", "needs a person to check its canary"]);
    assert!(!heard.concat().contains("hunter22"));
}

#[test]
fn jobs_that_run_side_by_side_say_each_thing_once() {
    let world = world();
    world.share_store();
    let chat = world.chat();
    for plane in [ZONE_A, ZONE_B] {
        world.instance(Kind::CODEY, "git").on(plane).create_many(2);
    }
    let controller = world.controller();
    controller.on_version("15.0.0", Behaviour::fail());
    controller.settle();
    ask_for(&world, "15.0.0");
    for _ in 0..2 {
        let job = |plane| chat.hears(world.command(&[&["--yes", "--control-plane", plane], &IMPATIENT[..]].concat()));
        for running in [ZONE_A, ZONE_B].map(|plane| job(plane).spawn()) {
            running.wait().assert_code(3);
        }
    }
    assert_heard(&chat.take(), &["has started", "has halted"]);
}

#[test]
fn everyday_noise_says_nothing_and_trouble_that_lasts_is_said_once() {
    let world = world();
    world.share_store();
    let (chat, instances) = (world.chat(), fleet(&world, 3));
    world.instance(Kind::CODEY, "far").on(ZONE_B).create();
    world.write_config("holds: [{instance: git-2, organization: acme, reason: audit}]");
    ask_for(&world, "14.0.0");
    let run = |code| {
        cron(&world, &chat, &["--max-changes", "1", "--request-timeout", "5s"]).assert_code(code);
        let_time_pass(&world);
    };

    // A row comes before its object, which needs a repair.
    let new = world.instance(Kind::CODEY, "new").parameters(json!({"service": {"majorVersion": "13.0.0"}}));
    let early = new.clone().missing().create();
    run(3);
    world.portal.remove(&early);
    let new = new.create();
    run(0);
    assert_eq!(version(&new), "14.0.0");
    // Objects go before their rows, and one of them is held.
    instances[1..].iter().for_each(|instance| instance.delete());
    run(3);
    instances[1..].iter().for_each(|instance| world.portal.remove(instance));
    // A control plane goes down, and is then held for its maintenance.
    let proxy = world.proxy(ZONE_B);
    proxy.set_rule(|_| Fault::status(403));
    run(3);
    world.run(&["hold", "--control-plane", ZONE_B, "--reason", "maintenance"]).assert_code(0);
    run(0);
    let before = revision(&world);
    run(0);
    assert_eq!((revision(&world), chat.requests()), (before, 0));

    world.run(&["release", "1"]).assert_code(0);
    (0..2).for_each(|_| run(3));
    assert_heard(&chat.take(), &["out of reach for 15 minutes"]);
    let before = revision(&world);
    run(3);
    assert_eq!(revision(&world), before);

    world.portal.sql("ALTER TABLE core_service RENAME TO gone");
    (0..3).for_each(|_| run(2));
    assert_heard(&chat.take(), &["not been able to start"]);
}
