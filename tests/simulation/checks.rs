//! The promises about single writes and failures. Those about the end are in `calm`.

use jiff::Timestamp;
use reconcile::rollout::{Member, MemberState};

use crate::{
    calendar::{DAY, MINUTE},
    run::Run,
    scan::{self, Plan},
    tally::Case,
    truth::{Truth, Victim},
    world::{Flaw, World},
};

/// The error says which promise was broken.
pub type Ruling<T> = Result<T, String>;

pub struct Referee {
    pub truth: Truth,
    /// Faults have stopped.
    pub is_calm: bool,
    /// The writes of each run that went forward, for rollbacks to choose from.
    pub journal: Vec<(reconcile::model::RunId, Plan)>,
    /// The instances for which each store has a failure.
    failed: [Vec<bool>; 2],
    last_retry: Timestamp,
    /// `--max-failures` is above zero.
    allows_failures: bool,
}

impl Referee {
    pub fn new(world: &World, has_two_stores: bool) -> Self {
        let (truth, failed) = (Truth::new(world, has_two_stores), [0, 1].map(|_| vec![false; world.instances.len()]));
        Self { truth, is_calm: false, journal: Vec::new(), failed, last_retry: Timestamp::MIN, allows_failures: false }
    }

    /// The operator has said yes to a run.
    pub fn note_run(&mut self, world: &mut World, run: &Run) {
        let truth = &mut self.truth;
        truth.has_allowed_unverified |= run.request.options.allow_unverified && run.request.undoes.is_none();
        self.allows_failures |= run.request.options.max_failures > 0;
        if run.request.retry_failed {
            truth.edits.iter_mut().for_each(|edit| edit.victim = None);
            truth.rolled_back.clear();
            self.last_retry = world.now;
        }
        // `--no-wait` also skips an earlier run's canary, unless that was seen to be unhealthy.
        if run.request.options.no_wait {
            let read_at = run.scan.assignment.demand.read_at;
            let has_shown = |number: usize| {
                world.instances[number].signal.is_verifiable()
                    && world.flaws(number).any(|(_, shows_at)| shows_at <= read_at)
            };
            let is_skipped = |victim: &mut Victim| world.object(victim.number).is_some() && !has_shown(victim.number);
            for edit in &mut truth.edits {
                edit.victim.take_if(is_skipped);
            }
            truth.pasts.iter_mut().flat_map(|past| &mut past.last_write).for_each(|write| write.is_on_trial = false);
        }
        for write in run.request.undoes.iter().flatten() {
            // A failed instance that passes with a value frees it, and only a bad value rules that out.
            let is_hopeless = |value: &usize| world.values[*value].flaw.is_some_and(Flaw::shows_within_soak);
            let values = write.paths().map(|path| write.to[path]).filter(is_hopeless);
            truth.rolled_back.extend(values.filter(|_| !truth.has_two_stores && !truth.has_allowed_unverified));
            truth.may_need_retry = true;
            let is_undone = |value| write.paths().any(|path| world.field(path).path == world.field(value).path);
            for edit in truth.edits.iter_mut().filter(|edit| edit.victim.as_ref().is_some_and(|it| is_undone(it.value)))
            {
                // Its block takes the place of the halt, and another store may never learn of that.
                edit.victim.take_if(|_| truth.has_two_stores);
                edit.victim.iter_mut().for_each(|victim| victim.is_mended = true);
            }
        }
        truth.forget_withdrawn(world);
    }

    /// No write starts outside its window, ahead of its stage, or beside an instance that has relapsed.
    pub fn check_start(&mut self, world: &mut World, run: &Run, plan: &Plan) -> Ruling<()> {
        if plan.spec_paths().next().is_none() {
            return Ok(());
        }
        let (number, options) = (plan.number, &run.request.options);
        let is_exempt = run.request.undoes.is_some() || self.truth.may_have_failed(world, number);
        self.truth.pasts[number].first_started.get_or_insert(run.scan.assignment.demand.read_at);
        self.truth.last_started = Some(number);
        world.tally.count_if(run.request.needs_approval, Case::WriteByApproval);
        if is_exempt {
            return Ok(());
        }
        if let Some(window) = world.instances[number].window.filter(|_| !options.ignores_timing) {
            world.tally.count(Case::WriteInWindow);
            if !window.is_open(world.now) {
                return Err(format!("#{number} is written outside its window"));
            }
        }
        for path in plan.spec_paths() {
            if !options.ignores_timing && !options.no_wait {
                self.check_stages(world, run, number, path)?;
            }
            self.check_relapses(world, number, path)?;
        }
        Ok(())
    }

    fn check_stages(&self, world: &mut World, run: &Run, number: usize, path: usize) -> Ruling<()> {
        let (truth, read_at) = (&self.truth, run.scan.assignment.demand.read_at);
        for earlier in world.numbers() {
            let stage = world.instances[earlier].stage;
            if stage >= world.instances[number].stage {
                continue;
            }
            let is_due = world.lacks(earlier, path).is_some() && !scan::is_held(world, earlier);
            if is_due && truth.has_waited_since(earlier, path, read_at) {
                return Err(format!("#{number} is written ahead of its stage, where #{earlier} still differs"));
            }

            // A bake counts from a pass, which is after the write. The rollout lasts while this instance waits.
            let Some(write) = truth.undisturbed_write(earlier).filter(|_| !truth.has_two_stores) else { continue };
            let is_same_rollout =
                write.plan.paths().any(|it| it == path) && truth.has_waited_since(number, path, write.read_at);
            let has_passed =
                world.instances[earlier].signal.is_verifiable() && !truth.has_had_trouble(world, earlier, write.at);
            if is_same_rollout && has_passed && !truth.may_need_retry {
                let bake = world.stages[stage].bake;
                if world.now < write.at + bake {
                    return Err(format!("#{number} is written before #{earlier} has baked"));
                }
                world.tally.count_if(!bake.is_zero(), Case::WriteAfterBake);
            }
        }
        Ok(())
    }

    /// A flaw that shows after the soak can break more than one instance, but none once it has shown.
    fn check_relapses(&self, world: &World, number: usize, path: usize) -> Ruling<()> {
        let truth = &self.truth;
        for broken in world.numbers().filter(|other| *other != number && !truth.has_two_stores) {
            let Some(write) = truth.undisturbed_write(broken).filter(|write| write.at > self.last_retry) else {
                continue;
            };
            let is_in_sight = world.instances[broken].signal.is_verifiable() && world.outage(broken).is_none();
            let has_shown = world.flaws(broken).any(|(_, shows_at)| shows_at + MINUTE < world.now);
            let is_same_rollout = write.plan.paths().any(|it| it == path)
                && truth.has_waited_since(number, path, write.read_at)
                && world.now < write.at + DAY * 7;
            if write.is_declared_passed && is_in_sight && has_shown && is_same_rollout && !self.allows_failures {
                return Err(format!("#{number} is written although #{broken} has been broken for a minute"));
            }
        }
        Ok(())
    }

    /// Called just before a write lands.
    pub fn check_write(&mut self, world: &mut World, run: &Run, plan: &Plan, recorded_at: Timestamp) -> Ruling<()> {
        let (number, is_forward) = (plan.number, run.request.undoes.is_none());
        let is_running = world.object(number).is_some_and(|live| !live.is_suspended);
        let is_healthy = is_running && world.health(number).is_healthy() && !world.holds_flaw(number);
        // `--no-wait` skips the canary, and an instance that is down already cannot be broken.
        let is_on_trial = is_forward && is_healthy && !run.request.options.no_wait;

        if is_forward {
            self.journal.push((run.id.clone(), plan.clone()));
            self.check_halt(world, plan, recorded_at)?;
            if let Some(path) = plan.paths().find(|path| self.truth.rolled_back.contains(&plan.to[*path])) {
                return Err(format!("#{number} gets {}, which was rolled back", plan.to[path]));
            }
        }
        self.truth.note_write(world, run, plan, is_on_trial);
        plan.spec_paths().try_for_each(|path| self.check_victims(world, number, path, plan.to[path], is_on_trial))
    }

    /// While a broken canary has not been mended, no other instance is written, with whatever values.
    fn check_halt(&self, world: &World, plan: &Plan, recorded_at: Timestamp) -> Ruling<()> {
        let is_exempt = plan.spec_paths().next().is_none() || self.truth.may_have_failed(world, plan.number);
        let mut victims = self.truth.edits.iter().filter(|edit| !edit.has_gone_unseen).flat_map(|edit| &edit.victim);
        match victims.find(|victim| victim.is_canary && !victim.is_mended && victim.at < recorded_at) {
            Some(victim) if !is_exempt && victim.number != plan.number => {
                Err(format!("#{} is written although the canary #{} is broken", plan.number, victim.number))
            }
            _ => Ok(()),
        }
    }

    /// One bad change breaks one instance, if that shows within the soak.
    fn check_victims(
        &mut self,
        world: &mut World,
        number: usize,
        path: usize,
        value: usize,
        is_on_trial: bool,
    ) -> Ruling<()> {
        if !world.values[value].flaw.is_some_and(Flaw::shows_within_soak) {
            return Ok(());
        }
        let edit = &mut self.truth.edits[world.values[value].edit];
        // With `--allow-unverified`, the operator answers for what a canary could not show.
        let is_waived = edit.has_gone_unseen && self.truth.has_allowed_unverified;
        edit.has_gone_unseen |= !world.instances[number].signal.is_verifiable();
        if !is_on_trial || is_waived {
            return Ok(());
        }
        if let Some(first) = edit.victim.as_ref().filter(|first| first.number != number) {
            // Values that only one instance needs go in the waves, once one of them has passed as good.
            let is_in_waves = first.value != value && edit.mixed_at.is_some_and(|mixed| mixed < first.at);
            if !is_in_waves {
                return Err(format!("one change breaks #{} and then #{number}", first.number));
            }
        }
        let is_shared = world.numbers().any(|other| other != number && world.lacks(other, path) == Some(value));
        let is_canary = edit.mixed_at.is_none() || is_shared;
        edit.victim = Some(Victim { number, value, at: world.now, is_canary, is_mended: false });
        world.tally.count(Case::BrokenInstance);
        Ok(())
    }

    /// No instance fails, and so nothing is halted, without a cause since its last write.
    pub fn check_member(&mut self, world: &mut World, run: &Run, number: usize, member: Option<&Member>) -> Ruling<()> {
        let failure = member.and_then(|member| member.failure.as_ref());
        world.tell(format_args!("    the record has #{number} as {}", describe(member)));
        world.tally.count_if(member.is_some_and(Member::has_relapsed), Case::Relapse);
        if let Some(write) = &mut self.truth.pasts[number].last_write {
            write.is_declared_passed |= member.is_some_and(|it| matches!(it.state, MemberState::Passed { .. }));
        }
        let had_failed = std::mem::replace(&mut self.failed[run.request.store][number], failure.is_some());
        let Some(failure) = failure.filter(|_| !had_failed) else { return Ok(()) };
        world.tally.count(Case::Failure);
        world.tally.count_if(world.object(number).is_none(), Case::LostBrokenInstance);

        // Another store, or a question that was left open, can bring up a failure from before the last write.
        let past = &self.truth.pasts[number];
        let last_write = past.last_write.as_ref().filter(|_| !self.truth.has_two_stores);
        let since = last_write.map(|write| write.at).or(past.first_started);
        match since.is_some_and(|since| self.truth.has_had_trouble(world, number, since)) {
            true => Ok(()),
            false => Err(format!("#{number} has failed without a cause: it {}", failure.cause)),
        }
    }
}

fn describe(member: Option<&Member>) -> impl std::fmt::Display {
    std::fmt::from_fn(move |f| {
        let Some(member) = member else { return f.write_str("no member") };
        match &member.state {
            MemberState::Pending { trouble, relapses, .. } => write!(f, "pending, {trouble:?}, {relapses} relapses"),
            MemberState::Passed { .. } => f.write_str("passed"),
            MemberState::Settled(why) => write!(f, "settled, {why:?}"),
            MemberState::Failed => f.write_str("failed"),
        }?;
        member.failure.iter().try_for_each(|failure| write!(f, "; it {} (halts: {})", failure.cause, failure.halts))
    })
}
