//! Each stated limit, at it and just past it, with memory and processor time capped.

use sandbox::{Fault, Kind, Output, World, ZONE_A};
use serde_json::json;

use crate::common::*;

const MIB: usize = 1024 * 1024;

/// Processor time does not depend on how busy the machine is.
fn capped(world: &World, arguments: &[&str]) -> Output {
    let script = r#"ulimit -v 1000000 && ulimit -t 10 && exec "$@""#;
    let shell = [&["-c", script, "sh", BINARY, "--diff", "-o", "json"], arguments].concat();
    // glibc would otherwise reserve 64 MiB of addresses for each thread.
    world.program("sh", &shell).env("MALLOC_ARENA_MAX", "1").run()
}

fn refused_config(world: &World, yaml: &str, why: &str) {
    world.write_config(yaml);
    capped(world, &[]).assert_code(2).assert_contains(why).assert_contains("hint");
}

#[test]
fn a_config_file_of_more_than_a_mebibyte() {
    let world = world();
    world.write_config("#".repeat(MIB));
    capped(&world, &[]).assert_code(0);
    refused_config(&world, &"#".repeat(MIB + 1), "limit of 1 MiB");
    capped(&world, &["--config", "/dev/zero"]).assert_code(2).assert_contains("limit of 1 MiB");
}

#[test]
fn a_config_file_that_is_nested_too_deep() {
    let world = world();
    for depth in [129, 1001, 150_000] {
        for (open, close) in [("[", "]"), ("{a: ", "}"), ("- ", ""), ("? ", ""), ("[']',", "]")] {
            refused_config(&world, &format!("{}a{}", open.repeat(depth), close.repeat(depth)), "128 levels");
        }
    }
    refused_config(&world, "holds: &a [*a]", "128 levels");
}

#[test]
fn a_config_file_whose_aliases_expand_too_far() {
    let world = world();
    let repeated = |value: &str, times: usize| {
        format!("encryption:\n  salt_keys: [&a {value}]\n  secret_keys: [{}]", vec!["*a"; times].join(","))
    };
    let text = "x".repeat(500_000);
    world.write_config(repeated(&text, 7));
    capped(&world, &[]).assert_code(0);

    let laughs = (1..10).map(|level| format!("a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(10)));
    let laughs = format!("a0: &a0 lol\n{}", laughs.collect::<String>());
    for yaml in [
        repeated(&text, 8),
        repeated(&text, 20_000),
        repeated(&format!("1.{}", "0".repeat(500_000)), 20_000),
        repeated(&format!("!{text} a"), 20_000),
        repeated(&format!("[{}]", "[],".repeat(50_000)), 20_000),
        format!("{}\n---\n", repeated(&text, 20_000)),
        laughs,
    ] {
        refused_config(&world, &yaml, "limit of 4 MiB");
    }
}

#[test]
fn a_column_that_is_too_large_or_too_deep() {
    let world = world();
    world.add(Kind::WIDGET, "w");
    let of_size = |bytes: usize| format!("{{}}{}", " ".repeat(bytes - 2));
    // `spec` and `settings` are the first two levels.
    let nested = |depth: usize, open: &str, close: &str| {
        format!(r#"{{"spec.settings": {{"a": {}1{}}}}}"#, open.repeat(depth - 3), close.repeat(depth - 3))
    };
    let cases = [
        (of_size(2 * MIB), "in_sync", of_size(2 * MIB + 1), "limit of 2 MiB"),
        (nested(64, "[", "]"), "drifted", nested(65, "[", "]"), "64 levels"),
        (nested(64, r#"{"a":"#, "}"), "drifted", nested(65, r#"{"a":"#, "}"), "64 levels"),
        (json!({}).to_string(), "in_sync", nested(100_000, r#"{"a":"#, "}"), "64 levels"),
    ];
    for (at_the_limit, state, past_it, why) in cases {
        world.portal.set_hardcoded_text("%", "widget", &at_the_limit);
        capped(&world, &[]).assert_state("w", state);
        world.portal.set_hardcoded_text("%", "widget", &past_it);
        assert_says(&reason(&capped(&world, &[]).assert_state("w", "refused"), "w"), &[why]);
    }
}

#[test]
fn a_line_of_a_mebibyte_that_is_full_of_secrets_is_masked_within_the_caps() {
    let world = world();
    let line: String = (0..30).map(|number| format!("token={number}{} ", "x".repeat(MIB / 30))).collect();
    widget(&world, json!({}), json!({"spec.description": line.trim_end()}));
    assert_eq!(changes(&capped(&world, &[]).assert_code(1), "w")[0][2], "token=***");
}

#[test]
fn a_duration_of_more_than_thirty_days() {
    let world = world();
    capped(&world, &["--timeout", "30d"]).assert_code(0);
    for duration in ["30d1s", "721h", "99999999999999999999h"] {
        capped(&world, &["--timeout", duration]).assert_code(2).assert_contains("at most 30d");
    }
    refused_config(&world, "defaults: {soak: 720h1s}", "at most 30d");
}

#[test]
fn an_annotation_that_is_too_deep() {
    let world = world();
    world.add(Kind::WIDGET, "w");
    let with_depth = |depth: usize| {
        // `metadata`, `annotations` and the key are the first three levels.
        let column = format!(r#"{{"a": {}{}}}"#, "[".repeat(depth - 3), "]".repeat(depth - 3));
        let query = format!(
            "SELECT '{ZONE_A}' control_plane, '{}' namespace, 'w' name, '{}/v1' api_version, 'Widget' kind, '{column}' annotations",
            world.namespace(),
            Kind::WIDGET.group
        );
        world.write_config(json!({"queries": {"instances": query}}).to_string());
        capped(&world, &[])
    };
    with_depth(64).assert_state("w", "drifted");
    assert_says(&reason(&with_depth(65).assert_state("w", "refused"), "w"), &["64 levels"]);
}

#[test]
fn an_answer_of_more_than_128_mebibytes() {
    let world = world();
    world.add(Kind::WIDGET, "w");
    let proxy = world.proxy(ZONE_A);
    proxy.set_rule(|_| Fault::Respond { status: 200, headers: Vec::new(), body: " ".repeat(128 * MIB + 1) });
    capped(&world, &[]).assert_code(3).assert_state("w", "unknown").assert_contains("limit of 128 MiB");
}
