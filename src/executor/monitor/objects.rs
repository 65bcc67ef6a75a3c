//! Gets the members' objects: from a watch where the role allows one, and else at a pace.

use std::{cell::RefCell, collections::HashMap, sync::Arc, time::Duration};

use tokio::{
    sync::mpsc,
    time::{Instant, sleep_until},
};

use super::{KindOnPlane, group_of};
use crate::{
    cluster::{Api, Error, Update, Watch},
    executor::RunContext,
    health::status,
    model::{InstanceId, Object, Row},
    scan,
};

/// Without a watch, objects are read one at a time, this far apart. Pods take the rest of a control
/// plane's budget of 20 requests a second.
const BETWEEN_READS: Duration = Duration::from_millis(100);

pub type Fetched = (InstanceId, Result<Object, Error>);

#[derive(Default)]
struct Cached {
    /// The object, and when the watch must have been unbroken since for it to be current.
    object: Option<(Object, Instant)>,
    last_event: Option<Instant>,
    /// An unhealthy state that the watch delivered, and that no look has seen.
    dip: Option<Object>,
}

pub struct Objects<'a> {
    context: RunContext<'a>,
    cache: RefCell<HashMap<InstanceId, Cached>>,
    watches: RefCell<HashMap<KindOnPlane, Watch>>,
    events: mpsc::UnboundedSender<Update>,
    /// By control plane.
    next_read: RefCell<HashMap<Arc<str>, Instant>>,
    /// Of members that the scan did not read, for their annotations.
    first_sights: RefCell<HashMap<InstanceId, Object>>,
}

impl<'a> Objects<'a> {
    pub fn new(context: RunContext<'a>, events: mpsc::UnboundedSender<Update>) -> Self {
        let (cache, watches, next_read, first_sights) = Default::default();
        Self { context, cache, watches, events, next_read, first_sights }
    }

    /// Starts anew for this instance, as after a write.
    pub fn follow(&self, id: &InstanceId) {
        self.cache.borrow_mut().insert(id.clone(), Cached::default());
    }

    pub fn forget(&self, id: &InstanceId) {
        self.cache.borrow_mut().remove(id);
    }

    pub fn take_first_sights(&self) -> HashMap<InstanceId, Object> {
        self.first_sights.take()
    }

    /// Takes in what a watch has delivered, and returns whether it is news.
    pub fn update(&self, id: &InstanceId, object: Object) -> bool {
        let mut cache = self.cache.borrow_mut();
        let Some(cached) = cache.get_mut(id) else { return false };
        let Some((known, _)) = &mut cached.object else {
            cached.last_event = Some(Instant::now());
            return false;
        };
        // A watch can lag behind a read, and behind the write itself.
        if object.generation < known.generation {
            return false;
        }
        let profile = self.context.planner().profiles.of(&id.kind);
        if cached.dip.is_none() && !status::of(profile, &object, &[]).is_healthy() {
            cached.dip = Some(object.clone());
        }
        (*known, cached.last_event) = (object.without_managers(), Some(Instant::now()));
        true
    }

    pub fn has_dip(&self, id: &InstanceId) -> bool {
        self.cache.borrow().get(id).is_some_and(|cached| cached.dip.is_some())
    }

    /// Asks the server for all of them now. They are of one group.
    pub async fn read(&self, api: &Api, ids: Vec<InstanceId>) -> Vec<Fetched> {
        self.watch(api, &ids);
        let (asked, mut objects) = (Instant::now(), Vec::new());
        let rows = ids.into_iter().map(|id| Arc::new(Row::unlisted(id))).collect();
        scan::fetch(api, rows, None, |row, live| objects.push(self.remember(row.id.clone(), live, asked))).await;
        objects
    }

    /// Gets them as cheaply as it can. They are of one group.
    pub async fn poll(&self, api: &Api, ids: Vec<InstanceId>) -> Vec<Fetched> {
        let unbroken_since = self.watch(api, &ids);
        let (mut objects, mut at_once, mut paced) = (Vec::new(), Vec::new(), Vec::new());
        for id in ids {
            let mut cache = self.cache.borrow_mut();
            let Some(cached) = cache.get_mut(&id) else { continue };
            match (&cached.object, unbroken_since) {
                (Some((object, read_at)), Some(since)) if since <= *read_at => {
                    objects.push((id, Ok(cached.dip.take().unwrap_or_else(|| object.clone()))));
                }
                (Some(_), None) => paced.push(id),
                _ => at_once.push(id),
            }
        }
        objects.extend(self.read(api, at_once).await);
        for id in paced {
            sleep_until(self.take_turn(&id.control_plane)).await;
            let (asked, live) = (Instant::now(), api.get(&id).await);
            objects.push(self.remember(id, live, asked));
        }
        objects
    }

    /// Has their group's watch follow them, and returns since when it has missed no event.
    fn watch(&self, api: &Api, ids: &[InstanceId]) -> Option<Instant> {
        let mut watches = self.watches.borrow_mut();
        let start = || Watch::start(api.clone(), self.events.clone());
        let watch = watches.entry(group_of(ids.first()?)).or_insert_with(start);
        ids.iter().for_each(|id| watch.follow(id));
        watch.unbroken_since()
    }

    fn take_turn(&self, control_plane: &Arc<str>) -> Instant {
        let (now, mut next_read) = (Instant::now(), self.next_read.borrow_mut());
        let turn = next_read.get(control_plane).map_or(now, |next| now.max(*next));
        next_read.insert(control_plane.clone(), turn + BETWEEN_READS);
        turn
    }

    fn remember(&self, id: InstanceId, live: Result<Object, Error>, asked: Instant) -> Fetched {
        if let (Ok(object), Some(cached)) = (&live, self.cache.borrow_mut().get_mut(&id)) {
            let is_scanned = self.context.plan(&id).is_some_and(|plan| plan.detail.is_some());
            if !is_scanned && cached.object.is_none() {
                self.first_sights.borrow_mut().insert(id.clone(), object.clone());
            }
            // An event that came while it was being read may be newer, so it is read once more.
            let is_overtaken = cached.last_event > Some(asked);
            cached.object = (!is_overtaken).then(|| (object.clone().without_managers(), asked));
            cached.dip = None;
        }
        (id, live)
    }
}
