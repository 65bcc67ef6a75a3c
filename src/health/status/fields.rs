//! The signs in the other fields of a status: words such as a phase, flags, and errors.

use serde_json::Value;

use super::{
    conditions::{Conditions, truth},
    conventions::{Sign, Signs},
    vocabulary::{Meaning, Words},
};
use crate::model::{Object, text};

const MAX_DEPTH: usize = 3;
/// Longer text is a message, whose words can be about anything.
const MAX_PHASE_BYTES: usize = 120;
const STATE_KEYS: [&str; 4] = ["phase", "state", "status", "health"];
const ERROR_KEYS: [&str; 7] =
    ["error", "errors", "errormessage", "errormsg", "errorreason", "failuremessage", "failurereason"];
/// Fields about the past, about a wish, or about work on the side.
const ELSEWHERE: [&str; 16] = [
    "last",
    "previous",
    "prev",
    "old",
    "history",
    "events",
    "transitions",
    "desired",
    "target",
    "spec",
    "template",
    "backup",
    "backups",
    "snapshot",
    "snapshots",
    "conditions",
];
/// Where the Gateway API keeps the conditions of a route or a policy, which has none of its own.
const ATTACHMENTS: [&str; 2] = ["parents", "ancestors"];

#[derive(Clone, Copy, PartialEq)]
enum Subject {
    /// The object itself, as in `status.phase` and `status.health.status`.
    Whole,
    /// One of its parts, as in `status.proxy.state`. It can spoil the object's health, but not vouch for it.
    Part,
}

impl Subject {
    fn weigh(self, sign: Sign) -> Option<Sign> {
        match (self, sign) {
            (Self::Whole, sign) => Some(sign),
            (Self::Part, Sign::Good | Sign::Unclear) => None,
            (Self::Part, Sign::Trouble | Sign::GivenUp) => Some(Sign::Trouble),
            (Self::Part, _) => Some(Sign::Unclear),
        }
    }
}

pub fn read(live: &Object, status: &Value, signs: &mut Signs) {
    FieldReader { live, signs }.read(status, "status", Subject::Whole, 1);
}

struct FieldReader<'a> {
    live: &'a Object,
    signs: &'a mut Signs,
}

impl FieldReader<'_> {
    fn read(&mut self, parent: &Value, path: &str, subject: Subject, depth: usize) {
        // A few kinds have one word for their whole status.
        if let Some(word) = parent.as_str().filter(|_| depth == 1) {
            if let Some(sign) = word_sign(word) {
                self.signs.add(sign, || format!("status is {word}"));
            }
            return;
        }
        for (key, value) in parent.as_object().into_iter().flatten() {
            let words = Words::of(key);
            if words.has_any(&ELSEWHERE) {
                continue;
            }
            let subject_here = if words.is_any(&["health"]) && depth <= 2 { Subject::Whole } else { subject };
            if let Some(sign) = field_sign(&words, value).and_then(|sign| subject_here.weigh(sign)) {
                self.signs.add(sign, || describe(&format!("{path}.{key}"), value, parent));
            }
            if depth == MAX_DEPTH {
                continue;
            }
            match value {
                Value::Object(_) => {
                    let inner = if words.ends_with_any(&STATE_KEYS) { subject } else { Subject::Part };
                    self.read_inner(value, &format!("{path}.{key}"), inner, depth);
                }
                Value::Array(items) => {
                    let inner = if words.is_any(&ATTACHMENTS) { subject } else { Subject::Part };
                    for (index, item) in items.iter().enumerate().filter(|(_, item)| item.is_object()) {
                        self.read_inner(item, &format!("{path}.{key}[{index}]"), inner, depth);
                    }
                }
                _ => {}
            }
        }
    }

    fn read_inner(&mut self, part: &Value, path: &str, subject: Subject, depth: usize) {
        for (entry, sign) in Conditions::of(part).signs(self.live) {
            if let Some(sign) = subject.weigh(sign) {
                self.signs.add(sign, || format!("{path}: {}", entry.describe()));
            }
        }
        self.read(part, path, subject, depth + 1);
    }
}

fn field_sign(key: &Words, value: &Value) -> Option<Sign> {
    if key.is_any(&["ready", "available", "healthy", "readytouse", "isready"]) {
        return truth(value).map(|is_true| if is_true { Sign::Good } else { Sign::NotReady });
    }
    if key.is_any(&["failed", "degraded", "aborted"]) {
        return (value == true).then_some(Sign::Trouble);
    }
    if key.is_any(&["paused", "suspended"]) {
        return (value == true).then_some(Sign::NotReady);
    }
    if key.is_any(&ERROR_KEYS) {
        let is_set = match value {
            Value::String(text) => !["", "none", "false"].contains(&text.to_ascii_lowercase().as_str()),
            Value::Array(items) => !items.is_empty(),
            Value::Object(_) => value["message"].as_str().is_some_and(|message| !message.is_empty()),
            other => other == true,
        };
        return is_set.then_some(Sign::Trouble);
    }
    word_sign(value.as_str().filter(|_| key.ends_with_any(&STATE_KEYS))?)
}

fn word_sign(word: &str) -> Option<Sign> {
    let words = Words::of(&text::shortened(word, MAX_PHASE_BYTES));
    match words.meaning() {
        Some(Meaning::Trouble) => Some(Sign::Trouble),
        Some(Meaning::Idle) => Some(Sign::NotReady),
        _ if word.len() > MAX_PHASE_BYTES => None,
        // ProvisioningSucceeded and "upgrading complete" are over.
        Some(Meaning::Busy) if words.ends_with_any(&["succeeded", "complete", "completed", "done"]) => None,
        Some(Meaning::Busy) => Some(Sign::InProgress),
        Some(Meaning::Working) => Some(Sign::Good),
        Some(Meaning::StepDone) => None,
        None => words.sounds_busy().then_some(Sign::Unclear),
    }
}

/// A field with its value, and the explanation that stands beside it in `parent`.
pub fn describe(path: &str, value: &Value, parent: &Value) -> String {
    let mut text = format!("{path} is {}", plain(value));
    let key = path.rsplit('.').next().unwrap_or_default();
    if Words::of(key).ends_with_any(&STATE_KEYS) {
        let keys = [&format!("{key}Reason"), &format!("{key}Message"), "message", "reason"];
        let mut explanations = keys.into_iter().filter_map(|key| parent.get(key)).map(plain);
        if let Some(explanation) = explanations.find(|explanation| !explanation.is_empty()) {
            text += &format!(": {explanation}");
        }
    }
    text
}

fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => text::some_of(items.iter().map(plain), 3),
        Value::Object(_) => value["message"].as_str().unwrap_or("set").to_owned(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}
