//! What a member's pass proves about its values, and what an unverified canary leaves open.

use jiff::Timestamp;

use super::{halt, set_target, update};
use crate::{
    model::InstanceId,
    plan::FieldValue,
    rollout::{LastPass, MemberState, Role, Rollout, Settled, TargetState},
};

/// `restarts` is `None` where it had no signal.
pub(super) fn pass(
    rollout: &mut Rollout,
    id: &InstanceId,
    holds: &[FieldValue],
    restarts: Option<u32>,
    now: Timestamp,
) {
    let Some(member) = rollout.member(id).cloned() else { return };
    let is_verified = restarts.is_some();
    let relapses = match member.state {
        MemberState::Pending { relapses, .. } => relapses,
        _ => 0,
    };
    update(rollout, id, |member| {
        member.state = MemberState::Passed { is_verified, restarts: restarts.unwrap_or(0), relapses };
        member.unconfirmed = None;
        member.write.values.retain(|value| holds.contains(value));
        member.write.was_unhealthy = false;
    });

    let proven = if is_verified { TargetState::Proven } else { TargetState::Waived };
    conclude_canary(rollout, holds, &proven, &TargetState::Admitted, now);
    halt::recover(rollout, id, holds, &proven, now);
    if member.write.role == Role::Canary {
        // The values that have waited while it was unverified now get their own canaries.
        rollout.targets.edit(|value, target| {
            let has_waited = matches!(&target.state, TargetState::Unverified { canary, .. } if canary == id);
            let is_freed = has_waited && holds.iter().any(|held| held.path == value.path);
            is_freed.then(|| Some(target.with(TargetState::Untried, now)))
        });
    }
    for value in holds {
        if let Some(stage) = &member.write.stage {
            let passes = &mut rollout.header.last_passes;
            passes.retain(|pass| pass.stage != *stage || pass.path != value.path);
            passes.push(LastPass { stage: stage.clone(), path: value.path.clone(), at: now });
        }
    }
}

pub(super) fn leave_unverified(
    rollout: &mut Rollout,
    id: &InstanceId,
    why: String,
    values: &[FieldValue],
    now: Timestamp,
) {
    let Some(member) = rollout.member(id) else { return };
    if rollout.header.allows_unverified {
        return pass(rollout, id, values, None, now);
    }
    if member.state == MemberState::Failed {
        return;
    }
    if member.write.role == Role::Canary {
        let unverified = TargetState::Unverified { canary: id.clone(), why: why.clone() };
        conclude_canary(rollout, values, &unverified, &unverified, now);
        // The next value's canary would be a second instance that a bad change breaks unseen.
        rollout.targets.edit(|other, target| {
            let is_waiting = target.is_open() && values.iter().any(|value| value.path == other.path);
            is_waiting.then(|| Some(target.with(unverified.clone(), now)))
        });
    }
    update(rollout, id, |member| member.state = MemberState::Settled(Settled::Unverified(why)));
}

pub(super) fn allow_unverified(rollout: &mut Rollout, now: Timestamp) {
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
        is_unverified.then(|| Some(target.with(TargetState::Untried, now)))
    });
}

/// Gives the untried ones among a canary's values the state `own`. Where only that canary needed a
/// value, it stood in for the other such values of the path and batch, which get the state `alike`.
pub(super) fn conclude_canary(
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
            (is_alike && !target.is_shared() && target.is_open()).then(|| Some(target.with(alike.clone(), now)))
        });
    }
}
