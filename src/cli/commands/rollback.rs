//! `reconcile rollback`.

use clap::Args;

use super::apply::{self, Direction};
use crate::{
    cli::{app::App, apply_args::ApplyArgs},
    model::{Diagnostic, Exit, RunId, text},
    plan::saved::Undoes,
    store::{History, Run},
};

const EXAMPLES: &str = "\
Examples:
  reconcile rollback --diff              Show what undoing the last run does
  reconcile rollback --allow-downgrade   Undo an upgrade, after asking
  reconcile rollback --since RUN         Undo that run and all later ones
  reconcile rollback RUN --yes           Undo a run from a script";

/// Undo a run, through the same diff and question
///
/// Fields that still hold what the run wrote get their old values back. It waits for no halt, stage
/// or window. The undone values stay blocked until the portal asks for others, or --retry-failed is passed.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct RollbackArgs {
    /// The run to undo; required with --yes [default: the last one that may have written]
    run: Option<RunId>,
    /// Undo this run and all later ones, within the selectors
    #[arg(long, value_name = "RUN", conflicts_with = "run")]
    since: Option<RunId>,
    #[command(flatten)]
    apply: ApplyArgs,
}

pub async fn run(app: &App, args: &RollbackArgs) -> Result<Exit, Diagnostic> {
    let runs = find(app, args).await?;
    let first = &runs[0].listed.header;
    let undoes = Undoes { run: first.id.clone(), and_later: args.since.is_some() };
    if !first.can_be_undone() && args.since.is_none() {
        let backup = app.state_dir()?.backup_path(&first.id);
        return Err(Diagnostic::new(format!("run {} was a force-delete, which cannot be undone", first.id))
            .hint(format!("to make the objects again, without their data:\nkubectl create -f {}", backup.display())));
    }
    let later = Some(runs.len() - 1)
        .filter(|count| *count > 0)
        .map(|count| format!(", and {}", text::count(count, "later run")));
    app.ui.aside(&format!("Undoing run {} by {}{}", first.id, first.who, later.unwrap_or_default()));
    for run in runs.iter().filter(|run| run.listed.finished.is_none()) {
        let id = &run.listed.header.id;
        let warning = format!("run {id} has no recorded end: it is running, was killed, or its journal was cut short");
        app.ui.warning(&Diagnostic::new(warning).hint("every change that it may have written is checked"));
    }
    let damage: Vec<_> = runs.iter().filter_map(|run| run.damage.clone()).collect();
    damage.iter().for_each(|damage| app.ui.warning(damage));

    let exit = apply::run(app, &args.apply, Direction::Back(undoes, runs)).await?;
    // What the lost entries wrote has not been undone.
    Ok(if damage.is_empty() { exit } else { exit.max(Exit::Trouble) })
}

/// At least one run, oldest first.
async fn find(app: &App, args: &RollbackArgs) -> Result<Vec<Run>, Diagnostic> {
    if args.apply.yes && args.run.is_none() && args.since.is_none() {
        return Err(Diagnostic::new("rollback --yes needs the RUN to undo, since cron may have run meanwhile")
            .hint("reconcile history lists the runs"));
    }
    let (mut store, folder) = (app.store().await?, app.state_dir().ok());
    let mut history = History { store: &mut store, folder: folder.as_ref() };
    match (&args.run, &args.since) {
        (Some(id), _) => Ok(vec![history.run(id).await?]),
        (_, Some(id)) => history.since(id).await,
        _ => Ok(vec![history.last_that_wrote().await?]),
    }
}
