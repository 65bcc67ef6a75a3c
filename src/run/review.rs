//! A run up to its question: the scan, the guards in their order, and what would become of each instance.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use super::{
    Scope, ServicePreview, Session,
    approvals::Approvals,
    bystanders,
    config_rules::CheckedRules,
    guards,
    places::{self, Places},
    preview, readings,
    scanned::Scanned,
    work::{Assigner, InstanceFacts},
};
use crate::{
    model::{Diagnostic, FieldPath, InstanceId, Outcome, Row, State},
    plan::{InstancePlan, Rules, saved::SavedPlan},
    portal::LockKey,
    rollout::{Policy, Present, RolloutOptions},
    scan::{Scanner, Tick, Unmanaged},
};

/// What the operator has asked for.
#[derive(Default)]
pub struct RunRequest {
    pub rules: Rules,
    pub options: RolloutOptions,
    pub max_changes: Option<usize>,
    /// Whether changes are sent as dry runs.
    pub validates: bool,
    pub is_applying: bool,
    pub saved: Option<SavedPlan>,
    /// Gets the objects that have no row.
    pub unmanaged: Option<Arc<Unmanaged>>,
    /// `user@host`.
    pub who: String,
    pub checked: CheckedRules,
}

pub struct Review<'a> {
    pub session: Session<'a>,
    pub scanner: Arc<Scanner>,
    /// Its rules have moved to the scanner.
    pub(super) request: RunRequest,
    pub(super) scanned: Scanned,
    facts: InstanceFacts,
    places: Places,
    /// The changes that `--max-changes` leaves for a person, each with the path at fault.
    pub(super) over_limit: BTreeMap<InstanceId, FieldPath>,
    pub(super) services: Vec<ServicePreview>,
}

impl<'a> Review<'a> {
    /// `progress` is told how many instances a scan has, and gives what to call as each is done.
    pub async fn new(
        session: Session<'a>,
        scope: Scope,
        mut request: RunRequest,
        progress: &dyn Fn(usize) -> Tick,
    ) -> Result<Self, Diagnostic> {
        let Scope { rows, bystanders, goal, gone, undone } = scope;
        let mut rules = std::mem::take(&mut request.rules);
        rules.keeps_objects |= request.saved.is_some();
        let scanner = Arc::new(session.scanner(&rows, rules, goal, request.validates));
        let mut scanned = Scanned { plans: gone, ..Scanned::default() };
        scanned.add(scanner.scan(&rows, request.unmanaged.clone(), progress(rows.len())).await);
        if let Some(saved) = &request.saved {
            saved.narrow(&mut scanned.plans);
        }

        let (places, facts) = (places::selected(&session, &rows), InstanceFacts { undone, ..InstanceFacts::default() });
        let (over_limit, services) = Default::default();
        let mut review = Self { session, scanner, request, scanned, facts, places, over_limit, services };
        match review.session.policy {
            Policy::Forward => review.prepare_rollouts(bystanders, progress).await?,
            Policy::Rollback => review.request.max_changes = None,
        }
        review.read_health().await;
        review.settle();
        Ok(review)
    }

    /// Finds out what a rollback need not know: approvals, windows, and the rest of each service.
    async fn prepare_rollouts(
        &mut self,
        mut bystanders: Vec<Arc<Row>>,
        progress: &dyn Fn(usize) -> Tick,
    ) -> Result<(), Diagnostic> {
        let Self { session, scanner, request, scanned, facts, places, .. } = self;
        let rollouts = &session.shared().rollouts;
        let has_rollout = places.keys().any(|name| rollouts.get(name).is_some_and(|rollout| !rollout.is_empty()));
        // A rollout is about all that the portal asks of its service.
        if has_rollout || (request.is_applying && scanned.spec_changes().next().is_some()) {
            session.read_all_rows().await?;
        }
        bystanders.extend(bystanders::find(session, scanned, places, &request.options));
        bystanders::scan(session, scanner, scanned, bystanders, progress).await;
        facts.approvals = Approvals::matching(session, &scanner.planner, scanned);
        if !request.options.ignores_timing {
            facts.openings = guards::read_windows(&session.config.file.windows, &scanner.planner, scanned);
        }
        Ok(())
    }

    async fn read_health(&mut self) {
        // Only a run that is going to choose a canary reads pods for that.
        let chooses_canary = self.request.is_applying && !self.request.options.no_wait;
        let signals = async {
            if chooses_canary { readings::of_candidates(&self.scanner, &self.scanned).await } else { HashMap::new() }
        };
        let looks = readings::of_members(&self.session, &self.scanner, &self.scanned);
        (self.facts.looks, self.facts.signals) = tokio::join!(looks, signals);
    }

    /// Works out the outcomes, and takes each change out of the run that waits for a person. So a halt
    /// that ends in mid-run lets nothing through that was not put to the operator.
    fn settle(&mut self) {
        loop {
            self.preview();
            let mut has_withheld = false;
            for ServicePreview { work, rollout, .. } in &self.services {
                for (id, wait) in work.forecast.waits.iter().filter(|(_, wait)| wait.is_final()) {
                    self.scanned.plan_mut(id).withhold(wait.state(), wait.explain(&work.name, rollout));
                    has_withheld = true;
                }
            }
            if let Some(most) = self.request.max_changes {
                let limited =
                    guards::limit_changes(most, &self.scanner.planner, &self.facts.approvals, &mut self.scanned);
                has_withheld |= !limited.is_empty();
                self.over_limit.extend(limited);
            }
            if !has_withheld {
                return;
            }
        }
    }

    fn preview(&mut self) {
        let Self { session, scanner, request, scanned, facts, .. } = &*self;
        let assigner = Assigner { session, planner: &scanner.planner, request, scanned, facts };
        let (shared, now) = (session.shared(), session.now());
        let other_runs = shared.other_runs(&session.run, now);
        let present = Present { now, other_runs: &other_runs };

        let mut by_service: HashMap<&str, Vec<_>> = HashMap::new();
        for plan in scanned.plans.iter().filter(|plan| plan.detail.is_some()) {
            by_service.entry(plan.outcome.row.service()).or_default().push(plan);
        }
        let (mut services, mut outcomes) = (Vec::new(), HashMap::new());
        for (name, control_planes) in &self.places {
            let plans = by_service.remove(&**name).unwrap_or_default();
            let is_stored =
                shared.rollouts.get(name).is_some_and(|it| !it.is_empty()) || shared.tugs_of_war.contains_key(name);
            if is_stored || !plans.is_empty() || session.policy == Policy::Rollback {
                let work = assigner.work(name, control_planes, &plans);
                services.push(ServicePreview::new(work, shared, present, &plans, &mut outcomes));
            }
        }
        (self.services, self.scanned.outcomes) = (services, outcomes);
    }

    /// Locks each control plane and service that the run writes or watches. What another run has locked is `busy`.
    pub async fn lock(&mut self) -> Result<(), Diagnostic> {
        if !self.has_work() {
            return Ok(());
        }
        let mut wanted = places::with_work(&self.services);
        let holders = places::lock(&mut self.session, &wanted, &self.request.who).await?;
        for (service, planes) in &mut self.places {
            *planes = wanted.remove(service).unwrap_or_default();
            planes.retain(|plane| !holders.contains_key(&LockKey::new(plane.clone(), service)));
        }
        let undone = &mut self.facts.undone;
        for plan in self.scanned.plans.iter_mut().filter(|plan| plan.detail.is_some() && !holders.is_empty()) {
            let row = &plan.outcome.row;
            let Some(holder) = holders.get(&LockKey::new(row.id.control_plane.clone(), row.service())) else {
                continue;
            };
            if undone.remove(plan.id()).is_some() || plan.is_writable() {
                let why =
                    Diagnostic::new(format!("another run holds the lock on its control plane and service: {holder}"));
                plan.withhold(State::Busy, why.hint("run it again when that one has finished"));
            }
        }
        self.settle();
        Ok(())
    }

    /// Takes out of the run what the operator has said no to.
    pub fn decline(&mut self, declined: &BTreeSet<InstanceId>) {
        for id in declined {
            self.scanned.plan_mut(id).withhold(State::Drifted, None);
            self.facts.undone.remove(id);
        }
        if !declined.is_empty() {
            self.settle();
        }
    }

    /// The plans of the selected instances.
    pub fn plans(&self) -> impl Iterator<Item = &InstancePlan> + Clone {
        self.scanned.selected()
    }

    /// What there is to say about each of them.
    pub fn outcomes(&self) -> impl Iterator<Item = &Outcome> + Clone {
        self.scanned.outcomes()
    }

    /// The selected services that have a rollout, or would get one.
    pub fn services(&self) -> &[ServicePreview] {
        &self.services
    }

    pub fn has_work(&self) -> bool {
        self.services.iter().any(|service| service.has_work)
    }

    /// The changes to put to the operator. One that has been approved, and is not due, needs no second yes.
    pub fn approvable(&self) -> impl Iterator<Item = &Outcome> + Clone {
        let is_put_off = |id| {
            self.services.iter().any(|it| it.work.approved.contains(id) && it.work.forecast.waits.contains_key(id))
        };
        let due = self.plans().filter(move |plan| plan.is_writable() && !is_put_off(plan.id()));
        due.map(|plan| self.scanned.outcome(plan))
    }

    /// How many instances a rollback has nothing to restore on, and annotates all the same.
    pub fn only_annotated(&self) -> usize {
        let undoings = self.services.iter().filter_map(|service| service.work.undoing.as_ref());
        let plans = undoings.flat_map(|undoing| undoing.values.keys()).filter_map(|id| self.scanned.plan(id));
        plans.filter(|plan| plan.detail.is_some() && plan.outcome.change.is_empty()).count()
    }

    pub fn unverifiable(&self) -> Vec<Diagnostic> {
        preview::unverifiable(&self.services, &self.scanner.planner.profiles)
    }
}
