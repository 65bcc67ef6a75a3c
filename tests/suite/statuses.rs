//! Rollouts on operators that have no profile, and each its own way of saying that something is wrong.

use std::time::Duration;

use sandbox::{Behaviour, Fault, FaultProxy, Instance, Kind, World, ZONE_A};
use serde_json::{Value, json};

use crate::{common::*, fleets::*};

/// Merges `status` into that of each instance that is written, before the write is answered.
fn answer_writes_with(world: &World, instances: &[Instance], status: Value) -> FaultProxy {
    let (proxy, instances) = (world.proxy(ZONE_A), instances.to_vec());
    proxy.set_rule(move |request| {
        let written = instances.iter().find(|it| writes_spec(request) && request.path.contains(&it.path()));
        let (Some(instance), status) = (written.cloned(), status.clone()) else { return Fault::Pass };
        Fault::rewrite(move |_| _ = instance.patch_status(status.clone()))
    });
    proxy
}

fn conditions(states: &[(&str, &str)]) -> Value {
    states.iter().map(|(name, status)| json!({"type": name, "status": status})).collect()
}

#[test]
fn each_way_of_reporting_trouble_halts_at_the_canary_and_is_quoted() {
    let cases = [
        (
            json!({"conditions": conditions(&[("Ready", "True")])}),
            json!({"conditions": conditions(&[("NotReady", "True")])}),
            "NotReady",
        ),
        (json!({"PostgresClusterStatus": "Running"}), json!({"PostgresClusterStatus": "UpdateFailed"}), "UpdateFailed"),
        (json!({"health": "green", "phase": "Ready"}), json!({"health": "red"}), "red"),
        (
            json!({"state": "ready", "conditions": conditions(&[("ready", "True")])}),
            json!({"state": "error", "conditions": conditions(&[("ready", "True"), ("error", "True")])}),
            "error",
        ),
        (json!({"observedGeneration": 1, "phase": "Running"}), json!({}), "generation"),
    ];
    for (before, after, cause) in cases {
        let world = world();
        let instances = world.instance(Kind::WIDGET, "w").status(before).create_many(3);
        ask_widgets_for(&world, "2.0");
        let _proxy = answer_writes_with(&world, &instances, after);

        for _ in 0..2 {
            let applied = world.run_json(&["--yes", "--timeout", "500ms"]).assert_code(3).assert_state("w-0", "failed");
            assert_says(&reason(&applied, "w-0"), &[cause]);
            assert_eq!((applied.count("halted"), count_at(&instances, "2.0")), (2, 1));
        }
    }
}

#[test]
fn one_that_observes_its_generation_at_once_and_goes_down_later_does_not_pass() {
    let world = world();
    let (instances, _controller) = widgets(&world, 20, Behaviour::fail_late(Duration::from_secs(3)));
    apply_a_bad_change(&world, &["--allow-unverified"]).assert_code(3).assert_state("w-0", "failed");
    assert_eq!(count_at(&instances, "2.0"), 1);
}

#[test]
fn one_that_is_in_mid_operation_is_busy() {
    let world = world();
    let status = json!({"conditions": conditions(&[("Ready", "Unknown"), ("Reconciling", "True")])});
    let instance = world.instance(Kind::WIDGET, "w").status(status).create();
    ask_widgets_for(&world, "2.0");
    apply(&world, &[]).assert_code(1).assert_state("w", "busy");
    assert_eq!(version(&instance), "1.0");
}

#[test]
fn a_claim_whose_conditions_vanish_does_not_pass() {
    let world = world();
    let status = json!({"conditions": conditions(&[("Synced", "True"), ("Ready", "True")])});
    let instances = world.instance(Kind::CODEY, "git").status(status).create_many(2);
    ask_for(&world, "15.0.0");
    let _proxy = answer_writes_with(&world, &instances, json!({"conditions": null}));

    let applied = apply_a_bad_change(&world, &["--allow-unverified"]).assert_code(3).assert_state("git-0", "failed");

    assert_says(&reason(&applied, "git-0"), &["conditions have vanished"]);
    assert_eq!(count_at(&instances, "15.0.0"), 1);
}

#[test]
fn a_probe_decides_where_the_status_says_nothing() {
    for (program, code, written) in [("false", 3, 1), ("true", 0, 3)] {
        let world = world();
        let instances = world.instance(Kind::WIDGET, "w").create_many(3);
        world.write_config(json!({"kinds": {"Widget": {"probe": {"command": [program]}}}}).to_string());
        ask_widgets_for(&world, "2.0");
        world.run(&["--yes", "--soak", "100ms", "--timeout", "1s"]).assert_code(code);
        assert_eq!(count_at(&instances, "2.0"), written);
    }
}
