//! `reconcile check`.

use std::{collections::BTreeSet, sync::Arc};

use clap::Args;
use futures::future::join_all;

use crate::{
    cli::{
        app::App,
        doubts, permissions,
        session::{self, Session},
        ui::Ui,
    },
    cluster::Error,
    config::Selectors,
    model::{Exit, Problem, Row, State, text},
    plan::{Goal, Rules},
    report::check::{self, Step},
    scan::{Surveyor, batches},
};

/// Test the set-up, from the config file to permissions
///
/// Each failure says how to fix it. Exits 0 if a run would work, and writes nothing to the portal or
/// to a control plane.
#[derive(Args)]
#[command(after_help = "Examples:\n  reconcile check\n  reconcile check --control-plane zone-a")]
pub struct CheckArgs {
    #[command(flatten)]
    selectors: Selectors,
}

pub fn report_config_failure(ui: &Ui, problem: Problem) {
    report(ui, &[Step::failed("config", problem)]);
}

fn report(ui: &Ui, steps: &[Step]) {
    if ui.is_json {
        ui.json(&check::to_json(steps));
    } else if !ui.is_quiet || steps.iter().any(Step::has_failed) {
        ui.result(|page| check::draw(page, steps));
    }
}

pub async fn run(app: &App, args: &CheckArgs) -> Exit {
    let config =
        app.config.path.as_ref().map_or("none, so everything is as built in".into(), |path| path.display().to_string());
    let mut steps = vec![Step::ok("config", config)];
    steps.push(match app.state().and_then(|state| state.probe().map(|()| state)) {
        Ok(state) => Step::ok("journal", state.0.display().to_string()),
        Err(problem) => Step::failed("journal", problem),
    });
    match Session::open(app, &args.selectors).await {
        Ok(session) => {
            steps.extend(session.verify_holds(app).err().map(|problem| Step::failed("config", problem)));
            let could_start = !steps.iter().any(Step::has_failed);
            steps.extend(check_session(app, &session, &args.selectors).await);
            report(&app.ui, &steps);
            match steps.iter().any(Step::has_failed) {
                true if could_start => Exit::Trouble,
                true => Exit::NotStarted,
                false => Exit::Fine,
            }
        }
        Err(problem) => {
            steps.push(Step::failed("portal", problem));
            report(&app.ui, &steps);
            Exit::NotStarted
        }
    }
}

async fn check_session(app: &App, session: &Session, selectors: &Selectors) -> Vec<Step> {
    let rows = session.selected(selectors);
    let rules = || Rules { only: Vec::new(), allow_downgrade: true, retry_failed: false, timeout: app.timeout(None) };
    let surveyor = session.surveyor(app, rules(), Goal::Portal, false);
    let mut planes: BTreeSet<_> =
        rows.iter().map(|row| &row.id.control_plane).filter(|name| !name.is_empty()).collect();
    let (instances, on) = (text::count(rows.len(), "instance"), text::count(planes.len(), "control plane"));
    let mut steps = vec![Step::ok("portal", format!("{}: {instances} on {on}", session.label))];
    steps.extend(session.portal.probe_locks().err().map(|problem| Step::failed("lock", problem)));
    steps.extend(doubts::about_portal(app, session).into_iter().map(|problem| Step::warning("portal", problem)));
    steps.extend(doubts::about_profile_names(app, session).into_iter().map(|problem| Step::warning("config", problem)));

    let names = session.control_planes.names();
    planes.extend(names.filter(|name| {
        !selectors.control_plane.is_empty() && selectors.is_by_control_plane() && selectors.allows_control_plane(name)
    }));
    let on_plane = |name: &Arc<str>| rows.iter().filter(|row| row.id.control_plane == *name).cloned().collect();
    let checked = planes.into_iter().map(|name| check_control_plane(app, &surveyor, name, on_plane(name)));
    steps.extend(join_all(checked).await.into_iter().flatten());

    // Templates and values can only be judged against the live object, and by its server.
    let may_patch = !steps.iter().any(Step::has_failed);
    let findings = session::survey(app, &session.surveyor(app, rules(), Goal::Portal, may_patch), &rows, None).await;
    let problems = findings.iter().filter_map(|finding| {
        let outcome = &finding.outcome;
        let problem = match outcome.state {
            State::Refused => outcome.reason.clone(),
            State::Unknown if may_patch => outcome.reason.clone(),
            State::Held => None,
            _ => surveyor.planner.row_problem(&outcome.row),
        };
        Some((problem?, &outcome.row.id))
    });
    steps.extend(check::grouped("rows", problems));
    steps
}

async fn check_control_plane(app: &App, surveyor: &Surveyor, name: &str, rows: Vec<Arc<Row>>) -> Vec<Step> {
    if let Some(hold) = surveyor.hold_on(name) {
        return vec![Step::warning(name, Problem::new(format!("not contacted: {hold}")))];
    }
    let reached = async {
        let cluster = surveyor.connect(name).await?;
        Ok::<_, Error>((cluster.version().await?, cluster))
    };
    let (version, cluster) = match reached.await {
        Ok(reached) => reached,
        Err(error) => return vec![Step::failed(name, error.problem())],
    };
    let mut steps = vec![Step::ok(name, format!("{}, Kubernetes {version}", cluster.server))];
    for rows in batches(rows.iter().filter(|row| row.id.defect().is_none())).into_values() {
        let checked =
            async { permissions::check_kind(app, surveyor, &cluster.api(&rows[0].id.kind).await?, &rows).await };
        steps.extend(checked.await.unwrap_or_else(|error| vec![Step::failed(name, error.problem())]));
    }
    steps
}
