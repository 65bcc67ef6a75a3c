//! Follows objects as they change: one watch for each kind, and reading them where that fails.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use http_body_util::BodyExt;
use kube::core::{WatchEvent, params::WatchParams};
use tokio::{
    sync::mpsc,
    time::{Instant, sleep, sleep_until, timeout},
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    Api, Error,
    attempt::AttemptError,
    transport::{MAX_RESPONSE_BYTES, Request},
};
use crate::model::{InstanceId, Kind, Object, RawObject};

/// The server ends each watch after this long, and one that has gone silent is given up soon after.
const WATCH_SECONDS: u32 = 60;
const FASTEST_POLL: Duration = Duration::from_millis(200);

/// An object as it is now, or why it cannot be had.
pub type Observation = Result<Object, Error>;

/// `None` asks the subscription to read the object, because events may have been missed.
type Notice = Option<Observation>;

#[derive(Default)]
struct Shared {
    /// By namespace and name.
    subscriptions: Mutex<HashMap<(String, String), mpsc::UnboundedSender<Notice>>>,
    is_watching: AtomicBool,
}

type Watch = (Arc<Shared>, AbortOnDropHandle<()>);
type ControlPlaneAndKind = (Arc<str>, Arc<Kind>);

#[derive(Default)]
pub struct Watches(Mutex<HashMap<ControlPlaneAndKind, Watch>>);

/// Everything that happens to one object from the moment that it was followed.
pub struct Subscription {
    api: Api,
    id: InstanceId,
    shared: Arc<Shared>,
    notices: mpsc::UnboundedReceiver<Notice>,
    followed_at: Instant,
    read_at: Instant,
    must_read: bool,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Watches {
    pub fn follow(&self, api: &Api, id: &InstanceId) -> Subscription {
        let start = || {
            let shared = Arc::<Shared>::default();
            (shared.clone(), AbortOnDropHandle::new(tokio::spawn(watch(api.clone(), shared))))
        };
        let shared = lock(&self.0).entry((id.control_plane.clone(), id.kind.clone())).or_insert_with(start).0.clone();
        let (sender, notices) = mpsc::unbounded_channel();
        lock(&shared.subscriptions).insert((id.namespace.to_string(), id.name.to_string()), sender);
        let now = Instant::now();
        Subscription {
            api: api.clone(),
            id: id.clone(),
            shared,
            notices,
            followed_at: now,
            read_at: now,
            must_read: false,
        }
    }
}

impl Subscription {
    /// The next observation. Nothing is lost if this is cancelled. An urgent subscription is read more often
    /// where there is no watch.
    pub async fn next(&mut self, is_urgent: bool) -> Observation {
        while !self.must_read {
            let is_watching = self.shared.is_watching.load(Relaxed);
            let interval = match is_urgent {
                true => (self.followed_at.elapsed() / 10).clamp(FASTEST_POLL, Duration::from_secs(5)),
                // However many have passed, they are read about fifty times a second in all.
                false => FASTEST_POLL.max(Duration::from_millis(20) * lock(&self.shared.subscriptions).len() as u32),
            };
            tokio::select! {
                biased;
                Some(notice) = self.notices.recv() => match notice {
                    Some(observation) => return observation,
                    None => self.must_read = true,
                },
                () = sleep_until(self.read_at + interval), if !is_watching => self.must_read = true,
            }
        }
        self.read().await
    }

    /// Asks the server, as a verdict must not rest on a watch that may have gone silent.
    pub async fn read(&mut self) -> Observation {
        let observation = self.api.get(&self.id).await;
        (self.read_at, self.must_read) = (Instant::now(), false);
        observation
    }

    /// Whether reading again after this error is of no use.
    pub fn is_hopeless(&self, error: &Error) -> bool {
        matches!(error, Error::Forbidden(_)) || self.api.cluster.is_down() || self.api.resource.reads.check().is_err()
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        lock(&self.shared.subscriptions).remove(&(self.id.namespace.to_string(), self.id.name.to_string()));
    }
}

impl Shared {
    /// Whenever a watch starts or stops, every subscription has to catch up by itself.
    fn set_watching(&self, is_watching: bool) {
        if self.is_watching.swap(is_watching, Relaxed) != is_watching {
            lock(&self.subscriptions).values().for_each(|subscription| drop(subscription.send(None)));
        }
    }
}

async fn watch(api: Api, shared: Arc<Shared>) {
    let mut pause = FASTEST_POLL;
    while !api.cluster.is_down() {
        let Err(error) = stream_until_broken(&api, &shared).await;
        shared.set_watching(false);
        if matches!(error, Error::Forbidden(_)) {
            return;
        }
        sleep(pause).await;
        pause = (pause * 2).min(Duration::from_secs(10));
    }
}

async fn stream_until_broken(api: &Api, shared: &Shared) -> Result<std::convert::Infallible, Error> {
    let broken = || Error::from(api.cluster.not_kubernetes("a broken watch"));
    let mut version = api.current_version().await?;
    loop {
        let params = WatchParams::default().timeout(WATCH_SECONDS);
        let request = Request::new(api.collection("").watch(&params, &version), api.action("watch"))?;
        let started = Instant::now();
        let mut body = match timeout(api.cluster.limits.timeout, api.cluster.open(&request)).await {
            Ok(Ok(response)) => response.into_body(),
            Ok(Err(AttemptError::Final(error))) => return Err(error),
            _ => return Err(broken()),
        };
        shared.set_watching(true);
        let end = started + Duration::from_secs(u64::from(WATCH_SECONDS) + 10);
        let mut pending = Vec::new();
        while let Some(frame) = tokio::time::timeout_at(end, body.frame()).await.map_err(|_| broken())? {
            pending.extend_from_slice(&frame.map_err(|_| broken())?.into_data().unwrap_or_default());
            let complete = pending.iter().rposition(|byte| *byte == b'\n').map_or(0, |last| last + 1);
            for event in serde_json::Deserializer::from_slice(&pending[..complete]).into_iter() {
                version = event.ok().and_then(|event| deliver(event, shared)).ok_or_else(broken)?;
            }
            pending.drain(..complete);
            if pending.len() > MAX_RESPONSE_BYTES {
                return Err(broken());
            }
        }
        if started.elapsed() < Duration::from_secs(1) {
            return Err(broken());
        }
    }
}

/// Returns the version to go on from; `None` for an error event.
fn deliver(event: WatchEvent<RawObject>, shared: &Shared) -> Option<String> {
    let (object, is_deleted) = match event {
        WatchEvent::Added(object) | WatchEvent::Modified(object) => (object, false),
        WatchEvent::Deleted(object) => (object, true),
        WatchEvent::Bookmark(bookmark) => return Some(bookmark.metadata.resource_version),
        WatchEvent::Error(_) => return None,
    };
    let version = object.resource_version().to_owned();
    let subscription =
        lock(&shared.subscriptions).get(&(object.namespace().to_owned(), object.name().to_owned())).cloned();
    if let Some(subscription) = subscription {
        let _ = subscription.send(Some(if is_deleted {
            Err(Error::NotFound)
        } else {
            object.decode().map_err(Error::from)
        }));
    }
    Some(version)
}
