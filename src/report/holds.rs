//! The list of holds.

use jiff::Timestamp;
use serde::Serialize;

use super::{Page, Tone, json::VERSION};
use crate::{
    config::{HoldRule, StoredHold},
    model::{Source, text},
};

pub fn list(page: &mut Page, stored: &[&StoredHold], configured: &[&HoldRule]) {
    if stored.is_empty() && configured.is_empty() {
        return page.line(&[(Tone::Plain, "no holds")]);
    }
    for hold in stored {
        draw(
            page,
            &format!("hold {}", hold.number),
            &hold.rule,
            &format!("by {}, {}", hold.who, text::time(hold.placed)),
        );
    }
    for rule in configured {
        draw(page, "hold", rule, "in the config file");
    }
}

fn draw(page: &mut Page, name: &str, rule: &HoldRule, origin: &str) {
    let only: String = rule.only.iter().map(|source| format!(" --only {}", source.name())).collect();
    let until = rule.until.map(|time| format!(", until {}", text::time(time))).unwrap_or_default();
    page.prose(0, &[(Tone::Strong, name), (Tone::Plain, &format!("  {}{only}", rule.selectors))]);
    page.prose(4, &[(Tone::Plain, &rule.reason), (Tone::Faint, &format!(" ({origin}{until})"))]);
}

#[derive(Serialize)]
pub struct HoldsDocument<'a> {
    version: u32,
    holds: Vec<HoldJson<'a>>,
}

#[derive(Serialize)]
struct HoldJson<'a> {
    /// A hold in the config file has no id, and no `who` or `placed`.
    id: Option<u64>,
    selectors: String,
    reason: &'a str,
    until: Option<Timestamp>,
    only: &'a [Source],
    #[serde(skip_serializing_if = "Option::is_none")]
    who: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    placed: Option<Timestamp>,
}

impl<'a> HoldsDocument<'a> {
    pub fn new(stored: &[&'a StoredHold], configured: &[&'a HoldRule]) -> Self {
        let stored = stored.iter().map(|hold| HoldJson::new(&hold.rule, Some(hold)));
        let configured = configured.iter().map(|rule| HoldJson::new(rule, None));
        Self { version: VERSION, holds: stored.chain(configured).collect() }
    }
}

impl<'a> HoldJson<'a> {
    fn new(rule: &'a HoldRule, stored: Option<&'a StoredHold>) -> Self {
        Self {
            id: stored.map(|hold| hold.number),
            selectors: rule.selectors.to_string(),
            reason: &rule.reason,
            until: rule.until,
            only: &rule.only,
            who: stored.map(|hold| hold.who.as_str()),
            placed: stored.map(|hold| hold.placed),
        }
    }
}
