//! The Prometheus text format, for node_exporter's textfile collector.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;

use crate::model::{Exit, Outcome, State, text::printable};

const LAST_SUCCESS: &str = "reconcile_last_success_timestamp_seconds";

/// How many instances each control plane and service has in each state.
#[derive(Default)]
pub struct StateCounts(BTreeMap<(String, String), BTreeMap<State, usize>>);

impl StateCounts {
    pub fn of(outcomes: &[&Outcome]) -> Self {
        let mut state_counts = Self::default();
        for Outcome { row, state, .. } in outcomes {
            let key = (row.id.control_plane.to_string(), row.service().to_owned());
            *state_counts.0.entry(key).or_default().entry(*state).or_default() += 1;
        }
        state_counts
    }
}

/// `previous` is the file as the last run left it, for the time of the last success.
pub fn render(state_counts: &StateCounts, exit: Exit, took: Duration, now: Timestamp, previous: &str) -> String {
    let gauge = |name: &str, help: &str| format!("# HELP {name} {help}\n# TYPE {name} gauge\n");
    let mut text = gauge("reconcile_instances", "Instances by state after the last run.");
    for ((control_plane, service), counts) in &state_counts.0 {
        let labels = format!("control_plane=\"{}\",service=\"{}\"", label(control_plane), label(service));
        // Zeros too, so that an alert resolves and a graph has no holes.
        for state in State::ALL {
            let count = counts.get(&state).unwrap_or(&0);
            text += &format!("reconcile_instances{{{labels},state=\"{}\"}} {count}\n", state.name());
        }
    }
    let earlier = || previous.lines().find_map(|line| line.strip_prefix(LAST_SUCCESS)?.trim().parse().ok());
    let last_success = if exit <= Exit::Pending { now.as_second() } else { earlier().unwrap_or(0) };
    let singles = [
        ("reconcile_last_run_timestamp_seconds", "When the last run ended.", now.as_second().to_string()),
        ("reconcile_last_run_duration_seconds", "How long the last run took.", format!("{:.3}", took.as_secs_f64())),
        ("reconcile_last_run_exit_code", "The exit code of the last run.", (exit as u8).to_string()),
        (LAST_SUCCESS, "When a run last ended with exit code 0 or 1; 0 if none has.", last_success.to_string()),
    ];
    singles.iter().fold(text, |text, (name, help, value)| format!("{text}{}{name} {value}\n", gauge(name, help)))
}

fn label(value: &str) -> String {
    printable(value).replace('\\', r"\\").replace('"', "\\\"")
}
