//! No secret is printed, whoever repeats it.

use sandbox::{Database, Kind, World, ZONE_A};
use serde_json::json;

use crate::common::*;

/// Everything that the reading commands print.
pub fn all_output(world: &World) -> String {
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

#[test]
fn no_ordinary_shape_of_secret_is_printed_whole_or_in_part() {
    let world = world();
    let texts = [
        "'dbpassword' => 'hunter1',",
        "Authorization: Token hunter2",
        "password: two hunter3 words",
        "ALTER ROLE app WITH PASSWORD 'hunter4';",
        "user:hunter5@tcp(db)/app",
        "curl -u a:hunter6 https://example.com",
        "db:\n  password: |\n    hunter7\n\n    hunter8\n  host: shown-after-the-block",
        "<apiKey>hunter9</apiKey>",
        r#"<property name="password" value="hunter10"/>"#,
        "-----BEGIN PGP PRIVATE KEY BLOCK-----\n\nhunter11\n=hunter12\n-----END PGP PRIVATE KEY BLOCK-----",
        "https://maps.example.com/api?key=hunter13",
        "https://chat.example.com/hooks/hunter14",
        "https://discord.com/api/webhooks/1234/hunter15",
        "eyJhbGciOiJub25lIn0.hunter16.hunter17",
        "ghp_hunter18",
    ];
    let mut settings = json!({
        "ADMIN_PW": "hunter20", "PSK": "hunter21", "SMTP_PASS_B64": "hunter22", "ENCRYPTION_KEY_BASE64": "hunter23",
    });
    for (number, text) in texts.iter().enumerate() {
        settings[format!("text{number}")] = json!(text);
    }
    widget(&world, json!({}), json!({"spec.settings": settings}));
    let printed = all_output(&world);
    assert_eq!(printed.lines().find(|line| line.contains("hunter")), None);
    assert_says(&printed, &["'dbpassword' => ***", "user:***@tcp(db)/app", "host: shown-after-the-block"]);
}

#[test]
fn a_setting_about_passwords_is_shown() {
    let world = world();
    let settings = json!({
        "INVALIDATE_REFRESH_TOKENS": "true", "MIN_PASSWORD_LENGTH": "12", "bypass": "on",
        "file": "password_encryption = scram-sha-256\nMIN_PASSWORD_LENGTH = 12", "password_encryption": "scram-sha-256",
    });
    widget(&world, json!({}), json!({"spec.settings": settings}));
    let expected = settings.as_object().unwrap().iter();
    let expected = expected.map(|(key, value)| json!([format!("spec.settings.{key}"), null, value, "hardcoded"]));
    assert_eq!(changes(&diff(&world), "w"), json!(expected.collect::<Vec<_>>()));
}

#[test]
fn a_public_path_is_shown_whatever_it_looks_like_also_in_the_history() {
    let world = world();
    world.write_config(
        "kinds:\n  Widget:\n    sensitive: [spec.settings.vault]\n    public:\n    - spec.password\n    \
         - spec.settings.vault.host\n    - spec.settings.env[name=MAP_KEY].value\n    \
         - spec.settings.more[name=APP_KEY].value\n    - spec.description\n",
    );
    let variables =
        |name: &str, value: &str| json!([{"name": name, "value": value}, {"name": "PW", "value": "hunter1"}]);
    let old = json!({"password": "shown-0", "settings": {"more": variables("APP_KEY", "shown-1")}});
    let applied_by_kubectl = json!({"spec": old}).to_string();
    let w = world.instance(Kind::WIDGET, "w").spec(old);
    w.annotation("kubectl.kubernetes.io/last-applied-configuration", &applied_by_kubectl).create();
    let hardcoded = json!({
        "spec.password": "shown-2",
        "spec.settings.vault": {"host": "shown-3", "role": "hunter2"},
        "spec.settings.env": variables("MAP_KEY", "shown-4"),
        "spec.settings.more[0].value": "shown-5",
        "spec.description": "a copy of hunter2",
    });
    world.portal.set_hardcoded("widget", hardcoded);

    let preview = world.run(&["--diff"]).text();
    let run = run_id(&apply(&world, &["--no-wait"]).assert_code(0));
    world.write_config("");
    for printed in [preview, world.run(&["history", &run]).text(), world.run_json(&["history", &run]).text()] {
        assert_says(&printed, &["shown-0", "shown-1", "shown-2", "shown-3", "shown-4", "shown-5"]);
        assert!(!printed.contains("hunter"), "{printed}");
    }
}

#[test]
fn the_settings_of_a_stock_postgresql_are_readable() {
    let world = World::on(BINARY, Database::Postgres);
    let rows = world.portal.sql("SELECT name, coalesce(boot_val, '') FROM pg_settings");
    let settings: Vec<_> = rows.into_iter().map(|row| (row[0].clone().unwrap(), row[1].clone().unwrap())).collect();
    let text: String = settings.iter().map(|(name, value)| format!("{name} = '{value}'\n")).collect();
    assert_readable(&world, &settings, &text);
}

/// For a config file that the project may not hold a copy of.
#[test]
#[ignore = "set STOCK_CONFIG to a file of `name = value` lines, which may be commented out"]
fn the_settings_of_a_stock_config_file_are_readable() {
    let file = std::fs::read_to_string(std::env::var("STOCK_CONFIG").unwrap()).unwrap();
    let setting = regex::Regex::new(r"(?m)^[;#]?([A-Za-z_][\w.]*) *= *(.*)").unwrap();
    let settings: Vec<_> = setting.captures_iter(&file).map(|found| (found[1].into(), found[2].into())).collect();
    assert_readable(&world(), &settings, &setting.replace_all(&file, "$1 = $2"));
}

/// At least 95% of the settings are shown as they are, both as keys of an object and as lines of one text.
fn assert_readable(world: &World, settings: &[(String, String)], text: &str) {
    let keyed: Vec<_> = settings.iter().map(|(name, value)| json!({name: value})).collect();
    widget(world, json!({}), json!({"spec.settings.keyed": keyed}));
    let shown = changes(&diff(world), "w")[0][2].take();
    let hidden_keys: Vec<_> = keyed.iter().enumerate().filter(|(place, setting)| shown[place] != **setting).collect();

    world.portal.set_hardcoded("widget", json!({"spec.description": text}));
    let shown = changes(&diff(world), "w")[0][2].take();
    let shown: std::collections::HashSet<_> = shown.as_str().unwrap().lines().collect();
    let hidden: Vec<_> = text.lines().filter(|line| !shown.contains(line)).collect();
    let is_setting = |line: &&&str| settings.iter().any(|(name, _)| line.starts_with(&format!("{name} = ")));
    let hidden_lines: Vec<_> = hidden.iter().filter(is_setting).collect();

    let total = settings.len();
    println!("of {total} settings, {} are masked as keys: {hidden_keys:?}", hidden_keys.len());
    println!("and {} as text: {hidden_lines:?}", hidden_lines.len());
    println!("of all {} lines, {} have a mask", text.lines().count(), hidden.len());
    assert!(total > 200 && hidden_keys.len() * 20 <= total && hidden_lines.len() * 20 <= total);
}
