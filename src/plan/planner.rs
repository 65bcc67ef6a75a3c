//! Proposes the change for one instance. Reconcile, `--plan` and rollback all come through here.

use std::{collections::HashMap, sync::Arc, time::Duration};

use jiff::Timestamp;

use super::{Allowances, FieldValue, Known, LastWrite, Undo, annotation::Annotation, desired, diff, guard};
use crate::{
    health::status,
    model::{
        Change, Diagnostic, FieldChange, FieldPath, Health, InstanceId, Object, Row, SecretValue, Source,
        redact::{Secrets, is_sensitive_key},
        text,
    },
    profile::{DesiredField, Profile, Profiles, Templates, compare::holds, platform::Delivery},
};

/// What the instances should be made to match.
pub enum Goal {
    Portal,
    /// Their values before a past run.
    Undo(HashMap<InstanceId, Undo>),
}

#[derive(Default)]
pub struct Rules {
    /// The sources to apply. Empty means all of them.
    pub only: Vec<Source>,
    pub allow: Allowances,
    pub retry_failed: bool,
    pub timeout: Duration,
    /// `--set`: hardcoded values that are not in the portal.
    pub set: Vec<DesiredField>,
    /// Whether each plan keeps its object, also where there is nothing to write.
    pub keeps_objects: bool,
    /// Whether each plan says where its instance's pods are.
    pub locates_pods: bool,
}

pub struct Planner {
    pub profiles: Arc<Profiles>,
    pub templates: Arc<Templates>,
    pub known: Known,
    pub rules: Rules,
    pub goal: Goal,
}

/// One instance, as it was read.
#[derive(Clone)]
pub struct LiveInstance {
    pub row: Arc<Row>,
    pub live: Object,
    /// The Secrets that its platform passes on to a broker.
    pub secrets: Vec<SecretValue>,
}

/// A change that no server has seen yet, and what was learnt on the way to it.
pub struct ProposedChange {
    /// Every managed field, whichever sources are applied.
    pub desired: Vec<DesiredField>,
    pub change: Change,
    pub notes: Vec<String>,
    pub health: Health,
    /// Whether `desired` is all that the portal asks of it.
    pub is_desired_known: bool,
    pub annotation: Result<Option<Annotation>, Diagnostic>,
    pub last_write: Option<LastWrite>,
    /// The reason, if a hold on some sources keeps all of the change back.
    pub hold: Option<Diagnostic>,
    /// Fields that a rollback does not restore, because somebody has changed them since.
    pub left_alone: Vec<FieldPath>,
    /// Why the change must not be sent.
    pub refusal: Option<Diagnostic>,
    /// False if it should have had a dry run, and its server cannot give one.
    pub is_validated: bool,
}

impl Planner {
    pub fn profile(&self, row: &Row) -> &Profile {
        self.profiles.of(&row.id.kind)
    }

    pub fn is_undoing(&self) -> bool {
        matches!(self.goal, Goal::Undo(_))
    }

    /// What the portal asks of an instance, as far as that shows without its object.
    pub fn desired_by_row(&self, row: &Row) -> Result<Vec<DesiredField>, Diagnostic> {
        let mut fields = desired::from_row(row, self.profile(row))?;
        if !self.rules.set.is_empty() {
            let weaker = std::mem::replace(&mut fields, self.rules.set.clone());
            desired::add_unless_taken(&mut fields, weaker);
        }
        Ok(fields)
    }

    /// Whether the instance has what the portal asks for at these paths. It cannot if it has no row.
    pub fn is_as_asked(&self, instance: &LiveInstance, paths: &[FieldPath]) -> bool {
        let (profile, live) = (self.profile(&instance.row), &instance.live);
        let is_met = |field: &DesiredField| holds(profile, &field.path, field.value.as_ref(), live.get(&field.path));
        let is_concerned = |field: &&DesiredField| paths.iter().any(|path| path.overlaps(&field.path));
        self.desired(instance).is_ok_and(|desired| desired.iter().filter(is_concerned).all(is_met))
    }

    /// Without the results of templates.
    fn desired(&self, LiveInstance { row, live, .. }: &LiveInstance) -> Result<Vec<DesiredField>, Diagnostic> {
        let mut fields = self.desired_by_row(row)?;
        self.profile(row).platform().adapt(row, live, &mut fields)?;
        desired::locate_items(live, &mut fields)?;
        Ok(fields)
    }

    /// `preview` is the server's result for an earlier proposal, for templates to see its defaults.
    pub fn propose(&self, instance: &LiveInstance, preview: Option<&Object>, now: Timestamp) -> ProposedChange {
        let (profile, live) = (self.profile(&instance.row), &instance.live);
        let mut proposal = ProposedChange {
            desired: Vec::new(),
            change: Change::default(),
            notes: Vec::new(),
            health: status::of(profile, live, &[]),
            is_desired_known: false,
            annotation: Ok(None),
            last_write: None,
            hold: None,
            left_alone: Vec::new(),
            refusal: None,
            is_validated: true,
        };
        let intent = match &self.goal {
            Goal::Portal => self.propose_from_portal(instance, preview, &mut proposal),
            Goal::Undo(undos) => {
                if let Some(undo) = undos.get(&instance.row.id) {
                    undo.propose(profile, live, self.rules.allow, &mut proposal);
                }
                // It needs nothing from the row, so a row that cannot be read is no obstacle.
                Ok(())
            }
        };
        proposal.is_desired_known = intent.is_ok() && !self.is_undoing();
        let asked = if proposal.is_desired_known { &proposal.desired[..] } else { &[] };
        proposal.annotation = Annotation::read(profile, live, asked);
        proposal.last_write = self.last_write(instance, &proposal, now);
        if let Some(last) = &proposal.last_write {
            proposal.health = status::of(profile, live, &last.paths);
        }
        let readable = proposal.annotation.as_ref().map(drop).map_err(Diagnostic::clone);
        proposal.refusal = intent.and(readable).and_then(|()| self.finish(instance, &mut proposal)).err();
        proposal.change = self.concealed(instance, std::mem::take(&mut proposal.change));
        proposal
    }

    /// From the state store, or else from the annotation of a run that had another store.
    fn last_write(&self, instance: &LiveInstance, proposal: &ProposedChange, now: Timestamp) -> Option<LastWrite> {
        let LiveInstance { row, live, .. } = instance;
        if let Some(known) = self.known.members.get(&row.id) {
            return known.clone().filter(|last| last.uid == live.uid);
        }
        let annotation = proposal.annotation.as_ref().ok()?.as_ref()?;
        let write = annotation.write.as_ref()?;
        let values = write.values.iter().map(|entry| FieldValue::live(self.profile(row), &entry.path, live));
        let still_held = annotation.resolve(&write.values, &values.collect::<Vec<_>>());
        let is_overdue = text::age(annotation.time, now) > self.rules.timeout && !proposal.health.is_healthy();
        Some(LastWrite {
            uid: live.uid.clone(),
            has_failed: write.failed || is_overdue,
            paths: still_held.into_iter().map(|value| value.path).collect(),
            secrets: write.secrets.clone(),
        })
    }

    fn propose_from_portal(
        &self,
        instance: &LiveInstance,
        preview: Option<&Object>,
        proposal: &mut ProposedChange,
    ) -> Result<(), Diagnostic> {
        let LiveInstance { row, live, .. } = instance;
        let profile = self.profile(row);
        proposal.desired = self.desired(instance)?;
        let is_applied = |field: &&DesiredField| self.rules.only.is_empty() || self.rules.only.contains(&field.source);
        proposal.change.fields = diff::differing(profile, live, proposal.desired.iter().filter(is_applied));
        proposal.notes.extend(guard::keep_suspended(profile, live, &mut proposal.change));
        let mut held = self.take_held(row, &mut proposal.change);

        if !profile.annotations.is_empty() {
            let is_free = |key: &str| {
                !proposal.desired.iter().any(|field| field.path.is_annotation() && field.path.last_key() == key)
            };
            let templates = profile.annotations.iter().filter(|(key, _)| is_free(key));
            let after = (preview.is_none() && !proposal.change.is_empty()).then(|| proposal.change.applied_to(live));
            let rendered = self.templates.render(templates, row, preview.or(after.as_ref()).unwrap_or(live))?;
            proposal.change.fields.extend(diff::differing(profile, live, rendered.iter().filter(is_applied)));
            proposal.desired.extend(rendered);
            held.extend(self.take_held(row, &mut proposal.change));
        }
        if let Some(hold) = self.known.holds.get(&row.id).filter(|_| !held.is_empty()) {
            if proposal.change.is_empty() {
                (proposal.change.fields, proposal.hold) = (held, Some(hold.reason.clone()));
            } else {
                proposal.notes.push(format!(
                    "{} left out, {}",
                    text::list(held.iter().map(|it| &it.path)),
                    hold.reason
                ));
            }
        }
        Ok(())
    }

    /// Takes the fields out of the change that a hold on some sources covers.
    fn take_held(&self, row: &Row, change: &mut Change) -> Vec<FieldChange> {
        match self.known.holds.get(&row.id).filter(|hold| !hold.is_total()) {
            Some(hold) => change.fields.extract_if(.., |field| hold.covers(field)).collect(),
            None => Vec::new(),
        }
    }

    /// Adds what the platform needs to deliver the change, and runs the guards.
    fn finish(&self, instance: &LiveInstance, proposal: &mut ProposedChange) -> Result<(), Diagnostic> {
        let (profile, live) = (self.profile(&instance.row), &instance.live);
        let delivery = Delivery {
            live,
            desired: &proposal.desired,
            secrets: &instance.secrets,
            last_delivered: proposal.last_write.as_ref().map_or(&[], |last| &last.secrets),
            may_start_update: self.rules.only.is_empty() && !self.is_undoing(),
            retry_failed: self.rules.retry_failed,
        };
        proposal.notes.extend(profile.platform().deliver(&delivery, &mut proposal.change)?);
        if proposal.change.is_empty() {
            return Ok(());
        }
        diff::complete(&mut proposal.change, live);
        diff::check_parents(&proposal.change, live)?;
        let id = &instance.row.id;
        proposal.notes.extend(guard::notes(profile, &id.kind, live, &proposal.change, self.allowances(id)));
        self.check_guards(instance, proposal)
    }

    /// The flags of this run, and those of the instance's stored approval.
    pub fn allowances(&self, id: &InstanceId) -> Allowances {
        let (own, approved) = (self.rules.allow, self.known.approved.get(id).copied().unwrap_or_default());
        Allowances {
            downgrade: own.downgrade || approved.downgrade,
            destructive: own.destructive || approved.destructive,
        }
    }

    /// Runs on the change as it is proposed, and again on the server's version of it.
    pub fn check_guards(&self, instance: &LiveInstance, proposal: &ProposedChange) -> Result<(), Diagnostic> {
        self.check_change(instance, &proposal.change, proposal.last_write.as_ref(), self.allowances(&instance.row.id))
    }

    pub fn check_change(
        &self,
        LiveInstance { row, live, .. }: &LiveInstance,
        change: &Change,
        last_write: Option<&LastWrite>,
        mut allow: Allowances,
    ) -> Result<(), Diagnostic> {
        let profile = self.profile(row);
        // Going back from its own failed upgrade needs no flag.
        allow.downgrade |=
            last_write.is_some_and(|last| last.has_failed && guard::lowers_only(profile, live, change, &last.paths));
        guard::check(profile, live, change, allow)?;
        self.known.check_tug_of_war(&row.id, live, change)
    }

    /// Masks each field that repeats one of the instance's secrets.
    pub fn concealed(&self, instance: &LiveInstance, mut change: Change) -> Change {
        if !change.is_empty() {
            let secrets = self.secrets(instance, &change);
            change.fields.iter_mut().for_each(|field| field.conceal(&secrets));
        }
        change
    }

    /// Every secret that a message about this instance could repeat.
    pub fn secrets(&self, instance: &LiveInstance, change: &Change) -> Secrets {
        let mut secrets = self.profile(&instance.row).secrets_in(&instance.live);
        for field in &change.fields {
            for value in [&field.old, &field.new].into_iter().flatten() {
                secrets.register(&field.path, value, field.sensitive);
            }
        }
        for (column, text) in instance.row.cells.iter().filter(|(column, _)| is_sensitive_key(column)) {
            secrets.register(&FieldPath::of(&[column]), &(**text).into(), true);
        }
        instance.secrets.iter().for_each(|secret| secret.register(&mut secrets));
        secrets
    }
}
