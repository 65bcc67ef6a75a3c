//! Turns one kind's watch events into jobs.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use http_body_util::BodyExt;
use serde_json::Value;
use tokio::sync::Semaphore;

use super::job::Job;
use super::{Revision, Shared, Sighting, belongs, uid};
use crate::api::Failure;
use crate::runtime::lock;
use crate::{Api, Cluster, Kind};

pub(super) async fn run(cluster: Cluster, kind: Kind, shared: Arc<Shared>) {
    let requests = Arc::new(Semaphore::new(16));
    follow(&cluster, kind, "", &shared.prefix, |mut event| {
        let object = event["object"].take();
        let (uid, revision) = (uid(&object), Revision::of(&object));
        let mut jobs = lock(&shared.jobs);
        if event["type"] == "DELETED" || shared.is_stopped.load(Ordering::Relaxed) {
            jobs.remove(&uid);
        } else if jobs.get(&uid).is_none_or(|(job, _)| Revision::of(&job.object) != revision) {
            let text = |key: &str| object["metadata"][key].as_str().unwrap_or_default().to_owned();
            let target = cluster.object(kind, &text("namespace"), &text("name"));
            lock(&shared.sightings).push(Sighting { name: text("name"), object: object.clone(), at: Instant::now() });
            let job = Job {
                cluster: cluster.clone(),
                target,
                behaviour: shared.behaviour(&object),
                object,
                shared: shared.clone(),
                requests: requests.clone(),
            };
            let task = job.spawn();
            jobs.insert(uid, (job, task));
        }
    })
    .await;
}

/// Hands over the events of a world's objects, for ever. `query` is added to that of the watch.
pub(super) async fn follow(api: &Api, kind: Kind, query: &str, prefix: &str, mut handle: impl FnMut(Value)) {
    // From version 0, a watch starts with an event for each object that exists.
    let path = format!("{}?watch=true&resourceVersion=0{query}", kind.path(""));
    loop {
        let _ = stream(api, &path, prefix, &mut handle).await;
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

async fn stream(api: &Api, path: &str, prefix: &str, handle: &mut impl FnMut(Value)) -> Result<(), Failure> {
    let mut body = api.send("GET", path, None).await?.into_body();
    let marker = format!("\"{prefix}");
    let mut pending = Vec::new();
    while let Some(frame) = body.frame().await {
        pending.extend_from_slice(&frame?.into_data().unwrap_or_default());
        let Some(end) = pending.iter().rposition(|&byte| byte == b'\n') else {
            continue;
        };
        // Most events are other worlds', and searching is far cheaper than parsing.
        for line in str::from_utf8(&pending[..end])?.lines().filter(|line| line.contains(&marker)) {
            let event: Value = serde_json::from_str(line)?;
            if belongs(&event["object"], prefix) {
                handle(event);
            }
        }
        pending.drain(..=end);
    }
    Ok(())
}
