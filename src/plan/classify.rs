//! Gives an instance its state.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;

use super::{FieldValue, LastWrite, LiveInstance, Planner, ProposedChange, annotation::Annotation};
use crate::{
    health::status,
    model::{
        Change, Diagnostic, HOLD_ANNOTATION, Health, InstanceId, Object, Outcome, Row, State, redact::mask_text, text,
    },
    profile::{Context, DesiredField, PodQuery, compare::scalar_text},
};

const STUCK_AFTER: Duration = Duration::from_secs(3600);

/// An instance's outcome so far, and what a rollout needs to take it further.
#[derive(Clone)]
pub struct InstancePlan {
    pub outcome: Outcome,
    /// Absent where there is nothing to write and no part in a rollout, which keeps a large fleet small.
    pub detail: Option<Box<Detail>>,
    /// See [`super::Rules::locates_pods`].
    pub pods: Option<Box<PodQuery>>,
}

#[derive(Clone)]
pub struct Detail {
    pub instance: LiveInstance,
    /// What the portal asks of it, or what a rollback restores. `None` if its row cannot be read.
    pub desired: Option<Vec<DesiredField>>,
    pub annotation: Result<Option<Annotation>, Diagnostic>,
    pub last_write: Option<LastWrite>,
    /// The change may be written, as far as this instance alone goes.
    pub is_writable: bool,
    /// The state that outranks `applied` once it is written.
    pub lasting: Option<(State, Diagnostic)>,
}

/// Why a change cannot go ahead.
pub enum Blocker {
    Unknown(Diagnostic),
    Refused(Diagnostic),
    Busy(Diagnostic),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Moment {
    BeforeApproval,
    /// A controller that lags behind somebody's edit no longer holds the change up.
    AfterApproval,
}

impl From<Blocker> for (State, Diagnostic) {
    fn from(blocker: Blocker) -> Self {
        match blocker {
            Blocker::Unknown(why) => (State::Unknown, why),
            Blocker::Refused(why) => (State::Refused, why),
            Blocker::Busy(why) => (State::Busy, why),
        }
    }
}

impl From<Outcome> for InstancePlan {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, detail: None, pods: None }
    }
}

impl InstancePlan {
    pub fn id(&self) -> &InstanceId {
        &self.outcome.row.id
    }

    /// The plan for an instance, among plans in the order of their ids.
    pub fn find<'a>(plans: &'a [Self], id: &InstanceId) -> Option<&'a Self> {
        plans.get(plans.binary_search_by(|plan| plan.id().cmp(id)).ok()?)
    }

    /// All that its change asks of it.
    pub fn values(&self, planner: &Planner) -> Vec<FieldValue> {
        let desired = self.detail.as_ref().and_then(|detail| detail.desired.as_deref()).unwrap_or_default();
        FieldValue::of_change(planner.profile(&self.outcome.row), self.id(), &self.outcome.change, desired)
    }

    pub fn is_writable(&self) -> bool {
        self.detail.as_ref().is_some_and(|detail| detail.is_writable)
    }

    pub fn may_write_spec(&self) -> bool {
        self.is_writable() && self.outcome.change.touches_spec()
    }

    /// Takes the change out of the run.
    pub fn withhold(&mut self, state: State, reason: impl Into<Option<Diagnostic>>) {
        if let Some(detail) = &mut self.detail {
            detail.is_writable = false;
        }
        if state <= self.outcome.state {
            self.outcome.set(state, reason);
        }
    }
}

impl Planner {
    /// The reason for a hold that the portal, the config file or the state store places.
    pub fn hold_on_row(&self, row: &Row) -> Option<Diagnostic> {
        match row.hold() {
            Some(reason) => Some(Diagnostic::new(format!("on hold in the portal: {}", mask_text(reason)))),
            None => self.known.holds.get(&row.id).filter(|hold| hold.is_total()).map(|hold| hold.reason.clone()),
        }
    }

    pub fn hold(&self, row: &Row, live: &Object) -> Option<Diagnostic> {
        let annotated = |reason| Diagnostic::new(format!("on hold by annotation: {}", mask_text(reason)));
        let by_operator = self.hold_on_row(row).or_else(|| live.annotation(HOLD_ANNOTATION).map(annotated));
        by_operator.or_else(|| self.profile(row).platform().paused(live))
    }

    /// The plan for a row whose object could not be had.
    pub fn absent(&self, row: Arc<Row>, state: State, reason: Diagnostic) -> InstancePlan {
        match self.hold_on_row(&row) {
            Some(hold) => Outcome::new(row, State::Held, hold),
            None => Outcome::new(row, state, reason),
        }
        .into()
    }

    pub fn classify(
        &self,
        instance: LiveInstance,
        mut proposal: ProposedChange,
        blocker: Option<Blocker>,
        moment: Moment,
        now: Timestamp,
    ) -> InstancePlan {
        let blocker = blocker.or(proposal.refusal.take().map(Blocker::Refused));
        let redacted = |diagnostic: Diagnostic| Diagnostic {
            message: self.secrets(&instance, &proposal.change).redact(&diagnostic.message),
            ..diagnostic
        };
        let out_of_play = match self.hold(&instance.row, &instance.live).or_else(|| proposal.hold.clone()) {
            Some(hold) => Some((State::Held, hold)),
            None => self.deletion(&instance, now).map(|(state, why)| (state, redacted(why))),
        };
        let lasting = match self.failure(&instance, &proposal, now) {
            Some(failure) => Some((State::Failed, redacted(failure))),
            None => left_alone(&proposal).map(|why| (State::Stale, why)),
        };
        let blocker = out_of_play.or(match blocker {
            Some(blocker) => Some(blocker.into()),
            None if matches!(lasting, Some((State::Failed, _))) => None,
            None => self.busy(&instance.row, &proposal, moment).map(|why| (State::Busy, redacted(why))),
        });
        let is_writable = blocker.is_none() && !proposal.change.is_empty();
        let (state, reason) = match blocker.or_else(|| lasting.clone()) {
            Some((state, reason)) => (state, Some(reason)),
            None if is_writable => (State::Drifted, None),
            None => (State::InSync, None),
        };

        let ProposedChange { change, mut notes, health, is_validated, desired, annotation, last_write, .. } = proposal;
        if state == State::Held && self.is_undoing() && !change.is_empty() {
            notes.push("it is not rolled back until the hold is lifted".into());
        }
        let (profile, live) = (self.profile(&instance.row), &instance.live);
        let last_set = change.intended().filter_map(|field| Some((field.path.clone(), live.last_set(&field.path)?)));
        let outcome = Outcome {
            health: Some(health.label()),
            health_cause: self.health_cause(&instance, &change, &health),
            version: profile.versions.iter().find_map(|path| Some(scalar_text(live.get(path)?)?.into())),
            last_set: last_set.collect(),
            change,
            notes,
            is_validated,
            ..Outcome::new(instance.row.clone(), state, reason)
        };
        let pods = profile.pods.as_ref().filter(|_| self.rules.locates_pods);
        let pods = pods.and_then(|pods| pods.query(&Context::new(&instance.row, live))).map(Box::new);
        let is_in_rollout = !matches!(annotation, Ok(None)) || self.known.members.contains_key(&instance.row.id);
        let is_needed = !outcome.change.is_empty() || is_in_rollout || self.is_undoing() || self.rules.keeps_objects;
        let desired = (proposal.is_desired_known || self.is_undoing()).then_some(desired);
        let detail =
            is_needed.then(|| Box::new(Detail { instance, desired, annotation, last_write, is_writable, lasting }));
        InstancePlan { outcome, detail, pods }
    }

    /// What speaks against the instance's health, as it may be printed.
    pub fn health_cause(&self, instance: &LiveInstance, change: &Change, health: &Health) -> Option<Box<str>> {
        (!health.is_healthy()).then(|| self.secrets(instance, change).redact(health.describe()).into())
    }

    fn deletion(&self, LiveInstance { row, live, .. }: &LiveInstance, now: Timestamp) -> Option<(State, Diagnostic)> {
        let since = live.deleted_at?;
        let failure = self.profile(row).platform().deletion_failure(live);
        if failure.is_none() && text::age(since, now) <= STUCK_AFTER {
            return Some((State::Deleting, Diagnostic::new("it is being deleted")));
        }
        let why = failure.map(|why| format!(": {why}")).unwrap_or_default();
        let diagnostic = Diagnostic::new(format!("it has not been deleted since {since}{why}"))
            .hint(format!("see what holds it with:\nreconcile force-delete {} --diff", row.id));
        Some((State::Stuck, diagnostic))
    }

    /// A failure of the values that it has now. New values get their own chance.
    fn failure(
        &self,
        LiveInstance { row, live, .. }: &LiveInstance,
        proposal: &ProposedChange,
        now: Timestamp,
    ) -> Option<Diagnostic> {
        if proposal.change.touches_spec() || self.is_undoing() {
            return None;
        }
        status::failed_update(self.profile(row), live, &proposal.health, now)
    }

    fn busy(&self, row: &Row, proposal: &ProposedChange, moment: Moment) -> Option<Diagnostic> {
        // Undoing or correcting a change cannot wait for a controller that chokes on it.
        let is_remedy = self.is_undoing() || (proposal.last_write.is_some() && !proposal.change.is_empty());
        let has_failed = proposal.last_write.as_ref().is_some_and(|last| last.has_failed);
        let may_interrupt = (has_failed || self.is_undoing()) && !self.profile(row).platform().freezes_spec();
        match &proposal.health {
            _ if self.is_undoing() && proposal.change.is_empty() => None,
            Health::InProgress(what) if !(is_remedy && may_interrupt) => Some(Diagnostic::new(what)),
            Health::NotObserved(what) if moment == Moment::BeforeApproval && !is_remedy => Some(Diagnostic::new(what)),
            _ => None,
        }
    }
}

fn left_alone(proposal: &ProposedChange) -> Option<Diagnostic> {
    (!proposal.left_alone.is_empty()).then(|| {
        Diagnostic::new(format!(
            "left alone, as changed since that run or not safe to restore: {}",
            text::list(&proposal.left_alone)
        ))
    })
}
