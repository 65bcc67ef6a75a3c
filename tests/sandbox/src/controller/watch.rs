//! Turns one kind's watch events into jobs.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use http_body_util::BodyExt;
use serde_json::Value;
use tokio::sync::Semaphore;

use super::job::Job;
use super::{Revision, Shared, Sighting, belongs, uid};
use crate::api::Failure;
use crate::runtime::{Task, lock};
use crate::{Api, Kind};

struct Watch {
    api: Api,
    kind: Kind,
    prefix: String,
    shared: Arc<Shared>,
    requests: Arc<Semaphore>,
    /// By UID. A newer revision replaces, and so cancels, the job for an older one.
    jobs: HashMap<String, (Revision, Task)>,
}

pub(super) async fn run(api: Api, kind: Kind, prefix: String, shared: Arc<Shared>) {
    let mut watch = Watch { api, kind, prefix, shared, requests: Arc::new(Semaphore::new(16)), jobs: HashMap::new() };
    loop {
        let _ = watch.follow().await;
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

impl Watch {
    async fn follow(&mut self) -> Result<(), Failure> {
        // From version 0, a watch starts with an event for each object that exists.
        let path = format!("{}?watch=true&resourceVersion=0", self.kind.path(""));
        let mut body = self.api.send("GET", &path, None).await?.into_body();
        let marker = format!("\"{}", self.prefix);
        let mut pending = Vec::new();
        while let Some(frame) = body.frame().await {
            pending.extend_from_slice(&frame?.into_data().unwrap_or_default());
            let Some(end) = pending.iter().rposition(|&byte| byte == b'\n') else {
                continue;
            };
            // Most events are other worlds', and searching is far cheaper than parsing.
            for line in str::from_utf8(&pending[..end])?.lines().filter(|line| line.contains(&marker)) {
                self.handle(serde_json::from_str(line)?);
            }
            pending.drain(..=end);
        }
        Ok(())
    }

    fn handle(&mut self, mut event: Value) {
        let object = event["object"].take();
        if !belongs(&object, &self.prefix) {
            return;
        }
        let (uid, revision) = (uid(&object), Revision::of(&object));
        if event["type"] == "DELETED" {
            self.jobs.remove(&uid);
        } else if self.jobs.get(&uid).is_none_or(|(known, _)| *known != revision) {
            let text = |key: &str| object["metadata"][key].as_str().unwrap_or_default().to_owned();
            let target = self.api.object(self.kind, &text("namespace"), &text("name"));
            lock(&self.shared.sightings).push(Sighting {
                name: text("name"),
                object: object.clone(),
                at: Instant::now(),
            });
            let job = Job {
                target,
                behaviour: self.shared.behaviour(&object),
                object,
                shared: self.shared.clone(),
                requests: self.requests.clone(),
            };
            self.jobs.insert(uid, (revision, Task::spawn(job.run())));
        }
    }
}
