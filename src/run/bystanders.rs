//! The instances outside the selectors that decide when a run may write.

use std::{collections::HashMap, sync::Arc};

use super::{Session, places::Places, scanned::Scanned};
use crate::{
    model::{Change, Row},
    rollout::RolloutOptions,
    scan::{Scanner, Tick},
};

/// The rows of earlier stages, and those of the members that the run would watch.
pub fn find(session: &Session, scanned: &Scanned, places: &Places, options: &RolloutOptions) -> Vec<Arc<Row>> {
    let mut last_stages: HashMap<&str, usize> = HashMap::new();
    for row in scanned.spec_changes().map(|plan| &plan.outcome.row) {
        let last = last_stages.entry(row.service()).or_default();
        *last = session.stage_of(row).max(*last);
    }
    let mut rows = Vec::new();
    if last_stages.values().any(|last| *last > 0) && !options.no_wait && !options.ignores_timing {
        let is_earlier =
            |row: &&Arc<Row>| last_stages.get(row.service()).is_some_and(|last| session.stage_of(row) < *last);
        rows.extend(session.rows.iter().filter(is_earlier).cloned());
    }
    for (service, planes) in places {
        let members = session.shared().rollouts.get(service).into_iter().flat_map(|rollout| rollout.members());
        let is_writing = last_stages.contains_key(&**service);
        for (id, member) in members {
            if member.is_watched() && (is_writing || planes.contains(&id.control_plane)) {
                rows.push(session.row(id).cloned().unwrap_or_else(|| Row::stand_in(id.clone(), service).into()));
            }
        }
    }
    rows
}

/// Adds those of the rows that have not been scanned yet.
pub async fn scan(
    session: &Session<'_>,
    scanner: &mut Arc<Scanner>,
    scanned: &mut Scanned,
    mut rows: Vec<Arc<Row>>,
    progress: &dyn Fn(usize) -> Tick,
) {
    rows.retain(|row| scanned.plan(&row.id).is_none() && scanned.bystanders.insert(row.id.clone()));
    if rows.is_empty() {
        return;
    }
    let Scanner { planner, holds, .. } = Arc::get_mut(scanner).expect("the first scan is over");
    planner.known.holds.extend(holds.on_each(&rows));

    let mut plans = scanner.scan(&rows, None, progress(rows.len())).await;
    for plan in &mut plans {
        let has_row = session.row(plan.id()).is_some();
        let Some(detail) = &mut plan.detail else { continue };
        detail.is_writable = false;
        if !has_row {
            (detail.desired, plan.outcome.change) = (None, Change::default());
        }
    }
    scanned.add(plans);
}
