//! What a run reports of one instance, from its plan, its write and its part in the rollout. Pure.

use crate::{
    model::{Change, Diagnostic, HealthLabel, Outcome, ServiceName, State, text},
    plan::{Detail, InstancePlan, guard},
    rollout::{Member, MemberState, Policy, Role, Rollout, Settled, Soak, Wait, Write},
};

/// How this run's write to an instance went.
#[derive(Clone)]
pub enum Attempt {
    Written { served: Option<Change>, refusal: Option<Diagnostic>, notes: Vec<String> },
    NotWritten(State, Diagnostic),
    Uncertain(Diagnostic),
}

pub struct Facts<'a> {
    pub service: &'a ServiceName,
    pub policy: Policy,
    pub rollout: &'a Rollout,
    pub attempt: Option<&'a Attempt>,
    pub wait: Option<&'a Wait>,
    pub soak: Option<&'a Soak>,
    /// Its change has been approved, in this run or an earlier one.
    pub is_approved: bool,
}

pub fn outcome(plan: &InstancePlan, facts: &Facts) -> Outcome {
    let mut outcome = plan.outcome.clone();
    let Some(detail) = &plan.detail else { return outcome };
    let member = facts.rollout.member(plan.id()).filter(|member| member.write.uid == detail.instance.live.uid);
    let is_confirmed = plan.outcome.change.touches_spec() && member.is_some_and(|it| it.unconfirmed.is_none());
    match facts.attempt {
        None => describe_unsent(&mut outcome, detail, member, facts),
        Some(Attempt::NotWritten(state, why)) => outcome.set(*state, why.clone()),
        Some(Attempt::Uncertain(why)) if !is_confirmed => {
            (outcome.is_written, outcome.health) = (true, None);
            outcome.set(State::Unknown, why.clone());
        }
        Some(Attempt::Uncertain(_)) => describe_landed(&mut outcome, detail, member, facts),
        Some(Attempt::Written { served, refusal, notes }) => {
            describe_landed(&mut outcome, detail, member, facts);
            outcome.notes.extend(notes.iter().cloned());
            match (refusal, served) {
                (Some(why), _) => outcome.set(State::Refused, why.clone()),
                (None, Some(served)) => outcome.change = served.clone(),
                (None, None) => {}
            }
        }
    }
    outcome
}

/// For an instance that this run's write has reached.
fn describe_landed(outcome: &mut Outcome, detail: &Detail, member: Option<&Member>, facts: &Facts) {
    (outcome.is_written, outcome.health) = (true, Some(HealthLabel::NotAwaited));
    match &detail.lasting {
        Some((state, why)) => outcome.set(*state, why.clone()),
        None => outcome.set(State::Applied, None),
    }
    match (member, outcome.change.touches_spec()) {
        (Some(member), true) => describe_written(outcome, member, facts),
        (Some(member), false) => describe_member(outcome, member, facts),
        (None, true) => {
            outcome.notes.push("it was deleted, or its values were changed, after it had been written".into())
        }
        (None, false) => {}
    }
}

/// For an instance to which this run has sent nothing.
fn describe_unsent(outcome: &mut Outcome, detail: &Detail, member: Option<&Member>, facts: &Facts) {
    if let Some(wait) = facts.wait {
        describe_wait(outcome, wait, facts);
    }
    let is_corrected = detail.is_writable && outcome.change.touches_spec();
    if let Some(member) = member.filter(|_| !is_corrected) {
        let obstacle = outcome.reason.clone().filter(|_| outcome.change.touches_spec());
        describe_member(outcome, member, facts);
        if let Some(obstacle) = obstacle.filter(|obstacle| outcome.reason.as_ref() != Some(obstacle)) {
            outcome.notes.push(format!("its new values are not written: {}", obstacle.message));
        }
    }

    // The scan may have found its controller at work on a write that this run has since seen pass.
    let was_watched = detail.last_write.is_some() && facts.soak.is_some();
    if !was_watched || member.is_some_and(|it| it.is_pending() || it.failure.is_some()) {
        return;
    }
    if outcome.state == State::Busy && outcome.change.is_empty() {
        outcome.set(State::InSync, None);
    }
    let is_verified = member.is_none_or(|it| matches!(it.state, MemberState::Passed { is_verified: true, .. }));
    if is_verified && outcome.health_reason().is_some() {
        outcome.health = Some(HealthLabel::Ready);
    }
}

fn describe_wait(outcome: &mut Outcome, wait: &Wait, facts: &Facts) {
    outcome.not_before = wait.not_before();
    if wait.state() != State::Scheduled || facts.is_approved {
        worsen(outcome, wait.state(), wait.explain(facts.service, facts.rollout));
    }
}

/// For an instance whose `spec` this run has written.
fn describe_written(outcome: &mut Outcome, member: &Member, facts: &Facts) {
    match &member.state {
        MemberState::Passed { is_verified: true, .. } => outcome.health = Some(HealthLabel::Ready),
        MemberState::Passed { .. } | MemberState::Settled(Settled::Unverified(_)) => {
            outcome.health = Some(HealthLabel::Unverified);
        }
        MemberState::Settled(_) => {}
        MemberState::Pending { .. } if facts.soak.is_some_and(Soak::is_beyond_reach) => {
            let why = Diagnostic::new("it has the new values, but its health cannot be read");
            outcome.set(State::Unknown, why.hint("the next run that applies changes watches it"));
        }
        MemberState::Pending { .. } => {}
        MemberState::Failed if member.write.role == Role::Rescue => {
            outcome.health = Some(HealthLabel::NotReady);
            outcome
                .notes
                .extend(member.failure.iter().map(|failure| format!("it was unhealthy before, and {}", failure.cause)));
        }
        MemberState::Failed => {
            outcome.health = Some(HealthLabel::Failed);
            outcome.set(State::Failed, explain_failure(outcome, member, facts));
        }
    }
    if let (MemberState::Settled(Settled::Unverified(why)), Role::Canary) = (&member.state, member.write.role) {
        outcome.notes.extend(member.write.has_followers.then(|| format!("it is an unverified canary: {why}")));
    }
}

/// For an instance that an earlier run wrote.
fn describe_member(outcome: &mut Outcome, member: &Member, facts: &Facts) {
    let run = &member.write.run;
    match &member.state {
        MemberState::Failed if facts.soak.is_some_and(Soak::is_recovering) => {
            let why = Diagnostic::new(format!("it failed after run {run} changed it, and looks healthy again"));
            worsen(
                outcome,
                State::Busy,
                why.hint("the next run that applies changes watches it, and goes on if it passes"),
            );
        }
        MemberState::Failed => {
            outcome.health = Some(HealthLabel::Failed);
            worsen(outcome, State::Failed, explain_failure(outcome, member, facts));
            if outcome.state == State::Held {
                outcome.notes.push("it has failed, and gets no correction until its hold is lifted".into());
            }
        }
        MemberState::Pending { trouble, .. } => {
            let trouble = trouble.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
            let why = Diagnostic::new(format!("run {run} changed it, and it has not passed yet{trouble}"));
            worsen(outcome, State::Busy, why.hint("a run that applies changes watches it until it passes or fails"));
        }
        _ => {}
    }
}

fn explain_failure(outcome: &Outcome, member: &Member, facts: &Facts) -> Diagnostic {
    let (id, run) = (&outcome.row.id, &member.write.run);
    let cause = member.failure.as_ref().map_or("failed", |failure| &failure.cause);
    let Write { values, changes_version, .. } = &member.write;
    let is_rolled_back = facts.rollout.is_rolled_back(member);
    let apply = format!("reconcile --service {}", text::shell_word(facts.service));
    let (advice, command) = match facts.policy {
        Policy::Rollback => ("the rollback has stopped; see why with", None),
        Policy::Forward if values.iter().all(|value| value.is_delivery) => {
            ("see why, and correct its Secret or the portal; a rollback cannot undo a delivery", None)
        }
        Policy::Forward if *changes_version && guard::keeps_higher_version(&id.kind) => (
            "AppCat keeps running this version even after a rollback; see why it failed, put a higher version \
             that works into the portal, and apply that",
            Some(apply),
        ),
        Policy::Forward if is_rolled_back => ("see why, correct the value in the portal, and apply that", Some(apply)),
        Policy::Forward => {
            ("see why, then correct the value in the portal, or undo it", Some(format!("reconcile rollback {run}")))
        }
    };
    let commands: String = command.iter().map(|command| format!("\n{command}")).collect();
    Diagnostic::new(format!("it {cause}")).hint(format!("{advice}:\nreconcile status {id}{commands}"))
}

/// When several states fit, the first one counts.
fn worsen(outcome: &mut Outcome, state: State, why: Diagnostic) {
    if state <= outcome.state {
        outcome.set(state, why);
    }
}
