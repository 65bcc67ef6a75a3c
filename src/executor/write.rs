//! Writes one approved change, and nothing but that.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::{Permit, PortalRecheck};
use crate::{
    cluster::{Api, Error, Patched},
    health::{Baseline, Signals, status},
    model::{Change, Column, Diagnostic, Object, ROLLOUT_ANNOTATION, RunId, State, text},
    plan::{Detail, InstancePlan, diff, patch, served, still_applies},
    rollout::{Candidate, Fitness, Policy, RolloutOptions, Writable},
    scan::{CONFLICT_TRIES, Reading, Scanner},
    store::Clock,
};

/// How often a write whose answer was lost is looked for and sent again.
pub const LOST_TRIES: usize = 3;
/// Time for such a write to land, or for a blip to pass. It grows with each try.
const LOST_PAUSE: Duration = Duration::from_millis(250);

pub struct WriteJob {
    pub plan: InstancePlan,
    pub candidate: Candidate,
    /// The `reconcile/rollout` annotation that goes with the write.
    pub annotation: Option<String>,
    pub options: RolloutOptions,
    pub policy: Policy,
    /// The portal must have been read after this.
    pub released: Instant,
    /// It may be handed back if it is no longer as fit as when it was picked.
    pub may_requeue: bool,
}

pub enum WriteResult {
    Landed(Landed),
    /// It is known not to have been written.
    NotWritten(State, Diagnostic),
    /// It was not sent, and the scheduler decides anew.
    Requeued(Candidate),
    /// It may have been written.
    Uncertain(Diagnostic),
}

pub struct Landed {
    pub object: Object,
    pub baseline: Baseline,
    /// What the server made of the change, where that is not exactly the approved one.
    pub served: Option<Change>,
    /// Says so if the server has not kept a value.
    pub refusal: Option<Diagnostic>,
    pub notes: Vec<String>,
}

pub struct Sender<'a> {
    pub scanner: &'a Scanner,
    pub recheck: &'a PortalRecheck,
    pub permit: &'a Permit,
    pub run: &'a RunId,
    pub clock: Clock,
}

impl WriteJob {
    fn detail(&self) -> &Detail {
        self.plan.detail.as_ref().expect("a writable plan has its detail")
    }

    fn is_awaited(&self) -> bool {
        !self.options.no_wait && self.plan.outcome.change.touches_spec()
    }

    fn baseline(&self) -> Baseline {
        self.candidate.writable.as_ref().map(|writable| writable.baseline.clone()).unwrap_or_default()
    }
}

impl Sender<'_> {
    pub async fn run(&self, mut job: WriteJob) -> WriteResult {
        let api = match self.scanner.api(job.plan.id()).await {
            Ok(api) => api,
            Err(why) => return WriteResult::NotWritten(State::Unknown, why),
        };
        let mut lost = Vec::new();
        match (self.write_or_find(&api, &mut job, &mut lost).await, lost.pop()) {
            (Ok(landed), _) => WriteResult::Landed(self.record_event(&api, &job, landed).await),
            // The request may have landed since, or may yet.
            (Err(_), Some(why)) => {
                WriteResult::Uncertain(why.about("it may have been written").hint("run it again to find out"))
            }
            (Err(stopped), None) => *stopped,
        }
    }

    async fn write_or_find(
        &self,
        api: &Api,
        job: &mut WriteJob,
        lost: &mut Vec<Diagnostic>,
    ) -> Result<Landed, Box<WriteResult>> {
        let id = &job.plan.id().clone();
        // Status and Secrets can change without failing the patch's tests, so those are read anew.
        let mut must_read = job.is_awaited() || !job.detail().instance.secrets.is_empty();
        for _ in 0..CONFLICT_TRIES {
            if lost.is_empty() && self.permit.stop.is_cancelled() {
                return Err(WriteResult::Requeued(job.candidate.clone()).into());
            }
            let seen = if must_read { Some(api.get(id).await) } else { None };
            if let Some(Ok(live)) = seen.as_ref().filter(|_| !lost.is_empty())
                && self.has_landed(job, live)
            {
                return Ok(Landed {
                    object: live.clone(),
                    baseline: job.baseline(),
                    served: None,
                    refusal: None,
                    notes: Vec::new(),
                });
            }
            if lost.len() >= LOST_TRIES {
                break;
            }
            self.confirm_approval(api, job, seen).await?;
            if job.is_awaited() {
                self.take_baseline(api, job).await?;
            }
            if !self.permit.allows(id).await || !self.is_in_window(job) {
                return Err(WriteResult::Requeued(job.candidate.clone()).into());
            }

            let (instance, change) = (&job.detail().instance, &job.plan.outcome.change);
            match api.patch(id, &patch::for_change(&instance.live, change, job.annotation.as_deref())).await {
                Ok(patched) => return Ok(self.check_reply(job, patched)),
                Err(Error::Conflict | Error::NotFound) => {}
                Err(error @ Error::Uncertain(_)) => {
                    lost.push(error.redacted(&self.scanner.planner.secrets(instance, change)));
                    sleep(LOST_PAUSE * 4_u32.pow(lost.len() as u32 - 1).min(8)).await;
                }
                Err(error) => {
                    let (state, why) = self.scanner.blocker(instance, change, &error).into();
                    return Err(not_written(state, why));
                }
            }
            must_read = true;
        }
        Err(not_written(State::Busy, Error::Conflict.diagnostic()))
    }

    /// A correction and a rollback have no window, and `--now` skips it.
    fn is_in_window(&self, job: &WriteJob) -> bool {
        let now = self.clock.now();
        job.candidate.opening.next_open(now) == Some(now)
    }

    /// Checks the object, if it has been read anew, and then the portal. Where either has changed,
    /// plans again, and goes on only if the change is still the approved one.
    async fn confirm_approval(
        &self,
        api: &Api,
        job: &mut WriteJob,
        seen: Option<Result<Object, Error>>,
    ) -> Result<(), Box<WriteResult>> {
        let known = &mut job.plan.detail.as_mut().expect("a writable plan has its detail").instance;
        let profile = self.scanner.planner.profile(&known.row);
        let changed = match seen {
            Some(Ok(live))
                if still_applies(&known.live, &live)
                    && known.secrets.is_empty()
                    && !status::of(profile, &live, &[]).is_in_progress() =>
            {
                known.live = live;
                None
            }
            other => other,
        };
        // The portal changes its row and the object together, so a new object calls for a new row.
        let is_edited = matches!(&changed, Some(Ok(live)) if !still_applies(&known.live, live));
        let since = if is_edited { Instant::now() } else { job.released };
        let row = match (self.recheck.row(&known.row.id, since).await, job.policy) {
            (Err(why), _) => return Err(not_written(State::Unknown, why)),
            (Ok(Some(row)), _) => row,
            (Ok(None), Policy::Rollback) => known.row.clone(),
            (Ok(None), Policy::Forward) => return Err(stale("its row has left the portal")),
        };
        let is_row_new = *row != *known.row;
        let Some(live) = changed.or_else(|| is_row_new.then(|| Ok(known.live.clone()))) else { return Ok(()) };
        if live.as_ref().is_ok_and(|live| live.uid != known.live.uid) {
            return Err(stale("it has been deleted and made again"));
        }
        let annotation = known.live.annotation(ROLLOUT_ANNOTATION).map(str::to_owned);
        let is_claimed = |live: &Object| {
            live.annotation(ROLLOUT_ANNOTATION).is_some_and(|text| annotation.is_none() && !text.contains(&**self.run))
        };
        if job.policy == Policy::Forward && live.as_ref().is_ok_and(is_claimed) {
            return Err(stale("another run has written it"));
        }
        let has_new_window = row.get(Column::Window) != known.row.get(Column::Window);

        let fresh = self.scanner.plan_again(api, row, live).await;
        if fresh.is_writable() && fresh.outcome.change == job.plan.outcome.change && !has_new_window {
            job.plan.detail = fresh.detail;
            return Ok(());
        }
        Err(match fresh.outcome.reason {
            Some(why) if fresh.outcome.state < State::Stale => not_written(fresh.outcome.state, why),
            _ if is_row_new => stale("the portal has changed for it"),
            _ => stale("it has changed"),
        })
    }

    /// Reads how the instance is doing just before the write, which is what it is then measured against.
    async fn take_baseline(&self, api: &Api, job: &mut WriteJob) -> Result<(), Box<WriteResult>> {
        let instance = &job.detail().instance;
        let profile = self.scanner.planner.profile(&instance.row);
        let mut read =
            self.scanner.signals.read(api, &[(profile, instance)], Reading { probe: false, paced: false }).await;
        let signals = match (read.remove(0), job.policy) {
            (Ok(signals), _) => signals,
            (Err(_), Policy::Rollback) => Signals::default(),
            (Err(why), Policy::Forward) => return Err(not_written(State::Unknown, why)),
        };
        let change = &job.plan.outcome.change;
        let mut now = Writable::of(profile, instance, &signals, change, &job.candidate.values);
        let Some(picked) = &job.candidate.writable else { return Ok(()) };
        if job.policy == Policy::Rollback {
            now = now.for_rollback(picked.fitness == Fitness::Unhealthy);
        }
        let is_otherwise = (now.fitness, &now.inert) != (picked.fitness, &picked.inert);
        job.candidate.writable = Some(now);
        match is_otherwise && job.may_requeue {
            true => Err(WriteResult::Requeued(job.candidate.clone()).into()),
            false => Ok(()),
        }
    }

    fn has_landed(&self, job: &WriteJob, live: &Object) -> bool {
        let before = &job.detail().instance;
        live.uid == before.live.uid
            && !still_applies(&before.live, live)
            && diff::is_carried_out(self.scanner.planner.profile(&before.row), &job.plan.outcome.change, live)
    }

    fn check_reply(&self, job: &WriteJob, Patched { object, warnings }: Patched) -> Landed {
        let (before, approved) = (&job.detail().instance, &job.plan.outcome.change);
        let planner = &self.scanner.planner;
        let profile = planner.profile(&before.row);
        let refusal = served::check_kept(profile, &before.row.id.kind, approved, &object, &warnings).err();
        let served = diff::as_served(profile, &before.live, approved, &object);
        let served = (served != *approved).then(|| planner.concealed(before, served));
        Landed { object, baseline: job.baseline(), served, refusal, notes: Vec::new() }
    }

    async fn record_event(&self, api: &Api, job: &WriteJob, mut landed: Landed) -> Landed {
        if job.options.records_events {
            let paths = text::list(job.plan.outcome.change.sent().map(|field| &field.path));
            let message = format!("Run {} changed {}", self.run, text::shortened(&paths, 900));
            if let Err(error) = api.cluster.record_event(job.plan.id(), &landed.object.uid, &message).await {
                landed.notes.push(format!("no Event was recorded: {}", error.diagnostic()));
            }
        }
        landed
    }
}

fn not_written(state: State, why: Diagnostic) -> Box<WriteResult> {
    WriteResult::NotWritten(state, why).into()
}

fn stale(what: &str) -> Box<WriteResult> {
    let why =
        Diagnostic::new(format!("{what} since the diff, so it was not written")).hint("run it again for a new diff");
    not_written(State::Stale, why)
}
