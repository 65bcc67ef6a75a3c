//! Writes that change nothing but the rollout mark.

use jiff::Timestamp;

use super::{Rollout, job::Job, write::LOST_TRIES};
use crate::{
    cluster::Error,
    model::{Change, Diagnostic, ROLLOUT_ANNOTATION, State},
    plan::{mark::Mark, patch},
};

impl Rollout<'_> {
    /// Brings the mark of an instance that is neither written nor waited for up to date.
    pub(super) async fn tidy(&self, job: &mut Job) {
        let (planner, detail) = (&self.scanner.planner, job.detail());
        let drops_trial = self.options.drops_trial(planner, detail);
        let mark = match drops_trial {
            true => detail.standing.mark.as_ref().map(Mark::passed),
            false => planner.mark_for(detail, &Change::default(), None, &self.journal.run, Timestamp::now()),
        };
        if drops_trial && job.plan.outcome.state == State::Busy && job.plan.outcome.change.is_empty() {
            job.end(State::InSync, None);
        }
        let mark = mark.as_ref().and_then(Mark::text);
        if !planner.is_undoing() {
            return self.leave_mark(job, mark).await;
        }
        if let Err(why) = self.set_mark(job, mark).await {
            job.end(State::Unknown, why.about("it is not marked, so a later run may apply the change again"));
        }
    }

    pub(super) async fn leave_mark(&self, job: &mut Job, mark: Option<String>) {
        if let Err(why) = self.set_mark(job, mark).await {
            job.plan.outcome.notes.push(format!("its rollout mark is left for the next run: {why}"));
        }
    }

    /// Replaces the mark that the object was last seen with. It leaves another run's mark alone.
    async fn set_mark(&self, job: &mut Job, mark: Option<String>) -> Result<(), Diagnostic> {
        let expected = job.detail().instance.live.annotation(ROLLOUT_ANNOTATION).map(str::to_owned);
        let mut failure = Error::Conflict;
        for _ in 0..LOST_TRIES {
            let live = &job.detail().instance.live;
            let found = live.annotation(ROLLOUT_ANNOTATION);
            if found == mark.as_deref() || found != expected.as_deref() {
                return Ok(());
            }
            self.recheck.row(job.id(), job.released).await?;
            let reply =
                job.api.patch(job.id(), &patch::for_annotation(live, ROLLOUT_ANNOTATION, mark.as_deref())).await;
            let now = match reply {
                Ok(patched) => Ok(patched.object),
                Err(error @ (Error::Conflict | Error::Uncertain(_))) => {
                    failure = error;
                    job.api.get(job.id()).await
                }
                Err(error) => Err(error),
            };
            match now {
                Ok(now) if now.uid == live.uid => job.detail_mut().instance.live = now,
                Ok(_) | Err(Error::NotFound) => return Ok(()),
                Err(error) => {
                    failure = error;
                    break;
                }
            }
        }
        let instance = &job.detail().instance;
        match instance.live.annotation(ROLLOUT_ANNOTATION) == mark.as_deref() {
            true => Ok(()),
            false => Err(failure.redacted(&self.scanner.planner.secrets(instance, &job.plan.outcome.change))),
        }
    }
}
