//! Stored approvals, and `--max-changes`.

use sandbox::{Behaviour, Signal, eventually};
use serde_json::json;

use super::*;

/// Two instances whose change to this version is approved, and waits for its window.
fn scheduled(world: &World, version: &str, flags: &[&str]) -> Vec<Instance> {
    let instances = fleet(world, 2);
    set_window(world, &shut());
    ask_for(world, version);
    assert_eq!(apply(world, flags).assert_code(0).count("scheduled"), 2);
    instances
}

#[track_caller]
fn assert_left_for_a_person(world: &World) {
    set_window(world, &open());
    let left = cron(world).assert_code(1);
    assert_eq!(left.count("drifted"), 2, "{left}");
    assert_says(&reason(&left, "git-0"), &["--max-changes 1"]);
}

#[test]
fn cron_finishes_with_the_flags_of_the_approval_and_lends_them_to_nothing_else() {
    on_both_stores(|world| {
        let mut instances = scheduled(&world, "13.0.0", &["--allow-downgrade"]);
        instances.push(world.add(Kind::CODEY, "late"));
        set_window(&world, &open());
        // Without --allow-unverified, it would stop at the canary.
        cron(&world).assert_code(3).assert_state("late", "refused");
        assert_eq!(versions(&instances), ["13.0.0", "13.0.0", "14.0.0"]);

        // It is used up.
        instances[0].patch(json!({"spec": {"parameters": {"service": {"majorVersion": "14.0.0"}}}}));
        cron(&world).assert_state("git-0", "refused");
    });
}

#[test]
fn an_approval_lapses_for_good_when_the_portal_asks_for_something_else() {
    // Another version, the old one, and one that is refused.
    for other in ["16.0.0", "14.0.0", "13.0.0"] {
        let world = world();
        scheduled(&world, "15.0.0", &[]);
        ask_for(&world, other);
        assert_eq!(cron(&world).count("scheduled"), 0);
        ask_for(&world, "15.0.0");
        assert_left_for_a_person(&world);
    }
}

#[test]
fn an_approval_lapses_when_the_object_is_edited_or_replaced() {
    let world = world();
    let instances = scheduled(&world, "15.0.0", &[]);
    instances[0].patch(json!({"spec": {"parameters": {"service": {"majorVersion": "14.5.0"}}}}));
    instances[1].recreate();
    assert_left_for_a_person(&world);
}

#[test]
fn an_approval_outlasts_an_unrelated_edit_an_outage_and_29_days_but_not_30() {
    let world = world();
    world.share_store();
    let instances = scheduled(&world, "15.0.0", &[]);
    let age = |days: i64| {
        let at = hour(-24 * days);
        world.store_sql(&format!(
            r#"UPDATE reconcile.approvals SET body = regexp_replace(body, '"at":"[^"]*"', '"at":"{at}"')"#
        ));
    };
    instances[0].patch(json!({"spec": {"parameters": {"service": {"disableRegistration": true}}}}));
    let proxy = world.proxy(sandbox::ZONE_A);
    proxy.set_rule(|_| sandbox::Fault::status(403));
    cron(&world).assert_code(3);
    proxy.heal();
    age(29);
    assert_eq!(cron(&world).assert_code(0).count("scheduled"), 2);

    age(30);
    assert_left_for_a_person(&world);
    assert!(world.store_sql("SELECT key FROM reconcile.approvals").is_empty());
}

#[test]
fn an_approval_lapses_on_rollback() {
    let world = world();
    let instances = staged_fleet(&world);
    world.write_config(stages("24h"));
    ask_for(&world, "15.0.0");
    let run = run_id(&apply(&world, &[]).assert_state("paid", "scheduled"));
    roll_back(&world, &run, &["--allow-downgrade"]).assert_code(0);

    world.write_config(stages("0"));
    let retried = world.run_json(&["--yes", "--max-changes", "1", "--retry-failed"]).assert_code(1);
    assert_eq!((retried.count("drifted"), count_at(&instances, "14.0.0")), (3, 3));
}

#[test]
fn an_interrupted_run_stores_no_approval() {
    let world = world();
    let [staging, ..] = staged_fleet(&world);
    world.write_config(format!("windows: [{{control_plane: zone-a, open: '{}'}}]", shut()));
    ask_for(&world, "15.0.0");
    let mut running = world.command(&["--yes", "--soak", "1h", "--allow-unverified"]).spawn();
    eventually("the canary is written", || version(&staging) == "15.0.0");
    running.signal(Signal::INT);
    running.wait().assert_code(130).assert_lacks("approval is stored");

    world.write_config("defaults: {soak: 100ms}");
    cron(&world).assert_code(1).assert_state("free", "drifted").assert_state("paid", "drifted");
}

#[test]
fn max_changes_counts_busy_instances_too_and_not_held_ones() {
    let world = world();
    let instances = world.instance(Kind::WIDGET, "w").create_many(25);
    let controller = world.controller();
    controller.settle();
    controller.set(Behaviour::ignore());
    let working =
        json!({"conditions": [{"type": "Reconciling", "status": "True"}, {"type": "Ready", "status": "Unknown"}]});
    instances[..6].iter().for_each(|instance| drop(instance.patch_status(working.clone())));
    world.portal.set_hardcoded("widget", json!({"spec.version": "2.0"}));

    let left = apply(&world, &["--max-changes", "20", "--no-wait"]).assert_code(1);
    assert_eq!((left.count("drifted"), left.count("busy")), (19, 6), "{left}");
    assert_says(&reason(&left, "w-24"), &["25 instances"]);

    instances[..5].iter().for_each(|instance| instance.annotate("reconcile/hold", "later"));
    assert_eq!(apply(&world, &["--max-changes", "20", "--no-wait"]).count("applied"), 19);
}

#[test]
fn max_changes_counts_instances_that_each_get_a_value_of_their_own() {
    let world = world();
    fleet(&world, 172);
    world.write_config(json!({"annotations": {SALES_ORDER: "SO-{{ row.name }}"}}).to_string());
    let left = apply(&world, &["--max-changes", "20"]).assert_code(1);
    assert_eq!(left.count("drifted"), 172);
    assert_says(&reason(&left, "git-0"), &["172 instances"]);
}
