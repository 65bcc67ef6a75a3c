//! Compares the portal's rows with their live objects. It writes nothing.

mod examine;
mod gather;
mod locate;
mod unmanaged;

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

pub use examine::CONFLICT_TRIES;
use futures::{StreamExt, channel::mpsc, future::join_all};
use jiff::Timestamp;
pub use locate::{Located, NotLocated, Search};
use tokio_util::task::AbortOnDropHandle;
pub use unmanaged::{Unmanaged, kinds_of};

use crate::{
    cluster::{Api, Cluster, ControlPlanes, Error},
    model::{InstanceId, Kind, Object, Problem, ROLLOUT_ANNOTATION, Row, State},
    plan::{Finding, Moment, Planner},
};

/// Called once for each instance that is done.
pub type Tick = Arc<dyn Fn() + Send + Sync>;

pub struct Surveyor {
    pub planner: Planner,
    pub control_planes: Arc<ControlPlanes>,
    /// Whether changes are sent as dry runs.
    pub validates: bool,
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

impl Surveyor {
    /// A finding for each row, in the order of their ids. With `unmanaged`, everything is listed, and
    /// the objects that none of these rows name are added there.
    pub async fn survey(
        self: &Arc<Self>,
        rows: &[Arc<Row>],
        unmanaged: Option<Arc<Unmanaged>>,
        tick: Tick,
    ) -> Vec<Finding> {
        let tasks = batches(rows).into_values().map(|rows| {
            let (this, unmanaged, tick) = (self.clone(), unmanaged.clone(), tick.clone());
            AbortOnDropHandle::new(tokio::spawn(
                async move { this.survey_batch(rows, unmanaged.as_deref(), &*tick).await },
            ))
        });
        let batches = join_all(tasks).await.into_iter().map(|batch| batch.expect("surveying does not panic"));
        let mut findings = batches
            .reduce(|mut all, batch| {
                all.extend(batch);
                all
            })
            .unwrap_or_default();
        findings.sort_unstable_by(|a, b| a.outcome.row.id.cmp(&b.outcome.row.id));
        findings
    }

    /// Plans again each instance whose rollout mark has changed. Until this run had its locks,
    /// another could have tried a canary.
    pub async fn notice_new_marks(&self, findings: &mut [Finding], is_concerned: impl Fn(&Finding) -> bool) {
        let concerned = findings.iter().filter(|finding| is_concerned(finding)).map(|finding| &finding.outcome.row);
        let places: HashMap<_, _> =
            findings.iter().enumerate().map(|(place, it)| (&it.outcome.row.id, place)).collect();
        let place = |row: &Row| places.get(&row.id).copied();
        let check = async |rows: Vec<Arc<Row>>| {
            let mut changed = Vec::new();
            let Ok(api) = self.api(&rows[0].id).await else { return Vec::new() };
            gather::gather(&api, rows, None, |row, live| {
                let known = place(&row).and_then(|place| findings[place].detail.as_ref());
                let known = known.and_then(|detail| detail.subject.live.annotation(ROLLOUT_ANNOTATION));
                if live.as_ref().is_ok_and(|live| live.annotation(ROLLOUT_ANNOTATION) != known) {
                    changed.push((row, live));
                }
            })
            .await;
            join_all(changed.into_iter().map(|(row, live)| self.examine(&api, row, live, Moment::BeforeApproval))).await
        };
        let fresh = join_all(batches(concerned).into_values().map(check)).await;
        let fresh: Vec<_> = fresh.into_iter().flatten().map(|finding| (place(&finding.outcome.row), finding)).collect();
        for (place, finding) in fresh {
            findings[place.expect("it was taken from there")] = finding;
        }
    }

    /// The API for an instance's kind, unless its whole control plane is on hold.
    pub async fn api(&self, id: &InstanceId) -> Result<Api, Problem> {
        self.connect(&id.control_plane).await?.api(&id.kind).await
    }

    pub async fn connect(&self, control_plane: &str) -> Result<Arc<Cluster>, Problem> {
        match self.hold_on(control_plane) {
            Some(hold) => Err(hold.about(control_plane)),
            None => self.control_planes.connect(control_plane).await,
        }
    }

    pub fn hold_on(&self, control_plane: &str) -> Option<Problem> {
        Some(self.planner.holds.iter().find(|hold| hold.covers_control_plane(control_plane))?.problem())
    }

    async fn survey_batch(
        &self,
        mut rows: Vec<Arc<Row>>,
        unmanaged: Option<&Unmanaged>,
        tick: &(dyn Fn() + Send + Sync),
    ) -> Vec<Finding> {
        let mut findings = Vec::with_capacity(rows.len());
        let mut set_aside = |rows: &mut Vec<Arc<Row>>, state, problem: &dyn Fn(&Row) -> Option<Problem>| {
            rows.retain(|row| {
                let finding = problem(row).map(|problem| self.planner.absent(row.clone(), state, problem));
                finding.inspect(|_| tick()).map(|finding| findings.push(finding)).is_none()
            });
        };
        set_aside(&mut rows, State::Refused, &|row| row.defect.as_ref().and_then(|_| row.id.defect()));
        let Some(first) = rows.first().cloned() else { return findings };
        let api = match self.api(&first.id).await {
            Ok(api) => api,
            Err(problem) => {
                set_aside(&mut rows, State::Unknown, &|_| Some(problem.clone()));
                return findings;
            }
        };
        set_aside(&mut rows, State::Refused, &|row| wrong_scope(&api, &row.id));

        // Most instances are judged as their page goes by, and their objects are dropped at once.
        // The others go to the server again while the list is still being read.
        let (open, opened) = mpsc::unbounded();
        let now = Timestamp::now();
        let judged = &mut findings;
        let gathering = gather::gather(&api, rows, unmanaged, move |row, live| {
            match live.map(|live| self.judge_unaided(&row, live, now)) {
                Ok(Ok(finding)) => {
                    judged.push(finding);
                    tick();
                }
                Ok(Err(live)) => _ = open.unbounded_send((row, Ok(*live))),
                Err(error) => _ = open.unbounded_send((row, Err(error))),
            }
        });
        let examine =
            |(row, live): (Arc<Row>, Result<Object, Error>)| self.examine(&api, row, live, Moment::BeforeApproval);
        let examining = opened.map(examine).buffer_unordered(api.cluster.limits.concurrency).inspect(|_| tick());
        let ((), examined) = tokio::join!(gathering, examining.collect::<Vec<_>>());
        findings.extend(examined);
        findings
    }
}

fn wrong_scope(api: &Api, id: &InstanceId) -> Option<Problem> {
    let (is, fix) = match (api.is_namespaced(), id.namespace.is_empty()) {
        (true, true) => ("namespaced", "its namespace"),
        (false, false) => ("cluster-scoped", "an empty namespace"),
        _ => return None,
    };
    let problem = Problem::new(format!("{} is {is}, which its row's namespace contradicts", id.kind.name));
    Some(problem.hint(format!("make queries.instances return {fix}")))
}
