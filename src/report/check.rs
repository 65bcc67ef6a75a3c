//! The steps of `reconcile check`.

use serde::Serialize;
use serde_json::{Value, json};

use super::{Page, Tone, json::VERSION};
use crate::model::{InstanceId, Problem, text};

/// More distinct problems than this are counted and not listed.
const MOST_LISTED: usize = 20;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Ok,
    /// A run works, at a cost.
    Warning,
    Failed,
}

pub struct Step {
    pub verdict: Verdict,
    pub subject: String,
    pub message: Problem,
}

impl Step {
    pub fn ok(subject: &str, message: String) -> Self {
        Self { verdict: Verdict::Ok, subject: subject.into(), message: Problem::new(message) }
    }

    pub fn warning(subject: &str, message: Problem) -> Self {
        Self { verdict: Verdict::Warning, subject: subject.into(), message }
    }

    pub fn failed(subject: &str, message: Problem) -> Self {
        Self { verdict: Verdict::Failed, subject: subject.into(), message }
    }

    pub fn has_failed(&self) -> bool {
        self.verdict == Verdict::Failed
    }
}

/// A failed step for each distinct problem, naming some of its instances.
pub fn grouped<'a>(subject: &str, problems: impl Iterator<Item = (Problem, &'a InstanceId)>) -> Vec<Step> {
    let (mut groups, mut others) = (Vec::<(Problem, Vec<_>)>::new(), 0);
    for (problem, id) in problems {
        match groups.iter().position(|(known, _)| *known == problem) {
            Some(place) => groups[place].1.push(id),
            None if groups.len() < MOST_LISTED => groups.push((problem, vec![id])),
            None => others += 1,
        }
    }
    let listed = groups.into_iter().map(|(problem, ids)| problem.about(text::some_of(ids, 2)));
    let rest = (others > 0)
        .then(|| Problem::new(format!("and {} more", text::number(others))).hint("reconcile --diff shows them all"));
    listed.chain(rest).map(|problem| Step::failed(subject, problem)).collect()
}

pub fn draw(page: &mut Page, steps: &[Step]) {
    for step in steps {
        let verdict = match step.verdict {
            Verdict::Ok => (Tone::Good, "ok       "),
            Verdict::Warning => (Tone::Caution, "warning  "),
            Verdict::Failed => (Tone::Bad, "failed   "),
        };
        page.problem(&[verdict, (Tone::Strong, &step.subject), (Tone::Plain, "  ")], &step.message);
    }
    page.blank();
    match steps.iter().filter(|step| step.has_failed()).count() {
        0 => page.line(&[(Tone::Good, "A run would work.")]),
        failed => page.line(&[(Tone::Bad, &format!("{} to fix.", text::count(failed, "problem")))]),
    }
}

pub fn to_json(steps: &[Step]) -> Value {
    let checks = steps.iter().map(|Step { verdict, subject, message }| {
        json!({"result": verdict, "subject": subject, "message": message.message, "hint": message.hint})
    });
    json!({"version": VERSION, "ok": !steps.iter().any(Step::has_failed), "checks": checks.collect::<Vec<_>>()})
}
