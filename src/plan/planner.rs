//! Drafts the change for one instance. Reconcile, `--plan` and rollback all come through here.

use std::{collections::HashMap, sync::Arc, time::Duration};

use jiff::Timestamp;

use super::{Standing, Undo, diff, guard, intent, mark::Mark, standing::Evidence};
use crate::{
    config::Hold,
    model::{
        Change, FieldPath, Health, InstanceId, Object, Problem, Row, SecretValue, Source,
        secret::{Secrets, is_sensitive_key},
    },
    profile::{Profile, Profiles, Templates, Wanted, platform::Delivery},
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
    pub allow_downgrade: bool,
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
pub struct Subject {
    pub row: Arc<Row>,
    pub live: Object,
    /// The Secrets that its platform passes on to a broker.
    pub secrets: Vec<SecretValue>,
}

/// A change that no server has seen yet, and what was learnt on the way to it.
pub struct Draft {
    /// Every managed field, whichever sources are applied.
    pub wanted: Vec<Wanted>,
    pub change: Change,
    pub notes: Vec<String>,
    pub health: Health,
    pub standing: Standing,
    /// Fields that a rollback does not restore, because somebody has changed them since.
    pub left_alone: Vec<FieldPath>,
    /// Why the change must not be sent.
    pub refusal: Option<Problem>,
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
    pub fn row_problem(&self, row: &Row) -> Option<Problem> {
        intent::from_row(row, self.profile(row)).err()
    }

    /// `preview` is the server's result for an earlier draft, for templates to see its defaults.
    pub fn draft(&self, subject: &Subject, preview: Option<&Object>, now: Timestamp) -> Draft {
        let (profile, live) = (self.profile(&subject.row), &subject.live);
        let mut draft = Draft {
            wanted: Vec::new(),
            change: Change::default(),
            notes: Vec::new(),
            health: profile.health(live, &[]),
            standing: Standing::default(),
            left_alone: Vec::new(),
            refusal: None,
            is_validated: true,
        };
        let intent = match &self.goal {
            Goal::Portal => self.draft_from_portal(subject, preview, &mut draft),
            Goal::Undo(undos) => {
                if let Some(undo) = undos.get(&subject.row.id) {
                    draft_undo(profile, live, undo, &mut draft);
                }
                subject.row.defect.as_deref().cloned().map_or(Ok(()), Err)
            }
        };
        let mark = Mark::read(live);
        if mark.is_err() {
            draft.standing = Standing::unreadable(profile, live, &draft.wanted);
        }
        if let Ok(Some(mark)) = &mark {
            let written: Vec<_> = mark.written.iter().map(|entry| entry.path.clone()).collect();
            draft.health = profile.health(live, &written);
            let wanted = (intent.is_ok() && !self.is_undoing()).then_some(&draft.wanted[..]);
            let timeout = self.rules.timeout;
            draft.standing =
                Standing::of(mark, &Evidence { profile, live, health: &draft.health, wanted, timeout, now });
        }
        draft.refusal = intent.and(mark).and_then(|mark| self.finish(subject, mark, &mut draft)).err();
        draft.change = self.concealed(subject, std::mem::take(&mut draft.change));
        draft
    }

    fn draft_from_portal(
        &self,
        Subject { row, live, .. }: &Subject,
        preview: Option<&Object>,
        draft: &mut Draft,
    ) -> Result<(), Problem> {
        let profile = self.profile(row);
        draft.wanted = intent::from_row(row, profile)?;
        profile.platform().adapt(row, live, &mut draft.wanted)?;
        let is_applied = |field: &&Wanted| self.rules.only.is_empty() || self.rules.only.contains(&field.source);
        draft.change.fields = diff::differing(profile, live, draft.wanted.iter().filter(is_applied));
        draft.notes.extend(guard::keep_suspended(profile, live, &mut draft.change));

        if !profile.annotations.is_empty() {
            let is_free = |key: &str| {
                !draft.wanted.iter().any(|field| field.path.is_annotation() && field.path.last_key() == key)
            };
            let templates = profile.annotations.iter().filter(|(key, _)| is_free(key));
            let after = (preview.is_none() && !draft.change.is_empty()).then(|| draft.change.applied_to(live));
            let rendered = self.templates.render(templates, row, preview.or(after.as_ref()).unwrap_or(live))?;
            draft.change.fields.extend(diff::differing(profile, live, rendered.iter().filter(is_applied)));
            draft.wanted.extend(rendered);
        }
        Ok(())
    }

    /// Adds what the platform needs to deliver the change, and runs the guards.
    fn finish(&self, subject: &Subject, mark: Option<Mark>, draft: &mut Draft) -> Result<(), Problem> {
        let (profile, live) = (self.profile(&subject.row), &subject.live);
        let delivery = Delivery {
            live,
            wanted: &draft.wanted,
            secrets: &subject.secrets,
            last_delivered: mark.as_ref().map_or(&[], |mark| &mark.secrets),
            may_start_update: self.rules.only.is_empty() && !self.is_undoing(),
            retry_failed: self.rules.retry_failed,
        };
        draft.notes.extend(profile.platform().deliver(&delivery, &mut draft.change)?);
        if draft.change.is_empty() {
            return Ok(());
        }
        diff::complete(&mut draft.change, live);
        if let Some((path, parent)) = diff::blocked_by_scalar(&draft.change, live) {
            return Err(Problem::new(format!("cannot set {path}, because {parent} is not an object"))
                .hint("a list is replaced whole: name the list and give all of its items"));
        }
        draft.notes.extend(guard::pinned_image(profile, live, &draft.change));
        match self.rules.allow_downgrade {
            true => Ok(()),
            false => guard::downgrade(profile, live, &draft.change.applied_to(live), &draft.standing),
        }
    }

    /// Masks each field that repeats one of the instance's secrets.
    pub fn concealed(&self, subject: &Subject, mut change: Change) -> Change {
        if !change.is_empty() {
            let secrets = self.secrets(subject, &change);
            change.fields.iter_mut().for_each(|field| field.conceal(&secrets));
        }
        change
    }

    /// Every secret that a message about this instance could repeat.
    pub fn secrets(&self, subject: &Subject, change: &Change) -> Secrets {
        let mut secrets = self.profile(&subject.row).secrets_in(&subject.live);
        for field in &change.fields {
            for value in [&field.old, &field.new].into_iter().flatten() {
                secrets.learn(&field.path, value, field.sensitive);
            }
        }
        for (column, text) in subject.row.cells.iter().filter(|(column, _)| is_sensitive_key(column)) {
            secrets.learn(&FieldPath::of(&[column]), &(**text).into(), true);
        }
        subject.secrets.iter().for_each(|secret| secret.teach(&mut secrets));
        secrets
    }
}

fn draft_undo(profile: &Profile, live: &Object, undo: &Undo, draft: &mut Draft) {
    if undo.uid != live.uid {
        draft.left_alone = undo.change.intended().map(|field| field.path.clone()).collect();
        draft.notes.push("it has been deleted and made again since that run".into());
        return;
    }
    let restoration = undo.restoration(profile, live);
    draft.change.fields = diff::differing(profile, live, &restoration.wanted);
    for field in &mut draft.change.fields {
        // The profile that said so then may be missing from this run's config file.
        field.sensitive |= undo.change.fields.iter().any(|past| past.sensitive && past.path.overlaps(&field.path));
    }
    (draft.wanted, draft.left_alone) = (restoration.wanted, restoration.left_alone);
    if !undo.change.secrets.is_empty() {
        draft.notes.push("a Secret that was delivered to the broker cannot be undone".into());
    }
}
