//! A diff that was saved for somebody else to apply. It can only narrow what a run does.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::InstancePlan;
use crate::{
    model::{Diagnostic, FieldChange, InstanceId, MaskedChange, RunId, Source, State, redact, text},
    profile::compare,
};

pub const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct SavedPlan {
    version: u32,
    created: Timestamp,
    salt: String,
    /// The run that it rolls back, if it does.
    undoes: Option<RunId>,
    /// It also rolls back the runs after that one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    since: bool,
    /// The sources that the diff was limited to.
    pub only: Vec<Source>,
    /// The control planes of its instances.
    pub control_planes: BTreeSet<Arc<str>>,
    pub instances: Vec<Reviewed>,
}

/// What a rollback undoes.
#[derive(Clone, PartialEq)]
pub struct Undoes {
    pub run: RunId,
    pub and_later: bool,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Reviewed {
    pub instance: InstanceId,
    /// The changes as they were shown, with secrets masked.
    changes: Vec<MaskedChange>,
    /// Of the salt, the object's UID and the real values.
    digest: String,
}

impl SavedPlan {
    /// It holds the changes of those plans that are writable.
    pub fn new<'a>(
        plans: impl Iterator<Item = &'a InstancePlan>,
        undoes: Option<Undoes>,
        only: &[Source],
        salt: String,
        created: Timestamp,
    ) -> Self {
        let instances: Vec<_> = plans.filter_map(|plan| Reviewed::of(plan, &salt)).collect();
        let control_planes = instances.iter().map(|entry| entry.instance.control_plane.clone()).collect();
        let (since, undoes) = (undoes.as_ref().is_some_and(|it| it.and_later), undoes.map(|it| it.run));
        Self { version: VERSION, created, salt, undoes, since, only: only.to_vec(), control_planes, instances }
    }

    pub fn undoes(&self) -> Option<Undoes> {
        self.undoes.clone().map(|run| Undoes { run, and_later: self.since })
    }

    /// The command that applies it, up to `--plan`.
    pub fn command(&self) -> String {
        self.undoes.as_ref().map_or("reconcile".into(), |run| {
            format!("reconcile rollback {}{run}", if self.since { "--since " } else { "" })
        })
    }

    /// Makes `stale` each instance whose change is not exactly the reviewed one.
    pub fn narrow(&self, plans: &mut [InstancePlan]) {
        let reviewed: HashMap<_, _> = self.instances.iter().map(|entry| (&entry.instance, entry)).collect();
        for plan in plans.iter_mut().filter(|plan| plan.is_writable()) {
            if Reviewed::of(plan, &self.salt).as_ref() != reviewed.get(&plan.outcome.row.id).copied() {
                let why = Diagnostic::new("its change is no longer the one in the saved plan")
                    .hint("save and review a new plan");
                plan.withhold(State::Stale, why);
            }
        }

        // As with a plan from `--set` whose value has not reached the portal: all is in sync, and nothing is done.
        let is_applied = |plan: &InstancePlan| reviewed.get(plan.id()).is_some_and(|entry| entry.is_live_on(plan));
        if !plans.iter().any(|plan| plan.is_writable() || is_applied(plan)) {
            let why = Diagnostic::new("none of the saved plan's changes apply: the portal does not ask for them")
                .hint("put the reviewed values into the portal first, or save a new plan");
            for plan in plans.iter_mut().filter(|plan| plan.outcome.state == State::InSync) {
                plan.withhold(State::Stale, why.clone());
            }
        }
    }
}

impl Reviewed {
    /// Whether the instance has the new values, as far as they were shown.
    fn is_live_on(&self, plan: &InstancePlan) -> bool {
        let Some(detail) = &plan.detail else { return false };
        let is_live = |change: &MaskedChange| {
            let live = detail.instance.live.get(&change.path).unwrap_or(&Value::Null);
            let new = change.new.as_ref().unwrap_or(&Value::Null);
            let is_masked = new.to_string().contains(redact::MASK) && !live.is_null();
            is_masked || compare::equal(live, new)
        };
        self.changes.iter().filter(|change| change.source.is_intended()).all(is_live)
    }

    fn of(plan: &InstancePlan, salt: &str) -> Option<Self> {
        let detail = plan.detail.as_ref().filter(|detail| detail.is_writable)?;
        let change = &plan.outcome.change;
        let changes = change.fields.iter().map(FieldChange::to_masked);
        let values: Vec<_> = change.fields.iter().map(|field| (&field.path, &field.old, &field.new)).collect();
        let mut real = vec![json!(salt), json!(detail.instance.live.uid), json!(values), json!(change.secrets)];
        real.extend(change.lists.iter().map(|order| json!(order)));
        let real = Value::from(real);
        Some(Self {
            instance: plan.outcome.row.id.clone(),
            changes: changes.collect(),
            digest: text::sha256_hex(real.to_string().as_bytes()),
        })
    }
}
