//! `reconcile force-delete`.

use std::{path::PathBuf, time::Duration};

use clap::Args;
use futures::future::join_all;
use jiff::Timestamp;

use crate::{
    cli::{
        app::{App, who},
        question,
    },
    config::{Selectors, duration, positive_duration},
    force_delete::{self, DeletionTarget, Force, ForceDelete, Removal},
    model::{Diagnostic, Exit, InstanceName, RunId},
    plan::{Goal, Rules},
    report::{self, Tone, force_delete::DeletionsDocument, json, run::Targets},
    rollout::Policy,
    run::Session,
    scan::{NotLocated, Scanner},
    store::RunKind,
};

const GRACE: Duration = Duration::from_secs(30);
const EXAMPLES: &str = "\
Examples:
  reconcile force-delete zone-a/acme/db --diff   Say why it is stuck
  reconcile force-delete zone-a/acme/db          Ask for its name, then delete
  reconcile force-delete acme/db acme/cache      Ask once, then delete both";

/// Remove instances that will not delete
///
/// Says why each is stuck, asks once, saves a copy, and deletes them plainly. Only if the
/// controller does not finish does it use the platform's purge and remove the platform's finalizers.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct ForceDeleteArgs {
    /// NAME, NAMESPACE/NAME or CONTROL_PLANE/NAMESPACE/NAME
    #[arg(required = true, value_name = "INSTANCE")]
    instances: Vec<InstanceName>,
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
    /// The controller's time to delete it before force is used [default: 30s]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    grace: Option<Duration>,
    /// How long to wait on while a deprovision is still running [default: 15m]
    #[arg(long, value_name = "TIME", value_parser = positive_duration)]
    timeout: Option<Duration>,
    /// How long the question waits before it counts as no [default: 15m]
    #[arg(long, value_name = "TIME", value_parser = positive_duration)]
    answer_timeout: Option<Duration>,
}

/// Why nothing was deleted.
enum Stop {
    /// The operator has to ask differently.
    Declined(Diagnostic),
    Failed(Diagnostic),
}

/// What was done.
struct Deletions {
    run: RunId,
    backup: PathBuf,
    /// In the order of the targets.
    removals: Vec<Removal>,
    /// Why the journal does not say how the run ended.
    unrecorded: Option<Diagnostic>,
}

pub async fn run(app: &App, args: &ForceDeleteArgs) -> Result<Exit, Diagnostic> {
    match force_delete(app, args).await {
        Ok(exit) => Ok(exit),
        Err(Stop::Declined(diagnostic)) => Err(diagnostic),
        Err(Stop::Failed(diagnostic)) => {
            app.ui.error(&diagnostic);
            Ok(Exit::Trouble)
        }
    }
}

async fn force_delete(app: &App, args: &ForceDeleteArgs) -> Result<Exit, Stop> {
    let settings = app.settings().map_err(Stop::Declined)?;
    let mut session = Session::open(settings, &Selectors::default(), Policy::Forward).await.map_err(Stop::Declined)?;
    if let Some(failure) = session.store.as_ref().err().filter(|_| !args.diff) {
        return Err(Stop::Declined(failure.clone()));
    }
    let scanner =
        session.scanner(&session.rows, Rules { timeout: app.timeout(None), ..Rules::default() }, Goal::Portal, true);
    let selectors = Selectors { kind: args.kind.iter().cloned().collect(), ..Selectors::default() };
    let found = force_delete::find(&scanner, &args.instances, &selectors, &session.rows).await;
    let targets = found.map_err(|error| match error {
        NotLocated::BadName(diagnostic) => Stop::Declined(diagnostic),
        NotLocated::Unknown(diagnostic) => Stop::Failed(diagnostic),
    })?;

    app.ui.review(!args.diff && !args.yes, |page| {
        report::run::targets(page, &Targets::of(&session, true));
        for target in &targets {
            let hold = scanner.planner.hold(&target.row, &target.instance.live);
            report::force_delete::target(page, target, hold.as_ref(), Timestamp::now());
        }
        report::force_delete::at_stake(page, &targets);
    });
    let result = async {
        validate(app, args, &targets).await?;
        if args.diff {
            return Ok(None);
        }
        confirm(app, args, &targets).await.map_err(Stop::Declined)?;
        remove(app, args, &mut session, &scanner, &targets).await.map(Some)
    };
    let result = result.await;
    if app.ui.is_json {
        app.ui.json(&document(&targets, &result));
    }
    let Some(deletions) = result? else { return Ok(Exit::Fine) };
    app.ui.result(|page| report::force_delete::summary(page, &targets, &deletions.removals));
    let failures = targets.iter().zip(deletions.removals);
    let failures = failures.filter_map(|(target, removal)| Some(about(&targets, target, removal.result.err()?)));
    let failures: Vec<_> = failures.chain(deletions.unrecorded).collect();
    failures.iter().for_each(|failure| app.ui.error(failure));
    Ok(if failures.is_empty() { Exit::Fine } else { Exit::Trouble })
}

fn document<'a>(targets: &'a [DeletionTarget], result: &'a Result<Option<Deletions>, Stop>) -> DeletionsDocument<'a> {
    match result {
        Ok(Some(Deletions { run, backup, removals, unrecorded })) => {
            let mut document = DeletionsDocument::new(targets, removals, unrecorded.as_ref());
            (document.run, document.backup) = (Some(run), Some(backup.as_path()));
            document
        }
        Ok(None) => DeletionsDocument::new(targets, &[], None),
        Err(Stop::Declined(why) | Stop::Failed(why)) => DeletionsDocument::new(targets, &[], Some(why)),
    }
}

/// Among several targets, a message has to say which one it is about.
fn about(targets: &[DeletionTarget], target: &DeletionTarget, diagnostic: Diagnostic) -> Diagnostic {
    if targets.len() > 1 { diagnostic.about(&target.instance.id) } else { diagnostic }
}

/// One deletion that the server would refuse stops them all.
async fn validate(app: &App, args: &ForceDeleteArgs, targets: &[DeletionTarget<'_>]) -> Result<(), Stop> {
    for (target, answer) in targets.iter().zip(join_all(targets.iter().map(DeletionTarget::dry_run)).await) {
        match answer.map_err(|refusal| about(targets, target, refusal)) {
            Ok(true) => {}
            Ok(false) => {
                let note = "not validated: the API or a webhook takes no dry run, so the deletion may still be refused";
                app.ui.warning(&about(targets, target, Diagnostic::new(note)));
            }
            Err(refusal) if args.diff => app.ui.warning(&refusal),
            Err(refusal) => return Err(Stop::Failed(refusal)),
        }
    }
    Ok(())
}

async fn confirm(app: &App, args: &ForceDeleteArgs, targets: &[DeletionTarget<'_>]) -> Result<(), Diagnostic> {
    let live: Vec<_> = targets.iter().filter(|target| target.is_live()).collect();
    if args.yes {
        return match live.first().filter(|_| !args.even_if_live) {
            None => Ok(()),
            Some(target) => {
                Err(Diagnostic::new(format!("{} is live: nobody has asked to delete it", target.instance.id))
                    .hint("delete it through the portal, or add --even-if-live"))
            }
        };
    }
    if !app.ui.is_interactive() {
        return Err(
            Diagnostic::new("there is no terminal to ask on").hint("pass --diff to only look, or --yes to delete")
        );
    }
    let (prompt, answers, mistake) = match targets {
        [target] => {
            let id = &target.instance.id;
            let prompt = format!("To delete it, type its name ({})", id.name);
            (prompt, vec![id.name.to_string(), id.to_string()], "that is not its name".to_owned())
        }
        _ => {
            let phrase = format!("delete {}", targets.len());
            let warning = if live.is_empty() { String::new() } else { format!(" ({} LIVE)", live.len()) };
            let prompt = format!("To delete all {}{warning}, type \"{phrase}\"", targets.len());
            (prompt, vec![phrase.clone()], format!("that is not \"{phrase}\""))
        }
    };
    match question::line(app, app.answer_timeout(args.answer_timeout), &prompt).await {
        Some(typed) if answers.contains(&typed) => Ok(()),
        _ => Err(Diagnostic::new(format!("{mistake}, so nothing was deleted"))),
    }
}

async fn remove(
    app: &App,
    args: &ForceDeleteArgs,
    session: &mut Session<'_>,
    scanner: &Scanner,
    shown: &[DeletionTarget<'_>],
) -> Result<Deletions, Stop> {
    let mut targets = Vec::new();
    for (target, newer) in shown.iter().zip(join_all(shown.iter().map(|target| target.read_again(scanner))).await) {
        targets.push(newer.map_err(|why| Stop::Failed(about(shown, target, why)))?);
    }
    let (state, run) = (app.state_dir().map_err(Stop::Declined)?, session.run.clone());
    let (copy, backup) = (force_delete::backup(&targets).await.map_err(Stop::Failed)?, state.backup_path(&run));
    state.store(&backup, |file| file.write_all(json::to_text(&copy.list).as_bytes())).map_err(Stop::Declined)?;

    let grace = args.grace.or(app.defaults().grace).unwrap_or(GRACE);
    let force = Force::new(grace, app.timeout(args.timeout), args.all_finalizers);
    let deleting = async {
        app.ui.result(|page| {
            page.prose(0, &[(Tone::Plain, &format!("Saved a copy as {}", backup.display()))]);
            for (control_plane, selector) in &copy.selectors {
                page.prose(2, &[(Tone::Plain, &format!("restore it on {control_plane} with -l {selector}"))]);
            }
        });
        app.is_writing.set(true);
        let delete = async |target: &DeletionTarget<'_>| {
            let announce = |step: &str| app.ui.aside(&about(shown, target, Diagnostic::new(step)).message);
            ForceDelete::new(target, &force, &app.interrupt, &announce).run().await
        };
        join_all(targets.iter().map(delete)).await
    };
    let header = session.header(RunKind::ForceDelete, who());
    let store = session.store_mut().map_err(Stop::Declined)?;
    force_delete::record_start(store, header, &targets).await.map_err(Stop::Declined)?;
    let removals = deleting.await;
    let unrecorded = force_delete::record_end(store, &run, &targets, &removals).await.err();
    Ok(Deletions { run, backup, removals, unrecorded })
}
