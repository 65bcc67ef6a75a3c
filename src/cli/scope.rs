//! Which instances a run is about, and what they should be made to match.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use super::session::Session;
use crate::{
    config::Selectors,
    model::{Diagnostic, InstanceId, Outcome, Row, Source, State},
    plan::{Goal, InstancePlan, Undo, saved::SavedPlan},
    store::Run,
};

pub struct Scope {
    pub rows: Vec<Arc<Row>>,
    pub goal: Goal,
    /// Instances that a past run or a saved plan names, and the portal no longer does.
    pub gone: Vec<InstancePlan>,
}

impl Scope {
    pub fn of_portal(session: &Session, selectors: &Selectors) -> Self {
        Self { rows: session.selected(selectors), goal: Goal::Portal, gone: Vec::new() }
    }

    /// Every instance of the plan's services, since a canary that is not in the plan may have failed.
    pub fn of_plan(session: &Session, selectors: &Selectors, saved: &SavedPlan) -> Self {
        let ids = || saved.instances.iter().map(|entry| &entry.instance);
        let planned: Vec<_> = ids().filter_map(|id| session.row(id)).collect();
        let planes: BTreeSet<_> =
            planned.iter().map(|row| &row.id.control_plane).chain(&saved.control_planes).collect();
        let services: BTreeSet<_> = planned.iter().map(|row| row.service()).collect();
        let mut rows = session.selected(selectors);
        rows.retain(|row| services.contains(row.service()) && planes.contains(&row.id.control_plane));
        Self { rows, goal: Goal::Portal, gone: gone(session, selectors, ids()) }
    }

    pub fn of_rollback(session: &Session, selectors: &Selectors, run: &Run, only: &[Source]) -> Self {
        let undos = run.possibly_written().filter_map(|written| {
            let undo = Undo::new(written.uid.clone(), written.change.clone()).limited_to(only);
            Some((session.row(&written.instance)?.id.clone(), undo)).filter(|(_, undo)| !undo.change.is_empty())
        });
        let undos: HashMap<_, _> = undos.collect();
        let mut rows = session.selected(selectors);
        rows.retain(|row| undos.contains_key(&row.id));
        let gone = gone(session, selectors, run.possibly_written().map(|written| &written.instance));
        Self { rows, goal: Goal::Undo(undos), gone }
    }
}

fn gone<'a>(session: &Session, selectors: &Selectors, ids: impl Iterator<Item = &'a InstanceId>) -> Vec<InstancePlan> {
    let unlisted = ids.filter(|id| session.row(id).is_none()).map(|id| Row::unlisted(id.clone()));
    let why = Diagnostic::new("its row has left the portal, so it is no longer managed");
    unlisted
        .filter(|row| selectors.matches(row))
        .map(|row| Outcome::new(row.into(), State::Stale, why.clone()).into())
        .collect()
}
