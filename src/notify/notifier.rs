//! Keeps the log in the store, and delivers what this run has claimed from it.

use std::{
    cell::{OnceCell, RefCell},
    time::Duration,
};

use jiff::Timestamp;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::{NotificationLog, Webhook};
use crate::{
    model::Diagnostic,
    store::{Batch, Shared, Store},
};

const MEMO: &str = "notifications";

pub struct Notifier {
    webhook: Webhook,
    timeout: Duration,
    /// Messages that were claimed in a transaction which has not been committed yet.
    claimed: RefCell<Vec<(u64, String)>>,
    due: RefCell<Vec<(u64, String)>>,
    has_due: Notify,
    /// Whether each message was delivered, until the log knows.
    results: RefCell<Vec<(u64, bool)>>,
    /// After one failure, the run tries no more.
    failure: OnceCell<Diagnostic>,
}

impl Notifier {
    pub fn new(webhook: Webhook, timeout: Duration) -> Self {
        let (claimed, due, has_due, results, failure) = Default::default();
        Self { webhook, timeout, claimed, due, has_due, results, failure }
    }

    pub fn failure(&self) -> Option<&Diagnostic> {
        self.failure.get()
    }

    /// Inside a transaction: lets `follow` add to the log, and claims what is to be delivered.
    pub(crate) fn record(&self, shared: &mut Shared, batch: &mut Batch, now: Timestamp, follow: impl Follow) {
        edit(shared, batch, |log, shared| {
            self.settle(log);
            follow(log, shared, now);
            self.claimed.replace(if self.failure().is_none() { log.claim(now) } else { Vec::new() });
        });
    }

    /// That transaction has been committed.
    pub(crate) fn release(&self) {
        let claimed = self.claimed.take();
        if !claimed.is_empty() {
            self.due.borrow_mut().extend(claimed);
            self.has_due.notify_one();
        }
    }

    /// Delivers messages while `work` goes on, which never waits for them.
    pub(crate) async fn alongside<T>(&self, work: impl Future<Output = T>) -> T {
        let done = CancellationToken::new();
        let work = async {
            let _guard = done.clone().drop_guard();
            work.await
        };
        let deliveries = async {
            while done.run_until_cancelled(self.has_due.notified()).await.is_some() {
                self.deliver().await;
            }
        };
        tokio::join!(work, deliveries).0
    }

    /// The last step of a run. With nothing to note and nothing to say, the store is not written.
    pub(crate) async fn finish(&self, store: &mut Store, follow: impl Follow) {
        self.deliver().await;
        let clock = store.clock();
        let stored: NotificationLog = store.state().memo(MEMO).unwrap_or_default();
        let mut foreseen = stored.clone();
        follow(&mut foreseen, store.state(), clock.now());
        foreseen.claim(clock.now());
        if foreseen == stored && self.results.borrow().is_empty() {
            return;
        }
        let finished = async {
            store.update(|shared, batch| self.record(shared, batch, clock.now(), follow)).await?;
            self.release();
            self.deliver().await;
            if !self.results.borrow().is_empty() {
                store.update(|shared, batch| edit(shared, batch, |log, _| self.settle(log))).await?;
            }
            Ok::<_, Diagnostic>(())
        };
        if let Err(why) = finished.await {
            self.failure.get_or_init(|| why.about("notifications may be late or repeated"));
        }
    }

    fn settle(&self, log: &mut NotificationLog) {
        self.results.take().into_iter().for_each(|(number, is_delivered)| log.settle(number, is_delivered));
    }

    async fn deliver(&self) {
        for (number, text) in self.due.take() {
            if self.failure().is_none()
                && let Err(why) = self.webhook.post(&text, self.timeout).await
            {
                self.failure.get_or_init(|| why);
            }
            self.results.borrow_mut().push((number, self.failure().is_none()));
        }
    }
}

/// Brings the log up to date with the store's state, at a time.
pub(crate) trait Follow: Fn(&mut NotificationLog, &Shared, Timestamp) {}

impl<F: Fn(&mut NotificationLog, &Shared, Timestamp)> Follow for F {}

fn edit(shared: &mut Shared, batch: &mut Batch, change: impl FnOnce(&mut NotificationLog, &Shared)) {
    let stored: NotificationLog = shared.memo(MEMO).unwrap_or_default();
    let mut log = stored.clone();
    change(&mut log, shared);
    if log != stored {
        batch.memo(MEMO, Some(&log));
        // The store reads its memos again only after another run has written.
        shared.memos.insert(MEMO.into(), serde_json::to_string(&log).expect("the log is plain JSON"));
    }
}
