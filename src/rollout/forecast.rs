//! How a run will go if nothing more goes wrong. It plays the run on a copy of the record.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;

use super::{
    Action, Candidate, Driver, Fitness, Present, Role, Rollout, Soak, Target, TargetState, Terms, Timing, Verdict, Wait,
};
use crate::{health::Effect, model::InstanceId};

#[derive(Clone, Default)]
pub struct Forecast {
    /// Instances that an earlier run wrote, and that this one is going to wait for.
    pub resumed: usize,
    pub steps: Vec<Step>,
    /// Canaries that `steps` counts among the waves.
    pub more_canaries: usize,
    /// Instances of which only metadata changes.
    pub metadata_only: usize,
    pub least_time: Duration,
    /// Every instance that will not be written in this run, with the reason.
    pub waits: BTreeMap<InstanceId, Wait>,
    /// The instance whose window opens first, if the rollout cannot start before that.
    pub later_canary: Option<(InstanceId, Timestamp)>,
}

#[derive(Clone)]
pub enum Step {
    Canary(InstanceId),
    Wave(usize),
}

/// Playing a canary takes a pass over the whole service, so only this many steps are played one by one.
const PLAYED_STEPS: usize = 50;

impl Forecast {
    pub fn of(driver: &Driver, rollout: &Rollout, present: Present) -> Self {
        let (mut driver, mut rollout, now) = (driver.clone(), rollout.clone(), present.now);
        let mut forecast = Self::default();
        let mut recovering = Vec::new();
        if !driver.assignment.options.no_wait {
            for (id, member) in driver.watched(&rollout, present) {
                let holds = driver.soak(id, member).filter(|soak| soak.is_recovering()).map(Soak::holds);
                forecast.resumed += usize::from(member.is_pending() || holds.is_some());
                recovering.extend(holds.map(|holds| (id.clone(), holds.to_vec())));
            }
            let promising = rollout.members().filter(|(_, member)| member.is_pending() && member.trouble().is_none());
            for id in Vec::from_iter(promising.map(|(id, _)| id.clone())) {
                pass(&driver, &mut rollout, &id, now);
            }
        }
        loop {
            if forecast.steps.len() == PLAYED_STEPS {
                forecast.more_canaries += assume_proven(&mut rollout);
            }
            let started = driver.start_unchecked(&mut rollout, usize::MAX, now);
            if started.is_empty() && recovering.is_empty() {
                break;
            }
            // A run starts what it can before any soak is over.
            for (id, holds) in
                recovering.drain(..).filter(|(id, _)| !driver.writing().get(id).is_some_and(Candidate::touches_spec))
            {
                driver.judge(&mut rollout, &id, Verdict::Passed { holds, restarts: 0 }, now);
            }
            forecast.add_step(&driver, &rollout, &started);
            for (id, _) in &started {
                match driver.assume_written(id).filter(Candidate::touches_spec).map(|candidate| candidate.fitness()) {
                    // Correcting a failed instance that is suspended ends no halt.
                    Some(Fitness::Dormant) => {
                        driver.judge(&mut rollout, id, Verdict::Dormant("was suspended".into()), now)
                    }
                    Some(_) => pass(&driver, &mut rollout, id, now),
                    None => {}
                }
            }
        }
        forecast.waits = driver.waits().map(|(candidate, wait)| (candidate.id.clone(), wait.clone())).collect();
        if forecast.steps.is_empty() && rollout.header().start.is_none() {
            let by_window = driver.waits().filter_map(|(candidate, wait)| match wait {
                Wait::Until { time, cause: Timing::Window } => Some((candidate.id.clone(), *time)),
                _ => None,
            });
            forecast.later_canary = by_window.min_by_key(|(_, time)| *time);
        }
        forecast
    }

    /// How many instances are going to be written or waited for.
    pub fn instances(&self) -> usize {
        let size = |step: &Step| match step {
            Step::Canary(_) => 1,
            Step::Wave(size) => *size,
        };
        self.resumed + self.metadata_only + self.steps.iter().map(size).sum::<usize>()
    }

    pub fn writes_anything(&self) -> bool {
        !self.steps.is_empty() || self.metadata_only > 0
    }

    fn add_step(&mut self, driver: &Driver, rollout: &Rollout, started: &[(InstanceId, Action)]) {
        let (options, policy) = (&driver.assignment.options, driver.assignment.policy);
        let terms = Terms { options, policy, allows_unverified: false, is_waived: false };
        let (mut wave, mut soaks) = (0, Vec::new());
        let mut canary = None;
        for (id, action) in started {
            match action {
                Action::Write(Role::Canary) => canary = Some(Step::Canary(id.clone())),
                Action::Write(_) => wave += 1,
                _ => self.metadata_only += 1,
            }
            if let Some(member) = rollout.member(id).filter(|it| it.is_pending() && *action != Action::WriteMetadata) {
                let confirms = driver.writing()[id].writable.as_ref().is_some_and(|writable| writable.confirms);
                soaks.push(terms.soak(&member.write, Effect::Shown, confirms));
            }
        }
        self.steps.extend((wave > 0).then_some(Step::Wave(wave)).into_iter().chain(canary));
        self.least_time += soaks.chunks(options.max_in_flight).filter_map(|batch| batch.iter().max()).sum::<Duration>();
    }
}

/// Returns how many of the values would have needed a canary of their own.
fn assume_proven(rollout: &mut Rollout) -> usize {
    let is_untried = |target: &Target| target.state == TargetState::Untried;
    let canaries = rollout.targets().filter(|(_, target)| is_untried(target) && target.is_shared()).count();
    rollout
        .targets
        .edit(|_, target| is_untried(target).then(|| Some(Target { state: TargetState::Proven, ..target.clone() })));
    canaries
}

fn pass(driver: &Driver, rollout: &mut Rollout, id: &InstanceId, now: Timestamp) {
    if let Some(member) = rollout.member(id).filter(|_| !driver.assignment.options.no_wait) {
        let verdict = Verdict::Passed { holds: member.write.values.clone(), restarts: 0 };
        driver.judge(rollout, id, verdict, now);
    }
}
