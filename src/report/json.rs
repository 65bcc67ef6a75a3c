//! The JSON documents. Keys may be added, but none changes its meaning within a version.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use super::{instance::InstanceDetail, last_set, run::Targets, services::ServiceSummary};
use crate::{
    config::StageRule,
    model::{
        Change, Column, FieldPath, HealthLabel, InstanceId, LastSet, MaskedChange, Outcome, State, redact::mask_text,
        text::printable,
    },
};

pub const VERSION: u32 = 1;

#[derive(Serialize)]
pub struct Document<'a> {
    version: u32,
    run: Option<&'a str>,
    portal: &'a str,
    control_planes: BTreeMap<&'a str, &'a str>,
    validated: bool,
    summary: BTreeMap<State, usize>,
    /// Only `status` has them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub services: Option<&'a [ServiceSummary]>,
    instances: Vec<Instance<'a>>,
}

#[derive(Serialize)]
struct Instance<'a> {
    #[serde(flatten)]
    id: Identity<'a>,
    service: &'a str,
    organization: Option<&'a str>,
    plan: Option<&'a str>,
    version: Option<&'a str>,
    stage: Option<&'a str>,
    state: State,
    not_before: Option<Timestamp>,
    written: bool,
    reason: Option<&'a str>,
    hint: Option<&'a str>,
    health: Option<HealthLabel>,
    #[serde(skip_serializing_if = "Option::is_none")]
    health_reason: Option<&'a str>,
    changes: Changes<'a>,
    notes: &'a [String],
    #[serde(flatten)]
    detail: Option<InstanceDetail<'a>>,
}

/// The keys that name an instance, in every document.
#[derive(Serialize)]
pub(super) struct Identity<'a> {
    control_plane: &'a str,
    namespace: &'a str,
    name: &'a str,
    kind: &'a str,
}

impl<'a> From<&'a InstanceId> for Identity<'a> {
    fn from(id: &'a InstanceId) -> Self {
        Self { control_plane: &id.control_plane, namespace: &id.namespace, name: &id.name, kind: &id.kind.name }
    }
}

/// A change's fields, each masked and with who had last set it.
pub(super) struct Changes<'a>(pub &'a Change, pub &'a [(FieldPath, LastSet)]);

#[derive(Serialize)]
struct ChangedField {
    #[serde(flatten)]
    change: MaskedChange,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_set: Option<LastSet>,
}

impl Serialize for Changes<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(change, owners) = self;
        let masked = |last: &LastSet| LastSet { manager: mask_text(&last.manager), time: last.time };
        serializer.collect_seq(change.fields.iter().map(|field| ChangedField {
            change: field.to_masked(),
            last_set: last_set::of(owners, &field.path).map(masked),
        }))
    }
}

/// Whose health a document gives, besides that of the unhealthy.
#[derive(Clone, Copy, PartialEq)]
pub enum HealthOf {
    Written,
    All,
}

impl<'a> Document<'a> {
    pub fn new(targets: &'a Targets, run: Option<&'a str>, outcomes: &[&'a Outcome], health_of: HealthOf) -> Self {
        let instance = |outcome: &&'a Outcome| Instance {
            id: Identity::from(&outcome.row.id),
            service: outcome.row.service(),
            organization: outcome.row.get(Column::Organization),
            plan: outcome.row.get(Column::Plan),
            version: outcome.version.as_deref(),
            stage: (!targets.stages.is_empty())
                .then(|| StageRule::name_of(&targets.stages, StageRule::place_of(&targets.stages, &outcome.row))),
            state: outcome.state,
            not_before: outcome.not_before,
            written: outcome.is_written,
            reason: outcome.reason.as_ref().map(|reason| reason.message.as_str()),
            hint: outcome.reason.as_ref().and_then(|reason| reason.hint.as_deref()),
            health: outcome
                .health
                .filter(|_| outcome.is_written || outcome.is_unhealthy() || health_of == HealthOf::All),
            health_reason: outcome.health_reason().filter(|_| outcome.is_unhealthy() || health_of == HealthOf::All),
            changes: Changes(&outcome.change, &outcome.last_set),
            notes: &outcome.notes,
            detail: None,
        };
        let mut summary = BTreeMap::new();
        outcomes.iter().for_each(|outcome| *summary.entry(outcome.state).or_default() += 1);
        Self {
            version: VERSION,
            run,
            portal: &targets.portal,
            control_planes: targets.servers.iter().map(|(name, url)| (name.as_str(), url.as_str())).collect(),
            validated: targets.is_validated && outcomes.iter().all(|outcome| outcome.is_validated),
            summary,
            services: None,
            instances: outcomes.iter().map(instance).collect(),
        }
    }

    /// For `status INSTANCE`.
    pub fn of_one(targets: &'a Targets, outcome: &'a Outcome, detail: InstanceDetail<'a>) -> Self {
        let mut document = Self::new(targets, None, &[outcome], HealthOf::All);
        document.instances[0].detail = Some(detail);
        document
    }
}

/// JSON may hold some control characters as they are, but a terminal would act on them.
pub fn to_text(document: &impl Serialize) -> String {
    let json = serde_json::to_string_pretty(document).expect("a document is plain JSON");
    match json.bytes().all(|byte| byte < 0x7f) {
        true => json + "\n",
        false => json.split('\n').map(|line| printable(line) + "\n").collect(),
    }
}
