//! `reconcile status`.

use std::{collections::BTreeSet, sync::Arc};

use clap::Args;
use futures::future::join_all;
use jiff::Timestamp;
use serde_json::json;

use crate::{
    cli::{
        app::App,
        apply_args::OnlyArgs,
        session::{self, Session},
        warnings,
    },
    config::Selectors,
    model::{Diagnostic, Exit, InstanceName, Outcome, Row, State},
    plan::{InstancePlan, LiveInstance, Moment},
    report::{
        self,
        instance::Inspection,
        json::{Document, HealthOf, merged},
    },
    rollout::fleet,
    scan::{Located, NotLocated, Scanner, Search, Unmanaged, kinds_of},
};

const EXAMPLES: &str = "\
Examples:
  reconcile status --service codey
  reconcile status zone-a/acme/git";

/// Show the state and health of every instance, or one instance in detail
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct StatusArgs {
    /// NAME, NAMESPACE/NAME or CONTROL_PLANE/NAMESPACE/NAME
    #[arg(value_name = "INSTANCE", conflicts_with = "instance")]
    name: Option<InstanceName>,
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
    let session = Session::open(app, if args.name.is_some() { &everything } else { &args.selectors }).await?;
    let warnings = warnings::about_portal(app, &session).into_iter().chain(session.verify_holds(app).err());
    warnings.for_each(|warning| app.ui.warning(&warning));
    let scanner = session.read_only_scanner(app, args.only.sources(), !args.no_dry_run);
    match &args.name {
        Some(name) => one(app, &session, &scanner, name, &args.selectors).await,
        None => Ok(all(app, &session, &scanner, &args.selectors).await),
    }
}

async fn all(app: &App, session: &Session, scanner: &Arc<Scanner>, selectors: &Selectors) -> Exit {
    let rows = session.selected(selectors);
    // An object without a row has no service or organization, and one that is named has a row.
    let can_be_unmanaged =
        selectors.service.is_empty() && selectors.organization.is_empty() && selectors.exact_names().is_none();
    let unmanaged = can_be_unmanaged.then(Arc::<Unmanaged>::default);
    let other_kinds = async {
        let Some(unmanaged) = &unmanaged else { return };
        let kinds = kinds_of(&session.rows);
        let with_rows: BTreeSet<_> = rows.iter().map(|row| &row.id.control_plane).collect();
        let is_selected = |name: &&Arc<str>| {
            with_rows.contains(name) || (selectors.is_by_control_plane() && selectors.allows_control_plane(name))
        };
        let planes = session.control_planes.names().filter(is_selected).filter(|name| scanner.hold_on(name).is_none());
        join_all(planes.map(|name| scanner.list_other_kinds(name, &kinds, &rows, unmanaged))).await;
    };
    let (mut plans, ()) = tokio::join!(session::scan(app, scanner, &rows, unmanaged.clone()), other_kinds);
    note_halts(scanner, &mut plans);

    let found = unmanaged.map(|unmanaged| unmanaged.take()).unwrap_or_default();
    let strangers =
        found.ids.into_iter().map(Row::unlisted).filter(|row| selectors.matches(row) && session.row(&row.id).is_none());
    plans.extend(strangers.map(|row| InstancePlan::from(Outcome::new(row.into(), State::Unmanaged, None))));

    let outcomes: Vec<_> = plans.iter().map(|plan| &plan.outcome).collect();
    let (targets, mut exit) = (session.targets(scanner.validates), session::conclude(app, &outcomes));
    if app.ui.is_json {
        app.ui.json(&Document::new(&targets, None, &outcomes, HealthOf::All));
    } else if !app.ui.is_quiet || exit != Exit::Fine {
        app.ui.result(|page| {
            report::run::targets(page, &targets);
            report::run::status(page, &outcomes, app.expand);
        });
    }
    let gap = |diagnostic: &Diagnostic| diagnostic.clone().about("unmanaged objects may be missing");
    for diagnostic in found.failed.iter().filter(|gap| !outcomes.iter().any(|it| it.reason.as_ref() == Some(gap))) {
        app.ui.warning(&gap(diagnostic));
        exit = Exit::Trouble;
    }
    if let Some(diagnostic) = found.forbidden.first().filter(|_| !app.ui.is_quiet) {
        app.ui.warning(&gap(diagnostic));
    }
    exit
}

async fn one(
    app: &App,
    session: &Session,
    scanner: &Scanner,
    name: &InstanceName,
    selectors: &Selectors,
) -> Result<Exit, Diagnostic> {
    let located = match scanner.locate(name, selectors, &session.rows, Search::PortalFirst).await {
        Ok(located) => located,
        Err(NotLocated::BadName(diagnostic)) => return Err(diagnostic),
        Err(NotLocated::Unknown(diagnostic)) => {
            app.ui.error(&diagnostic);
            return Ok(Exit::Trouble);
        }
    };
    let (outcome, inspection) = inspect(scanner, &located).await;
    let targets = session.targets(scanner.validates);
    app.ui.result(|page| {
        report::run::targets(page, &targets);
        report::instance::status(page, &outcome, inspection.as_ref());
    });
    if app.ui.is_json {
        let mut document = json!(Document::new(&targets, None, &[&outcome], HealthOf::All));
        let instance = &mut document["instances"][0];
        *instance = merged(instance.take(), inspection.map(|it| it.to_json()).unwrap_or_default());
        app.ui.json(&document);
    }
    Ok(session::conclude(app, &[&outcome]))
}

async fn inspect(scanner: &Scanner, Located { row, is_in_portal }: &Located) -> (Outcome, Option<Inspection>) {
    let planner = &scanner.planner;
    if let Some(defect) = row.id.defect() {
        return (planner.absent(row.clone(), State::Refused, defect).outcome, None);
    }
    let read = async {
        let api = scanner.api(&row.id).await?;
        Ok((api.get(&row.id).await?, api))
    };
    let (live, api) = match read.await {
        Ok(read) => read,
        Err(error) => return (scanner.unread(row.clone(), &error).outcome, None),
    };
    let mut instance = LiveInstance { row: row.clone(), live: live.clone(), secrets: Vec::new() };
    // They are read only so that a condition which repeats one can be masked.
    let _ = scanner.read_secrets(&api, &mut instance).await;
    let proposal = planner.propose(&instance, None, Timestamp::now());
    let (outcome, desired) = match is_in_portal {
        true => {
            let mut plan = scanner.plan_instance(&api, row.clone(), Ok(live), Moment::BeforeApproval).await;
            note_halts(scanner, std::slice::from_mut(&mut plan));
            (plan.outcome, proposal.desired)
        }
        false => (
            Outcome { health: Some(proposal.health.label()), ..Outcome::new(row.clone(), State::Unmanaged, None) },
            Vec::new(),
        ),
    };
    let secrets = planner.secrets(&instance, &outcome.change);
    let inspection = Inspection::new(planner.profile(row), &instance.live, &desired, &outcome, &secrets);
    (outcome, Some(inspection))
}

/// As a run that waits for open trials would find them.
fn note_halts(scanner: &Scanner, plans: &mut [InstancePlan]) {
    fleet::halt_followers(&scanner.planner, plans, |plan| {
        plan.detail.as_ref().is_some_and(|it| !it.is_off_limits && (it.is_writable || it.standing.failure.is_none()))
    });
}
