//! The executor's loop. Each step is one transaction: it takes in what has happened, asks the
//! drivers what is next, and records that before anything is sent.

use std::{
    cell::RefCell,
    collections::{BTreeSet, HashMap, HashSet},
    time::Duration,
};

use tokio::{
    sync::mpsc,
    time::{Instant, sleep_until},
};

use super::{
    Event, Executed, Facts, Listener, Message, Monitor, Permit, PortalRecheck, ServiceWork, WhichRun, Writer,
    annotations::{self, Annotations},
    approvals,
    journal::Journal,
    monitor::Order,
    outcome::{Attempt, outcome},
    service::Service,
    write::{Landed, WriteJob, WriteResult},
    writer::Job,
};
use crate::{
    config::{Config, Holds},
    model::{Diagnostic, Health, InstanceId, Object, Outcome, ROLLOUT_ANNOTATION, State, text},
    plan::{FieldValue, InstancePlan, Rewrite},
    rollout::{Action, Look, Member, MemberState, Observation, Policy, Present, Role, Verdict, Wait, window::Opening},
    scan::Scanner,
    store::{Batch, Clock, Ending, Header, LEASE, Shared, Store},
};

/// The store is asked for news at least this often.
const POLL: Duration = Duration::from_millis(500);
/// While many writes are under way, their results are gathered for this long.
const GATHER: Duration = Duration::from_millis(100);
/// An instance whose health keeps changing is written as it is after this many tries.
const MOST_REQUEUES: usize = 3;

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub scanner: &'a Scanner,
    pub config: &'a Config,
    pub plans: &'a [InstancePlan],
    /// Objects that the monitor has read, and the scan had not.
    pub objects: &'a RefCell<HashMap<InstanceId, Object>>,
    pub permit: &'a Permit,
    pub recheck: &'a PortalRecheck,
}

pub struct Coordinator<'a, L> {
    context: Context<'a>,
    writer: &'a Writer<'a>,
    monitor: &'a Monitor<'a>,
    listener: &'a L,
    clock: Clock,
    journal: Journal,
    services: Vec<Service>,
    /// The place in `services` of each instance that has been dealt with.
    places: HashMap<InstanceId, usize>,
    attempts: HashMap<InstanceId, Attempt>,
    requeues: HashMap<InstanceId, usize>,
    annotations: Annotations,
    /// The stored holds that have been taken in.
    known_holds: Option<Vec<u64>>,
    held: HashMap<InstanceId, Diagnostic>,
    /// What the listener has been told.
    announced: HashSet<InstanceId>,
    done: HashMap<InstanceId, State>,
    renewed: Option<Instant>,
}

/// What follows from a transaction, once it has been stored.
#[derive(Default)]
struct Effects {
    writes: Vec<WriteJob>,
    /// The instances about which something may have changed.
    touched: BTreeSet<InstanceId>,
    waves: Vec<(usize, usize)>,
}

impl<'a, L: Listener> Coordinator<'a, L> {
    pub fn new(
        context: Context<'a>,
        writer: &'a Writer<'a>,
        monitor: &'a Monitor<'a>,
        listener: &'a L,
        header: Header,
        clock: Clock,
    ) -> Self {
        Self {
            context,
            writer,
            monitor,
            listener,
            clock,
            journal: Journal::new(header),
            services: Vec::new(),
            places: HashMap::new(),
            attempts: HashMap::new(),
            requeues: HashMap::new(),
            annotations: Annotations::default(),
            known_holds: None,
            held: HashMap::new(),
            announced: HashSet::new(),
            done: HashMap::new(),
            renewed: None,
        }
    }

    pub async fn run(
        mut self,
        store: &mut Store,
        work: Vec<ServiceWork>,
        has_waited: bool,
        mut inbox: mpsc::UnboundedReceiver<Message>,
    ) -> Result<Executed, Diagnostic> {
        let began = Instant::now();
        let effects = store
            .update(|state, batch| {
                self.open(state, batch, work, has_waited);
                self.step(state, batch, Vec::new())
            })
            .await?;
        let instances = self.services.iter().map(|it| it.work.forecast.instances()).sum();
        self.listener.emit(Event::Began { instances });
        self.carry_out(store.state(), effects, began);

        let mut lost_store = None;
        while lost_store.is_none() {
            let mut allowed = Vec::new();
            let messages = if self.is_at_work(store.state()) {
                self.receive(&mut inbox).await
            } else {
                allowed = self.ask_about_unverified(store.state()).await;
                if allowed.is_empty() {
                    break;
                }
                Vec::new()
            };
            let mut messages = Some(messages);
            let began = Instant::now();
            let stepped = store.update(|state, batch| {
                for place in allowed {
                    let (driver, rollout) = self.services[place].parts(state);
                    driver.allow_unverified(rollout, self.clock.now());
                    driver.forget_looks();
                }
                self.step(state, batch, messages.take().unwrap_or_default())
            });
            match stepped.await {
                Ok(effects) => self.carry_out(store.state(), effects, began),
                Err(why) => {
                    self.wind_down(store.state(), messages.unwrap_or_default(), &mut inbox).await;
                    lost_store = Some(why.about("stopped writing"));
                }
            }
        }

        let mut outcomes = None;
        if lost_store.is_none() {
            let closed = store.update(|state, batch| outcomes = Some(self.close(state, batch))).await;
            lost_store = closed.err();
        }
        let mut outcomes = outcomes.unwrap_or_else(|| self.outcomes(store.state()));
        if lost_store.is_none() {
            self.finish_annotations(store.state(), &mut inbox, &mut outcomes).await;
        }
        let trouble = lost_store.or_else(|| self.context.recheck.closed().cloned());
        Ok(Executed { outcomes, is_recorded: self.journal.is_recorded(), trouble })
    }

    fn other_runs(&self, state: &Shared) -> BTreeSet<crate::model::RunId> {
        state.other_runs(&self.journal.header.id, self.clock.now())
    }

    fn plan(&self, id: &InstanceId) -> Option<&'a InstancePlan> {
        InstancePlan::find(self.context.plans, id)
    }

    fn open(&mut self, state: &mut Shared, batch: &mut Batch, work: Vec<ServiceWork>, has_waited: bool) {
        let others = self.other_runs(state);
        let present = Present { now: self.clock.now(), other_runs: &others };
        let planner = &self.context.scanner.planner;
        if self.journal.header.undoes.is_some() || !self.journal.header.dismissed.is_empty() {
            self.journal.record_run(batch);
        }
        for work in work {
            let mut service = Service::open(work, state, present);
            let ServiceWork { name, assignment, forecast, undoing, .. } = &service.work;
            if has_waited {
                service.driver.forget_looks();
            }
            if assignment.retry_failed {
                batch.forget_rewrites(name);
            }
            for approval in state.approvals.values().filter(|it| undoing.is_some() && it.service == *name) {
                batch.withdraw_approval(&approval.instance);
            }
            for candidate in assignment.candidates.iter().filter(|it| it.subject.is_some()) {
                if let Some(plan) = self.plan(&candidate.id).filter(|_| !forecast.waits.contains_key(&candidate.id)) {
                    self.journal.approve(batch, planner, plan);
                }
            }
            self.services.push(service);
        }

        let places: HashMap<_, _> =
            self.services.iter().zip(0..).map(|(it, place)| (it.work.name.clone(), place)).collect();
        for (plan, detail) in self.context.plans.iter().filter_map(|plan| Some((plan, plan.detail.as_ref()?))) {
            let Some(place) = places.get(plan.outcome.row.service()).copied() else { continue };
            let (id, service) = (plan.id(), &self.services[place]);
            self.places.insert(id.clone(), place);
            let is_marked = plan.outcome.change.is_empty() && !service.work.undone_on(id).is_empty();
            let is_annotated = detail.instance.live.annotation(ROLLOUT_ANNOTATION).is_some();
            let is_concerned = match service.work.assignment.policy {
                Policy::Forward => is_annotated || service.rollout(state).member(id).is_some(),
                Policy::Rollback => is_marked,
            };
            if is_concerned {
                self.annotations.objects.insert(id.clone(), detail.instance.live.clone());
                self.annotations.outdated.insert(id.clone());
            }
        }
    }

    async fn receive(&self, inbox: &mut mpsc::UnboundedReceiver<Message>) -> Vec<Message> {
        let (synced_at, stop) = (self.context.permit.synced_at.get(), &self.context.permit.stop);
        let mut messages = Vec::new();
        tokio::select! {
            _ = inbox.recv_many(&mut messages, usize::MAX) => {}
            () = sleep_until(synced_at + POLL) => {}
            () = stop.cancelled(), if !stop.is_cancelled() => {}
        }
        let writing: usize = self.services.iter().map(|service| service.driver.writing().len()).sum();
        let mut results = messages.iter().filter(|message| matches!(message, Message::Written(..))).count();
        let enough = synced_at + if writing > 64 { GATHER } else { GATHER / 10 };
        while (results < writing || writing == 0) && !messages.is_empty() {
            let Ok(Some(message)) = tokio::time::timeout_at(enough, inbox.recv()).await else { break };
            results += usize::from(matches!(message, Message::Written(..)));
            messages.push(message);
        }
        messages
    }

    fn step(&mut self, state: &mut Shared, batch: &mut Batch, messages: Vec<Message>) -> Effects {
        let others = self.other_runs(state);
        let present = Present { now: self.clock.now(), other_runs: &others };
        if self.renewed.is_none_or(|renewed| renewed.elapsed() > LEASE / 5) {
            batch.renew_lease(&self.journal.header.id, present.now);
            self.renewed = Some(Instant::now());
        }
        if self.context.recheck.closed().is_some() {
            self.context.permit.stop.cancel();
        }

        let mut effects = Effects::default();
        self.take_in_holds(state, &mut effects);
        for message in messages {
            match message {
                Message::Written(id, result) => {
                    self.take_result(state, batch, &id, *result);
                    effects.touched.insert(id);
                }
                Message::Annotated(id, result) => self.annotations.finish(id, *result),
                Message::Looks(looks) => {
                    looks.into_iter().for_each(|look| self.take_look(state, look, present, &mut effects))
                }
            }
        }
        self.start_writes(state, batch, present, &mut effects);

        for (place, service) in self.services.iter_mut().enumerate() {
            for id in service.take_changed(state) {
                self.places.insert(id.clone(), place);
                effects.touched.insert(id);
            }
        }
        for id in &effects.touched {
            if let Some(outcome) = self.outcome(state, id).filter(|_| self.attempts.contains_key(id)) {
                self.journal.end(batch, &outcome, self.served(id));
            }
        }
        effects
    }

    /// Takes the instances out of the run that have been put on hold since it began.
    fn take_in_holds(&mut self, state: &Shared, effects: &mut Effects) {
        let numbers: Vec<_> = state.holds.iter().map(|hold| hold.number).collect();
        if self.known_holds.as_ref() == Some(&numbers) {
            return;
        }
        self.known_holds = Some(numbers);
        let mut holds = Holds::new(&[], &state.holds, &self.context.config.stages, self.clock.now());
        if self.context.scanner.planner.is_undoing() {
            holds = holds.for_rollback();
        }
        for plan in self.context.plans.iter().filter(|plan| plan.is_writable() && !holds.is_empty()) {
            let hold = holds.on(&plan.outcome.row);
            if let Some(hold) = hold.filter(|hold| plan.outcome.change.fields.iter().any(|field| hold.covers(field))) {
                self.held.insert(plan.id().clone(), hold.reason.clone());
            }
        }
        for service in &mut self.services {
            for candidate in service.driver.withdraw(|id| self.held.contains_key(id)) {
                self.attempts
                    .insert(candidate.id.clone(), Attempt::NotWritten(State::Held, self.held[&candidate.id].clone()));
                effects.touched.insert(candidate.id);
            }
        }
    }

    fn take_result(&mut self, state: &mut Shared, batch: &mut Batch, id: &InstanceId, result: WriteResult) {
        let (Some(plan), now) = (self.plan(id), self.clock.now()) else { return };
        let service = &mut self.services[self.places[id]];
        let name = service.work.name.clone();
        let (driver, rollout) = service.parts(state);
        let attempt = match (result, self.held.get(id)) {
            (WriteResult::Landed(Landed { object, baseline, served, refusal, notes }), _) => {
                let profile = self.context.scanner.planner.profile(&plan.outcome.row);
                let values = rollout.member(id).into_iter().flat_map(|member| &member.write.values);
                let spelt = values
                    .filter_map(|value| Some(FieldValue::live(profile, &value.path, &object)).filter(|it| it != value));
                driver.landed(rollout, id, spelt.collect(), baseline, now);
                if let Some(why) = refusal.as_ref().filter(|_| plan.outcome.change.touches_spec()) {
                    driver.judge(rollout, id, Verdict::Failed(why.message.clone()), now);
                }
                let is_watched = rollout.member(id).is_some_and(Member::is_watched);
                service.note_restored(state, id, now);
                plan.outcome
                    .change
                    .intended()
                    .for_each(|field| batch.rewrite(&name, Rewrite::of(id, &object.uid, field)));
                if state.approvals.remove(id).is_some() {
                    batch.withdraw_approval(id);
                }
                if is_watched || object.annotation(ROLLOUT_ANNOTATION).is_some() {
                    self.annotations.objects.insert(id.clone(), object);
                } else {
                    self.annotations.objects.remove(id);
                }
                Attempt::Written { served, refusal, notes }
            }
            (WriteResult::Uncertain(why), _) => {
                driver.lost(id);
                self.annotations.objects.remove(id);
                Attempt::Uncertain(why)
            }
            (WriteResult::NotWritten(result, why), _) => {
                driver.not_written(rollout, id, None, now);
                Attempt::NotWritten(result, why)
            }
            (WriteResult::Requeued(_), Some(hold)) => {
                driver.not_written(rollout, id, None, now);
                Attempt::NotWritten(State::Held, hold.clone())
            }
            (WriteResult::Requeued(mut candidate), None) => {
                if let Some(queued) = driver.writing().get(id) {
                    candidate.opening = queued.opening.clone();
                }
                driver.not_written(rollout, id, Some(candidate), now);
                *self.requeues.entry(id.clone()).or_default() += 1;
                return self.journal.set(batch, id, &Ending::not_started());
            }
        };
        self.attempts.insert(id.clone(), attempt);
    }

    fn take_look(&mut self, state: &mut Shared, look: Look, present: Present, effects: &mut Effects) {
        let Some(place) = self.places.get(&look.id) else { return };
        let (driver, rollout) = self.services[*place].parts(state);
        let is_canary =
            rollout.member(&look.id).is_some_and(|member| member.is_pending() && member.write.role == Role::Canary);
        if let (Observation::Seen(sample), true) = (&look.observation, is_canary) {
            let doing = match &sample.health {
                Health::Healthy { .. } | Health::NoSignal => "nothing is wrong so far, and it must stay so",
                other => other.describe(),
            };
            self.listener.emit(Event::Canary { id: &look.id, doing });
        }
        effects.touched.insert(look.id.clone());
        driver.observe(rollout, look, present);
    }

    fn start_writes(&mut self, state: &mut Shared, batch: &mut Batch, present: Present, effects: &mut Effects) {
        if self.context.permit.stop.is_cancelled() {
            return;
        }
        let mut in_flight: Vec<_> = self.services.iter().map(|it| it.driver.in_flight(it.rollout(state))).collect();
        let is_queued = |service: &&Service| service.driver.assignment.candidates.iter().any(|it| it.subject.is_some());
        let sharers = self.services.iter().filter(is_queued).count().max(1);
        // Those with the fewest under way go first, so that a large service cannot crowd out the others.
        let mut order: Vec<_> = (0..self.services.len()).collect();
        order.sort_by_key(|place| in_flight[*place]);
        for place in order {
            let service = &mut self.services[place];
            let most = service.work.assignment.options.max_in_flight;
            let free = most.saturating_sub(in_flight.iter().sum());
            let share = most.div_ceil(sharers).saturating_sub(in_flight[place]).max(free.div_ceil(sharers));
            let (driver, rollout) = service.parts(state);
            let started = driver.start(rollout, free.min(share), present);
            let is_new_wave = in_flight[place] == 0 && !started.is_empty();
            in_flight[place] = driver.in_flight(rollout);
            if is_new_wave {
                service.released = Instant::now();
                effects
                    .waves
                    .push((place, started.iter().filter(|(_, action)| *action == Action::Write(Role::Wave)).count()));
            }
            for (id, _) in started {
                effects.writes.extend(self.prepare_write(state, batch, place, &id));
            }
        }
    }

    fn prepare_write(&mut self, state: &Shared, batch: &mut Batch, place: usize, id: &InstanceId) -> Option<WriteJob> {
        let (plan, planner) = (self.plan(id)?, &self.context.scanner.planner);
        self.journal.approve(batch, planner, plan);
        self.journal.set(batch, id, &Ending::started());
        let service = &self.services[place];
        let (assignment, stored) = (&service.work.assignment, &state.rollouts[&service.work.name]);
        let live = self.annotations.objects.get(id).unwrap_or(&plan.detail.as_ref()?.instance.live);
        let by = (&self.journal.header.id, self.clock.now());
        let annotation =
            annotations::text_for(planner, stored, (id, live, Some(plan)), &service.work.undone_on(id), by);

        let mut candidate = service.driver.writing().get(id)?.clone();
        let is_correction = stored.member(id).is_some_and(|member| member.failure.is_some());
        if is_correction || assignment.options.ignores_timing || !candidate.touches_spec() {
            candidate.opening = Opening::default();
        }
        Some(WriteJob {
            plan: plan.clone(),
            candidate,
            annotation: annotation.ok().flatten(),
            options: assignment.options.clone(),
            policy: assignment.policy,
            released: service.released,
            may_requeue: self.requeues.get(id).is_none_or(|count| *count < MOST_REQUEUES),
        })
    }

    /// `began` is when the transaction did, which is as fresh as its news is.
    fn carry_out(&mut self, state: &Shared, effects: Effects, began: Instant) {
        let others = self.other_runs(state);
        let present = Present { now: self.clock.now(), other_runs: &others };
        let vetoed =
            self.services.iter().flat_map(|service| service.driver.vetoes(service.rollout(state), present.now));
        self.context.permit.revoked.replace(vetoed.chain(self.held.keys().cloned()).collect());
        self.context.permit.synced_at.set(began);

        for (place, size) in effects.waves {
            self.listener.emit(Event::Wave { service: &self.services[place].work.name, size });
        }
        effects.writes.into_iter().for_each(|job| self.writer.submit(Job::Write(job.into())));
        for (id, object) in self.context.objects.take() {
            self.annotations.objects.entry(id.clone()).or_insert(object);
            self.annotations.outdated.insert(id);
        }
        self.give_orders(state, &effects.touched, present);
        self.report(state, &effects.touched, present);
        self.annotations.outdated.extend(
            effects.touched.into_iter().filter(|id| self.annotations.objects.contains_key(id)).collect::<Vec<_>>(),
        );
        self.update_annotations(state);
    }

    /// Tells the monitor what to look at.
    fn give_orders(&mut self, state: &Shared, touched: &BTreeSet<InstanceId>, present: Present) {
        for id in touched {
            let service = &self.services[self.places[id]];
            let is_watched = |member| service.driver.watches(id, member, present);
            if !service.rollout(state).member(id).is_some_and(is_watched) {
                self.monitor.order(id, None);
            }
        }
        for (place, service) in self.services.iter().enumerate() {
            for (id, member) in service.driver.watched(service.rollout(state), present) {
                let soak = service.driver.soak(id, member);
                if soak.is_some() && self.monitor.is_watching(id) && !touched.contains(id) {
                    continue;
                }
                let is_urgent = member.is_pending() || soak.is_some_and(|soak| soak.is_recovering());
                let due = match soak {
                    Some(soak) => soak.next_look(),
                    None if self.monitor.is_awaiting_look(id) => continue,
                    None => Some(present.now),
                };
                let is_spent = member.state == MemberState::Failed && soak.is_some() && !is_urgent;
                self.places.insert(id.clone(), place);
                self.monitor.order(id, (!is_spent).then(|| Order { member: member.clone(), due, is_urgent }));
            }
        }
    }

    /// Tells the listener what has happened.
    fn report(&mut self, state: &Shared, touched: &BTreeSet<InstanceId>, present: Present) {
        let mut in_flight = 0;
        for service in &self.services {
            let rollout = service.rollout(state);
            in_flight += service.driver.in_flight(rollout);
            for (id, member) in
                rollout.members().filter(|(_, member)| member.is_pending() && member.unconfirmed.is_none())
            {
                let by = match () {
                    () if member.write.run == self.journal.header.id => WhichRun::This,
                    () if service.driver.watches(id, member, present) => WhichRun::Earlier,
                    () => WhichRun::Other,
                };
                let is_notable = member.write.role == Role::Canary || by == WhichRun::Earlier;
                if member.has_relapsed() && self.done.remove(id).is_some() {
                    self.listener.emit(Event::Relapsed(id));
                } else if is_notable && !service.work.assignment.options.no_wait && self.announced.insert(id.clone()) {
                    self.listener.emit(Event::Awaiting { id, by });
                }
            }
        }
        self.listener.emit(Event::InFlight(in_flight));
        for id in touched {
            let member = self.services[self.places[id]].rollout(state).member(id);
            let is_due = self.attempts.contains_key(id) || self.announced.contains(id);
            if let Some(outcome) = self.outcome(state, id).filter(|_| is_due && !member.is_some_and(Member::is_pending))
            {
                self.emit_done(&outcome);
            }
        }
    }

    fn emit_done(&mut self, outcome: &Outcome) {
        if self.done.insert(outcome.row.id.clone(), outcome.state) != Some(outcome.state) {
            self.listener.emit(Event::Done(outcome));
        }
    }

    fn update_annotations(&mut self, state: &Shared) {
        let planner = &self.context.scanner.planner;
        for id in std::mem::take(&mut self.annotations.outdated) {
            let service = &self.services[self.places[&id]];
            let stored = &state.rollouts[&service.work.name];
            let is_anothers = stored.member(&id).is_some_and(|member| {
                member.is_pending()
                    && member.watcher != self.journal.header.id
                    && self.other_runs(state).contains(&member.watcher)
            });
            // A write carries its own annotation, and the instance is touched again when that comes back.
            if is_anothers || service.driver.writing().contains_key(&id) || self.annotations.is_under_way(&id) {
                continue;
            }
            let Some(live) = self.annotations.objects.get(&id) else { continue };
            let plan = self.plan(&id);
            let is_restored = plan.is_some_and(|plan| plan.outcome.change.is_empty())
                || matches!(self.attempts.get(&id), Some(Attempt::Written { .. }));
            let undone = if is_restored { service.work.undone_on(&id) } else { Vec::new() };
            let by = (&self.journal.header.id, self.journal.header.started);
            let Ok(text) = annotations::text_for(planner, stored, (&id, live, plan), &undone, by) else { continue };
            if let Some(job) = self.annotations.job(&id, text) {
                self.writer.submit(Job::Annotate(job.into()));
            }
        }
    }

    fn is_at_work(&self, state: &Shared) -> bool {
        let others = self.other_runs(state);
        let present = Present { now: self.clock.now(), other_runs: &others };
        self.services.iter().any(|service| match self.context.permit.stop.is_cancelled() {
            true => !service.driver.writing().is_empty(),
            false => service.driver.is_at_work(service.rollout(state), present),
        })
    }

    /// The places of the services for which the operator says to go on.
    async fn ask_about_unverified(&mut self, state: &Shared) -> Vec<usize> {
        let mut allowed = Vec::new();
        for place in (0..self.services.len()).filter(|_| !self.context.permit.stop.is_cancelled()) {
            let was_asked = std::mem::replace(&mut self.services[place].was_asked, true);
            let service = &self.services[place];
            let mut waits = service.driver.waits().filter(|(_, wait)| matches!(wait, Wait::Unverified { .. }));
            let Some((_, wait)) = waits.next().filter(|_| !was_asked) else { continue };
            let reason = wait.explain(&service.work.name, service.rollout(state));
            let answer = self.listener.allows_unverified(&service.work.name, &reason, 1 + waits.count());
            if self.context.permit.stop.run_until_cancelled(answer).await == Some(true) {
                allowed.push(place);
            }
        }
        allowed
    }

    /// The store is gone, so nothing more is sent. What is under way is still waited for and reported.
    async fn wind_down(
        &mut self,
        state: &Shared,
        mut messages: Vec<Message>,
        inbox: &mut mpsc::UnboundedReceiver<Message>,
    ) {
        self.context.permit.stop.cancel();
        let (mut state, mut unused) = (state.clone(), Batch::default());
        loop {
            for message in messages {
                if let Message::Written(id, result) = message {
                    self.take_result(&mut state, &mut unused, &id, *result);
                }
            }
            messages = std::iter::from_fn(|| inbox.try_recv().ok()).collect();
            if messages.is_empty() && self.writer.is_idle() {
                return;
            }
            if messages.is_empty() {
                messages.extend(inbox.recv().await);
            }
        }
    }

    /// The last transaction. The outcomes are taken before a rollout that has ended loses its members.
    fn close(&mut self, state: &mut Shared, batch: &mut Batch) -> HashMap<InstanceId, Outcome> {
        let (now, outcomes) = (self.clock.now(), self.outcomes(state));
        let mut unfinished: Vec<_> = outcomes
            .values()
            .filter(|it| self.journal.has(&it.row.id) && !self.done.contains_key(&it.row.id))
            .collect();
        unfinished.sort_by_key(|outcome| &outcome.row.id);
        for outcome in unfinished {
            let id = &outcome.row.id;
            if self.attempts.contains_key(id) || outcome.state != State::Drifted {
                self.journal.end(batch, outcome, self.served(id));
            }
            if outcome.is_written {
                self.emit_done(outcome);
            }
        }
        for service in &mut self.services {
            if self.context.permit.stop.is_cancelled() || service.work.undoing.is_some() {
                continue;
            }
            for approval in approvals::to_store(service, self.context.plans, &self.attempts, now) {
                self.journal.record_run(batch);
                batch.approve(&approval);
                state.approvals.insert(approval.instance.clone(), approval);
            }
            let (driver, rollout) = service.parts(state);
            driver.close(rollout, now);
            self.annotations
                .outdated
                .extend(service.take_changed(state).into_iter().filter(|id| self.places.contains_key(id)));
        }
        self.journal.finish(batch, now);
        batch.release_lease(&self.journal.header.id);
        outcomes
    }

    async fn finish_annotations(
        &mut self,
        state: &Shared,
        inbox: &mut mpsc::UnboundedReceiver<Message>,
        outcomes: &mut HashMap<InstanceId, Outcome>,
    ) {
        self.places.keys().for_each(|id| self.monitor.order(id, None));
        self.update_annotations(state);
        while !self.annotations.is_idle() {
            if let Some(Message::Annotated(id, result)) = inbox.recv().await {
                self.annotations.finish(id, *result);
                self.update_annotations(state);
            }
        }
        for (id, why) in &self.annotations.failures {
            if let Some(outcome) = outcomes.get_mut(id) {
                outcome.notes.push(format!(
                    "its rollout annotation is left for the next run: {}",
                    text::shortened(&why.message, 300)
                ));
            }
        }
    }

    fn served(&self, id: &InstanceId) -> Option<crate::model::Change> {
        match self.attempts.get(id)? {
            Attempt::Written { served, .. } => served.clone(),
            _ => None,
        }
    }

    fn outcome(&self, state: &Shared, id: &InstanceId) -> Option<Outcome> {
        self.outcome_with(state, id, None)
    }

    fn outcome_with(&self, state: &Shared, id: &InstanceId, wait: Option<&Wait>) -> Option<Outcome> {
        let service = &self.services[*self.places.get(id)?];
        let rollout = service.rollout(state);
        let facts = Facts {
            service: &service.work.name,
            policy: service.work.assignment.policy,
            rollout,
            attempt: self.attempts.get(id),
            wait,
            soak: rollout.member(id).and_then(|member| service.driver.soak(id, member)),
            is_approved: true,
        };
        Some(outcome(self.plan(id)?, &facts))
    }

    fn outcomes(&self, state: &Shared) -> HashMap<InstanceId, Outcome> {
        let is_stopped = self.context.permit.stop.is_cancelled();
        let mut waits = HashMap::new();
        for service in &self.services {
            let unsent = service.work.assignment.candidates.iter().filter(|it| it.subject.is_some());
            waits.extend(unsent.map(|candidate| (&candidate.id, &Wait::Turn)));
            let lasting = service.driver.waits().filter(|(_, wait)| !is_stopped || wait.is_final());
            waits.extend(lasting.map(|(candidate, wait)| (&candidate.id, wait)));
        }
        let outcome = |id: &InstanceId| Some((id.clone(), self.outcome_with(state, id, waits.get(id).copied())?));
        self.places.keys().filter_map(outcome).collect()
    }
}
