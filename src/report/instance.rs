//! One instance in detail, for `status INSTANCE`.

use serde_json::{Value, json};

use super::{Page, Tone, groups::Group};
use crate::{
    model::{FieldChange, Object, Outcome, redact::Secrets},
    profile::{DesiredField, Profile},
};

/// What `status` knows about an object that could be read.
pub struct Inspection {
    /// Each managed field from its live to its intended value, and whether it has to change.
    fields: Vec<(FieldChange, bool)>,
    conditions: Vec<String>,
    conditions_json: Vec<Value>,
    finalizers: Vec<String>,
}

impl Inspection {
    pub fn new(
        profile: &Profile,
        live: &Object,
        desired: &[DesiredField],
        outcome: &Outcome,
        secrets: &Secrets,
    ) -> Self {
        let mut fields: Vec<_> = desired
            .iter()
            .map(|field| {
                let differs = outcome.change.fields.iter().any(|changed| changed.path == field.path);
                let mut field = field.against(profile, live);
                field.conceal(secrets);
                (field, differs)
            })
            .collect();
        fields.sort_by(|a, b| a.0.path.cmp(&b.0.path));
        Self {
            fields,
            conditions: conditions(live, secrets),
            conditions_json: conditions_json(live, secrets),
            finalizers: live.finalizers.clone(),
        }
    }

    /// The keys that it adds to the instance's JSON.
    pub fn to_json(&self) -> Value {
        let fields = self.fields.iter().map(|(field, differs)| {
            let [live, intended] = field.masked();
            json!({"path": field.path, "intended": intended, "live": live, "source": field.source, "differs": differs})
        });
        json!({"fields": fields.collect::<Vec<_>>(), "conditions": self.conditions_json, "finalizers": self.finalizers})
    }
}

pub(super) fn conditions(live: &Object, secrets: &Secrets) -> Vec<String> {
    live.conditions().map(|condition| secrets.redact(&condition.describe())).collect()
}

pub(super) fn conditions_json(live: &Object, secrets: &Secrets) -> Vec<Value> {
    let conditions = live.conditions().map(|it| {
            let (reason, message) = (secrets.redact(it.reason), secrets.redact(it.message));
            json!({"type": it.name, "status": it.status, "reason": reason, "message": message, "observed_generation": it.observed_generation})
        });
    conditions.collect()
}

pub(super) fn section(page: &mut Page, title: &str, items: &[String]) {
    page.line(&[(Tone::Strong, title), (Tone::Faint, if items.is_empty() { "  none" } else { "" })]);
    items.iter().for_each(|item| page.prose(2, &[(Tone::Plain, item)]));
}

pub fn status(page: &mut Page, outcome: &Outcome, inspection: Option<&Inspection>) {
    Group { members: vec![(0, outcome)] }.draw(page, false);
    let row = &outcome.row;
    let health = outcome.health.map(|health| format!(" · health {}", health.name())).unwrap_or_default();
    page.prose(4, &[(Tone::Plain, &format!("{} · service {}{health}", row.id.kind.name, row.service()))]);
    let Some(inspection) = inspection else { return };
    page.blank();
    page.line(&[
        (Tone::Strong, "Managed fields"),
        (Tone::Faint, if inspection.fields.is_empty() { "  none" } else { "" }),
    ]);
    for (field, differs) in &inspection.fields {
        let [live, intended] = field.masked().map(|value| value.map_or("absent".into(), |value| value.to_string()));
        page.line(&[
            (Tone::Plain, &format!("  {}", field.path)),
            (Tone::Faint, &format!("    # {}", field.source.name())),
        ]);
        page.line(&[(Tone::Faint, "    intended  "), (Tone::Plain, &intended)]);
        page.line(&[(Tone::Faint, "    live      "), (if *differs { Tone::Caution } else { Tone::Good }, &live)]);
    }
    section(page, "Conditions", &inspection.conditions);
    section(page, "Finalizers", &inspection.finalizers);
}
