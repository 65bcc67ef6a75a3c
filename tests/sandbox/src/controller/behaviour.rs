//! How the stand-in controller treats an instance.

use std::time::Duration;

/// Start from [`Behaviour::succeed`] or one of its siblings, and chain the rest.
#[derive(Clone, Copy, Debug, Default)]
pub struct Behaviour {
    pub(super) outcome: Outcome,
    pub(super) delay: Duration,
    pub(super) omits_generation: bool,
    pub(super) stays_ready: bool,
    pub(super) is_broker_down: bool,
    pub(super) is_released_korifi: bool,
    pub(super) broker_status: Option<u16>,
    pub(super) is_backed_off: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Outcome {
    #[default]
    Succeed,
    Fail,
    Ignore,
    Hang,
    Flap(Duration),
    FailLate(Duration),
    CannotPull,
    StayPending,
    OutOfMemory(Duration),
    RestartNothing,
}

impl Behaviour {
    /// Every change works, at once, and the status names its generation. This is the default.
    pub fn succeed() -> Self {
        Self::default()
    }

    /// A claim's new pods crash-loop. Other kinds turn `Ready=False`; also `Failed=True` on
    /// service-catalog, and `UpdateFailed=True` on Korifi.
    pub fn fail() -> Self {
        Self::of(Outcome::Fail)
    }

    /// Does nothing, so the status of the old generation stays, and so do finalizers.
    pub fn ignore() -> Self {
        Self::of(Outcome::Ignore)
    }

    /// Starts the update or deprovision, and never finishes it. A claim's new pods run, and are never ready.
    pub fn hang() -> Self {
        Self::of(Outcome::Hang)
    }

    /// Ready for one `period`, not ready for the next, and so on. For a claim's pods and generic kinds.
    pub fn flap(period: Duration) -> Self {
        Self::of(Outcome::Flap(period))
    }

    /// Ready for a while, then not. For a claim's pods and generic kinds.
    pub fn fail_late(ready_for: Duration) -> Self {
        Self::of(Outcome::FailLate(ready_for))
    }

    /// A claim's new image cannot be pulled. A Deployment's old pod keeps serving.
    pub fn cannot_pull() -> Self {
        Self::of(Outcome::CannotPull)
    }

    /// No node has room for a claim's new pods.
    pub fn stay_pending() -> Self {
        Self::of(Outcome::StayPending)
    }

    /// A claim's new pods are killed for memory once each `period`, and are ready whenever anyone looks.
    pub fn out_of_memory(period: Duration) -> Self {
        Self::of(Outcome::OutOfMemory(period))
    }

    /// A claim reports the new generation as synced and ready, and its workload stays as it is.
    pub fn restart_nothing() -> Self {
        Self::of(Outcome::RestartNothing)
    }

    /// Updates stay in progress and deletions fail, on every platform. Deletions go on by
    /// themselves when the behaviour changes.
    pub fn broker_down() -> Self {
        Self { is_broker_down: true, ..Self::hang() }
    }

    /// Updates and deletions are in progress for this long, and a claim's new pods take this long to
    /// start. First provisioning never takes time.
    pub fn after(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Conditions carry no `observedGeneration`, as on Crossplane 1.x.
    pub fn without_generation(self) -> Self {
        Self { omits_generation: true, ..self }
    }

    /// Nothing shows during the time of [`Behaviour::after`]: the status is `Ready=True` at the new
    /// generation, and a claim's workload changes only at its end.
    pub fn staying_ready(self) -> Self {
        Self { stays_ready: true, ..self }
    }

    /// Korifi as released: always ready, with no `status.planGuid` and no plan updates.
    pub fn released_korifi(self) -> Self {
        Self { is_released_korifi: true, ..self }
    }

    /// service-catalog's broker answers an update with this HTTP status, and repeats the parameters.
    /// The controller retries unless it is 400.
    pub fn broker_answers(status: u16) -> Self {
        Self { broker_status: Some(status), ..Self::fail() }
    }

    /// service-catalog has failed for minutes, so it tries again only when the object changes.
    pub fn backed_off(self) -> Self {
        Self { is_backed_off: true, ..self }
    }

    fn of(outcome: Outcome) -> Self {
        Self { outcome, ..Self::default() }
    }
}
