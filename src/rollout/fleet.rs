//! Guards that look at all instances of a service together.

use std::collections::{HashMap, hash_map::Entry};

use crate::{
    model::{Diagnostic, Outcome, SecretValue, State, text},
    plan::{Detail, FieldValue, InstancePlan, Planner},
};

/// Leaves each change that goes to more than `most` instances of a service for a person.
pub fn limit_changes(planner: &Planner, plans: &mut [InstancePlan], most: usize) {
    let mut reach: HashMap<(String, FieldValue), usize> = HashMap::new();
    for plan in plans.iter().filter(|plan| plan.is_writable()) {
        counted_settings(planner, &plan.outcome).for_each(|setting| *reach.entry(setting).or_default() += 1);
    }
    for plan in plans.iter_mut().filter(|plan| plan.is_writable()) {
        let reaches = counted_settings(planner, &plan.outcome).map(|setting| (reach[&setting], setting.1));
        if let Some((instances, setting)) = reaches.filter(|(instances, _)| *instances > most).max_by_key(|(n, _)| *n) {
            let (path, instances) = (setting.path, text::count(instances, "instance"));
            let why =
                Diagnostic::new(format!("this change to {path} goes to {instances}, more than --max-changes {most}"));
            plan.withhold(State::Drifted, why.hint("review it, and apply it with a higher limit"));
        }
    }
}

/// Halts each instance that would get a value which failed or was taken back in its service.
/// `will_wait` says whether this run is going to wait for an instance whose trial is still open.
pub fn halt_followers(planner: &Planner, plans: &mut [InstancePlan], will_wait: impl Fn(&InstancePlan) -> bool) {
    if planner.rules.retry_failed || planner.is_undoing() {
        return;
    }
    // Halting an instance can take away the new trial that its own followers were waiting for.
    loop {
        let mut barred = HashMap::new();
        for plan in plans.iter() {
            let Some(detail) = plan.detail.as_ref().filter(|it| it.standing.has_mark()) else { continue };
            for (setting, state, why) in barred_by(planner, &plan.outcome, detail, will_wait(plan)) {
                match barred.entry((plan.outcome.row.service().to_owned(), setting)) {
                    Entry::Occupied(mut known) if state == State::Halted && matches!(known.get(), (State::Busy, _)) => {
                        _ = known.insert((state, why))
                    }
                    entry => _ = entry.or_insert((state, why)),
                }
            }
        }
        let mut halted_any = false;
        for plan in plans.iter_mut().filter(|plan| plan.is_writable() && !barred.is_empty()) {
            let why = settings(planner, &plan.outcome).find_map(|setting| barred.get(&setting));
            if let Some((state, why)) = why {
                plan.withhold(*state, why.clone());
                halted_any = true;
            }
        }
        if !halted_any {
            return;
        }
    }
}

/// The values that one marked instance keeps from the others, each with their state and the reason.
fn barred_by(
    planner: &Planner,
    outcome: &Outcome,
    detail: &Detail,
    will_wait: bool,
) -> Vec<(FieldValue, State, Diagnostic)> {
    let (standing, instance) = (&detail.standing, &detail.instance);
    let (id, profile) = (&outcome.row.id, planner.profile(&outcome.row));
    let mut barred = Vec::new();
    let mut postponed: &[FieldValue] = &[];
    let mut bar = |settings: &[FieldValue], what: String| {
        barred.extend(settings.iter().map(|it| (it.clone(), State::Halted, halt(it, &what))))
    };

    let has_new_trial = detail.is_writable && outcome.change.touches_spec() && will_wait;
    if let Some(dormant) = profile.dormancy(&instance.live, &standing.paths_on_trial()) {
        bar(&standing.on_trial, format!("had not passed on {id} when that was {dormant}"));
    } else if standing.failure.is_some() && !has_new_trial {
        bar(&standing.on_trial, format!("failed on {id}"));
    } else if !will_wait && outcome.state == State::Busy {
        postponed = &standing.on_trial;
    } else if !will_wait {
        bar(&standing.on_trial, format!("has not passed on {id}"));
    }
    let is_secret = standing.mark.iter().flat_map(|mark| &mark.rolled_back).any(|entry| entry.value.is_none());
    let warning = if is_secret { "; a secret value is not recorded, so a new one counts as the same" } else { "" };
    bar(&standing.taken_back, format!("was rolled back on {id}{warning}"));

    // It is the next canary, and may be able to take the new values later.
    let is_blocked = match outcome.state {
        State::Refused => standing.failure.is_none(),
        state => matches!(state, State::Busy | State::Unknown),
    };
    let was_unwell = standing.mark.as_ref().is_some_and(|mark| mark.was_unwell);
    if is_blocked && !detail.is_off_limits && !standing.unhealthy_after.is_empty() && !was_unwell {
        let asked: Vec<_> = FieldValue::all(profile, id, &outcome.change).filter(|it| it.path.is_in_spec()).collect();
        bar(&asked, format!("must go to {id} first, whose last change has not passed"));
    }
    if matches!(outcome.state, State::Failed | State::Busy) && !has_new_trial {
        let was_delivered =
            |secret: &&SecretValue| standing.mark.iter().any(|mark| mark.secrets.contains(&secret.stamp));
        let secrets =
            instance.secrets.iter().filter(was_delivered).map(|secret| FieldValue::of_secret(id, &secret.stamp));
        bar(&secrets.collect::<Vec<_>>(), format!("has not passed on {id}"));
    }
    let not_yet = |it: &FieldValue| Diagnostic::new(format!("the same value of {} is still on trial on {id}", it.path));
    barred.extend(
        postponed.iter().map(|it| (it.clone(), State::Busy, not_yet(it).hint("run it again when that has passed"))),
    );
    barred
}

/// The reason for a halt. `what` says what became of the value.
pub fn halt(setting: &FieldValue, what: &str) -> Diagnostic {
    Diagnostic::new(format!("the same value of {} {what}", setting.path))
        .hint("correct the value in the portal, or pass --retry-failed")
}

fn settings(planner: &Planner, Outcome { row, change, .. }: &Outcome) -> impl Iterator<Item = (String, FieldValue)> {
    FieldValue::all(planner.profile(row), &row.id, change).map(|setting| (row.service().to_owned(), setting))
}

/// A template gives each instance another value, and counts as one change all the same.
fn counted_settings(planner: &Planner, outcome: &Outcome) -> impl Iterator<Item = (String, FieldValue)> {
    let profile = planner.profile(&outcome.row);
    settings(planner, outcome).map(|(service, setting)| {
        let is_templated = setting.path.is_annotation() && profile.annotations.contains_key(setting.path.last_key());
        (service, if is_templated { FieldValue::new(profile, &setting.path, None) } else { setting })
    })
}
