//! The steps of `reconcile check`.

use serde::Serialize;

use super::{Page, Tone, json::VERSION};
use crate::model::{Diagnostic, InstanceId, text};

/// More distinct problems than this are counted and not listed.
const MOST_LISTED: usize = 20;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Ok,
    /// A run works, at a cost.
    Warning,
    Failed,
}

#[derive(Serialize)]
pub struct Check {
    #[serde(rename = "result")]
    pub severity: Severity,
    pub subject: String,
    #[serde(flatten)]
    pub message: Diagnostic,
}

impl Check {
    pub fn ok(subject: &str, message: String) -> Self {
        Self { severity: Severity::Ok, subject: subject.into(), message: Diagnostic::new(message) }
    }

    pub fn warning(subject: &str, message: Diagnostic) -> Self {
        Self { severity: Severity::Warning, subject: subject.into(), message }
    }

    pub fn failed(subject: &str, message: Diagnostic) -> Self {
        Self { severity: Severity::Failed, subject: subject.into(), message }
    }

    pub fn has_failed(&self) -> bool {
        self.severity == Severity::Failed
    }
}

/// A failed step for each distinct problem, naming some of its instances.
pub fn grouped<'a>(subject: &str, diagnostics: impl Iterator<Item = (Diagnostic, &'a InstanceId)>) -> Vec<Check> {
    let (mut groups, mut others) = (Vec::<(Diagnostic, Vec<_>)>::new(), 0);
    for (diagnostic, id) in diagnostics {
        match groups.iter().position(|(known, _)| *known == diagnostic) {
            Some(place) => groups[place].1.push(id),
            None if groups.len() < MOST_LISTED => groups.push((diagnostic, vec![id])),
            None => others += 1,
        }
    }
    let listed = groups.into_iter().map(|(diagnostic, ids)| diagnostic.about(text::some_of(ids, 2)));
    let rest = (others > 0)
        .then(|| Diagnostic::new(format!("and {} more", text::number(others))).hint("reconcile --diff shows them all"));
    listed.chain(rest).map(|diagnostic| Check::failed(subject, diagnostic)).collect()
}

pub fn draw(page: &mut Page, checks: &[Check]) {
    for check in checks {
        let severity = match check.severity {
            Severity::Ok => (Tone::Good, "ok       "),
            Severity::Warning => (Tone::Caution, "warning  "),
            Severity::Failed => (Tone::Bad, "failed   "),
        };
        page.diagnostic(&[severity, (Tone::Strong, &check.subject), (Tone::Plain, "  ")], &check.message);
    }
    page.blank();
    match checks.iter().filter(|check| check.has_failed()).count() {
        0 => page.line(&[(Tone::Good, "A run would work.")]),
        failed => page.line(&[(Tone::Bad, &format!("{} to fix.", text::count(failed, "problem")))]),
    }
}

#[derive(Serialize)]
pub struct ChecksDocument<'a> {
    version: u32,
    ok: bool,
    checks: &'a [Check],
}

impl<'a> ChecksDocument<'a> {
    pub fn new(checks: &'a [Check]) -> Self {
        Self { version: VERSION, ok: !checks.iter().any(Check::has_failed), checks }
    }
}
