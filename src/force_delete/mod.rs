//! force-delete: removes one instance, with no more force than it takes.

mod backup;
mod target;

use std::time::Duration;

pub use backup::backup;
use futures::future::try_join_all;
use jiff::Timestamp;
pub use target::{DeletionTarget, Part};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use crate::{
    cluster::Error,
    model::{Diagnostic, Object, Patch, text},
    plan::patch,
    scan::CONFLICT_TRIES,
};

const POLL: Duration = Duration::from_millis(200);
/// The least time that a platform gets to act on its own purge.
const PURGE_TIME: Duration = Duration::from_secs(2);
/// Removing the last finalizer deletes an object at once, but a cascade takes a moment.
const SETTLE_TIME: Duration = Duration::from_secs(1);

pub struct Force {
    pub grace: Duration,
    pub timeout: Duration,
    pub all_finalizers: bool,
}

/// How the instance went.
#[derive(Clone, Copy, PartialEq)]
pub enum Deletion {
    /// The platform took the service down itself.
    Cleanly,
    ByForce,
}

pub struct ForceDelete<'a> {
    pub target: &'a DeletionTarget<'a>,
    pub force: &'a Force,
    pub stop: &'a CancellationToken,
    /// Told of each step before it is taken.
    pub announce: &'a dyn Fn(&str),
}

/// What is left of the instance and its bindings.
struct Remaining<'a> {
    instance: Option<Object>,
    bindings: Vec<(&'a Part, Object)>,
}

impl Remaining<'_> {
    fn is_gone(&self) -> bool {
        self.instance.is_none() && self.bindings.is_empty()
    }

    fn objects(&self) -> impl Iterator<Item = &Object> {
        self.instance.iter().chain(self.bindings.iter().map(|(_, live)| live))
    }
}

impl<'a> ForceDelete<'a> {
    pub async fn run(&self) -> Result<Deletion, Diagnostic> {
        let DeletionTarget { instance, bindings, profile, .. } = self.target;
        let platform = profile.platform();
        for part in bindings.iter().chain([instance]).filter(|part| part.live.deleted_at.is_none()) {
            (self.announce)(&format!("deleting {part}"));
            self.delete(part).await?;
        }

        let mut remaining = self.look().await?;
        // While a binding blocked it, the controller had no chance, so the latest deletion counts.
        let was_deleting = bindings.iter().chain([instance]).all(|part| part.live.deleted_at.is_some());
        let latest = remaining.objects().filter_map(|live| live.deleted_at).max().filter(|_| was_deleting);
        let grace =
            self.force.grace.saturating_sub(latest.map_or(Duration::ZERO, |at| text::age(at, Timestamp::now())));
        if !remaining.is_gone() && !grace.is_zero() {
            (self.announce)(&format!("giving the controller {}", text::duration(grace)));
            remaining = self.wait(grace, |_| true).await?;
        }
        let is_at_work =
            |remaining: &Remaining| remaining.instance.as_ref().is_some_and(|live| platform.is_deprovisioning(live));
        if is_at_work(&remaining) {
            (self.announce)(&format!(
                "the broker is deprovisioning it; waiting up to {}",
                text::duration(self.force.timeout)
            ));
            remaining = self.wait(self.force.timeout, is_at_work).await?;
        }
        let removed = if remaining.instance.is_none() { Deletion::Cleanly } else { Deletion::ByForce };

        if let Some(key) = platform.teardown().purge_annotation.filter(|_| remaining.instance.is_some()) {
            (self.announce)(&format!("purging it with {key}"));
            self.patch(instance, |live| {
                (live.annotation(key) != Some("true")).then(|| patch::for_annotation(live, key, Some("true")))
            })
            .await?;
            remaining = self.wait(self.force.grace.max(PURGE_TIME), |_| true).await?;
        }
        for (part, _) in &remaining.bindings {
            self.release(part).await?;
        }
        if self.wait(SETTLE_TIME, |remaining| !remaining.bindings.is_empty()).await?.bindings.is_empty() {
            self.release(instance).await?;
        }
        let remaining = self.wait(SETTLE_TIME, |_| true).await?;
        if remaining.is_gone() { Ok(removed) } else { Err(self.still_held(&remaining)) }
    }

    async fn delete(&self, part: &Part) -> Result<(), Diagnostic> {
        let mut tries = 1;
        loop {
            self.check_interrupt()?;
            // A server that drops dry runs drops the precondition on the UID too.
            if part.api.dry_run().is_none() && part.current().await?.is_none() {
                return Ok(());
            }
            match part.api.delete(&part.id, &part.live.uid).await {
                Ok(()) | Err(Error::NotFound) => return Ok(()),
                Err(Error::Conflict) => return Err(part.replaced()),
                Err(Error::Uncertain(_)) if tries < 3 => tries += 1,
                Err(error) => return Err(self.target.refusal(part, &error)),
            }
            if part.current().await?.is_none_or(|live| live.deleted_at.is_some()) {
                return Ok(());
            }
        }
    }

    async fn release(&self, part: &Part) -> Result<(), Diagnostic> {
        let own = self.target.profile.platform().teardown().finalizers;
        self.patch(part, |live| {
            let goes = |finalizer: &&String| self.force.all_finalizers || own.contains(&finalizer.as_str());
            let (removed, kept): (Vec<_>, Vec<_>) = live.finalizers.iter().partition(goes);
            (!removed.is_empty()).then(|| {
                (self.announce)(&format!("removing {} from {part}", text::list(removed)));
                patch::for_finalizers(live, &kept)
            })
        })
        .await
    }

    /// Reads, and sends what `needed` makes of it, until nothing is needed.
    async fn patch(&self, part: &Part, needed: impl Fn(&Object) -> Option<Patch>) -> Result<(), Diagnostic> {
        for _ in 0..CONFLICT_TRIES {
            let Some(patch) = part.current().await?.as_ref().and_then(&needed) else { return Ok(()) };
            self.check_interrupt()?;
            match part.api.patch(&part.id, &patch).await {
                Ok(_) | Err(Error::NotFound) => return Ok(()),
                Err(Error::Conflict | Error::Uncertain(_)) => {}
                Err(error) => return Err(self.target.refusal(part, &error)),
            }
        }
        Err(Error::Conflict.diagnostic().about(part))
    }

    async fn look(&self) -> Result<Remaining<'a>, Diagnostic> {
        let DeletionTarget { instance, bindings, .. } = self.target;
        let seen = try_join_all(bindings.iter().map(Part::current)).await?;
        let bindings = bindings.iter().zip(seen).filter_map(|(part, live)| Some((part, live?))).collect();
        Ok(Remaining { instance: instance.current().await?, bindings })
    }

    /// Until all is gone, the time is up, or `goes_on` no longer holds.
    async fn wait(&self, limit: Duration, goes_on: impl Fn(&Remaining) -> bool) -> Result<Remaining<'a>, Diagnostic> {
        let start = Instant::now();
        loop {
            let remaining = self.look().await?;
            if remaining.is_gone() || !goes_on(&remaining) || start.elapsed() >= limit {
                return Ok(remaining);
            }
            let pause = (start.elapsed() / 10).clamp(POLL, POLL * 10).min(limit.saturating_sub(start.elapsed()));
            self.stop.run_until_cancelled(sleep(pause)).await;
            self.check_interrupt()?;
        }
    }

    fn check_interrupt(&self) -> Result<(), Diagnostic> {
        match self.stop.is_cancelled() {
            true => Err(Diagnostic::new("interrupted before it was gone").hint("run force-delete again to go on")),
            false => Ok(()),
        }
    }

    fn still_held(&self, remaining: &Remaining) -> Diagnostic {
        let instance = remaining.instance.iter().map(|live| (&self.target.instance, live));
        let held = remaining.bindings.iter().map(|(part, live)| (*part, live)).chain(instance);
        let held = held.map(|(part, live)| match &live.finalizers[..] {
            [] => format!("{part} is still there"),
            finalizers => format!("{part} is still held by {}", text::list(finalizers)),
        });
        Diagnostic::new(held.collect::<Vec<_>>().join("; ")).hint(match self.force.all_finalizers {
            true => "something keeps it or puts the finalizer back; stop that controller first",
            false => "mend the controller that owns the finalizer, or pass --all-finalizers to skip its clean-up",
        })
    }
}
