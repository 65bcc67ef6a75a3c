//! `reconcile rollback`.

use std::collections::BTreeSet;

use clap::Args;

use super::apply::{self, Direction};
use crate::{
    cli::{app::App, apply_args::ApplyArgs},
    config::Selectors,
    model::{Diagnostic, Exit, InstanceId, RunId, text},
    plan::saved::Undoes,
    store::{History, Run, RunKind},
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
    if args.apply.yes && args.run.is_none() && args.since.is_none() {
        return Err(Diagnostic::new("rollback --yes needs the RUN to undo, since cron may have run meanwhile")
            .hint("reconcile history lists the runs"));
    }
    let runs = find(app, args, args.run.as_ref()).await?;
    let (first, shown) = (runs[0].listed.header.id.clone(), writes(&runs, args));
    let exit = undo(app, args, runs).await?;
    if !args.apply.will_ask() || args.apply.plan.is_some() {
        return Ok(exit);
    }
    // An error no longer means that nothing was written.
    let rest = undo_late_writes(app, args, &first, shown, exit).await;
    Ok(rest.inspect_err(|failure| app.ui.error(failure)).unwrap_or(Exit::Trouble))
}

/// Nothing is stopped before the operator has said yes, so a rollout may have gone on meanwhile.
async fn undo_late_writes(
    app: &App,
    args: &RollbackArgs,
    first: &RunId,
    mut shown: Writes,
    mut exit: Exit,
) -> Result<Exit, Diagnostic> {
    while !app.interrupt.is_cancelled() {
        let runs = find(app, args, Some(first)).await?;
        let written = writes(&runs, args);
        let late: BTreeSet<_> = written.difference(&shown).map(|(_, id, _)| id).collect();
        if late.is_empty() {
            break;
        }
        let instances = text::count(late.len(), "more instance");
        let warning = Diagnostic::new(format!("{instances} got the change after the diff was made"));
        if exit != Exit::Fine || app.ui.is_json {
            app.ui.warning(&warning.hint("run the same rollback again to undo those too"));
            return Ok(exit.max(Exit::Pending));
        }
        app.ui.warning(&warning);
        (exit, shown) = (undo(app, args, runs).await?, written);
    }
    Ok(exit)
}

type Writes = BTreeSet<(RunId, InstanceId, bool)>;

/// Each write to a selected instance, with whether it was still under way. Later rollbacks, such as
/// this one, do not count.
fn writes(runs: &[Run], args: &RollbackArgs) -> Writes {
    let selectors = Selectors { conditions: Vec::new(), stage: Vec::new(), ..args.apply.selectors.clone() };
    let later = runs[1..].iter().filter(|run| run.listed.header.command == RunKind::Apply);
    let mut writes = BTreeSet::new();
    for run in runs[..1].iter().chain(later) {
        for (entry, ending) in run.entries.iter().filter(|(_, ending)| ending.written) {
            if selectors.matches(&entry.subject().row()) {
                writes.insert((run.listed.header.id.clone(), entry.instance.clone(), ending.is_open()));
            }
        }
    }
    writes
}

async fn undo(app: &App, args: &RollbackArgs, runs: Vec<Run>) -> Result<Exit, Diagnostic> {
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
async fn find(app: &App, args: &RollbackArgs, run: Option<&RunId>) -> Result<Vec<Run>, Diagnostic> {
    let mut store = app.store().await?;
    let mut history = History::new(&mut store, app.state_dir().ok().as_ref());
    match (&args.since, run) {
        (Some(id), _) => history.since(id).await,
        (None, Some(id)) => Ok(vec![history.run(id).await?]),
        (None, None) => Ok(vec![history.last_that_wrote().await?]),
    }
}
