//! Tells the listener what has happened, each thing once.

use std::collections::{HashMap, HashSet};

use super::{
    Listener, RunContext, RunEvent, WhichRun,
    ledger::{Effects, Ledger},
    service::Service,
};
use crate::{
    model::{Health, InstanceId, Outcome, State},
    rollout::{Member, Present, Role},
    store::Shared,
};

pub struct Announcer<'a, L> {
    context: RunContext<'a>,
    listener: &'a L,
    awaited: HashSet<InstanceId>,
    done: HashMap<InstanceId, State>,
}

impl<'a, L: Listener> Announcer<'a, L> {
    pub fn new(context: RunContext<'a>, listener: &'a L) -> Self {
        Self { context, listener, awaited: HashSet::new(), done: HashMap::new() }
    }

    pub fn report(&mut self, ledger: &Ledger, state: &Shared, effects: &Effects, present: Present) {
        for (id, health) in &effects.canaries {
            let doing = match health {
                Health::Healthy { .. } | Health::NoSignal => "nothing is wrong so far, and it must stay so",
                other => other.describe(),
            };
            self.listener.emit(RunEvent::Canary { id, doing });
        }
        for wave in &effects.waves {
            self.listener.emit(RunEvent::Wave { service: &wave.service, size: wave.size });
        }
        for service in ledger.services.iter() {
            self.report_pending(service, state, present);
        }
        self.listener.emit(RunEvent::InFlight(ledger.services.iter().map(|service| service.in_flight(state)).sum()));

        for id in &effects.touched {
            let member = ledger.services.of(id).and_then(|service| service.rollout(state).member(id));
            let is_expected = ledger.attempts.get(id).is_some() || self.awaited.contains(id);
            if is_expected
                && !member.is_some_and(Member::is_pending)
                && let Some(outcome) = ledger.outcome(state, id, None)
            {
                self.report_done(&outcome);
            }
        }
    }

    /// Reports the instances that were written, and have had no verdict.
    pub fn conclude(&mut self, outcomes: &HashMap<InstanceId, Outcome>) {
        let mut unfinished: Vec<_> = outcomes.values().filter(|outcome| outcome.is_written).collect();
        unfinished.retain(|outcome| !self.done.contains_key(&outcome.row.id));
        unfinished.sort_by_key(|outcome| &outcome.row.id);
        unfinished.into_iter().for_each(|outcome| self.report_done(outcome));
    }

    fn report_pending(&mut self, service: &Service, state: &Shared, present: Present) {
        for (id, member) in service.rollout(state).members() {
            if !member.is_pending() || member.unconfirmed.is_some() {
                continue;
            }
            let by = if member.write.run == self.context.header.id {
                WhichRun::This
            } else if service.driver.watches(id, member, present) {
                WhichRun::Earlier
            } else {
                WhichRun::Other
            };
            let is_notable = member.write.role == Role::Canary || by == WhichRun::Earlier;
            if member.has_relapsed() && self.done.remove(id).is_some() {
                self.listener.emit(RunEvent::Relapsed(id));
            } else if is_notable && !service.work.assignment.options.no_wait && self.awaited.insert(id.clone()) {
                self.listener.emit(RunEvent::Awaiting { id, by });
            }
        }
    }

    fn report_done(&mut self, outcome: &Outcome) {
        if self.done.insert(outcome.row.id.clone(), outcome.state) != Some(outcome.state) {
            self.listener.emit(RunEvent::Done(outcome));
        }
    }
}
