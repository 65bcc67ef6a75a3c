//! The portal and its control planes, opened for one command.

use std::sync::Arc;

use super::app::App;
use crate::{
    cluster::ControlPlanes,
    config::Selectors,
    model::{Diagnostic, Exit, InstanceId, Outcome, Row, Source},
    plan::{Allowances, Goal, InstancePlan, Planner, Rules},
    portal::{Portal, Snapshot},
    report::{metrics::StateCounts, run::Targets},
    scan::{Scanner, Unmanaged},
};

pub struct Session {
    pub portal: Portal,
    pub rows: Vec<Arc<Row>>,
    pub control_planes: Arc<ControlPlanes>,
    /// The database's URL, without its password.
    pub label: String,
}

impl Session {
    /// Fails if a selector or a configured control plane matches nothing.
    pub async fn open(app: &App, selectors: &Selectors) -> Result<Self, Diagnostic> {
        let (address, file) = (app.address()?, &app.config.file);
        let auth = app.auth();
        let names = selectors.exact_names().filter(|_| file.holds.is_empty());
        let (mut portal, mut snapshot) =
            Portal::open(&address, &file.queries, names.as_deref(), app.limits.timeout).await?;
        let mut verified = verify(app, selectors, &snapshot);
        if verified.is_err() && names.is_some() {
            // The verdict, and the nearest name, may rest on rows that were left out.
            snapshot = portal.read_again(None).await?;
            verified = verify(app, selectors, &snapshot);
        }
        verified?;
        let control_planes = ControlPlanes::new(snapshot.control_planes, auth).into();
        Ok(Self { portal, rows: snapshot.rows, control_planes, label: address.to_string() })
    }

    /// Fails on a hold that matches nothing. With a typo in it, a customer would go unprotected.
    pub fn verify_holds(&self, app: &App) -> Result<(), Diagnostic> {
        let planes: Vec<_> = self.control_planes.names().map(|name| &**name).collect();
        app.config.file.holds.iter().zip(1..).try_for_each(|(hold, number)| {
            let verified = hold.selectors.verify(self.rows.iter().map(Arc::as_ref), &planes, "");
            verified.map_err(|diagnostic| diagnostic.about(format_args!("hold {number} in the config file")))
        })
    }

    pub fn row(&self, id: &InstanceId) -> Option<&Arc<Row>> {
        Row::find(&self.rows, id)
    }

    pub fn selected(&self, selectors: &Selectors) -> Vec<Arc<Row>> {
        self.rows.iter().filter(|row| selectors.matches(row)).cloned().collect()
    }

    pub fn scanner(&self, app: &App, rules: Rules, goal: Goal, validates: bool) -> Arc<Scanner> {
        let config = &app.config;
        let (profiles, templates) = (config.profiles.clone(), config.templates.clone());
        let planner = Planner { profiles, templates, holds: config.file.holds.clone(), rules, goal };
        Arc::new(Scanner { planner, control_planes: self.control_planes.clone(), validates })
    }

    /// A scanner for a command that applies nothing.
    pub fn read_only_scanner(&self, app: &App, only: Vec<Source>, validates: bool) -> Arc<Scanner> {
        let rules = Rules { only, allow: Allowances::default(), retry_failed: false, timeout: app.timeout(None) };
        self.scanner(app, rules, Goal::Portal, validates)
    }

    pub fn targets(&self, is_validated: bool) -> Targets {
        let servers = self.control_planes.in_use().map(|cluster| (cluster.name.to_string(), cluster.server.clone()));
        Targets { portal: self.label.clone(), servers: servers.collect(), is_validated }
    }
}

pub async fn scan(
    app: &App,
    scanner: &Arc<Scanner>,
    rows: &[Arc<Row>],
    unmanaged: Option<Arc<Unmanaged>>,
) -> Vec<InstancePlan> {
    let bar = app.ui.progress("comparing", rows.len());
    scanner.scan(rows, unmanaged, Arc::new(move || bar.inc(1))).await
}

/// The highest code among the instances. Also notes them for the metrics file.
pub fn conclude(app: &App, outcomes: &[&Outcome]) -> Exit {
    if app.keeps_metrics {
        app.state_counts.replace(StateCounts::of(outcomes));
    }
    outcomes.iter().map(|outcome| outcome.state.exit()).max().unwrap_or(Exit::Fine)
}

fn verify(app: &App, selectors: &Selectors, snapshot: &Snapshot) -> Result<(), Diagnostic> {
    let rows = || snapshot.rows.iter().map(Arc::as_ref);
    let planes: Vec<_> = snapshot.control_planes.iter().map(|plane| &*plane.name).collect();
    let file = &app.config.file;
    // With a typo there, the run would go to the server that the portal names.
    let configured = Selectors { control_plane: file.control_planes.keys().cloned().collect(), ..Selectors::default() };
    configured
        .verify(rows(), &planes, "")
        .map_err(|diagnostic| diagnostic.about("control_planes in the config file"))?;
    selectors.verify(rows(), &planes, "--")?;
    selectors.check_unambiguous(rows())
}
