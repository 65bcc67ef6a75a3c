//! Compares the portal's rows with their live objects. It writes nothing.

mod dry_run;
mod fetch;
mod fleet_health;
mod instance;
mod locate;
mod observe;
mod signals;
mod unmanaged;

use std::{collections::BTreeMap, sync::Arc};

pub use fetch::fetch;
pub use fleet_health::{PodFinding, PodLists};
use futures::{StreamExt, channel::mpsc, future::join_all};
pub use instance::CONFLICT_TRIES;
use instance::Unplanned;
use jiff::Timestamp;
pub use locate::{Located, NotLocated, Search};
pub use observe::{Watched, observe, read_signals};
pub use signals::{Reading, SignalReader, exit_with_probes};
use tokio_util::task::AbortOnDropHandle;
pub use unmanaged::{Unmanaged, kinds_of};

use crate::{
    cluster::{Api, Cluster, ControlPlanes},
    config::Holds,
    model::{Diagnostic, InstanceId, Kind, Row, State},
    plan::{InstancePlan, Moment, Planner},
};

/// Called once for each instance that is done.
pub type Tick = Arc<dyn Fn() + Send + Sync>;

pub struct Scanner {
    pub planner: Planner,
    pub control_planes: Arc<ControlPlanes>,
    /// Whether changes are sent as dry runs.
    pub validates: bool,
    pub holds: Holds,
    pub signals: SignalReader,
}

/// The rows of one kind on one control plane.
type Batches = BTreeMap<(Arc<str>, Arc<Kind>), Vec<Arc<Row>>>;

pub fn batches<'a>(rows: impl IntoIterator<Item = &'a Arc<Row>>) -> Batches {
    let mut batches = Batches::new();
    for row in rows {
        batches.entry((row.id.control_plane.clone(), row.id.kind.clone())).or_default().push(row.clone());
    }
    batches
}

impl Scanner {
    /// A plan for each row, in the order of their ids. With `unmanaged`, everything is listed, and
    /// the objects that none of these rows name are added there.
    pub async fn scan(
        self: &Arc<Self>,
        rows: &[Arc<Row>],
        unmanaged: Option<Arc<Unmanaged>>,
        tick: Tick,
    ) -> Vec<InstancePlan> {
        let tasks = batches(rows).into_values().map(|rows| {
            let (this, unmanaged, tick) = (self.clone(), unmanaged.clone(), tick.clone());
            AbortOnDropHandle::new(tokio::spawn(async move { this.scan_batch(rows, unmanaged.as_deref(), tick).await }))
        });
        // Into the first batch, since a copy of a large one would double the memory.
        let mut batches = join_all(tasks).await.into_iter().map(|batch| batch.expect("scanning does not panic"));
        let mut plans = batches.next().unwrap_or_default();
        plans.extend(batches.flatten());
        plans.sort_unstable_by(|a, b| a.outcome.row.id.cmp(&b.outcome.row.id));
        plans
    }

    /// The API for an instance's kind, unless its whole control plane is on hold.
    pub async fn api(&self, id: &InstanceId) -> Result<Api, Diagnostic> {
        self.connect(&id.control_plane).await?.api(&id.kind).await
    }

    pub async fn connect(&self, control_plane: &str) -> Result<Arc<Cluster>, Diagnostic> {
        match self.hold_on(control_plane) {
            Some(hold) => Err(hold.about(control_plane)),
            None => self.control_planes.connect(control_plane).await,
        }
    }

    pub fn hold_on(&self, control_plane: &str) -> Option<Diagnostic> {
        self.holds.on_control_plane(control_plane)
    }

    async fn scan_batch(
        self: Arc<Self>,
        mut rows: Vec<Arc<Row>>,
        unmanaged: Option<&Unmanaged>,
        tick: Tick,
    ) -> Vec<InstancePlan> {
        let mut plans = Vec::with_capacity(rows.len());
        let mut set_aside = |rows: &mut Vec<Arc<Row>>, state, diagnostic: &dyn Fn(&Row) -> Option<Diagnostic>| {
            rows.retain(|row| {
                let plan = diagnostic(row).map(|diagnostic| self.planner.absent(row.clone(), state, diagnostic));
                plan.inspect(|_| tick()).map(|plan| plans.push(plan)).is_none()
            });
        };
        set_aside(&mut rows, State::Refused, &|row| row.defect.as_ref().and_then(|_| row.id.defect()));
        let Some(first) = rows.first().cloned() else { return plans };
        let api = match self.api(&first.id).await {
            Ok(api) => api,
            Err(diagnostic) => {
                set_aside(&mut rows, State::Unknown, &|_| Some(diagnostic.clone()));
                return plans;
            }
        };
        set_aside(&mut rows, State::Refused, &|row| wrong_scope(&api, &row.id));

        // Most instances are classified as their page goes by, and their objects are dropped at once.
        // The others go to the server again while the list is still being read.
        let (queue, queued) = mpsc::unbounded();
        let planning = AbortOnDropHandle::new(tokio::spawn(self.clone().plan_each(api.clone(), queued, tick.clone())));
        let now = Timestamp::now();
        let classify = |row, live| match self.classify_offline(row, live, now) {
            Ok(plan) => {
                plans.push(plan);
                tick();
            }
            Err(unplanned) => _ = queue.unbounded_send(unplanned),
        };
        fetch::fetch(&api, rows, unmanaged, classify).await;
        queue.close_channel();
        plans.extend(planning.await.expect("planning does not panic"));
        plans
    }

    async fn plan_each(
        self: Arc<Self>,
        api: Api,
        queued: mpsc::UnboundedReceiver<Box<Unplanned>>,
        tick: Tick,
    ) -> Vec<InstancePlan> {
        let plans = queued.map(|unplanned| self.plan_online(&api, *unplanned, Moment::BeforeApproval));
        plans.buffer_unordered(api.cluster.limits.concurrency).inspect(|_| tick()).collect().await
    }
}

fn wrong_scope(api: &Api, id: &InstanceId) -> Option<Diagnostic> {
    let (is, fix) = match (api.is_namespaced(), id.namespace.is_empty()) {
        (true, true) => ("namespaced", "its namespace"),
        (false, false) => ("cluster-scoped", "an empty namespace"),
        _ => return None,
    };
    let diagnostic = Diagnostic::new(format!("{} is {is}, which its row's namespace contradicts", id.kind.name));
    Some(diagnostic.hint(format!("make queries.instances return {fix}")))
}
