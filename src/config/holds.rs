//! Holds, in the config file and in the state store.

use std::{collections::HashMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Selectors, StageRule,
    selectors::{composed, with_selectors},
    values::read,
};
use crate::{
    model::{Column, Diagnostic, InstanceId, Row, Source, When, config_value, text},
    plan::Hold,
    rollout::Stage,
};

#[derive(Clone, Serialize, Deserialize)]
pub struct HoldRule {
    pub selectors: Selectors,
    pub reason: String,
    pub until: Option<Timestamp>,
    /// The sources that it holds. Empty means all of them.
    pub only: Vec<Source>,
}

/// A hold that `reconcile hold` has placed.
#[derive(Clone, Serialize, Deserialize)]
pub struct StoredHold {
    pub number: u64,
    pub who: String,
    pub placed: Timestamp,
    pub rule: HoldRule,
    /// What its `--stage` meant to whoever placed it, since colleagues may have other config files.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    stages: Vec<(String, Selectors)>,
}

impl StoredHold {
    pub fn new(number: u64, who: String, placed: Timestamp, rule: HoldRule, stages: &[StageRule]) -> Self {
        let used = stages.iter().filter(|_| !rule.selectors.stage.is_empty());
        let stages = used.map(|it| (it.stage.name.clone(), it.selectors.clone())).collect();
        Self { number, who, placed, rule, stages }
    }

    /// Its own selectors, and those of its stages.
    pub fn selectors(&self) -> impl Iterator<Item = &Selectors> {
        self.stages.iter().map(|(_, selectors)| selectors).chain([&self.rule.selectors])
    }

    fn stages(&self) -> Arc<[StageRule]> {
        let rule = |(name, selectors)| StageRule { stage: Stage { name, bake: Duration::ZERO }, selectors };
        self.stages.iter().cloned().map(rule).collect()
    }
}

/// An entry of `holds:`.
#[derive(Deserialize)]
#[serde(from = "WrittenHold")]
pub struct ConfiguredHold(pub HoldRule);

with_selectors! {
    "selectors and a reason",
    struct WrittenHold {
        reason: String,
        #[serde(default, deserialize_with = "absolute_time")]
        until: Option<Timestamp>,
        #[serde(default, deserialize_with = "read::one_or_many")]
        only: Vec<Only>,
    }
}

/// The sources that `--only` and `only:` take.
#[derive(Clone, Copy, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Only {
    Hardcoded,
    Plan,
    Annotations,
}

impl From<Only> for Source {
    fn from(only: Only) -> Self {
        match only {
            Only::Hardcoded => Self::Hardcoded,
            Only::Plan => Self::Plan,
            Only::Annotations => Self::Annotations,
        }
    }
}

impl From<WrittenHold> for ConfiguredHold {
    fn from(mut written: WrittenHold) -> Self {
        let (selectors, only) = (written.take_selectors(), written.only.into_iter().map(Source::from).collect());
        Self(HoldRule { selectors, reason: written.reason, until: written.until, only })
    }
}

fn absolute_time<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<Timestamp>, D::Error> {
    let parse = |text: &str| match text.parse::<When>()? {
        when if when.is_relative() => Err(Diagnostic::new(format!(
            "{text:?} would count from each run, and never come; write a date, such as 2027-03-01 08:00 UTC"
        ))),
        when => Ok(when.after(Timestamp::UNIX_EPOCH)),
    };
    config_value::parsed(from, parse).map(Some)
}

impl HoldRule {
    pub fn is_over(&self, now: Timestamp) -> bool {
        self.until.is_some_and(|until| until <= now)
    }
}

/// The holds that are in force, indexed so that thousands cost little more than one.
#[derive(Default)]
pub struct Holds {
    rules: Vec<(Selectors, Arc<Hold>)>,
    /// Each rule is filed under the exact values of one of its selectors, or else among the others.
    by_name: HashMap<String, Vec<usize>>,
    by_organization: HashMap<String, Vec<usize>>,
    by_namespace: HashMap<String, Vec<usize>>,
    others: Vec<usize>,
}

impl Holds {
    pub fn new(
        configured: &[ConfiguredHold],
        stored: &[StoredHold],
        stages: &Arc<[StageRule]>,
        now: Timestamp,
    ) -> Self {
        let mut holds = Self::default();
        for ConfiguredHold(rule) in configured.iter().filter(|hold| !hold.0.is_over(now)) {
            holds.add(rule, stages, "in the config file", None);
        }
        for hold in stored.iter().filter(|hold| !hold.rule.is_over(now)) {
            let hint = format!("to lift it: reconcile release {}", hold.number);
            holds.add(&hold.rule, &hold.stages(), &format!("by {}", hold.who), Some(hint));
        }
        holds
    }

    /// Without those on whole services, which a rollback does not wait for.
    pub fn for_rollback(mut self) -> Self {
        self.others.retain(|place| !self.rules[*place].0.is_by_service());
        self
    }

    fn add(&mut self, rule: &HoldRule, stages: &Arc<[StageRule]>, origin: &str, hint: Option<String>) {
        let until = rule.until.map(|time| format!(" until {}", text::time(time))).unwrap_or_default();
        let reason = Diagnostic { message: format!("on hold {origin}{until}: {}", rule.reason), hint };
        let (selectors, place) = (&rule.selectors, self.rules.len());
        let names = selectors.instance.iter().map(|instance| instance.name.clone()).collect();
        let indexes = [
            (&mut self.by_name, &names),
            (&mut self.by_organization, &selectors.organization),
            (&mut self.by_namespace, &selectors.namespace),
        ];
        match indexes.into_iter().find(|(_, keys)| !keys.is_empty() && !keys.iter().any(|key| key.contains('*'))) {
            Some((index, keys)) => {
                keys.iter().for_each(|key| index.entry(composed(key).into()).or_default().push(place))
            }
            None => self.others.push(place),
        }
        self.rules.push((selectors.with_stages(stages), Hold { reason, only: rule.only.clone() }.into()));
    }

    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    /// The places of the rules that fit the row.
    fn places_for(&self, row: &Row) -> impl Iterator<Item = usize> {
        let filed = [
            self.by_name.get(&*row.id.name),
            self.by_organization.get(&*composed(row.get(Column::Organization).unwrap_or_default())),
            self.by_namespace.get(row.id.namespace_or_dash()),
            Some(&self.others),
        ];
        filed.into_iter().flatten().flatten().copied().filter(|place| self.rules[*place].0.matches(row))
    }

    /// For each hold in force, in their order, whether it fits any of the rows.
    pub fn fitting(&self, rows: &[Arc<Row>]) -> Vec<bool> {
        let mut fits = vec![false; self.rules.len()];
        for row in rows.iter().filter(|_| !self.is_empty()) {
            self.places_for(row).for_each(|place| fits[place] = true);
        }
        fits
    }

    /// Several holds on one instance add up.
    pub fn on(&self, row: &Row) -> Option<Arc<Hold>> {
        let holds = self.places_for(row).map(|place| self.rules[place].1.clone());
        holds.reduce(|first, second| match (first.is_total(), second.is_total()) {
            (true, _) => first,
            (_, true) => second,
            _ => Hold { reason: first.reason.clone(), only: [&first.only[..], &second.only].concat() }.into(),
        })
    }

    pub fn on_each(&self, rows: &[Arc<Row>]) -> HashMap<InstanceId, Arc<Hold>> {
        let rows = rows.iter().filter(|_| !self.is_empty());
        rows.filter_map(|row| Some((row.id.clone(), self.on(row)?))).collect()
    }

    /// The reason, if a control plane is held as a whole. It is then not contacted.
    pub fn on_control_plane(&self, name: &str) -> Option<Diagnostic> {
        let mut rules = self.others.iter().map(|place| &self.rules[*place]).filter(|(_, hold)| hold.is_total());
        let found =
            rules.find(|(selectors, _)| selectors.is_by_control_plane() && selectors.allows_control_plane(name));
        found.map(|(_, hold)| hold.reason.clone())
    }
}
