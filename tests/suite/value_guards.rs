//! Mistakes in the portal: impossible resources, destructive changes, and lower versions.

use reconcile::{
    model::{Change, FieldPath},
    plan::{Allowances, guard},
};
use sandbox::{Kind, Plan};
use serde_json::{Value, json};

use crate::{
    common::*,
    health::{planner, subject},
};

const NOW: [&str; 1] = ["--no-wait"];
const ALLOWED: [&str; 3] = ["--no-wait", "--allow-destructive", "--allow-downgrade"];
const DISK: &str = "spec.parameters.size.disk";

#[test]
fn resources_that_no_pod_could_have_are_refused_whatever_the_flags() {
    let world = world();
    let cases = [
        ("zero", Plan::named("zero").limits("0", "0").requests("0", "0"), "0 is not above zero"),
        ("milli", Plan::named("milli").limits("1", "512m"), "512m is less than 1Mi"),
        ("under", Plan::named("under").limits("1", "1Gi").requests("2", "1Gi"), "limit 1 at"),
        ("live", Plan::named("live").limits("4", "512Mi"), "under the request 1Gi"),
    ];
    let live = json!({"size": {"cpu": "4", "memory": "4Gi", "requests": {"cpu": "1", "memory": "1Gi"}}});
    let instances = cases
        .map(|(name, plan, _)| world.instance(Kind::POSTGRESQL, name).plan(plan).parameters(live.clone()).create());
    let before = resource_versions(&instances);
    let applied = apply(&world, &ALLOWED).assert_code(3);
    for (name, _, why) in cases {
        assert_eq!(applied.state_of(name), "refused");
        assert_says(&reason(&applied, name), &[why]);
    }
    assert_eq!(resource_versions(&instances), before);
}

#[test]
fn the_portal_may_not_write_reconciles_annotations_or_pause_crossplane() {
    let world = world();
    world.add(Kind::WIDGET, "w");
    for (key, value) in [("reconcile/anything", json!("x")), ("crossplane.io/paused", json!("true"))] {
        world.portal.set_hardcoded("widget", json!({"metadata": {"annotations": {key: value}}}));
        assert_says(&reason(&apply(&world, &ALLOWED).assert_state("w", "refused"), "w"), &[key]);
    }
}

#[test]
fn a_destructive_change_needs_its_flag_and_says_what_is_lost() {
    let settings =
        json!({"work_mem": "8MB", "nodeSets": [{"name": "default", "count": 3}, {"name": "hot", "count": 2}]});
    let sets = "spec.parameters.service.pgSettings.nodeSets";
    let cases = [
        (json!({DISK: "5Gi"}), "shrink from 50Gi to 5Gi"),
        (json!({"spec.parameters.service.pgSettings": null}), "lost with its fields (nodeSets, work_mem)"),
        (json!({sets: [{"name": "default", "count": 3}]}), "nodeSets[name=hot] would be lost"),
        (json!({"spec.parameters.instances": 0}), "from 1 to zero"),
    ];
    for (hardcoded, loss) in cases {
        let world = world();
        let parameters = json!({"size": {"disk": "50Gi"}, "service": {"pgSettings": settings}});
        let db = world.instance(Kind::POSTGRESQL, "db").parameters(parameters).create();
        let before = content(&db);
        world.portal.set_hardcoded("postgresql", hardcoded);
        let refused = apply(&world, &["--no-wait", "--allow-downgrade"]).assert_code(3).assert_state("db", "refused");
        assert_says(&reason(&refused, "db"), &[loss, "--allow-destructive"]);
        assert_eq!(content(&db), before);

        let applied = apply(&world, &["--no-wait", "--allow-destructive"]).assert_code(0).assert_state("db", "applied");
        assert_says(&applied.instance("db")["notes"].to_string(), &[loss]);
        roll_back(&world, &run_id(&applied), &NOW).assert_code(0);
        assert_eq!(content(&db), before);
    }
}

#[test]
fn the_flag_has_no_default_in_the_config_file() {
    let world = world();
    world.write_config("defaults: {allow_destructive: true}");
    world.run(&["--diff"]).assert_code(2).assert_contains("allow_destructive");
}

#[test]
fn a_rollback_keeps_a_grown_disk_and_restores_the_rest() {
    let world = world();
    let db = world.instance(Kind::POSTGRESQL, "db").parameters(json!({"size": {"disk": "10Gi"}})).create();
    let before = content(&db);
    let hardcoded =
        json!({DISK: "50Gi", "spec.parameters.service.pgSettings": {"sets": [{"name": "new", "count": 1}]}});
    world.portal.set_hardcoded("postgresql", hardcoded);
    let run = run_id(&apply(&world, &NOW).assert_code(0));

    let undone = roll_back(&world, &run, &NOW).assert_code(1).assert_contains("--allow-destructive");
    assert_says(&reason(&undone, "db"), &[DISK]);
    assert_eq!(
        [db.at("/spec/parameters/size/disk"), db.at("/spec/parameters/service/pgSettings")],
        [json!("50Gi"), json!(null)]
    );
    roll_back(&world, &run, &ALLOWED).assert_code(0);
    assert_eq!(content(&db), before);
}

#[test]
fn a_rollback_of_a_whole_list_restores_all_in_it_but_a_disk_and_a_zero() {
    let world = world();
    let sets =
        |disk: &str, replicas: u8, mode: &str| json!([{"name": "a", "disk": disk, "replicas": replicas, "mode": mode}]);
    let w = widget(
        &world,
        json!({"settings": {"sets": sets("1Gi", 0, "old")}}),
        json!({"spec.settings.sets": sets("2Gi", 3, "new")}),
    );
    let run = run_id(&apply(&world, &NOW).assert_code(0));
    let undone = roll_back(&world, &run, &NOW).assert_code(1);
    assert_says(&reason(&undone, "w"), &["sets[name=a].disk", "sets[name=a].replicas"]);
    assert_eq!(w.at("/spec/settings/sets"), sets("2Gi", 3, "old"));
}

#[test]
fn images_and_dates_are_ordered_and_the_diff_says_where_there_is_no_order() {
    let world = world();
    let w = widget(&world, json!({}), json!({}));
    world.write_config("kinds: {Widget: {versions: [spec.version]}}");
    let ask = |old: &str, new: &str| {
        w.patch(json!({"spec": {"version": old}}));
        world.portal.set_hardcoded("widget", json!({"spec.version": new}));
        diff(&world)
    };
    for (higher, lower) in [("repo/postgresql:17.5", "repo/postgresql:16.9"), ("2025-04-22", "2025-01-02")] {
        assert_says(&reason(&ask(higher, lower).assert_state("w", "refused"), "w"), &["--allow-downgrade"]);
        ask(lower, higher).assert_state("w", "drifted").assert_lacks("cannot be ordered");
    }
    ask("repo/postgresql:17.5", "repo/postgresql:latest")
        .assert_state("w", "drifted")
        .assert_contains("cannot be ordered");
}

#[test]
fn going_back_on_appcat_says_that_the_higher_version_keeps_running() {
    let world = world();
    world.add(Kind::FORGEJO, "forge");
    world.add(Kind::CODEY, "git");
    let ask = |version: &str| {
        ["forgejo", "codey"].map(|service| world.portal.set_hardcoded(service, json!({VERSION: version})))
    };
    ask("15.0.0");
    let run = run_id(&apply(&world, &NOW).assert_code(0).assert_lacks("keeps running"));
    ask("14.0.0");
    for command in [&["rollback", &run, "--diff", "--allow-downgrade"][..], &["--diff", "--allow-downgrade"]] {
        let shown = world.run_json(command);
        let notes = |name| shown.instance(name)["notes"].to_string();
        assert_says(
            &notes("forge"),
            &["keeps running the higher version", "set spec.parameters.maintenance.pinImageTag"],
        );
        assert_says(&notes("git"), &["keeps running the higher version", "CodeyInstance has no"]);
    }
}

const PROFILE: &str = "
kinds:
  Widget:
    plan:
      cpu_limits: spec.sets[name=a].cpu
      cpu_requests: spec.sets[name=a].cpuRequest
    quantities: ['spec.sets[name=a].room', spec.uploadLimit]
    versions: ['spec.sets[name=a].version', 'spec.parts[0].version', spec.version]
    replicas: spec.sets[name=a].nodes
";

/// The change for a Widget with this spec, and the guards' refusal if no flag is given.
fn judged(spec: &Value, hardcoded: &Value) -> (Change, Option<String>) {
    let object =
        json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "x", "uid": "u"}, "spec": spec});
    let (planner, instance) = (planner(PROFILE), subject(&object, &[("hardcoded", &hardcoded.to_string())], None));
    let change = planner.propose(&instance, None, jiff::Timestamp::UNIX_EPOCH).change;
    let refusal = guard::check(planner.profile(&instance.row), &instance.live, &change, Allowances::default());
    (change, refusal.err().map(|refusal| refusal.message))
}

#[test]
fn a_profiles_path_guards_its_field_however_the_portal_writes_it() {
    let a = json!({"name": "a", "version": "2", "nodes": 3, "room": "9Gi", "cpu": "2", "cpuRequest": "1"});
    let b = json!({"name": "b", "version": "2", "nodes": 3, "cpu": "2", "cpuRequest": "1"});
    let spec = json!({"sets": [b, a], "parts": [{"version": "2"}, {"version": "2"}]});
    let cases = [
        ("version", json!("1"), "go down from 2 to 1"),
        ("nodes", json!(0), "to zero"),
        ("room", json!("8Gi"), "shrink"),
        ("cpu", json!("500m"), "under the request"),
        ("cpuRequest", json!("0"), "not above zero"),
    ];
    for (key, value, why) in cases {
        let mut edited = a.clone();
        edited[key] = value.clone();
        let spellings = [
            json!({format!("spec.sets[name=a].{key}"): value}),
            json!({format!("spec.sets[1].{key}"): value}),
            json!({"spec.sets": [edited, b]}),
        ];
        for hardcoded in spellings {
            assert_says(&judged(&spec, &hardcoded).1.unwrap_or_else(|| format!("allowed: {hardcoded}")), &[why]);
        }
        assert_eq!(judged(&spec, &json!({format!("spec.sets[0].{key}"): value})).1, None, "{key} of the other item");
    }
    assert_says(&judged(&spec, &json!({"spec.parts[1].version": "1"})).1.unwrap(), &["go down"]);
}

#[test]
fn the_usual_fields_are_guarded_without_a_profile() {
    let cases = [
        ("storage.size", json!("10Gi"), json!("9Gi"), true),
        ("walStorage.size", json!("1Gi"), json!("1G"), true),
        ("claim.resources.requests.storage", json!("1Ti"), json!("1Gi"), true),
        ("diskSizeGiB", json!(100), json!(10), true),
        ("size", json!("10Gi"), json!("5Gi"), true),
        ("size", json!("500Mi"), json!("100Mi"), true),
        ("storageLimit", json!("10Gi"), json!("5Gi"), true),
        ("blockStorage.request", json!("10Gi"), json!("5Gi"), true),
        ("disk", json!("10Gi"), json!(null), true),
        ("replicas", json!(2), json!(0), true),
        ("numberOfInstances", json!(null), json!(0), true),
        ("resources.limits.memory", json!("1Gi"), json!("512m"), true),
        ("resources", json!({"requests": {"cpu": 2}}), json!({"limits": {"cpu": 1}}), true),
        ("users", json!([{"login": "a"}, {"login": "b"}]), json!([{"login": "b"}]), true),
        ("users", json!([{"name": "a"}]), json!([{"name": "b"}]), true),
        ("users", json!([{"name": "a", "grants": {"db": "all"}}]), json!([{"name": "a"}]), true),
        ("users", json!([{"name": "a"}]), json!(null), true),
        ("backup", json!({"bucket": "a"}), json!("off"), true),
        ("disk", json!("10Gi"), json!("20Gi"), false),
        ("size", json!(5), json!(3), false),
        ("storage.cacheSize", json!("4Gi"), json!("2Gi"), false),
        ("storage.blockSize", json!("8Ki"), json!("4Ki"), false),
        ("disk.iops", json!(3000), json!(1000), false),
        ("memory.size", json!("4Gi"), json!("2Gi"), false),
        ("uploadLimit", json!("4Gi"), json!("2Gi"), false),
        ("resources.limits.ephemeral-storage", json!("4Gi"), json!("2Gi"), false),
        ("resources.requests.cpu", json!("1"), json!("0"), false),
        ("replicas", json!(3), json!(1), false),
        ("minReplicas", json!(1), json!(0), false),
        ("tags", json!(["a", "b"]), json!(["a"]), false),
        ("users", json!([{"login": "a"}, {"name": "b"}]), json!([{"name": "b"}, {"login": "c"}]), false),
        ("users", json!([]), json!([{"name": "spare", "replicas": 0}]), false),
        ("backup", json!({}), json!(null), false),
    ];
    for (path, old, new, is_refused) in cases {
        let spec = path.rsplit('.').fold(old.clone(), |value, key| json!({key: value}));
        let (change, refusal) = judged(&spec, &json!({format!("spec.{path}"): new}));
        assert!(!change.is_empty() && refusal.is_some() == is_refused, "{path} from {old} to {new}: {refusal:?}");
    }
}

#[test]
fn one_dropped_item_is_found_in_a_very_long_list() {
    let users: Vec<_> = (0..20_000).map(|index| json!({"name": format!("user-{index}")})).collect();
    let (_, refusal) = judged(&json!({"users": users}), &json!({"spec.users": users[..19_999]}));
    assert_eq!(refusal.unwrap(), "spec.users[name=user-19999] would be lost with its fields (name)");
}

#[test]
fn a_suspended_item_keeps_its_zero_when_the_whole_list_is_written() {
    let spec = json!({"sets": [{"name": "a", "nodes": 0, "x": 1}]});
    let (change, _) = judged(&spec, &json!({"spec.sets": [{"name": "a", "nodes": 3, "x": 2}]}));
    assert_eq!(change.fields[0].new, Some(json!([{"name": "a", "nodes": 0, "x": 2}])));
    assert!(judged(&spec, &json!({"spec.sets[0].nodes": 3})).0.is_empty());
}

#[test]
fn a_failed_upgrade_of_one_path_excuses_no_other_downgrade() {
    let spec = json!({"version": "2", "parts": [{"version": "2"}]});
    let object =
        json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "x", "uid": "u"}, "spec": spec});
    let (planner, instance) = (planner(PROFILE), subject(&object, &[], None));
    let failed = [FieldPath::of(&["spec", "version"])];
    for (hardcoded, is_excused) in
        [(json!({"spec.version": "1"}), true), (json!({"spec.version": "1", "spec.parts[0].version": "1"}), false)]
    {
        let (change, _) = judged(&spec, &hardcoded);
        assert_eq!(guard::lowers_only(planner.profile(&instance.row), &instance.live, &change, &failed), is_excused);
    }
}
