//! Gives the notifier what a run has found, while it goes and at its end.

use super::{Review, Session};
use crate::{
    executor::{Listener, RunEvent},
    model::{Diagnostic, Outcome, ServiceName},
    notify::{Findings, NotificationLog, Notifier},
    rollout::Policy,
    store::{Batch, Clock, Shared, Store},
};

/// Says that a rollout has started or halted as soon as the store knows.
pub(super) struct Notifying<'a, L> {
    pub listener: &'a L,
    pub notifier: &'a Notifier,
    pub outcomes: Vec<&'a Outcome>,
    pub clock: Clock,
}

impl<L: Listener> Listener for Notifying<'_, L> {
    fn emit(&self, event: RunEvent) {
        self.listener.emit(event);
    }

    async fn allows_unverified(&self, service: &ServiceName, reason: &Diagnostic, waiting: usize) -> bool {
        self.listener.allows_unverified(service, reason, waiting).await
    }

    fn record(&self, state: &mut Shared, batch: &mut Batch) {
        self.notifier.record(state, batch, self.clock.now(), |log: &mut NotificationLog, state: &Shared, now| {
            log.follow_rollouts(&state.rollouts, &self.outcomes, now);
        });
    }

    fn recorded(&self) {
        self.notifier.release();
    }
}

/// `is_complete` if the run has got to its end, so that its outcomes say how things stand.
pub async fn announce(review: &mut Review<'_>, notifier: &Notifier, is_complete: bool) {
    let Review { session, scanner, scanned, over_limit, .. } = review;
    let Session { store: Ok(store), selectors, rows, has_all_rows, read_at, policy, .. } = session else { return };
    let outcomes: Vec<_> = scanned.outcomes().collect();
    let shows_troubles = is_complete && *policy == Policy::Forward && scanner.planner.rules.only.is_empty();
    let follow = |log: &mut NotificationLog, state: &Shared, now| {
        log.follow_rollouts(&state.rollouts, &outcomes, now);
        log.follow_start(&selectors.to_string(), None, now);
        if shows_troubles {
            let findings = Findings {
                rollouts: &state.rollouts,
                outcomes: &outcomes,
                over_limit,
                all_rows: has_all_rows.then_some(rows),
                seen_at: *read_at,
            };
            log.follow_leftovers(findings, now);
            log.follow_troubles(findings, now);
        }
    };
    notifier.finish(store, follow).await;
}

/// For a run that has not got as far as a review. `job` is its selectors.
pub async fn announce_failure(notifier: &Notifier, store: &mut Store, job: &str, failure: &Diagnostic) {
    notifier
        .finish(store, |log: &mut NotificationLog, _: &Shared, now| log.follow_start(job, Some(failure), now))
        .await;
}
