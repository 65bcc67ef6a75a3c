//! The parameters that the broker gets: those of the spec and those from Secrets.

use serde_json::{Map, Value};

use crate::model::{Diagnostic, Object, SecretValue, go_json, text};

/// The parameters as the controller sends them. It refuses a key that is set twice.
pub fn merged_parameters(object: &Object, secrets: &[SecretValue]) -> Result<Map<String, Value>, Diagnostic> {
    let inline = object.at(&["spec", "parameters"]).and_then(Value::as_object);
    let mut merged = inline.cloned().unwrap_or_default();
    for secret in secrets {
        let (name, key) = (&secret.stamp.name, &secret.stamp.key);
        let Some(Value::Object(parameters)) = secret.json() else {
            return Err(Diagnostic::new(format!("key {key} of Secret {name} does not hold a JSON object"))
                .hint("correct the Secret"));
        };
        for (parameter, value) in parameters {
            let is_inline = inline.is_some_and(|inline| inline.contains_key(&parameter));
            if merged.insert(parameter.clone(), value).is_some() {
                let other = if is_inline { "spec.parameters" } else { "another Secret" };
                return Err(Diagnostic::new(format!(
                    "the parameter {parameter} is set by both Secret {name} and {other}"
                ))
                .hint("service-catalog refuses that, even with equal values; remove one of the two"));
            }
        }
    }
    Ok(merged)
}

/// A checksum is an unsalted digest of secrets, so it is compared here and goes nowhere else.
pub fn has_checksum(parameters: Map<String, Value>, checksum: Option<&str>) -> bool {
    let Some(checksum) = checksum else { return parameters.is_empty() };
    let json = go_json::remarshalled(&parameters.into());
    [go_json::before_go_1_22(&json), json].iter().any(|json| text::sha256_hex(json.as_bytes()) == checksum)
}
