//! The stored record of one service's rollout. Only `transition` changes it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Block, Failure, Member, Target};
use crate::{
    model::{FieldPath, InstanceId, RunId},
    plan::FieldValue,
};

#[derive(Clone, Default)]
pub struct Rollout {
    pub(super) header: Header,
    pub(super) targets: Tracked<FieldValue, Target>,
    pub(super) members: Tracked<InstanceId, Member>,
    /// The header as the store has it.
    stored: Header,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Header {
    /// How many rollouts of this service have ended.
    pub ended: u32,
    /// `None` between rollouts. Blocks outlast a rollout.
    pub start: Option<Start>,
    /// Who wrote the latest canary, and so brought the newest values.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_canary: Option<Start>,
    pub last_write: Option<Timestamp>,
    /// Goes up whenever new values join.
    pub batch: u32,
    pub last_passes: Vec<LastPass>,
    pub allows_unverified: bool,
    /// The last `--retry-failed`. Annotations from before it are void.
    pub dismissed_at: Option<Timestamp>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Start {
    pub run: RunId,
    pub who: String,
    pub at: Timestamp,
}

/// When an instance of a stage last passed with a value at a path. The stage's bake counts from it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct LastPass {
    pub stage: String,
    pub path: FieldPath,
    pub at: Timestamp,
}

/// One row of the store, so that a step of a large rollout writes little. `None` is a removal.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Header(Header),
    Target(FieldValue, Option<Target>),
    Member(InstanceId, Option<Box<Member>>),
}

/// What the store has to write.
pub struct Changes {
    /// The rollout has ended, and these parts take the place of all others.
    pub replaces_all: bool,
    pub parts: Vec<Part>,
}

impl Rollout {
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// Whether there is neither a rollout nor a block.
    pub fn is_empty(&self) -> bool {
        self.header.start.is_none() && self.targets.items.is_empty()
    }

    /// The last time at which anything happened to it.
    pub fn latest(&self) -> Option<Timestamp> {
        let failures = self.failures().map(|(_, failure)| failure.at);
        failures.chain(self.targets().map(|(_, target)| target.since)).chain(self.header.last_write).max()
    }

    pub fn member(&self, id: &InstanceId) -> Option<&Member> {
        self.members.items.get(id)
    }

    pub fn members(&self) -> impl Iterator<Item = (&InstanceId, &Member)> {
        self.members.items.iter()
    }

    pub fn target(&self, value: &FieldValue) -> Option<&Target> {
        self.targets.items.get(value)
    }

    pub fn targets(&self) -> impl Iterator<Item = (&FieldValue, &Target)> {
        self.targets.items.iter()
    }

    pub fn failures(&self) -> impl Iterator<Item = (&InstanceId, &Failure)> {
        self.members().filter_map(|(id, member)| Some((id, member.failure.as_ref()?)))
    }

    /// The failed instances that halt the service for a run that allows so many failures.
    pub fn halted_by(&self, max_failures: usize) -> Vec<(&InstanceId, &Member)> {
        let mut failed: Vec<_> = self.members().filter(|(_, it)| it.halts() || it.counts_as_failure()).collect();
        if failed.len() <= max_failures && !failed.iter().any(|(_, member)| member.halts()) {
            failed.clear();
        }
        failed
    }

    pub fn block_on(&self, value: &FieldValue) -> Option<&Block> {
        self.target(value)?.block()
    }

    /// Whether a rollback has blocked any of the values that the member was given.
    pub fn is_rolled_back(&self, member: &Member) -> bool {
        member.write.values.iter().any(|value| matches!(self.block_on(value), Some(Block::Rollback(_))))
    }

    pub fn blocks(&self) -> impl Iterator<Item = (&FieldValue, &Block)> {
        self.targets().filter_map(|(value, target)| Some((value, target.block()?)))
    }

    /// The members that have changed since `take_changes` was last called.
    pub fn changed_members(&self) -> impl Iterator<Item = &InstanceId> {
        self.members.changed.iter()
    }

    pub fn has_changes(&self) -> bool {
        self.header != self.stored || !self.targets.changed.is_empty() || !self.members.changed.is_empty()
    }

    pub fn take_changes(&mut self) -> Changes {
        let replaces_all = self.header.ended != self.stored.ended;
        let mut parts = Vec::new();
        if self.header != self.stored {
            self.stored = self.header.clone();
            parts.push(Part::Header(self.header.clone()));
        }
        parts.extend(self.targets.take(replaces_all).map(|(value, target)| Part::Target(value, target)));
        parts.extend(self.members.take(replaces_all).map(|(id, member)| Part::Member(id, member.map(Box::new))));
        Changes { replaces_all, parts }
    }

    /// Takes in a part from the store. A header must come before the parts that were written with it.
    pub fn restore(&mut self, part: Part) {
        match part {
            Part::Header(header) => {
                if header.ended != self.header.ended {
                    *self = Self::default();
                }
                (self.stored, self.header) = (header.clone(), header);
            }
            Part::Target(value, target) => self.targets.restore(value, target),
            Part::Member(id, member) => self.members.restore(id, member.map(|member| *member)),
        }
    }
}

/// A map that remembers which of its keys have changed.
#[derive(Clone)]
pub(super) struct Tracked<K, V> {
    items: BTreeMap<K, V>,
    changed: BTreeSet<K>,
}

impl<K, V> Default for Tracked<K, V> {
    fn default() -> Self {
        Self { items: BTreeMap::new(), changed: BTreeSet::new() }
    }
}

impl<K: Clone + Ord, V: Clone + PartialEq> Tracked<K, V> {
    pub fn set(&mut self, key: &K, value: Option<V>) {
        if self.items.get(key) != value.as_ref() {
            self.changed.insert(key.clone());
            self.restore(key.clone(), value);
        }
    }

    /// Replaces or removes each item for which `edit` has an answer.
    pub fn edit(&mut self, edit: impl Fn(&K, &V) -> Option<Option<V>>) {
        let edits = self.items.iter().filter_map(|(key, value)| Some((key.clone(), edit(key, value)?)));
        for (key, value) in edits.collect::<Vec<_>>() {
            self.set(&key, value);
        }
    }

    fn restore(&mut self, key: K, value: Option<V>) {
        match value {
            Some(value) => self.items.insert(key, value),
            None => self.items.remove(&key),
        };
    }

    fn take(&mut self, all: bool) -> impl Iterator<Item = (K, Option<V>)> {
        let changed = std::mem::take(&mut self.changed);
        let keys = if all { self.items.keys().cloned().collect() } else { changed };
        keys.into_iter().map(|key| {
            let value = self.items.get(&key).cloned();
            (key, value)
        })
    }
}
