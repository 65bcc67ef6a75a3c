//! service-catalog's parameter checksum. It shares no code with the product's, which it checks.

use ring::digest::{SHA256, digest};
use serde_json::{Value, json};

/// SHA-256, in hex, of the parameters as Go's `encoding/json` writes them.
pub fn parameter_checksum(parameters: &Value) -> String {
    let hash = digest(&SHA256, go_json(parameters).as_bytes());
    hash.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

fn go_json(value: &Value) -> String {
    match value {
        Value::Object(fields) => {
            let mut fields: Vec<_> = fields.iter().collect();
            fields.sort_by_key(|(key, _)| *key);
            let fields: Vec<_> =
                fields.iter().map(|(key, value)| format!("{}:{}", go_json(&json!(key)), go_json(value))).collect();
            format!("{{{}}}", fields.join(","))
        }
        Value::Array(items) => format!("[{}]", items.iter().map(go_json).collect::<Vec<_>>().join(",")),
        Value::String(_) => ['<', '>', '&', '\u{2028}', '\u{2029}']
            .into_iter()
            .fold(value.to_string(), |text, c| text.replace(c, &format!("\\u{:04x}", u32::from(c)))),
        Value::Number(number) => go_float(number.to_string().parse().unwrap()),
        Value::Null | Value::Bool(_) => value.to_string(),
    }
}

fn go_float(number: f64) -> String {
    match number.abs() {
        1e21.. => format!("{number:e}").replace('e', "e+"),
        0.0 | 1e-6.. => number.to_string(),
        _ => format!("{number:e}"),
    }
}
