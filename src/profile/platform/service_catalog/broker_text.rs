//! Finds the broker's own words in a condition, where they may repeat a Secret.
//!
//! A broker can echo any parameter that it has ever been sent. Kubernetes keeps no earlier content of a
//! Secret, so masking what the Secret holds now is not enough, and nothing in the status says which
//! content a message is about. Those words are therefore left out whole.

use serde_json::Value;

use crate::model::{Condition, Object, redact::MASK};

/// How the reasons start whose messages the controller writes without an answer from the broker.
const CONTROLLERS_OWN: [&str; 3] = ["References", "ErrorWithParameters", "ErrorCalling"];
const HTTP_STATUS: &str = "Status: ";

/// The end of the condition's message that must not be printed.
pub fn withheld<'a>(live: &Object, condition: Condition<'a>) -> Option<&'a str> {
    if CONTROLLERS_OWN.iter().any(|start| condition.reason.starts_with(start)) || !may_know_secrets(live) {
        return None;
    }
    // The controller's sentence comes first, and the broker's follows after a colon or in brackets.
    let (_, rest) = condition.message.split_once([':', '('])?;
    let rest = rest.trim_start();
    let is_code = |code: &str| code.len() == 3 && code.parse::<u16>().is_ok();
    match rest.strip_prefix(HTTP_STATUS).and_then(|rest| rest.split_once("; ")) {
        Some((code, said)) if is_code(code) => Some(said),
        _ => Some(rest),
    }
}

/// The condition as it may be printed.
pub fn describe(live: &Object, condition: Condition) -> String {
    let whole = condition.describe();
    match withheld(live, condition).and_then(|said| whole.strip_suffix(said)) {
        Some(start) => format!("{start}{MASK} (kubectl describe shows the broker's words)"),
        None => whole,
    }
}

fn may_know_secrets(live: &Object) -> bool {
    let names_one = live.at(&["spec", "parametersFrom"]).and_then(Value::as_array).is_some_and(|all| !all.is_empty());
    let was_sent_one = ["externalProperties", "inProgressProperties"].iter().any(|key| {
        let sent = live.at(&["status", key, "parameters"]).and_then(Value::as_object);
        sent.is_some_and(|sent| sent.values().any(|value| value == "<redacted>"))
    });
    // The spec that the message is about may have named one. Deletion raises the generation too.
    let deletion = i64::from(live.deleted_at.is_some());
    let is_about_earlier_spec = live.is_newer_than(live.observed_generation().map(|observed| observed + deletion));
    // A binding does not show what its instance was sent.
    let is_binding = live.at(&["spec", "instanceRef"]).is_some();
    names_one || was_sent_one || is_about_earlier_spec || is_binding
}
