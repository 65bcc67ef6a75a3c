//! When two values of a field mean the same.

use serde_json::Value;

use super::{Profile, quantity::Quantity};
use crate::model::{FieldPath, secret::embedded_json};

/// Whether the two are equal to Kubernetes and to the service.
pub fn same(profile: &Profile, path: &FieldPath, a: Option<&Value>, b: Option<&Value>) -> bool {
    compare(profile, path, a, b, ExtraKeys::Differ)
}

/// Whether `actual` has the `wanted` value, apart from keys that a server added inside it.
pub fn holds(profile: &Profile, path: &FieldPath, wanted: Option<&Value>, actual: Option<&Value>) -> bool {
    compare(profile, path, wanted, actual, ExtraKeys::Ignore)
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
    wanted: Option<&Value>,
    actual: Option<&Value>,
    extra: ExtraKeys,
) -> bool {
    let (Some(wanted), Some(actual)) = (wanted, actual) else {
        return wanted.is_none() && actual.is_none();
    };
    if wanted == actual {
        return true;
    }
    if let Some((wanted, actual)) = scalar_text(wanted).zip(scalar_text(actual)) {
        if profile.is_quantity(path) {
            return same_amount(wanted, actual);
        }
        // As numbers, the versions 1.10 and 1.1 would be equal.
        if profile.versions.contains(path) {
            return false;
        }
        if path.is_annotation() {
            return embedded_json(wanted).zip(embedded_json(actual)).is_some_and(|(a, b)| equal(&a, &b));
        }
    }
    matches(wanted, actual, extra)
}

fn same_amount(a: &str, b: &str) -> bool {
    a == b || Quantity::parse(a).is_some_and(|amount| Quantity::parse(b) == Some(amount))
}

fn matches(wanted: &Value, actual: &Value, extra: ExtraKeys) -> bool {
    match (wanted, actual) {
        (Value::Number(a), Value::Number(b)) => same_amount(a.as_str(), b.as_str()),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| matches(a, b, extra)),
        (Value::Object(a), Value::Object(b)) => {
            (extra == ExtraKeys::Ignore || a.len() == b.len())
                && a.iter().all(|(key, value)| match b.get(key) {
                    Some(other) => matches(value, other, extra),
                    None => extra == ExtraKeys::Ignore && value.is_null(),
                })
        }
        _ => wanted == actual,
    }
}
