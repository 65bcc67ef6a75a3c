//! One instance in detail, for `status INSTANCE`.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use super::{Page, Tone, groups::Group, progress::Progress, service_table, services::ServiceSummary};
use crate::{
    health::{PodView, ProbeResult, Signals},
    model::{Condition, FieldPath, Object, Outcome, RunId, Source, redact::Secrets, text},
    profile::{DesiredField, Profile},
    rollout::{Member, MemberState, Role, Settled},
};

/// The keys that `status INSTANCE` adds to an instance's JSON.
#[derive(Serialize)]
pub struct InstanceDetail<'a> {
    #[serde(flatten)]
    inspection: Option<&'a Inspection>,
    rollout: Option<MemberJson<'a>>,
}

/// What `status` knows about an object that could be read.
#[derive(Serialize)]
pub struct Inspection {
    fields: Vec<ManagedField>,
    #[serde(skip)]
    condition_lines: Vec<String>,
    conditions: Vec<ConditionJson>,
    finalizers: Vec<String>,
    /// `None` if they are no signal, or could not be read.
    pods: Option<Vec<PodView>>,
    probe_passed: Option<bool>,
}

/// Its values are masked.
#[derive(Serialize)]
struct ManagedField {
    path: FieldPath,
    intended: Option<Value>,
    live: Option<Value>,
    source: Source,
    differs: bool,
}

#[derive(Serialize)]
pub(super) struct ConditionJson {
    #[serde(rename = "type")]
    name: String,
    status: String,
    reason: String,
    message: String,
    observed_generation: Option<i64>,
}

/// The instance's part in its service's rollout.
#[derive(Serialize)]
struct MemberJson<'a> {
    state: Progress,
    role: Role,
    run: &'a RunId,
    written: Timestamp,
    stage: Option<&'a str>,
    paths: Vec<FieldPath>,
    reason: Option<String>,
}

impl<'a> InstanceDetail<'a> {
    pub fn new(inspection: Option<&'a Inspection>, member: Option<&'a Member>) -> Self {
        let rollout = member.map(|member| MemberJson {
            state: Progress::of(member),
            role: member.write.role,
            run: &member.write.run,
            written: member.write.at,
            stage: member.write.stage.as_deref(),
            paths: member.paths(),
            reason: member_reason(member),
        });
        Self { inspection, rollout }
    }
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
        let mut fields = Vec::new();
        for field in desired {
            let differs = outcome.change.fields.iter().any(|changed| changed.path == field.path);
            let mut field = field.against(profile, live);
            field.conceal(secrets);
            let [live, intended] = field.masked();
            fields.push(ManagedField { path: field.path, intended, live, source: field.source, differs });
        }
        fields.sort_by(|a, b| a.path.cmp(&b.path));
        let redacted = |text: Option<String>| text.map(|text| secrets.redact(&text));
        let view = |pod| {
            let view = PodView::of(pod);
            PodView { cause: redacted(view.cause), last_exit: redacted(view.last_exit), ..view }
        };
        Self {
            fields,
            pods: signals.pods.as_ref().map(|pods| pods.iter().map(view).collect()),
            probe_passed: signals.probe.as_ref().map(|result| *result == ProbeResult::Passed),
            condition_lines: conditions(live, secrets),
            conditions: conditions_json(live, secrets),
            finalizers: live.finalizers.clone(),
        }
    }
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

pub(super) fn conditions_json(live: &Object, secrets: &Secrets) -> Vec<ConditionJson> {
    let redacted = |condition: Condition| ConditionJson {
        name: condition.name.to_owned(),
        status: condition.status.to_owned(),
        reason: secrets.redact(condition.reason),
        message: secrets.redact(condition.message),
        observed_generation: condition.observed_generation,
    };
    live.conditions().map(redacted).collect()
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
    for field in &inspection.fields {
        let [live, intended] =
            [&field.live, &field.intended].map(|value| value.as_ref().map_or("absent".into(), Value::to_string));
        page.line(&[
            (Tone::Plain, &format!("  {}", field.path)),
            (Tone::Faint, &format!("    # {}", field.source.name())),
        ]);
        page.line(&[(Tone::Faint, "    intended  "), (Tone::Plain, &intended)]);
        page.line(&[(Tone::Faint, "    live      "), (if field.differs { Tone::Caution } else { Tone::Good }, &live)]);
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
    section(page, "Conditions", &inspection.condition_lines);
    section(page, "Finalizers", &inspection.finalizers);
}
