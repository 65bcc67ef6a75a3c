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
    bare(&["--yes", "--max-changes", "2"]).run().assert_code(0);
    assert_eq!(world.home().join("kept/runs").read_dir().unwrap().count(), 1);
}
