//! When two values of a field mean the same.

use std::collections::HashMap;

use jiff::SignedDuration;
use serde_json::Value;

use super::{Profile, quantity::Quantity};
use crate::model::{FieldPath, items, redact::embedded_json};

/// Whether the two are equal to Kubernetes and to the service.
pub fn same(profile: &Profile, path: &FieldPath, a: Option<&Value>, b: Option<&Value>) -> bool {
    Comparison { profile, is_served: false }.of_fields(path, a, b)
}

/// Whether `actual` is the `desired` value as a server may store it: with keys or list items
/// added, with a list in another order, or with a duration or quantity spelt differently.
pub fn holds(profile: &Profile, path: &FieldPath, desired: Option<&Value>, actual: Option<&Value>) -> bool {
    Comparison { profile, is_served: true }.of_fields(path, desired, actual)
}

/// Equality of plain JSON, where `1.0` is `1`.
pub fn equal(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => same_amount(a.as_str(), b.as_str()),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| equal(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, value)| b.get(key).is_some_and(|other| equal(value, other)))
        }
        _ => a == b,
    }
}

/// Whether the two are lists of the same items, in whatever order.
pub fn is_reordered(a: &Value, b: &Value) -> bool {
    let Some((a, b)) = a.as_array().zip(b.as_array()) else { return false };
    a.len() == b.len() && each_has_its_own(a.len(), b.len(), |from, to| equal(&a[from], &b[to]))
}

/// A string or a number as it is written.
pub fn scalar_text(value: &Value) -> Option<&str> {
    value.as_str().or_else(|| Some(value.as_number()?.as_str()))
}

struct Comparison<'a> {
    profile: &'a Profile,
    /// The second value is a server's answer to the first.
    is_served: bool,
}

impl Comparison<'_> {
    fn of_fields(&self, path: &FieldPath, desired: Option<&Value>, actual: Option<&Value>) -> bool {
        match (desired, actual) {
            (Some(desired), Some(actual)) => self.of_values(path, desired, actual),
            _ => desired.is_none() && actual.is_none(),
        }
    }

    fn of_values(&self, path: &FieldPath, desired: &Value, actual: &Value) -> bool {
        match (desired, actual) {
            _ if desired == actual => true,
            (Value::Array(desired), Value::Array(actual)) => {
                let paths: Vec<_> = items::labels(desired).into_iter().map(|item| path.join(item)).collect();
                let fits = |from: usize, to: usize| self.of_values(&paths[from], &desired[from], &actual[to]);
                match self.is_served {
                    true => each_has_its_own(desired.len(), actual.len(), fits),
                    false => desired.len() == actual.len() && (0..desired.len()).all(|index| fits(index, index)),
                }
            }
            (Value::Object(desired), Value::Object(actual)) => {
                (self.is_served || desired.len() == actual.len())
                    && desired.iter().all(|(key, value)| match actual.get(key) {
                        Some(other) => self.of_values(&path.child(key), value, other),
                        None => self.is_served && value.is_null(),
                    })
            }
            _ => self.of_scalars(path, desired, actual),
        }
    }

    fn of_scalars(&self, path: &FieldPath, desired: &Value, actual: &Value) -> bool {
        let Some((a, b)) = scalar_text(desired).zip(scalar_text(actual)) else { return false };
        if self.profile.is_quantity(path) {
            return same_amount(a, b);
        }
        // As numbers, the versions 1.10 and 1.1 would be equal.
        if self.profile.versions.iter().any(|version| version.may_name(path)) {
            return false;
        }
        if path.is_annotation()
            && let Some((a, b)) = embedded_json(a).zip(embedded_json(b))
        {
            return equal(&a, &b);
        }
        equal(desired, actual) || (self.is_served && is_respelt(a, b))
    }
}

fn same_amount(a: &str, b: &str) -> bool {
    a == b || Quantity::parse(a).is_some_and(|amount| Quantity::parse(b) == Some(amount))
}

/// Whether a server that reads `desired` as a quantity or a duration could answer with `actual`.
fn is_respelt(desired: &str, actual: &str) -> bool {
    // Kubernetes writes no quantity with a decimal point, so 1.1 is no answer to 1.10.
    let is_same_quantity = !actual.contains('.') && same_amount(desired, actual);
    is_same_quantity || duration(desired).is_some_and(|length| duration(actual) == Some(length))
}

/// Go's form, such as `1h30m`, and days as Prometheus and others write them.
fn duration(text: &str) -> Option<SignedDuration> {
    if text == "0" {
        return Some(SignedDuration::ZERO);
    }
    // In a quantity `M` is mega, and the parser would take it for minutes.
    if text.contains(char::is_uppercase) {
        return None;
    }
    let span: jiff::Span = text.parse().ok()?;
    span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()
}

/// Whether each of `wanted` items fits one of `present` items that no other one needs. An item with
/// few keys fits several others, so an earlier choice may have to give way.
fn each_has_its_own(wanted: usize, present: usize, fits: impl Fn(usize, usize) -> bool) -> bool {
    if wanted > present {
        return false;
    }
    let mut owners: Vec<Option<usize>> = vec![None; present];
    let mut places: Vec<Option<usize>> = vec![None; wanted];
    for item in 0..wanted {
        // Searches for a free place through the items that could move, and notes who asks for each.
        let (mut askers, mut asked_by) = (vec![item], HashMap::new());
        let mut free = None;
        while free.is_none() {
            let Some(asker) = askers.pop() else { return false };
            for place in (asker..present).chain(0..asker) {
                if asked_by.contains_key(&place) || !fits(asker, place) {
                    continue;
                }
                asked_by.insert(place, asker);
                askers.extend(owners[place]);
                if owners[place].is_none() {
                    free = Some(place);
                    break;
                }
            }
        }
        while let Some(place) = free {
            let asker = asked_by[&place];
            owners[place] = Some(asker);
            free = places[asker].replace(place);
        }
    }
    true
}
