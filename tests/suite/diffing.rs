//! What counts as a difference, and what the server makes of a change.

use sandbox::{Kind, Plan, ZONE_A};
use serde_json::json;

use crate::common::*;

#[test]
fn equal_quantities_are_in_sync_and_unequal_ones_are_not() {
    let world = world();
    let cases = [
        ("a", ["1000m", "2048Mi"], ["1", "2Gi"], "in_sync"),
        ("b", ["0.5", "1073741824"], ["500m", "1Gi"], "in_sync"),
        ("c", ["1", "1G"], ["1", "1Gi"], "drifted"),
        ("d", ["1", "1073741825"], ["1", "1Gi"], "drifted"),
    ];
    for (name, [cpu, memory], live, _) in cases {
        let instance = world.instance(Kind::POSTGRESQL, name).plan(Plan::named(name).limits(cpu, memory));
        instance.parameters(json!({"size": {"cpu": live[0], "memory": live[1]}})).create();
    }
    let shown = diff(&world);
    for (name, _, _, state) in cases {
        assert_eq!(shown.state_of(name), state, "{name}");
    }
}

#[test]
fn outside_quantity_paths_digits_count() {
    let world = world();
    world.instance(Kind::CODEY, "git").parameters(json!({"service": {"majorVersion": "1.1"}})).create();
    ask_for(&world, "1.10");
    widget(&world, json!({"description": "1000m"}), json!({"spec.description": "1"}));
    diff(&world).assert_state("git", "drifted").assert_state("w", "drifted");
}

#[test]
fn an_empty_object_or_a_null_over_an_absent_field_is_in_sync() {
    let world = world();
    let db = world.add(Kind::POSTGRESQL, "db");
    for intent in [json!({"spec.parameters.network": {}}), json!({"spec.parameters.network.serviceType": null})] {
        world.portal.set_hardcoded("postgresql", intent);
        apply(&world, &[]).assert_code(0).assert_state("db", "in_sync");
    }
    assert_eq!(db.at("/spec/parameters/network"), json!(null));
}

#[test]
fn keys_that_the_server_defaults_in_list_items_are_not_drift() {
    let world = world();
    let ports = json!([{"name": "web", "port": 80}]);
    let w = widget(&world, json!({"ports": ports}), json!({"spec.ports": ports}));
    apply(&world, &[]).assert_code(0).assert_state("w", "in_sync");

    world.portal.set_hardcoded("widget", json!({"spec.ports": [{"name": "web", "port": 81}]}));
    apply(&world, &[]).assert_state("w", "applied");
    assert_eq!(w.at("/spec/ports"), json!([{"name": "web", "port": 81, "protocol": "TCP"}]));
    assert_eq!(w.at("/spec/tier"), "standard");
    diff(&world).assert_code(0);
}

#[test]
fn what_the_server_adds_is_in_the_diff() {
    let world = world();
    let db = world.add(Kind::POSTGRESQL, "db");
    world.portal.set_hardcoded("postgresql", json!({"spec.parameters.network.serviceType": "LoadBalancer"}));

    let expected = json!([
        ["spec.parameters.network.ipFilter", null, ["0.0.0.0/0"], "server"],
        ["spec.parameters.network.serviceType", null, "LoadBalancer", "hardcoded"],
    ]);
    assert_eq!(changes(&diff(&world), "db"), expected);
    apply(&world, &[]).assert_code(0);
    assert_eq!(db.at("/spec/parameters/network"), json!({"ipFilter": ["0.0.0.0/0"], "serviceType": "LoadBalancer"}));
}

#[test]
fn a_value_that_a_webhook_drops_or_rewrites_is_refused() {
    let world = world();
    let w = widget(&world, json!({}), json!({"spec.description": "Mixed Case"}));
    let untouched = w.get();
    for spec in [json!({"description": "mixed case"}), json!({})] {
        let _webhook = world.mutating_webhook(ZONE_A, move |object| object["spec"] = spec.clone());
        let applied = apply(&world, &[]).assert_code(3).assert_state("w", "refused");
        assert_says(&reason(&applied, "w"), &["spec.description", "webhook"]);
    }
    assert_eq!(w.get(), untouched);
}

#[test]
fn a_value_that_only_the_real_write_loses_is_not_called_applied() {
    let world = world();
    widget(&world, json!({}), json!({"spec.descriptoin": "x"}));
    let shown = world.run(&["--diff", "--no-dry-run"]).assert_code(1);
    assert_says(&shown.stdout, &["not validated"]);
    apply(&world, &["--no-dry-run"]).assert_code(3).assert_state("w", "refused");
}

#[test]
fn a_misspelt_field_is_refused_with_the_nearest_name() {
    let world = world();
    let db = world.add(Kind::POSTGRESQL, "db");
    let untouched = db.get();
    for (path, nearest) in [("service.majorVersoin", "majorVersion"), ("servcie.majorVersion", "service")] {
        let path = format!("spec.parameters.{path}");
        world.portal.set_hardcoded("postgresql", json!({&path: "16", "spec.parameters.instances": 2}));
        let applied = apply(&world, &[]).assert_code(3).assert_state("db", "refused");
        assert_says(
            &reason(&applied, "db"),
            &[&path, "not a field of VSHNPostgreSQL", &format!("did you mean {nearest}?")],
        );
    }
    assert_eq!(db.get(), untouched);
}

#[test]
fn a_number_where_the_schema_wants_a_string_gets_a_hint_to_quote_it() {
    let world = world();
    world.add(Kind::POSTGRESQL, "db");
    world.portal.set_hardcoded("postgresql", json!({VERSION: 16}));
    let shown = world.run(&["--diff"]).assert_code(3).stdout;
    assert_says(&shown, &["refused", "in quotes", "majorVersion: \"15\"", "majorVersion: 16 "]);
}

#[test]
fn removing_a_field_that_has_a_default_is_refused() {
    let world = world();
    widget(&world, json!({}), json!({"spec.tier": null}));
    assert_says(&reason(&diff(&world).assert_state("w", "refused"), "w"), &["spec.tier", "default"]);
}

#[test]
fn an_admission_refusal_shows_before_anything_is_written() {
    let world = world();
    widget(&world, json!({}), json!({"spec.version": "2.0"}));
    let _webhook = world.validating_webhook(ZONE_A, |_| Err("upgrades are frozen".into()));
    assert_says(&reason(&diff(&world).assert_code(3).assert_state("w", "refused"), "w"), &["upgrades are frozen"]);
}

#[test]
fn an_edit_by_hand_is_drift_on_the_next_run() {
    let world = world();
    let w = widget(&world, json!({}), json!({"spec.description": "managed"}));
    apply(&world, &[]).assert_code(0);
    w.patch(json!({"spec": {"description": "by hand"}}));
    assert_eq!(
        changes(&diff(&world).assert_code(1), "w"),
        json!([["spec.description", "by hand", "managed", "hardcoded"]])
    );
}

#[test]
fn a_removal_alone_is_drift_and_spares_its_neighbours() {
    let world = world();
    let w = world
        .instance(Kind::WIDGET, "w")
        .annotation("example.com/old", "x")
        .annotation("example.com/kept", "y")
        .create();
    world.portal.set_hardcoded("widget", json!({"metadata.annotations.example.com/old": null}));

    diff(&world).assert_code(1);
    apply(&world, &[]).assert_code(0).assert_state("w", "applied");
    assert_eq!(w.at("/metadata/annotations"), json!({"example.com/kept": "y"}));
}

#[test]
fn annotations_that_hold_json_compare_as_json() {
    let world = world();
    world.instance(Kind::WIDGET, "w").annotation("items", r#"{"b": 1, "a": [1, 2]}"#).create();
    world.portal.set_hardcoded("widget", json!({"metadata.annotations.items": r#"{"a":[1,2],"b":1}"#}));
    diff(&world).assert_code(0);
    world.portal.set_hardcoded("widget", json!({"metadata.annotations.items": r#"{"a":[2,1],"b":1}"#}));
    diff(&world).assert_code(1);
}

#[test]
fn dotted_nested_and_mixed_parameters_give_one_result() {
    let world = world();
    world.add(Kind::WIDGET, "w");
    let spellings = [
        json!({"spec.resources.cpu": "1", r#"spec.settings["a.b"]"#: 2, "metadata.labels.example.com/tier": "x"}),
        json!({"spec": {"resources": {"cpu": "1"}, "settings": {"a.b": 2}}, "metadata": {"labels": {"example.com/tier": "x"}}}),
        json!({"spec.resources": {"cpu": "1"}, "spec": {"settings": {"a.b": 2}}, "spec.resources.cpu": "1", "metadata.labels": {"example.com/tier": "x"}}),
    ];
    let expected = json!([
        ["metadata.labels.example.com/tier", null, "x", "hardcoded"],
        ["spec.resources.cpu", null, "1", "hardcoded"],
        [r#"spec.settings["a.b"]"#, null, 2, "hardcoded"],
    ]);
    for spelling in spellings {
        world.portal.set_hardcoded("widget", spelling);
        assert_eq!(changes(&diff(&world), "w"), expected);
    }
}

#[test]
fn within_a_list_or_a_text_only_what_differs_and_its_neighbours_are_shown() {
    let world = world();
    let tags: Vec<_> = (0..20).map(|index| format!("tag-{index}")).collect();
    let mut wanted = tags.clone();
    wanted[10] = "changed".into();
    let intent = json!({"spec.tags": wanted, "spec.description": "one\n2\nthree\n"});
    widget(&world, json!({"tags": tags, "description": "one\ntwo\nthree\n"}), intent);

    let expected = r#"    spec:
      description: |
        one
  -     two
  +     2    # hardcoded
        three
      tags:
        …
        - "tag-8"
        - "tag-9"
  -     - "tag-10"
  +     - "changed"    # hardcoded
        - "tag-11"
        - "tag-12"
        …
"#;
    assert_says(&without_last_set(&world.run(&["--diff"]).stdout), &[expected]);
}

#[test]
fn large_integers_keep_their_digits() {
    let world = world();
    let w = widget(
        &world,
        json!({"replicas": 9_007_199_254_740_992_u64}),
        json!({"spec.replicas": 9_007_199_254_740_993_u64}),
    );
    apply(&world, &[]).assert_state("w", "applied");
    assert_eq!(w.at("/spec/replicas"), 9_007_199_254_740_993_u64);
}
