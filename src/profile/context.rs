//! What a template can use: the instance's row and object, and reconcile's own filters.

use minijinja::{Environment, ErrorKind, State, Value as Jinja};
use serde_json::Value;

use super::quantity::Quantity;
use crate::model::{Object, Row};

/// What a template sees of one instance: `row` and `live`.
pub struct Context(pub(super) Jinja);

impl Context {
    pub fn new(row: &Row, object: &Object) -> Self {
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
        Self(Jinja::from_pairs([("row", Jinja::from_pairs(cells.chain(fixed))), ("live", to_jinja(&object.root))]))
    }
}

pub(super) fn add_filters(environment: &mut Environment) {
    environment.add_filter("quantity", |value: &Jinja| amount(value, 1.0));
    environment.add_filter("gibibytes", |value: &Jinja| amount(value, 1024_f64.powi(3)));
    environment.add_filter("fromjson", from_json);
}

fn from_json(state: &State, text: &str) -> Result<Jinja, minijinja::Error> {
    // The engine charges only for the outermost value, and parsed JSON is many times the size of its text.
    state.consume_fuel(text.len() as u64 / 8)?;
    serde_json::from_str(text).map(|json| to_jinja(&json)).map_err(|_| invalid("not JSON"))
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
