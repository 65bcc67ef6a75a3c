//! Runs all services side by side, within the limit on unsettled instances.

use std::{collections::BTreeMap, sync::Arc};

use futures::{
    FutureExt, StreamExt,
    future::LocalBoxFuture,
    stream::{self, FuturesUnordered},
};
use tokio::time::Instant;

use super::{Event, Rollout, job::Job, turn::Participant};
use crate::{
    model::State,
    rollout::{
        Action, options,
        schedule::{Schedule, StepResult, Turn},
    },
};

enum Step {
    /// The jobs of one control plane that needed no wave.
    Direct(Vec<Job>),
    TurnEnded(Box<Participant>, StepResult),
    Retried(Box<Participant>, StepResult),
    Relapsed(Box<Participant>),
    Rested(Box<Participant>),
}

struct Service {
    schedule: Schedule<Job>,
    wave_began: Instant,
}

struct Executor<'a> {
    rollout: &'a Rollout<'a>,
    services: BTreeMap<String, Service>,
    running: FuturesUnordered<LocalBoxFuture<'a, Step>>,
    unsettled: usize,
    direct_batches: usize,
    done: Vec<Job>,
}

impl<'a> Rollout<'a> {
    pub(super) async fn conduct(&'a self, jobs: Vec<Job>) -> Vec<Job> {
        let mut executor = Executor {
            rollout: self,
            services: BTreeMap::new(),
            running: FuturesUnordered::new(),
            unsettled: 0,
            direct_batches: 0,
            done: Vec::with_capacity(jobs.len()),
        };
        executor.assign(jobs);
        loop {
            executor.start_what_may();
            match executor.running.next().await {
                Some(step) => executor.handle(step),
                None => return executor.done,
            }
        }
    }

    async fn write_directly(&self, jobs: Vec<Job>) -> Vec<Job> {
        let concurrency = jobs.first().map_or(1, |job| job.api.cluster.limits.concurrency);
        let write = async |mut job: Job| {
            if job.plan.is_writable() {
                self.write(&mut job, None).await;
            } else if self.reason_to_stop().is_none() {
                self.tidy(&mut job).await;
            }
            self.record(&job);
            job
        };
        stream::iter(jobs).map(write).buffer_unordered(concurrency).collect().await
    }
}

impl<'a> Executor<'a> {
    fn assign(&mut self, jobs: Vec<Job>) {
        let (rollout, planner) = (self.rollout, &self.rollout.scanner.planner);
        let mut direct: BTreeMap<Arc<str>, Vec<Job>> = BTreeMap::new();
        let mut waved: BTreeMap<String, [Vec<_>; 2]> = BTreeMap::new();
        for job in jobs {
            match rollout.options.action(planner, &job.plan) {
                Some(action @ (Action::InWave | Action::Resume)) => {
                    let [queued, resumed] = waved.entry(job.plan.outcome.row.service().to_owned()).or_default();
                    if action == Action::Resume { resumed } else { queued }
                        .push((options::candidate(planner, &job.plan), job));
                }
                _ => direct.entry(job.id().control_plane.clone()).or_default().push(job),
            }
        }
        self.direct_batches = direct.len();
        self.running
            .extend(direct.into_values().map(|jobs| rollout.write_directly(jobs).map(Step::Direct).boxed_local()));
        for (name, [queued, resumed]) in waved {
            let waves = rollout.options.waves.sizes(queued.len(), !resumed.is_empty());
            let mut schedule = Schedule::new(queued, waves, rollout.options.max_failures);
            for (candidate, job) in resumed {
                self.start(job, schedule.resume(candidate));
            }
            self.services.insert(name, Service { schedule, wave_began: Instant::now() });
        }
    }

    fn start(&mut self, job: Job, turn: Turn) {
        let rollout = self.rollout;
        let subscription = rollout.watches.follow(&job.api, job.id());
        let mut participant = Box::new(Participant { job, turn, subscription });
        self.unsettled += 1;
        self.running.push(Box::pin(async move {
            let result = rollout.take_turn(&mut participant).await;
            Step::TurnEnded(participant, result)
        }));
    }

    fn start_what_may(&mut self) {
        let rollout = self.rollout;
        let stop = rollout.reason_to_stop();
        for Service { schedule, .. } in self.services.values_mut() {
            let mut left: Vec<_> =
                schedule.take_halted().into_iter().map(|(job, why)| (job, State::Halted, why)).collect();
            if let Some((state, why)) = &stop {
                left.extend(schedule.take_waiting().map(|job| (job, *state, why.clone())));
            }
            for (mut job, state, why) in left {
                job.end(state, why);
                rollout.record(&job);
                self.done.push(job);
            }
        }
        // One from each service in turn, so that a large one cannot crowd out the others.
        let mut turns = Vec::new();
        loop {
            let before = turns.len();
            for (name, Service { schedule, wave_began }) in &mut self.services {
                if self.unsettled + turns.len() >= rollout.options.max_in_flight {
                    break;
                }
                if let Some(size) = schedule.open_wave() {
                    *wave_began = Instant::now();
                    rollout.emit(Event::Wave { service: name, size });
                }
                turns.extend(schedule.next_turn().map(|(turn, job)| (Job { released: *wave_began, ..job }, turn)));
            }
            if turns.len() == before {
                break;
            }
        }
        turns.into_iter().for_each(|(job, turn)| self.start(job, turn));
        rollout.emit(Event::Unsettled(self.unsettled));
        if self.direct_batches == 0 && self.services.values().all(|service| service.schedule.is_done()) {
            rollout.ending.cancel();
        }
    }

    fn schedule(&mut self, job: &Job) -> &mut Schedule<Job> {
        &mut self.services.get_mut(job.plan.outcome.row.service()).expect("its service has a schedule").schedule
    }

    fn handle(&mut self, step: Step) {
        let rollout = self.rollout;
        match step {
            Step::Direct(jobs) => {
                self.direct_batches -= 1;
                self.done.extend(jobs);
            }
            Step::TurnEnded(participant, result) => self.settle(*participant, result),
            Step::Retried(participant, result) => {
                self.schedule(&participant.job).end_relapse();
                self.settle(*participant, result);
            }
            Step::Relapsed(mut participant) => {
                self.unsettled += 1;
                self.schedule(&participant.job).relapse();
                rollout.emit(Event::Relapsed(participant.job.id()));
                self.running.push(Box::pin(async move {
                    let result = rollout.retry(&mut participant).await;
                    Step::Retried(participant, result)
                }));
            }
            Step::Rested(participant) => self.done.push(participant.job),
        }
    }

    fn settle(&mut self, Participant { job, turn, subscription }: Participant, result: StepResult) {
        let rollout = self.rollout;
        self.unsettled -= 1;
        let (id, stays_watched) = (job.id().clone(), matches!(result, StepResult::Passed) && job.was_tried);
        // An interrupted trial halts nothing: the next run takes it up.
        let result = match result {
            StepResult::Inconclusive if rollout.stop.is_cancelled() => StepResult::Withdrawn(Vec::new()),
            result => result,
        };
        let Some(job) = self.schedule(&job).settle(&turn, &id, result, job) else { return };
        rollout.record(&job);
        if !stays_watched {
            return self.done.push(job);
        }
        let mut participant = Box::new(Participant { job, turn, subscription });
        self.running.push(Box::pin(async move {
            if rollout.keep_watching(&mut participant).await {
                Step::Relapsed(participant)
            } else {
                Step::Rested(participant)
            }
        }));
    }
}
