//! The transition table of one member: its state and a verdict in, what becomes of it out.

use super::{Member, MemberState, Role, Settled};
use crate::plan::FieldValue;

/// An instance that relapses more often than this has failed, however soon it recovers.
const MOST_RELAPSES: u32 = 3;

/// What watching an instance has shown. Text is already redacted.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Unhealthy(String),
    Healthy,
    /// Healthy for the whole soak, with these of its written values.
    Passed {
        holds: Vec<FieldValue>,
        restarts: u32,
    },
    /// Nothing was wrong for the whole soak, but there was no signal.
    Unverified {
        why: String,
        holds: Vec<FieldValue>,
    },
    /// Still unhealthy at `--timeout`, or its platform has given up.
    Failed(String),
    /// At `--timeout`, it was out of sight or its controller had not finished.
    TimedOut(String),
    /// It was deleted, or its values were undone. The text completes "it ...".
    Lost(String),
    /// It was suspended or pinned, so its health says nothing. The text completes "it ...".
    Dormant(String),
    /// The write was recorded, and never reached the object.
    NeverLanded,
    /// The run does not wait for it.
    Skipped,
}

pub(super) enum Transition {
    Stay,
    Trouble(Option<String>),
    /// Back to pending, to be judged anew.
    Reopen {
        trouble: Option<String>,
        relapses: u32,
    },
    Pass {
        holds: Vec<FieldValue>,
        restarts: u32,
    },
    LeaveUnverified {
        why: String,
        holds: Vec<FieldValue>,
    },
    Settle(Settled),
    Fail(String),
    /// It leaves the rollout.
    Drop,
    /// It goes back to what it was before the write was recorded.
    Forget,
}

/// `is_rolled_back` if a rollback has blocked its values, so that undoing them is no accident.
pub(super) fn step(member: &Member, verdict: Verdict, is_rolled_back: bool) -> Transition {
    use MemberState::{Failed, Passed, Pending};

    // Whatever happens to a canary or to a sick instance may be its owner's answer to the change.
    let is_unproven_canary = member.write.role == Role::Canary && !member.has_relapsed();
    let is_suspect =
        member.failure.is_some() || (!is_rolled_back && (is_unproven_canary || member.trouble().is_some()));
    let is_unverified_canary = member.unverified_canary().is_some();

    match (&member.state, verdict) {
        (_, Verdict::NeverLanded) => Transition::Forget,

        (Pending { .. }, Verdict::Unhealthy(why)) => Transition::Trouble(Some(why)),
        (Pending { .. }, Verdict::Healthy) => Transition::Trouble(None),
        (Pending { .. } | Failed, Verdict::Passed { holds, restarts }) => Transition::Pass { holds, restarts },
        (Pending { .. } | Failed, Verdict::Unverified { why, holds }) => Transition::LeaveUnverified { why, holds },
        (Pending { relapses: 0, .. }, Verdict::Failed(why) | Verdict::TimedOut(why)) => {
            Transition::Fail(format!("did not become healthy: {why}"))
        }
        (Pending { .. }, Verdict::Failed(why) | Verdict::TimedOut(why)) => {
            Transition::Fail(format!("failed after it had passed: {why}"))
        }
        (Pending { .. }, Verdict::Lost(what) | Verdict::Dormant(what)) if is_suspect => {
            let trouble = member.trouble().map(|why| format!("; when last seen: {why}")).unwrap_or_default();
            Transition::Fail(format!("{what} before it had passed{trouble}"))
        }
        (Pending { .. }, Verdict::Lost(_)) => Transition::Drop,
        (Pending { .. }, Verdict::Dormant(_)) => Transition::Settle(Settled::Dormant),
        (Pending { .. }, Verdict::Skipped) if member.failure.is_none() => Transition::Settle(Settled::NotAwaited),

        (Passed { relapses: MOST_RELAPSES.., .. }, Verdict::Unhealthy(why)) => {
            Transition::Fail(format!("keeps turning unhealthy: {why}"))
        }
        (Passed { relapses, .. }, Verdict::Unhealthy(why)) => {
            Transition::Reopen { trouble: Some(why), relapses: relapses + 1 }
        }
        (Passed { .. }, Verdict::Lost(_)) => Transition::Drop,
        (Passed { .. }, Verdict::Dormant(_)) => Transition::Settle(Settled::Dormant),

        // It has a signal now, as after a probe was added to its profile.
        (_, Verdict::Healthy) if is_unverified_canary => Transition::Reopen { trouble: None, relapses: 0 },
        (_, Verdict::Unhealthy(why)) if is_unverified_canary => Transition::Reopen { trouble: Some(why), relapses: 0 },

        _ => Transition::Stay,
    }
}
