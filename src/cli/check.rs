//! `reconcile check`.

use std::{collections::BTreeSet, sync::Arc};

use clap::Args;
use futures::{StreamExt, TryStreamExt, future::join_all, stream};

use super::{
    app::App,
    doubts,
    session::{self, Session},
    ui::Ui,
};
use crate::{
    cluster::{Api, Cluster, Error},
    config::Selectors,
    model::{Exit, Problem, Row, State, text},
    plan::{Goal, Rules},
    report::check::{self, Step, Verdict},
    survey::{Surveyor, batches},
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
    let planes: BTreeSet<_> = rows.iter().map(|row| &row.id.control_plane).filter(|name| !name.is_empty()).collect();
    let (instances, on) = (text::count(rows.len(), "instance"), text::count(planes.len(), "control plane"));
    let mut steps = vec![Step::ok("portal", format!("{}: {instances} on {on}", session.label))];
    steps.extend(session.portal.probe_locks().err().map(|problem| Step::failed("lock", problem)));
    steps.extend(doubts::about_portal(app, session).into_iter().map(|problem| Step::warning("portal", problem)));
    steps.extend(doubts::about_profile_names(app, session).into_iter().map(|problem| Step::warning("config", problem)));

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
        let checked = async { check_kind(app, surveyor, &cluster, &cluster.api(&rows[0].id.kind).await?, &rows).await };
        steps.extend(checked.await.unwrap_or_else(|error| vec![Step::failed(name, error.problem())]));
    }
    steps
}

async fn check_kind(
    app: &App,
    surveyor: &Surveyor,
    cluster: &Cluster,
    api: &Api,
    rows: &[Arc<Row>],
) -> Result<Vec<Step>, Error> {
    let namespaces: BTreeSet<_> = rows.iter().map(|row| &*row.id.namespace).collect();
    let (own, resource) = ((api.kind().group(), api.plural()), api.resource_name());
    let mut needs = vec![
        ("get", own, Verdict::Failed, "no instance can be read"),
        ("patch", own, Verdict::Failed, "only --diff --no-dry-run works"),
        (
            "list",
            own,
            Verdict::Warning,
            "each instance takes its own request, which is slower, and status cannot show unmanaged objects",
        ),
        ("watch", own, Verdict::Warning, "a rollout polls for health, which takes more requests"),
        ("delete", own, Verdict::Warning, "force-delete works only on an instance that is already being deleted"),
    ];
    if surveyor.planner.profile(&rows[0]).platform().reads_secrets() {
        needs.push(("get", ("", "secrets"), Verdict::Warning, "an instance with parameters from a Secret is unknown"));
    }
    if app.defaults().events {
        needs.push(("create", ("", "events"), Verdict::Warning, "no Events are recorded"));
    }
    let check = async |(verb, (group, plural), verdict, cost): (&'static str, (&str, &str), Verdict, &str)| {
        if cluster.may(verb, group, plural, "").await? {
            return Ok(None);
        }
        // Lists and watches span all namespaces; the rest may be granted one namespace at a time.
        let narrower = namespaces.iter().filter(|_| api.is_namespaced() && !["list", "watch"].contains(&verb));
        let ask = async |namespace: &&str| cluster.may(verb, group, plural, namespace).await;
        let allowed: Vec<_> =
            stream::iter(narrower).map(ask).buffered(cluster.limits.concurrency).try_collect().await?;
        if !allowed.is_empty() && !allowed.contains(&false) {
            return Ok(None);
        }
        let denied =
            namespaces.iter().zip(&allowed).filter(|(_, is_allowed)| !**is_allowed).map(|(namespace, _)| namespace);
        let place = if allowed.contains(&true) { format!(" in {}", text::some_of(denied, 3)) } else { String::new() };
        let problem = Problem::new(format!("may not {verb} {plural}{place}, so {cost}"))
            .hint(format!("add to the role: {{apiGroups: [\"{group}\"], resources: [{plural}], verbs: [{verb}]}}"));
        Ok::<_, Error>(Some(Step { verdict, subject: cluster.name.to_string(), message: problem }))
    };
    let lacking: Vec<_> =
        futures::future::try_join_all(needs.into_iter().map(check)).await?.into_iter().flatten().collect();
    let is_usable = !lacking.iter().any(Step::has_failed);
    let served =
        is_usable.then(|| Step::ok(&cluster.name, format!("{resource}: {}", text::count(rows.len(), "instance"))));
    let misspelt =
        doubts::about_profile_paths(app, api).await.into_iter().map(|problem| Step::warning(&cluster.name, problem));
    Ok(served.into_iter().chain(lacking).chain(misspelt).collect())
}
