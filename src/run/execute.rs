//! Hands a reviewed run to the executor.

use tokio_util::sync::CancellationToken;

use super::{Review, announce::Notifying, approvals, config_rules};
use crate::{
    executor::{self, Listener, Setup},
    model::{Diagnostic, RunId},
    notify::Notifier,
    rollout::Policy,
    store::{RunHeader, RunKind},
};

/// How a run went, as far as the instances' outcomes do not say.
#[derive(Default)]
pub struct Finished {
    /// Its id, if the journal has it.
    pub run: Option<RunId>,
    /// What stopped it as a whole.
    pub trouble: Option<Diagnostic>,
}

/// An error means that nothing was written. `undoes` is the first run that a rollback undoes.
pub async fn execute(
    review: &mut Review<'_>,
    undoes: Option<RunId>,
    has_waited: bool,
    interrupt: &CancellationToken,
    listener: &impl Listener,
    notifier: Option<&Notifier>,
) -> Result<Finished, Diagnostic> {
    tidy_store(review).await?;
    if !review.has_work() {
        return Ok(Finished::default());
    }
    let session = &mut review.session;
    let command = if undoes.is_some() { RunKind::Rollback } else { RunKind::Apply };
    let dismissed = review.services.iter().flat_map(|service| service.dismissals.clone()).collect();
    let header = RunHeader { undoes, dismissed, ..session.header(command, review.request.who.clone()) };
    let work = review.services.iter().filter(|service| service.has_work).map(|service| service.work.clone()).collect();
    let setup = Setup {
        scanner: &review.scanner,
        config: session.config,
        portal: session.portal.hand_over(),
        store: session.store.as_mut().map_err(|failure| failure.clone())?,
        header,
        rows: &session.rows,
        plans: &review.scanned.plans,
        has_waited,
        interrupt,
    };
    let executed = match notifier {
        None => Box::pin(executor::run(setup, work, listener)).await?,
        Some(notifier) => {
            let outcomes = review.scanned.plans.iter().map(|plan| &plan.outcome).collect();
            let announcer = Notifying { listener, notifier, outcomes, clock: session.clock };
            notifier.alongside(Box::pin(executor::run(setup, work, &announcer))).await?
        }
    };
    review.scanned.outcomes.extend(executed.outcomes);
    for service in &mut review.services {
        if let Some(stored) = review.session.shared().rollouts.get(&service.work.name).filter(|_| service.has_work) {
            service.rollout = stored.clone();
        }
    }
    Ok(Finished { run: executed.is_recorded.then(|| review.session.run.clone()), trouble: executed.trouble })
}

/// Drops the approvals that have lapsed, and notes which rules of the config file match.
async fn tidy_store(review: &mut Review<'_>) -> Result<(), Diagnostic> {
    let lapsed = match review.session.policy {
        Policy::Forward => approvals::lapsed(&review.session, &review.scanner.planner, &review.scanned),
        Policy::Rollback => Vec::new(),
    };
    let matched = review.request.checked.memo.take();
    if lapsed.is_empty() && matched.is_none() {
        return Ok(());
    }
    let tidied = review.session.store_mut()?.update(|shared, batch| {
        for id in &lapsed {
            shared.approvals.remove(id);
            batch.withdraw_approval(id);
        }
        if let Some(matched) = &matched {
            batch.memo(config_rules::MEMO, Some(matched));
        }
    });
    tidied.await
}
