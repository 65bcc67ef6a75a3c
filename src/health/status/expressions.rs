//! The verdict of a profile's `health` expressions.

use serde_json::Value;

use super::{conditions::Conditions, conventions, fields};
use crate::{
    model::{Health, Object, redact::is_sensitive_key},
    profile::{Expression, HealthExpressions, Variables},
};

/// `is_watched` if the object has just been written, so that its status may be older than its spec.
pub fn health(expressions: &HealthExpressions, live: &Object, is_watched: bool) -> Health {
    let status = &live.root["status"];
    if expressions.is_built_in && status.as_object().is_none_or(|status| status.is_empty()) {
        return Health::NoSignal;
    }
    let verdict = first_that_holds(expressions, live).unwrap_or_else(Health::InProgress);
    if let Some(lag) = conventions::lag(live, live.observed_generation()) {
        // Some operators stop counting generations at an error, and calling that busy would block its repair.
        return match verdict {
            Health::Unhealthy(_) if matches!(conventions::health(live), Health::Unhealthy(_)) => verdict,
            _ => Health::NotObserved(lag),
        };
    }
    let observed = live.observed_generation().or_else(|| Conditions::of(status).newest_generation());
    match verdict {
        // The failure may be the one that this write is meant to mend.
        Health::Failed(why) if is_watched && (observed.is_none() || live.is_newer_than(observed)) => {
            Health::Unhealthy(why)
        }
        verdict => verdict,
    }
}

/// The error says which expression cannot be evaluated, and why.
pub fn first_that_holds(expressions: &HealthExpressions, live: &Object) -> Result<Health, String> {
    let HealthExpressions { in_progress, failed, current, .. } = expressions;
    let variables = Variables::of(live, [in_progress.as_ref(), failed.as_ref(), Some(current)].into_iter().flatten());
    let holds = |key: &str, expression: &Expression| {
        expression.evaluate(&variables).map_err(|why| format!("health.{key} cannot be evaluated: {why}"))
    };
    if let Some(expression) = in_progress
        && holds("inProgress", expression)?
    {
        return Ok(Health::InProgress(cause(expression, live, "health.inProgress is true")));
    }
    if let Some(expression) = failed
        && holds("failed", expression)?
    {
        return Ok(Health::Failed(cause(expression, live, "health.failed is true")));
    }
    Ok(match holds("current", current)? {
        true => Health::Healthy { confirmed: false },
        false => Health::Unhealthy(cause(current, live, "health.current is false")),
    })
}

/// The fields and conditions of the status that an expression names, as they are now.
fn cause(expression: &Expression, live: &Object, otherwise: &str) -> String {
    let source = expression.source();
    let mut shown: Vec<String> = Vec::new();
    let names = source.split(|c: char| !c.is_ascii_alphanumeric() && !"_.?".contains(c));
    for name in names.filter(|name| name.starts_with("status.")) {
        shown.extend(field(&name.replace('?', ""), live).filter(|text| !shown.contains(text)));
    }
    let literals: Vec<_> = source.split(['\'', '"']).skip(1).step_by(2).filter(|text| !text.is_empty()).collect();
    if source.contains("conditions") {
        let conditions = Conditions::of(&live.root["status"]).entries;
        let named = conditions.iter().filter(|entry| literals.iter().any(|literal| entry.name.ends_with(literal)));
        shown.extend(named.map(|entry| entry.describe()));
    }
    if shown.is_empty() { otherwise.into() } else { shown.join("; ") }
}

/// The single value that a dotted name leads to. The name may go on with a method, as in `status.phase.orValue`.
fn field(name: &str, live: &Object) -> Option<String> {
    let mut parent = &*live.root;
    let mut path = Vec::new();
    for key in name.split('.') {
        path.push(key);
        match parent.get(key).filter(|_| !is_sensitive_key(key))? {
            inner @ Value::Object(_) => parent = inner,
            Value::Array(_) | Value::Null => return None,
            value => return Some(fields::describe(&path.join("."), value, parent)),
        }
    }
    None
}
