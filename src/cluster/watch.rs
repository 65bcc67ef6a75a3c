//! Watches one kind, for changes to the objects that are followed.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex},
    time::Duration,
};

use http_body_util::BodyExt;
use kube::core::{WatchEvent, params::WatchParams};
use tokio::{
    sync::mpsc,
    time::{Instant, sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    Api, Error,
    attempt::AttemptError,
    transport::{MAX_RESPONSE_BYTES, Request},
};
use crate::model::{InstanceId, Object, RawObject, plumbing::lock};

/// The server ends each watch after this long, and one that has gone silent is given up soon after.
const WATCH_SECONDS: u32 = 60;
const FIRST_PAUSE: Duration = Duration::from_millis(200);

/// A followed object has changed.
pub struct Update {
    pub id: InstanceId,
    /// `None` if it has to be read, as after its deletion.
    pub object: Option<Object>,
}

/// It stops when it is dropped.
pub struct Watch {
    shared: Arc<WatchState>,
    _task: AbortOnDropHandle<()>,
}

struct WatchState {
    api: Api,
    /// By namespace and name.
    followed: Mutex<HashSet<(String, String)>>,
    unbroken_since: Mutex<Option<Instant>>,
    events: mpsc::UnboundedSender<Update>,
}

impl Watch {
    pub fn start(api: Api, events: mpsc::UnboundedSender<Update>) -> Self {
        let shared = Arc::new(WatchState { api, followed: Mutex::default(), unbroken_since: Mutex::default(), events });
        Self { _task: AbortOnDropHandle::new(tokio::spawn(watch(shared.clone()))), shared }
    }

    pub fn follow(&self, id: &InstanceId) {
        lock(&self.shared.followed).insert((id.namespace.to_string(), id.name.to_string()));
    }

    /// Since when no event has been missed. `None` while it is down, or if the role may not watch.
    pub fn unbroken_since(&self) -> Option<Instant> {
        *lock(&self.shared.unbroken_since)
    }
}

impl WatchState {
    fn start_session(&self) {
        lock(&self.unbroken_since).get_or_insert_with(Instant::now);
    }

    fn end_session(&self) {
        *lock(&self.unbroken_since) = None;
    }
}

async fn watch(shared: Arc<WatchState>) {
    let api = &shared.api;
    let mut pause = FIRST_PAUSE;
    while !api.cluster.is_down() {
        let Err(error) = stream_until_broken(api, &shared).await;
        shared.end_session();
        if matches!(error, Error::Forbidden(_)) {
            return;
        }
        sleep(pause).await;
        pause = (pause * 2).min(Duration::from_secs(10));
    }
}

async fn stream_until_broken(api: &Api, shared: &WatchState) -> Result<std::convert::Infallible, Error> {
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
        shared.start_session();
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
fn deliver(event: WatchEvent<RawObject>, shared: &WatchState) -> Option<String> {
    let (object, is_deleted) = match event {
        WatchEvent::Added(object) | WatchEvent::Modified(object) => (object, false),
        WatchEvent::Deleted(object) => (object, true),
        WatchEvent::Bookmark(bookmark) => return Some(bookmark.metadata.resource_version),
        WatchEvent::Error(_) => return None,
    };
    let version = object.resource_version().to_owned();
    let is_followed = lock(&shared.followed).contains(&(object.namespace().to_owned(), object.name().to_owned()));
    if is_followed {
        let id = shared.api.id(object.namespace(), object.name());
        let object = if is_deleted { None } else { object.decode().ok() };
        let _ = shared.events.send(Update { id, object });
    }
    Some(version)
}
