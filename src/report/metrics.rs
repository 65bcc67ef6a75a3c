//! The Prometheus text format, for node_exporter's textfile collector.

use std::{collections::BTreeMap, fmt::Display, time::Duration};

use jiff::Timestamp;

use super::{
    progress::Progress,
    services::{ServiceSummary, UNKNOWN_HEALTH, health_counts},
};
use crate::model::{Exit, HealthLabel, Outcome, State, text::printable};

/// How many instances of one control plane and service get a series of their own, for each kind of trouble.
const MOST_NAMED: usize = 10;

/// A gauge's name and help.
type Gauge = (&'static str, &'static str);

const BY_STATE: Gauge = ("reconcile_instances", "Instances by state after the last run.");
const BY_HEALTH: Gauge = ("reconcile_instances_by_health", "Instances by health, as far as the last run read it.");
const AWAITING: Gauge = ("reconcile_instances_awaiting_approval", "Instances whose change waits for a person.");
const TROUBLE: Gauge = ("reconcile_instance_trouble", "The first few instances that are missing or unhealthy.");
const HALTED: Gauge = ("reconcile_service_halted", "Whether a failure halts the service.");
const PROGRESS: Gauge = ("reconcile_rollout_instances", "Instances by their progress in the service's rollout.");
const STARTED: Gauge = ("reconcile_rollout_start_timestamp_seconds", "When the rollout started.");
const LAST_WRITE: Gauge = ("reconcile_rollout_last_write_timestamp_seconds", "When the rollout last wrote.");
const LAST_RUN: Gauge = ("reconcile_last_run_timestamp_seconds", "When the last run ended.");
const DURATION: Gauge = ("reconcile_last_run_duration_seconds", "How long the last run took.");
const EXIT_CODE: Gauge = ("reconcile_last_run_exit_code", "The exit code of the last run.");
const LAST_SUCCESS: Gauge =
    ("reconcile_last_success_timestamp_seconds", "When a run last ended with exit code 0 or 1; 0 if none has.");

/// The lines of each gauge. The default is that of a run which has seen no instance.
#[derive(Default)]
pub struct Metrics(BTreeMap<Gauge, String>);

impl Metrics {
    /// Counts of zero are there too, so that an alert resolves and a graph has no holes.
    pub fn of(outcomes: &[&Outcome], services: &[ServiceSummary]) -> Self {
        let mut places: BTreeMap<_, Vec<&Outcome>> = BTreeMap::new();
        for outcome in outcomes {
            places.entry((&*outcome.row.id.control_plane, outcome.row.service())).or_default().push(outcome);
        }
        let mut metrics = Self::default();
        for ((control_plane, service), outcomes) in places {
            metrics.add_instances([("control_plane", control_plane), ("service", service)], &outcomes);
        }
        services.iter().for_each(|service| metrics.add_rollout(service));
        metrics
    }

    fn add_instances(&mut self, [plane, service]: [(&str, &str); 2], outcomes: &[&Outcome]) {
        for state in State::ALL {
            let count = outcomes.iter().filter(|outcome| outcome.state == state).count();
            self.add(BY_STATE, &[plane, service, ("state", state.name())], count);
        }
        let counts = health_counts(outcomes);
        for health in HealthLabel::ALL.map(HealthLabel::name).into_iter().chain([UNKNOWN_HEALTH]) {
            self.add(BY_HEALTH, &[plane, service, ("health", health)], counts.get(health).unwrap_or(&0));
        }
        self.add(AWAITING, &[plane, service], outcomes.iter().filter(|outcome| outcome.awaits_approval()).count());

        // A count cannot tell one lasting problem from a series of new instances, each missing for a minute.
        let missing: Vec<_> = outcomes.iter().filter(|outcome| outcome.state == State::Missing).collect();
        let unhealthy: Vec<_> = outcomes.iter().filter(|outcome| outcome.is_unhealthy()).collect();
        for (trouble, outcomes) in [("missing", missing), ("unhealthy", unhealthy)] {
            let mut ids: Vec<_> = outcomes.iter().take(MOST_NAMED).map(|outcome| outcome.row.id.to_string()).collect();
            // Two kinds may share a name, and a repeated series would spoil the whole file.
            ids.dedup();
            ids.iter().for_each(|id| self.add(TROUBLE, &[plane, service, ("id", id), ("trouble", trouble)], 1));
        }
    }

    fn add_rollout(&mut self, summary: &ServiceSummary) {
        let Some(is_halted) = summary.halted else { return };
        let (service, rollout) = (("service", summary.name.as_str()), summary.rollout.as_ref());
        self.add(HALTED, &[service], u8::from(is_halted));
        for step in Progress::ALL {
            self.add(PROGRESS, &[service, ("progress", step.name())], rollout.map_or(0, |it| it.count(step)));
        }
        let Some(rollout) = rollout else { return };
        for (gauge, time) in [(STARTED, rollout.started), (LAST_WRITE, rollout.last_write)] {
            time.iter().for_each(|time| self.add(gauge, &[service], time.as_second()));
        }
    }

    /// `previous` is the file as the last run left it, for the time of the last success.
    pub fn render(mut self, exit: Exit, took: Duration, now: Timestamp, previous: &str) -> String {
        let earlier = || previous.lines().find_map(|line| line.strip_prefix(LAST_SUCCESS.0)?.trim().parse().ok());
        self.add(LAST_SUCCESS, &[], if exit <= Exit::Pending { now.as_second() } else { earlier().unwrap_or(0) });
        self.add(LAST_RUN, &[], now.as_second());
        self.add(DURATION, &[], format!("{:.3}", took.as_secs_f64()));
        self.add(EXIT_CODE, &[], exit as u8);
        let mut text = String::new();
        for ((name, help), lines) in self.0 {
            text += &format!("# HELP {name} {help}\n# TYPE {name} gauge\n{lines}");
        }
        text
    }

    fn add(&mut self, gauge: Gauge, labels: &[(&str, &str)], value: impl Display) {
        let labels: Vec<_> = labels.iter().map(|(name, value)| format!("{name}=\"{}\"", label(value))).collect();
        let labels = if labels.is_empty() { String::new() } else { format!("{{{}}}", labels.join(",")) };
        *self.0.entry(gauge).or_default() += &format!("{}{labels} {value}\n", gauge.0);
    }
}

fn label(value: &str) -> String {
    printable(value).replace('\\', r"\\").replace('"', "\\\"")
}
