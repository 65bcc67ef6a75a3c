//! Gives an instance its state.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;

use super::{LiveInstance, Planner, ProposedChange, Standing};
use crate::model::{Diagnostic, HOLD_ANNOTATION, Health, Object, Outcome, Row, State, redact::mask_text, text};

const STUCK_AFTER: Duration = Duration::from_secs(3600);

/// An instance's outcome so far, and what a rollout needs to take it further.
#[derive(Clone)]
pub struct InstancePlan {
    pub outcome: Outcome,
    /// Absent where there is nothing to write and no mark, which keeps a large fleet small.
    pub detail: Option<Box<Detail>>,
}

#[derive(Clone)]
pub struct Detail {
    pub instance: LiveInstance,
    pub standing: Standing,
    /// The change may be written.
    pub is_writable: bool,
    /// This run neither writes it nor waits for it, but its mark counts.
    pub is_off_limits: bool,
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
        Self { outcome, detail: None }
    }
}

impl InstancePlan {
    pub fn is_writable(&self) -> bool {
        self.detail.as_ref().is_some_and(|detail| detail.is_writable)
    }

    /// `was_due` if this run had more to do for it than housekeeping.
    pub fn lock_out(&mut self, holder: &str, was_due: bool) {
        self.detail.iter_mut().for_each(|detail| detail.is_off_limits = true);
        if was_due {
            let why = Diagnostic::new(format!("another run holds the lock on its control plane and service: {holder}"));
            self.withhold(State::Busy, why.hint("run it again when that one has finished"));
        }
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
    /// The reason for a hold that the portal or the config file places.
    pub fn hold_on_row(&self, row: &Row) -> Option<Diagnostic> {
        let configured = || self.holds.iter().find(|hold| hold.selectors.matches(row));
        match row.hold() {
            Some(reason) => Some(Diagnostic::new(format!("on hold in the portal: {}", mask_text(reason)))),
            None => configured().map(|hold| hold.diagnostic()),
        }
    }

    pub fn hold(&self, row: &Row, live: &Object) -> Option<Diagnostic> {
        self.hold_by_operator(row, live).or_else(|| self.profile(row).platform().paused(live))
    }

    fn hold_by_operator(&self, row: &Row, live: &Object) -> Option<Diagnostic> {
        let annotated = |reason| Diagnostic::new(format!("on hold by annotation: {}", mask_text(reason)));
        self.hold_on_row(row).or_else(|| live.annotation(HOLD_ANNOTATION).map(annotated))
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
        let out_of_play = match self.hold(&instance.row, &instance.live) {
            Some(hold) => Some((State::Held, hold)),
            None => self.deletion(&instance, now).map(|(state, why)| (state, redacted(why))),
        };
        let lasting = match self.failure(&instance, &proposal, now) {
            Some(failure) => Some((State::Failed, redacted(failure))),
            None => left_alone(&proposal).map(|why| (State::Stale, why)),
        };
        // Pausing a broken canary to look into it must not let the next one break.
        let is_paused = self.profile(&instance.row).platform().paused(&instance.live).is_some();
        let keeps_mark =
            out_of_play.is_none() || (is_paused && self.hold_by_operator(&instance.row, &instance.live).is_none());
        let is_off_limits = is_paused || instance.row.defect.is_some() || proposal.standing.is_unreadable;
        let blocker = out_of_play.or(match blocker {
            Some(blocker) => Some(blocker.into()),
            None if matches!(lasting, Some((State::Failed, _))) => None,
            None => self.busy(&instance, &proposal, moment).map(|why| (State::Busy, redacted(why))),
        });
        let is_writable = blocker.is_none() && !proposal.change.is_empty();
        let (state, reason) = match blocker.or_else(|| lasting.clone()) {
            Some((state, reason)) => (state, Some(reason)),
            None if is_writable => (State::Drifted, None),
            None => (State::InSync, None),
        };

        let ProposedChange { change, mut notes, health, standing, is_validated, .. } = proposal;
        if state == State::InSync && standing.failure.is_some() && !self.is_undoing() {
            notes.push(format!(
                "it has not been ready since run {} changed it, and nothing has put that back",
                standing.run()
            ));
        }
        if state == State::Held && self.is_undoing() && !change.is_empty() {
            notes.push("it is not rolled back until the hold is lifted".into());
        }
        let standing = if keeps_mark { standing } else { Standing::default() };
        let outcome = Outcome {
            health: Some(health.label()),
            change,
            notes,
            is_validated,
            ..Outcome::new(instance.row.clone(), state, reason)
        };
        let is_needed = is_writable || standing.has_mark() || (self.is_undoing() && keeps_mark);
        let detail = is_needed.then(|| Box::new(Detail { instance, standing, is_writable, is_off_limits, lasting }));
        InstancePlan { outcome, detail }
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
        let standing = &proposal.standing;
        let own = standing.failure.clone().filter(|_| !standing.on_trial.is_empty());
        own.or_else(|| crate::health::status::failed_update(self.profile(row), live, &proposal.health, now))
    }

    fn busy(
        &self,
        LiveInstance { row, live, .. }: &LiveInstance,
        proposal: &ProposedChange,
        moment: Moment,
    ) -> Option<Diagnostic> {
        let standing = &proposal.standing;
        // Undoing or correcting a change cannot wait for a controller that chokes on it.
        let is_remedy = self.is_undoing() || (!standing.unhealthy_after.is_empty() && !proposal.change.is_empty());
        let may_interrupt = standing.failure.is_some() && !self.profile(row).platform().freezes_spec();
        match &proposal.health {
            _ if self.is_undoing() && proposal.change.is_empty() => None,
            Health::InProgress(what) if !(is_remedy && may_interrupt) => Some(Diagnostic::new(what)),
            Health::NotObserved(what) if moment == Moment::BeforeApproval && !is_remedy => Some(Diagnostic::new(what)),
            _ if proposal.change.is_empty() && !standing.on_trial.is_empty() => {
                let diagnostic =
                    Diagnostic::new(format!("run {} changed it, and it has not passed yet", standing.run()));
                Some(diagnostic.hint(match self.profile(row).dormancy(live, &standing.paths_on_trial()) {
                    Some(dormant) => format!("it cannot pass while it is {dormant}; --retry-failed drops the trial"),
                    None => "the next run that applies changes waits for it".into(),
                }))
            }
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
