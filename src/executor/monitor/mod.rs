//! Looks at the members of rollouts, as often as the control planes can bear.
//!
//! A look that can end in a verdict is asked of the server at once. All others are paced, and take
//! the object from a watch where the role allows one.

mod objects;
mod subscription;

use std::{
    cell::RefCell,
    collections::{BTreeMap, HashMap, HashSet},
    convert::Infallible,
    sync::Arc,
};

use futures::{StreamExt, stream::FuturesUnordered};
use objects::{Fetched, Objects};
pub use subscription::Order;
use subscription::{Lane, SLOWEST, Subscription};
use tokio::{
    sync::{Notify, mpsc},
    time::{Instant, sleep_until},
};

use super::{Message, RunContext};
use crate::{
    cluster::{Api, Update},
    model::{InstanceId, Kind, Object, Row},
    plan::LiveInstance,
    rollout::Look,
    scan::{self, Reading, Watched},
};

/// A control plane and a kind.
type KindOnPlane = (Arc<str>, Arc<Kind>);
/// The members that are looked at together.
type Rounds = BTreeMap<(KindOnPlane, Lane), Vec<InstanceId>>;

pub struct Monitor<'a> {
    context: RunContext<'a>,
    rows: &'a [Arc<Row>],
    inbox: mpsc::UnboundedSender<Message>,
    subscriptions: RefCell<HashMap<InstanceId, Subscription>>,
    objects: Objects<'a>,
    events: RefCell<Option<mpsc::UnboundedReceiver<Update>>>,
    /// The paced lanes in which a round is under way.
    busy: RefCell<HashSet<(KindOnPlane, Lane)>>,
    wake: Notify,
}

fn group_of(id: &InstanceId) -> KindOnPlane {
    (id.control_plane.clone(), id.kind.clone())
}

impl<'a> Monitor<'a> {
    pub fn new(context: RunContext<'a>, rows: &'a [Arc<Row>], inbox: mpsc::UnboundedSender<Message>) -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        Self {
            context,
            rows,
            inbox,
            subscriptions: RefCell::default(),
            objects: Objects::new(context, sender),
            events: RefCell::new(Some(receiver)),
            busy: RefCell::default(),
            wake: Notify::new(),
        }
    }

    /// Starts or changes the watching of one member.
    pub fn order(&self, id: &InstanceId, Order { member, due, is_urgent }: Order) {
        let lane = if is_urgent { Lane::Urgent } else { Lane::Background };
        let due = due.map(|time| self.context.clock.instant_of(time));
        let mut subscriptions = self.subscriptions.borrow_mut();
        match subscriptions.get_mut(id) {
            Some(known) if known.member.write.at == member.write.at => known.update(member, lane, due),
            _ => {
                subscriptions.insert(id.clone(), Subscription::new(member, lane, due));
                self.objects.follow(id);
            }
        }
        self.wake.notify_one();
    }

    pub fn stop(&self, id: &InstanceId) {
        self.subscriptions.borrow_mut().remove(id);
        self.objects.forget(id);
    }

    pub fn stop_all(&self) {
        self.subscriptions.take().keys().for_each(|id| self.objects.forget(id));
    }

    pub fn is_watching(&self, id: &InstanceId) -> bool {
        self.subscriptions.borrow().contains_key(id)
    }

    /// Whether a fresh look at it has been asked for, and has not come back.
    pub fn is_awaiting_look(&self, id: &InstanceId) -> bool {
        self.subscriptions.borrow().get(id).is_some_and(|it| it.is_being_read || it.is_due(Instant::now()))
    }

    /// The objects that it has read, and the scan had not.
    pub fn take_first_sights(&self) -> HashMap<InstanceId, Object> {
        self.objects.take_first_sights()
    }

    pub async fn run(&self) -> Infallible {
        let mut events = self.events.take().expect("it runs once");
        let mut rounds = FuturesUnordered::new();
        loop {
            let (starting, next) = self.plan_rounds();
            rounds.extend(starting.into_iter().map(|((group, lane), ids)| self.round(group, lane, ids)));
            tokio::select! {
                Some(()) = rounds.next() => {}
                Some(update) = events.recv() => {
                    self.take_update(update);
                    while let Ok(update) = events.try_recv() {
                        self.take_update(update);
                    }
                }
                () = self.wake.notified() => {}
                () = sleep_until(next) => {}
            }
        }
    }

    /// The rounds that can start now, and when to ask again.
    fn plan_rounds(&self) -> (Rounds, Instant) {
        let now = Instant::now();
        let (mut rounds, mut next, mut polled) = (Rounds::new(), now + SLOWEST, HashSet::new());
        let (mut busy, mut subscriptions) = (self.busy.borrow_mut(), self.subscriptions.borrow_mut());
        for (id, subscription) in subscriptions.iter_mut().filter(|(_, it)| !it.is_being_read) {
            if subscription.is_due(now) {
                subscription.start_due_look(now);
                rounds.entry((group_of(id), Lane::Due)).or_default().push(id.clone());
            } else if subscription.next_poll > now {
                next = next.min(subscription.next_poll);
            } else if !busy.contains(&(group_of(id), subscription.lane)) {
                polled.insert((group_of(id), subscription.lane));
            }
            next = next.min(subscription.due.unwrap_or(next));
        }
        for (id, subscription) in subscriptions.iter_mut().filter(|(_, it)| !polled.is_empty() && !it.is_being_read) {
            let key = (group_of(id), subscription.lane);
            if polled.contains(&key) && subscription.join_round(now) {
                // This look is going to show the dip, so another has to show what came after it.
                if self.objects.has_dip(id) {
                    subscription.next_poll = now;
                }
                rounds.entry(key).or_default().push(id.clone());
            }
        }
        busy.extend(polled);
        (rounds, next)
    }

    fn take_update(&self, Update { id, object }: Update) {
        let mut subscriptions = self.subscriptions.borrow_mut();
        let Some(subscription) = subscriptions.get_mut(&id) else { return };
        match object.map(|object| self.objects.update(&id, object)) {
            Some(true) => subscription.next_poll = Instant::now(),
            Some(false) => {}
            None => subscription.due = Some(Instant::now()),
        }
    }

    async fn round(&self, group: KindOnPlane, lane: Lane, ids: Vec<InstanceId>) {
        let began = Instant::now();
        let api = self.context.scanner.api(&ids[0]).await;
        let objects = match &api {
            Ok(api) if lane == Lane::Due => self.objects.read(api, ids).await,
            Ok(api) => self.objects.poll(api, ids).await,
            Err(why) => ids.into_iter().map(|id| (id, Err(why.clone().into()))).collect(),
        };
        let mut looks = self.look_at(api.as_ref().ok(), objects, lane, began).await;

        let mut subscriptions = self.subscriptions.borrow_mut();
        looks.retain_mut(|look| {
            let Some(subscription) = subscriptions.get_mut(&look.id) else { return false };
            if lane == Lane::Due {
                subscription.is_being_read = false;
                return true;
            }
            // A soak must not start before the instance was seen.
            look.at = self.context.clock.now();
            subscription.screen(look, began)
        });
        self.busy.borrow_mut().remove(&(group, lane));
        if !looks.is_empty() {
            let _ = self.inbox.send(Message::Looks(looks));
        }
    }

    /// Reads the other signals of these objects.
    async fn look_at(&self, api: Option<&Api>, objects: Vec<Fetched>, lane: Lane, began: Instant) -> Vec<Look> {
        let mut members = Vec::new();
        for (id, live) in objects {
            if let Some(subscription) = self.subscriptions.borrow().get(&id).filter(|it| it.started <= began) {
                members.push((subscription.member.clone(), live.map(|live| self.instance(&id, live)), id));
            }
        }
        let is_read = lane == Lane::Due;
        let mut watched = Vec::new();
        for (member, instance, id) in &members {
            let has_row = Row::find(self.rows, id).is_some();
            watched.push(Watched { id, member, instance: instance.as_ref(), has_row, is_read });
        }
        let how = Reading { probe: true, paced: !is_read };
        scan::observe(self.context.scanner, api, &watched, how, self.context.clock.time_of(began)).await
    }

    /// With its row and its Secrets, as far as the scan has read them.
    fn instance(&self, id: &InstanceId, live: Object) -> LiveInstance {
        let (row, secrets) = match self.context.plan(id).and_then(|plan| plan.detail.as_ref()) {
            Some(detail) => (detail.instance.row.clone(), detail.instance.secrets.clone()),
            None => (Row::find(self.rows, id).cloned().unwrap_or_else(|| Row::unlisted(id.clone()).into()), Vec::new()),
        };
        LiveInstance { row, live, secrets }
    }
}
