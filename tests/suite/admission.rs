//! What admission webhooks answer: other spellings, warnings, and denials with odd codes.

use reconcile::profile::{Profile, compare};
use sandbox::{Fault, Kind, ZONE_A};
use serde_json::{Value, json};

use crate::common::*;

#[test]
fn a_value_that_a_webhook_respells_is_in_sync_and_holds_up_nothing() {
    let world = world();
    let intent = json!({
        "spec.settings": {"renew": "2160h", "cache": "1024Mi", "sidecars": [{"name": "mine"}]},
        "spec.tags": ["b", "a"],
    });
    let w = widget(&world, json!({}), intent.clone());
    let _webhook = world.mutating_webhook(ZONE_A, |object| {
        let spec = &mut object["spec"];
        (spec["settings"]["renew"], spec["settings"]["cache"]) = (json!("2160h0m0s"), json!("1Gi"));
        spec["settings"]["sidecars"] = json!([{"name": "injected", "image": "proxy"}, {"name": "mine"}]);
        spec["tags"].as_array_mut().unwrap().sort_by_key(Value::to_string);
    });
    apply(&world, &["--no-wait"]).assert_code(0).assert_state("w", "applied");
    assert_eq!(w.at("/spec/tags"), json!(["a", "b"]));
    diff(&world).assert_code(0).assert_state("w", "in_sync");

    let mut more = intent;
    more["spec.description"] = json!("new");
    world.portal.set_hardcoded("widget", more);
    let applied = apply(&world, &["--no-wait"]).assert_code(0);
    assert_eq!(changes(&applied, "w"), json!([["spec.description", null, "new", "hardcoded"]]));
}

#[test]
fn only_another_spelling_holds_and_none_is_the_same_without_the_servers_word() {
    let (profile, path) = (Profile::default(), "spec.a".parse().unwrap());
    let cases = [
        (json!("90m"), json!("1h30m0s"), true),
        (json!("1.5h"), json!("1h30m0s"), true),
        (json!("7d"), json!("168h0m0s"), true),
        (json!("0"), json!("0s"), true),
        (json!(0.5), json!("500m"), true),
        (json!([{"a": 1}, {"a": 1, "b": "1h"}]), json!([{"a": 1, "b": "60m"}, {"a": 1}, 7]), true),
        (json!("90m"), json!("1h31m0s"), false),
        (json!("1M"), json!("1m0s"), false),
        (json!("1G"), json!("1Gi"), false),
        (json!("1.10"), json!("1.1"), false),
        (json!(["a", "a"]), json!(["a", "b"]), false),
        (json!(["a", "b"]), json!(["a"]), false),
    ];
    for (desired, actual, holds) in cases {
        assert_eq!(compare::holds(&profile, &path, Some(&desired), Some(&actual)), holds, "{desired} as {actual}");
        assert!(!compare::same(&profile, &path, Some(&desired), Some(&actual)), "{desired} and {actual}");
    }
}

#[test]
fn warnings_show_in_the_diff_once_and_without_secrets() {
    let world = world();
    world.instance(Kind::WIDGET, "w").spec(json!({"password": "hidden-word"})).create_many(3);
    world.portal.set_hardcoded("widget", json!({"spec.version": "2.0"}));
    let _webhook = world.answering_webhook(ZONE_A, |admission| {
        let mut warnings = vec![format!("\"{}\" restarts, größer", admission.name), "hidden-word is weak".into()];
        warnings.extend((admission.name == "w-2").then(|| "it has no backup".into()));
        json!({"allowed": true, "warnings": warnings})
    });
    let shown = world.run(&["--diff"]).assert_code(1).assert_lacks("hidden-word").stdout;
    let shown = shown.split_whitespace().collect::<Vec<_>>().join(" ");
    for once in ["version: \"2.0\"", "\" restarts, größer", "is weak", "it has no backup (for zone-a/"] {
        assert_eq!(shown.matches(once).count(), 1, "{once} in {shown}");
    }
    assert_says(&diff(&world).instance("w-1")["notes"].to_string(), &["the server warns: \\\"w-1\\\" restarts"]);
}

#[test]
fn a_denial_is_refused_whatever_its_code() {
    let world = world();
    let codes = [401, 404, 409, 410, 429, 500, 503];
    for code in codes {
        world.add(Kind::WIDGET, &format!("w-{code}"));
    }
    world.portal.set_hardcoded("widget", json!({"spec.version": "2.0"}));
    let _webhook = world.answering_webhook(ZONE_A, |admission| {
        json!({"allowed": false, "status": {"code": admission.name[2..].parse::<u16>().unwrap(), "message": "frozen"}})
    });
    for output in [diff(&world), apply(&world, &["--no-dry-run", "--no-wait"])] {
        for name in codes.map(|code| format!("w-{code}")) {
            assert_eq!(output.state_of(&name), "refused", "{output}");
            assert_says(&reason(&output, &name), &["frozen"]);
        }
    }
}

/// Only servers before 1.22 register a webhook with side effects, so a proxy gives their answer.
#[test]
fn a_webhook_that_does_not_support_dry_runs_leaves_the_change_not_validated() {
    let world = world();
    let w = widget(&world, json!({}), json!({"spec.version": "2.0"}));
    let proxy = world.proxy(ZONE_A);
    let message = r#"admission webhook "mutating.serviceinstances.servicecatalog.k8s.io" does not support dry run"#;
    let status = json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "reason": "BadRequest", "code": 400, "message": message});
    proxy.set_rule(move |request| match request.is_dry_run() {
        true => Fault::Respond { status: 400, headers: Vec::new(), body: status.to_string() },
        false => Fault::Pass,
    });
    world.run(&["--diff"]).assert_code(1).assert_contains("not validated");
    assert_eq!(diff(&world).json()["validated"], false);
    apply(&world, &["--no-wait"]).assert_code(0).assert_state("w", "applied");
    assert_eq!(version(&w), "2.0");
}
