//! Label selectors, in the syntax of `kubectl --selector`.

use std::{fmt, str::FromStr};

use crate::model::Diagnostic;

/// The default selects everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct LabelSelector(Vec<Requirement>);

/// The label has one of `values`, or any value if there are none. `is_negated` turns that around.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Requirement {
    key: String,
    values: Vec<String>,
    is_negated: bool,
}

impl LabelSelector {
    /// The keys and values that every match has.
    pub fn required(&self) -> impl Iterator<Item = (&str, &str)> {
        let exact = self.0.iter().filter(|it| !it.is_negated && it.values.len() == 1);
        exact.map(|it| (it.key.as_str(), it.values[0].as_str()))
    }

    pub fn matches<'a>(&self, label: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.0.iter().all(|Requirement { key, values, is_negated }| {
            let holds = label(key).is_some_and(|value| values.is_empty() || values.iter().any(|it| it == value));
            holds != *is_negated
        })
    }
}

pub(super) fn is_label_value(text: &str) -> bool {
    let is_edge = |c: char| c.is_ascii_alphanumeric();
    let is_inner = |c: char| is_edge(c) || matches!(c, '-' | '_' | '.');
    text.len() <= 63 && text.starts_with(is_edge) && text.ends_with(is_edge) && text.chars().all(is_inner)
}

/// Whether it can be the name of a namespace.
pub(super) fn is_dns_label(text: &str) -> bool {
    is_label_value(text) && !text.contains(|c: char| c.is_ascii_uppercase() || matches!(c, '_' | '.'))
}

fn is_key(text: &str) -> bool {
    match text.split_once('/') {
        Some((prefix, name)) => prefix.len() <= 253 && prefix.split('.').all(is_dns_label) && is_label_value(name),
        None => is_label_value(text),
    }
}

impl Requirement {
    fn parse(text: &str) -> Option<Self> {
        let (key, values, is_negated) = if let Some((head, set)) = text.split_once('(') {
            let (key, operator) = head.trim().rsplit_once(' ')?;
            let is_negated = match operator {
                "in" => false,
                "notin" => true,
                _ => return None,
            };
            (key, set.strip_suffix(')')?.split(',').collect(), is_negated)
        } else if let Some((key, value)) = text.split_once("!=") {
            (key, vec![value], true)
        } else if let Some((key, value)) = text.split_once("==").or_else(|| text.split_once('=')) {
            (key, vec![value], false)
        } else {
            (text.strip_prefix('!').unwrap_or(text), Vec::new(), text.starts_with('!'))
        };
        let key = key.trim().to_owned();
        let values: Vec<_> = values.into_iter().map(|value| value.trim().to_owned()).collect();
        let is_valid = is_key(&key) && values.iter().all(|value| value.is_empty() || is_label_value(value));
        is_valid.then_some(Self { key, values, is_negated })
    }
}

impl FromStr for LabelSelector {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        let mut is_in_set = false;
        let parts = text.split(|c| {
            is_in_set = (is_in_set || c == '(') && c != ')';
            c == ',' && !is_in_set
        });
        let requirements: Option<_> = parts.map(|part| Requirement::parse(part.trim())).collect();
        requirements.map(Self).ok_or_else(|| {
            Diagnostic::new("it is not a label selector")
                .hint("write it as for kubectl --selector, such as app=db,role!=backup")
        })
    }
}

impl fmt::Display for LabelSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let written = self.0.iter().map(|Requirement { key, values, is_negated }| match (&values[..], is_negated) {
            ([], false) => key.clone(),
            ([], true) => format!("!{key}"),
            ([value], false) => format!("{key}={value}"),
            ([value], true) => format!("{key}!={value}"),
            (_, false) => format!("{key} in ({})", values.join(",")),
            (_, true) => format!("{key} notin ({})", values.join(",")),
        });
        f.write_str(&written.collect::<Vec<_>>().join(","))
    }
}
