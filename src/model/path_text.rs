//! The text form of a path, such as `spec.nodeSets[name=default].config["node.roles"]`.

use std::{fmt, str::FromStr};

use serde_json::Value;

use super::{Diagnostic, FieldPath, Segment, path::is_metadata_map, text::shortened};

const SYNTAX: &str = r#"write keys joined by dots; quote a key that holds a dot, as in spec.settings["a.b"]; and name a list item by a key or by its position, as in spec.nodeSets[name=default].count or spec.instances[0].size"#;

/// What was read with the text after it, or why it cannot be read.
type Parsed<'a, T> = Result<(T, &'a str), &'static str>;

impl FromStr for FieldPath {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        parse(text).map_err(|why| {
            Diagnostic::new(format!("{:?} is not a field path: {why}", shortened(text, 200))).hint(SYNTAX)
        })
    }
}

fn parse(mut text: &str) -> Result<FieldPath, &'static str> {
    let mut segments = Vec::new();
    loop {
        let (segment, rest) = match text.strip_prefix('[') {
            Some(inside) => bracketed(inside)?,
            None => plain_key(text, is_metadata_map(&segments))?,
        };
        if segments.is_empty() && segment.is_item() {
            return Err("it starts with a list item");
        }
        segments.push(segment);
        text = match rest.strip_prefix('.') {
            Some(next) => next,
            None if rest.is_empty() => return Ok(segments.into_iter().collect()),
            None if rest.starts_with('[') => rest,
            None => return Err("a dot is missing after ]"),
        };
    }
}

fn plain_key(text: &str, dots_are_literal: bool) -> Parsed<'_, Segment> {
    let end = text.find(['.', '[']).filter(|_| !dots_are_literal);
    let (key, rest) = text.split_at(end.unwrap_or(text.len()));
    if key.is_empty() {
        return Err("one of its keys is empty");
    }
    if key.trim() != key {
        return Err("one of its keys starts or ends with a space");
    }
    Ok((Segment::Key(key.to_owned()), rest))
}

/// Reads what follows a `[`, up to and with its `]`.
fn bracketed(text: &str) -> Parsed<'_, Segment> {
    let (segment, rest) = match text.starts_with('"') {
        true => quoted(text).map(|(key, rest)| (Segment::Key(key), rest))?,
        false => item(text)?,
    };
    Ok((segment, rest.strip_prefix(']').ok_or("a ] is missing")?))
}

fn item(text: &str) -> Parsed<'_, Segment> {
    let (head, rest) = text.split_at(text.find(['=', ']']).ok_or("a ] is missing")?);
    let Some(rest) = rest.strip_prefix('=') else {
        let position = head.parse().ok().filter(|_| !head.starts_with('+'));
        let position =
            position.ok_or("[ must be followed by a position, by key=value, or by a key in double quotes")?;
        return Ok((Segment::Index(position), rest));
    };
    let is_name = |part: &str| !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || "_-/".contains(c));
    if !head.split('.').all(is_name) {
        return Err("what stands before = is not the name of a key");
    }
    let (value, rest) = if rest.starts_with('"') {
        quoted(rest)?
    } else {
        let (value, rest) = rest.split_at(rest.find(']').ok_or("a ] is missing")?);
        if !is_plain_value(value) {
            return Err("the value after = must be in double quotes");
        }
        (value.to_owned(), rest)
    };
    Ok((Segment::Match { key: head.to_owned(), value }, rest))
}

fn quoted(text: &str) -> Parsed<'_, String> {
    let mut strings = serde_json::Deserializer::from_str(text).into_iter::<String>();
    match strings.next() {
        Some(Ok(string)) => Ok((string, &text[strings.byte_offset()..])),
        _ => Err("a text in double quotes is not closed, or has a wrong escape"),
    }
}

/// Anything else could be an attempt at a wildcard, a second condition or another way to quote.
fn is_plain_value(value: &str) -> bool {
    !value.is_empty() && value.trim() == value && !value.contains(|c: char| c.is_control() || "[]\"'=,*".contains(c))
}

/// In brackets, whatever it is.
impl fmt::Display for Segment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Key(key) => write!(f, "[{}]", Value::from(key.as_str())),
            Self::Index(index) => write!(f, "[{index}]"),
            Self::Match { key, value } if is_plain_value(value) => write!(f, "[{key}={value}]"),
            Self::Match { key, value } => write!(f, "[{key}={}]", Value::from(value.as_str())),
        }
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, segment) in self.segments().iter().enumerate() {
            let dots_are_literal = is_metadata_map(&self.segments()[..index]);
            let is_plain = |key: &&str| {
                !key.is_empty()
                    && key.trim() == *key
                    && !key.contains('[')
                    && if dots_are_literal { self.depth() == 3 } else { !key.contains('.') }
            };
            match (segment.key().filter(is_plain), index) {
                (Some(key), 0) => f.write_str(key)?,
                (Some(key), _) => write!(f, ".{key}")?,
                (None, _) => write!(f, "{segment}")?,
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
