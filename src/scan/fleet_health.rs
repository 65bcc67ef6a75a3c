//! Adds the pods to the health of a whole fleet, without keeping its objects.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use futures::future::join_all;
use tokio_util::task::AbortOnDropHandle;

use super::{Scanner, batches, fetch::fetch, signals::PodList};
use crate::{
    health::{self, Pod, Signals},
    model::{Diagnostic, Health, HealthLabel, InstanceId, Row},
    plan::{InstancePlan, LiveInstance},
};

/// What listing the pods of each control plane gave.
pub struct PodLists(HashMap<Arc<str>, Result<Option<PodList>, Diagnostic>>);

/// What an instance's pods add to the verdict of its status.
pub enum PodFinding {
    AllReady,
    /// The verdict of both together, with its redacted cause.
    Trouble(HealthLabel, Option<Box<str>>),
    Unreadable(Diagnostic),
}

impl Scanner {
    /// Lists the pods on each control plane where a row's profile says how to find any.
    pub async fn list_pods(self: &Arc<Self>, rows: &[Arc<Row>]) -> PodLists {
        let mut planes: BTreeMap<Arc<str>, (usize, bool)> = BTreeMap::new();
        for row in rows {
            if let Some(pods) = &self.planner.profile(row).pods {
                let (instances, needs_labels) = planes.entry(row.id.control_plane.clone()).or_default();
                (*instances, *needs_labels) = (*instances + 1, *needs_labels || pods.has_selector());
            }
        }
        let tasks = planes.into_iter().map(|(plane, (instances, needs_labels))| {
            let this = self.clone();
            AbortOnDropHandle::new(tokio::spawn(async move {
                let list =
                    async { this.signals.list_pods(&this.connect(&plane).await?, instances, needs_labels).await };
                (plane.clone(), list.await)
            }))
        });
        PodLists(join_all(tasks).await.into_iter().map(|list| list.expect("listing does not panic")).collect())
    }

    /// A finding for each plan whose pods are a signal. It takes the plans' pod queries.
    pub async fn judge_pods(&self, mut lists: PodLists, plans: &mut [InstancePlan]) -> Vec<(Arc<Row>, PodFinding)> {
        let mut planes: BTreeMap<Arc<str>, (Vec<_>, Vec<_>)> = BTreeMap::new();
        for plan in plans.iter_mut().filter(|plan| plan.outcome.should_be_running()) {
            if let Some(query) = plan.pods.take() {
                let (rows, queries) = planes.entry(plan.id().control_plane.clone()).or_default();
                rows.push(plan.outcome.row.clone());
                queries.push(*query);
            }
        }
        let mut work = Vec::new();
        for (plane, (rows, queries)) in planes {
            let list = lists.0.remove(&plane).unwrap_or(Ok(None));
            work.push(async move {
                let pods = async { Ok(self.signals.find_pods(&self.connect(&plane).await?, list?, queries).await) };
                let pods = pods.await.unwrap_or_else(|why: Diagnostic| vec![Err(why); rows.len()]);
                self.judge_each(rows, pods).await
            });
        }
        join_all(work).await.into_iter().flatten().collect()
    }

    async fn judge_each(
        &self,
        rows: Vec<Arc<Row>>,
        pods: Vec<Result<Option<Vec<Pod>>, Diagnostic>>,
    ) -> Vec<(Arc<Row>, PodFinding)> {
        let (mut findings, mut troubled) = (Vec::new(), HashMap::new());
        for (row, pods) in rows.into_iter().zip(pods) {
            match pods.map(Option::unwrap_or_default).map(|pods| (health::of_pods(&pods), pods)) {
                Ok((Health::NoSignal, _)) => {}
                Ok((Health::Healthy { .. }, _)) => findings.push((row, PodFinding::AllReady)),
                Ok((_, pods)) => _ = troubled.insert(row.id.clone(), (row, pods)),
                Err(why) => findings.push((row, PodFinding::Unreadable(why))),
            }
        }
        findings.extend(self.explain(troubled).await);
        findings
    }

    /// Reads these objects again. Their status says whether an update is the cause, and their
    /// secrets must be struck from what a pod says.
    async fn explain(&self, mut troubled: HashMap<InstanceId, (Arc<Row>, Vec<Pod>)>) -> Vec<(Arc<Row>, PodFinding)> {
        let mut findings = Vec::new();
        for rows in batches(troubled.values().map(|(row, _)| row)).into_values() {
            let Ok(api) = self.api(&rows[0].id).await else { continue };
            let judge = |row: Arc<Row>, live| {
                let Ok(live) = live else { return };
                let signals = Signals { pods: troubled.remove(&row.id).map(|(_, pods)| pods), ..Signals::default() };
                let instance = LiveInstance { row: row.clone(), live, secrets: Vec::new() };
                let health = health::current(self.planner.profile(&row), &instance.live, &signals);
                let cause = self.planner.health_cause(&instance, &Default::default(), &health);
                findings.push((row, PodFinding::Trouble(health.label(), cause)));
            };
            fetch(&api, rows, None, judge).await;
        }
        let unexplained = || PodFinding::Trouble(HealthLabel::NotReady, Some("one of its pods is not ready".into()));
        findings.extend(troubled.into_values().map(|(row, _)| (row, unexplained())));
        findings
    }
}
