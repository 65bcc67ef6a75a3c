//! The signs in a list of conditions.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::Value;

use super::{
    conventions::{Sign, Signs, observed_generation},
    vocabulary::{Meaning, Words},
};
use crate::model::Object;

/// The conditions that sum up the others.
const MAIN: [&str; 3] = ["ready", "available", "healthy"];
/// These are false on a healthy object that is idle, or has nothing to do.
const MAY_BE_FALSE: [&str; 6] = ["active", "running", "complete", "completed", "bound", "connected"];
/// Steps that are trouble when they are not done.
const NEEDED_STEPS: [&str; 6] = ["valid", "validated", "resolved", "released", "applied", "installed"];
/// Reasons for which a condition is false by choice.
const BY_CHOICE: [&str; 6] = ["disabled", "skipped", "unused", "applicable", "needed", "requested"];
/// Conditions that some operators set at the start and never take back.
const FIRST_STEPS: [&str; 7] =
    ["creating", "provisioning", "initializing", "initialising", "installing", "starting", "deploying"];
/// The reasons of a Deployment, and of the kinds that copy it, while it rolls out.
const ROLLING_OUT: [&str; 3] = ["replicasetupdated", "newreplicasetcreated", "foundnewreplicaset"];
/// The reasons for which `Progressing` stops while there is work left.
const PAUSED: [&str; 3] = ["paused", "deploymentpaused", "rolloutpaused"];

pub struct StatusCondition<'a> {
    pub name: &'a str,
    words: Words,
    /// `None` for `Unknown` and anything else.
    truth: Option<bool>,
    generation: Option<i64>,
    fields: &'a Value,
}

/// The conditions that hold now, without those that are only history.
pub struct Conditions<'a> {
    pub entries: Vec<StatusCondition<'a>>,
    status_generation: Option<i64>,
}

pub fn truth(value: &Value) -> Option<bool> {
    value.as_bool().or_else(|| value.as_str()?.to_ascii_lowercase().parse().ok())
}

impl<'a> StatusCondition<'a> {
    fn new(name: &'a str, fields: &'a Value) -> Self {
        let truth = fields.get("status").and_then(truth);
        Self { name, words: Words::of(name), truth, generation: observed_generation(fields), fields }
    }

    fn text(&self, key: &str) -> &'a str {
        self.fields[key].as_str().unwrap_or_default()
    }

    /// `BootstrapReady` and `ScalingLimited` are about an activity, and do not say that it is running.
    fn meaning(&self) -> Option<Meaning> {
        match self.words.meaning() {
            Some(Meaning::Busy) if self.words.ends_with_any(&MAIN) => Some(Meaning::Working),
            Some(Meaning::Busy) if !self.words.names_activity() => None,
            meaning => meaning,
        }
    }

    fn is_main(&self) -> bool {
        self.words.is_any(&MAIN)
    }

    /// Whether it says that the object entered some state, as the entries of a history do.
    fn is_state(&self) -> bool {
        self.truth == Some(true) && self.meaning().is_some() && !self.is_advice()
    }

    /// Warnings, and news of an update, leave the object as healthy as it is.
    fn is_advice(&self) -> bool {
        self.words.has_any(&["warning", "warnings", "deprecated"])
            || (self.words.has_any(&["update", "updates", "upgrade"]) && self.words.ends_with_any(&["available"]))
    }

    fn time(&self) -> Option<Timestamp> {
        ["lastTransitionTime", "lastUpdateTime"].iter().find_map(|key| self.text(key).parse().ok())
    }

    pub fn describe(&self) -> String {
        let mut text = match &self.fields["status"] {
            Value::String(status) => format!("{}={status}", self.name),
            Value::Bool(status) => format!("{}={status}", self.name),
            _ => self.name.to_owned(),
        };
        if !self.text("reason").is_empty() {
            text += &format!(" ({})", self.text("reason"));
        }
        if !self.text("message").is_empty() {
            text += &format!(": {}", self.text("message"));
        }
        text
    }

    /// `is_ready` if a main condition beside it is true.
    fn sign(&self, is_ready: bool) -> Option<Sign> {
        if self.is_advice() {
            return None;
        }
        let reason = Words::of(self.text("reason"));
        let is_true = self.truth == Some(true);
        // Some operators list a condition only while it holds, and give it no status.
        let is_listed = is_true || self.fields.get("status").is_none();
        match self.meaning() {
            Some(Meaning::Trouble) => is_listed.then_some(Sign::Trouble),
            Some(Meaning::Idle) => is_true.then_some(Sign::NotReady),
            _ if reason.meaning() == Some(Meaning::Trouble) => Some(Sign::Trouble),
            Some(Meaning::Busy) if is_true => self.activity(&reason, is_ready),
            Some(Meaning::Busy) if reason.is_any(&PAUSED) => Some(Sign::NotReady),
            Some(Meaning::Working) if is_true => match reason.meaning() {
                Some(Meaning::Busy | Meaning::Idle) if !is_ready => Some(Sign::Unclear),
                _ => Some(Sign::Good),
            },
            Some(Meaning::Working | Meaning::StepDone) if !is_listed => self.lack(&reason, is_ready),
            _ => None,
        }
    }

    /// The sign of a true condition that is named after an activity.
    fn activity(&self, reason: &Words, is_ready: bool) -> Option<Sign> {
        if self.words.is_any(&["progressing"]) {
            // It stays true on a Deployment that is done, and means work in hand elsewhere.
            return match reason.meaning() {
                _ if reason.is_any(&ROLLING_OUT) => Some(Sign::InProgress),
                Some(Meaning::Busy) => Some(Sign::InProgress),
                Some(Meaning::Working) => None,
                _ => Some(Sign::Unclear),
            };
        }
        let is_over = reason.meaning() == Some(Meaning::Working) || (is_ready && self.words.has_any(&FIRST_STEPS));
        (!is_over).then_some(Sign::InProgress)
    }

    /// The sign of a good condition that is not true.
    fn lack(&self, reason: &Words, is_ready: bool) -> Option<Sign> {
        if self.is_main() {
            let is_busy = self.truth.is_none() && reason.meaning() == Some(Meaning::Busy);
            return Some(if is_busy { Sign::InProgress } else { Sign::NotReady });
        }
        let is_needed = match self.meaning() {
            Some(Meaning::Working) => !self.words.ends_with_any(&MAY_BE_FALSE),
            _ => self.words.has_any(&NEEDED_STEPS),
        };
        match is_needed {
            _ if reason.has_any(&BY_CHOICE) => None,
            true if self.truth.is_some() || !is_ready => Some(Sign::NotReady),
            _ => (!is_ready).then_some(Sign::Unclear),
        }
    }
}

impl<'a> Conditions<'a> {
    /// Those under the key `conditions` of a status, or of a part of one.
    pub fn of(status: &'a Value) -> Self {
        let named = |fields: &'a Value| Some(StatusCondition::new(fields["type"].as_str()?, fields));
        let mut entries: Vec<_> = match &status["conditions"] {
            Value::Array(list) => list.iter().filter_map(named).collect(),
            Value::Object(map) => map.iter().map(|(name, fields)| StatusCondition::new(name, fields)).collect(),
            _ => Vec::new(),
        };
        drop_history(&mut entries, status);
        Self { entries, status_generation: observed_generation(status) }
    }

    pub fn main_generation(&self) -> Option<i64> {
        MAIN.iter().find_map(|name| self.entries.iter().find(|entry| entry.words.is_any(&[name]))?.generation)
    }

    pub fn newest_generation(&self) -> Option<i64> {
        self.entries.iter().filter_map(|entry| entry.generation).max()
    }

    pub fn read(&self, live: &Object, signs: &mut Signs) {
        for (entry, sign) in self.signs(live) {
            signs.add(sign, || entry.describe());
        }
    }

    /// Each condition that says something, the main ones first.
    pub fn signs(&self, live: &Object) -> Vec<(&StatusCondition<'a>, Sign)> {
        let is_ready = self.entries.iter().any(|entry| entry.is_main() && entry.truth == Some(true));
        let newest = self.newest_generation();
        let mut signs = Vec::new();
        for entry in &self.entries {
            // The operator has moved on to a later spec, and has not cleared this one.
            let is_left_over = !entry.is_main() && live.is_newer_than(entry.generation) && entry.generation < newest;
            match entry.sign(is_ready) {
                Some(Sign::Trouble) if self.has_given_up(entry, live) => signs.push((entry, Sign::GivenUp)),
                Some(sign) if !is_left_over || sign == Sign::Good => signs.push((entry, sign)),
                _ => {}
            }
        }
        signs.sort_by_key(|(entry, _)| !entry.is_main());
        signs
    }

    fn has_given_up(&self, entry: &StatusCondition, live: &Object) -> bool {
        let generation = match entry.name.to_ascii_lowercase().as_str() {
            "stalled" => entry.generation.or(self.status_generation),
            // Without a generation of its own, it may be left from an earlier spec.
            "failed" => entry.generation,
            _ => None,
        };
        generation.is_some() && generation == live.generation
    }
}

/// Some operators append a condition at each change of state. Only the newest of those holds.
fn drop_history(entries: &mut Vec<StatusCondition>, status: &Value) {
    if entries.len() < 2 {
        return;
    }
    if entries.iter().all(|entry| entry.time().is_some()) {
        entries.sort_by_cached_key(StatusCondition::time);
    }
    let states: Vec<_> = entries.iter().filter(|entry| entry.is_state()).map(|entry| entry.name).collect();
    let newest = states.last().copied().unwrap_or_default();
    let repeats = states.iter().collect::<BTreeSet<_>>().len() < states.len();
    // Percona's operators name their conditions after the values of status.state.
    let mirrors_state = status["state"] == newest && newest.starts_with(|c: char| c.is_ascii_lowercase());
    let only_appends = entries.iter().all(|entry| entry.truth != Some(false) || !states.contains(&entry.name));
    if (repeats || mirrors_state) && only_appends {
        entries.retain(|entry| !entry.is_state() || entry.name == newest);
    }
    let mut seen = BTreeSet::new();
    entries.reverse();
    entries.retain(|entry| seen.insert(entry.name));
    entries.reverse();
}
