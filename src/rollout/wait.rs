//! Why an instance is not written now, and what ends that.

use std::sync::Arc;

use jiff::Timestamp;

use super::{Block, Rollout};
use crate::model::{Diagnostic, FieldPath, InstanceId, ServiceName, State, text};

#[derive(Clone, Debug, PartialEq)]
pub enum Wait {
    /// These failed instances halt the service.
    Halt(Arc<[InstanceId]>),
    Blocked {
        path: FieldPath,
        block: Block,
    },
    /// This instance's annotation cannot be read, and may hold a halt.
    Unreadable(InstanceId),
    /// The canary of one of its values had no signal.
    Unverified {
        canary: InstanceId,
        why: String,
    },
    /// An instance of an earlier stage has yet to get the change, at no known time.
    Stage {
        stage: String,
        instance: InstanceId,
    },
    /// Its stage, its window or its canary's window opens at this time at the earliest.
    Until {
        time: Timestamp,
        cause: Timing,
    },
    /// Its windows never overlap.
    Never,
    /// This instance had passed, and has turned unhealthy.
    Relapse(InstanceId),
    /// This instance has been written and has not passed yet. It may be the waiting one itself.
    Pending(InstanceId),
    /// Others go first, in this run.
    Turn,
    /// This run cannot write it.
    NotThisRun,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Timing {
    Window,
    Stage(String),
    Canary(InstanceId),
}

impl Wait {
    pub fn not_before(&self) -> Option<Timestamp> {
        match self {
            Self::Until { time, .. } => Some(*time),
            _ => None,
        }
    }

    /// Whether waiting in this run cannot end it.
    pub fn is_final(&self) -> bool {
        matches!(self.state(), State::Halted | State::Refused)
    }

    pub fn state(&self) -> State {
        match self {
            Self::Halt(_) | Self::Blocked { .. } | Self::Unreadable(_) => State::Halted,
            Self::Unverified { .. } | Self::Turn | Self::NotThisRun => State::Drifted,
            Self::Stage { .. } | Self::Relapse(_) | Self::Pending(_) => State::Busy,
            Self::Until { .. } => State::Scheduled,
            Self::Never => State::Refused,
        }
    }

    pub fn explain(&self, service: &ServiceName, rollout: &Rollout) -> Diagnostic {
        let retry = retry_command(service);
        match self {
            Self::Halt(failed) => explain_halt(service, failed, rollout),
            Self::Blocked { path, block: Block::Failure(failed) } => Diagnostic::new(format!(
                "this value of {path} is blocked, since a change there failed on {failed}"
            ))
            .hint(format!(
                "see why, then correct the value in the portal, or try it again:\nreconcile status {failed}\n{retry}"
            )),
            Self::Blocked { path, block: Block::Rollback(run) } => Diagnostic::new(format!(
                "this value of {path} is blocked, since run {run} rolled it back"
            ))
            .hint(format!(
                "see that run, then correct the value in the portal, or try it again:\nreconcile history {run}\n{retry}"
            )),
            Self::Unreadable(id) => Diagnostic::new(format!(
                "the rollout annotation of {id} cannot be read, and may hold a halt"
            ))
            .hint(format!(
                "upgrade reconcile, or check that instance and remove the annotation:\nreconcile status {id}"
            )),
            Self::Unverified { canary, why } => Diagnostic::new(format!("its canary {canary} is unverified: {why}"))
                .hint(
                    "check the canary yourself and pass --allow-unverified; reconcile check shows how to add a signal",
                ),
            Self::Stage { stage, instance } => {
                Diagnostic::new(format!("it waits for stage {stage}, where {instance} does not have the change yet"))
                    .hint("apply it there or hold that instance; --now skips the stages")
            }
            Self::Until { time, cause } => {
                let what = match cause {
                    Timing::Window => "its window".to_owned(),
                    Timing::Stage(stage) => format!("stage {stage}"),
                    Timing::Canary(canary) => format!("the window of its canary {canary}"),
                };
                Diagnostic::new(format!("it waits for {what}, until {} at the earliest", text::time(*time)))
            }
            Self::Never => Diagnostic::new("its windows are never open at the same time")
                .hint("correct its window column, or the windows in the config file that fit it"),
            Self::Relapse(id) => {
                let trouble = rollout.member(id).and_then(|member| member.trouble()).unwrap_or("it is soaking again");
                Diagnostic::new(format!("it waits for {id}, which had passed and turned unhealthy: {trouble}"))
                    .hint("a run that applies changes goes on when that one has passed again, and halts at --timeout")
            }
            Self::Pending(id) => Diagnostic::new(format!(
                "it waits for {id}, which has been written and has not passed yet"
            ))
            .hint("the next run that applies changes, without --no-wait, watches that one and goes on when it passes"),
            Self::Turn | Self::NotThisRun => {
                Diagnostic::new("the run ended before its turn").hint("run it again to resume")
            }
        }
    }
}

pub fn explain_halt(service: &ServiceName, failed: &[InstanceId], rollout: &Rollout) -> Diagnostic {
    let first = &failed[0];
    let message = match (failed, rollout.member(first).and_then(|member| member.failure.as_ref())) {
        ([_], Some(failure)) => format!("{service} is halted, since {first} {}", failure.cause),
        _ => format!("{service} is halted, since {} failed", text::some_of(failed, 3)),
    };
    Diagnostic::new(message).hint(format!(
        "the halt ends when each failed instance passes with what the portal asks for; see why it failed, \
         and correct the portal or dismiss the failure:\nreconcile status {first}\n{}",
        retry_command(service)
    ))
}

fn retry_command(service: &ServiceName) -> String {
    format!("reconcile --service {} --retry-failed", text::shell_word(service))
}
