//! `reconcile history`.

use clap::Args;
use serde_json::json;

use crate::{
    cli::app::App,
    model::{Diagnostic, Exit},
    report::{history, json::VERSION},
};

/// List past runs, or show one in full
#[derive(Args)]
#[command(after_help = "Examples:\n  reconcile history\n  reconcile history RUN -o json")]
pub struct HistoryArgs {
    /// The run to show
    run: Option<String>,
}

pub fn run(app: &App, args: &HistoryArgs) -> Result<Exit, Diagnostic> {
    let (state, ui) = (app.state()?, &app.ui);
    if let Some(id) = &args.run {
        let run = state.run(id)?;
        ui.result(|page| history::run(page, &run));
        if ui.is_json {
            ui.json(&json!({"version": VERSION, "runs": [history::run_json(&run)]}));
        }
        return Ok(Exit::Fine);
    }
    let (runs, damaged) = state.list()?;
    if !runs.is_empty() || (damaged.is_empty() && !ui.is_quiet) {
        ui.result(|page| history::list(page, &runs));
    }
    if ui.is_json {
        ui.json(&json!({"version": VERSION, "runs": runs.iter().map(history::listed_json).collect::<Vec<_>>()}));
    }
    damaged.values().for_each(|diagnostic| ui.error(diagnostic));
    Ok(if damaged.is_empty() { Exit::Fine } else { Exit::Trouble })
}
