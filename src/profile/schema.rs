//! Checks a profile's paths against the OpenAPI schema of its kind.

use serde_json::Value;

use crate::model::{Diagnostic, FieldPath, Segment, text};

const CORRECT_IT: &str = "correct it in the config file";

/// The error's text continues "the profile ...".
pub fn check_path(schema: &Value, kind: &str, path: &FieldPath) -> Result<(), Diagnostic> {
    let no_field = |hint| Diagnostic::new(format!("names {path}, which is not a field of {kind}")).hint(hint);
    let mut node = schema;
    for (depth, segment) in path.segments().iter().enumerate() {
        let is_list = node["type"] == "array";
        if node["type"].is_string() && is_list != segment.is_item() {
            let parent = path.prefix(depth);
            let (what, hint) = match is_list {
                true => ("a list", format!("name one of its items, as in {parent}[name=a] or {parent}[0]")),
                false => ("not a list", CORRECT_IT.into()),
            };
            return Err(Diagnostic::new(format!("names {path}, but in {kind}, {parent} is {what}")).hint(hint));
        }
        node = match segment {
            Segment::Key(key) => field(node, key).map_err(no_field)?,
            Segment::Index(_) => &node["items"],
            Segment::Match { key, .. } => {
                key.split('.').try_fold(&node["items"], field).map_err(no_field)?;
                &node["items"]
            }
        };
    }
    Ok(())
}

/// The schema of a field, or a hint if there is none. Below a part that takes any key, the schema is `null`.
fn field<'a>(schema: &'a Value, key: &str) -> Result<&'a Value, String> {
    let fields = schema["properties"].as_object().filter(|_| schema["x-kubernetes-preserve-unknown-fields"] != true);
    let Some(fields) = fields else { return Ok(&Value::Null) };
    let hint = || text::did_you_mean(key, fields.keys().map(String::as_str)).unwrap_or_else(|| CORRECT_IT.into());
    fields.get(key).ok_or_else(hint)
}
