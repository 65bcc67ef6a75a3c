//! Every way in which a rollout's record changes.
//!
//! `halt` has the failures and blocks, and `canary` has what a pass proves.

mod canary;
mod halt;

use jiff::Timestamp;

use super::{
    Ask, Demand, Header, Member, MemberState, Role, Rollout, Start, Target, TargetState, Verdict,
    verdict::{Transition, step},
};
use crate::{
    health::Baseline,
    model::{FieldPath, InstanceId, RunId},
    plan::FieldValue,
};

pub enum Event<'a> {
    /// A run has read the portal.
    PortalRead(&'a Demand),
    /// A run is about to write to these paths, so the values that the portal asks for there join the rollout.
    Joined {
        demand: &'a Demand,
        paths: &'a [FieldPath],
    },
    /// A run is about to write to an instance, or has found another run's annotation on it.
    Recorded {
        id: &'a InstanceId,
        member: Box<Member>,
        who: &'a str,
    },
    /// The write has reached the object. With what was read around it, if this run made it.
    Landed {
        id: &'a InstanceId,
        seen: Option<(Vec<FieldValue>, Baseline)>,
    },
    /// The run that was watching a pending member is gone.
    TakenOver {
        id: &'a InstanceId,
        by: &'a RunId,
    },
    Judged {
        id: &'a InstanceId,
        verdict: Verdict,
        max_failures: usize,
    },
    /// These values are being undone. Those in `restores` come back, as when a rollback is undone.
    RolledBack {
        run: &'a RunId,
        values: &'a [(FieldValue, Ask)],
        restores: &'a [FieldValue],
    },
    /// `--retry-failed`, for the failures and blocks that the operator was shown at this time.
    Dismissed {
        shown_at: Timestamp,
    },
    UnverifiedAllowed,
    Ended,
}

pub fn apply(rollout: &mut Rollout, event: Event, now: Timestamp) {
    match event {
        Event::PortalRead(demand) => follow_portal(rollout, demand),
        Event::Joined { demand, paths } => join(rollout, demand, paths, now),
        Event::Recorded { id, member, who } => {
            let start = || Start { run: member.write.run.clone(), who: who.to_owned(), at: member.write.at };
            rollout.header.start.get_or_insert_with(start);
            if member.write.role == Role::Canary {
                rollout.header.last_canary = Some(start());
            }
            rollout.header.last_write = Some(now);
            rollout.members.set(id, Some(*member));
        }
        Event::Landed { id, seen } => update(rollout, id, |member| {
            (member.unconfirmed, member.confirmed_at) = (None, Some(now));
            if let Some(seen) = seen {
                (member.write.served, member.write.baseline) = seen;
            }
        }),
        Event::TakenOver { id, by } => update(rollout, id, |member| member.watcher = by.clone()),
        Event::Judged { id, verdict, max_failures } => judge(rollout, id, verdict, max_failures, now),
        Event::RolledBack { run, values, restores } => halt::roll_back(rollout, run, values, restores, now),
        Event::Dismissed { shown_at } => halt::dismiss(rollout, shown_at, now),
        Event::UnverifiedAllowed => canary::allow_unverified(rollout, now),
        Event::Ended => end(rollout),
    }
}

fn judge(rollout: &mut Rollout, id: &InstanceId, verdict: Verdict, max_failures: usize, now: Timestamp) {
    let Some(member) = rollout.member(id) else { return };
    match step(member, verdict, rollout.is_rolled_back(member)) {
        Transition::Stay => {}
        Transition::Trouble(why) => update(rollout, id, |member| {
            if let MemberState::Pending { trouble, .. } = &mut member.state {
                *trouble = why;
            }
        }),
        Transition::Reopen { trouble, relapses } => {
            update(rollout, id, |member| member.state = MemberState::Pending { since: now, trouble, relapses });
        }
        Transition::Pass { holds, restarts } => canary::pass(rollout, id, &holds, Some(restarts), now),
        Transition::LeaveUnverified { why, holds } => canary::leave_unverified(rollout, id, why, &holds, now),
        Transition::Settle(why) => update(rollout, id, |member| member.state = MemberState::Settled(why)),
        Transition::Fail(cause) => halt::fail(rollout, id, cause, max_failures, now),
        Transition::Drop => rollout.members.set(id, None),
        Transition::Forget => {
            if let Some(unconfirmed) = member.unconfirmed.clone() {
                rollout.members.set(id, unconfirmed.previous.map(|previous| *previous));
            }
        }
    }
}

fn follow_portal(rollout: &mut Rollout, demand: &Demand) {
    rollout.targets.edit(|value, target| {
        if demand.has_withdrawn(value, target) {
            return Some(None);
        }
        let now = demand.values.get(value)?;
        // A value that has been shared stays so, or its last instance would stand in for others.
        let needed_by = target.ask.needed_by.max(now.needed_by);
        let ask = Ask { needed_by, is_seen: target.ask.is_seen || now.is_seen, is_in_row: now.is_in_row };
        (ask != target.ask).then(|| Some(Target { ask, ..target.clone() }))
    });
}

fn join(rollout: &mut Rollout, demand: &Demand, paths: &[FieldPath], now: Timestamp) {
    let batch = rollout.header.batch + 1;
    for (value, ask) in &demand.values {
        if ask.needed_by > 0 && paths.contains(&value.path) && rollout.target(value).is_none() {
            rollout.header.batch = batch;
            rollout.targets.set(value, Some(Target { state: TargetState::Untried, since: now, batch, ask: *ask }));
        }
    }
}

fn end(rollout: &mut Rollout) {
    rollout.members.edit(|_, _| Some(None));
    rollout.targets.edit(|_, target| target.block().is_none().then_some(None));
    let Header { ended, batch, dismissed_at, .. } = rollout.header;
    rollout.header = Header { ended: ended + 1, batch, dismissed_at, ..Header::default() };
}

fn set_target(rollout: &mut Rollout, value: &FieldValue, state: TargetState, now: Timestamp) {
    let (batch, ask) = match rollout.target(value) {
        Some(known) => (known.batch, Ask { is_seen: true, ..known.ask }),
        None => (rollout.header.batch, Ask { needed_by: 1, is_seen: true, is_in_row: false }),
    };
    rollout.targets.set(value, Some(Target { state, since: now, batch, ask }));
}

fn update(rollout: &mut Rollout, id: &InstanceId, change: impl FnOnce(&mut Member)) {
    if let Some(mut member) = rollout.member(id).cloned() {
        change(&mut member);
        rollout.members.set(id, Some(member));
    }
}
