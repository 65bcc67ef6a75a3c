//! Sends what the coordinator hands over, within each control plane's limit on requests.

use std::{
    cell::{Cell, RefCell},
    collections::{HashMap, HashSet, VecDeque},
    convert::Infallible,
    sync::Arc,
    time::Duration,
};

use futures::{StreamExt, stream::FuturesUnordered};
use tokio::{
    sync::{Notify, mpsc},
    time::{Instant, sleep},
};
use tokio_util::sync::CancellationToken;

use super::{
    Message, RunContext,
    annotations::{self, AnnotateJob},
    write::{Sender, WriteJob},
};
use crate::model::InstanceId;

/// No write is sent on older news from the store. So a hold stops a run within two seconds, and a
/// run that has been frozen does not act on a decision that others have since overruled.
pub const FRESH: Duration = Duration::from_millis(1500);

/// Whether a write that has been decided on may still be sent.
pub struct Permit {
    /// Send nothing more.
    pub stop: CancellationToken,
    pub synced_at: Cell<Instant>,
    pub revoked: RefCell<HashSet<InstanceId>>,
}

impl Permit {
    pub fn new(stop: CancellationToken) -> Self {
        Self { stop, synced_at: Cell::new(Instant::now()), revoked: RefCell::default() }
    }

    pub async fn allows(&self, id: &InstanceId) -> bool {
        while self.synced_at.get().elapsed() > FRESH && !self.stop.is_cancelled() {
            sleep(Duration::from_millis(20)).await;
        }
        !self.stop.is_cancelled() && !self.revoked.borrow().contains(id)
    }
}

pub enum Job {
    Write(Box<WriteJob>),
    Annotate(Box<AnnotateJob>),
}

impl Job {
    fn id(&self) -> &InstanceId {
        match self {
            Self::Write(job) => job.plan.id(),
            Self::Annotate(job) => &job.id,
        }
    }
}

#[derive(Default)]
struct Queue {
    waiting: VecDeque<Job>,
    under_way: usize,
}

pub struct Writer<'a> {
    write: Sender<'a>,
    /// By control plane.
    queues: RefCell<HashMap<Arc<str>, Queue>>,
    wake: Notify,
    inbox: mpsc::UnboundedSender<Message>,
}

impl<'a> Writer<'a> {
    pub fn new(context: RunContext<'a>, inbox: mpsc::UnboundedSender<Message>) -> Self {
        let RunContext { scanner, recheck, permit, header, clock, .. } = context;
        let write = Sender { scanner, recheck, permit, run: &header.id, clock };
        Self { write, queues: RefCell::default(), wake: Notify::new(), inbox }
    }

    pub fn submit(&self, job: Job) {
        self.queues.borrow_mut().entry(job.id().control_plane.clone()).or_default().waiting.push_back(job);
        self.wake.notify_one();
    }

    pub fn is_idle(&self) -> bool {
        self.queues.borrow().values().all(|queue| queue.waiting.is_empty() && queue.under_way == 0)
    }

    pub async fn run(&self) -> Infallible {
        let mut under_way = FuturesUnordered::new();
        let limit = self.write.scanner.control_planes.limits().concurrency;
        loop {
            for Queue { waiting, under_way: count } in self.queues.borrow_mut().values_mut() {
                let starting = waiting.len().min(limit - *count);
                *count += starting;
                under_way.extend(waiting.drain(..starting).map(|job| self.carry_out(job)));
            }
            tokio::select! {
                Some(()) = under_way.next() => {}
                () = self.wake.notified() => {}
            }
        }
    }

    async fn carry_out(&self, job: Job) {
        let id = job.id().clone();
        let message = match job {
            Job::Write(job) => Message::Written(id.clone(), self.write.run(*job).await.into()),
            Job::Annotate(job) => {
                Message::Annotated(id.clone(), annotations::send(self.write.scanner, *job).await.into())
            }
        };
        self.queues.borrow_mut().entry(id.control_plane).and_modify(|queue| queue.under_way -= 1);
        let _ = self.inbox.send(message);
    }
}
