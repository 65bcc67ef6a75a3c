//! Writes the approved changes: canaries first, then waves, service by service.

mod conduct;
mod job;
mod marking;
mod observe;
mod recheck;
mod turn;
mod write;

use job::Job;
use recheck::PortalRecheck;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::{
    cluster::Watches,
    model::{Change, Diagnostic, InstanceId, Outcome, State},
    plan::InstancePlan,
    portal::Portal,
    rollout::RolloutOptions,
    scan::Scanner,
    store::{Approved, Ending, Header, Journal, StateDir},
};

/// What a rollout has to tell while it runs.
pub enum Event<'a> {
    Wave {
        service: &'a str,
        size: usize,
    },
    /// A canary has the new values, and is being waited for.
    Trying {
        id: &'a InstanceId,
        is_resumed: bool,
    },
    /// What a canary's status says, or how long its soak goes on.
    Canary {
        id: &'a InstanceId,
        doing: &'a str,
    },
    /// How many instances are written and not yet settled.
    Unsettled(usize),
    /// An instance that had passed is unhealthy, and will be `Done` once more.
    Relapsed(&'a InstanceId),
    Done(&'a Outcome),
}

/// Everything that a rollout works with.
pub struct Setup<'a> {
    pub scanner: &'a Scanner,
    pub options: &'a RolloutOptions,
    /// It holds the locks.
    pub portal: Portal,
    pub state: &'a StateDir,
    pub header: Header,
    pub interrupt: &'a CancellationToken,
    pub listener: &'a dyn Fn(Event),
}

pub struct Finished {
    pub plans: Vec<InstancePlan>,
    /// What stopped the run as a whole.
    pub trouble: Option<Diagnostic>,
}

struct Rollout<'a> {
    scanner: &'a Scanner,
    options: &'a RolloutOptions,
    recheck: PortalRecheck,
    journal: Journal<'a>,
    watches: Watches,
    /// Start nothing new, and stop waiting.
    stop: CancellationToken,
    /// Nothing is left but to watch the instances that have passed.
    ending: CancellationToken,
    listener: &'a dyn Fn(Event),
}

/// Every finding must have a duty. An error means that nothing was written.
pub async fn run(setup: Setup<'_>, plans: Vec<InstancePlan>) -> Result<Finished, Diagnostic> {
    let Setup { scanner, options, portal, state, header, interrupt, listener } = setup;
    let mut jobs = Vec::with_capacity(plans.len());
    for (index, plan) in plans.into_iter().enumerate() {
        let api = scanner.api(&plan.outcome.row.id).await?;
        jobs.push(Job {
            index,
            plan,
            api,
            mark: None,
            released: Instant::now(),
            was_healthy: false,
            was_tried: false,
            relapses: 0,
        });
    }
    let recheck = PortalRecheck::new(portal, jobs.iter().map(Job::id));
    let journal = Journal::begin(state, header, jobs.iter().map(approved))?;
    let stop = interrupt.child_token();
    let rollout = Rollout {
        scanner,
        options,
        recheck,
        journal,
        watches: Watches::default(),
        ending: stop.child_token(),
        stop,
        listener,
    };

    let plans = rollout.conduct(jobs).await.into_iter().map(|job| job.plan).collect();
    let trouble = rollout.recheck.closed().cloned();
    Ok(Finished { plans, trouble: rollout.journal.finish().err().or(trouble) })
}

fn approved(job: &Job) -> Approved {
    let Outcome { row, change, .. } = &job.plan.outcome;
    Approved {
        instance: row.id.clone(),
        service: row.service().to_owned(),
        uid: job.detail().instance.live.uid.clone(),
        change: if job.plan.is_writable() { change.clone() } else { Change::default() },
    }
}

impl Rollout<'_> {
    fn emit(&self, event: Event) {
        (self.listener)(event);
    }

    /// The state and reason of an instance that can no longer be written.
    fn reason_to_stop(&self) -> Option<(State, Diagnostic)> {
        let reason = match (self.recheck.closed(), self.journal.failure()) {
            (Some(diagnostic), _) => (State::Unknown, diagnostic.clone()),
            (_, Some(diagnostic)) => (State::Drifted, diagnostic.clone()),
            _ if self.stop.is_cancelled() => {
                (State::Drifted, Diagnostic::new("the run was interrupted before it").hint("run it again to resume"))
            }
            _ => return None,
        };
        self.stop.cancel();
        Some(reason)
    }

    fn record(&self, job: &Job) {
        self.journal.ended(job.index, Ending::of(&job.plan.outcome));
        self.emit(Event::Done(&job.plan.outcome));
    }
}
