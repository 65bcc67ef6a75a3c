//! Looks at the members of rollouts, as often as the control planes can bear.
//!
//! A look that can end in a verdict is asked of the server at once. All others are paced, and take
//! the object from a watch where the role allows one.

use std::{
    cell::RefCell,
    collections::{BTreeMap, HashMap, HashSet},
    convert::Infallible,
    sync::Arc,
    time::Duration,
};

use futures::{StreamExt, stream::FuturesUnordered};
use jiff::Timestamp;
use tokio::{
    sync::{Notify, mpsc},
    time::{Instant, sleep_until},
};

use super::Message;
use crate::{
    cluster::{Api, Error, Update, Watch},
    health::status,
    model::{Health, InstanceId, Kind, Object, Row},
    plan::{InstancePlan, LiveInstance},
    rollout::{Look, Member, MemberState, Observation},
    scan::{self, Reading, Scanner, Watched},
    store::Clock,
};

const FASTEST: Duration = Duration::from_millis(200);
const SLOWEST: Duration = Duration::from_secs(5);
/// Without a watch, objects are read one at a time, this far apart. Pods take the rest of a control
/// plane's budget of 20 requests a second.
const BETWEEN_READS: Duration = Duration::from_millis(100);

/// What the coordinator wants of one member.
pub struct Order {
    pub member: Member,
    /// When a look must be asked of the server.
    pub due: Option<Timestamp>,
    /// The run is waiting for it.
    pub is_urgent: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Lane {
    Due,
    Urgent,
    Background,
}

type Group = (Arc<str>, Arc<Kind>);

struct Target {
    order: Order,
    since: Instant,
    /// When a look must be asked of the server.
    due: Option<Instant>,
    last_due: Option<Instant>,
    next_poll: Instant,
    is_being_read: bool,
    /// The object, and when the watch must have been unbroken since for it to be current.
    cached: Option<(Object, Instant)>,
    last_event: Option<Instant>,
    /// An unhealthy state that the watch delivered, and that no look has seen.
    dip: Option<Object>,
}

pub struct Monitor<'a> {
    scanner: &'a Scanner,
    rows: &'a [Arc<Row>],
    plans: &'a [InstancePlan],
    /// The first sight of each object, for the annotations of members that the scan did not read.
    first_seen: &'a RefCell<HashMap<InstanceId, Object>>,
    clock: Clock,
    inbox: mpsc::UnboundedSender<Message>,
    targets: RefCell<HashMap<InstanceId, Target>>,
    watches: RefCell<HashMap<Group, Watch>>,
    events: (mpsc::UnboundedSender<Update>, RefCell<Option<mpsc::UnboundedReceiver<Update>>>),
    /// The paced lanes in which a round is under way.
    busy: RefCell<HashSet<(Group, Lane)>>,
    next_read: RefCell<HashMap<Arc<str>, Instant>>,
    wake: Notify,
}

fn group_of(id: &InstanceId) -> Group {
    (id.control_plane.clone(), id.kind.clone())
}

impl<'a> Monitor<'a> {
    pub fn new(
        scanner: &'a Scanner,
        rows: &'a [Arc<Row>],
        plans: &'a [InstancePlan],
        first_seen: &'a RefCell<HashMap<InstanceId, Object>>,
        clock: Clock,
        inbox: mpsc::UnboundedSender<Message>,
    ) -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        Self {
            scanner,
            rows,
            plans,
            first_seen,
            clock,
            inbox,
            targets: RefCell::default(),
            watches: RefCell::default(),
            events: (sender, RefCell::new(Some(receiver))),
            busy: RefCell::default(),
            next_read: RefCell::default(),
            wake: Notify::new(),
        }
    }

    /// Starts, changes or ends the watching of one member.
    pub fn order(&self, id: &InstanceId, order: Option<Order>) {
        let mut targets = self.targets.borrow_mut();
        let Some(order) = order else { return drop(targets.remove(id)) };
        let (now, due) = (Instant::now(), order.due.map(|time| self.clock.instant_of(time)));
        match targets.get_mut(id).filter(|target| target.order.member.write.at == order.member.write.at) {
            Some(target) => {
                if order.is_urgent != target.order.is_urgent {
                    target.since = now;
                }
                // A look that has been asked for stays so.
                target.due = target.due.filter(|earlier| *earlier <= now).or(due);
                target.order = order;
            }
            None => {
                let next_poll = if order.is_urgent { now } else { now + FASTEST };
                let (last_due, cached, last_event, dip) = Default::default();
                let target = Target {
                    order,
                    since: now,
                    due,
                    last_due,
                    next_poll,
                    is_being_read: false,
                    cached,
                    last_event,
                    dip,
                };
                targets.insert(id.clone(), target);
            }
        }
        self.wake.notify_one();
    }

    pub fn is_watching(&self, id: &InstanceId) -> bool {
        self.targets.borrow().contains_key(id)
    }

    /// Whether a fresh look at it has been asked for, and has not come back.
    pub fn is_awaiting_look(&self, id: &InstanceId) -> bool {
        let is_awaiting = |target: &Target| target.is_being_read || target.due.is_some_and(|due| due <= Instant::now());
        self.targets.borrow().get(id).is_some_and(is_awaiting)
    }

    pub async fn run(&self) -> Infallible {
        let mut events = self.events.1.take().expect("it runs once");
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
    fn plan_rounds(&self) -> (BTreeMap<(Group, Lane), Vec<InstanceId>>, Instant) {
        let now = Instant::now();
        let (mut rounds, mut next) = (BTreeMap::<_, Vec<_>>::new(), now + SLOWEST);
        let mut busy = self.busy.borrow_mut();
        let mut targets = self.targets.borrow_mut();
        let mut polled = HashSet::new();
        for (id, target) in targets.iter_mut().filter(|(_, target)| !target.is_being_read) {
            let lane = if target.order.is_urgent { Lane::Urgent } else { Lane::Background };
            if target.due.is_some_and(|due| due <= now) {
                (target.due, target.last_due, target.is_being_read) = (None, Some(now), true);
                rounds.entry((group_of(id), Lane::Due)).or_default().push(id.clone());
            } else if target.next_poll > now {
                next = next.min(target.next_poll);
            } else if !busy.contains(&(group_of(id), lane)) {
                polled.insert((group_of(id), lane));
            }
            next = next.min(target.due.unwrap_or(next));
        }
        // Those that are nearly due go along, since one list of pods may serve them all.
        for (id, target) in targets.iter_mut().filter(|(_, target)| !polled.is_empty() && !target.is_being_read) {
            let key = (group_of(id), if target.order.is_urgent { Lane::Urgent } else { Lane::Background });
            let interval = (target.since.elapsed() / 10).clamp(FASTEST, SLOWEST);
            if polled.contains(&key) && target.next_poll <= now + interval / 2 {
                target.next_poll = now + if key.1 == Lane::Urgent { interval } else { interval * 2 };
                rounds.entry(key).or_default().push(id.clone());
            }
        }
        busy.extend(polled);
        (rounds, next)
    }

    fn take_update(&self, Update { id, object }: Update) {
        let mut targets = self.targets.borrow_mut();
        let Some(target) = targets.get_mut(&id) else { return };
        let now = Instant::now();
        let Some(object) = object else { return target.due = Some(now) };
        // A watch can lag behind a read, and behind the write itself.
        let Some((cached, _)) = target.cached.as_mut().filter(|(cached, _)| cached.generation <= object.generation)
        else {
            return target.last_event = Some(now).filter(|_| target.cached.is_none());
        };
        if !status::of(self.scanner.planner.profiles.of(&id.kind), &object, &[]).is_healthy() && target.dip.is_none() {
            target.dip = Some(object.clone());
        }
        (*cached, target.last_event, target.next_poll) = (object, Some(now), now);
    }

    async fn round(&self, group: Group, lane: Lane, ids: Vec<InstanceId>) {
        let began = Instant::now();
        let api = self.scanner.api(&ids[0]).await;
        let objects = match &api {
            Ok(api) => self.objects(api, lane, ids).await,
            Err(why) => ids.into_iter().map(|id| (id, Err(why.clone().into()))).collect(),
        };
        let members: Vec<_> = {
            let targets = self.targets.borrow();
            let member = |id: &InstanceId| Some(targets.get(id)?.order.member.clone());
            objects.into_iter().filter_map(|(id, live)| Some((member(&id)?, self.instance(&id, live), id))).collect()
        };
        let is_read = lane == Lane::Due;
        let watched: Vec<_> = members
            .iter()
            .map(|(member, instance, id)| Watched {
                id,
                member,
                instance: instance.as_ref(),
                has_row: Row::find(self.rows, id).is_some(),
                is_read,
            })
            .collect();
        let how = Reading { probe: true, paced: !is_read };
        let mut looks = scan::observe(self.scanner, api.as_ref().ok(), &watched, how, self.clock.time_of(began)).await;

        let mut targets = self.targets.borrow_mut();
        looks.retain_mut(|look| {
            let Some(target) = targets.get_mut(&look.id) else { return false };
            if is_read {
                target.is_being_read = false;
                return true;
            }
            // A soak must not start before the instance was seen.
            look.at = self.clock.now();
            target.last_due.is_none_or(|asked| asked < began) && self.screen(look, target)
        });
        self.busy.borrow_mut().remove(&(group, lane));
        if !looks.is_empty() {
            let _ = self.inbox.send(Message::Looks(looks));
        }
    }

    /// A paced look may rest on an old object, so what would change the record is read again first.
    /// Returns whether the look is worth passing on.
    fn screen(&self, look: &mut Look, target: &mut Target) -> bool {
        let member = &target.order.member;
        let sample = match &mut look.observation {
            Observation::OutOfSight { .. } => return target.order.is_urgent,
            Observation::Deleted => None,
            Observation::Seen(sample) => Some(sample),
        };
        let is_failed = member.state == MemberState::Failed;
        let is_as_written =
            |it: &&mut crate::rollout::Sample| it.holds.len() == member.write.values.len() && it.dormancy.is_none();
        let Some(sample) = sample.filter(|sample| is_failed || is_as_written(sample)) else {
            if !is_failed {
                target.due = Some(Instant::now()).max(target.last_due.map(|last| last + FASTEST * 2));
            }
            return false;
        };
        let is_news = match &sample.health {
            Health::Failed(_) => true,
            Health::Unhealthy(_) => member.trouble().is_none(),
            _ => false,
        };
        if is_news && !is_failed {
            sample.health = Health::InProgress(sample.health.describe().to_owned());
            target.due = Some(Instant::now());
        }
        match member.state {
            MemberState::Passed { restarts, .. } => sample.restarts.count != restarts,
            _ => true,
        }
    }

    async fn objects(&self, api: &Api, lane: Lane, ids: Vec<InstanceId>) -> Vec<(InstanceId, Result<Object, Error>)> {
        let unbroken_since = {
            let mut watches = self.watches.borrow_mut();
            let watch =
                watches.entry(group_of(&ids[0])).or_insert_with(|| Watch::start(api.clone(), self.events.0.clone()));
            ids.iter().for_each(|id| watch.follow(id));
            watch.unbroken_since()
        };
        let (mut objects, mut at_once, mut paced) = (Vec::new(), Vec::new(), Vec::new());
        for id in ids {
            let mut targets = self.targets.borrow_mut();
            let Some(target) = targets.get_mut(&id) else { continue };
            match (&target.cached, unbroken_since) {
                _ if lane == Lane::Due => at_once.push(id),
                (Some((object, read_at)), Some(since)) if since <= *read_at => {
                    if target.dip.is_some() {
                        target.next_poll = Instant::now();
                    }
                    objects.push((id, Ok(target.dip.take().unwrap_or_else(|| object.clone()))));
                }
                (None, _) | (_, Some(_)) => at_once.push(id),
                (Some(_), None) => paced.push(id),
            }
        }

        let asked = Instant::now();
        let rows = at_once.into_iter().map(|id| Arc::new(Row::unlisted(id))).collect();
        scan::fetch(api, rows, None, |row, live| objects.push(self.remember(row.id.clone(), live, asked))).await;
        for id in paced {
            let turn = *self.next_read.borrow().get(&id.control_plane).unwrap_or(&asked).max(&Instant::now());
            self.next_read.borrow_mut().insert(id.control_plane.clone(), turn + BETWEEN_READS);
            sleep_until(turn).await;
            let (asked, live) = (Instant::now(), api.get(&id).await);
            objects.push(self.remember(id, live, asked));
        }
        objects
    }

    fn remember(
        &self,
        id: InstanceId,
        live: Result<Object, Error>,
        asked: Instant,
    ) -> (InstanceId, Result<Object, Error>) {
        if let (Ok(object), Some(target)) = (&live, self.targets.borrow_mut().get_mut(&id)) {
            if InstancePlan::find(self.plans, &id).is_none_or(|plan| plan.detail.is_none()) && target.cached.is_none() {
                self.first_seen.borrow_mut().insert(id.clone(), object.clone());
            }
            // An event that came while it was being read may be newer, so it is read once more.
            let is_overtaken = target.last_event > Some(asked);
            target.cached = (!is_overtaken).then(|| (object.clone(), asked));
            target.dip = None;
        }
        (id, live)
    }

    /// With its row and its Secrets, as far as the scan has read them.
    fn instance(&self, id: &InstanceId, live: Result<Object, Error>) -> Result<LiveInstance, Error> {
        let scanned = InstancePlan::find(self.plans, id).and_then(|plan| plan.detail.as_ref());
        Ok(match scanned {
            Some(detail) => {
                LiveInstance { row: detail.instance.row.clone(), live: live?, secrets: detail.instance.secrets.clone() }
            }
            None => {
                let row = Row::find(self.rows, id).cloned().unwrap_or_else(|| Row::unlisted(id.clone()).into());
                LiveInstance { row, live: live?, secrets: Vec::new() }
            }
        })
    }
}
