//! What the first release left behind works with no step by the user.

use std::{fs, path::PathBuf};

use sandbox::{Kind, World, ZONE_A, quote};
use serde_json::{Value, json};

use crate::{common::*, formats::Sample, rollback::roll_back_since};

const FOLDER: &str = "first-release";
const LOOK: [&str; 2] = ["--diff", "--no-dry-run"];

fn names_in(folder: &str) -> Vec<String> {
    let files = fs::read_dir(format!("{}/tests/data/formats/{FOLDER}/{folder}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    files.map(|file| file.unwrap().file_name().into_string().unwrap()).collect()
}

fn journal(world: &World, run: &str) -> PathBuf {
    fs::create_dir_all(world.state_dir().join("runs")).unwrap();
    world.state_dir().join(format!("runs/{run}.jsonl"))
}

/// Puts the sample's journals into the state folder, as `read` gives them.
fn install(sample: &Sample, read: fn(&Sample, &str) -> String) {
    for name in names_in("runs") {
        fs::write(journal(&sample.world, name.trim_end_matches(".jsonl")), read(sample, &format!("runs/{name}")))
            .unwrap();
    }
}

/// The first run on a service.
fn run_on(world: &World, service: &str) -> String {
    let history = world.run_json(&["history", "--service", service]).assert_code(0).json();
    history["runs"].as_array().unwrap().last().unwrap()["id"].as_str().unwrap().to_owned()
}

#[test]
fn its_journals_are_listed_and_rolled_back_beside_new_runs() {
    on_both_stores(|world| {
        let sample = Sample::new(world.clone(), FOLDER, &["upgraded"]);
        install(&sample, Sample::file_with_new_uids);
        let history = world.run_json(&["history"]).assert_code(0).json();
        let listed = history["runs"].as_array().unwrap().iter().map(|run| json!([run["command"], run["summary"]]));
        assert_eq!(
            Value::from_iter(listed),
            json!([
                ["force-delete", {"deleted": 1}],
                ["apply", {"unknown": 2}],
                ["rollback", {"applied": 2}],
                ["apply", {"applied": 2}],
                ["apply", {"failed": 1, "halted": 1}],
                ["apply", {"applied": 2}],
            ])
        );
        let old = run_on(&world, "upgraded");
        world.run(&["history", &old]).assert_contains("version: \"2.0\"").assert_lacks("-dummy");
        world.run(&["history", "--organization", "acme"]).assert_contains(&old);
        world.run(&["rollback", "--diff"]).assert_contains(&format!("Undoing run {}", run_on(&world, "unfinished")));

        world.portal.set_hardcoded("upgraded", json!({"spec.version": "3.0", "spec.password": "new-dummy"}));
        apply(&world, &["--no-wait"]).assert_code(0);
        roll_back_since(&world, &old, &["--service", "upgraded"]).assert_code(0).assert_lacks("-dummy");
        assert_eq!(sample.instance("upgraded-1").at("/spec/password"), "old-dummy");
        assert_eq!(sample.versions(), ["1.0", "1.0"]);
        assert_eq!(apply(&world, &[]).assert_code(3).count("halted"), 2);

        assert_eq!(world.run_json(&["history", "--prune-before", "0s"]).json()["kept"], 1);
        assert_eq!(runs(&world), [run_on(&world, "unfinished")]);
    });
}

#[test]
fn every_intact_line_of_a_damaged_journal_counts() {
    let world = world();
    let sample = Sample::new(world.clone(), FOLDER, &["upgraded"]);
    install(&sample, Sample::file_with_new_uids);
    let run = run_on(&world, "upgraded");
    let whole = fs::read_to_string(journal(&world, &run)).unwrap();
    let to_restore = |text: String| {
        fs::write(journal(&world, &run), text).unwrap();
        let looked = world.run_json(&["rollback", &run, "--diff"]);
        (looked.count("drifted"), looked.code)
    };

    assert_eq!(to_restore(format!("{whole}\n \r\n\n")), (2, 1));
    assert_eq!(to_restore(whole[..whole.len() - 20].into()), (2, 1));
    for line in whole.split_inclusive('\n').rev() {
        let expected = if line.starts_with("{\"approved\"") { (1, 3) } else { (2, 1) };
        for zeroed in [line, line.trim_end()] {
            assert_eq!(to_restore(whole.replace(zeroed, &"\0".repeat(zeroed.len()))), expected, "without {line}");
        }
    }

    fs::write(journal(&world, &run), whole.replacen("{\"approved\"", "{garbage", 1)).unwrap();
    roll_back(&world, &run, &[]).assert_code(3).assert_contains("holds 1 of 2");
    assert_eq!(sample.versions(), ["2.0", "1.0"]);
}

#[test]
fn a_journal_that_cannot_be_read_is_never_passed_over() {
    let sample = Sample::new(world(), FOLDER, &["upgraded"]);
    let world = &sample.world;
    install(&sample, Sample::file);
    fs::write(journal(world, "notes"), "not a run").unwrap();
    let (older, newest) = (run_on(world, "upgraded"), runs(world).remove(0));
    for (text, cause) in [("", "cut short"), ("{\"version\":2}\n", "newer format")] {
        fs::write(journal(world, &newest), text).unwrap();
        for args in [&["history", &newest][..], &["rollback", "--diff"], &["rollback", "--since", &older, "--diff"]] {
            world.run(args).assert_code(2).assert_contains(cause);
        }
        world.run(&["history"]).assert_code(3).assert_contains(&older);
    }
}

#[test]
fn its_saved_plans_still_match_their_changes_and_no_others() {
    let sample = Sample::new(world(), FOLDER, &["upgraded", "planned"]);
    let world = &sample.world;
    install(&sample, Sample::file);
    let [masked, rollback] =
        ["plan-masked.json", "plan-rollback.json"].map(|name| world.write(name, sample.file(name)));
    let _proxy = sample.show_old_uids();
    let summary = |args: &[&str]| world.run_json(&[args, &LOOK].concat()).assert_code(1).json()["summary"].clone();

    assert_eq!(summary(&["rollback", &run_on(world, "upgraded"), "--plan", &rollback]), json!({"drifted": 2}));
    assert_eq!(summary(&["--plan", &masked]), json!({"drifted": 2}));
    world.portal.set_hardcoded("planned", json!({"spec.version": "2.0", "spec.password": "swapped"}));
    assert_eq!(summary(&["--plan", &masked]), json!({"stale": 2}));
}

#[test]
fn its_backup_restores() {
    let sample = Sample::new(world(), FOLDER, &[]);
    let world = &sample.world;
    install(&sample, Sample::file);
    let name = format!("backups/{}", names_in("backups")[0]);
    let backup = world.write(&format!("../state/{name}"), sample.file(&name));

    world.run(&["rollback", &run_on(world, "stuck"), "--diff"]).assert_code(2).assert_contains(&name);
    world.kubectl(ZONE_A, &["create", "-f", &backup]).run().assert_code(0);
    assert_eq!(
        world.cluster(ZONE_A).object(Kind::WIDGET, &world.namespace(), "stuck").annotation("kept").unwrap(),
        "yes"
    );
}

#[test]
fn its_example_config_keeps_its_meaning() {
    let world = world();
    let [w, held] = ["w", "held"].map(|name| world.add(Kind::WIDGET, name));
    let _controller = world.controller();
    let (namespace, asked) = (world.namespace(), quote(r#"{"spec.version": "2.0"}"#));
    world.portal.sql(&format!(
        "CREATE TABLE sites AS SELECT 'zone-a' AS label, NULL AS login;
         CREATE TABLE subscriptions (site, project, slug, overrides, cores, customer);
         INSERT INTO subscriptions VALUES ('zone-a', '{namespace}', 'w', {asked}, '2', 'bern'),
                                          ('zone-a', '{namespace}', 'held', {asked}, '2', 'acme')"
    ));
    let kubeconfig = sandbox::kubeconfig(&[("production-a", world.cluster(ZONE_A).credentials())]);
    world.write(".kube/config", kubeconfig.to_string());
    world.write_config(repository_file(&format!("tests/data/formats/{FOLDER}/config.yaml")));

    apply(&world, &[]).assert_code(0).assert_state("w", "applied").assert_state("held", "held");
    assert_eq!([w.at("/spec/version"), w.at("/spec/resources/cpu"), held.at("/spec/version")], ["2.0", "2", "1.0"]);
    assert_eq!(["customer", "replicas"].map(|key| w.annotation(&format!("example.com/{key}")).unwrap()), ["bern", "1"]);
}

#[test]
fn its_journal_and_plan_of_appcat_claims_open() {
    let world = world();
    let id = "20270104-111958-e03e46";
    fs::write(journal(&world, id), repository_file("tests/data/formats/journal-1.jsonl")).unwrap();
    let run = &world.run_json(&["history", id]).assert_code(0).json()["runs"][0];
    assert_eq!(run["summary"], json!({"applied": 8}));
    assert_eq!(
        run["instances"][0]["changes"][0],
        json!({"path": VERSION, "old": "14.0.0", "new": "15.0.0", "source": "hardcoded"})
    );

    let plan = world.write("plan.json", repository_file("tests/data/formats/plan-1.json"));
    assert_eq!(world.run_json(&["--diff", "--plan", &plan]).assert_code(1).count("stale"), 8);
}
