//! When two values of a field mean the same.

use serde_json::Value;

use super::{Profile, quantity::Quantity};
use crate::model::{FieldPath, redact::embedded_json};

/// Whether the two are equal to Kubernetes and to the service.
pub fn same(profile: &Profile, path: &FieldPath, a: Option<&Value>, b: Option<&Value>) -> bool {
    compare(profile, path, a, b, ExtraKeys::Differ)
}

/// Whether `actual` has the `desired` value, apart from keys that a server added inside it.
pub fn holds(profile: &Profile, path: &FieldPath, desired: Option<&Value>, actual: Option<&Value>) -> bool {
    compare(profile, path, desired, actual, ExtraKeys::Ignore)
}

/// Equality of plain JSON, where `1.0` is `1`.
pub fn equal(a: &Value, b: &Value) -> bool {
    matches(a, b, ExtraKeys::Differ)
}

/// A string or a number as it is written.
pub fn scalar_text(value: &Value) -> Option<&str> {
    value.as_str().or_else(|| Some(value.as_number()?.as_str()))
}

#[derive(Clone, Copy, PartialEq)]
enum ExtraKeys {
    Differ,
    Ignore,
}

fn compare(
    profile: &Profile,
    path: &FieldPath,
    desired: Option<&Value>,
    actual: Option<&Value>,
    extra: ExtraKeys,
) -> bool {
    let (Some(desired), Some(actual)) = (desired, actual) else {
        return desired.is_none() && actual.is_none();
    };
    if desired == actual {
        return true;
    }
    if let Some((desired, actual)) = scalar_text(desired).zip(scalar_text(actual)) {
        if profile.is_quantity(path) {
            return same_amount(desired, actual);
        }
        // As numbers, the versions 1.10 and 1.1 would be equal.
        if profile.versions.contains(path) {
            return false;
        }
        if path.is_annotation() {
            return embedded_json(desired).zip(embedded_json(actual)).is_some_and(|(a, b)| equal(&a, &b));
        }
    }
    matches(desired, actual, extra)
}

fn same_amount(a: &str, b: &str) -> bool {
    a == b || Quantity::parse(a).is_some_and(|amount| Quantity::parse(b) == Some(amount))
}

fn matches(desired: &Value, actual: &Value, extra: ExtraKeys) -> bool {
    match (desired, actual) {
        (Value::Number(a), Value::Number(b)) => same_amount(a.as_str(), b.as_str()),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| matches(a, b, extra)),
        (Value::Object(a), Value::Object(b)) => {
            (extra == ExtraKeys::Ignore || a.len() == b.len())
                && a.iter().all(|(key, value)| match b.get(key) {
                    Some(other) => matches(value, other, extra),
                    None => extra == ExtraKeys::Ignore && value.is_null(),
                })
        }
        _ => desired == actual,
    }
}
