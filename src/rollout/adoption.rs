//! Between the record and the `reconcile/rollout` annotation, in both directions.

use jiff::Timestamp;

use super::{
    Ask, Demand, Member, MemberState, Role, Rollout, TargetState, Verdict, Write,
    transition::{Event, apply},
};
use crate::{
    health::Baseline,
    model::{InstanceId, Object, RunId},
    plan::{FieldValue, annotation, annotation::Annotation},
    profile::{DesiredField, Profile},
};

/// An annotation, with its digests turned back into values.
#[derive(Clone)]
pub struct Annotated {
    pub id: InstanceId,
    pub uid: String,
    pub annotation: Annotation,
    pub written: Vec<FieldValue>,
    pub changes_version: bool,
    pub rolled_back: Vec<FieldValue>,
    /// What the portal asks of the instance, if its row can be read.
    pub asked: Option<Vec<FieldValue>>,
}

impl Annotated {
    pub fn new(
        id: InstanceId,
        annotation: Annotation,
        profile: &Profile,
        live: &Object,
        desired: Option<&[DesiredField]>,
    ) -> Self {
        let asked = desired.map(|fields| fields.iter().map(|field| FieldValue::desired(profile, field)).collect());
        // A value that is neither asked for nor live can do no more harm.
        let mut known: Vec<_> = Option::clone(&asked).unwrap_or_default();
        let mut written = Vec::new();
        if let Some(write) = &annotation.write {
            known.extend(write.values.iter().map(|entry| FieldValue::live(profile, &entry.path, live)));
            known.extend(write.secrets.iter().map(|stamp| FieldValue::of_secret(&id, stamp)));
            written = annotation.resolve(&write.values, &known);
        }
        let rolled_back = annotation.resolve(&annotation.rolled_back, &known);
        let changes_version = written.iter().any(|value| profile.is_version(&value.path));
        Self { id, uid: live.uid.clone(), annotation, written, changes_version, rolled_back, asked }
    }

    fn is_asked(&self, value: &FieldValue) -> bool {
        value.is_delivery || self.asked.as_ref().is_some_and(|asked| asked.contains(value))
    }
}

/// Takes over whatever the annotation says and the record does not know of.
pub(super) fn adopt(
    rollout: &mut Rollout,
    found: &Annotated,
    demand: &Demand,
    stage: Option<String>,
    max_failures: usize,
) {
    let Annotation { run, time, .. } = &found.annotation;
    if rollout.header().dismissed_at.is_some_and(|dismissed| *time <= dismissed) {
        return;
    }
    // Another machine's clock may be ahead.
    let (id, now) = (&found.id, demand.read_at);
    let time = now.min(*time);
    // While the portal still asks for the value, its other values there are part of the same change.
    let join = |rollout: &mut Rollout, values: &[FieldValue]| {
        let paths: Vec<_> = values.iter().filter(|value| found.is_asked(value)).map(|it| it.path.clone()).collect();
        apply(rollout, Event::Joined { demand, paths: &paths }, now);
    };

    let is_news = |value: &&FieldValue| {
        let state = rollout.target(value).map(|target| &target.state);
        !matches!(state, Some(TargetState::Blocked(_) | TargetState::Proven)) && found.is_asked(value)
    };
    let undone: Vec<_> = found.rolled_back.iter().filter(is_news).cloned().collect();
    if !undone.is_empty() {
        join(rollout, &undone);
        let ask = |value: &FieldValue| Ask { is_seen: true, ..demand.values.get(value).copied().unwrap_or_default() };
        let values: Vec<_> = undone.iter().map(|value| (value.clone(), ask(value))).collect();
        apply(rollout, Event::RolledBack { run, values: &values, restores: &[] }, now);
    }

    let Some(write) = &found.annotation.write else { return };
    if is_known(rollout, id, &found.annotation) {
        return;
    }
    join(rollout, &found.written);
    let member = Member {
        state: MemberState::pending(time),
        failure: rollout.member(id).and_then(|known| known.failure.clone()),
        write: Write {
            run: run.clone(),
            at: time,
            uid: found.uid.clone(),
            role: if write.halts { Role::Canary } else { Role::Wave },
            values: found.written.clone(),
            served: Vec::new(),
            secrets: write.secrets.clone(),
            changes_version: found.changes_version,
            was_unhealthy: write.was_unhealthy,
            has_followers: true,
            stage,
            batch: rollout.header().batch,
            baseline: Baseline::default(),
        },
        watcher: run.clone(),
        unconfirmed: None,
        confirmed_at: None,
    };
    apply(rollout, Event::Recorded { id, member: member.into(), who: "another state store" }, now);
    if write.failed {
        let verdict = Verdict::Failed(format!("run {run} saw it fail"));
        apply(rollout, Event::Judged { id, verdict, max_failures }, now);
    }
}

/// Whether the record has the write that the annotation is about, or a later one.
fn is_known(rollout: &Rollout, id: &InstanceId, annotation: &Annotation) -> bool {
    rollout.member(id).is_some_and(|known| known.write.run == annotation.run || known.write.at >= annotation.time)
}

/// The annotation that an instance should carry. `found` is the one that it has, and `undone` are
/// values that the run `by` is rolling back on it.
pub fn annotation_for(
    rollout: &Rollout,
    id: &InstanceId,
    uid: &str,
    found: Option<&Annotated>,
    undone: &[FieldValue],
    by: (&RunId, Timestamp),
) -> Annotation {
    // Repeating a rollback writes nothing, unless a dismissal has made its annotation void.
    let is_repeated = found.is_some_and(|Annotated { annotation, .. }| {
        annotation.is_about_rollback_of(undone) && rollout.header().dismissed_at < Some(annotation.time)
    });
    let is_news = !undone.is_empty() && !is_repeated;
    let mut annotation = match found {
        Some(found) => found.annotation.clone(),
        None => Annotation::new(uid, by.0.clone(), by.1),
    };
    if let Some((found, asked)) = found.and_then(|found| Some((found, found.asked.as_ref()?))) {
        let blocked: Vec<_> = asked.iter().filter(|value| rollout.block_on(value).is_some()).collect();
        annotation.rolled_back.retain(|entry| {
            // A run without cron's config file does not know what its templates give.
            let is_unknown = entry.path.is_annotation() && !asked.iter().any(|value| value.path == entry.path);
            let is_dismissed = rollout.header().dismissed_at.is_some_and(|time| found.annotation.time <= time);
            (is_unknown && !is_dismissed) || blocked.iter().any(|value| found.annotation.entry(value) == *entry)
        });
    }
    if is_news {
        annotation.add_rolled_back(undone);
    }

    let member = rollout.member(id).filter(|member| member.write.uid == uid);
    // The annotation is the proof that a write has landed, so only the write itself may bring it.
    let is_unproven = |member: &Member| member.unconfirmed.is_some() && member.write.run != *by.0;
    // A rollback adopts nothing, so it must leave what another store says about other values.
    let is_foreign = annotation.write.as_ref().is_some_and(|write| {
        let is_undone = undone.iter().any(|value| write.values.contains(&annotation.entry(value)));
        !undone.is_empty() && !is_undone && !is_known(rollout, id, &annotation)
    });
    let keeps_write = is_foreign || member.is_some_and(is_unproven);
    // Its run and its time are those of its write, if it has one.
    if is_news && (!keeps_write || annotation.write.is_none()) {
        (annotation.run, annotation.time) = (by.0.clone(), by.1);
    }
    if keeps_write {
        return annotation;
    }

    let member = member.filter(|member| member.needs_annotation());
    annotation.write = member.map(|member| annotation::OpenWrite {
        failed: member.state == MemberState::Failed,
        halts: member.write.role == Role::Canary || member.halts(),
        was_unhealthy: member.write.was_unhealthy,
        values: annotation.entries(&member.write.values),
        secrets: member.write.secrets.clone(),
    });
    if let Some(member) = member {
        // For another store, this is when `--timeout` starts, and what a dismissal is compared with.
        let time = match member.state {
            MemberState::Pending { since, .. } => since,
            _ => annotation.time.max(member.write.at),
        };
        (annotation.run, annotation.time) = (member.write.run.clone(), time);
    }
    annotation
}
