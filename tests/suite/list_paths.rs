//! Paths that enter a list, by key or by position.

use reconcile::model::{FieldPath, Object};
use sandbox::{Fault, Instance, Kind, Plan, World, ZONE_A};
use serde_json::{Value, json};

use crate::common::*;

const NOW: [&str; 1] = ["--no-wait"];

fn with_nodes(world: &World, nodes: Value, hardcoded: Value) -> Instance {
    widget(world, json!({"settings": {"nodes": nodes}}), hardcoded)
}

fn nodes(widget: &Instance) -> Value {
    widget.at("/spec/settings/nodes")
}

fn set_nodes(widget: &Instance, nodes: Value) {
    widget.patch(json!({"spec": {"settings": {"nodes": nodes}}}));
}

fn reverse_nodes(widget: &Instance) {
    set_nodes(widget, nodes(widget).as_array().unwrap().iter().rev().cloned().collect());
}

#[test]
fn only_the_named_items_field_is_written_and_a_rollback_follows_it_through_a_reorder() {
    let before = json!([{"name": "a", "size": 1}, {"name": "b", "size": 2}]);
    let unnamed = json!([{"zone": "a", "size": 1}, {"zone": "b", "size": 2}]);
    for (item, before) in [("[name=a]", &before), ("[0]", &before), ("[0]", &unnamed), ("[zone=a]", &unnamed)] {
        let world = world();
        let path = format!("spec.settings.nodes{item}");
        let w = with_nodes(&world, before.clone(), json!({&path: {"size": 2, "jvm": {"gc": "g1"}}}));
        world.run(&["--diff"]).assert_contains(&format!("nodes{item}:\n"));

        let applied = apply(&world, &NOW).assert_code(0);
        assert_eq!(changes(&applied, "w")[1], json!([format!("{path}.size"), 1, 2, "hardcoded"]));
        assert_eq!((&nodes(&w)[0]["jvm"], &nodes(&w)[1]), (&json!({"gc": "g1"}), &before[1]));
        diff(&world).assert_code(0);

        reverse_nodes(&w);
        roll_back(&world, &run_id(&applied), &NOW).assert_code(0).assert_state("w", "applied");
        assert_eq!(nodes(&w), json!([before[1], before[0]]), "{item}");
        roll_back(&world, &run_id(&applied), &NOW).assert_code(0).assert_state("w", "in_sync");
    }
}

#[test]
fn a_rollback_never_lands_on_another_item_that_holds_the_written_value() {
    let cases = [
        (json!([{"name": "a", "size": 1}, {"name": "b", "size": 2}]), json!([{"name": "b", "size": 2}])),
        (json!([{"zone": "a", "size": 1}]), json!([{"zone": "b", "size": 2}])),
        (json!([{"size": 1}, {"size": 2}]), json!([{"size": 3}, {"size": 2}])),
    ];
    for (before, since) in cases {
        let world = world();
        let w = with_nodes(&world, before, json!({"spec.settings.nodes[0].size": 2, "spec.description": "new"}));
        let run = run_id(&apply(&world, &NOW));
        set_nodes(&w, since.clone());
        let undone = roll_back(&world, &run, &NOW).assert_state("w", "stale");
        assert_says(&reason(&undone, "w"), &["spec.settings.nodes[0].size"]);
        assert_eq!((nodes(&w), w.at("/spec/description")), (since, json!(null)));
    }
}

#[test]
fn a_saved_plan_survives_a_reorder_by_key_and_goes_stale_by_position() {
    for (item, state, size_of_a) in [("[name=a]", "applied", 2), ("[0]", "stale", 1)] {
        let world = world();
        let before = json!([{"name": "a", "size": 1}, {"name": "b", "size": 1}]);
        let w = with_nodes(&world, before, json!({format!("spec.settings.nodes{item}.size"): 2}));
        let plan = world.home().join("plan.json").display().to_string();
        world.run(&["--diff", "--save", &plan]).assert_code(1);
        reverse_nodes(&w);
        apply(&world, &["--plan", &plan, "--no-wait"]).assert_state("w", state);
        assert_eq!(nodes(&w), json!([{"name": "b", "size": 1}, {"name": "a", "size": size_of_a}]));
    }
}

#[test]
fn a_reorder_just_before_the_write_does_not_move_it_to_another_item() {
    for (item, state, size_of_a) in [("[name=a]", "applied", 2), ("[0]", "stale", 1)] {
        let world = world();
        let before = json!([{"name": "a", "size": 1}, {"name": "b", "size": 1}]);
        let w = with_nodes(&world, before, json!({format!("spec.settings.nodes{item}.size"): 2}));
        let (proxy, mut to_reorder) = (world.proxy(ZONE_A), Some(w.clone()));
        proxy.set_rule(move |request| {
            to_reorder.take_if(|_| request.is_write()).inspect(reverse_nodes);
            Fault::Pass
        });
        apply(&world, &NOW).assert_state("w", state);
        assert_eq!(nodes(&w), json!([{"name": "b", "size": 1}, {"name": "a", "size": size_of_a}]));
    }
}

#[test]
fn an_item_that_is_absent_or_ambiguous_is_refused() {
    let world = world();
    let before = json!([{"name": "a", "role": "data"}, {"name": "b", "role": "data"}]);
    let w = with_nodes(&world, before.clone(), json!({}));
    let cases = [
        (json!({"spec.settings.nodes[name=c].size": 1}), "no item [name=c], only [name=a], [name=b]"),
        (json!({"spec.settings.nodes[2]": "x"}), "no item [2]"),
        (json!({"spec.settings.nodes[role=data].size": 1}), "ambiguous: 2 items"),
        (json!({"spec.settings[0].size": 1}), "spec.settings is not a list"),
        (json!({"spec.settings.nodes.size": 1}), "name one of its items"),
        (json!({"spec.settings.nodes[name=a].name": "c"}), "no longer name its item"),
        (json!({"spec.settings.nodes[name=a].size": 1, "spec.settings.nodes[0].size": 2}), "contradict"),
        (json!({"spec.settings.nodes[name=a].jvm": null, "spec.settings.nodes[0].jvm.gc": "g1"}), "contradict"),
    ];
    for (hardcoded, why) in cases {
        world.portal.set_hardcoded("widget", hardcoded);
        assert_says(&reason(&apply(&world, &NOW).assert_code(3).assert_state("w", "refused"), "w"), &[why]);
    }
    assert_eq!(nodes(&w), before);
}

#[test]
fn two_spellings_of_one_field_do_not_fight() {
    let world = world();
    let spec = json!({"settings": {"nodes": [{"name": "a", "cpu": "1", "memory": "2048Mi"}]}});
    let w = world.instance(Kind::WIDGET, "w").spec(spec).plan(Plan::named("big").limits("2", "2Gi")).create();
    world.write_config(
        "kinds:\n  Widget:\n    plan:\n      cpu_limits: spec.settings.nodes[name=a].cpu\n      \
         memory_limits: spec.settings.nodes[name=a].memory\n",
    );
    let twice =
        json!({"spec.settings.nodes[0].cpu": "4", "spec.settings.nodes[0].x": 1, "spec.settings.nodes[name=a].x": 1});
    world.portal.set_hardcoded("widget", twice);
    apply(&world, &NOW).assert_code(0);
    assert_eq!(nodes(&w), json!([{"name": "a", "cpu": "4", "memory": "2048Mi", "x": 1}]));
    diff(&world).assert_code(0);

    // The profile's quantities count under the other spelling, and inside the whole list.
    let whole = json!({"spec.settings.nodes": [{"name": "a", "cpu": "4000m", "memory": "2Gi", "x": 1}]});
    for hardcoded in [json!({"spec.settings.nodes[0].cpu": "4000m"}), whole] {
        world.portal.set_hardcoded("widget", hardcoded);
        world.run(&["--diff", "--no-dry-run"]).assert_code(0);
    }
}

#[test]
fn a_secret_in_a_list_item_is_masked_however_the_path_is_spelt() {
    let world = world();
    let env = json!([{"name": "DB_PASSWORD", "value": "hidden-1"}, {"name": "MODE", "value": "slow"}]);
    let users = json!([{"name": "app", "pin": "hidden-2"}]);
    widget(&world, json!({"settings": {"env": env, "users": users}}), json!({}));
    world.write_config("kinds:\n  Widget:\n    sensitive: ['spec.settings.users[name=app].pin']\n");
    let writes = [
        json!({"spec.settings.env[name=DB_PASSWORD].value": "hidden-3"}),
        json!({"spec.settings.env[0].value": "hidden-4"}),
        json!({"spec.settings.users[0].pin": "hidden-5"}),
        json!({"spec.settings.users": [{"name": "app", "pin": "hidden-6"}]}),
    ];
    for mut hardcoded in writes {
        hardcoded["spec.settings.env[1].value"] = json!("fast");
        world.portal.set_hardcoded("widget", hardcoded);
        world.run(&["--diff"]).assert_code(1).assert_lacks("hidden-").assert_contains("\"fast\"");
        diff(&world).assert_lacks("hidden-");
    }
    let run = run_id(&apply(&world, &NOW).assert_lacks("hidden-"));
    world.write_config("{}");
    world.run(&["history", &run]).assert_lacks("hidden-");
    world.run(&["rollback", &run, "--diff"]).assert_code(1).assert_lacks("hidden-");
}

#[test]
fn the_server_is_heard_inside_an_item() {
    let world = world();
    let ports = json!([{"name": "web", "port": 80}]);
    widget(&world, json!({"ports": ports}), json!({"spec.ports[name=web].prot": 81}));
    assert_says(&reason(&diff(&world), "w"), &["is not a field of Widget", "did you mean"]);

    world.portal.set_hardcoded("widget", json!({"spec.ports[port=80].name": "http"}));
    let _webhook = world.mutating_webhook(ZONE_A, |object| object["spec"]["ports"][0]["protocol"] = json!("UDP"));
    let expected = json!([
        ["spec.ports[port=80].name", "web", "http", "hardcoded"],
        ["spec.ports[port=80].protocol", "TCP", "UDP", "server"],
    ]);
    assert_eq!(changes(&diff(&world), "w"), expected);
}

#[test]
fn check_follows_a_profiles_paths_into_lists() {
    let world = world();
    world.add(Kind::WIDGET, "w");
    let paths = [
        "ports[name=web].port",
        "settings.any[0].thing",
        "ports[0].prot",
        "ports[nam=web].port",
        "ports.port",
        "resources[0]",
    ];
    world.write_config(
        json!({"kinds": {"Widget": {"sensitive": paths.map(|path| format!("spec.{path}"))}}}).to_string(),
    );
    let checked = world.run_json(&["check"]).assert_lacks("[name=web].port").assert_lacks("any[0]");
    let expected =
        ["ports[0].prot, which is not", "did you mean name?", "spec.ports is a list", "spec.resources is not a list"];
    assert_says(&checked.stdout, &expected);
}

#[test]
fn managed_fields_say_who_set_a_field_last() {
    let entry = |manager: &str, minute: u8, spec: Value| json!({"manager": manager, "time": format!("2027-01-02T17:{minute:02}:00Z"), "fieldsV1": {"f:spec": spec}});
    let managed = [
        entry("helm", 30, json!({"f:size": {}})),
        entry(
            "portal",
            10,
            json!({".": {}, "f:size": {}, "f:map": {}, "f:atomic": {}, "f:keyed": {r#"k:{"name":"a"}"#: {"f:n": {}}}}),
        ),
        entry("kubectl-edit", 20, json!({"f:keyed": {r#"k:{"name":"b"}"#: {"f:n": {}}}})),
    ];
    let items = json!([{"name": "a", "n": 1}, {"name": "b", "n": 2}]);
    let spec = json!({"size": 1, "map": {"defaulted": 1}, "atomic": items, "keyed": items});
    let object = json!({"metadata": {"name": "x", "uid": "u", "managedFields": managed}, "spec": spec});
    let object = Object::from_json(object.to_string().as_bytes()).unwrap();
    let last_set = |path: &str| object.last_set(&path.parse::<FieldPath>().unwrap());

    assert_eq!(last_set("spec.size").unwrap().time, "2027-01-02T17:30:00Z".parse().ok());
    let cases = [
        ("spec.size", Some("helm")),
        ("spec.atomic[name=b].n", Some("portal")),
        ("spec.keyed[0].n", Some("portal")),
        ("spec.keyed[name=b].n", Some("kubectl-edit")),
        ("spec.map.defaulted", None),
        ("spec.atomic[0].absent", None),
    ];
    for (path, manager) in cases {
        assert_eq!(last_set(path).map(|set| set.manager).as_deref(), manager, "{path}");
    }
}
