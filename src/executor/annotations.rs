//! Keeps the `reconcile/rollout` annotation in step with the record.

use std::collections::{BTreeSet, HashMap, HashSet};

use jiff::Timestamp;

use super::write::LOST_TRIES;
use crate::{
    cluster::Error,
    model::{Diagnostic, InstanceId, Object, ROLLOUT_ANNOTATION, RunId},
    plan::{FieldValue, InstancePlan, Planner, annotation::Annotation, patch},
    rollout::{Annotated, Rollout, annotation_for},
    scan::Scanner,
};

pub struct AnnotateJob {
    pub id: InstanceId,
    live: Object,
    text: Option<String>,
}

/// The object as it is now, which is `None` if it is gone.
pub type AnnotateResult = Result<Option<Object>, Diagnostic>;

/// Replaces the annotation that the object was last seen with, and leaves any other alone.
pub async fn send(scanner: &Scanner, AnnotateJob { id, live, text }: AnnotateJob) -> AnnotateResult {
    let api = scanner.api(&id).await?;
    let now = match api.patch(&id, &patch::for_annotation(&live, ROLLOUT_ANNOTATION, text.as_deref())).await {
        Ok(patched) => Ok(patched.object),
        Err(Error::Conflict | Error::Uncertain(_)) => api.get(&id).await,
        Err(error) => Err(error),
    };
    match now {
        Ok(now) => Ok(Some(now).filter(|now| now.uid == live.uid)),
        Err(Error::NotFound) => Ok(None),
        Err(error) => Err(error.redacted(&scanner.planner.profiles.of(&id.kind).secrets_in(&live))),
    }
}

/// The text that an instance's annotation should have. `Err` if the one that it has must be left alone.
pub fn text_for(
    planner: &Planner,
    rollout: &Rollout,
    (id, live, plan): (&InstanceId, &Object, Option<&InstancePlan>),
    undone: &[FieldValue],
    by: (&RunId, Timestamp),
) -> Result<Option<String>, Diagnostic> {
    let profile = planner.profiles.of(&id.kind);
    let desired = plan.and_then(|plan| plan.detail.as_ref()?.desired.as_deref()).filter(|_| !planner.is_undoing());
    let found = Annotation::read(profile, live, desired.unwrap_or_default())?;
    let found = found.map(|annotation| Annotated::new(id.clone(), annotation, profile, live, desired));
    Ok(annotation_for(rollout, id, &live.uid, found.as_ref(), undone, by).text())
}

/// Which annotations may be out of step, and how updating them has gone.
#[derive(Default)]
pub struct Annotations {
    pub outdated: BTreeSet<InstanceId>,
    under_way: HashSet<InstanceId>,
    tries: HashMap<InstanceId, usize>,
    /// The objects as this run last wrote or read them. A watch could deliver an older state.
    pub objects: HashMap<InstanceId, Object>,
    pub failures: HashMap<InstanceId, Diagnostic>,
}

impl Annotations {
    pub fn is_idle(&self) -> bool {
        self.under_way.is_empty()
    }

    pub fn is_under_way(&self, id: &InstanceId) -> bool {
        self.under_way.contains(id)
    }

    /// The job that gives the instance this text, unless it has it.
    pub fn job(&mut self, id: &InstanceId, text: Option<String>) -> Option<AnnotateJob> {
        let live = self.objects.get(id)?;
        if live.annotation(ROLLOUT_ANNOTATION) == text.as_deref() {
            self.tries.remove(id);
            return None;
        }
        let tries = self.tries.entry(id.clone()).or_default();
        *tries += 1;
        if *tries > LOST_TRIES {
            self.failures.insert(id.clone(), Error::Conflict.diagnostic());
            return None;
        }
        self.under_way.insert(id.clone());
        Some(AnnotateJob { id: id.clone(), live: live.clone(), text })
    }

    pub fn finish(&mut self, id: InstanceId, result: AnnotateResult) {
        self.under_way.remove(&id);
        match result {
            Ok(Some(object)) => {
                self.objects.insert(id.clone(), object);
                self.outdated.insert(id);
            }
            Ok(None) => _ = self.objects.remove(&id),
            Err(why) => _ = self.failures.insert(id, why),
        }
    }
}
