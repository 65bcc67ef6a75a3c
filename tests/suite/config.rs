//! The config file.

use sandbox::Kind;
use serde_json::json;

use crate::common::*;

#[test]
fn a_mistake_is_reported_with_its_line_and_the_way_out() {
    let world = world();
    let nested = format!("annotations: {}", "[".repeat(200_000));
    let cases = [
        ("# portal\nquerys:\n  instances: x\n", &["line 2", "querys", "did you mean queries?"][..]),
        ("defaults:\n  soak: 1s\n  max-changes: 5\n", &["line 3", "did you mean max_changes?"]),
        (
            "kinds:\n  Widget:\n    plan:\n      cpu_limit: spec.cpu\n",
            &["line 4", "kinds.Widget.plan", "did you mean cpu_limits?"],
        ),
        ("kinds:\n  Widget:\n    platform: crosplane\n", &["line 3", "did you mean crossplane?"]),
        ("kinds:\n  Widget:\n    versions: [version]\n", &["kinds.Widget", "did you mean spec.version?"]),
        ("defaults:\n  max_changes: many\n", &["line 2", "defaults.max_changes"]),
        ("defaults:\n  timeout: 15\n", &["line 2", "defaults.timeout", "with its unit"]),
        ("defaults:\n  yes: true\n", &["line 2", "unknown key yes"]),
        ("holds:\n  - service: codey\n", &["line 2", "reason"]),
        ("annotations:\n  a: x\n  a: y\n", &["duplicate", "\"a\""]),
        ("holds:\n  - {instance: [], reason: audit}\n", &["line 2", "list is empty"]),
        ("annotations:\n  a: '{{ 2 * row.cpu_limits }}'\n", &["row.cpu_limits | quantity"]),
        ("annotations:\n  a: 1.10\n", &["annotation a", "quotes"]),
        ("annotations:\n  a: \"{{ row.name \"\n", &["template for a", "syntax"]),
        ("annotations:\n  a: {{ row.name }}\n", &["line 2", "in quotes"]),
        ("defaults:\n  soak:\u{a0}1s\n  timeout: 1s\n", &["line 2", "no-break space"]),
        ("```yaml\ndefaults: {}\n```\n", &["line 1", "Markdown fence"]),
        ("defaults:\n\tsoak: 1s\n", &["line 2", "tab"]),
        ("encryption: hunter22\n", &["line 1", "secret_keys"]),
        ("database_url:postgres://user:hunter22@127.0.0.1/portal\n", &["key: value"]),
        ("windows:\n  - open: Tue 25:00-04:00\n", &["line 2", "Tue 25:00-04:00", "Tue,Wed 22:00-04:00"]),
        ("windows:\n  - open: Tue 22:00-04:00 Zürch\n", &["line 2", "Zürch", "Europe/Zurich"]),
        ("windows:\n  - {open: Tue,Wed 22:00-04:00}\n", &["line 2", "quotes"]),
        ("windows:\n  - {organization: acme}\n", &["line 2", "open"]),
        ("windows:\n  - {open: Tue 22:00-04:00, where: tier}\n", &["line 2", "\"tier\"", "tier=free"]),
        ("stages:\n  - {name: a, where: {tier: free}}\n", &["line 2", "tier=free"]),
        ("stages:\n  - {name: a, service: x, bake: 24}\n", &["line 2", "bake", "1h30m"]),
        ("stages:\n  - {name: a, service: x}\n  - {name: a}\n", &["stage 2", "name of an earlier one"]),
        ("holds:\n  - {service: x, reason: y, until: 01/02/2099}\n", &["line 2", "01/02/2099", "ambiguous", "write"]),
        ("holds:\n  - {service: x, reason: y, until: 3d}\n", &["line 2", "3d", "2027-03-01"]),
        ("holds:\n  - {service: x, reason: y, only: plans}\n", &["line 2", "did you mean plan?"]),
        ("notify: https://chat.example.com/hooks/hunter22\n", &["line 1", "url"]),
        ("notify:\n  - https://chat.example.com/hooks/hunter22\n", &["line 2", "url"]),
        ("notify: {url:https://chat.example.com/hooks/hunter22}\n", &["line 1", "url"]),
        ("windows:\n  - open: [Tue,Wed 22:00-04:00]\n", &["line 2", "\"Tue\" is ambiguous", "Tue 00:00-24:00"]),
        ("windows:\n  - open: Wed 22:00-04:00 CET\n", &["line 2", "\"CET\" is ambiguous", "Europe/Zurich"]),
        ("windows: [Wed 22:00-04:00]\n", &["line 1", "open: \"Tue,Wed"]),
        ("stages: [staging, production]\n", &["line 1", "{name: free"]),
        ("holds:\n  - {where: 'tier!=free,region=ch', reason: y}\n", &["line 2", "several conditions"]),
        (&nested, &["nested"]),
        (&"# filler\n".repeat(200_000), &["limit of 1 MiB"]),
    ];
    for (yaml, expected) in cases {
        world.write_config(yaml);
        let failed = world.run(&["--diff"]).assert_code(2).assert_lacks("hunter22");
        assert_says(&failed.stderr, &[expected, &["config.yaml", "hint:"]].concat());
    }
    world.run(&["--diff", "--config", "absent.yaml"]).assert_code(2).assert_contains("absent.yaml");
}

#[test]
fn it_gives_the_same_result_however_an_editor_saves_it() {
    let world = world();
    world.add(Kind::WIDGET, "w");
    let clean = "# Zürich\nannotations:\n  place: Zürich\n  note: |\n    one\n    two\n";
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let expected = json!([
        ["metadata.annotations.note", null, "one\ntwo", "annotations"],
        ["metadata.annotations.place", null, "Zürich", "annotations"],
    ]);
    let texts =
        [clean.into(), format!("\u{feff}{clean}"), clean.replace('\n', "\r\n"), format!("---\n{}", clean.trim_end())];
    for saved in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        world.write_config(saved);
        assert_eq!(changes(&diff(&world), "w"), expected);
    }
    world.write_config(b"annotations:\n  place: Z\xfcrich\n");
    world.run(&["--diff"]).assert_code(2).assert_contains("line 2 is not valid UTF-8");

    for empty in ["", "# nothing yet\n", "kinds:\nholds:\nannotations:\ndefaults:\n  # soak: 1s\n"] {
        world.write_config(empty);
        diff(&world).assert_code(0);
    }
}

#[test]
fn stages_windows_and_holds_give_the_same_result_however_they_are_saved_or_spelt() {
    let world = world();
    for (name, organization) in [("first", "acme"), ("held", "Zürich AG"), ("last", "bern")] {
        world.instance(Kind::CODEY, name).organization(organization).create();
    }
    ask_for(&world, "15.0.0");
    let opens = (jiff::Timestamp::now() + jiff::SignedDuration::from_hours(72)).strftime("%F").to_string();
    let opens: jiff::Timestamp = format!("{opens}T22:00Z").parse().unwrap();
    let config = |bake: &str, open: &str, until: &str| {
        format!(
            "stages:\n- name: one\n  organization: acme\n  bake: {bake}\nwindows:\n- open: {}\n\
             holds:\n- organization: Zürich AG\n  until: {until}\n  reason: audit\n",
            opens.strftime(open)
        )
    };
    let clean = config("24h", "%a 22:00-04:00", "2099-03-15");
    let texts = [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        clean.replace('ü', "u\u{308}"),
        config("1 day", "%As 10pm-4am UTC", "March 15, 2099"),
        config("P1D", "['%^a 23:00 – 05:00 +01:00']", "15.03.2099"),
        config("1d", "%A 22:00 for 6h", "2099-03-15T01:00:00+01:00"),
        clean,
    ];
    for text in texts {
        world.write_config(&text);
        let shown = diff(&world).assert_code(1);
        let times = ["first", "last"].map(|name| shown.instance(name)["not_before"].clone());
        assert_eq!(times, [json!(opens), json!(opens + jiff::SignedDuration::from_hours(7 * 24))], "{text}");
        assert_says(&reason(&shown, "held"), &["until 2099-03-15 00:00 UTC"]);
    }
}

#[test]
fn a_flag_beats_the_environment_which_beats_the_file() {
    let world = world();
    fleet(&world, 2);
    ask_for(&world, "15.0.0");
    world.write(
        ".config/reconcile/config.yaml",
        "database_url: sqlite:../../../portal.db\nstate_dir: ~/kept\ndefaults:\n  max_changes: '1'\n",
    );
    let bare = |arguments: &[&str]| {
        world.command(arguments).env_remove("RECONCILE_DATABASE_URL").env_remove("RECONCILE_STATE_DIR")
    };

    bare(&["--diff"]).env("RECONCILE_DATABASE_URL", "sqlite:env.db").run().assert_code(2).assert_contains("env.db");
    let both = bare(&["--diff", "--database-url", "sqlite:flag.db"]).env("RECONCILE_DATABASE_URL", "sqlite:env.db");
    both.run().assert_code(2).assert_contains("flag.db");

    bare(&["--yes"]).run().assert_code(1).assert_contains("--max-changes 1");
    bare(&["--yes", "--max-changes", "2", "--allow-unverified"]).run().assert_code(0);
    assert!(world.home().join("kept").is_dir() && !world.state_dir().exists());
}
