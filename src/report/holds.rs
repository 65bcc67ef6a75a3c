//! The list of holds.

use serde_json::{Value, json};

use super::{Page, Tone, json::merged};
use crate::{
    config::{HoldRule, StoredHold},
    model::text,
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

pub fn rule_json(rule: &HoldRule) -> Value {
    json!({"id": null, "selectors": rule.selectors.to_string(), "reason": rule.reason, "until": rule.until, "only": rule.only})
}

pub fn stored_json(hold: &StoredHold) -> Value {
    merged(rule_json(&hold.rule), json!({"id": hold.number, "who": hold.who, "placed": hold.placed}))
}
