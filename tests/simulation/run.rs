//! One run, in the executor's steps: each write is recorded in a transaction, sent, and then confirmed
//! in the next. It can be killed between any two.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use reconcile::{
    model::RunId,
    plan::{Allowances, FieldValue},
    rollout::{
        Action, Approval, Driver, Forecast, Grant, Present, Role, Rollout, Verdict, Wait, annotation_for,
        transition::{self, Event},
    },
};

use crate::{
    annotations,
    calendar::{SECOND, up_to},
    checks::{Referee, Ruling},
    scan::{self, Request, Scan},
    store::Store,
    tally::Case,
    world::World,
    write::{Answer, Job},
};

pub struct Run {
    pub id: RunId,
    pub request: Request,
    pub scan: Scan,
    /// When it has something to do, unless the world changes first.
    pub wake: Option<Timestamp>,
    /// It is killed at this many points from now.
    pub life: Option<u32>,
    pub forecast: Option<Forecast>,
    /// The scan has looked at every member's real last write, so the forecast has all the facts.
    pub is_foreseeable: bool,
    pub steps: u32,
    /// `None` while the question is open.
    pub driver: Option<Driver>,
    /// A rollback's progress is no part of the stored record.
    own: Option<Rollout>,
    outbox: Vec<Job>,
    /// Instances that a hold or an error has taken out of the run.
    put_off: BTreeSet<usize>,
    /// The instances on which its write has landed.
    pub landed: BTreeSet<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Status {
    AtWork,
    Ended,
    Killed,
}

impl Run {
    pub fn new(id: RunId, request: Request, world: &World, store: &Store) -> Self {
        let scan = scan::scan(world, store, &request, &id);
        let (life, forecast, is_foreseeable, steps, driver, own, outbox, put_off, landed) = Default::default();
        Self {
            id,
            request,
            scan,
            wake: Some(world.now),
            life,
            forecast,
            is_foreseeable,
            steps,
            driver,
            own,
            outbox,
            put_off,
            landed,
        }
    }

    pub fn step(&mut self, world: &mut World, store: &mut Store, referee: &mut Referee) -> Ruling<Status> {
        self.steps += 1;
        let others = store.other_runs(&self.id, world.now);
        let mut driver = match self.driver.take() {
            Some(driver) => driver,
            None => self.open(world, store, referee, &others),
        };
        let status = self.work(&mut driver, world, store, referee, &others);
        self.driver = Some(driver);
        status
    }

    /// The instances that it could write and has not started.
    pub fn waits(&self) -> impl Iterator<Item = (usize, &Wait)> {
        self.driver.iter().flat_map(Driver::waits).map(|(candidate, wait)| (World::number_of(&candidate.id), wait))
    }

    fn work(
        &mut self,
        driver: &mut Driver,
        world: &mut World,
        store: &mut Store,
        referee: &mut Referee,
        others: &BTreeSet<RunId>,
    ) -> Ruling<Status> {
        let mut answers = Vec::new();
        for job in Vec::from_iter(self.outbox.extract_if(.., |job| job.due <= world.now)) {
            if self.is_killed(world, Case::KillBeforeSending) {
                return Ok(Status::Killed);
            }
            let rollout = self.own.as_ref().unwrap_or(&store.rollout);
            let is_vetoed = driver.vetoes(rollout, world.now).contains(&job.candidate.id);
            answers.push((job.plan.number, job.send(world, referee, self, is_vetoed)?));
            if self.is_killed(world, Case::KillAfterSending) {
                return Ok(Status::Killed);
            }
        }

        let present = Present { now: world.tick(), other_runs: others };
        for candidate in driver.withdraw(|id| scan::is_held(world, World::number_of(id))) {
            self.put_off.insert(World::number_of(&candidate.id));
            world.tally.count(Case::HeldInMidRun);
        }
        let mut touched: Vec<_> = answers.iter().map(|(number, _)| *number).collect();
        answers.into_iter().for_each(|(number, answer)| self.take_answer(driver, world, store, number, answer));
        self.watch(driver, world, store, present);
        self.start_writes(driver, world, store, referee, present)?;
        touched.extend(self.commit(world, store, referee)?);
        if self.is_killed(world, Case::KillWhileWatching) {
            return Ok(Status::Killed);
        }

        if self.steps == 1 {
            touched
                .extend(world.numbers().filter(|number| self.request.selected.contains(number) && self.own.is_none()));
        }
        annotations::update(self, world, store, &touched, present);
        let rollout = self.own.as_ref().unwrap_or(&store.rollout);
        if driver.is_at_work(rollout, present) {
            self.wake = self.next_wake(driver, rollout, present);
            return Ok(Status::AtWork);
        }
        if self.own.is_none() {
            self.store_approvals(driver, world, store);
            driver.close(&mut store.rollout, world.now);
            let touched = self.commit(world, store, referee)?;
            annotations::update(self, world, store, &touched, present);
        }
        Ok(Status::Ended)
    }

    fn is_killed(&mut self, world: &mut World, case: Case) -> bool {
        self.life = self.life.map(|life| life - 1);
        if self.life == Some(0) {
            world.tell(format_args!("{}: {case:?}", self.id));
            world.tally.count(case);
        }
        self.life == Some(0)
    }

    fn open(
        &mut self,
        world: &mut World,
        store: &mut Store,
        referee: &mut Referee,
        others: &BTreeSet<RunId>,
    ) -> Driver {
        let present = Present { now: world.tick(), other_runs: others };
        store.leases.insert(self.id.clone(), Timestamp::MAX);
        referee.note_run(world, self);
        if self.request.undoes.is_some() {
            let undone: BTreeSet<_> = world.numbers().flat_map(|number| self.undone_on(world, number)).collect();
            let values: Vec<_> = undone.into_iter().map(|value| (value, scan::SEEN_IN_ROW)).collect();
            let event = Event::RolledBack { run: &self.id, values: &values, restores: &[] };
            transition::apply(&mut store.rollout, event, present.now);
            store.approvals.clear();
            self.own = Some(Rollout::default());
        }
        let rollout = self.own.as_mut().unwrap_or(&mut store.rollout);
        let mut driver = Driver::open(self.scan.assignment.clone(), rollout);
        let has_adopted = rollout.changed_members().any(|id| rollout.member(id).is_some());
        world.tally.count_if(has_adopted, Case::Adoption);
        // The recovery of a failure that halts nothing is in a race with the run's writes.
        let is_racing = rollout.failures().any(|(_, failure)| !failure.halts);
        let is_known = rollout.members().all(|(_, member)| member.unconfirmed.is_none());
        self.is_foreseeable = is_known && !has_adopted && !is_racing;
        driver.begin(rollout, &self.scan.looks, present);
        if present.now > self.scan.assignment.demand.read_at + SECOND {
            driver.forget_looks();
        }
        // Only a run that stores approvals, or that the forecast is checked on, needs one.
        if !self.request.needs_approval && !self.scan.plans.is_empty() {
            self.forecast = Some(Forecast::of(&driver, rollout, present));
        }
        driver
    }

    /// The values that this run, if it is a rollback, takes from an instance.
    pub fn undone_on(&self, world: &World, number: usize) -> Vec<FieldValue> {
        let writes = self.request.undoes.iter().flatten().filter(|write| write.number == number);
        writes.flat_map(|write| write.paths().map(|path| world.field(write.to[path]).clone())).collect()
    }

    fn take_answer(&mut self, driver: &mut Driver, world: &World, store: &mut Store, number: usize, answer: Answer) {
        let (id, now) = (&world.instances[number].id, world.now);
        let undone = self.undone_on(world, number);
        let rollout = self.own.as_mut().unwrap_or(&mut store.rollout);
        match answer {
            Answer::Landed(baseline) => {
                driver.landed(rollout, id, Vec::new(), baseline, now);
                store.approvals.remove(&number);
                self.landed.insert(number);
                if store.rollout.member(id).is_some_and(|it| it.write.values.iter().any(|value| undone.contains(value)))
                {
                    driver.judge(&mut store.rollout, id, Verdict::Lost("was rolled back".into()), now);
                }
            }
            Answer::Lost => driver.lost(id),
            Answer::Requeued(candidate) => driver.not_written(rollout, id, Some(*candidate), now),
            Answer::NotWritten => {
                driver.not_written(rollout, id, None, now);
                self.put_off.insert(number);
            }
        }
    }

    fn watch(&mut self, driver: &mut Driver, world: &mut World, store: &mut Store, present: Present) {
        let rollout = self.own.as_mut().unwrap_or(&mut store.rollout);
        let mut looks = Vec::new();
        for (id, member) in driver.watched(rollout, present) {
            world.tally.count_if(member.is_pending() && member.watcher != self.id, Case::Takeover);
            looks.push(scan::look(world, World::number_of(id), member));
        }
        looks.into_iter().for_each(|look| driver.observe(rollout, look, present));
    }

    fn start_writes(
        &mut self,
        driver: &mut Driver,
        world: &mut World,
        store: &mut Store,
        referee: &mut Referee,
        present: Present,
    ) -> Ruling<()> {
        let rollout = self.own.as_mut().unwrap_or(&mut store.rollout);
        let places = self.request.options.max_in_flight.saturating_sub(driver.in_flight(rollout));
        for (id, action) in driver.start(rollout, places, present) {
            let plan = self.scan.plans[&World::number_of(&id)].clone();
            let is_correction = store.rollout.member(&id).is_some_and(|member| member.failure.is_some());
            let case = match action {
                Action::Write(Role::Rescue) => Case::Rescue,
                Action::Write(_) if is_correction => Case::Correction,
                Action::Write(Role::Canary) => Case::Canary,
                Action::Write(Role::Wave) => Case::Wave,
                _ => Case::Metadata,
            };
            world.tell(format_args!("{} records #{} as {case:?}", self.id, plan.number));
            world.tally.count(case);
            referee.check_start(world, self, &plan)?;

            let (found, undone) = (annotations::read(world, plan.number), self.undone_on(world, plan.number));
            let by = (&self.id, world.now);
            let slowest = SECOND * if world.one_in(5) { 60 } else { 2 };
            self.outbox.push(Job {
                annotation: annotation_for(&store.rollout, &id, &plan.uid, found.as_ref(), &undone, by),
                candidate: driver.writing()[&id].clone(),
                has_window: !is_correction && !self.request.options.ignores_timing && action != Action::WriteMetadata,
                recorded_at: world.now,
                due: world.now + up_to(&mut world.rng, slowest),
                plan,
            });
        }
        Ok(())
    }

    /// Ends a transaction, and returns the members that it has changed.
    fn commit(&mut self, world: &mut World, store: &mut Store, referee: &mut Referee) -> Ruling<Vec<usize>> {
        let changed: Vec<_> = store.rollout.changed_members().map(World::number_of).collect();
        for number in &changed {
            referee.check_member(world, self, *number, store.rollout.member(&world.instances[*number].id))?;
        }
        store.commit();
        Ok(changed)
    }

    fn next_wake(&self, driver: &Driver, rollout: &Rollout, present: Present) -> Option<Timestamp> {
        let soon = present.now + SECOND / 2;
        let looks = driver.watched(rollout, present).filter_map(|(id, member)| {
            let Some(soak) = driver.soak(id, member) else { return Some(soon) };
            soak.next_look().or(member.is_pending().then_some(soon))
        });
        let is_next = self.outbox.is_empty() && driver.waits().any(|(_, wait)| *wait == Wait::Turn);
        looks
            .map(|time| time.max(soon))
            .chain(self.outbox.iter().map(|job| job.due))
            .chain(is_next.then_some(soon))
            .min()
    }

    fn store_approvals(&self, driver: &Driver, world: &World, store: &mut Store) {
        let is_timed = |wait: &Wait| wait.not_before().is_some();
        let was_timed = self.forecast.as_ref().is_some_and(|forecast| forecast.waits.values().any(is_timed));
        if !driver.waits().any(|(_, wait)| is_timed(wait)) && (self.put_off.is_empty() || !was_timed) {
            return;
        }
        let options = self.request.options.clone();
        let grant =
            Grant { run: self.id.clone(), who: String::new(), at: world.now, allow: Allowances::default(), options };
        let waiting = driver.waits().filter(|(_, wait)| !wait.is_final()).map(|(it, _)| World::number_of(&it.id));
        let numbers = waiting.chain(self.put_off.iter().copied()).filter(|it| !self.scan.approved.contains(it));
        let plans: BTreeMap<_, _> = numbers.filter_map(|number| self.scan.plans.get_key_value(&number)).collect();
        for (number, plan) in plans {
            let (id, change) = (world.instances[*number].id.clone(), plan.change(world));
            store.approvals.insert(*number, Approval::new(id, "widget".into(), &plan.uid, &change, grant.clone()));
        }
    }
}
