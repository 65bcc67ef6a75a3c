//! Reads the `hardcoded` and `annotations` columns into single fields.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::{Value, value::RawValue};

use crate::{
    model::{Column, Diagnostic, FieldPath, Source},
    profile::{DesiredField, check_manageable, compare::equal},
};

const MAX_DEPTH: usize = 64;

/// The fields that hardcoded parameters name, however they are dotted or nested.
pub fn parameters(json: &str) -> Result<Vec<DesiredField>, Diagnostic> {
    fields_of(json).map_err(|diagnostic| diagnostic.about(format_args!("column {}", Column::Hardcoded.name())))
}

/// The fields of `--set PATH=VALUE`, read as if they were in the portal.
pub fn set_parameters(assignments: &[String]) -> Result<Vec<DesiredField>, Diagnostic> {
    let mut entries = Vec::new();
    for assignment in assignments {
        // A path may hold an `=` of its own, as in `nodeSets[name=default].count`.
        let mut splits = assignment.match_indices('=').map(|(at, _)| (assignment[..at].trim(), &assignment[at + 1..]));
        let Some((path, value)) = splits.find(|(path, _)| path.parse::<FieldPath>().is_ok()) else {
            return Err(
                Diagnostic::new("--set takes PATH=VALUE").hint("as in --set spec.parameters.service.majorVersion=12")
            );
        };
        let value = serde_json::from_str::<&RawValue>(value)
            .map_or_else(|_| Value::from(value).to_string(), |it| it.to_string());
        entries.push(format!("{}:{value}", Value::from(path)));
    }
    fields_of(&format!("{{{}}}", entries.join(","))).map_err(|diagnostic| diagnostic.about("--set"))
}

fn fields_of(json: &str) -> Result<Vec<DesiredField>, Diagnostic> {
    let mut fields = Vec::new();
    for (key, value) in entries(json)? {
        flatten(key.parse()?, value, &mut fields)?;
    }
    without_repeats(fields)
}

/// The annotations that the column names. An annotation is text, so other JSON is written out.
pub fn annotations(json: &str) -> Result<Vec<DesiredField>, Diagnostic> {
    let read = || {
        let fields = entries(json)?.into_iter().map(|(key, raw)| {
            let path = FieldPath::annotation(&key);
            let value = leaf(&path, raw)?.map(|value| match value {
                Value::String(_) => value,
                other => other.to_string().into(),
            });
            checked(DesiredField { path, value, source: Source::Annotations })
        });
        without_repeats(fields.collect::<Result<_, _>>()?)
    };
    read().map_err(|diagnostic| diagnostic.about(format_args!("column {}", Column::Annotations.name())))
}

fn checked(field: DesiredField) -> Result<DesiredField, Diagnostic> {
    check_manageable(&field.path)?;
    if field.path.is_in_metadata() && field.value.as_ref().is_some_and(|value| !value.is_string()) {
        return Err(Diagnostic::new(format!("{} must be a string", field.path)).hint("put the value in quotes"));
    }
    if field.path.is_item() && field.value.is_none() {
        return Err(Diagnostic::new(format!("{} is a list item, which null cannot remove", field.path))
            .hint("give the whole list without that item"));
    }
    Ok(field)
}

fn flatten(path: FieldPath, raw: &RawValue, fields: &mut Vec<DesiredField>) -> Result<(), Diagnostic> {
    if path.depth() > MAX_DEPTH {
        return Err(too_deep(&path));
    }
    if raw.get().starts_with('{') && !path.is_in_metadata() {
        for (key, value) in entries(raw.get())? {
            flatten(path.child(&key), value, fields)?;
        }
    } else {
        let value = leaf(&path, raw)?;
        fields.push(checked(DesiredField { path, value, source: Source::Hardcoded })?);
    }
    Ok(())
}

fn leaf(path: &FieldPath, raw: &RawValue) -> Result<Option<Value>, Diagnostic> {
    fn depth(value: &Value) -> usize {
        match value {
            Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
            Value::Object(map) => 1 + map.values().map(depth).max().unwrap_or(0),
            _ => 0,
        }
    }
    let value: Option<Value> = serde_json::from_str(raw.get()).map_err(|error| {
        Diagnostic::new(format!("cannot read the value of {path}: {error}")).hint("correct it in the portal")
    })?;
    match path.depth() + value.as_ref().map_or(0, depth) > MAX_DEPTH {
        true => Err(too_deep(path)),
        false => Ok(value),
    }
}

fn too_deep(path: &FieldPath) -> Diagnostic {
    let start = path.prefix(3);
    Diagnostic::new(format!("{start} is nested more than {MAX_DEPTH} levels deep"))
        .hint("flatten the value in the portal")
}

fn without_repeats(mut fields: Vec<DesiredField>) -> Result<Vec<DesiredField>, Diagnostic> {
    fields.sort_by(|a, b| a.path.cmp(&b.path));
    fields.dedup_by(|a, b| a.path == b.path && agree(a, b));
    match fields.array_windows().find(|[a, b]| b.path.starts_with(&a.path)) {
        None => Ok(fields),
        Some([a, b]) => Err(contradiction(a, b)),
    }
}

pub(super) fn agree(a: &DesiredField, b: &DesiredField) -> bool {
    a.value == b.value || a.value.as_ref().zip(b.value.as_ref()).is_some_and(|(a, b)| equal(a, b))
}

pub(super) fn contradiction(a: &DesiredField, b: &DesiredField) -> Diagnostic {
    Diagnostic::new(match a.path == b.path {
        true => format!("{} is given twice, with values that contradict each other", a.path),
        false => format!("{} and {} contradict each other", a.path, b.path),
    })
    .hint("keep one of the two in the portal")
}

/// The members of a JSON object. A map would silently drop a repeated key.
fn entries(json: &str) -> Result<Vec<(String, &RawValue)>, Diagnostic> {
    struct Entries<'a>(Vec<(String, &'a RawValue)>);

    impl<'de> Visitor<'de> for Entries<'de> {
        type Value = Self;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
            while let Some(entry) = map.next_entry()? {
                self.0.push(entry);
            }
            Ok(self)
        }
    }

    impl<'de> Deserialize<'de> for Entries<'de> {
        fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            deserializer.deserialize_map(Entries(Vec::new()))
        }
    }

    match serde_json::from_str::<Option<Entries>>(json) {
        Ok(entries) => Ok(entries.map_or_else(Vec::new, |entries| entries.0)),
        // Such an error quotes the value, which may be a secret.
        Err(error) if error.is_data() => Err(Diagnostic::new("it is JSON, but not an object")
            .hint(r#"store an object such as {"key": "value"}, not a list or a string that holds one"#)),
        Err(error) => Err(Diagnostic::new(format!("invalid JSON: {error}")).hint("correct the value in the portal")),
    }
}
