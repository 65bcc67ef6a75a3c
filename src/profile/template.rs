//! Annotation templates from the config file.

use std::{collections::BTreeMap, io, sync::LazyLock};

use minijinja::{AutoEscape, Environment, ErrorKind, UndefinedBehavior, Value as Jinja};
use regex::Regex;
use serde_json::Value;

use super::{DesiredField, check_manageable, quantity::Quantity};
use crate::model::{Diagnostic, FieldPath, Object, Row, Source, redact::embedded_json};

/// Instructions that one rendering may take. The billing example needs about fifty.
const FUEL: u64 = 100_000;
/// What Kubernetes allows for all annotations of an object together.
const MAX_OUTPUT: usize = 256 * 1024;

/// Annotation keys with their templates: a string, a structure with strings in it, or `null`.
pub type AnnotationTemplates = BTreeMap<String, Value>;

/// Every template of the config file, compiled once. Each is filed under its own text.
pub struct Templates(Environment<'static>);

impl Templates {
    pub fn compile<'a>(sets: impl Iterator<Item = &'a AnnotationTemplates>) -> Result<Self, Diagnostic> {
        let mut environment = Environment::new();
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        environment.set_fuel(Some(FUEL));
        // Without this, an error would not name what is undefined in a release build.
        environment.set_debug(true);
        environment.add_filter("quantity", |value: &Jinja| amount(value, 1.0));
        environment.add_filter("gibibytes", |value: &Jinja| amount(value, 1024_f64.powi(3)));
        environment.add_filter("fromjson", |text: &str| {
            serde_json::from_str(text).map(|json| to_jinja(&json)).map_err(|_| invalid("not JSON"))
        });
        for (key, template) in sets.flatten() {
            check_manageable(&FieldPath::annotation(key))?;
            // YAML would turn 1.10 into 1.1.
            if template.is_number() || template.is_boolean() {
                return Err(
                    Diagnostic::new(format!("the annotation {key} is not text")).hint("put the value in quotes")
                );
            }
            map_strings(template, &mut |source| {
                check_arithmetic(key, source)?;
                let added = environment.add_template_owned(source.to_owned(), source.to_owned());
                added
                    .map(|()| String::new())
                    .map_err(|error| explain(key, source, &error).hint("correct the template in the config file"))
            })?;
        }
        Ok(Self(environment))
    }

    /// Whether any template may use this column.
    pub fn mention(&self, column: &str) -> bool {
        self.0.templates().any(|(source, _)| source.contains(column))
    }

    /// The annotations for one instance. A template that renders blank manages nothing.
    pub fn render<'a>(
        &self,
        templates: impl Iterator<Item = (&'a String, &'a Value)>,
        row: &Row,
        object: &Object,
    ) -> Result<Vec<DesiredField>, Diagnostic> {
        let context = context(row, object);
        let mut desired = Vec::new();
        for (key, template) in templates {
            let text = match map_strings(template, &mut |source| self.render_one(key, source, &context))? {
                Value::Null => None,
                Value::String(text) if text.trim().is_empty() => continue,
                Value::String(text) => Some(checked_json(key, text.trim())?),
                structure => Some(structure.to_string()),
            };
            let (path, value) = (FieldPath::annotation(key), text.map(Value::from));
            desired.push(DesiredField { path, value, source: Source::Annotations });
        }
        Ok(desired)
    }

    fn render_one(&self, key: &str, source: &str, context: &Jinja) -> Result<String, Diagnostic> {
        let mut output = Bounded(Vec::new());
        let template = self.0.get_template(source);
        match template.and_then(|template| template.render_captured_to(context.clone(), &mut output)) {
            Ok(_) => Ok(String::from_utf8_lossy(&output.0).into_owned()),
            Err(error) => Err(explain(key, source, &error).hint(match error.kind() {
                ErrorKind::UndefinedError => {
                    "a template sees row.COLUMN and live.spec, live.status and live.metadata; \
                     a NULL column is undefined, so use `| default(...)` or `is defined`"
                }
                _ => "correct the template in the config file",
            })),
        }
    }
}

/// In Jinja, "2" * 2 is "22", which would pass for a number on an invoice.
fn check_arithmetic(key: &str, source: &str) -> Result<(), Diagnostic> {
    static MULTIPLIED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)(row\.\w+)\s*\*|\*\s*(row\.\w+)\s*[-+*/%)}]").expect("the pattern is valid")
    });
    let Some(found) = source.contains('*').then(|| MULTIPLIED.captures(source)).flatten() else { return Ok(()) };
    let (_, [column]) = found.extract();
    Err(Diagnostic::new(format!("the template for {key} multiplies {column}, which is text"))
        .hint(format!("write {column} | quantity")))
}

/// Text that sets out to be JSON must be valid, whatever the portal's values hold.
fn checked_json(key: &str, text: &str) -> Result<String, Diagnostic> {
    let looks_like_json =
        text.starts_with('{') || text.strip_prefix('[').is_some_and(|rest| rest.trim_start().starts_with(['{', '"']));
    if looks_like_json && embedded_json(text).is_none() {
        return Err(Diagnostic::new(format!("the template for {key} gives invalid JSON"))
            .hint("write the template as YAML keys and lists, or pass each value through `| tojson`"));
    }
    Ok(text.to_owned())
}

fn explain(key: &str, source: &str, error: &minijinja::Error) -> Diagnostic {
    let what = match error.kind() {
        ErrorKind::OutOfFuel => format!("it takes more than {FUEL} steps"),
        ErrorKind::WriteFailure => format!("it gives more than {} KiB", MAX_OUTPUT / 1024),
        kind => error.detail().map_or_else(|| kind.to_string(), |detail| format!("{kind}: {detail}")),
    };
    let place = error.range().and_then(|range| source.get(range));
    let place = place.map(|text| format!(" at `{text}`")).unwrap_or_default();
    Diagnostic::new(format!("the template for {key} fails{place}: {what}"))
}

fn map_strings(value: &Value, map: &mut impl FnMut(&str) -> Result<String, Diagnostic>) -> Result<Value, Diagnostic> {
    match value {
        Value::String(text) => map(text).map(Value::from),
        Value::Array(items) => items.iter().map(|item| map_strings(item, map)).collect(),
        Value::Object(entries) => {
            entries.iter().map(|(key, value)| Ok((key.clone(), map_strings(value, map)?))).collect()
        }
        other => Ok(other.clone()),
    }
}

fn context(row: &Row, object: &Object) -> Jinja {
    let id = &row.id;
    let fixed = [
        ("control_plane", &*id.control_plane),
        ("namespace", &id.namespace),
        ("name", &id.name),
        ("api_version", &id.kind.api_version),
        ("kind", &id.kind.name),
        ("service", row.service()),
    ];
    let cells = row.cells.iter().map(|(name, text)| (&**name, &**text));
    Jinja::from_pairs([("row", Jinja::from_pairs(cells.chain(fixed))), ("live", to_jinja(&object.root))])
}

fn to_jinja(json: &Value) -> Jinja {
    match json {
        Value::Null => Jinja::from(()),
        Value::Bool(flag) => Jinja::from(*flag),
        Value::Number(number) => match number.as_i64() {
            Some(integer) => Jinja::from(integer),
            None => Jinja::from(number.as_f64().unwrap_or(f64::NAN)),
        },
        Value::String(text) => Jinja::from(text.as_str()),
        Value::Array(items) => items.iter().map(to_jinja).collect(),
        Value::Object(map) => Jinja::from_pairs(map.iter().map(|(key, value)| (key.as_str(), to_jinja(value)))),
    }
}

/// A quantity as a number of `unit`s; a whole number where it is one.
fn amount(value: &Jinja, unit: f64) -> Result<Jinja, minijinja::Error> {
    if value.is_undefined() {
        return Err(ErrorKind::UndefinedError.into());
    }
    let quantity = Quantity::parse(value.to_string().trim()).ok_or_else(|| invalid("not a quantity"))?;
    let amount = quantity.approximate() / unit;
    let is_whole = amount.fract() == 0.0 && amount.abs() < 2_f64.powi(63);
    Ok(if is_whole { Jinja::from(amount as i64) } else { Jinja::from(amount) })
}

fn invalid(why: &'static str) -> minijinja::Error {
    minijinja::Error::new(ErrorKind::InvalidOperation, why)
}

struct Bounded(Vec<u8>);

impl io::Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MAX_OUTPUT {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
