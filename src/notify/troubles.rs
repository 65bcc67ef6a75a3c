//! When something that only a person can mend is news.
//!
//! Instances with one cause are one trouble, which is said once. The log keeps one of them for
//! each control plane as a witness, so that any run can tell whether the trouble is still there.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Findings, NotificationLog,
    diagnosis::{DAY, ServiceFacts, TroubleKind, diagnose},
    message::{code, explanation},
};
use crate::model::{Diagnostic, Outcome, State, text};

/// More troubles of one kind in one service are taken for one, which keeps the log small.
const MOST_ALIKE: usize = 10;
/// The cause of such a trouble.
const MANY: &str = "*";
const MOST_LINES: usize = 3;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Trouble {
    topic: Topic,
    is_said: bool,
    witnesses: Vec<Affected>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Topic {
    kind: TroubleKind,
    /// Empty if it is not about one service.
    service: String,
    cause: String,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Affected {
    instance: String,
    since: Timestamp,
}

impl NotificationLog {
    pub fn follow_troubles(&mut self, findings: Findings, now: Timestamp) {
        let mut by_topic = self.by_topic(findings);
        if by_topic.is_empty() && self.troubles.is_empty() {
            return;
        }
        for topic in by_topic.keys() {
            if !self.troubles.iter().any(|trouble| trouble.topic == *topic) {
                self.troubles.push(Trouble { topic: topic.clone(), is_said: false, witnesses: Vec::new() });
            }
        }
        let states: HashMap<_, _> = findings.outcomes.iter().map(|it| (it.row.id.to_string(), it.state)).collect();
        let rows: Option<HashSet<_>> = findings.all_rows.map(|rows| rows.iter().map(|it| it.id.to_string()).collect());

        let mut news: BTreeMap<TroubleKind, Vec<Vec<&Outcome>>> = BTreeMap::new();
        for trouble in self.troubles.iter_mut().filter(|trouble| trouble.topic.kind != TroubleKind::NoStart) {
            let (kind, sighted) = (trouble.topic.kind, by_topic.remove(&trouble.topic).unwrap_or_default());
            let names: HashSet<_> = sighted.iter().map(|outcome| outcome.row.id.to_string()).collect();
            trouble.witnesses.retain(|Affected { instance, .. }| match states.get(instance) {
                _ if names.contains(instance) => true,
                Some(state) => trouble.is_said && !kind.is_ended_by(*state),
                None => rows.as_ref().is_none_or(|rows| rows.contains(instance)),
            });
            trouble.add_witnesses(&sighted, findings.seen_at);

            let has_lasted = |it: &Affected| text::age(it.since, findings.seen_at) >= kind.patience();
            if !trouble.is_said && trouble.witnesses.iter().any(|it| names.contains(&it.instance) && has_lasted(it)) {
                trouble.is_said = true;
                news.entry(kind).or_default().push(sighted);
            }
        }
        self.troubles.retain(|trouble| !trouble.witnesses.is_empty());
        for (kind, troubles) in news {
            self.post(describe(kind, &troubles), now);
        }
    }

    /// Notes whether a run has been able to start. `job` tells it from runs with other selectors.
    pub fn follow_start(&mut self, job: &str, failure: Option<&Diagnostic>, now: Timestamp) {
        let topic = Topic { kind: TroubleKind::NoStart, service: String::new(), cause: job.to_owned() };
        // A mistyped command is never run again, and so never gets well.
        let is_forgotten = |it: &Trouble| {
            it.topic.kind == TroubleKind::NoStart
                && !it.is_said
                && it.witnesses.iter().all(|first| first.since + DAY < now)
        };
        self.troubles.retain(|it| if it.topic == topic { failure.is_some() } else { !is_forgotten(it) });
        let Some(failure) = failure else { return };
        let Some(trouble) = self.troubles.iter_mut().find(|trouble| trouble.topic == topic) else {
            let witnesses = vec![Affected { instance: String::new(), since: now }];
            return self.troubles.push(Trouble { topic, is_said: false, witnesses });
        };
        if !trouble.is_said
            && trouble.witnesses.iter().any(|first| first.since + TroubleKind::NoStart.patience() <= now)
        {
            trouble.is_said = true;
            let command = code(format!("reconcile {job}"));
            self.post(format!("{}\n{command}:\n{}", TroubleKind::NoStart.headline(), explanation(failure)), now);
        }
    }

    fn by_topic<'a>(&self, findings: Findings<'a>) -> BTreeMap<Topic, Vec<&'a Outcome>> {
        let is_read = |outcome: &&&Outcome| !matches!(outcome.state, State::Unknown | State::Held);
        let reached: HashSet<_> =
            findings.outcomes.iter().filter(is_read).map(|it| &*it.row.id.control_plane).collect();
        let mut services = HashMap::new();
        let mut alike: BTreeMap<(TroubleKind, &str), BTreeMap<String, Vec<_>>> = BTreeMap::new();
        for outcome in findings.outcomes.iter().copied().filter(|outcome| outcome.state != State::InSync) {
            let (name, plane) = (outcome.row.service(), &*outcome.row.id.control_plane);
            let service = *services.entry(name).or_insert_with(|| ServiceFacts::of(findings.rollouts.get(name)));
            let (kind, name, cause) = match diagnose(outcome, service, findings) {
                Some((TroubleKind::Unknown, cause)) if !reached.contains(plane) => {
                    (TroubleKind::Unreachable, "", cause)
                }
                Some((kind, cause)) => (kind, name, cause),
                None => continue,
            };
            alike.entry((kind, name)).or_default().entry(cause).or_default().push(outcome);
        }

        let mut by_topic: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for ((kind, service), causes) in alike {
            let topic = |cause: &str| Topic { kind, service: service.to_owned(), cause: cause.to_owned() };
            let is_many = causes.len() > MOST_ALIKE || self.troubles.iter().any(|known| known.topic == topic(MANY));
            for (cause, outcomes) in causes {
                by_topic.entry(topic(if is_many { MANY } else { &cause })).or_default().extend(outcomes);
            }
        }
        by_topic
    }
}

impl Trouble {
    fn add_witnesses(&mut self, sighted: &[&Outcome], since: Timestamp) {
        let mut planes = BTreeSet::new();
        for id in sighted.iter().map(|outcome| &outcome.row.id).filter(|id| planes.insert(&id.control_plane)) {
            let prefix = format!("{}/", id.control_plane);
            if !self.witnesses.iter().any(|witness| witness.instance.starts_with(&prefix)) {
                self.witnesses.push(Affected { instance: id.to_string(), since });
            }
        }
    }
}

/// A line for each of the first troubles, and the first one's way out.
fn describe(kind: TroubleKind, troubles: &[Vec<&Outcome>]) -> String {
    let mut lines = vec![kind.headline().to_owned()];
    for (place, outcomes) in troubles.iter().enumerate().take(MOST_LINES) {
        let instances = text::some_of(outcomes.iter().map(|outcome| code(&outcome.row.id)), 1);
        let why = outcomes[0].reason.as_ref().map(|why| if place == 0 { explanation(why) } else { code(why) });
        lines.push(format!("{instances}: {}", why.unwrap_or_else(|| outcomes[0].state.name().into())));
    }
    let others: usize = troubles.iter().skip(MOST_LINES).map(Vec::len).sum();
    if others > 0 {
        lines.push(format!("To see {}: `reconcile status --attention`", text::count(others, "more instance")));
    }
    lines.join("\n")
}
