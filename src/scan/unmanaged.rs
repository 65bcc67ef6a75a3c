//! Finds objects that the portal does not list.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
};

use futures::future::{join_all, try_join_all};
use jiff::Timestamp;

use super::{Scanner, fetch::fetch};
use crate::{
    cluster::{Api, Cluster, Error},
    model::{Diagnostic, InstanceId, Kind, Object, Outcome, RawObject, Row, State, plumbing::lock},
    plan::{LiveInstance, Moment},
};

#[derive(Default)]
pub struct Unmanaged(Mutex<UnmanagedObjects>);

#[derive(Default)]
pub struct UnmanagedObjects {
    /// The object is kept only if it is being deleted.
    pub objects: BTreeMap<InstanceId, Option<Box<Object>>>,
    /// Lists that the role does not allow.
    pub forbidden: Vec<Diagnostic>,
    /// Lists that failed for another reason.
    pub failed: Vec<Diagnostic>,
}

impl Unmanaged {
    pub(super) fn add(&self, id: InstanceId, object: RawObject) {
        let kept = object.is_being_deleted().then(|| object.decode().ok()).flatten();
        self.with(|found| found.objects.insert(id, kept.map(Box::new)));
    }

    pub(super) fn add_gap(&self, error: &Error) {
        self.with(|found| {
            let gaps = if matches!(error, Error::Forbidden(_)) { &mut found.forbidden } else { &mut found.failed };
            gaps.extend(Some(error.diagnostic()).filter(|gap| !gaps.contains(gap)));
        });
    }

    pub fn take(&self) -> UnmanagedObjects {
        self.with(std::mem::take)
    }

    fn with<T>(&self, act: impl FnOnce(&mut UnmanagedObjects) -> T) -> T {
        act(&mut lock(&self.0))
    }
}

pub fn kinds_of(rows: &[Arc<Row>]) -> BTreeSet<Arc<Kind>> {
    let mut kinds = BTreeSet::new();
    kinds.extend(rows.iter().filter(|row| row.defect.is_none()).map(|row| row.id.kind.clone()));
    kinds
}

impl Scanner {
    /// The outcome for an object that has no row. The portal often drops the row as soon as it has asked for a deletion.
    pub fn without_row(&self, row: Arc<Row>, being_deleted: Option<Box<Object>>) -> Outcome {
        let unmanaged = Outcome::new(row.clone(), State::Unmanaged, None);
        let Some(live) = being_deleted else { return unmanaged };
        let (instance, now) = (LiveInstance { row, live: *live, secrets: Vec::new() }, Timestamp::now());
        let proposal = self.planner.propose(&instance, None, now);
        let outcome = self.planner.classify(instance, proposal, None, Moment::BeforeApproval, now).outcome;
        match outcome.state {
            State::Stuck => Outcome { state: State::Stuck, reason: outcome.reason, ..unmanaged },
            _ => unmanaged,
        }
    }

    /// Lists the kinds on a control plane that a scan of `scanned` does not.
    pub async fn list_other_kinds(
        &self,
        control_plane: &str,
        kinds: &BTreeSet<Arc<Kind>>,
        scanned: &[Arc<Row>],
        found: &Unmanaged,
    ) {
        let here = scanned.iter().filter(|row| *row.id.control_plane == *control_plane);
        let covered: BTreeSet<_> = here.map(|row| (&row.id.kind.name, row.id.kind.group())).collect();
        let apis = async { self.known_apis(&self.connect(control_plane).await?, kinds).await };
        match apis.await {
            Ok(apis) => {
                let others = apis.iter().filter(|api| !covered.contains(&(&api.kind().name, api.kind().group())));
                join_all(others.map(|api| fetch(api, Vec::new(), Some(found), |_, _| {}))).await;
            }
            Err(error) => found.add_gap(&error),
        }
    }

    /// Of the kinds that the portal or a profile names, those that a control plane serves, each once.
    pub(super) async fn known_apis(
        &self,
        cluster: &Arc<Cluster>,
        in_portal: &BTreeSet<Arc<Kind>>,
    ) -> Result<Vec<Api>, Error> {
        let groups = cluster.groups().await?;
        let is_in_portal = |name: &str| in_portal.iter().any(|kind| kind.name == name);
        let profiled = self.planner.profiles.kinds().flat_map(|(name, group)| {
            let is_meant = move |served: &str| group.map_or(!is_in_portal(name), |group| group == served);
            groups.iter().filter(move |(served, _)| is_meant(served)).map(|(_, version)| Kind::new(version, name))
        });
        let kinds: Vec<_> = in_portal.iter().map(|kind| Kind::clone(kind)).chain(profiled).collect();
        let mut apis: Vec<_> =
            try_join_all(kinds.iter().map(|kind| cluster.find_api(kind))).await?.into_iter().flatten().collect();
        let mut seen = BTreeSet::new();
        apis.retain(|api| seen.insert(api.resource_name()));
        Ok(apis)
    }
}
