//! Annotation templates.

use sandbox::{Kind, Plan};
use serde_json::{Value, json};

use crate::common::*;

#[test]
fn the_documented_billing_template_follows_the_run_and_stays_json_whatever_the_portal_holds() {
    let world = world();
    let awkward = "Müller \"&\" {{ 7 * 7 }} \\ <Co>\nline";
    let db = world.instance(Kind::POSTGRESQL, "db").organization(awkward).plan(Plan::named("standard-\"4\""));
    let db = db.parameters(json!({"size": {"disk": "20480Mi"}})).create();
    world.portal.set_hardcoded("postgresql", json!({"spec.parameters.instances": 3}));
    world.write_config(crate::docs::yaml_block("docs/configuration.md", "billing.servala.com/items"));

    apply(&world, &[]).assert_code(0);

    let items: Value = serde_json::from_str(&db.annotation("billing.servala.com/items").unwrap()).unwrap();
    let group = format!("{awkward}: db");
    let expected = json!({"items": [
        {"productID": "postgresql-standard-\"4\"", "value": "3", "itemDescription": "Compute", "itemGroupDescription": group},
        {"productID": "postgresql-storage", "value": "60", "itemDescription": "Storage in GiB", "itemGroupDescription": group},
    ]});
    assert_eq!(items, expected);
    diff(&world).assert_code(0);

    world.write_config("");
    apply(&world, &[]).assert_state("db", "in_sync");
    assert!(db.annotation("billing.servala.com/items").is_some());
}

#[test]
fn a_template_sees_the_defaults_that_the_server_is_going_to_add() {
    let world = world();
    let db = world.add(Kind::POSTGRESQL, "db");
    world.portal.set_hardcoded("postgresql", json!({"spec.parameters.network.serviceType": "LoadBalancer"}));
    world.write_config(
        "annotations:\n  filter: \"{{ live.spec.parameters.network.ipFilter | default([]) | join(',') }}.\"\n",
    );
    apply(&world, &[]).assert_code(0);
    assert_eq!(db.annotation("filter").as_deref(), Some("0.0.0.0/0."));
    diff(&world).assert_code(0);
}

#[test]
fn a_kind_overrides_a_template_and_only_null_removes() {
    let world = world();
    let w = world.instance(Kind::WIDGET, "w").annotation("old", "x").annotation("blank", "kept").create();
    let git = world.add(Kind::CODEY, "git");
    world.write_config("annotations: {tier: any, old: null, blank: '{% if false %}x{% endif %}'}\nkinds: {Widget: {annotations: {tier: widget}}}");
    apply(&world, &[]).assert_code(0);
    assert_eq!(w.at("/metadata/annotations"), json!({"tier": "widget", "blank": "kept"}));
    assert_eq!(git.at("/metadata/annotations"), json!({"tier": "any"}));
}

#[test]
fn a_template_that_fails_or_runs_away_refuses_its_instances() {
    let world = world();
    world.instance(Kind::WIDGET, "w").organization("quo\"te").create();
    let cases = [
        ("{{ row.plann }}", "row.plann"),
        (r#"{"org": "{{ row.organization }}"}"#, "invalid JSON"),
        (r#"["{{ row.organization }}"]"#, "invalid JSON"),
        ("{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}", "more than 100000 steps"),
        ("{% for a in range(9999) %}{{ 'x' * 999 }}{% endfor %}", "more than 256 KiB"),
    ];
    for (template, cause) in cases {
        world.write_config(format!("annotations:\n  a: |\n    {template}\n"));
        assert_says(
            &reason(&diff(&world).assert_code(3).assert_state("w", "refused"), "w"),
            &["template for a", cause],
        );
        world.run(&["check"]).assert_code(3).assert_contains(cause);
    }
}
