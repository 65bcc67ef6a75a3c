//! When a rollout's start, halt and end are news.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Findings, NotificationLog,
    message::{code, explanation},
};
use crate::{
    model::{FieldChange, FieldPath, Outcome, RunId, ServiceName, State, text},
    rollout::{Block, Rollout, Start, explain_halt},
};

const MOST_VALUES: usize = 3;

/// What has been said about a rollout that has not ended.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Announced {
    /// How many rollouts of the service came before it.
    number: u32,
    /// The last batch of values whose start was told, and when.
    batch: u32,
    at: Timestamp,
    /// The last failure of the halt that was told.
    halt: Option<Timestamp>,
    /// When it was told that it has gone as far as it may.
    rest: Option<Timestamp>,
    is_rolled_back: bool,
}

impl NotificationLog {
    /// `outcomes` may be from before the run's writes, or after them.
    pub fn follow_rollouts(
        &mut self,
        rollouts: &BTreeMap<ServiceName, Rollout>,
        outcomes: &[&Outcome],
        now: Timestamp,
    ) {
        for (service, rollout) in rollouts {
            let mut announced = self.rollouts.remove(service);
            if let Some(ended) = announced.take_if(|announced| announced.number != rollout.header().ended)
                && !ended.is_rolled_back
                && ended.rest.is_none()
            {
                let after = if ended.halt.is_some() { ", and its halt is over" } else { "" };
                self.post(format!("{}: the rollout has finished{after}.", code(service)), now);
            }
            let Some(start) = &rollout.header().start else { continue };
            let unannounced = Announced {
                number: rollout.header().ended,
                batch: 0,
                at: start.at,
                halt: None,
                rest: None,
                is_rolled_back: false,
            };

            if announced.as_ref().is_none_or(|announced| announced.batch < rollout.header().batch)
                && let Some(changes) = changes(service, rollout, start, outcomes)
            {
                let what = match announced {
                    Some(_) => "the rollout goes on with new values".to_owned(),
                    None => format!("{} has started a rollout, in run {}", code(&start.who), code(&start.run)),
                };
                self.post(format!("{}: {what}.{changes}", code(service)), now);
                let before = announced.unwrap_or(unannounced.clone());
                announced = Some(Announced {
                    batch: rollout.header().batch,
                    at: now,
                    rest: None,
                    is_rolled_back: false,
                    ..before
                });
            }
            // It has gone on, as after a hold was lifted, so its end is news after all.
            announced
                .iter_mut()
                .for_each(|announced| _ = announced.rest.take_if(|rest| Some(*rest) < rollout.header().last_write));
            if let Some((text, at)) =
                new_halt(service, rollout, announced.as_ref().and_then(|announced| announced.halt))
            {
                self.post(text, now);
                announced.get_or_insert(unannounced).halt = Some(at);
            }
            if let Some(announced) = announced.as_mut().filter(|announced| !announced.is_rolled_back)
                && let Some(run) = rollback_since(rollout, announced.at)
            {
                self.post(format!("{}: the rollout is being rolled back, in run {}.", code(service), code(run)), now);
                announced.is_rolled_back = true;
            }
            self.rollouts.extend(announced.map(|announced| (service.clone(), announced)));
        }
    }

    /// One held customer keeps a rollout open for another week, which is too late to hear of its end.
    pub fn follow_leftovers(&mut self, findings: Findings, now: Timestamp) {
        let mut news = Vec::new();
        for (service, announced) in self.rollouts.iter_mut().filter(|(_, it)| it.rest.is_none() && !it.is_rolled_back) {
            if let Some(left) = leftovers(service, findings) {
                let left = text::count(left, "held or refused instance");
                news.push(format!("{}: the rollout has finished, apart from {left}.", code(service)));
                announced.rest = Some(now);
            }
        }
        news.into_iter().for_each(|text| self.post(text, now));
    }
}

/// How many instances are held or refused, if the run has seen the whole service and no others are left.
fn leftovers(service: &ServiceName, findings: Findings) -> Option<usize> {
    let rollout = findings.rollouts.get(service)?;
    let outcomes: Vec<_> = findings.outcomes.iter().filter(|outcome| outcome.row.service() == &**service).collect();
    let rows = findings.all_rows?.iter().filter(|row| row.service() == &**service).count();
    let (mut left, mut done) = (0, 0);
    for outcome in &outcomes {
        match outcome.state {
            State::InSync | State::Applied => done += 1,
            State::Held | State::Refused => left += usize::from(outcome.change.touches_spec()),
            State::Missing | State::Deleting | State::Stuck => {}
            _ => return None,
        }
    }
    let is_at_rest = rollout.members().all(|(_, member)| !member.is_pending() && member.failure.is_none());
    // With most of them held, it has been paused.
    (is_at_rest && outcomes.len() == rows && (1..done).contains(&left)).then_some(left)
}

/// The lines that say what the latest batch of values changes. `None` for a routine repair.
fn changes(service: &ServiceName, rollout: &Rollout, start: &Start, outcomes: &[&Outcome]) -> Option<String> {
    let latest = rollout.targets().filter(|(_, it)| it.batch == rollout.header().batch && it.block().is_none());
    let latest: BTreeSet<_> = latest.map(|(value, _)| value).collect();
    let paths: BTreeSet<_> = latest.iter().map(|value| &value.path).collect();
    let is_new = |path: &FieldPath| paths.iter().any(|new| new.overlaps(path));
    let is_delivery = latest.iter().any(|value| value.is_delivery);

    let first = rollout.members().filter(|(_, member)| member.write.run == start.run);
    let first = first.filter(|(_, member)| member.write.values.iter().any(|value| latest.contains(value)));
    let mut reached: BTreeSet<_> = first.map(|(id, _)| id).collect();
    let (mut instances, mut fields) = (0, Vec::new());
    for outcome in outcomes.iter().filter(|outcome| outcome.row.service() == &**service) {
        instances += 1;
        let mut new = outcome.change.intended().filter(|field| is_new(&field.path)).peekable();
        let is_reached = new.peek().is_some() || (is_delivery && outcome.change.touches_spec());
        if is_reached && !matches!(outcome.state, State::Held | State::Refused) {
            reached.insert(&outcome.row.id);
            fields.extend(new);
        }
    }
    if instances == 0 || is_repair(reached.len(), instances) {
        return None;
    }

    let value = |field: &&FieldChange| match &field.new {
        Some(new) => format!("{}: {}", field.path, field.mask(new)),
        None => format!("{}: removed", field.path),
    };
    let mut values: BTreeSet<_> = fields.iter().map(value).collect();
    if values.is_empty() {
        values.extend(paths.iter().map(ToString::to_string));
    }
    let values = text::some_of(values.iter().map(code), MOST_VALUES);
    Some(format!("\nIt brings {values} to {}.", text::count(reached.len(), "instance")))
}

/// Cron brings new and drifted instances into line all day: one at a time, or a few in a large fleet.
fn is_repair(reached: usize, instances: usize) -> bool {
    reached < instances && reached <= (instances / 50).clamp(1, 10)
}

/// The message, and the time of the last failure. More failures do not make it another halt, as
/// long as one of those that were told is left.
fn new_halt(service: &ServiceName, rollout: &Rollout, announced: Option<Timestamp>) -> Option<(String, Timestamp)> {
    let halting: Vec<_> = rollout.failures().filter(|(_, failure)| failure.halts).collect();
    if halting.iter().any(|(_, failure)| Some(failure.at) <= announced) {
        return None;
    }
    let last = halting.iter().map(|(_, failure)| failure.at).max()?;
    let failed: Vec<_> = halting.iter().map(|(id, _)| (*id).clone()).collect();
    let why = explanation(&explain_halt(service, &failed, rollout));
    Some((format!("{}: the rollout has halted.\n{why}", code(service)), last))
}

fn rollback_since(rollout: &Rollout, time: Timestamp) -> Option<&RunId> {
    rollout.targets().find_map(|(_, target)| match target.block() {
        Some(Block::Rollback(run)) if target.since > time => Some(run),
        _ => None,
    })
}
