//! Reads the health that a rollout's decisions rest on.

use std::collections::HashMap;

use super::{Session, scanned::Scanned};
use crate::{
    health::Signals,
    model::{InstanceId, State},
    plan::InstancePlan,
    rollout::{Look, Observation, Policy},
    scan::{self, Reading, Scanner, Watched},
};

/// A look at each member that has been scanned.
pub async fn of_members(session: &Session<'_>, scanner: &Scanner, scanned: &Scanned) -> HashMap<InstanceId, Look> {
    let (mut watched, mut looks, at) = (Vec::new(), Vec::new(), session.now());
    let rollouts = session.shared().rollouts.values().filter(|_| session.policy == Policy::Forward);
    for (id, member) in rollouts.flat_map(|rollout| rollout.members()).filter(|(_, member)| member.is_watched()) {
        let Some(InstancePlan { outcome, detail, .. }) = scanned.plan(id) else { continue };
        let observation = match (detail, outcome.state, &outcome.reason) {
            (Some(detail), ..) => {
                let has_row = session.row(id).is_some();
                watched.push(Watched { id, member, instance: Ok(&detail.instance), has_row, is_read: true });
                continue;
            }
            (None, State::Missing, _) => Observation::Deleted,
            (None, State::Unknown, Some(why)) => Observation::OutOfSight { why: why.message.clone(), is_lasting: true },
            // A hold hides why it could not be read. The executor is going to find out.
            _ => continue,
        };
        looks.push(Look { id: id.clone(), write: member.write.at, at, observation });
    }
    looks.extend(scan::observe(scanner, None, &watched, Reading { probe: true, paced: false }, at).await);
    looks.into_iter().map(|look| (look.id.clone(), look)).collect()
}

/// The signals of the instances whose `spec` is going to be written, by which the canary is chosen.
pub async fn of_candidates(scanner: &Scanner, scanned: &Scanned) -> HashMap<InstanceId, Signals> {
    let details = scanned.spec_changes().filter_map(|plan| plan.detail.as_ref());
    let instances: Vec<_> = details.map(|detail| &detail.instance).collect();
    let read = scan::read_signals(scanner, &instances, Reading { probe: false, paced: false }).await;
    let mut signals = HashMap::new();
    for (instance, read) in instances.iter().zip(read) {
        // They are read again just before each write, and a failure is dealt with there.
        signals.extend(read.ok().map(|read| (instance.row.id.clone(), read)));
    }
    signals
}
