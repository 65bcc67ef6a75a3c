//! The watching of one member: when it is looked at next, and which looks are passed on.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use crate::{
    model::Health,
    rollout::{Look, Member, MemberState, Observation},
};

/// Paced looks start this far apart, and slow down the longer that a member is watched.
const FASTEST: Duration = Duration::from_millis(200);
pub const SLOWEST: Duration = Duration::from_secs(5);

/// What the coordinator wants of one member.
pub struct Order {
    pub member: Member,
    /// When a look must be asked of the server.
    pub due: Option<Timestamp>,
    /// The run is waiting for it.
    pub is_urgent: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Lane {
    /// The look can end in a verdict, so it is asked of the server at once.
    Due,
    Urgent,
    Background,
}

pub struct Subscription {
    pub member: Member,
    /// An object that was asked for before this may be from before the member's write.
    pub started: Instant,
    /// The lane of its paced looks, and since when it has been in that.
    pub lane: Lane,
    since: Instant,
    pub next_poll: Instant,
    pub due: Option<Instant>,
    last_due: Option<Instant>,
    /// A look that was due is under way.
    pub is_being_read: bool,
}

impl Subscription {
    pub fn new(member: Member, lane: Lane, due: Option<Instant>) -> Self {
        let now = Instant::now();
        let next_poll = if lane == Lane::Urgent { now } else { now + FASTEST };
        Self { member, started: now, lane, since: now, next_poll, due, last_due: None, is_being_read: false }
    }

    pub fn update(&mut self, member: Member, lane: Lane, due: Option<Instant>) {
        let now = Instant::now();
        if lane != self.lane {
            self.since = now;
        }
        // A look that has been asked for stays so.
        if !self.is_due(now) {
            self.due = due;
        }
        (self.member, self.lane) = (member, lane);
    }

    pub fn is_due(&self, now: Instant) -> bool {
        self.due.is_some_and(|due| due <= now)
    }

    pub fn start_due_look(&mut self, now: Instant) {
        (self.due, self.last_due, self.is_being_read) = (None, Some(now), true);
    }

    /// Whether it goes along with a paced round. One that is nearly due does, since one list of pods may serve all.
    pub fn join_round(&mut self, now: Instant) -> bool {
        let interval = (self.since.elapsed() / 10).clamp(FASTEST, SLOWEST);
        let is_near = self.next_poll <= now + interval / 2;
        if is_near {
            self.next_poll = now + if self.lane == Lane::Urgent { interval } else { interval * 2 };
        }
        is_near
    }

    /// Whether a paced look from a round that began at this time is worth passing on. It may rest on an
    /// old object, so what would change the record is read again first.
    pub fn screen(&mut self, look: &mut Look, began: Instant) -> bool {
        if self.last_due.is_some_and(|asked| asked >= began) {
            return false;
        }
        let sample = match &mut look.observation {
            Observation::OutOfSight { .. } => return self.lane == Lane::Urgent,
            Observation::Deleted => None,
            Observation::Seen(sample) => Some(sample),
        };
        if self.member.state == MemberState::Failed {
            return sample.is_some();
        }
        let written = self.member.write.values.len();
        let Some(sample) = sample.filter(|sample| sample.holds.len() == written && sample.dormancy.is_none()) else {
            self.due = Some(Instant::now()).max(self.last_due.map(|last| last + FASTEST * 2));
            return false;
        };
        let is_news = match &sample.health {
            Health::Failed(_) => true,
            Health::Unhealthy(_) => self.member.trouble().is_none(),
            _ => false,
        };
        if is_news {
            sample.health = Health::InProgress(sample.health.describe().to_owned());
            self.due = Some(Instant::now());
        }
        match self.member.state {
            MemberState::Passed { restarts, .. } => sample.restarts.count != restarts,
            _ => true,
        }
    }
}
