//! `reconcile status`.

use std::{collections::BTreeSet, sync::Arc};

use clap::Args;
use futures::future::join_all;

use crate::{
    cli::{app::App, apply_args::OnlyArgs, warnings},
    config::Selectors,
    health::Signals,
    model::{Diagnostic, Exit, InstanceName, Outcome, Row, State},
    plan::{Goal, Rules},
    report::{
        self,
        instance::{Inspection, InstanceDetail},
        json::{Document, HealthOf},
        run::Targets,
        services,
        status::Status,
    },
    rollout::{Policy, RolloutOptions},
    run::{self, Review, RunRequest, Scope, Session},
    scan::{Located, NotLocated, Search, Unmanaged, kinds_of},
};

const EXAMPLES: &str = "\
Examples:
  reconcile status                   Versions, health and rollouts by service
  reconcile status --attention       What is unhealthy or needs a person
  reconcile status --expand          A line for each instance
  reconcile status zone-a/acme/git   One instance, with its pods and fields
  reconcile status -o markdown       For a ticket";
const HEALTH_UNKNOWN: &str = "health is unknown";

/// Show each service's versions, health and rollout, or one instance in detail
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct StatusArgs {
    /// NAME, NAMESPACE/NAME or CONTROL_PLANE/NAMESPACE/NAME
    #[arg(value_name = "INSTANCE", conflicts_with = "instance")]
    name: Option<InstanceName>,
    /// Only the instances that are unhealthy or need a person
    #[arg(long, conflicts_with = "name")]
    attention: bool,
    /// Show which changes a run with this limit leaves for a person
    #[arg(long, value_name = "N")]
    max_changes: Option<usize>,
    /// Do not validate changes on the server, as with read-only credentials
    #[arg(long)]
    no_dry_run: bool,
    #[command(flatten)]
    selectors: Selectors,
    #[command(flatten)]
    only: OnlyArgs,
}

pub async fn run(app: &App, args: &StatusArgs) -> Result<Exit, Diagnostic> {
    let everything = Selectors::default();
    let selectors = if args.name.is_some() { &everything } else { &args.selectors };
    let session = Session::open(app.settings()?, selectors, Policy::Forward).await?;
    let about_rules =
        run::check_config_rules(&session).map_or_else(|mistake| vec![mistake], |checked| checked.warnings);
    warnings::about_session(app, &session).iter().chain(&about_rules).for_each(|warning| app.ui.warning(warning));
    match &args.name {
        Some(name) => one(app, args, session, name).await,
        None => all(app, args, session).await,
    }
}

impl StatusArgs {
    fn request(&self, app: &App) -> RunRequest {
        let (timeout, max_failures) = (app.timeout(None), app.defaults().max_failures.unwrap_or_default());
        RunRequest {
            rules: Rules { only: self.only.sources(), timeout, ..Rules::default() },
            options: RolloutOptions { timeout, max_failures, ..RolloutOptions::default() },
            max_changes: self.max_changes.or(app.defaults().max_changes),
            validates: !self.no_dry_run,
            ..RunRequest::default()
        }
    }
}

async fn all(app: &App, args: &StatusArgs, session: Session<'_>) -> Result<Exit, Diagnostic> {
    let (rows, selectors) = (session.selected(), &session.selectors.clone());
    let scanner = Arc::new(session.scanner(&[], Rules::default(), Goal::Portal, false));
    let kinds = kinds_of(&session.rows);
    // An object without a row has no service or organization, and one that is named has a row.
    let can_be_unmanaged =
        selectors.service.is_empty() && selectors.organization.is_empty() && selectors.exact_names().is_none();
    let unmanaged = can_be_unmanaged.then(Arc::<Unmanaged>::default);
    let other_kinds = async {
        let Some(unmanaged) = &unmanaged else { return };
        let with_rows: BTreeSet<_> = rows.iter().map(|row| &row.id.control_plane).collect();
        let is_selected = |name: &&Arc<str>| {
            with_rows.contains(name) || (selectors.is_by_control_plane() && selectors.allows_control_plane(name))
        };
        let planes = scanner.control_planes.names().filter(is_selected).filter(|name| scanner.hold_on(name).is_none());
        join_all(planes.map(|name| scanner.list_other_kinds(name, &kinds, &rows, unmanaged))).await;
    };
    let mut request = RunRequest { unmanaged: unmanaged.clone(), ..args.request(app) };
    request.rules.locates_pods = true;
    let ticker = |total| app.ui.ticker("comparing", total);
    let review = Review::new(session, Scope::of_rows(rows.clone()), request, &ticker);
    let (review, pods, ()) = tokio::join!(review, scanner.list_pods(&rows), other_kinds);
    let mut review = review?;
    let pod_failures = run::add_pods(&mut review, &scanner, pods).await;

    let found = unmanaged.map(|unmanaged| unmanaged.take()).unwrap_or_default();
    let mut strangers = Vec::new();
    for (id, being_deleted) in found.objects {
        let row = Row::unlisted(id);
        if selectors.matches(&row) && review.session.row(&row.id).is_none() {
            strangers.push(scanner.without_row(row.into(), being_deleted));
        }
    }

    let outcomes: Vec<_> = review.outcomes().chain(&strangers).collect();
    let mut exit = app.conclude(&review, &outcomes);
    show(app, args, &review, &outcomes, exit);
    for failure in pod_failures {
        app.ui.warning(&failure.about(HEALTH_UNKNOWN));
        exit = Exit::Trouble;
    }
    let gap = |diagnostic: &Diagnostic| diagnostic.clone().about("unmanaged objects may be missing");
    for diagnostic in found.failed.iter().filter(|gap| !outcomes.iter().any(|it| it.reason.as_ref() == Some(gap))) {
        app.ui.warning(&gap(diagnostic));
        exit = Exit::Trouble;
    }
    if let Some(diagnostic) = found.forbidden.first().filter(|_| !app.ui.is_quiet) {
        app.ui.warning(&gap(diagnostic));
    }
    Ok(exit)
}

fn show(app: &App, args: &StatusArgs, review: &Review, outcomes: &[&Outcome], exit: Exit) {
    let (targets, services) = (Targets::of(&review.session, !args.no_dry_run), services::summarize(review));
    let has_news = exit != Exit::Fine || services.iter().any(|service| service.unhealthy > 0 || service.halt.is_some());
    if app.ui.is_json {
        let kept: Vec<_> = outcomes.iter().copied().filter(|it| !args.attention || it.needs_attention()).collect();
        let mut document = Document::new(&targets, None, &kept, HealthOf::All);
        document.services = Some(&services);
        app.ui.json(&document);
    } else if has_news || !app.ui.is_quiet {
        let (attention, expand) = (args.attention, app.expand);
        app.ui.result(|page| Status { targets: &targets, services: &services, outcomes, attention, expand }.draw(page));
    }
}

async fn one(app: &App, args: &StatusArgs, session: Session<'_>, name: &InstanceName) -> Result<Exit, Diagnostic> {
    let (finder, selectors) =
        (session.scanner(&[], Rules::default(), Goal::Portal, false), args.selectors.with_stages(&app.config.stages));
    let located = match finder.locate(name, &selectors, &session.rows, Search::PortalFirst).await {
        Ok(located) => located,
        Err(NotLocated::BadName(diagnostic)) => return Err(diagnostic),
        Err(NotLocated::Unknown(diagnostic)) => {
            app.ui.error(&diagnostic);
            return Ok(Exit::Trouble);
        }
    };
    let mut request = args.request(app);
    request.rules.keeps_objects = true;
    request.validates &= located.is_in_portal;
    let scope = Scope::of_rows(vec![located.row.clone()]);
    let mut review = Review::new(session, scope, request, &|_| Arc::new(|| ())).await?;
    let id = &located.row.id;
    let signals = run::add_signals(&mut review, id).await;
    let (outcome, inspection) = inspect(&review, &located, signals.as_ref().unwrap_or(&Signals::default()));

    let mut services = services::summarize(&review);
    services.retain(|service| located.is_in_portal && service.name == located.row.service());
    let member = review.services().iter().find_map(|service| service.rollout.member(id));
    let targets = Targets::of(&review.session, !args.no_dry_run);
    app.ui.result(|page| {
        report::run::targets(page, &targets);
        report::instance::status(page, &outcome, inspection.as_ref(), services.first(), member);
    });
    if app.ui.is_json {
        app.ui.json(&Document::of_one(&targets, &outcome, InstanceDetail::new(inspection.as_ref(), member)));
    }
    let exit = app.conclude(&review, &[&outcome]);
    let Err(failure) = signals else { return Ok(exit) };
    app.ui.warning(&failure.about(HEALTH_UNKNOWN));
    Ok(Exit::Trouble)
}

fn inspect(
    review: &Review,
    Located { row, is_in_portal }: &Located,
    signals: &Signals,
) -> (Outcome, Option<Inspection>) {
    let (plan, outcome) = review.plans().zip(review.outcomes()).next().expect("it has scanned one row");
    let (planner, mut outcome) = (&review.scanner.planner, outcome.clone());
    let Some(detail) = &plan.detail else { return (outcome, None) };
    if !is_in_portal && !matches!(outcome.state, State::Stuck | State::Failed) {
        let Outcome { health, health_cause, version, .. } = outcome;
        outcome = Outcome { health, health_cause, version, ..Outcome::new(row.clone(), State::Unmanaged, None) };
    }
    let desired = detail.desired.as_deref().filter(|_| *is_in_portal).unwrap_or_default();
    let secrets = planner.secrets(&detail.instance, &outcome.change);
    let inspection = Inspection::new(planner.profile(row), &detail.instance.live, desired, &outcome, signals, &secrets);
    (outcome, Some(inspection))
}
