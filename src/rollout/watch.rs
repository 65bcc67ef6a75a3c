//! One run's watch over the members of a rollout: looks go in, and verdicts go into the record.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{
    Assignment, Member, MemberState, Observation, Policy, Role, Rollout, Sample, Soak, TargetState, Terms, Verdict,
    transition::{Event, apply},
};
use crate::model::{Health, InstanceId};

/// A look at a member.
#[derive(Clone)]
pub struct Look {
    pub id: InstanceId,
    /// The time of the member's write, so that a look from before a later write is not taken for one after it.
    pub write: Timestamp,
    pub at: Timestamp,
    pub observation: Observation,
}

#[derive(Clone, Default)]
pub(super) struct Watcher {
    /// Each with the time of the write that it is about.
    soaks: BTreeMap<InstanceId, (Timestamp, Soak)>,
}

impl Watcher {
    /// `None` if this run has not looked at the member since its last write.
    pub fn soak(&self, id: &InstanceId, member: &Member) -> Option<&Soak> {
        self.soaks.get(id).filter(|(about, _)| *about == member.write.at).map(|(_, soak)| soak)
    }

    pub fn start(&mut self, id: &InstanceId, member: &Member) {
        self.soaks.insert(id.clone(), (member.write.at, Soak::default()));
    }

    pub fn take(&mut self, run: &Assignment, rollout: &mut Rollout, look: Look, now: Timestamp) {
        let Look { id, at, observation, .. } = look;
        let Some(member) = rollout.member(&id) else { return };
        let shows_write = matches!(&observation, Observation::Seen(sample) if sample.shows_write(member));
        if !shows_write && member.confirmed_at.is_some_and(|confirmed| at < confirmed) {
            return;
        }
        let is_landing = shows_write && member.unconfirmed.is_some();
        let is_orphan = member.is_pending() && member.watcher != run.run;

        if self.soak(&id, member).is_none() {
            self.start(&id, member);
        }
        let (_, soak) = self.soaks.get_mut(&id).expect("it has been started");
        let verdict = match (run.policy, soak.observe(member, observation, at, terms(run, rollout, member))) {
            // A rollback stops only for an instance that it has broken.
            (Policy::Rollback, Some(Verdict::TimedOut(_) | Verdict::Lost(_) | Verdict::Dormant(_))) => {
                Some(Verdict::Skipped)
            }
            (Policy::Rollback, None) if soak.is_beyond_reach() => Some(Verdict::Skipped),
            (_, verdict) => verdict,
        };

        if is_orphan {
            apply(rollout, Event::TakenOver { id: &id, by: &run.run }, now);
        }
        if is_landing {
            apply(rollout, Event::Landed { id: &id, seen: None }, at);
        }
        if let Some(verdict) = verdict {
            judge(run, rollout, &id, verdict, now);
        }
    }

    /// Takes in a look of the scan. No soak starts here, since nobody watches while the question is open.
    pub fn take_scanned(&mut self, run: &Assignment, rollout: &mut Rollout, look: &Look) {
        let (id, shown_at) = (&look.id, run.demand.read_at);
        let was_pending = rollout.member(id).is_some_and(Member::is_pending);
        self.take(run, rollout, look.clone(), shown_at);

        if let (Some(member), Observation::Seen(sample)) = (rollout.member(id), &look.observation) {
            if was_pending && member.state == MemberState::Failed && !sample.shows_write(member) {
                // It may have lost its values to what the portal asks for now, and can pass with that.
                self.start(id, member);
                self.take(run, rollout, look.clone(), shown_at);
            } else if let Some(verdict) = cut_short(run, id, member, sample) {
                judge(run, rollout, id, verdict, shown_at);
            }
        }
        if let Some((_, soak)) = self.soaks.get_mut(id) {
            soak.interrupt();
        }
    }
}

pub(super) fn judge(run: &Assignment, rollout: &mut Rollout, id: &InstanceId, verdict: Verdict, now: Timestamp) {
    apply(rollout, Event::Judged { id, verdict, max_failures: run.options.max_failures }, now);
}

fn terms<'a>(run: &'a Assignment, rollout: &Rollout, member: &Member) -> Terms<'a> {
    let is_waived = |value| rollout.target(value).is_some_and(|target| target.state == TargetState::Waived);
    Terms {
        options: &run.options,
        policy: run.policy,
        allows_unverified: rollout.header().allows_unverified || run.options.allow_unverified,
        is_waived: member.write.values.iter().any(is_waived),
    }
}

/// The verdict on a pending member that this run is not going to see through.
fn cut_short(run: &Assignment, id: &InstanceId, member: &Member, sample: &Sample) -> Option<Verdict> {
    let is_corrected = || !sample.is_as_asked && run.candidates.iter().any(|it| it.id == *id && it.writable.is_some());
    match &sample.health {
        _ if !member.is_pending() || member.unconfirmed.is_some() => None,
        health if health.is_healthy() && run.options.no_wait => Some(Verdict::Skipped),
        // The portal has been corrected, which need not wait for the rest of `--timeout`.
        Health::Unhealthy(why) if member.write.role == Role::Canary && is_corrected() => {
            Some(Verdict::Failed(why.clone()))
        }
        _ => None,
    }
}
