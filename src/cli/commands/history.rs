//! `reconcile history`.

use std::{num::NonZeroUsize, sync::Arc};

use clap::Args;

use crate::{
    cli::app::App,
    config::{Selectors, above_zero, when},
    model::{Diagnostic, Exit, Row, RunId, When, text},
    report::{
        Tone,
        history::{self, PrunedDocument, RunsDocument},
    },
    rollout::Policy,
    run::Session,
    store::{History, Listing, Pruned},
};

const SCREENFUL: usize = 50;
const EXAMPLES: &str = "\
Examples:
  reconcile history                              The latest runs
  reconcile history --instance acme/db           Those that changed one instance
  reconcile history RUN                          One run in full
  reconcile history --prune-before 2027-01-01    Remove old runs";

/// List past runs, or show one in full
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct HistoryArgs {
    /// The run to show
    run: Option<RunId>,
    /// How many runs to list [default: 50; all in JSON]
    #[arg(long, value_name = "N", value_parser = above_zero::<NonZeroUsize>, conflicts_with = "run")]
    limit: Option<NonZeroUsize>,
    /// Remove the finished runs that started before this date, with the old values in them
    #[arg(long, value_name = "DATE", value_parser = when, conflicts_with_all = ["run", "limit", "Selectors"])]
    prune_before: Option<When>,
    #[command(flatten)]
    selectors: Selectors,
}

pub async fn run(app: &App, args: &HistoryArgs) -> Result<Exit, Diagnostic> {
    let mut store = app.store().await?;
    let now = store.clock().now();
    let mut history = History::new(&mut store, app.state_dir().ok().as_ref());
    if let Some(date) = &args.prune_before {
        if date.before(now) > now {
            return Err(Diagnostic::new(format!("--prune-before {} is in the future", text::time(date.before(now))))
                .hint("give a date that has passed, or an age such as 90d"));
        }
        return Ok(report_pruned(app, &history.prune(date.before(now)).await?));
    }

    // The journal knows an instance's id, service and organization. For more, its row of today has to do.
    let selectors = args.selectors.with_stages(&app.config.stages);
    let rows = if !selectors.conditions.is_empty() || !selectors.stage.is_empty() {
        rows_of_today(app, &selectors).await?
    } else if !selectors.organization.is_empty() && history.has_files() {
        rows_of_today(app, &selectors).await.unwrap_or_default()
    } else {
        Vec::new()
    };
    let fits = |row: &Row| selectors.matches(Row::find(&rows, &row.id).map_or(row, |row| row));
    let Some(id) = &args.run else {
        let usual = if app.ui.is_json { usize::MAX } else { SCREENFUL };
        let filter = (!selectors.is_empty()).then_some(&fits as &dyn Fn(&Row) -> bool);
        let listing = history.list(args.limit.map_or(usual, NonZeroUsize::get), filter).await?;
        return Ok(report_list(app, &listing, filter.is_some()));
    };

    let mut run = history.run(id).await?;
    run.entries.retain(|(entry, _)| fits(&entry.subject().row()));
    app.ui.result(|page| history::run(page, &run));
    if app.ui.is_json {
        app.ui.json(&RunsDocument::of_run(&run));
    }
    run.damage.iter().for_each(|damage| app.ui.error(damage));
    Ok(if run.damage.is_none() { Exit::Fine } else { Exit::Trouble })
}

/// As for a rollback, the selectors may name instances that have gone.
async fn rows_of_today(app: &App, selectors: &Selectors) -> Result<Vec<Arc<Row>>, Diagnostic> {
    let session = Session::open(app.settings()?, selectors, Policy::Rollback).await?;
    session.rows_failure.map_or(Ok(session.rows), Err)
}

fn report_list(app: &App, Listing { runs, has_more, damaged }: &Listing, is_filtered: bool) -> Exit {
    let ui = &app.ui;
    if !runs.is_empty() || (damaged.is_empty() && !ui.is_quiet) {
        ui.result(|page| history::list(page, runs, is_filtered));
    }
    if ui.is_json {
        ui.json(&RunsDocument::of_list(runs));
    }
    if *has_more {
        ui.aside("There are older runs; --limit shows more.");
    }
    damaged.iter().for_each(|damage| ui.error(damage));
    if damaged.is_empty() { Exit::Fine } else { Exit::Trouble }
}

fn report_pruned(app: &App, pruned @ &Pruned { removed, kept }: &Pruned) -> Exit {
    if app.ui.is_json {
        app.ui.json(&PrunedDocument::from(pruned));
    } else if !app.ui.is_quiet {
        app.ui.result(|page| {
            page.line(&[(Tone::Plain, &format!("Removed {}.", text::count(removed, "run")))]);
            if kept > 0 {
                page.note(&format!(
                    "kept {} with no recorded end, or whose rollout goes on",
                    text::count(kept, "older run")
                ));
            }
        });
    }
    Exit::Fine
}
