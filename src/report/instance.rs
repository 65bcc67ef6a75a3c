//! One instance in detail, for `status INSTANCE` and force-delete.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Page, Tone, groups::Group};
use crate::{
    force_delete::DeletionTarget,
    model::{Diagnostic, FieldChange, Object, Outcome, redact::Secrets, text},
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

fn conditions(live: &Object, secrets: &Secrets) -> Vec<String> {
    live.conditions().map(|condition| secrets.redact(&condition.describe())).collect()
}

fn conditions_json(live: &Object, secrets: &Secrets) -> Vec<Value> {
    let conditions = live.conditions().map(|it| {
            let (reason, message) = (secrets.redact(it.reason), secrets.redact(it.message));
            json!({"type": it.name, "status": it.status, "reason": reason, "message": message, "observed_generation": it.observed_generation})
        });
    conditions.collect()
}

fn section(page: &mut Page, title: &str, items: &[String]) {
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

/// Why an instance is stuck, and what force would leave behind.
pub fn target(page: &mut Page, target: &DeletionTarget, hold: Option<&Diagnostic>, now: Timestamp) {
    let (instance, platform) = (&target.instance, target.profile.platform());
    let live = &instance.live;
    let standing = match live.deleted_at {
        Some(since) => {
            (Tone::Plain, format!("being deleted since {since} ({})", text::duration(text::age(since, now))))
        }
        None => (Tone::Bad, "LIVE: it is not being deleted, and its data would be lost".into()),
    };
    page.line(&[(Tone::Strong, &instance.id.to_string()), (Tone::Plain, &format!("  {}", instance.id.kind.name))]);
    page.prose(2, &[(standing.0, &standing.1)]);
    if let Some(failure) = platform.deletion_failure(live) {
        page.prose(2, &[(Tone::Bad, "deleting failed: "), (Tone::Plain, &target.secrets.redact(&failure))]);
    }
    if let Some(paused) = platform.paused(live) {
        page.prose(
            2,
            &[(Tone::Caution, &format!("{paused}; unpausing it, by removing that annotation, may be enough"))],
        );
    } else if let Some(hold) = hold {
        page.prose(2, &[(Tone::Caution, &hold.message)]);
    }
    page.blank();
    let own = platform.teardown().finalizers;
    let finalizers = live.finalizers.iter().map(|name| match own.contains(&name.as_str()) {
        true => name.clone(),
        false => format!("{name} (not the platform's own: needs --all-finalizers)"),
    });
    section(page, "Finalizers", &finalizers.collect::<Vec<_>>());
    section(page, "Conditions", &conditions(live, &target.secrets));
    if platform.teardown().bindings.is_some() {
        let bindings: Vec<_> = target.bindings.iter().map(ToString::to_string).collect();
        section(page, "Bindings, which are deleted first", &bindings);
    }
    if let Some(orphan) = platform.left_running(live) {
        section(page, "Left running if force is needed", &[orphan]);
    }
    page.blank();
}

pub fn target_json(target: &DeletionTarget) -> Value {
    let live = &target.instance.live;
    let bindings: Vec<_> = target.bindings.iter().map(|binding| &binding.id.name).collect();
    json!({
        "deleting_since": live.deleted_at, "finalizers": live.finalizers, "bindings": bindings,
        "conditions": conditions_json(live, &target.secrets),
        "left_running_if_forced": target.profile.platform().left_running(live),
    })
}

pub fn leftovers(page: &mut Page, items: &[String]) {
    section(page, "Left to clean up by hand", items);
}
