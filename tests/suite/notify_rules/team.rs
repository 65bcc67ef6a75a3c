//! A fleet, its rollout and the runs on it, with no server and no clock.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use reconcile::{
    model::{Diagnostic, Digest, FieldChange, FieldPath, InstanceId, Kind, Outcome, Row, ServiceName, Source, State},
    notify::{Findings, NotificationLog},
    plan::FieldValue,
    rollout::{
        Ask, Demand, Member, MemberState, Role, Rollout, Verdict, Write,
        transition::{Event, apply},
    },
};
use serde_json::json;

use crate::common::VERSION;

pub const MINUTE: Duration = Duration::from_secs(60);

pub fn path() -> FieldPath {
    VERSION.parse().unwrap()
}

pub fn value(version: &str) -> FieldValue {
    FieldValue { path: path(), digest: Digest::of(&[version]), is_delivery: false }
}

/// Even numbers are on zone-a, and odd ones on zone-b.
pub fn id(number: usize) -> InstanceId {
    InstanceId {
        control_plane: ["zone-a", "zone-b"][number % 2].into(),
        namespace: "acme".into(),
        name: format!("git-{number}").into(),
        kind: Kind::new("codey.io/v1", "CodeyInstance").into(),
    }
}

pub fn outcome(number: usize, state: State) -> Outcome {
    Outcome::new(Row::stand_in(id(number), "codey").into(), state, Diagnostic::new("some reason"))
}

pub fn needing(number: usize, state: State, version: &str) -> Outcome {
    let (old, new) = (Some(json!("14.0.0")), Some(json!(version)));
    let field = FieldChange { path: path(), old, new, source: Source::Hardcoded, sensitive: false, public: Vec::new() };
    let mut outcome = outcome(number, state);
    outcome.change.fields.push(field);
    outcome
}

/// One store, and the runs that share it.
pub struct Team {
    pub log: NotificationLog,
    pub rollouts: BTreeMap<ServiceName, Rollout>,
    pub over_limit: BTreeMap<InstanceId, FieldPath>,
    pub fleet: BTreeMap<usize, Outcome>,
    pub now: Timestamp,
}

impl Team {
    pub fn of(instances: usize) -> Self {
        Self {
            log: NotificationLog::default(),
            rollouts: [("codey".into(), Rollout::default())].into(),
            over_limit: BTreeMap::new(),
            fleet: (0..instances).map(|number| (number, outcome(number, State::InSync))).collect(),
            now: "2027-03-01T00:00:00Z".parse().unwrap(),
        }
    }

    pub fn set(&mut self, number: usize, state: State) {
        self.fleet.insert(number, outcome(number, state));
    }

    /// Five minutes later, a run on the control planes whose names start so. Returns what it says.
    pub fn run_on(&mut self, planes: &str) -> Vec<String> {
        self.now += 5 * MINUTE;
        let outcomes: Vec<_> = self.fleet.values().filter(|it| it.row.id.control_plane.starts_with(planes)).collect();
        let rows: Vec<Arc<Row>> = self.fleet.values().map(|outcome| outcome.row.clone()).collect();
        let (rollouts, over_limit, now) = (&self.rollouts, &self.over_limit, self.now);
        self.log.follow_rollouts(rollouts, &outcomes, now);
        let findings = Findings { rollouts, outcomes: &outcomes, over_limit, all_rows: Some(&rows), seen_at: now };
        self.log.follow_leftovers(findings, now);
        self.log.follow_troubles(findings, now);
        self.deliver()
    }

    pub fn deliver(&mut self) -> Vec<String> {
        let claimed = self.log.claim(self.now);
        claimed.iter().for_each(|(number, _)| self.log.settle(*number, true));
        claimed.into_iter().map(|(_, text)| text).collect()
    }

    pub fn runs(&mut self, count: usize) -> Vec<String> {
        (0..count).flat_map(|_| self.run_on("zone")).collect()
    }

    pub fn happens(&mut self, event: Event) {
        self.now += Duration::from_secs(1);
        apply(self.rollouts.get_mut("codey").unwrap(), event, self.now);
    }

    /// These instances need a version, and the first of them is written.
    pub fn start(&mut self, numbers: impl Iterator<Item = usize>, version: &str) {
        let numbers: Vec<_> = numbers.collect();
        self.fleet.extend(numbers.iter().map(|number| (*number, needing(*number, State::Drifted, version))));
        let ask = Ask { needed_by: numbers.len(), is_seen: true, is_in_row: true };
        let demand = Demand { values: [(value(version), ask)].into(), ..Demand::default() };
        self.happens(Event::Joined { demand: &demand, paths: &[path()] });
        self.write(numbers[0], version);
    }

    pub fn write(&mut self, number: usize, version: &str) {
        let write = Write {
            run: "run-1".into(),
            at: self.now,
            uid: number.to_string(),
            role: Role::Canary,
            values: vec![value(version)],
            served: Vec::new(),
            secrets: Vec::new(),
            changes_version: true,
            was_unhealthy: false,
            has_followers: true,
            stage: None,
            batch: 0,
            baseline: Default::default(),
        };
        let state = MemberState::pending(self.now);
        let member =
            Member { state, failure: None, write, watcher: "run-1".into(), unconfirmed: None, confirmed_at: None };
        self.happens(Event::Recorded { id: &id(number), member: member.into(), who: "alice@laptop" });
    }

    pub fn judge(&mut self, number: usize, verdict: Verdict) {
        self.happens(Event::Judged { id: &id(number), verdict, max_failures: 0 });
    }

    pub fn end(&mut self) {
        let drifted: Vec<_> = self.fleet.iter().filter(|it| !it.1.change.is_empty()).map(|it| *it.0).collect();
        drifted.into_iter().for_each(|number| self.set(number, State::InSync));
        self.happens(Event::Ended);
    }

    pub fn size(&self) -> usize {
        json!(self.log).to_string().len()
    }
}
