//! Takes one target from a plain deletion to the removal of its finalizers.

use std::{
    cell::{Cell, RefCell},
    time::Duration,
};

use futures::future::try_join_all;
use jiff::Timestamp;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::{
    Deletable, DeletionTarget, WAKE_ANNOTATION, leftovers,
    remaining::{Awaited, Remaining},
};
use crate::{
    cluster::Error,
    model::{Diagnostic, Object, Patch, text},
    plan::patch,
    profile::platform::{Platform, Teardown},
    scan::CONFLICT_TRIES,
};

const POLL: Duration = Duration::from_millis(200);
/// The least time that a platform gets to act on its own purge.
const PURGE_TIME: Duration = Duration::from_secs(2);
/// Removing the last finalizer deletes an object at once, but a cascade takes a moment.
const SETTLE_TIME: Duration = Duration::from_secs(1);

/// What all the targets of a run share.
pub struct Force {
    grace: Duration,
    timeout: Duration,
    all_finalizers: bool,
    /// When a controller last finished with one of the run's objects.
    progress: Cell<Instant>,
}

impl Force {
    pub fn new(grace: Duration, timeout: Duration, all_finalizers: bool) -> Self {
        Self { grace, timeout, all_finalizers, progress: Cell::new(Instant::now()) }
    }
}

/// How it ended for one target.
pub struct Removal {
    /// Whether it is gone, with its bindings.
    pub result: Result<(), Diagnostic>,
    pub left_running: Vec<String>,
}

pub struct ForceDelete<'a> {
    target: &'a DeletionTarget<'a>,
    platform: &'static dyn Platform,
    teardown: Teardown,
    force: &'a Force,
    stop: &'a CancellationToken,
    /// Told of each step before it is taken.
    announce: &'a dyn Fn(&str),
    /// The instance as it was last read.
    last_seen: RefCell<Object>,
    /// Whether the platform has been made to let go of the instance, or never held it.
    is_forced: Cell<bool>,
}

impl<'a> ForceDelete<'a> {
    pub fn new(
        target: &'a DeletionTarget<'a>,
        force: &'a Force,
        stop: &'a CancellationToken,
        announce: &'a dyn Fn(&str),
    ) -> Self {
        let (platform, live) = (target.profile.platform(), &target.instance.live);
        let teardown = platform.teardown();
        let is_forced = Cell::new(!teardown.holds(live) || teardown.is_purging(live));
        Self { target, platform, teardown, force, stop, announce, last_seen: RefCell::new(live.clone()), is_forced }
    }

    pub async fn run(self) -> Removal {
        let result = self.remove().await;
        let live = self.last_seen.into_inner();
        let is_taken_down = !self.is_forced.get() && (result.is_ok() || !self.teardown.holds(&live));
        let left = if is_taken_down { Vec::new() } else { self.platform.left_running(&live) };
        Removal { result, left_running: leftovers::existing(&self.target.instance, left).await }
    }

    async fn remove(&self) -> Result<(), Diagnostic> {
        let DeletionTarget { instance, bindings, .. } = self.target;
        for part in bindings.iter().chain([instance]).filter(|part| part.live.deleted_at.is_none()) {
            (self.announce)(&format!("deleting {part}"));
            self.delete(part).await?;
        }
        if self.teardown.needs_waking {
            // The instance's chance starts only when no binding blocks it, even if one takes force.
            let remaining = self.give_time(Awaited::Bindings, self.force.grace).await?;
            self.release_bindings(&remaining).await?;
            self.give_time(Awaited::Everything, self.force.grace).await?;
        } else {
            self.give_time(Awaited::Everything, self.grace_left()).await?;
            self.release_bindings(&self.purge().await?).await?;
        }
        self.release(instance).await?;
        let remaining = self.wait(SETTLE_TIME, |_| true).await?;
        if remaining.has(Awaited::Everything) { Err(remaining.still_held(self.force.all_finalizers)) } else { Ok(()) }
    }

    /// While a binding blocked it, the controller had no chance, so the latest deletion counts.
    fn grace_left(&self) -> Duration {
        let deletions: Option<Vec<_>> = self.target.parts().map(|part| part.live.deleted_at).collect();
        let latest = deletions.into_iter().flatten().max();
        self.force.grace.saturating_sub(latest.map_or(Duration::ZERO, |at| text::age(at, Timestamp::now())))
    }

    /// Waits for `grace`, and then for as long as the broker is at work.
    async fn give_time(&self, awaited: Awaited, grace: Duration) -> Result<Remaining<'a>, Diagnostic> {
        let is_at_work = |left: &Remaining| left.has(awaited) && left.any(|live| self.platform.is_deprovisioning(live));
        let has_hope = |left: &Remaining| left.of(awaited).any(|(_, live)| !self.platform.has_given_up(live));
        let mut remaining = self.look().await?;
        // What the broker first finishes may be an update, after which the deletion has yet to start.
        for _ in 0..2 {
            if has_hope(&remaining) && !grace.is_zero() {
                for (part, _) in remaining.of(awaited).filter(|_| self.teardown.needs_waking) {
                    self.wake(part).await?;
                }
                (self.announce)(&format!("giving the controller {}", text::duration(grace)));
                remaining = self.wait_for_turn(grace, &remaining, has_hope).await?;
            }
            if !is_at_work(&remaining) {
                break;
            }
            (self.announce)(&format!(
                "the broker is at work on it; waiting up to {}",
                text::duration(self.force.timeout)
            ));
            remaining = self.wait(self.force.timeout, is_at_work).await?;
            let has_failed = remaining.of(awaited).any(|(_, live)| self.platform.deletion_failure(live).is_some());
            if is_at_work(&remaining) || has_failed {
                break;
            }
        }
        Ok(remaining)
    }

    /// A controller takes its objects in turn, so the grace starts anew whenever it finishes with one.
    async fn wait_for_turn(
        &self,
        grace: Duration,
        before: &Remaining<'_>,
        goes_on: impl Fn(&Remaining) -> bool,
    ) -> Result<Remaining<'a>, Diagnostic> {
        let (mut time, mut count) = (grace, before.count());
        loop {
            let remaining = self.wait(time, |left| goes_on(left) && left.count() == count).await?;
            if std::mem::replace(&mut count, remaining.count()) > count {
                self.force.progress.set(Instant::now());
            }
            time = grace.saturating_sub(self.force.progress.get().elapsed());
            if time.is_zero() || !goes_on(&remaining) {
                return Ok(remaining);
            }
        }
    }

    async fn wake(&self, part: &Deletable) -> Result<(), Diagnostic> {
        let now = Timestamp::now().to_string();
        (self.announce)(&format!("waking the controller for {part}"));
        self.annotate(part, WAKE_ANNOTATION, &now).await.map(drop)
    }

    /// Uses the platform's own way to let go, if it has one.
    async fn purge(&self) -> Result<Remaining<'a>, Diagnostic> {
        let remaining = self.look().await?;
        let is_held = remaining.any(|live| self.teardown.holds(live)) && !self.target.is_orphaned_binding();
        let Some(key) = self.teardown.purge_annotation.filter(|_| is_held && remaining.instance.is_some()) else {
            return Ok(remaining);
        };
        (self.announce)(&format!("purging it with {key}"));
        if self.annotate(&self.target.instance, key, "true").await? {
            self.is_forced.set(true);
        }
        self.wait(self.force.grace.max(PURGE_TIME), |_| true).await
    }

    async fn delete(&self, part: &Deletable) -> Result<(), Diagnostic> {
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

    /// Fails if one stays, since the instance must not go before it.
    async fn release_bindings(&self, remaining: &Remaining<'_>) -> Result<(), Diagnostic> {
        for (part, _) in &remaining.bindings {
            self.release(part).await?;
        }
        let remaining = self.wait(SETTLE_TIME, |remaining| remaining.has(Awaited::Bindings)).await?;
        if remaining.has(Awaited::Bindings) { Err(remaining.still_held(self.force.all_finalizers)) } else { Ok(()) }
    }

    async fn release(&self, part: &Deletable) -> Result<(), Diagnostic> {
        let announced = Cell::new(false);
        let goes = |name: &&String| self.force.all_finalizers || self.teardown.finalizers.contains(&name.as_str());
        let without = |live: &Object| {
            let (removed, kept): (Vec<_>, Vec<_>) = live.finalizers.iter().partition(goes);
            if !removed.is_empty() && !announced.replace(true) {
                (self.announce)(&format!("removing {} from {part}", text::list(&removed)));
            }
            (!removed.is_empty()).then(|| patch::for_finalizers(live, &kept))
        };
        let patched = self.patch(part, without).await?;
        if part.id == self.target.instance.id && patched.is_some_and(|live| self.teardown.holds(&live)) {
            self.is_forced.set(true);
        }
        Ok(())
    }

    /// False if there was nothing to do.
    async fn annotate(&self, part: &Deletable, key: &str, value: &str) -> Result<bool, Diagnostic> {
        let needed = |live: &Object| {
            (live.annotation(key) != Some(value)).then(|| patch::for_annotation(live, key, Some(value)))
        };
        Ok(self.patch(part, needed).await?.is_some())
    }

    /// Reads, and sends what `needed` makes of it, until nothing is needed. Returns the object as it
    /// was before a patch that has, or may have, been carried out.
    async fn patch(
        &self,
        part: &Deletable,
        needed: impl Fn(&Object) -> Option<Patch>,
    ) -> Result<Option<Object>, Diagnostic> {
        let (mut patched, mut failure) = (None, Error::Conflict);
        for _ in 0..CONFLICT_TRIES {
            let Some(live) = self.read(part).await? else { return Ok(patched) };
            let Some(patch) = needed(&live) else { return Ok(patched) };
            self.check_interrupt()?;
            match part.api.patch(&part.id, &patch).await {
                Ok(_) => return Ok(Some(live)),
                Err(Error::NotFound) => return Ok(patched),
                Err(Error::Conflict) => failure = Error::Conflict,
                Err(error @ Error::Uncertain(_)) if !matches!(failure, Error::Uncertain(_)) => {
                    (patched, failure) = (Some(live), error);
                }
                Err(error) => return Err(self.target.refusal(part, &error)),
            }
        }
        Err(self.target.refusal(part, &failure))
    }

    async fn read(&self, part: &Deletable) -> Result<Option<Object>, Diagnostic> {
        let live = part.current().await?;
        if let Some(live) = live.as_ref().filter(|_| part.id == self.target.instance.id) {
            self.last_seen.replace(live.clone());
        }
        Ok(live)
    }

    async fn look(&self) -> Result<Remaining<'a>, Diagnostic> {
        let DeletionTarget { instance, bindings, .. } = self.target;
        let seen = try_join_all(bindings.iter().map(Deletable::current)).await?;
        let bindings = bindings.iter().zip(seen).filter_map(|(part, live)| Some((part, live?))).collect();
        Ok(Remaining { instance: self.read(instance).await?.map(|live| (instance, live)), bindings })
    }

    /// Until all is gone, the time is up, or `goes_on` no longer holds.
    async fn wait(&self, limit: Duration, goes_on: impl Fn(&Remaining) -> bool) -> Result<Remaining<'a>, Diagnostic> {
        let start = Instant::now();
        loop {
            let remaining = self.look().await?;
            if !remaining.has(Awaited::Everything) || !goes_on(&remaining) || start.elapsed() >= limit {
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
}
