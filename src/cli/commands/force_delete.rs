//! `reconcile force-delete`.

use std::{path::PathBuf, sync::Arc, time::Duration};

use clap::Args;
use jiff::Timestamp;
use serde_json::json;

use crate::{
    cli::{
        app::{App, who},
        question,
        session::Session,
    },
    cluster::{Api, Error},
    config::{Selectors, duration, positive_duration},
    force_delete::{self, Deletion, DeletionTarget, Force, ForceDelete},
    model::{Change, Diagnostic, Exit, InstanceName, Row, State},
    plan::LiveInstance,
    profile::Profile,
    report::{
        self, Tone,
        json::{self, identified},
    },
    scan::{Located, NotLocated, Scanner, Search},
    store::{Approved, Ending, Header, Journal, RunKind, new_run_id},
};

const GRACE: Duration = Duration::from_secs(30);
const EXAMPLES: &str = "\
Examples:
  reconcile force-delete zone-a/acme/db --diff   Say why it is stuck
  reconcile force-delete zone-a/acme/db          Ask for its name, then delete";

/// Remove an instance that will not delete
///
/// Says why it is stuck, asks for its name, saves a copy, and deletes it plainly. Only if the
/// controller does not finish does it use the platform's purge and remove the platform's finalizers.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct ForceDeleteArgs {
    /// NAME, NAMESPACE/NAME or CONTROL_PLANE/NAMESPACE/NAME
    instance: InstanceName,
    /// Its kind, where two kinds share the name
    #[arg(long, value_name = "KIND")]
    kind: Option<String>,
    /// Say why it is stuck, and delete nothing
    #[arg(long, conflicts_with = "yes")]
    diff: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// With --yes: also delete an instance that is not already being deleted
    #[arg(long)]
    even_if_live: bool,
    /// Also remove finalizers that are not the platform's own
    #[arg(long)]
    all_finalizers: bool,
    /// The controller's time to delete it, less what it has already had [default: 30s]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    grace: Option<Duration>,
    /// How long to wait on while a deprovision is still running [default: 15m]
    #[arg(long, value_name = "TIME", value_parser = positive_duration)]
    timeout: Option<Duration>,
    /// How long the question waits before it counts as no [default: 15m]
    #[arg(long, value_name = "TIME", value_parser = positive_duration)]
    answer_timeout: Option<Duration>,
}

/// Why the instance is still there.
enum Stop {
    /// Before anything was tried.
    Declined(Diagnostic),
    Failed(Diagnostic),
}

/// What the JSON document says beyond the target.
#[derive(Default)]
struct Account {
    run: Option<String>,
    backup: Option<PathBuf>,
    is_deleted: bool,
    leftovers: Vec<String>,
}

pub async fn run(app: &App, args: &ForceDeleteArgs) -> Result<Exit, Diagnostic> {
    match force_delete(app, args).await {
        Ok(()) => Ok(Exit::Fine),
        Err(Stop::Declined(diagnostic)) => Err(diagnostic),
        Err(Stop::Failed(diagnostic)) => {
            app.ui.error(&diagnostic);
            Ok(Exit::Trouble)
        }
    }
}

async fn force_delete(app: &App, args: &ForceDeleteArgs) -> Result<(), Stop> {
    let session = Session::open(app, &Selectors::default()).await.map_err(Stop::Declined)?;
    let scanner = session.read_only_scanner(app, Vec::new(), true);
    let selectors = Selectors { kind: args.kind.iter().cloned().collect(), ..Selectors::default() };
    let located = scanner.locate(&args.instance, &selectors, &session.rows, Search::Everywhere).await.map_err(
        |error| match error {
            NotLocated::BadName(diagnostic) => Stop::Declined(diagnostic),
            NotLocated::Unknown(diagnostic) => Stop::Failed(diagnostic),
        },
    )?;
    let row = &located.row;
    let api = scanner.api(&row.id).await.map_err(Stop::Failed)?;
    let target = compile(&scanner, scanner.planner.profile(row), &api, row).await?;

    let hold = scanner.planner.hold(row, &target.instance.live);
    app.ui.review(!args.diff && !args.yes, |page| {
        report::run::targets(page, &session.targets(true));
        report::force_delete::target(page, &target, hold.as_ref(), Timestamp::now());
    });
    let mut account = Account::default();
    let result = async {
        match target.dry_run().await {
            Err(diagnostic) if args.diff => app.ui.warning(&diagnostic),
            validated => validated.map_err(Stop::Failed)?,
        }
        if args.diff {
            return Ok(());
        }
        confirm(app, args, &target).await.map_err(Stop::Declined)?;
        let current = compile(&scanner, target.profile, &api, row).await?;
        target.covers(&current).map_err(Stop::Failed)?;
        remove(app, args, &session, &located, &current, &mut account).await
    };
    let result = result.await;
    if app.ui.is_json {
        let reason = result.as_ref().err().map(|(Stop::Declined(why) | Stop::Failed(why))| &why.message);
        let more = json!({"deleted": account.is_deleted, "reason": reason, "left_to_clean_up": account.leftovers});
        let instance = identified(&row.id, json::merged(report::force_delete::target_json(&target), more));
        app.ui.json(
            &json!({"version": json::VERSION, "run": account.run, "backup": account.backup, "instances": [instance]}),
        );
    }
    result
}

async fn compile<'a>(
    scanner: &Scanner,
    profile: &'a Profile,
    api: &Api,
    row: &Arc<Row>,
) -> Result<DeletionTarget<'a>, Stop> {
    let mut target =
        DeletionTarget::compile(profile, api.clone(), row.id.clone()).await.map_err(|error| match error {
            Error::NotFound => Stop::Declined(
                Diagnostic::new(format!("{} is not on its control plane, so there is nothing to delete", row.id))
                    .hint("if the portal still lists it, remove its row there"),
            ),
            error => Stop::Failed(error.diagnostic()),
        })?;
    // They are read only so that a broker's message which repeats one can be masked.
    let mut instance = LiveInstance { row: row.clone(), live: target.instance.live.clone(), secrets: Vec::new() };
    let _ = scanner.read_secrets(api, &mut instance).await;
    target.secrets = scanner.planner.secrets(&instance, &Change::default());
    Ok(target)
}

async fn confirm(app: &App, args: &ForceDeleteArgs, target: &DeletionTarget<'_>) -> Result<(), Diagnostic> {
    let instance = &target.instance;
    if args.yes {
        return match instance.live.deleted_at.is_some() || args.even_if_live {
            true => Ok(()),
            false => Err(Diagnostic::new(format!("{} is live: nobody has asked to delete it", instance.id))
                .hint("delete it through the portal, or add --even-if-live")),
        };
    }
    if !app.ui.is_interactive() {
        return Err(
            Diagnostic::new("there is no terminal to ask on").hint("pass --diff to only look, or --yes to delete")
        );
    }
    let prompt = format!("To delete it, type its name ({})", instance.id.name);
    match question::line(app, app.answer_timeout(args.answer_timeout), &prompt).await {
        Some(typed) if typed == *instance.id.name || typed == instance.id.to_string() => Ok(()),
        _ => Err(Diagnostic::new("that is not its name, so nothing was deleted")),
    }
}

async fn remove(
    app: &App,
    args: &ForceDeleteArgs,
    session: &Session,
    located: &Located,
    target: &DeletionTarget<'_>,
    account: &mut Account,
) -> Result<(), Stop> {
    let (state, run) = (app.state().map_err(Stop::Declined)?, new_run_id());
    let (copy, backup) = (force_delete::backup(target).await.map_err(Stop::Failed)?, state.backup_path(&run));
    state.store(&backup, |file| file.write_all(json::to_text(&copy).as_bytes())).map_err(Stop::Declined)?;
    let parts: Vec<_> = [&target.instance].into_iter().chain(&target.bindings).collect();
    let approved = parts.iter().map(|part| Approved {
        instance: part.id.clone(),
        service: located.row.service().to_owned(),
        uid: part.live.uid.clone(),
        change: Change::default(),
    });
    let header = Header::new(run.clone(), who(), RunKind::ForceDelete, None, session.label.clone());
    let journal = Journal::begin(&state, header, approved).map_err(Stop::Declined)?;
    app.ui.result(|page| page.prose(0, &[(Tone::Plain, &format!("Saved a copy as {}", backup.display()))]));
    (account.run, account.backup) = (Some(run), Some(backup));

    app.is_writing.set(true);
    let grace = args.grace.or(app.defaults().grace).unwrap_or(GRACE);
    let force = Force { grace, timeout: app.timeout(args.timeout), all_finalizers: args.all_finalizers };
    let force_delete =
        ForceDelete { target, force: &force, stop: &app.interrupt, announce: &|step| app.ui.aside(step) };
    let removed = force_delete.run().await;
    for index in 0..parts.len() {
        let (result, reason) = match &removed {
            Ok(_) => ("deleted", None),
            Err(why) => (State::Stuck.name(), Some(why.message.clone())),
        };
        journal.ended(index, Ending { result: result.into(), reason, health: None, written: true });
    }
    let recorded = journal.finish();

    let orphan = target.profile.platform().left_running(&target.instance.live);
    account.is_deleted = removed.is_ok();
    account.leftovers.extend(orphan.filter(|_| removed != Ok(Deletion::Cleanly)));
    account.leftovers.extend(located.is_in_portal.then(|| "its row in the portal".to_owned()));
    app.ui.result(|page| {
        if account.is_deleted {
            page.line(&[(Tone::Good, "deleted  "), (Tone::Strong, &target.instance.id.to_string())]);
        }
        report::force_delete::leftovers(page, &account.leftovers);
    });
    removed.and(recorded).map_err(Stop::Failed)
}
