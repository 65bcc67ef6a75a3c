//! Annotation templates from the config file.

use std::{collections::BTreeMap, fmt, ops::Deref, sync::LazyLock};

use regex::Regex;
use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor},
};
use serde_json::Value;

use super::{
    Context, DesiredField, check_manageable,
    template::{self, FUEL, MAX_OUTPUT, Template},
};
use crate::model::{Diagnostic, FieldPath, Object, Row, Source, config_value, redact::embedded_json};

/// Annotation keys with their templates: a string, a structure with strings in it, or `null`.
#[derive(Clone, Default)]
pub struct AnnotationTemplates(BTreeMap<String, Value>);

/// Every annotation template of the config file, compiled once. Each is filed under its own text.
pub struct Templates(BTreeMap<String, Template>);

impl AnnotationTemplates {
    pub(super) fn extend(&mut self, over: Self) {
        self.0.extend(over.0);
    }
}

impl Deref for AnnotationTemplates {
    type Target = BTreeMap<String, Value>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl Templates {
    pub fn compile<'a>(sets: impl Iterator<Item = &'a AnnotationTemplates>) -> Result<Self, Diagnostic> {
        let mut compiled = BTreeMap::new();
        for (key, template) in sets.flat_map(|set| set.iter()) {
            check_manageable(&FieldPath::annotation(key))?;
            // YAML would turn 1.10 into 1.1.
            if template.is_number() || template.is_boolean() {
                return Err(
                    Diagnostic::new(format!("the annotation {key} is not text")).hint("put the value in quotes")
                );
            }
            map_strings(template, &mut |source| {
                if !compiled.contains_key(source) {
                    compiled.insert(source.to_owned(), compile(key, source)?);
                }
                Ok(String::new())
            })?;
        }
        Ok(Self(compiled))
    }

    /// Whether any template may use this column.
    pub fn mention(&self, column: &str) -> bool {
        self.0.keys().any(|source| source.contains(column))
    }

    /// The annotations for one instance. A template that renders blank manages nothing.
    pub fn render<'a>(
        &self,
        templates: impl Iterator<Item = (&'a String, &'a Value)>,
        row: &Row,
        object: &Object,
    ) -> Result<Vec<DesiredField>, Diagnostic> {
        let context = Context::new(row, object);
        let mut desired = Vec::new();
        // The limits also hold for all of them together, since a file has room for thousands of templates.
        let (mut all_steps, mut all_bytes) = (0, 0);
        for (key, template) in templates {
            let mut render = |source: &str| {
                let (text, steps) = self.0[source].render_counting(&context).map_err(|error| about(key, error))?;
                (all_steps, all_bytes) = (all_steps + steps, all_bytes + text.len());
                if all_steps > FUEL || all_bytes > MAX_OUTPUT {
                    let limits = format!("{FUEL} steps or {} KiB", MAX_OUTPUT / 1024);
                    return Err(Diagnostic::new(format!("its annotation templates together take more than {limits}"))
                        .hint("shorten the templates in the config file"));
                }
                Ok(text)
            };
            let text = match map_strings(template, &mut render)? {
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
}

fn compile(key: &str, source: &str) -> Result<Template, Diagnostic> {
    check_arithmetic(key, source)?;
    Template::compile(source).map_err(|error| about(key, error))
}

fn about(key: &str, error: Diagnostic) -> Diagnostic {
    template::of(&format!("the template for {key}"), error)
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

impl<'de> Deserialize<'de> for AnnotationTemplates {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct Keys;

        impl<'de> Visitor<'de> for Keys {
            type Value = AnnotationTemplates;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("annotations with their templates")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
                let mut templates = BTreeMap::new();
                while let Some(key) = entries.next_key::<String>()? {
                    let template = entries.next_value_seed(Checked { key: &key })?;
                    templates.insert(key, template);
                }
                Ok(AnnotationTemplates(templates))
            }
        }
        from.deserialize_map(Keys)
    }
}

/// Reads one annotation's value, and tries each string where it stands, so that an error has its line.
#[derive(Clone, Copy)]
struct Checked<'a> {
    key: &'a str,
}

impl<'de> DeserializeSeed<'de> for Checked<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<Value, D::Error> {
        from.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Checked<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a template, or keys and lists with templates in them")
    }

    fn visit_str<E: de::Error>(self, source: &str) -> Result<Value, E> {
        compile(self.key, source).map(|_| source.into()).map_err(config_value::error)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element_seed(self).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut map = serde_json::Map::new();
        while let Some(key) = entries.next_key()? {
            map.insert(key, entries.next_value_seed(self)?);
        }
        Ok(map.into())
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(flag.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(number.into())
    }
}
