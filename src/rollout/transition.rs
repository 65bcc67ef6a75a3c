//! Every way in which a rollout's record changes.
//!
//! A halt starts in `fail`, and lasts while any member has a failure that halts. Only `pass` and
//! `dismiss` clear a failure. A block starts in `fail` or `roll_back`, and ends in `pass`, `dismiss`,
//! or `follow_portal` when the portal no longer asks for the value.

use jiff::Timestamp;

use super::{
    Ask, Block, Demand, Failure, Header, LastPass, Member, MemberState, Role, Rollout, Settled, Start, Target,
    TargetState, Verdict,
    verdict::{Step, step},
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
        Event::RolledBack { run, values, restores } => roll_back(rollout, run, values, restores, now),
        Event::Dismissed { shown_at } => dismiss(rollout, shown_at, now),
        Event::UnverifiedAllowed => allow_unverified(rollout, now),
        Event::Ended => end(rollout),
    }
}

fn judge(rollout: &mut Rollout, id: &InstanceId, verdict: Verdict, max_failures: usize, now: Timestamp) {
    let Some(member) = rollout.member(id) else { return };
    let is_rolled_back = member.write.values.iter().any(|it| matches!(rollout.block_on(it), Some(Block::Rollback(_))));
    match step(member, verdict, is_rolled_back) {
        Step::Stay => {}
        Step::Trouble(why) => update(rollout, id, |member| {
            if let MemberState::Pending { trouble, .. } = &mut member.state {
                *trouble = why;
            }
        }),
        Step::Reopen { trouble, relapses } => {
            update(rollout, id, |member| member.state = MemberState::Pending { since: now, trouble, relapses });
        }
        Step::Pass { holds, restarts } => pass(rollout, id, &holds, Some(restarts), now),
        Step::LeaveUnverified { why, holds } => leave_unverified(rollout, id, why, &holds, now),
        Step::Settle(why) => update(rollout, id, |member| member.state = MemberState::Settled(why)),
        Step::Fail(cause) => fail(rollout, id, cause, max_failures, now),
        Step::Drop => rollout.members.set(id, None),
        Step::Forget => {
            if let Some(unconfirmed) = member.unconfirmed.clone() {
                rollout.members.set(id, unconfirmed.previous.map(|previous| *previous));
            }
        }
    }
}

fn fail(rollout: &mut Rollout, id: &InstanceId, cause: String, max_failures: usize, now: Timestamp) {
    update(rollout, id, |member| {
        let is_telling_canary = member.write.role == Role::Canary && !member.write.was_unhealthy;
        member.failure = Some(Failure { cause, at: now, halts: member.halts() || is_telling_canary });
        (member.state, member.unconfirmed) = (MemberState::Failed, None);
    });

    let halting = rollout.halted_by(max_failures);
    let joining = halting.iter().filter(|(other, member)| *other == id || !member.halts());
    let joining: Vec<_> = joining.map(|(other, member)| ((*other).clone(), member.write.clone())).collect();
    for (failed, write) in joining {
        update(rollout, &failed, |member| member.failure.iter_mut().for_each(|failure| failure.halts = true));
        // Values that have joined since its write are another change, and may well be the correction.
        block_paths(rollout, &write.values, write.batch, &Block::Failure(failed), now);
    }

    // A canary that was unhealthy before halts nothing, and blocks only what it was trying.
    if let Some(member) = rollout.member(id).filter(|it| it.write.was_unhealthy && it.write.role == Role::Canary) {
        let blocked = TargetState::Blocked(Block::Failure(id.clone()));
        conclude_trial(rollout, &member.write.values.clone(), &blocked, &blocked, now);
    }
}

/// `restarts` is `None` where it had no signal.
fn pass(rollout: &mut Rollout, id: &InstanceId, holds: &[FieldValue], restarts: Option<u32>, now: Timestamp) {
    let Some(member) = rollout.member(id).cloned() else { return };
    let is_verified = restarts.is_some();
    let relapses = match member.state {
        MemberState::Pending { relapses, .. } => relapses,
        _ => 0,
    };
    update(rollout, id, |member| {
        member.state = MemberState::Passed { is_verified, restarts: restarts.unwrap_or(0), relapses };
        (member.failure, member.unconfirmed) = (None, None);
        member.write.values.retain(|value| holds.contains(value));
        member.write.was_unhealthy = false;
    });

    let proven = if is_verified { TargetState::Proven } else { TargetState::Waived };
    conclude_trial(rollout, holds, &proven, &TargetState::Admitted, now);
    rollout.targets.edit(|value, target| {
        let has_waited = matches!(&target.state, TargetState::Unverified { canary, .. } if canary == id);
        (has_waited && holds.iter().any(|held| held.path == value.path))
            .then(|| Some(Target { state: TargetState::Untried, since: now, ..target.clone() }))
    });
    for value in holds {
        if member.failure.is_some() && rollout.block_on(value).is_some() {
            set_target(rollout, value, proven.clone(), now);
        }
        if let Some(stage) = &member.write.stage {
            let passes = &mut rollout.header.last_passes;
            passes.retain(|pass| pass.stage != *stage || pass.path != value.path);
            passes.push(LastPass { stage: stage.clone(), path: value.path.clone(), at: now });
        }
    }
}

fn leave_unverified(rollout: &mut Rollout, id: &InstanceId, why: String, values: &[FieldValue], now: Timestamp) {
    let Some(member) = rollout.member(id) else { return };
    if rollout.header.allows_unverified {
        return pass(rollout, id, values, None, now);
    }
    if member.state == MemberState::Failed {
        return;
    }
    if member.write.role == Role::Canary {
        let unverified = TargetState::Unverified { canary: id.clone(), why: why.clone() };
        conclude_trial(rollout, values, &unverified, &unverified, now);
        // The next value's canary would be a second instance that a bad change breaks unseen.
        rollout.targets.edit(|other, target| {
            let is_waiting = target.is_open() && values.iter().any(|value| value.path == other.path);
            is_waiting.then(|| Some(Target { state: unverified.clone(), since: now, ..target.clone() }))
        });
    }
    update(rollout, id, |member| member.state = MemberState::Settled(Settled::Unverified(why)));
}

fn allow_unverified(rollout: &mut Rollout, now: Timestamp) {
    rollout.header.allows_unverified = true;
    let unverified =
        rollout.members().filter(|(_, it)| matches!(it.state, MemberState::Settled(Settled::Unverified(_))));
    let unverified: Vec<_> = unverified.map(|(id, member)| (id.clone(), member.write.values.clone())).collect();
    for (id, values) in unverified {
        pass(rollout, &id, &values, None, now);
    }
    // Their canary has gone since, so they get another.
    rollout.targets.edit(|_, target| {
        let is_unverified = matches!(target.state, TargetState::Unverified { .. });
        is_unverified.then(|| Some(Target { state: TargetState::Untried, since: now, ..target.clone() }))
    });
}

/// Gives the untried ones among a canary's values the state `own`. Where only that canary needed a
/// value, it stood in for the other such values of the path and batch, which get the state `alike`.
fn conclude_trial(
    rollout: &mut Rollout,
    values: &[FieldValue],
    own: &TargetState,
    alike: &TargetState,
    now: Timestamp,
) {
    for value in values {
        let known = rollout.target(value).cloned();
        if known.as_ref().is_some_and(|target| !target.is_open()) {
            continue;
        }
        set_target(rollout, value, own.clone(), now);
        let Some(tried) = known.filter(|target| !target.is_shared()) else { continue };
        rollout.targets.edit(|other, target| {
            let is_alike = other != value && other.path == value.path && target.batch == tried.batch;
            (is_alike && !target.is_shared() && target.is_open())
                .then(|| Some(Target { state: alike.clone(), since: now, ..target.clone() }))
        });
    }
}

/// Blocks these values, and every other that the rollout was bringing to their paths as of this batch.
fn block_paths(rollout: &mut Rollout, values: &[FieldValue], batch: u32, block: &Block, now: Timestamp) {
    let blocked = TargetState::Blocked(block.clone());
    for value in values {
        if rollout.block_on(value).is_none() || matches!(block, Block::Rollback(_)) {
            set_target(rollout, value, blocked.clone(), now);
        }
    }
    let mut paths: Vec<_> = values.iter().map(|value| &value.path).collect();
    paths.sort();
    paths.dedup();
    rollout.targets.edit(|value, target| {
        (target.block().is_none() && target.batch <= batch && paths.iter().any(|path| path.overlaps(&value.path)))
            .then(|| Some(Target { state: blocked.clone(), since: now, ..target.clone() }))
    });
}

fn roll_back(
    rollout: &mut Rollout,
    run: &RunId,
    values: &[(FieldValue, Ask)],
    restores: &[FieldValue],
    now: Timestamp,
) {
    for (value, ask) in values {
        if rollout.target(value).is_none() {
            let target = Target { state: TargetState::Untried, since: now, batch: rollout.header.batch, ask: *ask };
            rollout.targets.set(value, Some(target));
        }
    }
    let values: Vec<_> = values.iter().map(|(value, _)| value.clone()).collect();
    block_paths(rollout, &values, rollout.header.batch, &Block::Rollback(run.clone()), now);
    restores.iter().for_each(|value| rollout.targets.set(value, None));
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

fn dismiss(rollout: &mut Rollout, shown_at: Timestamp, now: Timestamp) {
    rollout.members.edit(|_, member| {
        let is_shown = member.failure.as_ref().is_some_and(|failure| failure.at <= shown_at);
        is_shown.then(|| (member.state != MemberState::Failed).then(|| Member { failure: None, ..member.clone() }))
    });
    // The values are new again, and get a canary. Those that are still needed keep the rollout going.
    let (is_under_way, batch) = (rollout.header.start.is_some(), rollout.header.batch + 1);
    let is_shown = |target: &Target| target.block().is_some() && target.since <= shown_at;
    if rollout.targets().any(|(_, target)| is_shown(target)) {
        rollout.header.batch = batch;
    }
    rollout.targets.edit(|_, target| {
        let untried = Target { state: TargetState::Untried, since: now, batch, ask: target.ask };
        is_shown(target).then_some(is_under_way.then_some(untried))
    });
    rollout.header.dismissed_at = Some(now.min(shown_at));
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
