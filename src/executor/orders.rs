//! Tells the monitor which members to look at, and when.

use std::collections::BTreeSet;

use super::{Monitor, monitor::Order, services::Services};
use crate::{
    model::InstanceId,
    rollout::{MemberState, Present, Soak},
    store::Shared,
};

/// `touched` are the instances whose orders may be out of date.
pub fn give(
    monitor: &Monitor,
    services: &mut Services,
    state: &Shared,
    touched: &BTreeSet<InstanceId>,
    present: Present,
) {
    for id in touched {
        let Some(service) = services.of(id) else { continue };
        let member = service.rollout(state).member(id);
        if !member.is_some_and(|member| service.driver.watches(id, member, present)) {
            monitor.stop(id);
        }
    }

    let mut ordered = Vec::new();
    for (place, service) in services.iter().enumerate() {
        for (id, member) in service.driver.watched(service.rollout(state), present) {
            let soak = service.driver.soak(id, member);
            let due = match soak {
                Some(_) if monitor.is_watching(id) && !touched.contains(id) => continue,
                Some(soak) => soak.next_look(),
                None if monitor.is_awaiting_look(id) => continue,
                None => Some(present.now),
            };
            let is_urgent = member.is_pending() || soak.is_some_and(Soak::is_recovering);
            // A failed instance that this run has seen unhealthy cannot pass in it.
            if member.state == MemberState::Failed && soak.is_some() && !is_urgent {
                monitor.stop(id);
            } else {
                monitor.order(id, Order { member: member.clone(), due, is_urgent });
            }
            ordered.push((id.clone(), place));
        }
    }
    ordered.into_iter().for_each(|(id, place)| services.assign(id, place));
}
