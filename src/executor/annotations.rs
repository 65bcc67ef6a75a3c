//! Keeps the `reconcile/rollout` annotation in step with the record.

use std::collections::{BTreeSet, HashMap, HashSet};

use jiff::Timestamp;

use super::{
    RunContext, attempts::Attempts, outcome::Attempt, service::Service, services::Services, write::LOST_TRIES,
};
use crate::{
    cluster::Error,
    model::{Diagnostic, InstanceId, Object, Outcome, PackedObject, ROLLOUT_ANNOTATION, text},
    plan::{FieldValue, InstancePlan, annotation::Annotation, patch},
    rollout::{Annotated, Member, Policy, Rollout, annotation_for},
    scan::Scanner,
    store::Shared,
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

/// Which annotations may be out of step, and how updating them has gone.
pub struct Annotations<'a> {
    context: RunContext<'a>,
    outdated: BTreeSet<InstanceId>,
    under_way: HashSet<InstanceId>,
    tries: HashMap<InstanceId, usize>,
    /// The objects as this run last wrote or read them. A watch could deliver an older state.
    objects: HashMap<InstanceId, PackedObject>,
    failures: HashMap<InstanceId, Diagnostic>,
}

impl<'a> Annotations<'a> {
    pub fn new(context: RunContext<'a>) -> Self {
        let (outdated, under_way, tries, objects, failures) = Default::default();
        Self { context, outdated, under_way, tries, objects, failures }
    }

    /// Takes in the scanned objects that have an annotation, or may need one.
    pub fn open(&mut self, services: &Services, state: &Shared) {
        for plan in self.context.plans {
            let id = plan.id();
            let (Some(detail), Some(service)) = (&plan.detail, services.of(id)) else { continue };
            let live = &detail.instance.live;
            let is_concerned = match service.work.assignment.policy {
                Policy::Forward => {
                    live.annotation(ROLLOUT_ANNOTATION).is_some() || service.rollout(state).member(id).is_some()
                }
                Policy::Rollback => plan.outcome.change.is_empty() && !service.work.undone_on(id).is_empty(),
            };
            if is_concerned {
                self.objects.insert(id.clone(), live.clone().into());
                self.outdated.insert(id.clone());
            }
        }
    }

    /// `first_sights` are objects that the scan had not read.
    pub fn take_in(
        &mut self,
        first_sights: HashMap<InstanceId, Object>,
        touched: impl IntoIterator<Item = InstanceId>,
    ) {
        for (id, object) in first_sights {
            self.objects.entry(id.clone()).or_insert_with(|| object.into());
            self.outdated.insert(id);
        }
        self.outdated.extend(touched.into_iter().filter(|id| self.objects.contains_key(id)));
    }

    /// Takes in the server's answer to a write.
    pub fn written(&mut self, id: &InstanceId, object: Object, rollout: &Rollout) {
        if rollout.member(id).is_some_and(Member::is_watched) || object.annotation(ROLLOUT_ANNOTATION).is_some() {
            self.objects.insert(id.clone(), object.into());
        } else {
            self.forget(id);
        }
    }

    pub fn forget(&mut self, id: &InstanceId) {
        self.objects.remove(id);
    }

    pub fn is_idle(&self) -> bool {
        self.under_way.is_empty()
    }

    /// The annotation that goes with the write of this plan.
    pub fn for_write(&self, service: &Service, state: &Shared, plan: &InstancePlan) -> Option<String> {
        let id = plan.id();
        let latest = self.objects.get(id).map(PackedObject::unpack);
        let live = latest.as_ref().unwrap_or(&plan.detail.as_ref()?.instance.live);
        self.text(service.stored(state), id, live, &service.work.undone_on(id), self.context.clock.now()).ok()?
    }

    /// The jobs that bring the outdated annotations into step.
    pub fn jobs(&mut self, services: &Services, attempts: &Attempts, state: &Shared) -> Vec<AnnotateJob> {
        let other_runs = self.context.other_runs(state);
        let mut jobs = Vec::new();
        for id in std::mem::take(&mut self.outdated) {
            let (Some(service), Some(live)) = (services.of(&id), self.objects.get(&id)) else { continue };
            let stored = service.stored(state);
            let is_anothers = stored.member(&id).is_some_and(|it| it.is_pending() && other_runs.contains(&it.watcher));
            // A write carries its own annotation, and the instance is touched again when that comes back.
            if is_anothers || service.driver.writing().contains_key(&id) || self.under_way.contains(&id) {
                continue;
            }
            let is_restored = self.context.plan(&id).is_some_and(|plan| plan.outcome.change.is_empty())
                || matches!(attempts.get(&id), Some(Attempt::Written { .. }));
            let undone = if is_restored { service.work.undone_on(&id) } else { Vec::new() };
            let live = live.unpack();
            if let Ok(text) = self.text(stored, &id, &live, &undone, self.context.header.started) {
                jobs.extend(self.job(&id, live, text));
            }
        }
        jobs
    }

    /// The text that an instance's annotation should have. `Err` if the one that it has must be left alone.
    fn text(
        &self,
        rollout: &Rollout,
        id: &InstanceId,
        live: &Object,
        undone: &[FieldValue],
        time: Timestamp,
    ) -> Result<Option<String>, Diagnostic> {
        let planner = self.context.planner();
        let profile = planner.profiles.of(&id.kind);
        let detail = self.context.plan(id).and_then(|plan| plan.detail.as_ref());
        let desired = detail.and_then(|detail| detail.desired.as_deref()).filter(|_| !planner.is_undoing());
        let found = Annotation::read(profile, live, desired.unwrap_or_default())?;
        let found = found.map(|annotation| Annotated::new(id.clone(), annotation, profile, live, desired));
        Ok(annotation_for(rollout, id, &live.uid, found.as_ref(), undone, (&self.context.header.id, time)).text())
    }

    /// The job that gives the instance this text, unless it has it.
    fn job(&mut self, id: &InstanceId, live: Object, text: Option<String>) -> Option<AnnotateJob> {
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
        Some(AnnotateJob { id: id.clone(), live, text })
    }

    pub fn finish(&mut self, id: InstanceId, result: AnnotateResult) {
        self.under_way.remove(&id);
        match result {
            Ok(Some(object)) => {
                self.objects.insert(id.clone(), object.into());
                self.outdated.insert(id);
            }
            Ok(None) => _ = self.objects.remove(&id),
            Err(why) => _ = self.failures.insert(id, why),
        }
    }

    pub fn note_failures(&self, outcomes: &mut HashMap<InstanceId, Outcome>) {
        for (id, why) in &self.failures {
            if let Some(outcome) = outcomes.get_mut(id) {
                let why = text::shortened(&why.message, 300);
                outcome.notes.push(format!("its rollout annotation is left for the next run: {why}"));
            }
        }
    }
}
