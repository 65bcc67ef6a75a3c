//! One run's work on one service. It ties the record, the soaks and the scheduler together, and is
//! what `--diff`, `status`, the forecast and the executor all ask.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::Timestamp;

use super::{
    Action, Assignment, Candidate, Fitness, Look, Member, MemberState, Present, Role, Rollout, Soak, Verdict, Wait,
    adoption, ending,
    recording::Recording,
    schedule::{self, Situation},
    soak::NO_SIGNAL,
    transition::{Event, apply},
    watch::{Watcher, judge},
};
use crate::{health::Baseline, model::InstanceId, plan::FieldValue};

#[derive(Clone)]
pub struct Driver {
    pub assignment: Assignment,
    /// Candidates that have been started, and whose write has not come back.
    writing: BTreeMap<InstanceId, Candidate>,
    watch: Watcher,
    /// How many instances still lack each value.
    lacking: BTreeMap<FieldValue, usize>,
    /// For each of the candidates that are left, as of the last `start`.
    waits: HashMap<InstanceId, Wait>,
    has_joined: bool,
    /// It has a change to `spec` to write, and so answers for the members on every control plane.
    is_writer: bool,
}

impl Driver {
    /// Brings the record up to date with the portal and with the annotations that were found.
    pub fn open(mut assignment: Assignment, rollout: &mut Rollout) -> Self {
        assignment.candidates.sort_by_key(|candidate| (candidate.stage, candidate.fitness()));
        let Assignment { demand, options, stages, .. } = &assignment;
        if ending::has_expired(rollout, &assignment) {
            apply(rollout, Event::Ended, demand.read_at);
        }
        for (found, stage) in &assignment.annotated {
            let stage = stages.get(*stage).map(|stage| stage.name.clone());
            adoption::adopt(rollout, found, demand, stage, options.max_failures);
        }
        apply(rollout, Event::PortalRead(demand), demand.read_at);
        Self {
            lacking: demand.values.iter().map(|(value, ask)| (value.clone(), ask.needed_by)).collect(),
            is_writer: assignment.candidates.iter().any(|it| it.writable.is_some() && it.touches_spec()),
            assignment,
            writing: BTreeMap::new(),
            watch: Watcher::default(),
            waits: HashMap::new(),
            has_joined: false,
        }
    }

    /// Takes in the looks of the scan, and then the operator's flags. No soak starts here, since
    /// nobody watches while the question is open.
    pub fn begin(&mut self, rollout: &mut Rollout, looks: &[Look], present: Present) {
        let shown_at = self.assignment.demand.read_at;
        for look in looks {
            if self.is_current(rollout, look, present) {
                self.watch.take_scanned(&self.assignment, rollout, look);
            }
        }
        if self.assignment.retry_failed {
            apply(rollout, Event::Dismissed { shown_at }, present.now);
        }
        if self.assignment.options.allow_unverified && rollout.header().start.is_some() {
            self.allow_unverified(rollout, present.now);
        }
    }

    pub fn allow_unverified(&mut self, rollout: &mut Rollout, now: Timestamp) {
        apply(rollout, Event::UnverifiedAllowed, now);
    }

    /// The members that this run answers for.
    pub fn watched<'a>(
        &'a self,
        rollout: &'a Rollout,
        present: Present<'a>,
    ) -> impl Iterator<Item = (&'a InstanceId, &'a Member)> {
        rollout.members().filter(move |(id, member)| self.watches(id, member, present))
    }

    pub fn watches(&self, id: &InstanceId, member: &Member, present: Present) -> bool {
        let has_lock = self.assignment.control_planes.contains(&id.control_plane);
        let is_mine = member.watcher == self.assignment.run;
        let is_orphan = !present.other_runs.contains(&member.watcher);
        member.is_watched() && !self.writing.contains_key(id) && (has_lock || is_mine || (self.is_writer && is_orphan))
    }

    /// Whether the look is at the last write of a member that this run answers for.
    fn is_current(&self, rollout: &Rollout, look: &Look, present: Present) -> bool {
        let member = rollout.member(&look.id).filter(|member| member.write.at == look.write);
        member.is_some_and(|member| self.watches(&look.id, member, present))
    }

    pub fn observe(&mut self, rollout: &mut Rollout, look: Look, present: Present) {
        if self.is_current(rollout, &look, present) {
            self.watch.take(&self.assignment, rollout, look, present.now);
        }
    }

    pub fn judge(&self, rollout: &mut Rollout, id: &InstanceId, verdict: Verdict, now: Timestamp) {
        judge(&self.assignment, rollout, id, verdict, now);
    }

    pub fn soak(&self, id: &InstanceId, member: &Member) -> Option<&Soak> {
        self.watch.soak(id, member)
    }

    /// Makes the run look at every member again before it writes, as after a question.
    pub fn forget_looks(&mut self) {
        self.watch = Watcher::default();
    }

    /// A member that has passed may have died since anybody looked.
    fn has_unseen(&self, rollout: &Rollout, present: Present) -> bool {
        let mut watched = self.watched(rollout, present);
        watched.any(|(id, member)| !member.is_pending() && self.soak(id, member).is_none())
    }

    /// Records the writes that may start now, and returns them. At most `places` become pending.
    pub fn start(&mut self, rollout: &mut Rollout, places: usize, present: Present) -> Vec<(InstanceId, Action)> {
        let read_at = self.assignment.demand.read_at;
        let has_landed_since = |member: &Member| member.write.at > read_at && member.unconfirmed.is_none();
        let is_written_since = |it: &Candidate| rollout.member(&it.id).is_some_and(has_landed_since);
        self.assignment.candidates.retain(|candidate| candidate.writable.is_some() || !is_written_since(candidate));
        if self.has_unseen(rollout, present) {
            self.waits.clear();
            return Vec::new();
        }
        self.start_unchecked(rollout, places, present.now)
    }

    pub(super) fn start_unchecked(
        &mut self,
        rollout: &mut Rollout,
        places: usize,
        now: Timestamp,
    ) -> Vec<(InstanceId, Action)> {
        let mut actions = schedule::decide(&self.situation(rollout, now), places);
        if !self.has_joined && actions.iter().any(|action| matches!(action, Action::Write(_))) {
            self.join(rollout, now);
            actions = schedule::decide(&self.situation(rollout, now), places);
        }

        let mut started = Vec::new();
        self.waits.clear();
        for (candidate, action) in std::mem::take(&mut self.assignment.candidates).into_iter().zip(actions) {
            if let Action::Wait(wait) = action {
                self.waits.insert(candidate.id.clone(), wait);
                self.assignment.candidates.push(candidate);
                continue;
            }
            if let Action::Write(role) = action {
                let recording =
                    Recording { run: &self.assignment, rollout, watch: &self.watch, lacking: &self.lacking };
                let member = recording.member(&candidate, role, now).into();
                apply(rollout, Event::Recorded { id: &candidate.id, member, who: &self.assignment.who }, now);
            }
            started.push((candidate.id.clone(), action));
            self.writing.insert(candidate.id.clone(), candidate);
        }
        started
    }

    fn join(&mut self, rollout: &mut Rollout, now: Timestamp) {
        let writable = self.assignment.candidates.iter().filter(|candidate| candidate.writable.is_some());
        let paths: BTreeSet<_> = writable.flat_map(Candidate::in_spec).map(|value| value.path.clone()).collect();
        apply(rollout, Event::Joined { demand: &self.assignment.demand, paths: &Vec::from_iter(paths) }, now);
        if self.assignment.options.allow_unverified {
            self.allow_unverified(rollout, now);
        }
        self.has_joined = true;
    }

    /// The write has reached the object. `served` are the server's spellings of its values.
    pub fn landed(
        &mut self,
        rollout: &mut Rollout,
        id: &InstanceId,
        served: Vec<FieldValue>,
        baseline: Baseline,
        now: Timestamp,
    ) {
        let Some(candidate) = self.writing.remove(id) else { return };
        for value in &candidate.values {
            self.lacking.entry(value.clone()).and_modify(|count| *count = count.saturating_sub(1));
        }
        let Some(member) = rollout.member(id).filter(|_| candidate.touches_spec()) else { return };
        // With nothing that could ever show, there is nothing to wait for.
        let is_awaited = member.is_pending() && candidate.fitness() != Fitness::Dormant;
        let is_blind = is_awaited && baseline.is_blind() && self.assignment.options.soak.is_none();
        let holds = member.write.values.clone();
        let served = [served, member.write.served.clone()].concat();
        self.watch.start(id, member);
        apply(rollout, Event::Landed { id, seen: Some((served, baseline)) }, now);
        if is_blind {
            self.judge(rollout, id, Verdict::Unverified { why: NO_SIGNAL.into(), holds }, now);
        }
    }

    /// The write is known not to have reached the object. It goes back into the queue as `again`, if given.
    pub fn not_written(&mut self, rollout: &mut Rollout, id: &InstanceId, again: Option<Candidate>, now: Timestamp) {
        let is_own = rollout.member(id).is_some_and(|member| member.write.run == self.assignment.run);
        if is_own && self.writing.get(id).is_some_and(Candidate::touches_spec) {
            self.judge(rollout, id, Verdict::NeverLanded, now);
        }
        self.put_back(id, again);
    }

    /// Nobody knows whether the write has reached the object, so watching has to tell.
    pub fn lost(&mut self, id: &InstanceId) {
        self.put_back(id, None);
    }

    /// An instance that this run gives up on still differs, and so still holds up the later stages.
    fn put_back(&mut self, id: &InstanceId, again: Option<Candidate>) {
        let Some(started) = self.writing.remove(id) else { return };
        let candidate = again.unwrap_or(Candidate { writable: None, ..started });
        let queue = &mut self.assignment.candidates;
        let place = queue.partition_point(|it| (it.stage, it.fitness()) <= (candidate.stage, candidate.fitness()));
        queue.insert(place, candidate);
    }

    /// Takes a write for done without having sent it, as a forecast does.
    pub(super) fn assume_written(&mut self, id: &InstanceId) -> Option<Candidate> {
        self.writing.remove(id)
    }

    /// The candidates that have been started, and whose write has not come back.
    pub fn writing(&self) -> &BTreeMap<InstanceId, Candidate> {
        &self.writing
    }

    /// What forbids the write of a started candidate after all.
    pub fn vetoes(&self, rollout: &Rollout, now: Timestamp) -> Vec<InstanceId> {
        schedule::vetoes(&self.situation(rollout, now))
    }

    /// Takes candidates out of the run, as when they are put on hold.
    pub fn withdraw(&mut self, is_withdrawn: impl Fn(&InstanceId) -> bool) -> Vec<Candidate> {
        self.assignment.candidates.extract_if(.., |candidate| is_withdrawn(&candidate.id)).collect()
    }

    /// The candidates that this run could write and has not started, as of the last `start`.
    pub fn waits(&self) -> impl Iterator<Item = (&Candidate, &Wait)> {
        let writable = self.assignment.candidates.iter().filter(|candidate| candidate.writable.is_some());
        writable.map(|candidate| (candidate, self.waits.get(&candidate.id).unwrap_or(&Wait::Turn)))
    }

    /// How many places of `--max-in-flight` it takes up.
    pub fn in_flight(&self, rollout: &Rollout) -> usize {
        let is_own = |member: &Member| member.watcher == self.assignment.run && member.write.role != Role::Rescue;
        let is_given_up = |id, member| self.soak(id, member).is_some_and(Soak::is_beyond_reach);
        let pending = rollout.members().filter(|(_, member)| member.is_pending());
        pending.filter(|(id, member)| is_own(member) && !is_given_up(id, member)).count()
    }

    /// Whether going on could still lead to a verdict or a write. No run waits for a window or a bake.
    pub fn is_at_work(&self, rollout: &Rollout, present: Present) -> bool {
        let has_turns = self.waits().any(|(_, wait)| *wait == Wait::Turn);
        if has_turns || !self.writing.is_empty() || self.has_unseen(rollout, present) {
            return true;
        }
        if self.assignment.options.no_wait {
            return false;
        }
        let has_queue = self.waits().any(|(_, wait)| matches!(wait, Wait::Pending(_) | Wait::Relapse(_)));
        let is_awaited = |(id, member): (&InstanceId, &Member)| match self.soak(id, member) {
            _ if !self.watches(id, member, present) => member.is_pending() && has_queue,
            Some(soak) if member.is_pending() => !soak.is_beyond_reach(),
            Some(soak) => member.state == MemberState::Failed && soak.is_recovering(),
            None => true,
        };
        rollout.members().any(is_awaited)
    }

    /// Ends the rollout if nothing is left of it.
    pub fn close(&self, rollout: &mut Rollout, now: Timestamp) {
        if ending::is_complete(rollout, &self.assignment, &self.lacking) {
            apply(rollout, Event::Ended, now);
        }
    }

    fn situation<'a>(&'a self, rollout: &'a Rollout, now: Timestamp) -> Situation<'a> {
        Situation { rollout, run: &self.assignment, writing: &self.writing, now }
    }
}
