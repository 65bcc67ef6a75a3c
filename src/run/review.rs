//! Scans a run's instances, and those others that decide when it may write.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use super::{Scope, ServicePreview, Session, config_rules::CheckedRules};
use crate::{
    config::StageRule,
    health::Signals,
    model::{Change, Diagnostic, FieldPath, InstanceId, Outcome, Row, ServiceName, State},
    plan::{InstancePlan, Rules, saved::SavedPlan},
    rollout::{Look, Observation, RolloutOptions, window::Opening},
    scan::{self, Reading, Scanner, Tick, Unmanaged, Watched},
    store::Entry,
};

/// What the operator has asked for.
#[derive(Default)]
pub struct Request {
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

/// Is told how many instances a scan has, and gives what to call as each is done.
pub type Watcher<'a> = &'a dyn Fn(usize) -> Tick;

pub struct Review<'a> {
    pub session: Session<'a>,
    pub scanner: Arc<Scanner>,
    /// Its rules have moved to the scanner.
    pub(super) request: Request,
    /// In the order of their ids.
    pub(super) plans: Vec<InstancePlan>,
    pub(super) bystanders: HashSet<InstanceId>,
    pub(super) undone: HashMap<InstanceId, Vec<Entry>>,
    /// The selected services, each with the control planes on which this run answers for it.
    pub(super) control_planes: BTreeMap<ServiceName, BTreeSet<Arc<str>>>,
    pub(super) looks: HashMap<InstanceId, Look>,
    pub(super) signals: HashMap<InstanceId, Signals>,
    pub(super) openings: HashMap<InstanceId, Opening>,
    /// The instances whose stored approval still holds.
    pub(super) approved: HashSet<InstanceId>,
    /// The changes that `--max-changes` leaves for a person, each with the path at fault.
    pub(super) over_limit: BTreeMap<InstanceId, FieldPath>,
    pub(super) services: Vec<ServicePreview>,
    /// Where a rollout has more to say about an instance than its plan does.
    pub(super) outcomes: HashMap<InstanceId, Outcome>,
}

impl<'a> Review<'a> {
    pub async fn new(
        session: Session<'a>,
        scope: Scope,
        mut request: Request,
        watcher: Watcher<'_>,
    ) -> Result<Self, Diagnostic> {
        let Scope { rows, bystanders, goal, gone, undone } = scope;
        let mut rules = std::mem::take(&mut request.rules);
        rules.keeps_objects |= request.saved.is_some();
        let scanner = Arc::new(session.scanner(&rows, rules, goal, request.validates));
        let mut plans = scanner.scan(&rows, request.unmanaged.clone(), watcher(rows.len())).await;
        plans.extend(gone);
        plans.sort_by(|a, b| a.id().cmp(b.id()));
        if let Some(saved) = &request.saved {
            saved.narrow(&mut plans);
        }
        let mut review = Self {
            control_planes: selected_services(&session, &rows, scanner.planner.is_undoing()),
            session,
            scanner,
            request,
            plans,
            bystanders: HashSet::new(),
            undone,
            looks: HashMap::new(),
            signals: HashMap::new(),
            openings: HashMap::new(),
            approved: HashSet::new(),
            over_limit: BTreeMap::new(),
            services: Vec::new(),
            outcomes: HashMap::new(),
        };
        if !review.is_undoing() {
            if review.needs_all_rows() {
                review.session.read_all_rows().await?;
            }
            review.match_approvals();
            review.read_windows();
            review.scan_bystanders(bystanders, watcher).await;
        }
        (review.looks, review.signals) = tokio::join!(review.look_at_members(), review.read_signals());
        review.settle();
        Ok(review)
    }

    pub fn is_undoing(&self) -> bool {
        self.scanner.planner.is_undoing()
    }

    /// The plans of the selected instances.
    pub fn plans(&self) -> impl Iterator<Item = &InstancePlan> + Clone {
        self.plans.iter().filter(|plan| self.bystanders.is_empty() || !self.bystanders.contains(plan.id()))
    }

    /// What there is to say about each selected instance.
    pub fn outcomes(&self) -> impl Iterator<Item = &Outcome> + Clone {
        self.plans().map(|plan| self.outcome(plan))
    }

    pub fn outcome<'b>(&'b self, plan: &'b InstancePlan) -> &'b Outcome {
        plan.detail.as_ref().and_then(|_| self.outcomes.get(plan.id())).unwrap_or(&plan.outcome)
    }

    /// The selected services that have a rollout, or would get one.
    pub fn services(&self) -> &[ServicePreview] {
        &self.services
    }

    pub(super) fn stage_of(&self, row: &Row) -> usize {
        StageRule::place_of(&self.session.config.stages, row)
    }

    fn spec_changes(&self) -> impl Iterator<Item = &InstancePlan> {
        self.plans.iter().filter(|plan| plan.is_writable() && plan.outcome.change.touches_spec())
    }

    /// A rollout is about all that the portal asks of its service.
    fn needs_all_rows(&self) -> bool {
        let rollouts = &self.session.shared().rollouts;
        let has_rollout = self.control_planes.keys().any(|name| rollouts.get(name).is_some_and(|it| !it.is_empty()));
        has_rollout || (self.request.is_applying && self.spec_changes().next().is_some())
    }

    /// Adds the members that this run would watch, and the instances of earlier stages.
    async fn scan_bystanders(&mut self, mut rows: Vec<Arc<Row>>, watcher: Watcher<'_>) {
        let mut last_stages: HashMap<&str, usize> = HashMap::new();
        for row in self.spec_changes().map(|plan| &plan.outcome.row) {
            let last = last_stages.entry(row.service()).or_default();
            *last = self.stage_of(row).max(*last);
        }
        let options = &self.request.options;
        if last_stages.values().any(|last| *last > 0) && !options.no_wait && !options.ignores_timing {
            let is_earlier =
                |row: &&Arc<Row>| last_stages.get(row.service()).is_some_and(|last| self.stage_of(row) < *last);
            rows.extend(self.session.rows.iter().filter(is_earlier).cloned());
        }
        for (service, planes) in &self.control_planes {
            let members = self.session.shared().rollouts.get(service).into_iter().flat_map(|it| it.members());
            for (id, member) in members {
                if member.is_watched() && (planes.contains(&id.control_plane) || last_stages.contains_key(&**service)) {
                    rows.push(
                        self.session.row(id).cloned().unwrap_or_else(|| Row::stand_in(id.clone(), service).into()),
                    );
                }
            }
        }
        rows.retain(|row| InstancePlan::find(&self.plans, &row.id).is_none() && self.bystanders.insert(row.id.clone()));
        if rows.is_empty() {
            return;
        }

        let scanner = Arc::get_mut(&mut self.scanner).expect("the first scan is over");
        scanner.planner.known.holds.extend(scanner.holds.on_each(&rows));
        for mut plan in self.scanner.scan(&rows, None, watcher(rows.len())).await {
            let has_row = self.session.row(plan.id()).is_some();
            if let Some(detail) = &mut plan.detail {
                detail.is_writable = false;
                if !has_row {
                    (detail.desired, plan.outcome.change) = (None, Change::default());
                }
            }
            self.plans.push(plan);
        }
        self.plans.sort_by(|a, b| a.id().cmp(b.id()));
    }

    async fn look_at_members(&self) -> HashMap<InstanceId, Look> {
        let (mut watched, mut looks, at) = (Vec::new(), Vec::new(), self.session.now());
        let rollouts = self.session.shared().rollouts.values().filter(|_| !self.is_undoing());
        for (id, member) in rollouts.flat_map(|rollout| rollout.members()).filter(|(_, member)| member.is_watched()) {
            let Some(InstancePlan { outcome, detail, .. }) = InstancePlan::find(&self.plans, id) else { continue };
            let observation = match (detail, outcome.state, &outcome.reason) {
                (Some(detail), ..) => {
                    let has_row = self.session.row(id).is_some();
                    watched.push(Watched { id, member, instance: Ok(&detail.instance), has_row, is_read: true });
                    continue;
                }
                (None, State::Missing, _) => Observation::Deleted,
                (None, State::Unknown, Some(why)) => {
                    Observation::OutOfSight { why: why.message.clone(), is_lasting: true }
                }
                // A hold hides why it could not be read. The executor is going to find out.
                _ => continue,
            };
            looks.push(Look { id: id.clone(), write: member.write.at, at, observation });
        }
        looks.extend(scan::observe(&self.scanner, None, &watched, Reading { probe: true, paced: false }, at).await);
        looks.into_iter().map(|look| (look.id.clone(), look)).collect()
    }

    /// The canary is chosen by its health. Only a run that is going to choose one reads pods for that.
    async fn read_signals(&self) -> HashMap<InstanceId, Signals> {
        let changes = self.spec_changes().filter(|_| self.request.is_applying && !self.request.options.no_wait);
        let instances: Vec<_> = changes.filter_map(|plan| Some(&plan.detail.as_ref()?.instance)).collect();
        let signals = scan::read_signals(&self.scanner, &instances, Reading { probe: false, paced: false }).await;
        // They are read again just before each write, and a failure is dealt with there.
        instances
            .iter()
            .zip(signals)
            .filter_map(|(instance, signals)| Some((instance.row.id.clone(), signals.ok()?)))
            .collect()
    }
}

/// Also the services whose rows have all gone, where the selectors take them.
fn selected_services(
    session: &Session,
    rows: &[Arc<Row>],
    is_undoing: bool,
) -> BTreeMap<ServiceName, BTreeSet<Arc<str>>> {
    let pairs: HashSet<_> = rows.iter().map(|row| (row.service(), &row.id.control_plane)).collect();
    let mut services: BTreeMap<ServiceName, BTreeSet<_>> = BTreeMap::new();
    for (service, plane) in pairs {
        services.entry(service.into()).or_default().insert(plane.clone());
    }
    let selectors = &session.selectors;
    for (service, rollout) in session.shared().rollouts.iter().filter(|_| !is_undoing) {
        let is_whole = selectors.covers_service(service);
        if is_whole {
            services.entry(service.clone()).or_default();
        }
        for plane in rollout.members().map(|(id, _)| &id.control_plane) {
            if is_whole || (selectors.is_by_control_plane() && selectors.allows_control_plane(plane)) {
                services.entry(service.clone()).or_default().insert(plane.clone());
            }
        }
    }
    services
}
