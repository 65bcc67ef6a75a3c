//! No secret is printed, whoever repeats it.

use sandbox::{Kind, World, ZONE_A};
use serde_json::json;

use crate::common::*;

/// Everything that the reading commands print.
fn all_output(world: &World) -> String {
    let commands = [
        &["--diff", "--expand"][..],
        &["status", "--service", "widget"],
        &["status", "w"],
        &["check"],
        &["force-delete", "w", "--diff"],
    ];
    let formats = commands
        .iter()
        .flat_map(|command| ["text", "json"].map(|format| [command, &["-v", "-o", format][..]].concat()));
    formats.map(|arguments| world.run(&arguments).text()).collect()
}

#[test]
fn a_changed_secret_is_drift_and_is_masked_everywhere() {
    let world = world();
    world.write_config("kinds:\n  Widget:\n    sensitive: [spec.description]\n");
    let spec = |age: &str| {
        let settings = json!({
            "db": format!("postgres://app:{age}-hunter2@db/app"),
            "env": [{"name": "SMTP_PASSWORD", "value": format!("{age}-hunter3")}, {"name": "MODE", "value": "fast"}],
            "apiKey": format!("{age}-hunter4"),
        });
        json!({"password": format!("{age}-hunter1"), "description": format!("{age}-hunter5"), "settings": settings})
    };
    let w = widget(&world, spec("old"), json!({"spec": spec("new")}));

    let shown = world.run(&["--diff", "--save", "plan.json"]).assert_code(1).stdout;
    assert_eq!(shown.matches("masked value changes").count(), 5, "{shown}");
    assert_says(&shown, &["postgres://app:***@db/app", "password: \"***\""]);
    let mut printed = all_output(&world) + &std::fs::read_to_string(world.home().join("plan.json")).unwrap();

    let _controller = world.controller();
    let proxy = world.proxy(ZONE_A);
    let applied = apply(&world, &["--events", "-v"]).assert_code(0);
    printed += &applied.text();
    printed += &world.run(&["history", &run_id(&applied)]).text();
    printed += &world.run_json(&["history", &run_id(&applied)]).text();
    printed += &json!(world.cluster(ZONE_A).list(Kind::EVENT, &world.namespace())).to_string();
    let patches = proxy.writes().into_iter().flat_map(|write| write.json().as_array().cloned().unwrap_or_default());
    let marks: Vec<_> = patches.filter(|step| step["op"] == "add" && step.to_string().contains("rollout")).collect();
    assert_eq!(marks.len(), 1);
    printed += &marks[0].to_string();

    // The journal remembers that the path was sensitive, also without the config file.
    world.write_config("");
    printed += &world.run(&["rollback", "--diff"]).assert_code(1).text();
    assert!(!printed.contains("hunter"), "{printed}");
    assert_eq!(w.at("/spec/password"), "new-hunter1");
}

#[test]
fn a_secret_that_the_server_or_a_controller_repeats_is_struck_out() {
    let world = world();
    world.write_config("kinds:\n  Widget:\n    sensitive: [spec.color]\n");
    let w = widget(&world, json!({"password": "live <hunter1>"}), json!({"spec.color": "hunter2"}));
    w.patch_status(
        json!({"conditions": [{"type": "Ready", "status": "False", "message": "cannot log in with live <hunter1>"}]}),
    );
    let printed = all_output(&world);
    assert_says(&printed, &["Unsupported value", "cannot log in with ***"]);
    assert!(!printed.contains("hunter"), "{printed}");

    world.portal.set_hardcoded("widget", json!({"spec.password": "hunter3", "spec.version": "2.0"}));
    let _webhook = world.validating_webhook(ZONE_A, |admission| Err(format!("will not take {}", admission.object)));
    let printed = all_output(&world);
    assert_says(&printed, &["will not take"]);
    assert!(!printed.contains("hunter"), "{printed}");
}

#[test]
fn the_token_is_in_no_output() {
    let world = world();
    widget(&world, json!({}), json!({"spec.version": "2.0"}));
    let printed = all_output(&world);
    assert_says(&printed, &["debug: zone-a: PATCH"]);
    assert!(!printed.contains(&world.cluster(ZONE_A).credentials().token));
}

#[test]
fn a_secret_is_masked_in_the_forms_that_people_write_and_wherever_it_is_copied_to() {
    let world = world();
    world.write_config("annotations:\n  login: 'admin/{{ live.spec.password }}'");
    let settings = json!({
        "a": "smtp://me@example.com:hunter1@mail.example.com",
        "b": "https://hunter2hunter2@git.example.com/r.git",
        "c": "AccountName=a;AccountKey=hunter3;",
        "d": "https://blob.example.com/x?sv=1&sig=hunter4",
        "e": "<password>hunter5</password>",
        "f": [{"key": "DB_PASSWORD", "value": "hunter6"}],
        "g": ["--password", "hunter7", "--token=hunter8"],
        "h": "{\"auth\": {\"user\": \"hunter9\"}}",
        "i": "DB_PASS=hunter10\nA=b;ENCRYPTION_KEY='hunter 11' --passphrase hunter12\nAuthorization: Basic hunter13",
        "j": [{"key": "dedicated", "operator": "Exists"}, {"secretKeyRef": {"name": "login", "key": "parameters"}}],
        "plain": "https://example.com/shown?page=2",
    });
    widget(&world, json!({}), json!({"spec.password": "hunter0", "spec.settings": settings}));
    let _webhook = world.mutating_webhook(ZONE_A, |object| {
        object["spec"]["description"] = json!(format!("copied {}", object["spec"]["password"]));
    });
    let printed = all_output(&world);
    assert_says(
        &printed,
        &["https://example.com/shown?page=2", "key: \"dedicated\"", "key: \"parameters\"", "login: \"***\""],
    );
    assert_eq!(printed.lines().find(|line| line.contains("hunter")), None);
}
