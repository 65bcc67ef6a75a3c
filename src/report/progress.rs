//! How far a service's rollout has come, and what it waits for.

use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;
use serde::Serialize;

use crate::{
    model::{InstanceId, Outcome, RunId, State, text},
    rollout::{Member, MemberState, Timing, Wait},
    run::{ServicePreview, Session},
};

/// Where an instance is in a rollout.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    Passed,
    Settled,
    Pending,
    Failed,
    /// It lacks the change, and is on hold.
    Held,
    /// It lacks the change.
    Remaining,
}

impl Progress {
    pub const ALL: [Self; 6] = [Self::Passed, Self::Settled, Self::Pending, Self::Failed, Self::Held, Self::Remaining];

    pub fn name(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Settled => "settled",
            Self::Pending => "pending",
            Self::Failed => "failed",
            Self::Held => "held",
            Self::Remaining => "remaining",
        }
    }

    pub fn of(member: &Member) -> Self {
        match member.state {
            MemberState::Passed { .. } => Self::Passed,
            MemberState::Settled(_) => Self::Settled,
            MemberState::Pending { .. } => Self::Pending,
            MemberState::Failed => Self::Failed,
        }
    }
}

#[derive(Serialize)]
pub struct RolloutProgress {
    /// This and the next three are `None` while an approved change waits for its first write.
    pub run: Option<RunId>,
    pub started_by: Option<String>,
    pub started: Option<Timestamp>,
    pub last_write: Option<Timestamp>,
    /// A rollout goes on when the portal changes again, so these may be about other values than its first.
    pub last_canary_by: Option<String>,
    pub last_canary: Option<Timestamp>,
    pub progress: BTreeMap<Progress, usize>,
    /// False if more instances may lack the change, which were not selected or could not be read.
    pub all_counted: bool,
    /// The words that follow "it waits for".
    pub waits_for: String,
    pub not_before: Option<Timestamp>,
}

impl RolloutProgress {
    /// `outcomes` are those of the service.
    pub fn of(session: &Session, service: &ServicePreview, outcomes: &[&Outcome]) -> Option<Self> {
        let header = service.rollout.header();
        if header.start.is_none() && !outcomes.iter().any(|outcome| outcome.state == State::Scheduled) {
            return None;
        }
        let lacking: Vec<_> = outcomes.iter().copied().filter(|outcome| lacks_change(outcome)).collect();
        let mut progress = BTreeMap::from(Progress::ALL.map(|step| (step, 0)));

        // One that has passed with an earlier value has its way to go again.
        let mut uncounted: HashSet<&InstanceId> = lacking.iter().map(|outcome| &outcome.row.id).collect();
        let selected: HashSet<&InstanceId> = outcomes.iter().map(|outcome| &outcome.row.id).collect();
        for (id, member) in service.rollout.members() {
            let is_outdated = || member.write.values.iter().any(|value| service.rollout.target(value).is_none());
            let step = match Progress::of(member) {
                step @ (Progress::Pending | Progress::Failed) => step,
                _ if uncounted.contains(id) => continue,
                _ if !selected.contains(id) && is_outdated() => Progress::Remaining,
                step => step,
            };
            uncounted.remove(id);
            *progress.entry(step).or_default() += 1;
        }
        for outcome in lacking.iter().filter(|outcome| uncounted.contains(&outcome.row.id)) {
            let step = if outcome.state == State::Held { Progress::Held } else { Progress::Remaining };
            *progress.entry(step).or_default() += 1;
        }

        let unread = outcomes.iter().find(|outcome| outcome.state == State::Unknown);
        let rows = session.rows.iter().filter(|row| row.service() == &*service.work.name);
        let is_whole = session.has_all_rows && rows.count() <= outcomes.len();
        let last_step = if is_whole {
            "a run that applies changes to the whole service"
        } else {
            "instances that are not selected here"
        };
        let waits_for = waits_for_member(session, service)
            .or_else(|| waits_for_turn(service, &lacking))
            .or_else(|| unread.map(|outcome| format!("{}, which cannot be read", outcome.row.id)))
            .unwrap_or_else(|| last_step.into());
        let start = header.start.as_ref();
        Some(Self {
            run: start.map(|start| start.run.clone()),
            started_by: start.map(|start| start.who.clone()),
            started: start.map(|start| start.at),
            last_write: start.and(header.last_write),
            last_canary_by: header.last_canary.as_ref().map(|canary| canary.who.clone()),
            last_canary: header.last_canary.as_ref().map(|canary| canary.at),
            progress,
            all_counted: is_whole && unread.is_none(),
            waits_for,
            not_before: lacking.iter().filter_map(|outcome| outcome.not_before).min(),
        })
    }

    pub fn count(&self, step: Progress) -> usize {
        self.progress[&step]
    }
}

/// A rollout ends without those that are refused or being deleted.
fn lacks_change(outcome: &Outcome) -> bool {
    let is_left_out = outcome.state == State::Refused || !outcome.should_be_running();
    outcome.change.touches_spec() && !outcome.is_written && !is_left_out
}

/// What an instance that has been written holds the rollout up with.
fn waits_for_member(session: &Session, service: &ServicePreview) -> Option<String> {
    let failed = service.rollout.halted_by(service.work.assignment.options.max_failures);
    if !failed.is_empty() {
        let failed = text::some_of(failed.iter().map(|(id, _)| id), 1);
        return Some(format!("a person: it is halted, since {failed} failed"));
    }
    let pending: Vec<_> = service.rollout.members().filter(|(_, member)| member.is_pending()).collect();
    if let Some((id, _)) = pending.iter().find(|(_, member)| member.has_relapsed()) {
        return Some(format!("{id}, which had passed and turned unhealthy"));
    }
    let (_, first) = pending.first()?;
    let is_watched = session.shared().other_runs(&session.run, session.now()).contains(&first.watcher);
    let watcher = if is_watched { "" } else { "the next run that applies changes, to see " };
    let ids = text::some_of(pending.iter().map(|(id, _)| id), 1);
    Some(format!("{watcher}{ids} {}", if is_watched { "to pass" } else { "pass" }))
}

/// What keeps the next of the instances that lack the change from getting it.
fn waits_for_turn(service: &ServicePreview, lacking: &[&Outcome]) -> Option<String> {
    let wait_of = |outcome: &Outcome| service.work.forecast.waits.get(&outcome.row.id);
    let why = |outcome: &Outcome| outcome.reason.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
    if let Some(outcome) = lacking.iter().find(|outcome| outcome.needs_person()) {
        return Some(format!("a person{}", why(outcome)));
    }
    if lacking.iter().any(|outcome| outcome.state == State::Drifted && outcome.not_before.is_none()) {
        return Some("the next run that applies changes".into());
    }
    let timed = lacking.iter().filter_map(|outcome| Some((outcome.not_before?, *outcome)));
    if let Some((time, outcome)) = timed.min_by_key(|(time, _)| *time) {
        let cause = match wait_of(outcome) {
            Some(Wait::Until { cause: Timing::Stage(stage), .. }) => format!("stage {stage}"),
            _ => "a window".to_owned(),
        };
        let approval = if outcome.state == State::Scheduled { "" } else { "approval, and then " };
        return Some(format!("{approval}{cause}, until {} at the earliest", text::time(time)));
    }
    let next = lacking.iter().min_by_key(|outcome| outcome.state == State::Held)?;
    Some(match wait_of(next) {
        Some(Wait::Stage { stage, instance }) => format!("stage {stage}, where {instance} lacks the change"),
        _ if next.state == State::Held => format!("the end of a hold on {}{}", next.row.id, why(next)),
        _ => format!("{}, which is {}{}", next.row.id, next.state.name(), why(next)),
    })
}
