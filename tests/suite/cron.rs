//! `--quiet` and `--metrics-file`.

use sandbox::{Kind, World};

use crate::common::*;

#[test]
fn quiet_prints_nothing_unless_there_is_something_to_report() {
    let world = world();
    fleet(&world, 2);
    world.instance(Kind::CODEY, "held").annotation("reconcile/hold", "audit").create();
    ask_for(&world, "15.0.0");
    world.run(&["--diff", "-q"]).assert_code(1).assert_contains("2 to update");
    let applied = world.run(&["--yes", "-q", "--no-wait"]).assert_code(0).assert_contains("2 applied");
    assert_eq!(applied.stderr, "");

    for command in [&["--yes"][..], &["--diff"], &["status", "--service", "codey"], &["check"]] {
        assert_eq!(world.run(&[command, &["--quiet"]].concat()).assert_code(0).text(), "");
    }
}

#[track_caller]
pub fn metrics(world: &World, more: &[&str], code: i32) -> String {
    world.run(&[&["--metrics-file", "reconcile.prom"], more].concat()).assert_code(code);
    std::fs::read_to_string(world.home().join("reconcile.prom")).unwrap()
}

pub fn value<'a>(metrics: &'a str, series: &str) -> &'a str {
    metrics
        .lines()
        .find_map(|line| line.strip_prefix(series)?.strip_prefix(' '))
        .unwrap_or_else(|| panic!("no {series} in:\n{metrics}"))
}

#[test]
fn metrics_count_instances_and_keep_the_last_success_through_failed_runs() {
    const SUCCESS: &str = "reconcile_last_success_timestamp_seconds";
    let world = world();
    fleet(&world, 2);
    world.instance(Kind::WIDGET, "w").service("odd \"name\"\\\n} 1").create();
    ask_for(&world, "15.0.0");
    assert_eq!(value(&metrics(&world, &["--yes", "--config", "absent"], 2), SUCCESS), "0");

    let good = metrics(&world, &["--yes", "--no-wait"], 0);
    assert_eq!(value(&good, r#"reconcile_instances{control_plane="zone-a",service="codey",state="applied"}"#), "2");
    assert_eq!(value(&good, r#"reconcile_instances{control_plane="zone-a",service="codey",state="failed"}"#), "0");
    assert_eq!(
        value(&good, r#"reconcile_instances{control_plane="zone-a",service="odd \"name\"\\\\n} 1",state="in_sync"}"#),
        "1"
    );
    assert_eq!(value(&good, SUCCESS), value(&good, "reconcile_last_run_timestamp_seconds"));

    world.write("reconcile.prom", good.replace(value(&good, SUCCESS), "1234"));
    let failed = metrics(&world, &["--yes", "--database-url", "sqlite:absent.db"], 2);
    assert_eq!([value(&failed, SUCCESS), value(&failed, "reconcile_last_run_exit_code")], ["1234", "2"]);
    assert!(!failed.contains("reconcile_instances{"));

    world
        .run(&["--diff", "--metrics-file", "absent/x.prom"])
        .assert_code(3)
        .assert_contains("cannot write the metrics file");
}

#[test]
fn a_reader_that_goes_away_stops_no_rollout_and_a_lost_result_is_no_success() {
    let world = world();
    let instances = fleet(&world, 3);
    ask_for(&world, "15.0.0");
    world.program("sh", &["-c", &format!("{BINARY} --yes --no-wait | true")]).run().assert_lacks("panicked");
    assert_eq!(count_at(&instances, "15.0.0"), 3);
    world.program("sh", &["-c", &format!("{BINARY} --diff -o json > /dev/full")]).run().assert_code(3);
}
