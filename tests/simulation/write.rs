//! Sends one recorded write, after the checks that the executor makes just before.

use jiff::Timestamp;
use reconcile::{
    health::Baseline,
    plan::annotation::Annotation,
    rollout::{Candidate, Fitness},
};

use crate::{
    annotations,
    checks::{Referee, Ruling},
    run::Run,
    scan::{self, Plan},
    tally::Case,
    world::World,
};

pub struct Job {
    pub plan: Plan,
    pub candidate: Candidate,
    pub annotation: Annotation,
    pub has_window: bool,
    pub recorded_at: Timestamp,
    pub due: Timestamp,
}

pub enum Answer {
    Landed(Baseline),
    /// It may have been written.
    Lost,
    /// It was not sent, and the scheduler decides anew.
    Requeued(Box<Candidate>),
    NotWritten,
}

impl Job {
    pub fn send(mut self, world: &mut World, referee: &mut Referee, run: &Run, is_vetoed: bool) -> Ruling<Answer> {
        let (plan, number, now) = (&self.plan, self.plan.number, world.tick());
        let is_rollback = run.request.undoes.is_some();
        let is_as_read = world.object(number).is_some_and(|live| live.uid == plan.uid && live.values == plan.from);
        let is_asked = is_rollback || world.instances[number].row == Some(plan.to);
        if !is_as_read || !is_asked || world.outage(number).is_some() || scan::is_held(world, number) {
            world.tell(format_args!("{} cannot write #{number}", run.id));
            return Ok(Answer::NotWritten);
        }

        let picked = self.candidate.writable.take().expect("it is writable");
        let mut writable = scan::subject_of(world, plan);
        if is_rollback {
            writable = writable.for_rollback(picked.fitness == Fitness::Unhealthy);
        }
        let is_shut = self.has_window && self.candidate.opening.next_open(now) != Some(now);
        if is_vetoed || is_shut || writable.fitness != picked.fitness {
            world.tell(format_args!("{} puts #{number} back into its queue", run.id));
            world.tally.count_if(is_vetoed, Case::Veto);
            return Ok(Answer::Requeued(Candidate { writable: Some(writable), ..self.candidate }.into()));
        }

        let is_lost = !referee.is_calm && world.one_in(15);
        world.tally.count_if(is_lost, Case::LostAnswer);
        if !is_lost || world.rng.bool() {
            world.tell(format_args!("{} writes #{number}: {:?} to {:?}", run.id, plan.from, plan.to));
            referee.check_write(world, run, plan, self.recorded_at)?;
            world.edit(number, plan.to);
            referee.truth.note_mended(world);
            annotations::set(world, number, self.annotation);
        }
        if is_lost {
            world.tell(format_args!("{} gets no answer about #{number}", run.id));
        }
        Ok(if is_lost { Answer::Lost } else { Answer::Landed(writable.baseline) })
    }
}
