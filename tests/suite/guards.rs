//! Holds, downgrades, `--max-changes`, and instances that are suspended, pinned or going away.

use sandbox::{Kind, ZONE_B};
use serde_json::json;

use crate::common::*;

#[test]
fn a_held_or_paused_instance_shows_its_diff_and_is_not_written() {
    let world = world();
    let instances = [
        world.instance(Kind::CODEY, "annotated").annotation("reconcile/hold", "audit").create(),
        world.instance(Kind::CODEY, "paused").annotation("crossplane.io/paused", "true").create(),
        world.instance(Kind::CODEY, "configured").organization("bern").create(),
    ];
    world.write_config("holds:\n  - {service: codey, organization: [bern], reason: migration}\n");
    ask_for(&world, "15.0.0");

    let applied = apply(&world, &[]).assert_code(0);
    for (name, why) in [("annotated", "audit"), ("paused", "crossplane.io/paused"), ("configured", "migration")] {
        assert_eq!((applied.state_of(name), changes(&applied, name)[0][2].clone()), ("held".into(), json!("15.0.0")));
        assert_says(&reason(&applied, name), &[why]);
    }
    assert_eq!(count_at(&instances, "14.0.0"), 3);
}

#[test]
fn a_control_plane_that_is_held_as_a_whole_is_not_contacted() {
    let world = world();
    world.add(Kind::CODEY, "git");
    world.instance(Kind::CODEY, "code").on(ZONE_B).create();
    let proxy = world.proxy(ZONE_B);
    world.write_config("holds:\n  - {control_plane: zone-b, reason: maintenance}\n");
    ask_for(&world, "15.0.0");

    apply(&world, &[]).assert_code(0).assert_state("git", "applied").assert_state("code", "held");
    world.run_json(&["status"]).assert_code(0).assert_state(&format!("zone-b/{}/code", world.namespace()), "held");
    world.run(&["check"]).assert_code(0).assert_contains("maintenance");
    world.run(&["force-delete", "code", "--yes", "--even-if-live"]).assert_code(3).assert_contains("maintenance");
    assert!(proxy.requests().is_empty());
}

#[test]
fn a_hold_with_a_typo_stops_the_run() {
    let world = world();
    let git = world.add(Kind::CODEY, "git");
    world.write_config("holds:\n  - {organization: acmee, reason: audit}\n");
    ask_for(&world, "15.0.0");
    world.run(&["--yes"]).assert_code(2).assert_contains("hold 1").assert_contains("did you mean acme?");
    assert_eq!(version(&git), "14.0.0");
}

#[test]
fn a_downgrade_needs_its_flag() {
    let world = world();
    let git = world.add(Kind::CODEY, "git");
    ask_for(&world, "9.0.0");
    assert_says(
        &reason(&apply(&world, &[]).assert_code(3).assert_state("git", "refused"), "git"),
        &["--allow-downgrade"],
    );
    apply(&world, &["--allow-downgrade"]).assert_code(0);
    assert_eq!(version(&git), "9.0.0");
}

#[test]
fn removing_a_version_whose_default_is_lower_is_no_way_around_that() {
    let world = world();
    let db = world.instance(Kind::POSTGRESQL, "db").parameters(json!({"service": {"majorVersion": "17"}})).create();
    world.portal.set_hardcoded("postgresql", json!({"spec.parameters.service": null}));
    apply(&world, &[]).assert_code(3).assert_state("db", "refused");
    assert_eq!(version(&db), "17");
}

#[test]
fn a_change_over_max_changes_is_left_while_smaller_ones_are_applied() {
    let world = world();
    let instances = fleet(&world, 3);
    instances[0].patch(json!({"spec": {"parameters": {"service": {"majorVersion": "13.0.0"}}}}));
    ask_for(&world, "15.0.0");
    widget(&world, json!({}), json!({"spec.version": "2.0"}));

    let applied = apply(&world, &["--max-changes", "2"]).assert_code(1).assert_state("w", "applied");
    assert_eq!((applied.count("drifted"), count_at(&instances, "15.0.0")), (3, 0));
    apply(&world, &["--max-changes", "3"]).assert_code(0);
}

#[test]
fn a_suspended_instance_keeps_its_zero_and_a_pinned_one_is_told_of() {
    let world = world();
    let asleep = world.instance(Kind::FORGEJO, "asleep").parameters(json!({"instances": 0})).create();
    world.instance(Kind::FORGEJO, "pinned").parameters(json!({"maintenance": {"pinImageTag": "14.0.1"}})).create();
    world.portal.set_hardcoded("forgejo", json!({VERSION: "15.0.0", "spec.parameters.instances": 1}));

    assert_says(&world.run(&["--diff"]).stdout, &["spec.parameters.instances stays 0", "does nothing"]);
    apply(&world, &[]).assert_code(0);
    assert_eq!((version(&asleep), asleep.at("/spec/parameters/instances")), ("15.0.0".into(), json!(0)));
    diff(&world).assert_code(0);
}

#[test]
fn an_instance_that_is_being_deleted_is_left_alone_and_is_stuck_after_an_hour() {
    let world = world();
    let git =
        world.instance(Kind::CODEY, "git").merge(json!({"metadata": {"finalizers": ["example.com/keep"]}})).create();
    git.delete();
    ask_for(&world, "15.0.0");
    apply(&world, &[]).assert_code(0).assert_state("git", "deleting");

    // The server does not let anyone backdate a deletion.
    let proxy = world.proxy(sandbox::ZONE_A);
    proxy.set_rule(|_| {
        sandbox::Fault::rewrite(|reply| {
            if let Some(since) = reply.pointer_mut("/metadata/deletionTimestamp") {
                *since = json!("2020-01-01T00:00:00Z");
            }
        })
    });
    assert_says(&reason(&apply(&world, &[]).assert_code(3).assert_state("git", "stuck"), "git"), &["force-delete"]);
    assert_eq!(version(&git), "14.0.0");
}

#[test]
fn a_template_is_one_change_although_each_instance_gets_another_value() {
    let world = world();
    fleet(&world, 3);
    world.write_config("annotations: {item: '{{ row.name }}'}");
    assert_eq!(apply(&world, &["--max-changes", "2"]).assert_code(1).count("drifted"), 3);
}
