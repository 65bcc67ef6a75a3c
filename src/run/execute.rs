//! Takes the locks, and hands a reviewed run to the executor.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use tokio_util::sync::CancellationToken;

use super::{Review, announce::Notifying, config_rules};
use crate::{
    executor::{self, Listener, Setup},
    model::{Diagnostic, RunId, ServiceName, State},
    notify::Notifier,
    portal::LockKey,
    store::{Header, RunKind},
};

/// How a run went, as far as the instances' outcomes do not say.
#[derive(Default)]
pub struct Finished {
    /// Its id, if the journal has it.
    pub run: Option<RunId>,
    /// What stopped it as a whole.
    pub trouble: Option<Diagnostic>,
}

impl Review<'_> {
    pub fn has_work(&self) -> bool {
        self.services.iter().any(|service| service.has_work)
    }

    /// Locks each control plane and service that it writes or watches, and then looks at the store
    /// again, since another run may have finished meanwhile.
    pub async fn lock(&mut self) -> Result<(), Diagnostic> {
        if !self.has_work() {
            return Ok(());
        }
        self.session.store_mut()?.check_writable().await?;
        let wanted = self.places_of_work();
        let keys = wanted.iter().map(|(service, plane)| LockKey::new(plane.clone(), service)).collect();
        let holder = format!("{} pid {} {}", self.session.run, std::process::id(), self.request.who);
        let mut others: HashMap<_, _> = self.session.portal.lock(keys, &holder).await?.into_iter().collect();
        self.session.store_mut()?.reload().await?;

        if self.is_undoing() {
            // A run that is at work in this store stops as soon as its values are blocked.
            let listening = self.session.shared().other_runs(&self.session.run, self.session.now());
            others.retain(|_, holder| !listening.iter().any(|run| holder.starts_with(&**run)));
            // So does one that has just given up its lease, or hangs, and still has its locks.
            for holder in others.values().cloned().collect::<BTreeSet<_>>() {
                if self.session.store_mut()?.knows_run(holder.split(' ').next().unwrap_or_default()).await? {
                    others.retain(|_, other| *other != holder);
                }
            }
        }
        for (service, planes) in &mut self.control_planes {
            let is_locked = |plane: &Arc<str>| {
                wanted.contains(&(service.clone(), plane.clone()))
                    && !others.contains_key(&LockKey::new(plane.clone(), service))
            };
            planes.retain(is_locked);
        }
        let is_undoing = self.is_undoing();
        for plan in self.plans.iter_mut().filter(|plan| plan.is_writable() || (is_undoing && plan.detail.is_some())) {
            let row = &plan.outcome.row;
            if let Some(holder) = others.get(&LockKey::new(row.id.control_plane.clone(), row.service())) {
                let why =
                    Diagnostic::new(format!("another run holds the lock on its control plane and service: {holder}"));
                plan.withhold(State::Busy, why.hint("run it again when that one has finished"));
                self.undone.remove(plan.id());
            }
        }
        self.settle();
        Ok(())
    }

    fn places_of_work(&self) -> BTreeSet<(ServiceName, Arc<str>)> {
        let mut places = BTreeSet::new();
        for service in self.services.iter().filter(|service| service.has_work) {
            let (name, assignment) = (&service.work.name, &service.work.assignment);
            let written = assignment.candidates.iter().filter(|candidate| candidate.subject.is_some()).map(|it| &it.id);
            let marked = service.work.undoing.iter().flat_map(|undoing| undoing.values.keys());
            let members =
                service.rollout.members().filter(|(_, it)| it.is_watched() && !self.is_undoing()).map(|(id, _)| id);
            let planes: BTreeSet<_> = written.chain(marked).chain(members).map(|id| &id.control_plane).collect();
            let planes = planes.into_iter().filter(|plane| assignment.control_planes.contains(*plane));
            places.extend(planes.map(|plane| (name.clone(), plane.clone())));
        }
        places
    }

    /// An error means that nothing was written. `undoes` is the first run that a rollback undoes.
    pub async fn execute(
        &mut self,
        undoes: Option<RunId>,
        has_waited: bool,
        interrupt: &CancellationToken,
        listener: &impl Listener,
        notifier: Option<&Notifier>,
    ) -> Result<Finished, Diagnostic> {
        self.tidy_store().await?;
        if !self.has_work() {
            return Ok(Finished::default());
        }
        let session = &mut self.session;
        let header = Header {
            id: session.run.clone(),
            started: session.now(),
            who: self.request.who.clone(),
            command: if undoes.is_some() { RunKind::Rollback } else { RunKind::Apply },
            undoes,
            portal: session.label.clone(),
            dismissed: self.services.iter().flat_map(|service| service.dismissals.clone()).collect(),
        };
        let work =
            self.services.iter().filter(|service| service.has_work).map(|service| service.work.clone()).collect();
        let setup = Setup {
            scanner: &self.scanner,
            config: session.config,
            portal: session.portal.hand_over(),
            store: session.store.as_mut().map_err(|failure| failure.clone())?,
            header,
            rows: &session.rows,
            plans: &self.plans,
            has_waited,
            interrupt,
        };
        let executed = match notifier {
            None => Box::pin(executor::run(setup, work, listener)).await?,
            Some(notifier) => {
                let outcomes = self.plans.iter().map(|plan| &plan.outcome).collect();
                let announcer = Notifying { listener, notifier, outcomes, clock: session.clock };
                notifier.alongside(Box::pin(executor::run(setup, work, &announcer))).await?
            }
        };
        self.outcomes.extend(executed.outcomes);
        for service in &mut self.services {
            if let Some(stored) = self.session.shared().rollouts.get(&service.work.name).filter(|_| service.has_work) {
                service.rollout = stored.clone();
            }
        }
        Ok(Finished { run: executed.is_recorded.then(|| self.session.run.clone()), trouble: executed.trouble })
    }

    /// Drops the approvals that have lapsed, and notes which rules of the config file match.
    async fn tidy_store(&mut self) -> Result<(), Diagnostic> {
        let (lapsed, matched) = (self.lapsed_approvals(), self.request.checked.memo.take());
        if lapsed.is_empty() && matched.is_none() {
            return Ok(());
        }
        let tidied = self.session.store_mut()?.update(|shared, batch| {
            for id in &lapsed {
                shared.approvals.remove(id);
                batch.withdraw_approval(id);
            }
            if let Some(matched) = &matched {
                batch.memo(config_rules::MEMO, Some(matched));
            }
        });
        tidied.await
    }
}
