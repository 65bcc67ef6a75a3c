//! What many tests share.

use sandbox::{Database, Instance, Kind, Output, World};
use serde_json::{Value, json};

pub const BINARY: &str = env!("CARGO_BIN_EXE_reconcile");
pub const VERSION: &str = "spec.parameters.service.majorVersion";
pub const MARK: &str = "reconcile/rollout";
pub const SALES_ORDER: &str = "billing.servala.com/salesOrderID";
/// For a rollout in which nothing is meant to fail, with or without a controller to give a signal.
pub const PATIENT: [&str; 5] = ["--soak", "100ms", "--timeout", "20s", "--allow-unverified"];
/// For a rollout that waits for an instance which never becomes ready.
pub const IMPATIENT: [&str; 4] = ["--soak", "100ms", "--timeout", "2s"];

pub fn world() -> World {
    World::new(BINARY)
}

pub fn on_both_databases(test: impl Fn(World)) {
    for database in Database::BOTH {
        println!("on {database:?}");
        test(World::on(BINARY, database));
    }
}

/// On the default SQLite state store, and on a PostgreSQL one.
pub fn on_both_stores(test: impl Fn(World)) {
    for is_shared in [false, true] {
        println!("with a shared store: {is_shared}");
        let world = world();
        if is_shared {
            world.share_store();
        }
        test(world);
    }
}

/// Codey instances at 14.0.0, named `git-0` and so on.
pub fn fleet(world: &World, count: usize) -> Vec<Instance> {
    world.instance(Kind::CODEY, "git").create_many(count)
}

/// One Widget, `w`, with this spec, of which the portal asks this.
pub fn widget(world: &World, spec: Value, hardcoded: Value) -> Instance {
    let widget = world.instance(Kind::WIDGET, "w").spec(spec).create();
    world.portal.set_hardcoded("widget", hardcoded);
    widget
}

pub fn ask_for(world: &World, version: &str) {
    world.portal.set_hardcoded("codey", json!({VERSION: version}));
}

pub fn version(instance: &Instance) -> String {
    sandbox::version_of(&instance.get()).unwrap_or_default().to_owned()
}

pub fn count_at(instances: &[Instance], wanted: &str) -> usize {
    instances.iter().filter(|instance| version(instance) == wanted).count()
}

#[track_caller]
pub fn diff(world: &World) -> Output {
    world.run_json(&["--diff"])
}

#[track_caller]
pub fn apply(world: &World, more: &[&str]) -> Output {
    world.run_json(&[&["--yes"], &PATIENT[..], more].concat())
}

#[track_caller]
pub fn apply_impatiently(world: &World, more: &[&str]) -> Output {
    world.run_json(&[&["--yes"], &IMPATIENT[..], more].concat())
}

#[track_caller]
pub fn roll_back(world: &World, run: &str, more: &[&str]) -> Output {
    world.run_json(&[&["rollback", run, "--yes"], &PATIENT[..], more].concat())
}

#[track_caller]
pub fn run_id(output: &Output) -> String {
    output.json()["run"].as_str().unwrap_or_else(|| panic!("no run was recorded\n{output}")).to_owned()
}

/// The ids in `history`, newest first.
#[track_caller]
pub fn runs(world: &World) -> Vec<String> {
    let history = world.run_json(&["history"]).assert_code(0).json();
    history["runs"].as_array().unwrap().iter().map(|run| run["id"].as_str().unwrap().to_owned()).collect()
}

/// The reason and the hint for an instance, as one text.
#[track_caller]
pub fn reason(output: &Output, name: &str) -> String {
    let instance = output.instance(name);
    ["reason", "hint"].map(|key| instance[key].as_str().unwrap_or_default().to_owned()).join(" / ")
}

#[track_caller]
pub fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "expected {part:?} in:\n{text}");
    }
}

/// Each change of an instance as `[path, old, new, source]`.
#[track_caller]
pub fn changes(output: &Output, name: &str) -> Value {
    let changes = output.instance(name)["changes"].as_array().cloned().unwrap();
    changes.iter().map(|change| json!([change["path"], change["old"], change["new"], change["source"]])).collect()
}

/// What a write can change: `spec`, labels, and annotations apart from the rollout mark.
pub fn content(instance: &Instance) -> Value {
    let object = instance.get();
    let mut annotations = object["metadata"]["annotations"].as_object().cloned().unwrap_or_default();
    annotations.remove(MARK);
    json!({"spec": object["spec"], "labels": object["metadata"]["labels"], "annotations": annotations})
}

pub fn resource_versions(instances: &[Instance]) -> Vec<Value> {
    instances.iter().map(|instance| instance.at("/metadata/resourceVersion")).collect()
}

/// A file of the repository.
pub fn repository_file(path: &str) -> String {
    let path = format!("{}/{path}", env!("CARGO_MANIFEST_DIR"));
    std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{path}: {error}"))
}

/// A diff without the comments on who set the old values, since those hold times.
pub fn without_last_set(diff: &str) -> String {
    regex::Regex::new("    # set by .*").unwrap().replace_all(diff, "").into_owned()
}
