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
        Duty, pace,
        schedule::{Fate, Schedule, Turn},
    },
};

enum Step {
    /// The jobs of one control plane that needed no wave.
    Direct(Vec<Job>),
    TurnEnded(Box<Participant>, Fate),
    Retried(Box<Participant>, Fate),
    Relapsed(Box<Participant>),
    Rested(Box<Participant>),
}

struct Service {
    schedule: Schedule<Job>,
    wave_began: Instant,
}

struct Conductor<'a> {
    rollout: &'a Rollout<'a>,
    services: BTreeMap<String, Service>,
    running: FuturesUnordered<LocalBoxFuture<'a, Step>>,
    unsettled: usize,
    direct_batches: usize,
    done: Vec<Job>,
}

impl<'a> Rollout<'a> {
    pub(super) async fn conduct(&'a self, jobs: Vec<Job>) -> Vec<Job> {
        let mut conductor = Conductor {
            rollout: self,
            services: BTreeMap::new(),
            running: FuturesUnordered::new(),
            unsettled: 0,
            direct_batches: 0,
            done: Vec::with_capacity(jobs.len()),
        };
        conductor.assign(jobs);
        loop {
            conductor.start_what_may();
            match conductor.running.next().await {
                Some(step) => conductor.handle(step),
                None => return conductor.done,
            }
        }
    }

    async fn write_directly(&self, jobs: Vec<Job>) -> Vec<Job> {
        let concurrency = jobs.first().map_or(1, |job| job.api.cluster.limits.concurrency);
        let write = async |mut job: Job| {
            if job.finding.is_writable() {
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

impl<'a> Conductor<'a> {
    fn assign(&mut self, jobs: Vec<Job>) {
        let (rollout, planner) = (self.rollout, &self.rollout.surveyor.planner);
        let mut direct: BTreeMap<Arc<str>, Vec<Job>> = BTreeMap::new();
        let mut waved: BTreeMap<String, [Vec<_>; 2]> = BTreeMap::new();
        for job in jobs {
            match rollout.pace.duty(planner, &job.finding) {
                Some(duty @ (Duty::InWave | Duty::Resume)) => {
                    let [queued, resumed] = waved.entry(job.finding.outcome.row.service().to_owned()).or_default();
                    if duty == Duty::Resume { resumed } else { queued }
                        .push((pace::candidate(planner, &job.finding), job));
                }
                _ => direct.entry(job.id().control_plane.clone()).or_default().push(job),
            }
        }
        self.direct_batches = direct.len();
        self.running
            .extend(direct.into_values().map(|jobs| rollout.write_directly(jobs).map(Step::Direct).boxed_local()));
        for (name, [queued, resumed]) in waved {
            let waves = rollout.pace.waves.sizes(queued.len(), !resumed.is_empty());
            let mut schedule = Schedule::new(queued, waves, rollout.pace.max_failures);
            for (candidate, job) in resumed {
                self.start(job, schedule.resume(candidate));
            }
            self.services.insert(name, Service { schedule, wave_began: Instant::now() });
        }
    }

    fn start(&mut self, job: Job, turn: Turn) {
        let rollout = self.rollout;
        let feed = rollout.watches.follow(&job.api, job.id());
        let mut participant = Box::new(Participant { job, turn, feed });
        self.unsettled += 1;
        self.running.push(Box::pin(async move {
            let fate = rollout.take_turn(&mut participant).await;
            Step::TurnEnded(participant, fate)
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
                if self.unsettled + turns.len() >= rollout.pace.max_in_flight {
                    break;
                }
                if let Some(size) = schedule.open_wave() {
                    *wave_began = Instant::now();
                    rollout.tell(Event::Wave { service: name, size });
                }
                turns.extend(schedule.next().map(|(turn, job)| (Job { released: *wave_began, ..job }, turn)));
            }
            if turns.len() == before {
                break;
            }
        }
        turns.into_iter().for_each(|(job, turn)| self.start(job, turn));
        rollout.tell(Event::Unsettled(self.unsettled));
        if self.direct_batches == 0 && self.services.values().all(|service| service.schedule.is_done()) {
            rollout.ending.cancel();
        }
    }

    fn schedule(&mut self, job: &Job) -> &mut Schedule<Job> {
        &mut self.services.get_mut(job.finding.outcome.row.service()).expect("its service has a schedule").schedule
    }

    fn handle(&mut self, step: Step) {
        let rollout = self.rollout;
        match step {
            Step::Direct(jobs) => {
                self.direct_batches -= 1;
                self.done.extend(jobs);
            }
            Step::TurnEnded(participant, fate) => self.settle(*participant, fate),
            Step::Retried(participant, fate) => {
                self.schedule(&participant.job).end_relapse();
                self.settle(*participant, fate);
            }
            Step::Relapsed(mut participant) => {
                self.unsettled += 1;
                self.schedule(&participant.job).relapse();
                rollout.tell(Event::Relapsed(participant.job.id()));
                self.running.push(Box::pin(async move {
                    let fate = rollout.retry(&mut participant).await;
                    Step::Retried(participant, fate)
                }));
            }
            Step::Rested(participant) => self.done.push(participant.job),
        }
    }

    fn settle(&mut self, Participant { job, turn, feed }: Participant, fate: Fate) {
        let rollout = self.rollout;
        self.unsettled -= 1;
        let (id, stays_watched) = (job.id().clone(), matches!(fate, Fate::Passed) && job.was_tried);
        // An interrupted trial halts nothing: the next run takes it up.
        let fate = match fate {
            Fate::Inconclusive if rollout.stop.is_cancelled() => Fate::Withdrawn(Vec::new()),
            fate => fate,
        };
        let Some(job) = self.schedule(&job).settle(&turn, &id, fate, job) else { return };
        rollout.record(&job);
        if !stays_watched {
            return self.done.push(job);
        }
        let mut participant = Box::new(Participant { job, turn, feed });
        self.running.push(Box::pin(async move {
            if rollout.keep_watching(&mut participant).await {
                Step::Relapsed(participant)
            } else {
                Step::Rested(participant)
            }
        }));
    }
}
