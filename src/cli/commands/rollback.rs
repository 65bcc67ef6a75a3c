//! `reconcile rollback`.

use clap::Args;

use super::apply;
use crate::{
    cli::{app::App, apply_args::ApplyArgs},
    model::{Diagnostic, Exit},
    store::RunKind,
};

const EXAMPLES: &str = "\
Examples:
  reconcile rollback --diff              Show what undoing the last run does
  reconcile rollback --allow-downgrade   Undo an upgrade, after asking
  reconcile rollback RUN --yes           Undo a run from a script";

/// Undo a run, through the same diff, question and rollout
///
/// Fields that still hold what the run wrote get their old values back. Later runs leave those
/// instances halted until the portal asks for something else, or --retry-failed is passed.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct RollbackArgs {
    /// The run to undo; required with --yes [default: the last one that may have written]
    #[arg(required_if_eq("yes", "true"))]
    run: Option<String>,
    #[command(flatten)]
    apply: ApplyArgs,
}

pub async fn run(app: &App, args: &RollbackArgs) -> Result<Exit, Diagnostic> {
    let state = app.state()?;
    let run = args.run.as_ref().map_or_else(|| state.last_that_wrote(), |id| state.run(id))?;
    let header = &run.listed.header;
    if header.command == RunKind::ForceDelete {
        let backup = state.backup_path(&header.id);
        return Err(Diagnostic::new(format!("run {} was a force-delete, which cannot be undone", header.id))
            .hint(format!("to make the objects again, without their data:\nkubectl create -f {}", backup.display())));
    }
    app.ui.aside(&format!("Undoing run {} by {}", header.id, header.who));
    if run.listed.finished.is_none() {
        let warning =
            format!("run {} has no recorded end: it is running, was killed, or its journal was cut short", header.id);
        app.ui.warning(&Diagnostic::new(warning).hint("every change that it may have written is checked"));
    }
    apply::run(app, &args.apply, Some(run)).await
}
