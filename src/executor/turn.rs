//! What happens to an instance in a wave: the write, the trial, and the watch that follows.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use super::{
    Event, Rollout,
    job::Job,
    observe::{Terms, Verdict, ready_for},
    write::Write,
};
use crate::{
    cluster::Subscription,
    model::{Diagnostic, HealthLabel, State, text},
    plan::mark::Mark,
    rollout::schedule::{StepResult, Turn},
};

/// An instance that relapses more often than this has failed, however soon it recovers.
const MOST_RELAPSES: usize = 3;

/// An instance with its turn, and the subscription that follows it.
pub struct Participant {
    pub job: Job,
    pub turn: Turn,
    pub subscription: Subscription,
}

impl Rollout<'_> {
    pub(super) async fn take_turn(&self, participant: &mut Participant) -> StepResult {
        let Participant { job, turn, .. } = participant;
        if turn.is_resumed {
            return self.resume(participant).await;
        }
        match self.write(job, Some(turn)).await {
            Write::Reranked(candidate) => StepResult::Reranked(candidate),
            Write::Stopped if job.plan.outcome.is_written => StepResult::Inconclusive,
            Write::Stopped => self.withdrawn(job),
            Write::Done { is_awaited: false } => StepResult::Passed,
            Write::Done { is_awaited: true } => {
                let terms = self.terms(participant, self.options.timeout, Duration::ZERO);
                self.try_out(participant, terms).await
            }
        }
    }

    /// Gives an instance that has passed and is unhealthy again the time to recover.
    pub(super) async fn retry(&self, participant: &mut Participant) -> StepResult {
        participant.job.was_healthy = true;
        participant.job.mark.iter_mut().for_each(|mark| mark.time = Timestamp::now());
        let mark = participant.job.mark.as_ref().and_then(Mark::text);
        self.leave_mark(&mut participant.job, mark).await;
        participant.job.relapses += 1;
        let is_repeated = participant.job.relapses > MOST_RELAPSES;
        let terms =
            self.terms(participant, if is_repeated { Duration::ZERO } else { self.options.timeout }, Duration::ZERO);
        self.try_out(participant, terms).await
    }

    /// Takes the mark off, and watches until the run ends. Returns whether the instance has relapsed.
    pub(super) async fn keep_watching(&self, Participant { job, turn, subscription }: &mut Participant) -> bool {
        let paths = turn.candidate.paths();
        let mark = job.mark.as_ref().and_then(|mark| mark.passed().text());
        self.leave_mark(job, mark).await;
        let unhealthy = tokio::select! {
            biased;
            () = self.ending.cancelled() => return false,
            unhealthy = self.relapse(job, subscription, &paths) => unhealthy,
        };
        job.detail_mut().instance.live = unhealthy;
        true
    }

    async fn resume(&self, participant: &mut Participant) -> StepResult {
        let job = &mut participant.job;
        if job.plan.is_writable() && !matches!(self.write(job, None).await, Write::Done { .. }) {
            return self.withdrawn(job);
        }
        job.mark = job.detail().standing.mark.clone();
        let Some(Mark { time, failed, .. }) = job.mark else { return StepResult::Withdrawn(Vec::new()) };
        // The question may have been open for a long time.
        let (known, paths) = (&job.detail().instance, participant.turn.candidate.paths());
        let live = match participant.subscription.read().await {
            Ok(live) => match self.voided(&known.row, &known.live, &live, &paths) {
                Some(Verdict::Void(state, why)) => Err((state, Some(why))),
                _ => Ok(live),
            },
            Err(error) => {
                let unread = self.scanner.unread(known.row.clone(), &error).outcome;
                Err((unread.state, unread.reason))
            }
        };
        let Ok(live) = live.map_err(|(state, why)| job.end(state, why)) else { return self.withdrawn(job) };
        job.detail_mut().instance.live = live;
        let time_left = self.options.timeout.saturating_sub(text::age(time, Timestamp::now()));
        // One that has failed and come back has to show anew that it stays.
        let soaked = if failed { Duration::ZERO } else { ready_for(&job.detail().instance.live, time) };
        let terms = self.terms(participant, time_left, soaked);
        match self.try_out(participant, terms).await {
            StepResult::Failed { .. } | StepResult::Inconclusive if self.scanner.planner.rules.retry_failed => {
                StepResult::Withdrawn(Vec::new())
            }
            result => result,
        }
    }

    fn withdrawn(&self, job: &Job) -> StepResult {
        let (planner, standing) = (&self.scanner.planner, &job.detail().standing);
        match planner.rules.retry_failed || planner.is_undoing() {
            true => StepResult::Withdrawn(Vec::new()),
            false => StepResult::Withdrawn([&standing.on_trial[..], &standing.taken_back].concat()),
        }
    }

    fn terms(&self, Participant { job, turn, .. }: &Participant, time_left: Duration, soaked: Duration) -> Terms {
        let profile = self.scanner.planner.profile(&job.plan.outcome.row);
        Terms {
            paths: turn.candidate.paths(),
            deadline: Instant::now() + time_left,
            soak: self.options.soak(turn.claims.iter().any(|setting| profile.is_version(&setting.path))),
            soaked,
            is_canary: !turn.claims.is_empty(),
        }
    }

    async fn try_out(&self, Participant { job, turn, subscription }: &mut Participant, terms: Terms) -> StepResult {
        if terms.is_canary {
            self.emit(Event::Trying { id: job.id(), is_resumed: turn.is_resumed });
        }
        job.was_tried = true;
        match self.observe(job, subscription, &terms).await {
            Verdict::Passed(health) => {
                let outcome = &mut job.plan.outcome;
                outcome.health = Some(health);
                if outcome.state == State::Busy && outcome.change.is_empty() {
                    outcome.set(State::InSync, None);
                }
                StepResult::Passed
            }
            Verdict::Failed(why) => {
                let secrets = self.scanner.planner.secrets(&job.detail().instance, &job.plan.outcome.change);
                let run = job.mark.as_ref().map_or(&self.journal.run, |mark| &mark.run);
                let what = if job.relapses > 0 { "failed after it had passed" } else { "did not become ready" };
                let diagnostic = Diagnostic::new(format!("it {what}: {}", secrets.redact(&why)))
                    .hint(format!("correct the value in the portal, or undo it with:\nreconcile rollback {run}"));
                job.end(State::Failed, diagnostic);
                job.plan.outcome.health = Some(HealthLabel::Failed);
                if let Some(mark) = job.mark.clone() {
                    self.leave_mark(job, mark.into_failed().text()).await;
                }
                StepResult::Failed { counts: job.was_healthy }
            }
            Verdict::Void(state, why) => {
                job.end(state, why);
                job.plan.outcome.health = Some(HealthLabel::NotAwaited);
                StepResult::Inconclusive
            }
            Verdict::Interrupted => {
                job.plan.outcome.health = Some(HealthLabel::NotAwaited);
                StepResult::Inconclusive
            }
        }
    }
}
