//! One run's work on one service. It ties the record, the soaks and the scheduler together, and is
//! what `--diff`, `status`, the forecast and the executor all ask.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use jiff::Timestamp;

use super::{
    Action, Annotated, Candidate, Demand, Fitness, Member, MemberState, Observation, Policy, Role, Rollout,
    RolloutOptions, Settled, Soak, Stage, TargetState, Terms, Unconfirmed, Verdict, Wait, Write, adoption, ending,
    schedule::{self, Situation},
    transition::{Event, apply},
};
use crate::{
    health::Baseline,
    model::{Health, InstanceId, RunId},
    plan::FieldValue,
};

/// What a run has found out about a service, and what it may do there.
#[derive(Clone)]
pub struct Assignment {
    pub run: RunId,
    pub who: String,
    pub policy: Policy,
    pub options: RolloutOptions,
    pub stages: Arc<[Stage]>,
    pub demand: Demand,
    pub candidates: Vec<Candidate>,
    /// With each instance's place among the stages.
    pub annotated: Vec<(Annotated, usize)>,
    /// An instance whose annotation cannot be read.
    pub unreadable: Option<InstanceId>,
    /// The control planes on which the run has selected instances, and where no other run has the lock.
    pub control_planes: BTreeSet<Arc<str>>,
    /// It has selected every instance and every source.
    pub is_whole: bool,
    pub has_approvals: bool,
    pub retry_failed: bool,
}

/// The time, and the other runs that are at work.
#[derive(Clone, Copy)]
pub struct Present<'a> {
    pub now: Timestamp,
    pub other_runs: &'a BTreeSet<RunId>,
}

/// A look at a member.
#[derive(Clone)]
pub struct Look {
    pub id: InstanceId,
    /// The time of the member's write, so that a look from before a later write is not taken for one after it.
    pub write: Timestamp,
    pub at: Timestamp,
    pub observation: Observation,
}

#[derive(Clone)]
pub struct Driver {
    pub assignment: Assignment,
    /// Candidates that have been started, and whose write has not come back.
    writing: BTreeMap<InstanceId, Candidate>,
    soaks: BTreeMap<InstanceId, (Timestamp, Soak)>,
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
            is_writer: assignment.candidates.iter().any(|it| it.subject.is_some() && it.touches_spec()),
            assignment,
            writing: BTreeMap::new(),
            soaks: BTreeMap::new(),
            waits: HashMap::new(),
            has_joined: false,
        }
    }

    /// Takes in the looks of the scan, and then the operator's flags. No soak starts here, since
    /// nobody watches while the question is open.
    pub fn begin(&mut self, rollout: &mut Rollout, looks: &[Look], present: Present) {
        let shown_at = self.assignment.demand.read_at;
        let then = Present { now: shown_at, ..present };
        for look in looks {
            let was_pending = rollout.member(&look.id).is_some_and(Member::is_pending);
            self.observe(rollout, look.clone(), then);
            // It may have lost its values to what the portal asks for now, and then can pass with that.
            let has_other_values =
                |it: &Member| matches!(&look.observation, Observation::Seen(seen) if !seen.shows_write(it));
            if was_pending
                && rollout.member(&look.id).is_some_and(|it| it.state == MemberState::Failed && has_other_values(it))
            {
                self.soaks.remove(&look.id);
                self.observe(rollout, look.clone(), then);
            }
            self.skip_or_supersede(rollout, look, then);
        }
        for (_, soak) in self.soaks.values_mut() {
            soak.interrupt();
        }
        if self.assignment.retry_failed {
            apply(rollout, Event::Dismissed { shown_at }, present.now);
        }
        if self.assignment.options.allow_unverified && rollout.header().start.is_some() {
            self.allow_unverified(rollout, present.now);
        }
    }

    /// Ends the wait for a pending member that nobody is going to see through.
    fn skip_or_supersede(&self, rollout: &mut Rollout, look: &Look, present: Present) {
        let Some(member) = self.member_of(rollout, look, present).filter(|member| member.is_pending()) else { return };
        let Observation::Seen(sample) = &look.observation else { return };
        let is_rewritten = |it: &Candidate| it.id == look.id && it.subject.is_some() && !sample.is_as_asked;
        let verdict = match &sample.health {
            health if health.is_healthy() && self.assignment.options.no_wait && member.unconfirmed.is_none() => {
                Verdict::Skipped
            }
            // The portal has been corrected, which need not wait for the rest of `--timeout`.
            Health::Unhealthy(why)
                if member.write.role == Role::Canary && self.assignment.candidates.iter().any(is_rewritten) =>
            {
                Verdict::Failed(why.clone())
            }
            _ => return,
        };
        self.judge(rollout, &look.id, verdict, present.now);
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

    fn member_of<'a>(&self, rollout: &'a Rollout, look: &Look, present: Present) -> Option<&'a Member> {
        rollout
            .member(&look.id)
            .filter(|member| member.write.at == look.write && self.watches(&look.id, member, present))
    }

    pub fn observe(&mut self, rollout: &mut Rollout, look: Look, present: Present) {
        let Some(member) = self.member_of(rollout, &look, present) else { return };
        let Look { id, write, at, observation } = look;
        let is_there = matches!(&observation, Observation::Seen(it) if it.shows_write(member));
        if !is_there && member.confirmed_at.is_some_and(|confirmed| at < confirmed) {
            return;
        }
        let (is_landing, is_orphan) =
            (is_there && member.unconfirmed.is_some(), member.is_pending() && member.watcher != self.assignment.run);

        let Assignment { options, policy, run, .. } = &self.assignment;
        let allows_unverified = rollout.header().allows_unverified || options.allow_unverified;
        let is_waived = |value| rollout.target(value).is_some_and(|target| target.state == TargetState::Waived);
        let terms =
            Terms { options, policy: *policy, allows_unverified, is_waived: member.write.values.iter().any(is_waived) };
        let (about, soak) = self.soaks.entry(id.clone()).or_insert_with(|| (write, Soak::default()));
        if *about != write {
            (*about, *soak) = (write, Soak::default());
        }
        let verdict = soak.observe(member, observation, at, terms);

        if is_orphan {
            apply(rollout, Event::TakenOver { id: &id, by: run }, present.now);
        }
        if is_landing {
            apply(rollout, Event::Landed { id: &id, seen: None }, at);
        }
        let verdict = match (policy, verdict) {
            // A rollback stops only for an instance that it has broken.
            (Policy::Rollback, Some(Verdict::TimedOut(_) | Verdict::Lost(_) | Verdict::Dormant(_))) => Verdict::Skipped,
            (Policy::Rollback, None) if soak.is_beyond_reach() => Verdict::Skipped,
            (_, Some(verdict)) => verdict,
            (_, None) => return,
        };
        self.judge(rollout, &id, verdict, present.now);
    }

    pub fn judge(&self, rollout: &mut Rollout, id: &InstanceId, verdict: Verdict, now: Timestamp) {
        apply(rollout, Event::Judged { id, verdict, max_failures: self.assignment.options.max_failures }, now);
    }

    pub fn soak(&self, id: &InstanceId, member: &Member) -> Option<&Soak> {
        self.soaks.get(id).filter(|(about, _)| *about == member.write.at).map(|(_, soak)| soak)
    }

    /// Makes the run look at every member again before it writes, as after a question.
    pub fn forget_looks(&mut self) {
        self.soaks.clear();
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
        self.assignment.candidates.retain(|candidate| candidate.subject.is_some() || !is_written_since(candidate));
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
        let decide = |this: &Self, rollout: &Rollout| {
            schedule::decide(&this.situation(rollout, now), &this.assignment.candidates, places)
        };
        let mut actions = decide(self, rollout);
        if !self.has_joined && actions.iter().any(|action| matches!(action, Action::Write(_))) {
            self.join(rollout, now);
            actions = decide(self, rollout);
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
                let member = self.member(rollout, &candidate, role, now).into();
                apply(rollout, Event::Recorded { id: &candidate.id, member, who: &self.assignment.who }, now);
            }
            started.push((candidate.id.clone(), action));
            self.writing.insert(candidate.id.clone(), candidate);
        }
        started
    }

    fn join(&mut self, rollout: &mut Rollout, now: Timestamp) {
        let writable = self.assignment.candidates.iter().filter(|candidate| candidate.subject.is_some());
        let paths: BTreeSet<_> = writable.flat_map(Candidate::in_spec).map(|value| value.path.clone()).collect();
        apply(rollout, Event::Joined { demand: &self.assignment.demand, paths: &Vec::from_iter(paths) }, now);
        if self.assignment.options.allow_unverified {
            self.allow_unverified(rollout, now);
        }
        self.has_joined = true;
    }

    fn member(&self, rollout: &Rollout, candidate: &Candidate, role: Role, now: Timestamp) -> Member {
        let Assignment { run, options, stages, .. } = &self.assignment;
        let subject = candidate.subject.as_ref().expect("only a candidate that can be written is started");
        let previous = rollout.member(&candidate.id).filter(|known| known.write.uid == subject.uid || known.halts());
        let corrected = previous.filter(|previous| previous.failure.is_some());

        let mut values: Vec<_> = candidate.effective().cloned().collect();
        let mut served = Vec::new();
        if let Some(Member { write, .. }) = corrected {
            // What it failed with and keeps is still on trial.
            let holds = corrected.and_then(|failed| self.soak(&candidate.id, failed)).map_or(&[][..], Soak::holds);
            let is_kept = |old: &&FieldValue| {
                holds.contains(old)
                    && self.lacking.contains_key(old)
                    && !candidate.values.iter().any(|new| new.path.overlaps(&old.path))
            };
            values.extend(write.values.iter().filter(is_kept).cloned());
            served.clone_from(&write.served);
        }
        let was_unhealthy = corrected.map_or(subject.fitness == Fitness::Unhealthy, |it| it.write.was_unhealthy);
        let state = match subject.fitness {
            _ if corrected.is_some() => MemberState::pending(now),
            _ if options.no_wait => MemberState::Settled(Settled::NotAwaited),
            Fitness::Dormant => MemberState::Settled(Settled::Dormant),
            Fitness::Unhealthy if role == Role::Wave => MemberState::Settled(Settled::UnhealthyBefore),
            _ => MemberState::pending(now),
        };
        let lacking_here = self.lacking.iter().filter(|(value, _)| values.iter().any(|own| own.path == value.path));
        Member {
            state,
            failure: corrected.and_then(|corrected| corrected.failure.clone()),
            write: Write {
                run: run.clone(),
                at: previous.map_or(now, |previous| now.max(previous.write.at + std::time::Duration::from_micros(1))),
                uid: subject.uid.clone(),
                role,
                has_followers: role == Role::Canary
                    && lacking_here.map(|(_, count)| count).sum::<usize>() > values.len(),
                values,
                served,
                secrets: subject.secrets.clone(),
                changes_version: subject.changes_version,
                was_unhealthy,
                stage: stages.get(candidate.stage).map(|stage| stage.name.clone()),
                batch: rollout.header().batch,
                baseline: subject.baseline.clone(),
            },
            watcher: run.clone(),
            unconfirmed: Some(Unconfirmed {
                generation: subject.generation,
                previous: previous.cloned().map(Box::new),
            }),
            confirmed_at: None,
        }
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
        let is_blind = baseline.is_blind()
            && self.assignment.options.soak.is_none()
            && member.is_pending()
            && candidate.fitness() != Fitness::Dormant;
        let holds = member.write.values.clone();
        let served = [served, member.write.served.clone()].concat();
        self.soaks.insert(id.clone(), (member.write.at, Soak::default()));
        apply(rollout, Event::Landed { id, seen: Some((served, baseline)) }, now);
        if is_blind {
            self.judge(rollout, id, Verdict::Unverified { why: super::soak::NO_SIGNAL.into(), holds }, now);
        }
    }

    /// The write is known not to have reached the object. It goes back into the queue as `again`, if given.
    pub fn not_written(&mut self, rollout: &mut Rollout, id: &InstanceId, again: Option<Candidate>, now: Timestamp) {
        if self.writing.get(id).is_some_and(Candidate::touches_spec) {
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
        let candidate = again.unwrap_or(Candidate { subject: None, ..started });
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
        let writable = self.assignment.candidates.iter().filter(|candidate| candidate.subject.is_some());
        writable.map(|candidate| (candidate, self.waits.get(&candidate.id).unwrap_or(&Wait::Turn)))
    }

    /// How many places of `--max-in-flight` it takes up.
    pub fn in_flight(&self, rollout: &Rollout) -> usize {
        let is_own = |member: &Member| member.watcher == self.assignment.run && member.write.role != Role::Rescue;
        let is_given_up = |id, member| self.soak(id, member).is_some_and(Soak::is_beyond_reach);
        rollout
            .members()
            .filter(|(id, member)| member.is_pending() && is_own(member) && !is_given_up(id, member))
            .count()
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
        let Assignment { options, policy, stages, unreadable, .. } = &self.assignment;
        Situation {
            rollout,
            options,
            policy: *policy,
            stages,
            unreadable: unreadable.as_ref(),
            writing: &self.writing,
            now,
        }
    }
}
