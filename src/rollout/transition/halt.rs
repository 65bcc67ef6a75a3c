//! How halts and blocks start and end.
//!
//! A service is **halted** while [`Rollout::halted_by`] names a member: a canary that has failed, or
//! more failed instances than `--max-failures`. The scheduler then writes to no `spec` but those of
//! the failed instances.
//!
//! - It starts in [`fail`], which is the only place where a member gets a failure. A run with a lower
//!   `--max-failures` than the one that saw them also takes the failures so far for a halt.
//! - It ends when each of those failures is gone. [`recover`] clears one, when the failed instance
//!   passes, with its correction or with what the portal asks for now. [`dismiss`] clears all, for
//!   `--retry-failed`. Nothing else does, since a member whose failure halts never leaves the record.
//!
//! A **block** keeps one value from the service, and so outlasts the halt. Only the instance whose failure
//! blocked the value may still get it, if it is down and has not had it.
//!
//! - It starts in [`fail`] or [`roll_back`], for all the values that were being brought to the same paths.
//! - It ends in [`recover`] for the values that the instance has passed with, in [`dismiss`], in
//!   `follow_portal` once the portal asks for the value nowhere, or when its rollback is undone.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{canary::conclude_canary, set_target, update};
use crate::{
    model::{InstanceId, RunId},
    plan::FieldValue,
    rollout::{Ask, Block, Failure, Member, MemberState, Role, Rollout, Target, TargetState},
};

pub(super) fn fail(rollout: &mut Rollout, id: &InstanceId, cause: String, max_failures: usize, now: Timestamp) {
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
        conclude_canary(rollout, &member.write.values.clone(), &blocked, &blocked, now);
    }
}

/// An instance has passed with these values. If it had failed, they are unblocked, and get the state `proven`.
pub(super) fn recover(
    rollout: &mut Rollout,
    id: &InstanceId,
    holds: &[FieldValue],
    proven: &TargetState,
    now: Timestamp,
) {
    if rollout.member(id).is_none_or(|member| member.failure.is_none()) {
        return;
    }
    update(rollout, id, |member| member.failure = None);
    for value in holds {
        if rollout.block_on(value).is_some() {
            set_target(rollout, value, proven.clone(), now);
        }
    }
}

pub(super) fn dismiss(rollout: &mut Rollout, shown_at: Timestamp, now: Timestamp) {
    rollout.members.edit(|_, member| {
        let is_shown = member.failure.as_ref().is_some_and(|failure| failure.at <= shown_at);
        is_shown.then(|| without_failure(member.clone()))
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

/// A failed member leaves the rollout. One that is being corrected stays, and has no failure to go back to.
fn without_failure(mut member: Member) -> Option<Member> {
    member.failure = None;
    if let Some(unconfirmed) = &mut member.unconfirmed {
        unconfirmed.previous =
            unconfirmed.previous.take().and_then(|previous| without_failure(*previous)).map(Box::new);
    }
    (member.state != MemberState::Failed).then_some(member)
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
            .then(|| Some(target.with(blocked.clone(), now)))
    });
}

pub(super) fn roll_back(
    rollout: &mut Rollout,
    run: &RunId,
    values: &[(FieldValue, Ask)],
    restores: &[FieldValue],
    now: Timestamp,
) {
    // Values that have joined since are another change, and may well be the correction.
    let undone: BTreeSet<_> = values.iter().map(|(value, _)| value).collect();
    let writes = rollout.members().map(|(_, member)| &member.write);
    let written =
        writes.filter(|write| write.values.iter().any(|value| undone.contains(value))).map(|write| write.batch);
    let joined = undone.iter().filter_map(|value| Some(rollout.target(value)?.batch));
    let batch = written.chain(joined).max().unwrap_or(0);

    for (value, ask) in values {
        if rollout.target(value).is_none() {
            let target = Target { state: TargetState::Untried, since: now, batch, ask: *ask };
            rollout.targets.set(value, Some(target));
        }
    }
    let values: Vec<_> = values.iter().map(|(value, _)| value.clone()).collect();
    block_paths(rollout, &values, batch, &Block::Rollback(run.clone()), now);
    restores.iter().for_each(|value| rollout.targets.set(value, None));
}
