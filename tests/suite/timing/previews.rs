//! `--where`, `--set`, and plans that are saved before the portal is changed.

use super::*;

#[test]
fn where_selects_by_any_column_and_a_mistake_shows_the_values_that_exist() {
    let world = world();
    staged_fleet(&world);
    let cases = [
        (&["plan=mini"][..], &["free"][..]),
        (&["plan!=mini", "control_plane=*-a"], &["paid"]),
        (&["name=free", "NAME=paid"], &["paid", "free"]),
        (&["cpu_limits="], &["paid", "free", "staging"]),
    ];
    for (conditions, expected) in cases {
        let flags: Vec<_> = conditions.iter().flat_map(|condition| ["--where", condition]).collect();
        let selected = world.run_json(&[&["--diff"], &flags[..]].concat()).json();
        let names: Vec<_> =
            selected["instances"].as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap()).collect();
        assert_eq!(names, expected, "{conditions:?}");
    }
    let mistakes = [
        (["--where", "plan=gold"], "choose from: mini, small"),
        (["--where", "plan=Mini"], "did you mean mini?"),
        (["--where", "plann=mini"], "did you mean plan?"),
        (["--where", "plan"], "tier=free"),
        (["--organization", "nordwind"], "choose from: acme, zug"),
        (["--organization", "ACME"], "did you mean acme?"),
    ];
    for (selector, expected) in mistakes {
        world.run(&[&["--diff"], &selector[..]].concat()).assert_code(2).assert_contains(expected);
    }
}

#[test]
fn set_previews_a_value_and_its_plan_applies_only_once_the_portal_has_that_value() {
    let world = world();
    let instances = fleet(&world, 2);
    let (before, set) = (resource_versions(&instances), format!("{VERSION}=15.0.0"));
    let preview = world.run_json(&["--diff", "--set", &set, "--save", "plan.json"]).assert_code(1);
    assert_eq!(changes(&preview, "git-0"), serde_json::json!([[VERSION, "14.0.0", "15.0.0", "hardcoded"]]));
    world.run(&["--yes", "--set", &set]).assert_code(2);

    let early = apply(&world, &["--plan", "plan.json"]).assert_code(1);
    assert_says(&reason(&early, "git-0"), &["none of the saved plan's changes apply"]);
    ask_for(&world, "15.0.1");
    assert_eq!(apply(&world, &["--plan", "plan.json"]).assert_code(1).count("stale"), 2);
    assert_eq!(resource_versions(&instances), before);

    ask_for(&world, "15.0.0");
    assert_eq!(apply(&world, &["--plan", "plan.json"]).assert_code(0).count("applied"), 2);
    assert_eq!(apply(&world, &["--plan", "plan.json"]).assert_code(0).count("in_sync"), 2);
}
