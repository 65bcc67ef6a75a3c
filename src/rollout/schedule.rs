//! The scheduler: which instances of a service are written now, and why each of the others waits.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use jiff::Timestamp;

use super::{
    Assignment, Block, Candidate, Fitness, Member, MemberState, Policy, Role, Rollout, TargetState, Timing, Wait,
    stages::StageGates,
};
use crate::{model::InstanceId, plan::FieldValue};

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Only metadata changes, so it is written at once and joins no rollout.
    WriteMetadata,
    Write(Role),
    Wait(Wait),
}

pub struct Situation<'a> {
    pub rollout: &'a Rollout,
    /// Its candidates are in the order of their stages, and then of their fitness.
    pub run: &'a Assignment,
    /// Candidates that have been started, and whose write has not come back.
    pub writing: &'a BTreeMap<InstanceId, Candidate>,
    pub now: Timestamp,
}

/// An action for each of the run's candidates. At most `places` of them become pending.
pub fn decide(situation: &Situation, places: usize) -> Vec<Action> {
    let (scheduler, candidates) = (Scheduler::new(situation), &situation.run.candidates);
    let mut actions = scheduler.waits(candidates);
    if situation.run.options.no_wait {
        scheduler.start_all(candidates, &mut actions);
    } else {
        scheduler.start_next(candidates, &mut actions, places);
    }
    actions
}

/// Those of the started candidates whose write is forbidden after all.
pub fn vetoes(situation: &Situation) -> Vec<InstanceId> {
    let scheduler = Scheduler::new(situation);
    let is_vetoed = |candidate: &&Candidate| {
        let is_paused = scheduler.relapsed.is_some() && candidate.touches_spec() && !scheduler.is_correction(candidate);
        // Another run takes over the members of one that has been frozen, and picks a new canary.
        let is_own = |member: &Member| member.write.run == situation.run.run && member.watcher == situation.run.run;
        let is_overruled = candidate.touches_spec() && !situation.rollout.member(&candidate.id).is_some_and(is_own);
        is_paused || is_overruled || scheduler.prohibition(candidate).is_some()
    };
    situation.writing.values().filter(is_vetoed).map(|candidate| candidate.id.clone()).collect()
}

/// It is next in line, as far as halts, stages and windows go.
const READY: Action = Action::Wait(Wait::Turn);

struct Scheduler<'a> {
    situation: &'a Situation<'a>,
    halted_by: Arc<[InstanceId]>,
    relapsed: Option<&'a InstanceId>,
    pending_canary: Option<&'a InstanceId>,
    pending: Option<&'a InstanceId>,
}

impl<'a> Scheduler<'a> {
    fn new(situation: &'a Situation<'a>) -> Self {
        let rollout = situation.rollout;
        let pending: Vec<_> =
            rollout.members().filter(|(_, it)| it.is_pending() && it.write.role != Role::Rescue).collect();
        let find = |is_it: fn(&Member) -> bool| pending.iter().find(|(_, member)| is_it(member)).map(|(id, _)| *id);
        Self {
            situation,
            halted_by: rollout
                .halted_by(situation.run.options.max_failures)
                .into_iter()
                .map(|(id, _)| id.clone())
                .collect(),
            relapsed: find(Member::has_relapsed),
            pending_canary: find(|member| member.write.role == Role::Canary),
            pending: find(|_| true),
        }
    }

    /// Why each candidate cannot be written now, leaving canaries and waves aside.
    fn waits(&self, candidates: &[Candidate]) -> Vec<Action> {
        let &Situation { rollout, run: Assignment { options, stages, .. }, writing, now } = self.situation;
        let stages = if options.no_wait || options.ignores_timing { &[] } else { &stages[..] };
        let mut gates = StageGates::new(stages, rollout, now);
        let under_way = |place| writing.values().filter(move |it| it.stage == place).map(|it| (it, None));
        let mut actions = Vec::with_capacity(candidates.len());
        let mut next_stage = 0;
        for stage in candidates.chunk_by(|a, b| a.stage == b.stage) {
            let place = stage[0].stage;
            (next_stage..place).for_each(|finished| gates.add_stage(finished, under_way(finished)));
            let mut waits: Vec<_> = stage.iter().map(|candidate| self.wait(candidate, &gates)).collect();
            if !options.no_wait {
                self.wait_for_later_canaries(stage, &mut waits);
            }
            let time = |(wait, candidate): (&Option<Wait>, &Candidate)| match candidate.is_left_to_others {
                true => self.wait_for_time(candidate, &gates)?.not_before(),
                false => wait.as_ref().filter(|_| candidate.writable.is_some())?.not_before(),
            };
            let times: Vec<_> = waits.iter().zip(stage).map(time).collect();
            gates.add_stage(place, stage.iter().zip(times).chain(under_way(place)));
            next_stage = place + 1;
            actions.extend(waits.into_iter().zip(stage).map(|(wait, candidate)| match wait {
                Some(wait) => Action::Wait(wait),
                None if candidate.touches_spec() => READY,
                None => Action::WriteMetadata,
            }));
        }
        actions
    }

    fn wait(&self, candidate: &Candidate, gates: &StageGates) -> Option<Wait> {
        let &Situation { rollout, run: Assignment { options, .. }, .. } = self.situation;
        if candidate.writable.is_none() {
            return Some(Wait::NotThisRun);
        }
        if let Some(wait) = self.prohibition(candidate) {
            return Some(wait);
        }
        if !candidate.touches_spec() {
            return None;
        }
        if rollout.member(&candidate.id).is_some_and(Member::is_pending) {
            return Some(Wait::Pending(candidate.id.clone()));
        }
        if self.is_correction(candidate) {
            return None;
        }
        for value in candidate.in_spec().filter(|_| !options.no_wait) {
            if let Some(TargetState::Unverified { canary, why }) = rollout.target(value).map(|target| &target.state) {
                return Some(Wait::Unverified { canary: canary.clone(), why: why.clone() });
            }
        }
        self.wait_for_time(candidate, gates).or_else(|| self.relapsed.map(|id| Wait::Relapse(id.clone())))
    }

    /// For the earlier stages, and then for its window.
    fn wait_for_time(&self, candidate: &Candidate, gates: &StageGates) -> Option<Wait> {
        let &Situation { run: Assignment { options, .. }, now, .. } = self.situation;
        let (earliest, cause) = match gates.wait(candidate) {
            Some(Wait::Until { time, cause }) => (time, cause),
            Some(wait) => return Some(wait),
            None => (now, Timing::Window),
        };
        let opens = if options.ignores_timing { Some(now) } else { candidate.opening.next_open(earliest) };
        match opens {
            None => Some(Wait::Never),
            Some(time) if time > now || cause != Timing::Window => Some(Wait::Until { time, cause }),
            Some(_) => None,
        }
    }

    /// A halt or a block.
    fn prohibition(&self, candidate: &Candidate) -> Option<Wait> {
        let rollout = self.situation.rollout;
        if candidate.touches_spec() && !self.is_correction(candidate) {
            if !self.halted_by.is_empty() {
                return Some(Wait::Halt(self.halted_by.clone()));
            }
            if let Some(id) = &self.situation.run.unreadable {
                return Some(Wait::Unreadable(id.clone()));
            }
        }
        let mut blocked = candidate.values.iter().filter_map(|value| Some((value, rollout.block_on(value)?)));
        let (value, block) = blocked.find(|(value, block)| !self.may_try_blocked(candidate, value, block))?;
        Some(Wait::Blocked { path: value.path.clone(), block: block.clone() })
    }

    /// A failed instance may be corrected at once, whatever the halt, its stage or its window.
    fn is_correction(&self, candidate: &Candidate) -> bool {
        let member = self.situation.rollout.member(&candidate.id);
        let is_same_object = |member: &Member| candidate.writable.as_ref().is_some_and(|it| it.uid == member.write.uid);
        member.is_some_and(|member| member.failure.is_some() && is_same_object(member))
    }

    /// An instance that is still down has nothing to lose from a value that its failure blocked untried.
    fn may_try_blocked(&self, candidate: &Candidate, value: &FieldValue, block: &Block) -> bool {
        let has_had_it = |member: &Member| {
            let previous = member.unconfirmed.as_ref().map(|unconfirmed| unconfirmed.previous.as_deref());
            previous.unwrap_or(Some(member)).is_none_or(|before| before.write.values.contains(value))
        };
        *block == Block::Failure(candidate.id.clone())
            && self.is_correction(candidate)
            && candidate.fitness() == Fitness::Unhealthy
            && !self.situation.rollout.member(&candidate.id).is_some_and(has_had_it)
    }

    /// An untried value goes first to the fittest instance of the stage that needs it, and among those
    /// to the one whose window opens first. The others wait for that window.
    fn wait_for_later_canaries(&self, stage: &[Candidate], waits: &mut [Option<Wait>]) {
        if !waits.iter().flatten().any(|wait| wait.not_before().is_some()) {
            return;
        }
        let mut canaries = HashMap::new();
        for (candidate, wait) in stage.iter().zip(&*waits) {
            let Some(opens) = wait.as_ref().map_or(Some(self.situation.now), Wait::not_before) else { continue };
            for value in candidate.effective().filter(|value| !self.is_tried(value)) {
                let offer = (candidate.fitness(), opens, &candidate.id);
                canaries.entry(value).and_modify(|best| *best = offer.min(*best)).or_insert(offer);
            }
        }
        for (candidate, wait) in stage.iter().zip(waits).filter(|(candidate, _)| !self.is_correction(candidate)) {
            let Some(own) = wait.as_ref().map_or(Some(self.situation.now), Wait::not_before) else { continue };
            let canary = candidate.in_spec().filter_map(|value| canaries.get(value)).max_by_key(|(_, opens, _)| *opens);
            if let Some((_, opens, id)) = canary.filter(|(_, opens, _)| *opens > own) {
                let time = candidate.opening.next_open(*opens).unwrap_or(*opens);
                *wait = Some(Wait::Until { time, cause: Timing::Canary((*id).clone()) });
            }
        }
    }

    /// `--no-wait`: no canary and no waves. A write that nobody has judged still holds it up.
    fn start_all(&self, candidates: &[Candidate], actions: &mut [Action]) {
        for (candidate, action) in candidates.iter().zip(actions).filter(|(_, action)| **action == READY) {
            *action = match self.pending.filter(|_| !self.is_correction(candidate)) {
                Some(pending) => Action::Wait(Wait::Pending(pending.clone())),
                None => Action::Write(Role::Wave),
            };
        }
    }

    fn start_next(&self, candidates: &[Candidate], actions: &mut [Action], places: usize) {
        let mut ready: Vec<_> = (0..candidates.len()).filter(|place| actions[*place] == READY).collect();
        if self.situation.run.policy == Policy::Rollback {
            for place in ready.extract_if(.., |place| candidates[*place].fitness() == Fitness::Unhealthy) {
                actions[place] = Action::Write(Role::Rescue);
            }
        }
        ready.sort_by_key(|place| !self.is_correction(&candidates[*place]));

        let (role, starting) = match self.pending_canary {
            Some(_) => (Role::Canary, Vec::new()),
            None => self.choose(candidates, &ready),
        };
        let pending = self.pending_canary.or(self.pending);
        for place in ready {
            actions[place] = Action::Wait(pending.map_or(Wait::Turn, |id| Wait::Pending(id.clone())));
        }
        starting.into_iter().take(places).for_each(|place| actions[place] = Action::Write(role));
    }

    /// The next canary, or else the rest of the current wave.
    fn choose(&self, candidates: &[Candidate], ready: &[usize]) -> (Role, Vec<usize>) {
        let needs_canary = |place: &usize| candidates[*place].effective().any(|value| !self.is_tried(value));
        let (canaries, mut followers): (Vec<usize>, Vec<usize>) = ready.iter().copied().partition(needs_canary);
        let is_fit = |place: &&usize| {
            let candidate = &candidates[**place];
            candidate.fitness() < Fitness::Unhealthy || self.is_correction(candidate)
        };
        if let Some(canary) = canaries.iter().find(is_fit) {
            return (Role::Canary, vec![*canary]);
        }

        // A value that does nothing on an instance waits for any other that can still try it.
        let can_be_tried = |value: &FieldValue| {
            !self.is_tried(value) && canaries.iter().any(|place| candidates[*place].effective().any(|it| it == value))
        };
        followers.retain(|place| !candidates[*place].in_spec().any(can_be_tried));
        if let Some(first) = followers.first() {
            let stage = candidates[*first].stage;
            followers.retain(|place| candidates[*place].stage == stage);
            let waiting =
                candidates.iter().filter(|it| it.stage == stage && it.writable.is_some() && it.touches_spec());
            followers.truncate(self.room_in_wave(stage, waiting.count()));
            return (Role::Wave, followers);
        }
        // An unhealthy canary can take all of `--timeout`, so it goes last.
        (Role::Canary, canaries.into_iter().take(usize::from(self.pending.is_none())).collect())
    }

    /// Waves are counted from the record, so that they hold across runs, and start anew in each
    /// stage and with each batch of new values.
    fn room_in_wave(&self, stage: usize, waiting: usize) -> usize {
        let &Situation { rollout, run: Assignment { options, stages, .. }, .. } = self.situation;
        let name = stages.get(stage).map(|stage| &stage.name);
        let (mut written, mut judged) = (0, 0);
        for (_, Member { state, write, .. }) in rollout.members() {
            let counts = write.role != Role::Rescue && !matches!(state, MemberState::Settled(_));
            if counts && write.batch == rollout.header().batch && write.stage.as_ref() == name {
                written += 1;
                judged += usize::from(!matches!(state, MemberState::Pending { .. }));
            }
        }
        options.waves.end_of_wave(judged, written + waiting).saturating_sub(written)
    }

    fn is_tried(&self, value: &FieldValue) -> bool {
        self.situation.rollout.target(value).is_some_and(|target| target.is_tried())
    }
}
