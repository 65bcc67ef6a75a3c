//! Watches a written instance until it has passed or failed.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::{Instant, sleep, sleep_until};

use super::{Event, Rollout, job::Job};
use crate::{
    cluster::{Error, Subscription},
    model::{Diagnostic, FieldPath, Health, HealthLabel, Object, Row, State, text},
    profile::compare::same,
};

pub struct Terms {
    /// The paths whose values are on trial.
    pub paths: Vec<FieldPath>,
    /// When it must be ready. A soak that has begun by then may run on.
    pub deadline: Instant,
    pub soak: Duration,
    /// How much of the soak it already has behind it, if it is ready now.
    pub soaked: Duration,
    pub is_canary: bool,
}

pub enum Verdict {
    Passed(HealthLabel),
    /// The text is foreign and not yet redacted.
    Failed(String),
    /// Its health no longer says anything about the change.
    Void(State, Diagnostic),
    Interrupted,
}

/// A stretch of readiness. The condition's own time gives away a dip that nobody saw.
struct Stretch {
    ends: Instant,
    ready_since: Option<Timestamp>,
}

fn ready_since(live: &Object) -> Option<Timestamp> {
    live.condition("Ready")?.changed_at()
}

/// How long an instance has been ready since `written`, by the clocks of others.
pub fn ready_for(live: &Object, written: Timestamp) -> Duration {
    text::age(ready_since(live).unwrap_or(written).max(written), Timestamp::now())
}

impl Rollout<'_> {
    /// Leaves the last observation in the job.
    pub(super) async fn observe(&self, job: &mut Job, subscription: &mut Subscription, terms: &Terms) -> Verdict {
        let row = job.plan.outcome.row.clone();
        let profile = self.scanner.planner.profile(&row);
        let secrets =
            terms.is_canary.then(|| self.scanner.planner.secrets(&job.detail().instance, &job.plan.outcome.change));
        let live = &mut job.detail_mut().instance.live;
        let written = live.clone();
        let mut stretch: Option<Stretch> = None;
        let (mut is_first, mut read_at) = (true, None);
        loop {
            if let Some(verdict) = self.voided(&row, &written, live, &terms.paths) {
                return verdict;
            }
            let health = crate::health::status::of(profile, live, &terms.paths);
            let now = Instant::now();
            let due = match (&health, &stretch) {
                (Health::Healthy { confirmed: true }, _) => return Verdict::Passed(HealthLabel::Ready),
                (Health::Failed(why), _) => return Verdict::Failed(why.clone()),
                (health, Some(known)) if health.is_healthy() && known.ready_since == ready_since(live) => known.ends,
                (health, Some(_)) if health.is_healthy() && now > terms.deadline => {
                    return Verdict::Failed("it does not stay ready".into());
                }
                (health, _) if health.is_healthy() => {
                    let ends = now + terms.soak.saturating_sub(if is_first { terms.soaked } else { Duration::ZERO });
                    stretch.insert(Stretch { ends, ready_since: ready_since(live) }).ends
                }
                (health, Some(_)) if now > terms.deadline => return Verdict::Failed(health.describe().into()),
                _ => {
                    stretch = None;
                    terms.deadline
                }
            };
            if read_at.is_some_and(|read_at| read_at >= due) {
                return match health.is_healthy() {
                    true => Verdict::Passed(health.label()),
                    false => Verdict::Failed(health.describe().into()),
                };
            }

            if let Some(secrets) = &secrets {
                let soaking = || format!("ready, and must stay so for {}", text::duration(terms.soak));
                let doing = if health.is_healthy() { soaking() } else { secrets.redact(health.describe()) };
                self.emit(Event::Canary { id: &row.id, doing: &doing });
            }

            is_first = false;
            *live = loop {
                let observation;
                (observation, read_at) = tokio::select! {
                    biased;
                    () = self.stop.cancelled() => return Verdict::Interrupted,
                    () = sleep_until(due) => {
                        let asked = Instant::now();
                        (subscription.read().await, Some(asked))
                    }
                    observation = subscription.next(true) => (observation, None),
                };
                match observation {
                    // A watch can lag behind a read, and behind the write itself.
                    Ok(seen) if seen.uid == live.uid && seen.generation < live.generation => {}
                    Ok(seen) => break seen,
                    Err(Error::NotFound) => {
                        return Verdict::Void(State::Missing, Diagnostic::new("it was deleted before it had passed"));
                    }
                    Err(error) if subscription.is_hopeless(&error) || Instant::now() > terms.deadline.max(due) => {
                        let why = error.diagnostic().about("it has the new values, but its health cannot be read");
                        return Verdict::Void(State::Unknown, why);
                    }
                    Err(_) => sleep(Duration::from_millis(500)).await,
                }
            };
        }
    }

    pub(super) fn voided(&self, row: &Row, written: &Object, live: &Object, paths: &[FieldPath]) -> Option<Verdict> {
        let planner = &self.scanner.planner;
        let profile = planner.profile(row);
        let void =
            |state, what: &str| Some(Verdict::Void(state, Diagnostic::new(format!("{what} before it had passed"))));
        if let Some(hold) = planner.hold(row, live) {
            return Some(Verdict::Void(State::Held, hold));
        }
        if live.uid != written.uid {
            return void(State::Stale, "it was deleted and made again");
        }
        if live.deleted_at.is_some() {
            return void(State::Deleting, "its deletion began");
        }
        if let Some(path) = paths.iter().find(|path| !same(profile, path, written.get(path), live.get(path))) {
            return void(State::Stale, &format!("someone changed {path}"));
        }
        void(State::Busy, &format!("it was {}", profile.dormancy(live, paths)?))
    }

    /// Returns when an instance that has passed with these values is unhealthy; never if it stays well.
    pub(super) async fn relapse(&self, job: &Job, subscription: &mut Subscription, paths: &[FieldPath]) -> Object {
        let passed = &job.detail().instance;
        let profile = self.scanner.planner.profile(&passed.row);
        let is_relapse = |live: &Object| {
            matches!(crate::health::status::of(profile, live, &[]), Health::Unhealthy(_) | Health::Failed(_))
                && self.voided(&passed.row, &passed.live, live, paths).is_none()
        };
        loop {
            // The event may be from before it passed.
            if subscription.next(false).await.is_ok_and(|seen| is_relapse(&seen))
                && let Ok(live) = subscription.read().await
                && is_relapse(&live)
            {
                return live;
            }
        }
    }
}
