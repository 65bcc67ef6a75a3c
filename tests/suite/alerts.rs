//! The alert rules, in the real promtool, on the metrics that real runs write.

use std::collections::{BTreeMap, BTreeSet};

use sandbox::{Behaviour, Fault, Kind, World, ZONE_A};
use serde_json::{Value, json};

use crate::{common::*, cron::metrics};

/// From one run of cron to the next.
const MINUTES: usize = 15;
const LAST_RUN: &str = "reconcile_last_run_timestamp_seconds";
const LAST_SUCCESS: &str = "reconcile_last_success_timestamp_seconds";
const CRON: [&str; 5] = ["--yes", "--quiet", "--no-wait", "--max-changes", "1"];

/// The value of each series after one run.
type Samples = BTreeMap<String, f64>;

/// What Prometheus would scrape if cron left each of these files so many times in a row.
fn crontab(world: &World, files: &[(&str, usize)]) -> Vec<Samples> {
    let (mut runs, mut last_success) = (Vec::new(), -1e9);
    for (file, times) in files {
        let lint = format!("{} check metrics < {}", sandbox::promtool().display(), world.write("checked.prom", file));
        world.program("sh", &["-c", &lint]).run().assert_code(0);
        let lines = file.lines().filter(|line| !line.starts_with('#')).map(|line| line.rsplit_once(' ').unwrap());
        let written: Samples = lines.map(|(series, value)| (series.to_owned(), value.parse().unwrap())).collect();
        for _ in 0..*times {
            // promtool's clock starts at zero.
            let now = (runs.len() * MINUTES * 60) as f64;
            if written["reconcile_last_run_exit_code"] <= 1.0 {
                last_success = now;
            }
            let mut samples = written.clone();
            samples.extend([(LAST_RUN.into(), now), (LAST_SUCCESS.into(), last_success)]);
            runs.push(samples);
        }
    }
    runs
}

/// Exactly these alerts fire at some time during the runs.
#[track_caller]
fn assert_alerts(world: &World, runs: &[Samples], expected: &[&str]) {
    let all_series: BTreeSet<_> = runs.iter().flat_map(Samples::keys).collect();
    let input = |series: &String| {
        let each = runs.iter().map(|run| match run.get(series) {
            Some(value) => format!("{value}+0x{}", MINUTES - 1),
            None => format!("stale{}", " _".repeat(MINUTES - 1)),
        });
        json!({"series": series, "values": each.collect::<Vec<_>>().join(" ")})
    };
    let fired: Vec<Value> =
        expected.iter().map(|name| json!({"labels": format!("{{alertname=\"{name}\"}}"), "value": 1})).collect();
    let test = json!({
        "rule_files": [world.write("alerts.yaml", repository_file("docs/deploy/alerts.yaml"))],
        "evaluation_interval": "1m",
        "tests": [{
            "interval": "1m",
            "input_series": all_series.into_iter().map(input).collect::<Vec<_>>(),
            "promql_expr_test": [{
                "expr": r#"max by (alertname) (max_over_time(ALERTS{alertstate="firing"}[2d]))"#,
                "eval_time": format!("{}m", runs.len() * MINUTES - 1),
                "exp_samples": fired,
            }],
        }],
    });
    let file = world.write("alerts-test.yaml", test.to_string());
    world.program(sandbox::promtool(), &["test", "rules", &file]).run().assert_code(0).assert_contains("SUCCESS");
}

#[track_caller]
fn assert_files_alert(world: &World, files: &[(&str, usize)], expected: &[&str]) {
    assert_alerts(world, &crontab(world, files), expected);
}

#[test]
fn new_rows_and_new_objects_are_no_alert_until_one_of_them_lasts() {
    let world = world();
    world.add(Kind::CODEY, "git");
    let good = metrics(&world, &CRON, 0);
    let missing = ["first", "second"].map(|name| {
        let row = world.instance(Kind::CODEY, name).missing().create();
        let file = metrics(&world, &CRON, 3);
        world.portal.remove(&row);
        file
    });
    assert_files_alert(&world, &[(&missing[0], 1), (&good, 30)], &[]);
    let busy_portal = [(&*missing[0], 1), (&*missing[1], 1)].repeat(16);
    assert_files_alert(&world, &busy_portal, &[]);
    assert_files_alert(&world, &[(&good, 1), (&missing[0], 4)], &["ReconcileInstanceMissing"]);

    let creating = json!({"conditions": [{"type": "Ready", "status": "False", "reason": "Creating"}]});
    world.instance(Kind::CODEY, "new").status(creating).create();
    let unhealthy = metrics(&world, &CRON, 0);
    assert_files_alert(&world, &[(&unhealthy, 2), (&good, 4)], &[]);
    assert_files_alert(&world, &[(&unhealthy, 4)], &["ReconcileInstanceUnhealthy"]);
}

#[test]
fn a_change_that_waits_for_a_person_is_an_alert_and_one_that_is_scheduled_is_none() {
    let world = world();
    fleet(&world, 2);
    ask_for(&world, "15.0.0");
    assert_files_alert(&world, &[(&metrics(&world, &CRON, 1), 30)], &["ReconcileChangeAwaitsApproval"]);
    let only_looking = metrics(&world, &["--diff"], 1);
    assert_files_alert(&world, &[(&only_looking, 20)], &[]);
    assert_files_alert(&world, &[(&only_looking, 30)], &["ReconcileDriftLasts"]);

    world.write_config(crate::status_rollouts::closed_window());
    assert_eq!(apply(&world, &[]).count("scheduled"), 2);
    assert_files_alert(&world, &[(&metrics(&world, &CRON, 0), 30)], &[]);
}

#[test]
fn a_halt_is_an_alert_at_once_also_when_its_instance_is_gone() {
    let world = world();
    let widget = world.instance(Kind::WIDGET, "w").spec(json!({"version": "1"})).create();
    let controller = world.controller();
    controller.set(Behaviour::fail());
    world.portal.set_hardcoded("widget", json!({"spec.version": "2"}));
    let failed = metrics(&world, &[&["--yes"], &IMPATIENT[..]].concat(), 3);
    assert_files_alert(&world, &[(&failed, 1)], &["ReconcileHalted"]);
    assert_files_alert(&world, &[(&failed, 2)], &["ReconcileHalted", "ReconcileNeedsAPerson"]);

    world.portal.remove(&widget);
    widget.delete();
    for command in [&CRON[..], &["--diff"], &["status", "--service", "widget"]] {
        assert_files_alert(&world, &[(&metrics(&world, command, 0), 4)], &["ReconcileHalted"]);
    }
    assert_files_alert(&world, &[(&metrics(&world, &["--yes", "--retry-failed"], 0), 4)], &[]);
}

#[test]
fn runs_that_cannot_see_cannot_start_or_do_not_happen_are_alerts() {
    let world = world();
    world.instance(Kind::WIDGET, "w").service("odd \"name\"\\\n} 1").create();
    let good = metrics(&world, &CRON, 0);
    let broken = metrics(&world, &["--yes", "--config", "absent"], 2);
    let proxy = world.proxy(ZONE_A);
    proxy.set_rule(|_| Fault::status(403));
    let blind = metrics(&world, &CRON, 3);

    assert_files_alert(&world, &[(&good, 1), (&broken, 1), (&blind, 1), (&good, 4)], &[]);
    assert_files_alert(&world, &[(&good, 1), (&blind, 3)], &["ReconcileCannotSee"]);
    assert_files_alert(&world, &[(&good, 1), (&broken, 3)], &["ReconcileCannotStart"]);
    assert_files_alert(&world, &[(&good, 1), (&broken, 28)], &["ReconcileCannotStart", "ReconcileHasNotSucceeded"]);
    let last_run = crontab(&world, &[(&good, 1)]).remove(0);
    assert_alerts(&world, &vec![last_run; 28], &["ReconcileHasNotSucceeded"]);
    assert_alerts(&world, &vec![Samples::from([("up".into(), 1.0)]); 4], &["ReconcileIsAbsent"]);
}

/// What kube-state-metrics says. Each letter is one turn: a Job that `s`ucceeds or `f`ails, or a `p`ause.
fn cronjob(turns: &str) -> Vec<Samples> {
    let series = |name: &str| format!(r#"kube_cronjob_{name}{{namespace="reconcile",cronjob="reconcile"}}"#);
    let mut samples = Samples::from([(series("created"), 0.0)]);
    let mut runs = Vec::new();
    for (number, turn) in turns.chars().enumerate() {
        samples.insert(series("spec_suspend"), f64::from(turn == 'p'));
        if turn == 's' {
            samples.insert(series("status_last_successful_time"), (number * MINUTES * 60) as f64);
        }
        runs.push(samples.clone());
    }
    runs
}

#[test]
fn the_cronjob_alerts_when_its_jobs_keep_failing_or_it_stays_suspended() {
    let manifest = repository_file("docs/deploy/cronjob.yaml");
    assert_says(&manifest, &["kind: CronJob\nmetadata: {name: reconcile, namespace: reconcile}", "*/15 * * * *"]);
    let world = world();
    for (turns, expected) in [
        ("fssfsffsssfs", &[][..]),
        ("sppppppppsss", &[]),
        ("ssffffff", &["ReconcileJobsFail"]),
        ("ffffff", &["ReconcileJobsFail"]),
        (&format!("s{}", "p".repeat(26)), &["ReconcileCronJobSuspended"]),
    ] {
        println!("{turns}");
        assert_alerts(&world, &cronjob(turns), expected);
    }
}
