//! Tells the planner what the state store says about single instances.

use jiff::Timestamp;

use crate::{
    model::text,
    plan::{Known, LastWrite, Rules},
    rollout::{Member, MemberState, Policy},
    store::Shared,
};

pub fn of(shared: &Shared, rules: &Rules, policy: Policy, now: Timestamp) -> Known {
    let mut known = Known::default();
    for (id, member) in shared.rollouts.values().flat_map(|rollout| rollout.members()) {
        known.members.insert(id.clone(), last_write(member, rules, policy, now));
    }
    if policy == Policy::Forward {
        let approvals = shared.approvals.values().filter(|approval| !approval.has_lapsed(now));
        known.approved = approvals.map(|approval| (approval.instance.clone(), approval.grant.allow)).collect();
    }
    if policy == Policy::Forward && !rules.retry_failed {
        known.tugs_of_war = shared.tugs_of_war.values().flatten().copied().collect();
    }
    known
}

fn last_write(member: &Member, rules: &Rules, policy: Policy, now: Timestamp) -> Option<LastWrite> {
    let has_failed = match &member.state {
        _ if member.failure.is_some() => true,
        // Whoever rolls back a sick canary has not waited for `--timeout`.
        MemberState::Pending { since, trouble, .. } => {
            trouble.is_some() && (policy == Policy::Rollback || text::age(*since, now) > rules.timeout)
        }
        _ => return None,
    };
    let write = &member.write;
    Some(LastWrite { uid: write.uid.clone(), has_failed, paths: member.paths(), secrets: write.secrets.clone() })
}
