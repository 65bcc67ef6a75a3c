//! A diff that was saved for somebody else to apply. It can only narrow what a run does.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::InstancePlan;
use crate::model::{Diagnostic, FieldChange, InstanceId, Source, State, text};

pub const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct SavedPlan {
    version: u32,
    created: Timestamp,
    salt: String,
    /// The run that it rolls back, if it does.
    pub undoes: Option<String>,
    /// The sources that the diff was limited to.
    pub only: Vec<Source>,
    /// The control planes that the diff covered.
    pub control_planes: BTreeSet<Arc<str>>,
    pub instances: Vec<Reviewed>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Reviewed {
    pub instance: InstanceId,
    /// The changes as they were shown, with secrets masked.
    changes: Vec<Value>,
    /// Of the salt, the object's UID and the real values.
    digest: String,
}

impl SavedPlan {
    pub fn new(
        plans: &[InstancePlan],
        undoes: Option<String>,
        only: &[Source],
        salt: String,
        created: Timestamp,
    ) -> Self {
        let instances = plans.iter().filter_map(|plan| Reviewed::of(plan, &salt)).collect();
        let control_planes = plans.iter().map(|plan| plan.outcome.row.id.control_plane.clone()).collect();
        Self { version: VERSION, created, salt, undoes, only: only.to_vec(), control_planes, instances }
    }

    /// The command that applies it, up to `--plan`.
    pub fn command(&self) -> String {
        self.undoes.as_ref().map_or("reconcile".into(), |run| format!("reconcile rollback {run}"))
    }

    /// Keeps the plan's own instances, and those whose marks may halt them. Returns the latter.
    pub fn retain_concerned(&self, plans: &mut Vec<InstancePlan>) -> BTreeSet<InstanceId> {
        let planned: BTreeSet<_> = self.instances.iter().map(|entry| entry.instance.identity()).collect();
        let is_planned = |plan: &InstancePlan| planned.contains(&plan.outcome.row.id.identity());
        plans.retain(|plan| {
            let standing = plan.detail.as_ref().map(|detail| &detail.standing);
            is_planned(plan) || standing.is_some_and(|it| !it.on_trial.is_empty() || !it.taken_back.is_empty())
        });
        plans.iter().filter(|plan| !is_planned(plan)).map(|plan| plan.outcome.row.id.clone()).collect()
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
    }
}

impl Reviewed {
    fn of(plan: &InstancePlan, salt: &str) -> Option<Self> {
        let detail = plan.detail.as_ref().filter(|detail| detail.is_writable)?;
        let change = &plan.outcome.change;
        let changes = change.fields.iter().map(FieldChange::to_masked_json);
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
