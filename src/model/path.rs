use std::{fmt, str::FromStr, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{Diagnostic, text::shortened};

/// The keys that lead from an object's root to one field. Paths never enter a list.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct FieldPath(Arc<[String]>);

impl FieldPath {
    pub fn of(keys: &[impl AsRef<str>]) -> Self {
        Self(keys.iter().map(|key| key.as_ref().to_owned()).collect())
    }

    pub fn annotation(key: &str) -> Self {
        Self::of(&["metadata", "annotations", key])
    }

    pub fn keys(&self) -> &[String] {
        &self.0
    }

    pub fn last_key(&self) -> &str {
        self.0.last().map_or("", String::as_str)
    }

    pub fn child(&self, key: &str) -> Self {
        Self(self.0.iter().cloned().chain([key.to_owned()]).collect())
    }

    pub fn starts_with(&self, prefix: &Self) -> bool {
        self.0.starts_with(&prefix.0)
    }

    /// Whether writing one of the two would change the other.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.starts_with(other) || other.starts_with(self)
    }

    pub fn is_in_spec(&self) -> bool {
        self.0.len() > 1 && self.0[0] == "spec"
    }

    pub fn is_annotation(&self) -> bool {
        self.is_in_metadata() && self.0[1] == "annotations"
    }

    /// Whether this is one annotation or one label.
    pub fn is_in_metadata(&self) -> bool {
        self.0.len() == 3 && is_metadata_map(&self.0[..2])
    }

    /// The path as a JSON Pointer (RFC 6901).
    pub fn pointer(&self) -> String {
        self.0.iter().map(|key| format!("/{}", key.replace('~', "~0").replace('/', "~1"))).collect()
    }
}

fn is_metadata_map(keys: &[String]) -> bool {
    matches!(keys, [root, map] if root == "metadata" && (map == "annotations" || map == "labels"))
}

impl FromStr for FieldPath {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        let invalid = |why: &str| {
            Diagnostic::new(format!("{:?} is not a field path: {why}", shortened(text, 200)))
                .hint(r#"write keys joined by dots, and quote a key that holds a dot: spec.settings["a.b"]"#)
        };
        let mut keys = Vec::new();
        let mut rest = text;
        loop {
            if let Some(quoted) = rest.strip_prefix('[') {
                if quoted.starts_with(|c: char| c.is_ascii_digit()) {
                    return Err(invalid("it points into a list")
                        .hint("a list is replaced whole: name the list and give all of its items"));
                }
                let mut strings = serde_json::Deserializer::from_str(quoted).into_iter::<String>();
                let Some(Ok(key)) = strings.next() else {
                    return Err(invalid("[ must be followed by a key in double quotes"));
                };
                keys.push(key);
                let after = &quoted[strings.byte_offset()..];
                rest = after.strip_prefix(']').ok_or_else(|| invalid("a ] is missing"))?;
            } else {
                let end = match is_metadata_map(&keys) {
                    true => rest.len(),
                    false => rest.find(['.', '[']).unwrap_or(rest.len()),
                };
                let key = &rest[..end];
                if key.is_empty() {
                    return Err(invalid("one of its keys is empty"));
                }
                if key.trim() != key {
                    return Err(invalid("one of its keys starts or ends with a space"));
                }
                keys.push(key.to_owned());
                rest = &rest[end..];
            }
            match rest.strip_prefix('.') {
                Some(next) => rest = next,
                None if rest.is_empty() => return Ok(Self(keys.into())),
                None if rest.starts_with('[') => {}
                None => return Err(invalid("a dot is missing after ]")),
            }
        }
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, key) in self.0.iter().enumerate() {
            let dots_are_literal = is_metadata_map(&self.0[..index]);
            let is_plain = !key.is_empty()
                && key.trim() == key
                && !key.contains('[')
                && if dots_are_literal { self.0.len() == 3 } else { !key.contains('.') };
            match (is_plain, index) {
                (true, 0) => f.write_str(key)?,
                (true, _) => write!(f, ".{key}")?,
                (false, _) => write!(f, "[{}]", serde_json::Value::from(key.as_str()))?,
            }
        }
        Ok(())
    }
}

impl TryFrom<String> for FieldPath {
    type Error = Diagnostic;

    fn try_from(text: String) -> Result<Self, Diagnostic> {
        text.parse()
    }
}

impl From<FieldPath> for String {
    fn from(path: FieldPath) -> Self {
        path.to_string()
    }
}
