//! `reconcile check`.

use std::{collections::BTreeSet, sync::Arc};

use clap::Args;
use futures::future::join_all;

use crate::{
    cli::{app::App, permissions, ui::Ui, warnings},
    cluster::Error,
    config::Selectors,
    model::{Diagnostic, Exit, Row, State, text},
    plan::{Allowances, Goal, Rules},
    report::check::{self, Check},
    rollout::Policy,
    run::{self, Session},
    scan::{Scanner, batches},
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

pub fn report_config_failure(ui: &Ui, diagnostic: Diagnostic) {
    report(ui, &[Check::failed("config", diagnostic)]);
}

fn report(ui: &Ui, checks: &[Check]) {
    if ui.is_json {
        ui.json(&check::ChecksDocument::new(checks));
    } else if !ui.is_quiet || checks.iter().any(Check::has_failed) {
        ui.result(|page| check::draw(page, checks));
    }
}

pub async fn run(app: &App, args: &CheckArgs) -> Exit {
    let config =
        app.config.path.as_ref().map_or("none, so everything is as built in".into(), |path| path.display().to_string());
    let mut checks = vec![Check::ok("config", config)];
    checks.push(check_store(app).await);
    checks.push(match app.webhook() {
        None => Check::ok("notify", "no URL is set, so nobody is told of halts".into()),
        Some(Ok(_)) => Check::ok("notify", "a URL is set; check sends nothing to it".into()),
        Some(Err(mistake)) => Check::failed("notify", mistake),
    });
    match async { Session::open(app.settings()?, &args.selectors, Policy::Forward).await }.await {
        Ok(session) => {
            match run::check_config_rules(&session) {
                Ok(rules) => checks.extend(rules.warnings.into_iter().map(|warning| Check::warning("config", warning))),
                Err(mistake) => checks.push(Check::failed("config", mistake)),
            }
            let could_start = !checks.iter().any(Check::has_failed);
            checks.extend(check_session(app, &session).await);
            report(&app.ui, &checks);
            match checks.iter().any(Check::has_failed) {
                true if could_start => Exit::Trouble,
                true => Exit::NotStarted,
                false => Exit::Fine,
            }
        }
        Err(diagnostic) => {
            checks.push(Check::failed("portal", diagnostic));
            report(&app.ui, &checks);
            Exit::NotStarted
        }
    }
}

async fn check_store(app: &App) -> Check {
    let checked = async {
        let mut store = app.store().await?;
        store.check_writable().await.map(|()| store.location().to_string())
    };
    checked.await.map_or_else(|failure| Check::failed("store", failure), |location| Check::ok("store", location))
}

async fn check_session(app: &App, session: &Session<'_>) -> Vec<Check> {
    let (rows, selectors) = (session.selected(), &session.selectors);
    let allow = Allowances { downgrade: true, destructive: true };
    let rules = || Rules { allow, timeout: app.timeout(None), ..Rules::default() };
    let scanner = session.scanner(&rows, rules(), Goal::Portal, false);
    let mut planes: BTreeSet<_> =
        rows.iter().map(|row| &row.id.control_plane).filter(|name| !name.is_empty()).collect();
    let (instances, on) = (text::count(rows.len(), "instance"), text::count(planes.len(), "control plane"));
    let mut checks = vec![Check::ok("portal", format!("{}: {instances} on {on}", session.label))];
    checks.extend(session.portal.probe_locks().err().map(|diagnostic| Check::failed("lock", diagnostic)));
    checks.extend(
        warnings::about_portal(app, session).into_iter().map(|diagnostic| Check::warning("portal", diagnostic)),
    );
    checks.extend(
        warnings::about_profile_names(app, session).into_iter().map(|diagnostic| Check::warning("config", diagnostic)),
    );

    let names = session.control_planes.names();
    planes.extend(names.filter(|name| {
        !selectors.control_plane.is_empty() && selectors.is_by_control_plane() && selectors.allows_control_plane(name)
    }));
    let on_plane = |name: &Arc<str>| rows.iter().filter(|row| row.id.control_plane == *name).cloned().collect();
    let checked = planes.into_iter().map(|name| check_control_plane(app, &scanner, name, on_plane(name)));
    checks.extend(join_all(checked).await.into_iter().flatten());

    let about_health = run::health_warnings(&scanner, &rows).await;
    checks.extend(about_health.into_iter().map(|warning| Check::warning("health", warning)));

    // Templates and values can only be judged against the live object, and by its server.
    let may_patch = !checks.iter().any(Check::has_failed);
    let comparer = Arc::new(session.scanner(&rows, rules(), Goal::Portal, may_patch));
    let plans = comparer.scan(&rows, None, app.ui.ticker("comparing", rows.len())).await;
    let diagnostics = plans.iter().filter_map(|plan| {
        let outcome = &plan.outcome;
        let diagnostic = match outcome.state {
            State::Refused => outcome.reason.clone(),
            State::Unknown if may_patch => outcome.reason.clone(),
            State::Held => None,
            _ => scanner.planner.desired_by_row(&outcome.row).err(),
        };
        Some((diagnostic?, &outcome.row.id))
    });
    checks.extend(check::grouped("rows", diagnostics));
    checks
}

async fn check_control_plane(app: &App, scanner: &Scanner, name: &str, rows: Vec<Arc<Row>>) -> Vec<Check> {
    if let Some(hold) = scanner.hold_on(name) {
        return vec![Check::warning(name, Diagnostic::new(format!("not contacted: {hold}")))];
    }
    let reached = async {
        let cluster = scanner.connect(name).await?;
        Ok::<_, Error>((cluster.version().await?, cluster))
    };
    let (version, cluster) = match reached.await {
        Ok(reached) => reached,
        Err(error) => return vec![Check::failed(name, error.diagnostic())],
    };
    let mut checks = vec![Check::ok(name, format!("{}, Kubernetes {version}", cluster.server))];
    for rows in batches(rows.iter().filter(|row| row.id.defect().is_none())).into_values() {
        let checked =
            async { permissions::check_kind(app, scanner, &cluster.api(&rows[0].id.kind).await?, &rows).await };
        checks.extend(checked.await.unwrap_or_else(|error| vec![Check::failed(name, error.diagnostic())]));
    }
    checks
}
