//! Does what the scheduler says, and tells it what happened.
//!
//! Three parts run side by side. The `writer` sends writes, and the `monitor` looks at what was written.
//! The `coordinator` alone uses the state store. In each transaction it hands their news to the `ledger`,
//! which asks the services' drivers what is next, so that each write is recorded before it is sent.

mod annotations;
mod announcer;
mod approvals;
mod attempts;
mod context;
mod coordinator;
mod journal;
mod ledger;
mod monitor;
mod orders;
mod outcome;
mod recheck;
mod service;
mod services;
mod write;
mod writer;

use std::{collections::HashMap, sync::Arc};

use context::RunContext;
use coordinator::Coordinator;
use monitor::Monitor;
pub use outcome::{Facts, outcome};
use recheck::PortalRecheck;
pub use service::{ServiceWork, Undoing};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use writer::{Permit, Writer};

use crate::{
    config::Config,
    model::{Diagnostic, InstanceId, Outcome, Row, ServiceName},
    plan::InstancePlan,
    portal::Portal,
    rollout::Look,
    scan::Scanner,
    store::{Batch, RunHeader, Shared, Store},
};

/// What a run has to tell while it goes.
pub enum RunEvent<'a> {
    /// So many instances are going to be written or waited for.
    Began {
        instances: usize,
    },
    Wave {
        service: &'a ServiceName,
        size: usize,
    },
    /// An instance has its new values, and everything else waits for it.
    Awaiting {
        id: &'a InstanceId,
        by: WhichRun,
    },
    /// What a canary's signals say, or how long its soak goes on.
    Canary {
        id: &'a InstanceId,
        doing: &'a str,
    },
    /// How many instances are written and have no verdict yet.
    InFlight(usize),
    /// An instance that had passed is unhealthy, and will be `Done` once more.
    Relapsed(&'a InstanceId),
    Done(&'a Outcome),
}

/// Who wrote an instance that is waited for.
#[derive(Clone, Copy, PartialEq)]
pub enum WhichRun {
    This,
    Earlier,
    /// A run that is still at work, and watches it.
    Other,
}

pub trait Listener {
    fn emit(&self, event: RunEvent);

    /// Whether to go on although this service's canary is unverified.
    async fn allows_unverified(&self, service: &ServiceName, reason: &Diagnostic, waiting: usize) -> bool;

    /// Lets it add to the transaction of each step.
    fn record(&self, _: &mut Shared, _: &mut Batch) {}

    /// That transaction has been committed.
    fn recorded(&self) {}
}

/// Everything that the executor works with.
pub struct Setup<'a> {
    pub scanner: &'a Scanner,
    pub config: &'a Config,
    /// It holds the locks.
    pub portal: Portal,
    pub store: &'a mut Store,
    pub header: RunHeader,
    /// Every row of the portal, and every plan of the run, each in the order of their ids.
    pub rows: &'a [Arc<Row>],
    pub plans: &'a [InstancePlan],
    /// A question has been open since the scan.
    pub has_waited: bool,
    pub interrupt: &'a CancellationToken,
}

pub struct Executed {
    /// For each instance that has a part in a rollout.
    pub outcomes: HashMap<InstanceId, Outcome>,
    /// Whether the journal has the run.
    pub is_recorded: bool,
    /// What stopped the run as a whole.
    pub trouble: Option<Diagnostic>,
}

/// What the coordinator is told.
enum Message {
    Written(InstanceId, Box<write::WriteResult>),
    Annotated(InstanceId, Box<annotations::AnnotateResult>),
    Looks(Vec<Look>),
}

impl Message {
    fn is_write_result(&self) -> bool {
        matches!(self, Self::Written(..))
    }
}

/// An error means that nothing was written.
pub async fn run(setup: Setup<'_>, work: Vec<ServiceWork>, listener: &impl Listener) -> Result<Executed, Diagnostic> {
    let Setup { scanner, config, portal, store, header, rows, plans, has_waited, interrupt } = setup;
    let concerned = plans.iter().filter(|plan| plan.is_writable()).map(InstancePlan::id);
    let recheck = PortalRecheck::new(portal, concerned);
    let (inbox, messages) = mpsc::unbounded_channel();
    let (permit, clock) = (Permit::new(interrupt.child_token()), store.clock());
    let context = RunContext { scanner, config, plans, permit: &permit, recheck: &recheck, header: &header, clock };

    let writer = Writer::new(context, inbox.clone());
    let monitor = Monitor::new(context, rows, inbox);
    let coordinator = Coordinator::new(context, &writer, &monitor, listener, messages);
    tokio::select! {
        biased;
        executed = coordinator.run(store, work, has_waited) => executed,
        never = writer.run() => match never {},
        never = monitor.run() => match never {},
    }
}
