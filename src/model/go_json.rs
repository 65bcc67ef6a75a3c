//! JSON as Go's `encoding/json` writes it, for the places where bytes are compared.

use serde_json::Value;

/// A request body. Numbers keep their digits.
pub fn request(values: &[Value]) -> String {
    escape_html(&Value::from(values).to_string())
}

/// What Go gives after reading `value` into `interface{}`: sorted keys, and every number a float.
pub fn remarshalled(value: &Value) -> String {
    match value {
        Value::Number(number) => float(number.as_f64().unwrap_or(f64::INFINITY)),
        Value::Array(items) => format!("[{}]", items.iter().map(remarshalled).collect::<Vec<_>>().join(",")),
        Value::Object(map) => {
            let entries = map
                .iter()
                .map(|(key, value)| format!("{}:{}", remarshalled(&key.as_str().into()), remarshalled(value)));
            format!("{{{}}}", entries.collect::<Vec<_>>().join(","))
        }
        _ => escape_html(&value.to_string()),
    }
}

/// The same JSON as Go before 1.22 spelt it.
pub fn before_go_1_22(json: &str) -> String {
    // Splitting at escaped backslashes keeps `\\b` from being taken for a backspace.
    let parts = json.split(r"\\").map(|part| part.replace(r"\b", r"\u0008").replace(r"\f", r"\u000c"));
    parts.collect::<Vec<_>>().join(r"\\")
}

/// These characters occur only inside strings, so the whole text can be treated at once.
pub fn escape_html(json: &str) -> String {
    let escapes =
        [('&', r"\u0026"), ('<', r"\u003c"), ('>', r"\u003e"), ('\u{2028}', r"\u2028"), ('\u{2029}', r"\u2029")];
    escapes.into_iter().fold(json.to_owned(), |json, (c, escape)| json.replace(c, escape))
}

fn float(value: f64) -> String {
    match value.abs() {
        size if size >= 1e21 => format!("{value:e}").replace('e', "e+"),
        size if size < 1e-6 && size != 0.0 => format!("{value:e}"),
        _ => value.to_string(),
    }
}
