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
    cluster::Feed,
    model::{HealthLabel, Problem, State, text},
    plan::mark::Mark,
    rollout::schedule::{Fate, Turn},
};

/// An instance that relapses more often than this has failed, however soon it recovers.
const MOST_RELAPSES: usize = 3;

/// An instance with its turn, and the feed that follows it.
pub struct Participant {
    pub job: Job,
    pub turn: Turn,
    pub feed: Feed,
}

impl Rollout<'_> {
    pub(super) async fn take_turn(&self, participant: &mut Participant) -> Fate {
        let Participant { job, turn, .. } = participant;
        if turn.is_resumed {
            return self.resume(participant).await;
        }
        match self.write(job, Some(turn)).await {
            Write::Reranked(candidate) => Fate::Reranked(candidate),
            Write::Stopped if job.finding.outcome.is_written => Fate::Inconclusive,
            Write::Stopped => self.withdrawn(job),
            Write::Done { is_awaited: false } => Fate::Passed,
            Write::Done { is_awaited: true } => {
                let terms = self.terms(participant, self.pace.timeout, Duration::ZERO);
                self.try_out(participant, terms).await
            }
        }
    }

    /// Gives an instance that has passed and is unwell again the time to recover.
    pub(super) async fn retry(&self, participant: &mut Participant) -> Fate {
        participant.job.was_well = true;
        participant.job.mark.iter_mut().for_each(|mark| mark.time = Timestamp::now());
        let mark = participant.job.mark.as_ref().and_then(Mark::text);
        self.leave_mark(&mut participant.job, mark).await;
        participant.job.relapses += 1;
        let is_repeated = participant.job.relapses > MOST_RELAPSES;
        let terms =
            self.terms(participant, if is_repeated { Duration::ZERO } else { self.pace.timeout }, Duration::ZERO);
        self.try_out(participant, terms).await
    }

    /// Takes the mark off, and watches until the run ends. Returns whether the instance has relapsed.
    pub(super) async fn keep_watching(&self, Participant { job, turn, feed }: &mut Participant) -> bool {
        let paths = turn.candidate.paths();
        let mark = job.mark.as_ref().and_then(|mark| mark.passed().text());
        self.leave_mark(job, mark).await;
        let unwell = tokio::select! {
            biased;
            () = self.ending.cancelled() => return false,
            unwell = self.relapse(job, feed, &paths) => unwell,
        };
        job.detail_mut().subject.live = unwell;
        true
    }

    async fn resume(&self, participant: &mut Participant) -> Fate {
        let job = &mut participant.job;
        if job.finding.is_writable() && !matches!(self.write(job, None).await, Write::Done { .. }) {
            return self.withdrawn(job);
        }
        job.mark = job.detail().standing.mark.clone();
        let Some(Mark { time, failed, .. }) = job.mark else { return Fate::Withdrawn(Vec::new()) };
        // The question may have been open for a long time.
        let (known, paths) = (&job.detail().subject, participant.turn.candidate.paths());
        let live = match participant.feed.read().await {
            Ok(live) => match self.voided(&known.row, &known.live, &live, &paths) {
                Some(Verdict::Void(state, why)) => Err((state, Some(why))),
                _ => Ok(live),
            },
            Err(error) => {
                let unread = self.surveyor.unread(known.row.clone(), &error).outcome;
                Err((unread.state, unread.reason))
            }
        };
        let Ok(live) = live.map_err(|(state, why)| job.end(state, why)) else { return self.withdrawn(job) };
        job.detail_mut().subject.live = live;
        let time_left = self.pace.timeout.saturating_sub(text::age(time, Timestamp::now()));
        // One that has failed and come back has to show anew that it stays.
        let soaked = if failed { Duration::ZERO } else { ready_for(&job.detail().subject.live, time) };
        let terms = self.terms(participant, time_left, soaked);
        match self.try_out(participant, terms).await {
            Fate::Failed { .. } | Fate::Inconclusive if self.surveyor.planner.rules.retry_failed => {
                Fate::Withdrawn(Vec::new())
            }
            fate => fate,
        }
    }

    fn withdrawn(&self, job: &Job) -> Fate {
        let (planner, standing) = (&self.surveyor.planner, &job.detail().standing);
        match planner.rules.retry_failed || planner.is_undoing() {
            true => Fate::Withdrawn(Vec::new()),
            false => Fate::Withdrawn([&standing.on_trial[..], &standing.taken_back].concat()),
        }
    }

    fn terms(&self, Participant { job, turn, .. }: &Participant, time_left: Duration, soaked: Duration) -> Terms {
        let profile = self.surveyor.planner.profile(&job.finding.outcome.row);
        Terms {
            paths: turn.candidate.paths(),
            deadline: Instant::now() + time_left,
            soak: self.pace.soak(turn.claims.iter().any(|setting| profile.is_version(&setting.path))),
            soaked,
            is_canary: !turn.claims.is_empty(),
        }
    }

    async fn try_out(&self, Participant { job, turn, feed }: &mut Participant, terms: Terms) -> Fate {
        if terms.is_canary {
            self.tell(Event::Trying { id: job.id(), is_resumed: turn.is_resumed });
        }
        job.was_tried = true;
        match self.observe(job, feed, &terms).await {
            Verdict::Passed(health) => {
                let outcome = &mut job.finding.outcome;
                outcome.health = Some(health);
                if outcome.state == State::Busy && outcome.change.is_empty() {
                    outcome.set(State::InSync, None);
                }
                Fate::Passed
            }
            Verdict::Failed(why) => {
                let secrets = self.surveyor.planner.secrets(&job.detail().subject, &job.finding.outcome.change);
                let run = job.mark.as_ref().map_or(&self.journal.run, |mark| &mark.run);
                let what = if job.relapses > 0 { "failed after it had passed" } else { "did not become ready" };
                let problem = Problem::new(format!("it {what}: {}", secrets.scrub(&why)))
                    .hint(format!("correct the value in the portal, or undo it with:\nreconcile rollback {run}"));
                job.end(State::Failed, problem);
                job.finding.outcome.health = Some(HealthLabel::Failed);
                if let Some(mark) = job.mark.clone() {
                    self.leave_mark(job, mark.into_failed().text()).await;
                }
                Fate::Failed { counts: job.was_well }
            }
            Verdict::Void(state, why) => {
                job.end(state, why);
                job.finding.outcome.health = Some(HealthLabel::NotAwaited);
                Fate::Inconclusive
            }
            Verdict::Interrupted => {
                job.finding.outcome.health = Some(HealthLabel::NotAwaited);
                Fate::Inconclusive
            }
        }
    }
}
