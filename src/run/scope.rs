//! Which instances a run is about, and what they should be made to match.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use super::Session;
use crate::{
    model::{Diagnostic, InstanceId, Outcome, Row, Source, State},
    plan::{Goal, InstancePlan, Undo, saved::SavedPlan},
    store::{Entry, Run},
};

pub struct Scope {
    pub(super) rows: Vec<Arc<Row>>,
    /// Rows that are read for what they say about a rollout, and are neither written nor reported.
    pub(super) bystanders: Vec<Arc<Row>>,
    pub(super) goal: Goal,
    /// Instances that a saved plan names, and the portal no longer does.
    pub(super) gone: Vec<InstancePlan>,
    /// What a rollback undoes on each instance, oldest first.
    pub(super) undone: HashMap<InstanceId, Vec<Entry>>,
}

impl Scope {
    pub fn of_rows(rows: Vec<Arc<Row>>) -> Self {
        Self { rows, bystanders: Vec::new(), goal: Goal::Portal, gone: Vec::new(), undone: HashMap::new() }
    }

    /// `runs` are the oldest first.
    pub fn of_rollback(session: &Session, runs: &[Run], only: &[Source]) -> Self {
        let mut written: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for entry in runs.iter().flat_map(Run::possibly_written) {
            written.entry(&entry.instance).or_default().push(entry.clone());
        }
        let (mut rows, mut undos, mut undone) = (Vec::new(), HashMap::new(), HashMap::new());
        for entries in written.into_values() {
            let row = row_for_undoing(session, &entries[entries.len() - 1]);
            let each = entries.iter().map(|entry| Undo::new(entry.uid.clone(), entry.change.clone()));
            let undo = each.reduce(Undo::followed_by).expect("it has an entry").limited_to(only);
            if session.selectors.matches(&row) && !undo.change.is_empty() {
                undos.insert(row.id.clone(), undo);
                undone.insert(row.id.clone(), entries);
                rows.push(Arc::new(row));
            }
        }
        Self { goal: Goal::Undo(undos), undone, ..Self::of_rows(rows) }
    }

    /// Keeps to the instances of a saved plan. The others of their services stand by, since one of
    /// them may carry the annotation of a canary that has failed.
    pub fn limit_to(&mut self, saved: &SavedPlan, session: &Session) {
        let planned: BTreeSet<_> = saved.instances.iter().map(|entry| &entry.instance).collect();
        let others: Vec<_> = self.rows.extract_if(.., |row| !planned.contains(&row.id)).collect();
        if matches!(self.goal, Goal::Undo(_)) {
            return;
        }
        let services: BTreeSet<_> = self.rows.iter().map(|row| row.service()).collect();
        let stands_by =
            |row: &Arc<Row>| services.contains(row.service()) && saved.control_planes.contains(&row.id.control_plane);
        self.bystanders = others.into_iter().filter(stands_by).collect();

        let why = Diagnostic::new("its row has left the portal, so it is no longer managed");
        for id in planned.into_iter().filter(|id| session.row(id).is_none()) {
            let row = Row::unlisted(id.clone());
            if session.selectors.matches(&row) {
                self.gone.push(Outcome::new(row.into(), State::Stale, why.clone()).into());
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty() && self.gone.is_empty()
    }
}

/// The journal stands in for a row that has gone or cannot be read.
pub(super) fn row_for_undoing(session: &Session, entry: &Entry) -> Row {
    match session.row(&entry.instance) {
        Some(row) => Row { defect: None, ..Row::clone(row) },
        None => entry.subject().row(),
    }
}

/// Without the rows, every column is empty, and `--where tier!=gold` would select the gold tier too.
pub fn check_selectors_for_undoing(session: &Session) -> Result<(), Diagnostic> {
    match session.rows_failure.is_some()
        && !(session.selectors.conditions.is_empty() && session.selectors.stage.is_empty())
    {
        true => Err(Diagnostic::new("--where and --stage need the portal's rows, which cannot be read")
            .hint("select by service, control plane, organization, kind, namespace or instance")),
        false => Ok(()),
    }
}
