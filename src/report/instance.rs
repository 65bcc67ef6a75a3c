//! One instance in detail, for `status INSTANCE`.

use serde_json::{Value, json};

use super::{Page, Tone, groups::Group, progress::Progress, service_table, services::ServiceSummary};
use crate::{
    health::{PodView, ProbeResult, Signals},
    model::{FieldChange, Object, Outcome, redact::Secrets, text},
    profile::{DesiredField, Profile},
    rollout::{Member, MemberState, Role, Settled},
};

/// What `status` knows about an object that could be read.
pub struct Inspection {
    /// Each managed field from its live to its intended value, and whether it has to change.
    fields: Vec<(FieldChange, bool)>,
    conditions: Vec<String>,
    conditions_json: Vec<Value>,
    finalizers: Vec<String>,
    /// `None` if they are no signal, or could not be read.
    pods: Option<Vec<PodView>>,
    probe_passed: Option<bool>,
}

impl Inspection {
    pub fn new(
        profile: &Profile,
        live: &Object,
        desired: &[DesiredField],
        outcome: &Outcome,
        signals: &Signals,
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
        let redacted = |text: Option<String>| text.map(|text| secrets.redact(&text));
        let view = |pod| {
            let view = PodView::of(pod);
            PodView { cause: redacted(view.cause), last_exit: redacted(view.last_exit), ..view }
        };
        Self {
            fields,
            pods: signals.pods.as_ref().map(|pods| pods.iter().map(view).collect()),
            probe_passed: signals.probe.as_ref().map(|result| *result == ProbeResult::Passed),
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
        json!({
            "fields": fields.collect::<Vec<_>>(),
            "conditions": self.conditions_json,
            "finalizers": self.finalizers,
            "pods": self.pods,
            "probe_passed": self.probe_passed,
        })
    }
}

/// The instance's part in its service's rollout.
pub fn member_json(member: &Member) -> Value {
    let write = &member.write;
    json!({
        "state": Progress::of(member),
        "role": write.role,
        "run": write.run,
        "written": write.at,
        "stage": write.stage,
        "paths": member.paths(),
        "reason": member_reason(member),
    })
}

fn member_reason(member: &Member) -> Option<String> {
    match &member.state {
        MemberState::Pending { trouble, .. } => trouble.clone(),
        MemberState::Failed => member.failure.as_ref().map(|failure| format!("it {}", failure.cause)),
        MemberState::Passed { is_verified, .. } => (!is_verified).then(|| "it had no signal".into()),
        MemberState::Settled(Settled::Dormant) => Some("it is suspended or pinned".into()),
        MemberState::Settled(Settled::UnhealthyBefore) => Some("it was unhealthy before".into()),
        MemberState::Settled(Settled::Unverified(why)) => Some(why.clone()),
        MemberState::Settled(Settled::NotAwaited) => Some("it was written with --no-wait".into()),
    }
}

fn describe_member(member: &Member) -> String {
    let write = &member.write;
    let role = if write.role == Role::Canary { " as a canary" } else { "" };
    let reason = member_reason(member).map(|reason| format!(": {reason}")).unwrap_or_default();
    let state = Progress::of(member).name();
    format!("this instance was written{role} by run {}, {}; {state}{reason}", write.run, text::time(write.at))
}

fn describe_pod(pod: &PodView) -> String {
    let mut line = format!("{}  {}", pod.name, pod.cause.as_deref().unwrap_or("ready"));
    if pod.restarts > 0 {
        line += &format!(", {}", text::count(pod.restarts as usize, "restart"));
    }
    line + &pod.last_exit.as_ref().map(|exit| format!(" (last: {exit})")).unwrap_or_default()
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

pub fn status(
    page: &mut Page,
    outcome: &Outcome,
    inspection: Option<&Inspection>,
    service: Option<&ServiceSummary>,
    member: Option<&Member>,
) {
    Group::of_one(outcome).draw(page, false);
    let row = &outcome.row;
    let health = outcome.health.map(|health| format!(" · health {}", health.name())).unwrap_or_default();
    let version = outcome.version.as_ref().map(|version| format!(" · version {version}")).unwrap_or_default();
    page.prose(4, &[(Tone::Plain, &format!("{} · service {}{version}{health}", row.id.kind.name, row.service()))]);
    if let Some(cause) = outcome.health_reason() {
        let label = if outcome.is_unhealthy() { (Tone::Bad, "unhealthy: ") } else { (Tone::Caution, "not ready: ") };
        page.prose(4, &[label, (Tone::Plain, cause)]);
    }
    if let Some((service, rollout)) = service.and_then(|service| Some((service, service.rollout.as_ref()?))) {
        page.blank();
        service_table::rollout(page, service, rollout);
        let part = member.map_or_else(|| "this instance has not been written".into(), describe_member);
        page.prose(4, &[(Tone::Plain, &part)]);
    }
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
    if let Some(pods) = &inspection.pods {
        section(page, "Pods", &pods.iter().map(describe_pod).collect::<Vec<_>>());
    }
    if let Some(has_passed) = inspection.probe_passed {
        page.line(&[
            (Tone::Strong, "Probe"),
            if has_passed { (Tone::Good, "  passed") } else { (Tone::Bad, "  failed") },
        ]);
    }
    section(page, "Conditions", &inspection.conditions);
    section(page, "Finalizers", &inspection.finalizers);
}
