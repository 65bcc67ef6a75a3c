//! Parses single values of the config file. Failing inside a visitor is what gives an error its key and line.

use std::fmt;

use serde::{Deserializer, de};

use super::Diagnostic;

/// Between the message and the hint, in the errors of serde and clap, which keep only text.
pub const HINT: &str = "\n    hint: ";

pub fn with_hint(Diagnostic { message, hint }: Diagnostic) -> String {
    match hint {
        Some(hint) => format!("{message}{HINT}{hint}"),
        None => message,
    }
}

pub fn error<E: de::Error>(diagnostic: Diagnostic) -> E {
    E::custom(with_hint(diagnostic))
}

pub fn parsed<'de, D: Deserializer<'de>, T>(from: D, parse: fn(&str) -> Result<T, Diagnostic>) -> Result<T, D::Error> {
    from.deserialize_str(Parser(parse))
}

struct Parser<T>(fn(&str) -> Result<T, Diagnostic>);

impl<T> de::Visitor<'_> for Parser<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string or a number")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        self.0(text).map_err(error)
    }
}
