//! Decides which instance of one service goes next. Pure.

use std::collections::{HashMap, HashSet, VecDeque};

use super::fleet;
use crate::{
    model::{Diagnostic, InstanceId, text},
    plan::{Candidate, FieldValue},
};

/// The go-ahead for one instance.
pub struct Turn {
    pub candidate: Candidate,
    /// The values that nobody else gets until it has passed. A canary has some.
    pub claims: Vec<FieldValue>,
    /// An earlier run wrote the values.
    pub is_resumed: bool,
}

/// How a turn has ended.
pub enum StepResult {
    Passed,
    /// `counts` against the failure budget.
    Failed {
        counts: bool,
    },
    /// It may have the new values, and nothing is known about how they do.
    Inconclusive,
    /// Not written. It still has these values from another run, which have not passed.
    Withdrawn(Vec<FieldValue>),
    /// Not written yet, since it no longer makes the canary that it was picked as.
    Reranked(Candidate),
}

/// `T` is whatever the caller keeps for an instance.
pub struct Schedule<T> {
    /// Best canary first.
    queue: VecDeque<(Candidate, T)>,
    proven: HashSet<FieldValue>,
    claimed: HashSet<FieldValue>,
    barred: HashMap<FieldValue, Diagnostic>,
    later_waves: std::vec::IntoIter<usize>,
    /// How many more may start in this wave.
    places: usize,
    unsettled: usize,
    /// Instances that had passed and are unhealthy again. Nothing starts meanwhile.
    relapsed: usize,
    failed: Vec<InstanceId>,
    max_failures: usize,
    halted: Vec<(T, Diagnostic)>,
}

impl<T> Schedule<T> {
    pub fn new(mut queue: Vec<(Candidate, T)>, waves: Vec<usize>, max_failures: usize) -> Self {
        queue.sort_by_key(|(candidate, _)| candidate.rank);
        Self {
            queue: queue.into(),
            proven: HashSet::new(),
            claimed: HashSet::new(),
            barred: HashMap::new(),
            later_waves: waves.into_iter(),
            places: 0,
            unsettled: 0,
            relapsed: 0,
            failed: Vec::new(),
            max_failures,
            halted: Vec::new(),
        }
    }

    /// Takes on a trial that an earlier run left open. No wave starts before it has ended.
    pub fn resume(&mut self, candidate: Candidate) -> Turn {
        self.unsettled += 1;
        Turn { claims: candidate.proves.clone(), candidate, is_resumed: true }
    }

    /// Moves on to the next wave if the last one has settled, and returns its size.
    pub fn open_wave(&mut self) -> Option<usize> {
        if self.places > 0 || self.unsettled > 0 || self.queue.is_empty() {
            return None;
        }
        self.places = self.later_waves.next().unwrap_or(usize::MAX).min(self.queue.len());
        Some(self.places)
    }

    pub fn next_turn(&mut self) -> Option<(Turn, T)> {
        if self.places == 0 || self.relapsed > 0 {
            return None;
        }
        // One that has to wait keeps its untried values from the worse canaries behind it.
        let mut reserved = HashSet::new();
        let place = self.queue.iter().position(|(candidate, _)| {
            let mut untried = candidate.needs.iter().chain(&candidate.carried).filter(|it| !self.proven.contains(it));
            let must_wait = untried.any(|setting| self.claimed.contains(setting) || reserved.contains(setting));
            if must_wait {
                reserved.extend(&candidate.proves);
            }
            !must_wait
        })?;
        let (candidate, item) = self.queue.remove(place)?;
        let claims: Vec<_> = candidate.proves.iter().filter(|it| !self.proven.contains(it)).cloned().collect();
        self.claimed.extend(claims.iter().cloned());
        (self.places, self.unsettled) = (self.places - 1, self.unsettled + 1);
        Some((Turn { candidate, claims, is_resumed: false }, item))
    }

    /// Returns the item unless it has gone back into the queue.
    pub fn settle(&mut self, turn: &Turn, id: &InstanceId, result: StepResult, item: T) -> Option<T> {
        self.unsettled -= 1;
        turn.claims.iter().for_each(|setting| _ = self.claimed.remove(setting));
        match result {
            StepResult::Passed => self.proven.extend(turn.claims.iter().cloned()),
            StepResult::Failed { counts } => {
                self.failed.extend(counts.then(|| id.clone()));
                self.bar(&turn.claims, &format!("failed on {id}"));
            }
            StepResult::Inconclusive => self.bar(&turn.claims, &format!("has not passed on {id}")),
            StepResult::Withdrawn(unpassed) => {
                self.places += usize::from(!turn.is_resumed);
                self.bar(&unpassed, &format!("has not passed on {id}"));
            }
            StepResult::Reranked(candidate) => {
                self.places += 1;
                let place = self.queue.partition_point(|(other, _)| other.rank <= candidate.rank);
                self.queue.insert(place, (candidate, item));
                self.halt_waiting();
                return None;
            }
        }
        Some(item)
    }

    pub fn relapse(&mut self) {
        (self.relapsed, self.unsettled) = (self.relapsed + 1, self.unsettled + 1);
    }

    /// To be called before the relapsed instance's turn is settled once more.
    pub fn end_relapse(&mut self) {
        self.relapsed -= 1;
    }

    /// The instances that will not be written after all, each with the reason.
    pub fn take_halted(&mut self) -> Vec<(T, Diagnostic)> {
        std::mem::take(&mut self.halted)
    }

    pub fn take_waiting(&mut self) -> impl Iterator<Item = T> {
        self.queue.drain(..).map(|(_, item)| item)
    }

    pub fn is_done(&self) -> bool {
        self.queue.is_empty() && self.unsettled == 0
    }

    fn bar(&mut self, settings: &[FieldValue], what: &str) {
        self.barred.extend(settings.iter().map(|setting| (setting.clone(), fleet::halt(setting, what))));
        self.halt_waiting();
    }

    fn halt_waiting(&mut self) {
        let over_budget = (self.failed.len() > self.max_failures).then(|| {
            Diagnostic::new(format!(
                "the rollout of its service halted after {} failed",
                text::some_of(&self.failed, 3)
            ))
            .hint("correct the cause and run again; --max-failures allows more failures")
        });
        if self.barred.is_empty() && over_budget.is_none() {
            return;
        }
        for (candidate, item) in std::mem::take(&mut self.queue) {
            let barred = candidate.needs.iter().find_map(|setting| self.barred.get(setting));
            match barred.or(over_budget.as_ref()).cloned() {
                Some(why) => {
                    // Its followers are behind it in the queue, and were counting on its trial.
                    let untried = candidate.carried.iter().filter(|setting| !self.proven.contains(setting));
                    self.barred.extend(untried.map(|it| (it.clone(), fleet::halt(it, "has not passed yet"))));
                    self.halted.push((item, why));
                }
                None => self.queue.push_back((candidate, item)),
            }
        }
    }
}
