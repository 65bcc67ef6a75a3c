//! The services and control planes that a run answers for, and its locks on them.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use super::{ServicePreview, Session};
use crate::{
    model::{Diagnostic, Row, ServiceName},
    portal::LockKey,
    rollout::Policy,
};

/// Services, each with some of its control planes.
pub type Places = BTreeMap<ServiceName, BTreeSet<Arc<str>>>;

/// Also the services whose rows have all gone, where the selectors take them.
pub fn selected(session: &Session, rows: &[Arc<Row>]) -> Places {
    let pairs: HashSet<_> = rows.iter().map(|row| (row.service(), &row.id.control_plane)).collect();
    let mut services = Places::new();
    for (service, plane) in pairs {
        services.entry(service.into()).or_default().insert(plane.clone());
    }
    let selectors = &session.selectors;
    for (service, rollout) in session.shared().rollouts.iter().filter(|_| session.policy == Policy::Forward) {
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

/// Those of the selected places where the run writes or watches.
pub fn with_work(services: &[ServicePreview]) -> Places {
    let mut places = Places::new();
    for ServicePreview { work, rollout, .. } in services.iter().filter(|service| service.has_work) {
        let written = work.assignment.candidates.iter().filter(|it| it.writable.is_some()).map(|it| &it.id);
        let others: Vec<_> = match &work.undoing {
            Some(undoing) => undoing.values.keys().collect(),
            None => rollout.members().filter(|(_, member)| member.is_watched()).map(|(id, _)| id).collect(),
        };
        let planes: BTreeSet<_> = written.chain(others).map(|id| id.control_plane.clone()).collect();
        places.insert(work.name.clone(), &planes & &work.assignment.control_planes);
    }
    places
}

/// Takes the locks that are free, and then reads the store again, since another run may have finished
/// meanwhile. Returns who holds each of the others.
pub async fn lock(
    session: &mut Session<'_>,
    wanted: &Places,
    who: &str,
) -> Result<HashMap<LockKey, String>, Diagnostic> {
    session.store_mut()?.check_writable().await?;
    let mut keys = Vec::new();
    for (service, planes) in wanted {
        keys.extend(planes.iter().map(|plane| LockKey::new(plane.clone(), service)));
    }
    let holder = format!("{} pid {} {who}", session.run, std::process::id());
    let mut holders: HashMap<_, _> = session.portal.lock(keys, &holder).await?.into_iter().collect();
    session.store_mut()?.reload().await?;

    if session.policy == Policy::Rollback {
        // A run that uses this store stops as soon as its values are blocked, so nothing waits for it.
        let at_work = session.shared().other_runs(&session.run, session.now());
        for holder in holders.values().cloned().collect::<BTreeSet<_>>() {
            let run = holder.split(' ').next().unwrap_or_default();
            if at_work.contains(run) || session.store_mut()?.knows_run(run).await? {
                holders.retain(|_, other| *other != holder);
            }
        }
    }
    Ok(holders)
}
