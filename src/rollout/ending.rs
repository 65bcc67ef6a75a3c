//! When a rollout is over.

use std::{collections::BTreeMap, time::Duration};

use super::{Assignment, Block, Rollout, Target, TargetState};
use crate::plan::FieldValue;

const WEEK: Duration = Duration::from_secs(7 * 24 * 3600);

/// Whether a run that covers the whole service finds nothing left of its rollout. `lacking` says how
/// many instances still lack each value.
pub(super) fn is_complete(rollout: &Rollout, run: &Assignment, lacking: &BTreeMap<FieldValue, usize>) -> bool {
    let is_left = |(value, target): (&FieldValue, &Target)| match lacking.get(value) {
        _ if matches!(target.block(), Some(Block::Rollback(_))) => false,
        Some(instances) => *instances > 0,
        // Another run has brought it since this one read the portal.
        None => target.block().is_none() && target.since > run.demand.read_at,
    };
    run.is_whole && is_at_rest(rollout) && !rollout.targets().any(is_left)
}

/// Whether a week has gone by since its last write, with nothing scheduled or waiting for a person.
pub(super) fn has_expired(rollout: &Rollout, run: &Assignment) -> bool {
    let now = run.demand.read_at;
    let header = rollout.header();
    let is_baking = run
        .stages
        .iter()
        .any(|stage| header.last_passes.iter().any(|pass| pass.stage == stage.name && pass.at + stage.bake > now));
    let is_unverified = |(_, target): (_, &Target)| matches!(target.state, TargetState::Unverified { .. });
    let is_wanted = || run.candidates.iter().flat_map(|it| it.in_spec()).any(|value| rollout.target(value).is_some());
    header.last_write.is_some_and(|time| time + WEEK < now)
        && is_at_rest(rollout)
        && !(is_baking || run.has_approvals || rollout.targets().any(is_unverified) || is_wanted())
}

fn is_at_rest(rollout: &Rollout) -> bool {
    let mut members = rollout.members();
    rollout.header().start.is_some() && !members.any(|(_, member)| member.is_pending() || member.failure.is_some())
}
