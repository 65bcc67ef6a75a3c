//! Guards that look at all instances of a service together.

use std::collections::HashMap;

use super::{Detail, Finding, Planner, Setting};
use crate::model::{Outcome, Problem, State, text};

/// Leaves each change that goes to more than `most` instances of a service for a person.
pub fn limit_changes(findings: &mut [Finding], most: usize) {
    let mut reach: HashMap<(String, Setting), usize> = HashMap::new();
    for finding in findings.iter().filter(|finding| finding.is_writable()) {
        settings(&finding.outcome).for_each(|setting| *reach.entry(setting).or_default() += 1);
    }
    for finding in findings.iter_mut().filter(|finding| finding.is_writable()) {
        let widest = settings(&finding.outcome).map(|setting| (reach[&setting], setting.1)).max_by_key(|(n, _)| *n);
        if let Some((instances, setting)) = widest.filter(|(instances, _)| *instances > most) {
            let why = format!(
                "this value of {} goes to {}, more than --max-changes {most}",
                setting.path,
                text::count(instances, "instance"),
            );
            finding.withhold(State::Drifted, Problem::new(why).hint("review it, and apply it with a higher limit"));
        }
    }
}

/// Halts each instance that would get a value which failed or was taken back in its service.
/// `will_wait` says whether this run is going to wait for an instance whose trial is still open.
pub fn halt_followers(planner: &Planner, findings: &mut [Finding], will_wait: impl Fn(&Finding) -> bool) {
    if planner.rules.retry_failed || planner.is_undoing() {
        return;
    }
    // Halting an instance can take away the new trial that its own followers were waiting for.
    loop {
        let mut barred = HashMap::new();
        for finding in findings.iter() {
            let Some(detail) = &finding.detail else { continue };
            for (setting, why) in barred_by(planner, finding, detail, will_wait(finding)) {
                barred.entry((finding.outcome.row.service().to_owned(), setting.clone())).or_insert(why);
            }
        }
        if barred.is_empty() {
            return;
        }
        let mut halted_any = false;
        for finding in findings.iter_mut().filter(|finding| finding.is_writable()) {
            let why = settings(&finding.outcome).find_map(|setting| barred.get(&setting));
            if let Some(why) = why {
                finding.withhold(State::Halted, why.clone());
                halted_any = true;
            }
        }
        if !halted_any {
            return;
        }
    }
}

fn barred_by<'a>(
    planner: &Planner,
    finding: &Finding,
    detail: &'a Detail,
    will_wait: bool,
) -> Vec<(&'a Setting, Problem)> {
    let (standing, live) = (&detail.standing, &detail.subject.live);
    let (id, profile) = (&finding.outcome.row.id, planner.profile(&finding.outcome.row));
    let has_new_trial = detail.is_writable && finding.outcome.change.touches_spec();
    let trial = if let Some(dormant) = profile.dormancy(live, &standing.paths_on_trial()) {
        Some(format!("had not passed on {id} when that was {dormant}"))
    } else if standing.failure.is_some() && !(has_new_trial && will_wait) {
        Some(format!("failed on {id}"))
    } else {
        (!will_wait).then(|| format!("has not passed on {id} yet"))
    };
    let on_trial = trial.iter().flat_map(|what| standing.on_trial.iter().map(move |setting| (setting, what.clone())));
    let taken_back = standing.taken_back.iter().map(|setting| (setting, format!("was rolled back on {id}")));
    on_trial.chain(taken_back).map(|(setting, what)| (setting, halt(setting, &what))).collect()
}

/// The reason for a halt. `what` says what became of the value.
pub fn halt(setting: &Setting, what: &str) -> Problem {
    Problem::new(format!("the same value of {} {what}", setting.path))
        .hint("correct the value in the portal, or pass --retry-failed to try it again")
}

fn settings(outcome: &Outcome) -> impl Iterator<Item = (String, Setting)> {
    outcome.change.intended().map(|field| (outcome.row.service().to_owned(), Setting::of(field)))
}
