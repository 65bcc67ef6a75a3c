//! `hold`, `release`, and holds in the config file.

use std::{thread::sleep, time::Duration};

use sandbox::{Fault, ZONE_A, eventually};
use serde_json::json;

use super::*;

#[test]
fn a_hold_is_listed_and_binds_until_it_is_released() {
    on_both_stores(|world| {
        let is_shared = world.environment().iter().any(|(name, _)| *name == "RECONCILE_STATE_URL");
        let instances = fleet(&world, 2);
        ask_for(&world, "15.0.0");
        let placed = world.run(&["hold", "--instance", "git-0", "--reason", "ticket 4711"]).assert_code(0);
        assert_eq!(placed.text().contains("--state-url"), !is_shared, "{placed}");
        world.run(&["hold"]).assert_code(0).assert_contains("hold 1  --instance git-0").assert_contains("ticket 4711");

        let held = apply(&world, &[]).assert_code(0).assert_state("git-0", "held");
        assert_says(&reason(&held, "git-0"), &["ticket 4711", "reconcile release 1"]);
        assert_eq!(versions(&instances), ["14.0.0", "15.0.0"]);

        world.run(&["release", "1"]).assert_code(0);
        world.run(&["release", "1"]).assert_code(2).assert_contains("no hold 1");
        apply(&world, &[]).assert_code(0).assert_state("git-0", "applied");
        world.run(&["hold", "--service", "*", "--reason", "x"]).assert_contains("Hold 2");
    });
}

#[test]
fn a_hold_that_says_too_little_or_names_nothing_is_not_placed() {
    let world = world();
    fleet(&world, 1);
    let cases = [
        (&["--reason", "x"][..], "needs a selector"),
        (&["--service", "codey"], "needs a reason"),
        (&["--service", "cody", "--reason", "x"], "did you mean codey?"),
        (&["--service", "codey", "--reason", "x", "--until", "2020-01-01"], "has passed"),
        (&["--service", "codey", "--reason", "x", "--until", "01/02/2099"], "hint: write"),
    ];
    for (arguments, expected) in cases {
        world.run(&[&["hold"], arguments].concat()).assert_code(2).assert_contains(expected);
    }
    world.run(&["hold"]).assert_contains("no holds");
}

#[test]
fn only_holds_one_source_and_until_ends_a_hold() {
    let world = world();
    world.share_store();
    let instances = fleet(&world, 2);
    ask_for(&world, "15.0.0");
    world.portal.set_sales_order("acme", "SO-1");
    let configured = |until| {
        world.write_config(format!("holds: [{{instance: git-1, only: hardcoded, until: '{until}', reason: x}}]"))
    };
    configured(hour(30));
    let placed =
        world.run_json(&["hold", "--instance", "git-0", "--only", "hardcoded", "--until", "3d", "--reason", "x"]);
    let until = placed.assert_code(0).json()["holds"][0]["until"].as_str().unwrap().to_owned();
    assert!((hour(71)..hour(73)).contains(&until.parse().unwrap()));

    apply(&world, &[]).assert_code(0);
    assert!(instances.iter().all(|it| it.annotation(SALES_ORDER).is_some() && version(it) == "14.0.0"));
    assert_eq!(diff(&world).assert_code(0).count("held"), 2);

    configured(hour(-1));
    world.store_sql(&format!("UPDATE reconcile.holds SET body = replace(body, '{until}', '{}')", hour(-1)));
    assert_eq!(apply(&world, &[]).assert_code(0).count("applied"), 2);
    world.run(&["hold"]).assert_contains("no holds");
}

#[test]
fn a_running_rollout_starts_no_write_two_seconds_after_a_colleague_pauses_it() {
    let world = world();
    world.share_store();
    let instances = fleet(&world, 40);
    ask_for(&world, "15.0.0");
    let (proxy, colleague) = (world.proxy(ZONE_A), world.clone());
    // The first write is kept waiting until the two seconds are over, with all others queued behind it.
    proxy.once(
        |request| request.is_write(),
        move || {
            colleague.command_as("bob", &["hold", "--service", "codey", "--reason", "wait"]).run().assert_code(0);
            sleep(Duration::from_secs(2));
            Fault::Pass
        },
    );
    let paused = apply(&world, &["--no-wait", "--concurrency", "1"]).assert_code(0);
    assert_eq!((paused.count("applied"), paused.count("held"), count_at(&instances, "15.0.0")), (1, 39, 1));
    assert_says(&reason(&paused, "git-39"), &["on hold by bob@"]);
}

#[test]
fn a_pause_while_the_canary_is_watched_keeps_the_approval_of_the_later_stages() {
    let world = world();
    let instances = staged_fleet(&world);
    let config =
        |bake| format!("{}kinds: {{CodeyInstance: {{probe: {{command: [test, -e, healthy]}}}}}}", stages(bake));
    world.write_config(config("24h"));
    ask_for(&world, "15.0.0");
    let running = world.command(&["--yes", "--soak", "100ms"]).spawn();
    eventually("the canary is written", || version(&instances[0]) == "15.0.0");
    world.run(&["hold", "--service", "codey", "--reason", "wait"]).assert_code(0);
    world.write("healthy", "");
    running.wait().assert_code(0).assert_contains("2 held");

    world.write_config(config("0"));
    assert_eq!(cron(&world).assert_code(0).count("held"), 3);
    world.run(&["release", "1"]).assert_code(0);
    assert_eq!(cron(&world).assert_code(0).count("applied"), 2);
}

#[test]
fn a_hold_on_a_stage_binds_a_colleague_whose_config_has_other_stages() {
    let world = world();
    staged_fleet(&world);
    ask_for(&world, "15.0.0");
    world.write_config(stages("0"));
    world.run(&["hold", "--stage", "free", "--reason", "x"]).assert_code(0);
    for config in ["# none", "stages: [{name: free, control_plane: zone-b}]"] {
        world.write_config(config);
        assert_eq!(diff(&world).assert_state("free", "held").count("held"), 1);
    }
}

#[test]
fn a_hold_on_a_column_stops_a_colleague_whose_query_lacks_that() {
    let world = world();
    fleet(&world, 1);
    let query = format!(
        "SELECT 'zone-a' AS control_plane, '{}' AS namespace, 'git-0' AS name, 'codey.io/v1' AS api_version,
         'CodeyInstance' AS kind, 'gold' AS tier",
        world.namespace()
    );
    world.write_config(json!({"queries": {"instances": query}}).to_string());
    world.run(&["hold", "--where", "tier=gold", "--reason", "x"]).assert_code(0);
    world.write_config("# the built-in query");
    world.run(&["--yes", "--instance", "git-0"]).assert_code(2).assert_contains("no column tier");
}

#[test]
fn a_config_hold_whose_instance_is_gone_is_a_warning_and_a_typo_is_an_error() {
    let world = world();
    let [_, free, _] = staged_fleet(&world);
    let hold = |selectors: serde_json::Value| {
        let mut hold = selectors;
        hold["reason"] = json!("audit");
        world.write_config(json!({"holds": [hold]}).to_string());
    };
    for typo in [
        json!({"organization": "zuk"}),
        json!({"organization": ["acme", "zuk"]}),
        json!({"instance": "free", "organization": "zuk"}),
    ] {
        hold(typo);
        cron(&world).assert_code(2).assert_contains("hold 1 in the config file").assert_contains("did you mean zug?");
    }
    hold(json!({"instance": "free, paid"}));
    cron(&world).assert_code(2).assert_contains("not one name");
    hold(json!({"organization": "zug"}));
    cron(&world).assert_code(0);

    world.portal.remove(&free);
    let gone = [
        json!({"organization": "zug"}),
        json!({"instance": free.id()}),
        json!({"instance": ["paid", "free"]}),
        json!({"instance": "free", "organization": "zug", "where": "plan=mini"}),
    ];
    for selectors in gone {
        hold(selectors);
        cron(&world).assert_code(0).assert_contains("warning").assert_contains("matches nothing");
    }
}
