//! Writes one approved change, and nothing but that.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::{Instant, sleep};

use super::{Rollout, job::Job};
use crate::{
    cluster::{Error, Patched},
    model::{Diagnostic, HealthLabel, Object, State, text},
    plan::{Candidate, InstancePlan, Moment, diff, mark::Mark, patch, served, still_applies},
    rollout::{options, schedule::Turn},
    scan::CONFLICT_TRIES,
};

/// How often a write whose answer was lost is looked for and sent again.
pub const LOST_TRIES: usize = 3;
/// Time for such a write to land, or for a blip to pass. It grows with each try.
const LOST_PAUSE: Duration = Duration::from_millis(250);

pub enum Write {
    /// `is_awaited` if the instance now has a trial ahead of it.
    Done {
        is_awaited: bool,
    },
    /// The outcome says why, and whether something was written all the same.
    Stopped,
    Reranked(Candidate),
}

impl Rollout<'_> {
    pub(super) async fn write(&self, job: &mut Job, turn: Option<&Turn>) -> Write {
        let mut lost = Vec::new();
        let result = self.write_or_find(job, turn, &mut lost).await;
        match (result, lost.pop()) {
            // The request may have landed since, or may yet.
            (Write::Stopped | Write::Reranked(_), Some(why)) if !job.plan.outcome.is_written => {
                job.plan.outcome.is_written = true;
                job.plan.outcome.health = None;
                job.end(State::Unknown, why.about("it may have been written").hint("run it again to find out"));
                Write::Stopped
            }
            (result, _) => result,
        }
    }

    async fn write_or_find(&self, job: &mut Job, turn: Option<&Turn>, lost: &mut Vec<Diagnostic>) -> Write {
        // Status and Secrets can change without failing the patch's tests, so those are read anew.
        let mut must_read = turn.is_some() || !job.detail().instance.secrets.is_empty();
        let mut is_awaited = false;
        for _ in 0..CONFLICT_TRIES {
            let seen = match must_read {
                true => Some(job.api.get(job.id()).await),
                false => None,
            };
            if let Some(Ok(live)) = &seen
                && !lost.is_empty()
                && self.has_landed(job, live)
            {
                return self.accept(job, live.clone(), is_awaited).await;
            }
            if lost.len() >= LOST_TRIES || !self.is_still_approved(job, seen).await {
                return Write::Stopped;
            }

            let planner = &self.scanner.planner;
            let candidate = turn.map(|turn| (turn, options::candidate(planner, &job.plan)));
            if let Some((turn, candidate)) = &candidate {
                let is_canary = !turn.claims.is_empty();
                if candidate.proves != turn.candidate.proves || (is_canary && candidate.rank > turn.candidate.rank) {
                    return Write::Reranked(candidate.clone());
                }
                is_awaited = candidate.is_awaited(is_canary);
                job.was_healthy = candidate.is_healthy;
            }
            // The failure of one that was already unhealthy says nothing against values that have passed.
            let on_trial = candidate.as_ref().filter(|_| is_awaited);
            let on_trial = on_trial
                .map(|(turn, candidate)| if candidate.is_healthy { &candidate.proves[..] } else { &turn.claims });
            let change = &job.plan.outcome.change;
            job.mark = planner.mark_for(job.detail(), change, on_trial, &self.journal.run, Timestamp::now());
            if self.options.drops_trial(planner, job.detail()) && !is_awaited {
                job.mark = job.mark.as_ref().map(Mark::passed);
            }
            let instance = &job.detail().instance;
            let patch = patch::for_change(&instance.live, change, job.mark.as_ref().and_then(Mark::text).as_deref());

            match job.api.patch(job.id(), &patch).await {
                Ok(patched) => return self.check_reply(job, patched, is_awaited).await,
                Err(Error::Conflict | Error::NotFound) => {}
                Err(error @ Error::Uncertain(_)) => {
                    lost.push(error.redacted(&planner.secrets(instance, change)));
                    sleep(LOST_PAUSE * 4_u32.pow(lost.len() as u32 - 1).min(8)).await;
                }
                Err(error) => {
                    let (state, why) = self.scanner.blocker(instance, change, &error).into();
                    job.end(state, why);
                    return Write::Stopped;
                }
            }
            must_read = true;
        }
        job.end(State::Busy, Error::Conflict.diagnostic());
        Write::Stopped
    }

    /// Checks the object, if it has been read anew, and then the portal. Where either has changed,
    /// plans again.
    async fn is_still_approved(&self, job: &mut Job, seen: Option<Result<Object, Error>>) -> bool {
        let instance = &mut job.detail_mut().instance;
        let profile = self.scanner.planner.profile(&instance.row);
        let changed = match seen {
            Some(Ok(live))
                if still_applies(&instance.live, &live)
                    && instance.secrets.is_empty()
                    && !crate::health::status::of(profile, &live, &[]).is_in_progress() =>
            {
                instance.live = live;
                None
            }
            other => other,
        };
        // The portal changes its row and the object together, so a new object calls for a new row.
        let is_edited = matches!(&changed, Some(Ok(live)) if !still_applies(&instance.live, live));
        let since = if is_edited { Instant::now() } else { job.released };
        let row = self.recheck.row(job.id(), since).await;
        if let Some((state, why)) = self.reason_to_stop() {
            job.end(state, why);
            return false;
        }
        let Ok(Some(row)) = row else {
            job.end(State::Stale, stale("its row has left the portal"));
            return false;
        };
        let instance = &job.detail().instance;
        let is_row_new = *row != *instance.row;
        let Some(live) = changed.or_else(|| is_row_new.then(|| Ok(instance.live.clone()))) else { return true };
        if live.as_ref().is_ok_and(|live| live.uid != instance.live.uid) {
            job.end(State::Stale, stale("it has been deleted and made again"));
            return false;
        }
        let fresh = self.scanner.plan_instance(&job.api, row, live, Moment::AfterApproval).await;
        self.adopt(job, fresh, is_row_new)
    }

    fn adopt(&self, job: &mut Job, mut fresh: InstancePlan, is_row_new: bool) -> bool {
        let standing = |plan: &InstancePlan| plan.detail.as_ref().and_then(|detail| detail.standing.mark.clone());
        let has_new_mark = standing(&fresh).is_some_and(|mark| !mark.is_empty() && Some(mark) != standing(&job.plan));
        if fresh.is_writable() && fresh.outcome.change == job.plan.outcome.change && !has_new_mark {
            job.plan.detail = fresh.detail;
            return true;
        }
        // Failing to read a mark does not lift it.
        if fresh.detail.is_some() || fresh.outcome.state != State::Unknown {
            job.detail_mut().standing = fresh.detail.take().map(|detail| detail.standing).unwrap_or_default();
        }
        match fresh.outcome.state < State::Stale {
            true => job.end(fresh.outcome.state, fresh.outcome.reason),
            false if is_row_new => job.end(State::Stale, stale("the portal has changed for it")),
            false => job.end(State::Stale, stale("it has changed")),
        }
        false
    }

    fn has_landed(&self, job: &Job, live: &Object) -> bool {
        let before = &job.detail().instance;
        let profile = self.scanner.planner.profile(&before.row);
        live.uid == before.live.uid
            && !still_applies(&before.live, live)
            && diff::is_carried_out(profile, &job.plan.outcome.change, live)
    }

    async fn check_reply(&self, job: &mut Job, Patched { object, warnings }: Patched, is_awaited: bool) -> Write {
        let (before, approved) = (&job.detail().instance.live, &job.plan.outcome.change);
        let profile = self.scanner.planner.profile(&job.plan.outcome.row);
        let kept = served::check_kept(profile, &job.id().kind, approved, &object, &warnings);
        let served = diff::as_served(profile, before, approved, &object);
        if served != *approved {
            let served = self.scanner.planner.concealed(&job.detail().instance, served);
            self.journal.served(job.index, served.clone());
            if kept.is_ok() {
                job.plan.outcome.change = served;
            }
        }
        match kept {
            Ok(()) => self.accept(job, object, is_awaited).await,
            Err(refusal) => {
                (job.plan.outcome.is_written, job.plan.outcome.health) = (true, None);
                job.end(State::Refused, refusal);
                Write::Stopped
            }
        }
    }

    async fn accept(&self, job: &mut Job, live: Object, is_awaited: bool) -> Write {
        let has_conditions = live.conditions().next().is_some();
        let is_unverified = !has_conditions && !self.options.no_wait && job.plan.outcome.change.touches_spec();
        job.plan.outcome.is_written = true;
        job.plan.outcome.health = Some(if is_unverified { HealthLabel::Unverified } else { HealthLabel::NotAwaited });
        match job.detail().lasting.clone() {
            Some((state, why)) => job.end(state, why),
            None => job.end(State::Applied, None),
        }
        if self.options.records_events {
            let paths = text::list(job.plan.outcome.change.sent().map(|field| &field.path));
            let message = format!("Run {} changed {}", self.journal.run, text::shortened(&paths, 900));
            if let Err(error) = job.api.cluster.record_event(job.id(), &live.uid, &message).await {
                job.plan.outcome.notes.push(format!("no Event was recorded: {}", error.diagnostic()));
            }
        }
        job.detail_mut().instance.live = live;
        Write::Done { is_awaited }
    }
}

fn stale(what: &str) -> Diagnostic {
    Diagnostic::new(format!("{what} since the diff, so it was not written")).hint("run it again for a new diff")
}
