//! The services of a run, and how they share `--max-in-flight`.

use std::{
    collections::HashMap,
    ops::{Deref, DerefMut},
};

use tokio::time::Instant;

use super::service::Service;
use crate::{
    model::{InstanceId, ServiceName},
    plan::InstancePlan,
    rollout::{Action, Present, Role},
    store::Shared,
};

#[derive(Default)]
pub struct Services {
    all: Vec<Service>,
    /// The place in `all` of each instance that has been dealt with.
    places: HashMap<InstanceId, usize>,
}

pub struct Wave {
    pub service: ServiceName,
    pub size: usize,
}

impl Services {
    pub fn new(all: Vec<Service>, plans: &[InstancePlan]) -> Self {
        let by_name: HashMap<&str, usize> = all.iter().map(|service| &*service.work.name).zip(0..).collect();
        let mut places = HashMap::new();
        for plan in plans.iter().filter(|plan| plan.detail.is_some()) {
            if let Some(place) = by_name.get(plan.outcome.row.service()) {
                places.insert(plan.id().clone(), *place);
            }
        }
        Self { all, places }
    }

    pub fn of(&self, id: &InstanceId) -> Option<&Service> {
        Some(&self.all[*self.places.get(id)?])
    }

    pub fn of_mut(&mut self, id: &InstanceId) -> Option<&mut Service> {
        Some(&mut self.all[*self.places.get(id)?])
    }

    pub fn instances(&self) -> impl Iterator<Item = &InstanceId> {
        self.places.keys()
    }

    /// Notes the service of a member that the scan has not read.
    pub fn assign(&mut self, id: InstanceId, place: usize) {
        self.places.insert(id, place);
    }

    /// How many writes have been started, and have not come back.
    pub fn writing(&self) -> usize {
        self.all.iter().map(|service| service.driver.writing().len()).sum()
    }

    /// The members that this transaction has changed.
    pub fn take_changed(&mut self, state: &Shared) -> Vec<InstanceId> {
        let mut changed = Vec::new();
        for (place, service) in self.all.iter_mut().enumerate() {
            for id in service.take_changed(state) {
                self.places.insert(id.clone(), place);
                changed.push(id);
            }
        }
        changed
    }

    /// Records the writes that may start now, and returns each with the place of its service.
    pub fn start(&mut self, state: &mut Shared, present: Present, waves: &mut Vec<Wave>) -> Vec<(usize, InstanceId)> {
        let mut in_flight: Vec<_> = self.all.iter().map(|service| service.in_flight(state)).collect();
        let sharers = self.all.iter().filter(|service| service.driver.waits().next().is_some()).count().max(1);
        // Those with the fewest under way go first, so that a large service cannot crowd out the others.
        let mut order: Vec<_> = (0..self.all.len()).collect();
        order.sort_by_key(|place| in_flight[*place]);

        let mut writes = Vec::new();
        for place in order {
            let service = &mut self.all[place];
            let most = service.work.assignment.options.max_in_flight;
            let free = most.saturating_sub(in_flight.iter().sum());
            let share = most.div_ceil(sharers).saturating_sub(in_flight[place]).max(free.div_ceil(sharers));
            let (driver, rollout) = service.parts(state);
            let started = driver.start(rollout, free.min(share), present);
            if in_flight[place] == 0 && !started.is_empty() {
                service.released = Instant::now();
                let size = started.iter().filter(|(_, action)| *action == Action::Write(Role::Wave)).count();
                waves.push(Wave { service: service.work.name.clone(), size });
            }
            in_flight[place] = service.in_flight(state);
            writes.extend(started.into_iter().map(|(id, _)| (place, id)));
        }
        writes
    }
}

impl Deref for Services {
    type Target = [Service];

    fn deref(&self) -> &[Service] {
        &self.all
    }
}

impl DerefMut for Services {
    fn deref_mut(&mut self) -> &mut [Service] {
        &mut self.all
    }
}
