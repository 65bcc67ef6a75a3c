//! `-o markdown`, as a real parser reads it, and who last set a field.

use proptest::prelude::*;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use reconcile::markdown::escape;
use sandbox::{Kind, ZONE_A};
use serde_json::json;

use crate::common::*;

const HOSTILE: &str = "@all <!here> #12 [x](http://e.example) www.e.example <b>x</b> _y_ ~~z~~ :tada: | ``` $a$ &amp;";

/// The text outside of code, and the text inside it. Any markup that reconcile does not make is a failure.
fn parse(markdown: &str) -> (String, String) {
    let (mut prose, mut code, mut is_in_block) = (String::new(), String::new(), false);
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_MATH;
    for event in Parser::new_ext(markdown, options) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => is_in_block = true,
            Event::End(TagEnd::CodeBlock) => is_in_block = false,
            Event::Text(text) if !is_in_block => prose += &text,
            Event::Text(text) | Event::Code(text) => code += &format!("{text} "),
            Event::Start(Tag::Paragraph | Tag::Strong | Tag::List(None) | Tag::Item) => {}
            Event::Start(Tag::Table(_) | Tag::TableHead | Tag::TableRow | Tag::TableCell) => {}
            Event::End(_) => prose.push(' '),
            other => panic!("{other:?} in:\n{markdown}"),
        }
    }
    for live in ["@", "#", "://", "www.e", ":tada:", "<"] {
        assert!(!prose.contains(live), "{live} is outside of code in:\n{markdown}");
    }
    (prose, code)
}

#[test]
fn customers_text_stays_text_in_the_diff_the_result_and_the_status() {
    let world = world();
    let trouble = json!({"conditions": [{"type": "Ready", "status": "False", "message": HOSTILE}]});
    let note = json!({"settings": {"note": format!("```\n````\n{HOSTILE}\n")}});
    world.instance(Kind::WIDGET, "w").service(HOSTILE).spec(note).status(trouble).create();
    world.instance(Kind::WIDGET, "held").annotation("reconcile/hold", &format!("x\n\n# {HOSTILE}")).create();
    world.portal.set_hardcoded(HOSTILE, json!({"spec.settings.note": "plain"}));

    let shown = world.run(&["--diff", "-o", "markdown", "--color", "always"]).assert_code(1).stdout;
    assert_says(&shown, &["`````diff\n  spec:", "\n+     note: \"plain\""]);
    let (prose, code) = parse(&shown);
    assert_says(&prose, &["on hold by annotation", "1 to update"]);
    assert_says(&code, &[HOSTILE]);

    let status = world.run(&["status", "-n", &world.namespace(), "-o", "markdown"]).stdout;
    assert!(status.starts_with("| SERVICE | INSTANCES | VERSIONS | HEALTH |\n|---|"), "{status}");
    assert!(status.lines().filter(|line| line.starts_with('|')).take(4).all(|row| row.matches('|').count() == 5));
    assert_says(&parse(&status).0, &["1 unhealthy"]);
    assert_says(&parse(&world.run(&["status", "w", "-o", "markdown"]).stdout).1, &["spec.settings.note"]);

    let applied = world.run(&["--yes", "--no-wait", "-o", "markdown"]).assert_code(0).stdout;
    let (prose, code) = parse(&applied);
    assert_says(&prose, &["1 applied"]);
    assert_says(&code, &["reconcile rollback"]);
    for (command, says) in [("history", "RESULT"), ("check", "portal"), ("hold", "no holds")] {
        let (prose, code) = parse(&world.run(&[command, "-o", "markdown"]).stdout);
        assert_says(&(prose + &code), &[says]);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]
    #[test]
    fn escaped_text_is_one_paragraph_that_reads_the_same(text in r"([!-_a-~]{1,3}|www\.|1\.|  ?|---|@all ){1,12}") {
        let markdown = escape(&text);
        parse(&markdown);
        let mut read = String::new();
        for event in Parser::new(&markdown) {
            match event {
                Event::Text(part) | Event::Code(part) => read += &part,
                event => prop_assert!(matches!(event, Event::Start(Tag::Paragraph) | Event::End(_)), "{}", markdown),
            }
        }
        prop_assert_eq!(read.replace('‹', "<").replace('›', ">").replace('＠', "@"), text.split_whitespace().collect::<Vec<_>>().join(" "));
    }
}

#[test]
fn a_drifted_field_says_who_set_it_and_equal_changes_stay_one_group() {
    let world = world();
    let instances = world.instance(Kind::WIDGET, "w").create_many(3);
    for (instance, manager) in instances.iter().zip(["portal", "portal", "kubectl-edit"]) {
        let (manager, patch) = (format!("--field-manager={manager}"), r#"{"spec": {"version": "7"}}"#);
        let args =
            ["patch", "widget", &instance.name, "-n", &instance.namespace, "--type=merge", &manager, "-p", patch];
        world.kubectl(ZONE_A, &args).run().assert_code(0);
    }
    world.portal.set_hardcoded("widget", json!({"spec.version": "8"}));

    let text = world.run(&["--diff"]).stdout;
    assert_says(&text, &["3 instances", r#"version: "7"    # set by portal (2), kubectl-edit (1), "#]);
    assert_eq!(text.matches("set by").count(), 1);
    world.run(&["--diff", "--instance", "w-2"]).assert_contains("# set by kubectl-edit, 20");
    assert_eq!(diff(&world).instance("w-2")["changes"][0]["last_set"]["manager"], "kubectl-edit");
}

#[test]
fn on_a_narrow_terminal_who_set_a_field_gets_a_line_of_its_own() {
    let world = world();
    let long = "a-version-with-a-rather-long-name-1";
    widget(&world, json!({"version": long}), json!({"spec.version": "2"}));
    let shown = world.command(&["--diff", "--color", "never"]).terminal().wait().assert_code(1).text();
    let lines: Vec<_> = shown.lines().map(str::trim).collect();
    let place = lines.iter().position(|line| line.starts_with("# set by")).unwrap_or_else(|| panic!("{shown}"));
    assert!(lines[place + 1].ends_with(&format!("{long}\"")), "{shown}");
}
