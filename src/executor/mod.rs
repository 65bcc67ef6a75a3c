//! Writes the approved changes: canaries first, then waves, service by service.

mod conduct;
mod gate;
mod job;
mod marking;
mod observe;
mod turn;
mod write;

use gate::Gate;
use job::Job;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::{
    cluster::Watches,
    model::{Change, InstanceId, Outcome, Problem, State},
    plan::Finding,
    portal::Portal,
    rollout::Pace,
    scan::Surveyor,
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
    /// An instance that had passed is unwell, and will be `Done` once more.
    Relapsed(&'a InstanceId),
    Done(&'a Outcome),
}

/// Everything that a rollout works with.
pub struct Setup<'a> {
    pub surveyor: &'a Surveyor,
    pub pace: &'a Pace,
    /// It holds the locks.
    pub portal: Portal,
    pub state: &'a StateDir,
    pub header: Header,
    pub interrupt: &'a CancellationToken,
    pub listener: &'a dyn Fn(Event),
}

pub struct Finished {
    pub findings: Vec<Finding>,
    /// What stopped the run as a whole.
    pub trouble: Option<Problem>,
}

struct Rollout<'a> {
    surveyor: &'a Surveyor,
    pace: &'a Pace,
    gate: Gate,
    journal: Journal<'a>,
    watches: Watches,
    /// Start nothing new, and stop waiting.
    stop: CancellationToken,
    /// Nothing is left but to watch the instances that have passed.
    ending: CancellationToken,
    listener: &'a dyn Fn(Event),
}

/// Every finding must have a duty. An error means that nothing was written.
pub async fn run(setup: Setup<'_>, findings: Vec<Finding>) -> Result<Finished, Problem> {
    let Setup { surveyor, pace, portal, state, header, interrupt, listener } = setup;
    let mut jobs = Vec::with_capacity(findings.len());
    for (index, finding) in findings.into_iter().enumerate() {
        let api = surveyor.api(&finding.outcome.row.id).await?;
        jobs.push(Job {
            index,
            finding,
            api,
            mark: None,
            released: Instant::now(),
            was_well: false,
            was_tried: false,
            relapses: 0,
        });
    }
    let gate = Gate::new(portal, jobs.iter().map(Job::id));
    let journal = Journal::begin(state, header, jobs.iter().map(approved))?;
    let stop = interrupt.child_token();
    let rollout = Rollout {
        surveyor,
        pace,
        gate,
        journal,
        watches: Watches::default(),
        ending: stop.child_token(),
        stop,
        listener,
    };

    let findings = rollout.conduct(jobs).await.into_iter().map(|job| job.finding).collect();
    let trouble = rollout.gate.closed().cloned();
    Ok(Finished { findings, trouble: rollout.journal.finish().err().or(trouble) })
}

fn approved(job: &Job) -> Approved {
    let Outcome { row, change, .. } = &job.finding.outcome;
    Approved {
        instance: row.id.clone(),
        service: row.service().to_owned(),
        uid: job.detail().subject.live.uid.clone(),
        change: if job.finding.is_writable() { change.clone() } else { Change::default() },
    }
}

impl Rollout<'_> {
    fn tell(&self, event: Event) {
        (self.listener)(event);
    }

    /// The state and reason of an instance that can no longer be written.
    fn reason_to_stop(&self) -> Option<(State, Problem)> {
        let reason = match (self.gate.closed(), self.journal.failure()) {
            (Some(problem), _) => (State::Unknown, problem.clone()),
            (_, Some(problem)) => (State::Drifted, problem.clone()),
            _ if self.stop.is_cancelled() => {
                (State::Drifted, Problem::new("the run was interrupted before it").hint("run it again to resume"))
            }
            _ => return None,
        };
        self.stop.cancel();
        Some(reason)
    }

    fn record(&self, job: &Job) {
        self.journal.ended(job.index, Ending::of(&job.finding.outcome));
        self.tell(Event::Done(&job.finding.outcome));
    }
}
