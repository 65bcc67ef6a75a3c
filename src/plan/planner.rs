//! Proposes the change for one instance. Reconcile, `--plan` and rollback all come through here.

use std::{collections::HashMap, sync::Arc, time::Duration};

use jiff::Timestamp;

use super::{Allowances, Standing, Undo, desired, diff, guard, mark::Mark, standing::Evidence};
use crate::{
    config::Hold,
    health::status,
    model::{
        Change, Diagnostic, FieldPath, Health, InstanceId, Object, Row, SecretValue, Source,
        redact::{Secrets, is_sensitive_key},
    },
    profile::{DesiredField, Profile, Profiles, Templates, platform::Delivery},
};

/// What the instances should be made to match.
pub enum Goal {
    Portal,
    /// Their values before a past run.
    Undo(HashMap<InstanceId, Undo>),
}

pub struct Rules {
    /// The sources to apply. Empty means all of them.
    pub only: Vec<Source>,
    pub allow: Allowances,
    pub retry_failed: bool,
    pub timeout: Duration,
}

pub struct Planner {
    pub profiles: Arc<Profiles>,
    pub templates: Arc<Templates>,
    pub holds: Vec<Hold>,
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
    pub standing: Standing,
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

    /// What is wrong with a row, as far as that shows without its object.
    pub fn row_diagnostic(&self, row: &Row) -> Option<Diagnostic> {
        desired::from_row(row, self.profile(row)).err()
    }

    /// `preview` is the server's result for an earlier proposal, for templates to see its defaults.
    pub fn propose(&self, instance: &LiveInstance, preview: Option<&Object>, now: Timestamp) -> ProposedChange {
        let (profile, live) = (self.profile(&instance.row), &instance.live);
        let mut proposal = ProposedChange {
            desired: Vec::new(),
            change: Change::default(),
            notes: Vec::new(),
            health: status::of(profile, live, &[]),
            standing: Standing::default(),
            left_alone: Vec::new(),
            refusal: None,
            is_validated: true,
        };
        let intent = match &self.goal {
            Goal::Portal => self.propose_from_portal(instance, preview, &mut proposal),
            Goal::Undo(undos) => {
                if let Some(undo) = undos.get(&instance.row.id) {
                    propose_undo(profile, live, undo, self.rules.allow, &mut proposal);
                }
                instance.row.defect.as_deref().cloned().map_or(Ok(()), Err)
            }
        };
        let mark = Mark::read(live);
        if mark.is_err() {
            proposal.standing = Standing::unreadable(profile, live, &proposal.desired);
        }
        if let Ok(Some(mark)) = &mark {
            let written: Vec<_> = mark.written.iter().map(|entry| entry.path.clone()).collect();
            proposal.health = status::of(profile, live, &written);
            let desired = (intent.is_ok() && !self.is_undoing()).then_some(&proposal.desired[..]);
            let timeout = self.rules.timeout;
            proposal.standing =
                Standing::of(mark, &Evidence { profile, live, health: &proposal.health, desired, timeout, now });
        }
        proposal.refusal = intent.and(mark).and_then(|mark| self.finish(instance, mark, &mut proposal)).err();
        proposal.change = self.concealed(instance, std::mem::take(&mut proposal.change));
        proposal
    }

    fn propose_from_portal(
        &self,
        LiveInstance { row, live, .. }: &LiveInstance,
        preview: Option<&Object>,
        proposal: &mut ProposedChange,
    ) -> Result<(), Diagnostic> {
        let profile = self.profile(row);
        proposal.desired = desired::from_row(row, profile)?;
        profile.platform().adapt(row, live, &mut proposal.desired)?;
        desired::locate_items(live, &mut proposal.desired)?;
        let is_applied = |field: &&DesiredField| self.rules.only.is_empty() || self.rules.only.contains(&field.source);
        proposal.change.fields = diff::differing(profile, live, proposal.desired.iter().filter(is_applied));
        proposal.notes.extend(guard::keep_suspended(profile, live, &mut proposal.change));

        if !profile.annotations.is_empty() {
            let is_free = |key: &str| {
                !proposal.desired.iter().any(|field| field.path.is_annotation() && field.path.last_key() == key)
            };
            let templates = profile.annotations.iter().filter(|(key, _)| is_free(key));
            let after = (preview.is_none() && !proposal.change.is_empty()).then(|| proposal.change.applied_to(live));
            let rendered = self.templates.render(templates, row, preview.or(after.as_ref()).unwrap_or(live))?;
            proposal.change.fields.extend(diff::differing(profile, live, rendered.iter().filter(is_applied)));
            proposal.desired.extend(rendered);
        }
        Ok(())
    }

    /// Adds what the platform needs to deliver the change, and runs the guards.
    fn finish(
        &self,
        instance: &LiveInstance,
        mark: Option<Mark>,
        proposal: &mut ProposedChange,
    ) -> Result<(), Diagnostic> {
        let (profile, live) = (self.profile(&instance.row), &instance.live);
        let delivery = Delivery {
            live,
            desired: &proposal.desired,
            secrets: &instance.secrets,
            last_delivered: mark.as_ref().map_or(&[], |mark| &mark.secrets),
            may_start_update: self.rules.only.is_empty() && !self.is_undoing(),
            retry_failed: self.rules.retry_failed,
        };
        proposal.notes.extend(profile.platform().deliver(&delivery, &mut proposal.change)?);
        if proposal.change.is_empty() {
            return Ok(());
        }
        diff::complete(&mut proposal.change, live);
        diff::check_parents(&proposal.change, live)?;
        proposal.notes.extend(guard::notes(profile, &instance.row.id.kind, live, &proposal.change, self.rules.allow));
        self.check_guards(instance, proposal)
    }

    /// Runs on the change as it is proposed, and again on the server's version of it.
    pub fn check_guards(&self, instance: &LiveInstance, proposal: &ProposedChange) -> Result<(), Diagnostic> {
        let (profile, live, standing) = (self.profile(&instance.row), &instance.live, &proposal.standing);
        let mut allow = self.rules.allow;
        // Going back from its own failed upgrade needs no flag.
        allow.downgrade |= standing.failure.is_some()
            && guard::lowers_only(profile, live, &proposal.change, &standing.unhealthy_after);
        guard::check(profile, live, &proposal.change, allow)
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

fn propose_undo(profile: &Profile, live: &Object, undo: &Undo, allow: Allowances, proposal: &mut ProposedChange) {
    if undo.uid != live.uid {
        proposal.left_alone = undo.change.intended().map(|field| field.path.clone()).collect();
        proposal.notes.push("it has been deleted and made again since that run".into());
        return;
    }
    let restoration = undo.restoration(profile, live);
    proposal.change.fields = diff::differing(profile, live, &restoration.desired);
    for field in &mut proposal.change.fields {
        // The profile that said so then may be missing from this run's config file.
        field.sensitive |= undo.was_sensitive(&field.path);
    }
    (proposal.desired, proposal.left_alone) = (restoration.desired, restoration.left_alone);
    if !allow.destructive {
        for (path, why) in guard::spare_in_rollback(profile, live, &mut proposal.change) {
            proposal.left_alone.push(path);
            proposal.notes.push(why);
        }
    }
    if !undo.change.secrets.is_empty() {
        proposal.notes.push("a Secret that was delivered to the broker cannot be undone".into());
    }
}
