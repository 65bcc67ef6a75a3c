//! What has really happened so far. Nothing here comes from the product's record.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::{
    events::Fault,
    run::Run,
    scan::Plan,
    world::{PATHS, World},
};

#[derive(Default)]
pub struct Truth {
    /// One for each instance.
    pub pasts: Vec<Past>,
    /// One for each edit of the portal.
    pub edits: Vec<Edit>,
    /// Values that a rollback has blocked, and that nothing can have freed since.
    pub rolled_back: BTreeSet<usize>,
    pub last_started: Option<usize>,
    pub last_fault: Timestamp,
    /// Somebody works with another state store than the team's.
    pub has_two_stores: bool,
    pub has_allowed_unverified: bool,
    /// Something has happened that can leave a failure which no correction ends.
    pub may_need_retry: bool,
}

#[derive(Clone, Default)]
pub struct Past {
    /// When a run first set out to write its `spec`.
    pub first_started: Option<Timestamp>,
    pub last_write: Option<Write>,
    /// The end of the last thing that could make it fail, apart from what is still so.
    pub troubled_until: Option<Timestamp>,
    /// When anything other than a run last changed it or its circumstances.
    pub disturbed_at: Timestamp,
    /// Since when it has had the same difference from the portal, or none, at each path.
    pub unchanged_since: [Timestamp; 3],
}

/// A write to `spec` that has landed.
#[derive(Clone)]
pub struct Write {
    pub plan: Plan,
    pub at: Timestamp,
    /// When its run read the portal.
    pub read_at: Timestamp,
    /// It went forward to a healthy instance, and its run waits for instances.
    pub is_on_trial: bool,
    /// The product has said that it passed, which binds it to go on watching.
    pub is_declared_passed: bool,
}

#[derive(Clone, Default)]
pub struct Edit {
    /// From this time on, the portal asks for good values beside its bad ones.
    pub mixed_at: Option<Timestamp>,
    /// The healthy instance that one of its bad values has broken since the last `--retry-failed`.
    pub victim: Option<Victim>,
    /// One of its bad values has been written to an instance on which that cannot show.
    pub has_gone_unseen: bool,
}

#[derive(Clone)]
pub struct Victim {
    pub number: usize,
    pub value: usize,
    pub at: Timestamp,
    /// The rules make it a canary. A value that only one instance needs may also go in a wave.
    pub is_canary: bool,
    /// It has had good values since, with which it may have passed, or a rollback has taken its place as the stop.
    pub is_mended: bool,
}

impl Truth {
    pub fn new(world: &World, has_two_stores: bool) -> Self {
        let pasts = vec![Past::default(); world.instances.len()];
        Self { pasts, edits: vec![Edit::default()], has_two_stores, ..Self::default() }
    }

    /// Returns the edit's number.
    pub fn note_edit(&mut self, world: &World, is_mixed: bool) -> usize {
        self.edits.push(Edit { mixed_at: is_mixed.then_some(world.now), ..Edit::default() });
        self.edits.len() - 1
    }

    /// One instance gets a value of its own at this path.
    pub fn note_mixing(&mut self, world: &World, path: usize) {
        for row in world.instances.iter().flat_map(|instance| instance.row) {
            self.edits[world.values[row[path]].edit].mixed_at.get_or_insert(world.now);
        }
    }

    /// The portal has begun to ask an instance for another value.
    pub fn note_asked(&mut self, world: &World, number: usize, path: usize) {
        self.pasts[number].unchanged_since[path] = world.now;
        self.hide_from_other_store(number);
        self.forget_withdrawn(world);
    }

    pub fn forget_withdrawn(&mut self, world: &World) {
        let is_asked = |value: &usize| world.instances.iter().flat_map(|it| it.row).any(|row| row.contains(value));
        self.rolled_back.retain(is_asked);
    }

    /// Called just before the fault.
    pub fn note_fault(&mut self, world: &World, number: usize, fault: Fault) {
        let plane = world.instances[number].plane;
        let is_hit =
            |other: &usize| *other == number || (fault == Fault::Outage && world.instances[*other].plane == plane);
        self.last_fault = world.now;
        for hit in world.numbers().filter(is_hit) {
            self.pasts[hit].disturbed_at = world.now;
            if !matches!(fault, Fault::Hold | Fault::LoseAnnotation | Fault::LoseRow) {
                self.note_trouble(world, hit);
            }
            if fault != Fault::Hold {
                self.hide_from_other_store(hit);
            }
            self.may_need_retry |=
                !matches!(fault, Fault::Hold | Fault::LoseAnnotation | Fault::Outage | Fault::Sicken);
        }
    }

    /// It may look bad until its controller has acted on what is done to it now.
    pub fn note_trouble(&mut self, world: &World, number: usize) {
        let until = &mut self.pasts[number].troubled_until;
        *until = Some(world.now + world.instances[number].lag).max(*until);
    }

    /// The promise holds for a run with another store only while that can read the annotation, and
    /// the portal still asks for the values in it.
    fn hide_from_other_store(&mut self, number: usize) {
        for edit in self.edits.iter_mut().filter(|_| self.has_two_stores) {
            edit.victim.take_if(|victim| victim.number == number);
        }
    }

    /// Called just before the write lands.
    pub fn note_write(&mut self, world: &World, run: &Run, plan: &Plan, is_on_trial: bool) {
        let (number, read_at) = (plan.number, run.scan.assignment.demand.read_at);
        for path in PATHS.filter(|path| plan.from[*path] != plan.to[*path]) {
            self.pasts[number].unchanged_since[path] = world.now;
        }
        if plan.spec_paths().next().is_none() {
            return;
        }
        // To another store that knows of an earlier write, this one may look as if somebody had undone that.
        let is_foreign = self.has_two_stores && self.pasts[number].first_started < Some(read_at);
        if world.holds_flaw(number) || is_foreign || run.request.undoes.is_some() {
            self.note_trouble(world, number);
        }
        self.hide_from_other_store(number);
        self.pasts[number].last_write =
            Some(Write { plan: plan.clone(), at: world.now, read_at, is_on_trial, is_declared_passed: false });
    }

    /// Notes the victims that no longer hold their bad value.
    pub fn note_mended(&mut self, world: &World) {
        for victim in self.edits.iter_mut().flat_map(|edit| &mut edit.victim) {
            let is_bad = |path| world.object(victim.number).is_none_or(|live| live.values[path] == victim.value);
            victim.is_mended |= !PATHS.clone().any(is_bad);
        }
    }

    /// Whether anything has been wrong with it, or been done to it, since this time.
    pub fn has_had_trouble(&self, world: &World, number: usize, since: Timestamp) -> bool {
        let Some(live) = world.object(number) else { return true };
        let is_troubled = live.is_suspended || world.holds_flaw(number) || world.outage(number).is_some();
        is_troubled || live.sick_until > since || self.pasts[number].troubled_until >= Some(since)
    }

    /// Whether it could be a failed instance, which may be corrected whatever else is going on.
    pub fn may_have_failed(&self, world: &World, number: usize) -> bool {
        self.pasts[number].first_started.is_some_and(|since| self.has_had_trouble(world, number, since))
    }

    /// Its last write, if that is on trial and nothing has been done to it since.
    pub fn undisturbed_write(&self, number: usize) -> Option<&Write> {
        let past = &self.pasts[number];
        past.last_write.as_ref().filter(|write| write.is_on_trial && past.disturbed_at < write.read_at)
    }

    /// Whether it has lacked the same value at this path, with nothing done to it, since this time.
    pub fn has_waited_since(&self, number: usize, path: usize, time: Timestamp) -> bool {
        self.pasts[number].unchanged_since[path].max(self.pasts[number].disturbed_at) < time
    }
}
