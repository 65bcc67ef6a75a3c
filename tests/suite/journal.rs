//! The journal, and `history`.

use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf};

use sandbox::{World, ZONE_A};
use serde_json::json;

use crate::common::*;

fn journal(world: &World, run: &str) -> PathBuf {
    world.state_dir().join(format!("runs/{run}.jsonl"))
}

#[test]
fn history_says_who_changed_what_newest_first_and_only_the_owner_can_read_it() {
    let world = world();
    assert!(runs(&world).is_empty());
    fs::create_dir(world.state_dir()).unwrap();
    fleet(&world, 2);
    let ids = ["15.0.0", "16.0.0"].map(|version| {
        ask_for(&world, version);
        run_id(&world.command(&["--yes", "-o", "json"]).env("SUDO_USER", "operator").run())
    });
    diff(&world);
    apply(&world, &[]);

    assert_eq!(runs(&world), [ids[1].clone(), ids[0].clone()]);
    let first = &world.run_json(&["history", &ids[0]]).json()["runs"][0];
    assert_eq!(
        first["instances"][1]["changes"],
        json!([{"path": VERSION, "old": "14.0.0", "new": "15.0.0", "source": "hardcoded"}])
    );
    assert_says(&world.run(&["history"]).stdout, &[&ids[0], "operator@", "2 applied"]);
    assert_says(&world.run(&["history", &ids[1]]).stdout, &["applied", "git-1", "majorVersion: \"16.0.0\""]);
    world.run(&["history", "../x"]).assert_code(2).assert_contains("no run ../x");

    let mode = |path: PathBuf| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!([mode(world.state_dir()), mode(journal(&world, &ids[0]))], [0o700, 0o600]);
}

#[test]
fn nothing_is_written_when_the_journal_cannot_be() {
    let world = world();
    fleet(&world, 30);
    ask_for(&world, "15.0.0");
    let proxy = world.proxy(ZONE_A);

    // Permissions do not stop root, but a file in the folder's place and a read-only file system do.
    for folder in [world.write("a-file", ""), "/proc/reconcile".into()] {
        world.run(&["--yes", "--state-dir", &folder]).assert_code(2).assert_contains("cannot write the journal");
    }
    let full = format!("trap '' XFSZ; ulimit -f 4; exec {BINARY} --yes");
    world.program("sh", &["-c", &full]).run().assert_code(2).assert_contains("cannot write the journal");
    assert!(proxy.writes().is_empty() && runs(&world).is_empty());
}

#[test]
fn a_disk_that_fills_up_during_a_run_stops_it_and_loses_no_record() {
    let world = world();
    let instances = fleet(&world, 30);
    ask_for(&world, "15.0.0");
    let whole = fs::read_to_string(journal(&world, &run_id(&apply(&world, &[])))).unwrap();
    let blocks = whole.find("{\"ended\"").unwrap() / 512 + 2;

    ask_for(&world, "16.0.0");
    let filling = format!("trap '' XFSZ; ulimit -f {blocks}; exec {BINARY} --yes --no-wait --concurrency 1");
    world.program("sh", &["-c", &filling]).run().assert_code(3).assert_contains("cannot write the journal");
    assert!((1..30).contains(&count_at(&instances, "16.0.0")));

    roll_back(&world, &runs(&world)[0], &["--allow-downgrade"]).assert_code(0).assert_contains("no recorded end");
    assert_eq!(count_at(&instances, "15.0.0"), 30);
}

#[test]
fn a_journal_that_is_cut_short_damaged_or_newer_gets_a_clear_error() {
    let world = world();
    let instances = fleet(&world, 3);
    let [older, newer] = ["15.0.0", "16.0.0"].map(|version| {
        ask_for(&world, version);
        run_id(&apply(&world, &[]))
    });
    let whole = fs::read_to_string(journal(&world, &newer)).unwrap();
    let cases = [
        (String::new(), "cut short"),
        (whole[..whole.rfind("{\"approved\"").unwrap() + 30].into(), "holds 2 of 3"),
        (whole.replacen("{\"approved\"", "{garbage", 1), "damaged in line 2"),
        (whole.replacen("\"version\":1", "\"version\":2", 1), "newer format"),
    ];
    for (text, cause) in cases {
        fs::write(journal(&world, &newer), text).unwrap();
        world.run(&["history", &newer]).assert_code(2).assert_contains(cause);
        // Never the run before it in its place.
        world.run(&["rollback", "--diff"]).assert_code(2).assert_contains(cause);
        roll_back(&world, &newer, &["--allow-downgrade"]).assert_code(2);
        world.run(&["history"]).assert_contains(&older);
    }
    assert_eq!(count_at(&instances, "16.0.0"), 3);
}

/// These files were written by the first release, and must never be regenerated.
#[test]
fn what_format_1_stored_still_opens() {
    let world = world();
    let stored = repository_file("tests/data/formats/journal-1.jsonl");
    let id = serde_json::from_str::<serde_json::Value>(stored.lines().next().unwrap()).unwrap()["id"]
        .as_str()
        .unwrap()
        .to_owned();
    fs::create_dir_all(world.state_dir().join("runs")).unwrap();
    fs::write(journal(&world, &id), stored).unwrap();
    let run = &world.run_json(&["history", &id]).assert_code(0).json()["runs"][0];
    assert_eq!(run["summary"], json!({"applied": 8}));
    assert_eq!(
        run["instances"][0]["changes"][0],
        json!({"path": VERSION, "old": "14.0.0", "new": "15.0.0", "source": "hardcoded"})
    );

    let plan = world.write("plan.json", repository_file("tests/data/formats/plan-1.json"));
    assert_eq!(world.run_json(&["--diff", "--plan", &plan]).assert_code(1).count("stale"), 8);

    let mark = r#"{"version":1,"run":"r","time":"2027-01-04T10:00:00Z","rolled_back":[{"path":"spec.version","value":"2.0"}]}"#;
    widget(&world, json!({}), json!({"spec.version": "2.0"})).annotate(MARK, mark);
    diff(&world).assert_state("w", "halted");
}
