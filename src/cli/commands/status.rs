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
        doubts,
        session::{self, Session},
    },
    config::Selectors,
    model::{Exit, InstanceName, Outcome, Problem, Row, State},
    plan::{Finding, Moment, Subject},
    report::{
        self,
        instance::Inspection,
        json::{Document, HealthOf, merged},
    },
    rollout::fleet,
    scan::{Located, NotLocated, Search, Surveyor, Unmanaged, kinds_of},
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

pub async fn run(app: &App, args: &StatusArgs) -> Result<Exit, Problem> {
    let everything = Selectors::default();
    let session = Session::open(app, if args.name.is_some() { &everything } else { &args.selectors }).await?;
    let doubts = doubts::about_portal(app, &session).into_iter().chain(session.verify_holds(app).err());
    doubts.for_each(|doubt| app.ui.warning(&doubt));
    let surveyor = session.onlooker(app, args.only.sources(), !args.no_dry_run);
    match &args.name {
        Some(name) => one(app, &session, &surveyor, name, &args.selectors).await,
        None => Ok(all(app, &session, &surveyor, &args.selectors).await),
    }
}

async fn all(app: &App, session: &Session, surveyor: &Arc<Surveyor>, selectors: &Selectors) -> Exit {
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
        let planes = session.control_planes.names().filter(is_selected).filter(|name| surveyor.hold_on(name).is_none());
        join_all(planes.map(|name| surveyor.list_other_kinds(name, &kinds, &rows, unmanaged))).await;
    };
    let (mut findings, ()) = tokio::join!(session::survey(app, surveyor, &rows, unmanaged.clone()), other_kinds);
    note_halts(surveyor, &mut findings);

    let found = unmanaged.map(|unmanaged| unmanaged.take()).unwrap_or_default();
    let strangers =
        found.ids.into_iter().map(Row::unlisted).filter(|row| selectors.matches(row) && session.row(&row.id).is_none());
    findings.extend(strangers.map(|row| Finding::from(Outcome::new(row.into(), State::Unmanaged, None))));

    let outcomes: Vec<_> = findings.iter().map(|finding| &finding.outcome).collect();
    let (targets, mut exit) = (session.targets(surveyor.validates), session::conclude(app, &outcomes));
    if app.ui.is_json {
        app.ui.json(&Document::new(&targets, None, &outcomes, HealthOf::All));
    } else if !app.ui.is_quiet || exit != Exit::Fine {
        app.ui.result(|page| {
            report::run::targets(page, &targets);
            report::run::status(page, &outcomes, app.expand);
        });
    }
    let gap = |problem: &Problem| problem.clone().about("unmanaged objects may be missing");
    for problem in found.failed.iter().filter(|gap| !outcomes.iter().any(|it| it.reason.as_ref() == Some(gap))) {
        app.ui.warning(&gap(problem));
        exit = Exit::Trouble;
    }
    if let Some(problem) = found.forbidden.first().filter(|_| !app.ui.is_quiet) {
        app.ui.warning(&gap(problem));
    }
    exit
}

async fn one(
    app: &App,
    session: &Session,
    surveyor: &Surveyor,
    name: &InstanceName,
    selectors: &Selectors,
) -> Result<Exit, Problem> {
    let located = match surveyor.locate(name, selectors, &session.rows, Search::PortalFirst).await {
        Ok(located) => located,
        Err(NotLocated::BadName(problem)) => return Err(problem),
        Err(NotLocated::Unknown(problem)) => {
            app.ui.error(&problem);
            return Ok(Exit::Trouble);
        }
    };
    let (outcome, inspection) = inspect(surveyor, &located).await;
    let targets = session.targets(surveyor.validates);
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

async fn inspect(surveyor: &Surveyor, Located { row, is_in_portal }: &Located) -> (Outcome, Option<Inspection>) {
    let planner = &surveyor.planner;
    if let Some(defect) = row.id.defect() {
        return (planner.absent(row.clone(), State::Refused, defect).outcome, None);
    }
    let read = async {
        let api = surveyor.api(&row.id).await?;
        Ok((api.get(&row.id).await?, api))
    };
    let (live, api) = match read.await {
        Ok(read) => read,
        Err(error) => return (surveyor.unread(row.clone(), &error).outcome, None),
    };
    let mut subject = Subject { row: row.clone(), live: live.clone(), secrets: Vec::new() };
    // They are read only so that a condition which repeats one can be masked.
    let _ = surveyor.read_secrets(&api, &mut subject).await;
    let draft = planner.draft(&subject, None, Timestamp::now());
    let (outcome, wanted) = match is_in_portal {
        true => {
            let mut finding = surveyor.examine(&api, row.clone(), Ok(live), Moment::BeforeApproval).await;
            note_halts(surveyor, std::slice::from_mut(&mut finding));
            (finding.outcome, draft.wanted)
        }
        false => (
            Outcome { health: Some(draft.health.label()), ..Outcome::new(row.clone(), State::Unmanaged, None) },
            Vec::new(),
        ),
    };
    let secrets = planner.secrets(&subject, &outcome.change);
    let inspection = Inspection::new(planner.profile(row), &subject.live, &wanted, &outcome, &secrets);
    (outcome, Some(inspection))
}

/// As a run that waits for open trials would find them.
fn note_halts(surveyor: &Surveyor, findings: &mut [Finding]) {
    fleet::halt_followers(&surveyor.planner, findings, |finding| {
        finding.detail.as_ref().is_some_and(|it| !it.is_off_limits && (it.is_writable || it.standing.failure.is_none()))
    });
}
