//! The commands: one file of wiring for each. Only this module prints.

mod app;
mod apply_args;
mod args;
mod commands;
mod permissions;
mod plan_file;
mod progress;
mod question;
mod ui;
mod warnings;

use std::{fs, process::ExitCode, time::Instant};

use anyhow::Context;
use app::App;
use args::{Cli, Command};
use clap::{CommandFactory, FromArgMatches, error::ErrorKind, parser::ValueSource};
use commands::{apply, check, force_delete, history, hold, rollback, status};
use jiff::Timestamp;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use ui::Ui;

use crate::{
    model::{Diagnostic, Exit, redact::mask_text},
    plan,
    report::metrics::Metrics,
    store::write_atomically,
};

/// The definition that help, completions, the man page and the reference come from.
pub fn command() -> clap::Command {
    Cli::command()
}

pub fn main() -> ExitCode {
    let cli = match parse() {
        Ok(cli) => cli,
        Err(error) => return usage(&error),
    };
    if let Some(Command::Completions { shell }) = cli.command {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut command(), "reconcile", &mut script);
        let ui = Ui::new(&cli.output, None);
        ui.write_out(&String::from_utf8_lossy(&script));
        return ExitCode::from(ui.exit_after_output(Exit::Fine) as u8);
    }
    // Dozens of control planes take more sockets than the usual soft limit allows.
    let _ = rlimit::increase_nofile_limit(1 << 16);
    let runtime = tokio::runtime::Runtime::new().expect("threads can be started");
    let exit = runtime.block_on(run(cli));
    // A question that nobody answered is still blocked on the terminal.
    runtime.shutdown_background();
    ExitCode::from(exit as u8)
}

fn parse() -> Result<Cli, clap::Error> {
    let mut command = command();
    let matches = command.try_get_matches_from_mut(std::env::args_os())?;
    // Ignoring the --diff in `reconcile --diff force-delete` would be a disaster.
    let is_misplaced = |arg: &&clap::Arg| {
        !arg.is_global_set() && matches.value_source(arg.get_id().as_str()) == Some(ValueSource::CommandLine)
    };
    let misplaced = command.get_arguments().find(is_misplaced).and_then(clap::Arg::get_long);
    if let Some((flag, name)) = misplaced.zip(matches.subcommand_name()) {
        let is_taken =
            command.find_subcommand(name).is_some_and(|it| it.get_arguments().any(|arg| arg.get_long() == Some(flag)));
        let message = match is_taken {
            true => format!("--{flag} goes after the command, as in: reconcile {name} --{flag}"),
            false => format!("reconcile {name} takes no --{flag}"),
        };
        return Err(command.error(ErrorKind::ArgumentConflict, message));
    }
    Cli::from_arg_matches(&matches)
}

fn usage(error: &clap::Error) -> ExitCode {
    // A database URL in the wrong place would be repeated with its password.
    let message = error.to_string();
    match mask_text(&message) {
        masked if error.use_stderr() && masked != message => eprint!("{masked}"),
        _ => drop(error.print()),
    }
    ExitCode::from(if error.use_stderr() { Exit::NotStarted } else { Exit::Fine } as u8)
}

async fn run(cli: Cli) -> Exit {
    let started = Instant::now();
    let (ui, exit, metrics) = match App::new(&cli.settings, &cli.output, interrupt_on_signal()) {
        Ok(app) => {
            if let Some(Err(diagnostic)) = cli.output.metrics_file.as_ref().map(|path| app.check_output(path)) {
                app.ui.error(&diagnostic);
                return Exit::NotStarted;
            }
            let exit = run_command(&app, &cli).await;
            (app.ui, exit, app.metrics.into_inner())
        }
        Err(diagnostic) => {
            let ui = Ui::new(&cli.output, None);
            match cli.command {
                Some(Command::Check(_)) => check::report_config_failure(&ui, diagnostic),
                _ => ui.error(&diagnostic),
            }
            (ui, Exit::NotStarted, Metrics::default())
        }
    };
    let exit = ui.exit_after_output(exit);
    let Some(path) = &cli.output.metrics_file else { return exit };
    let previous = fs::read_to_string(path).unwrap_or_default();
    let text = metrics.render(exit, started.elapsed(), Timestamp::now(), &previous);
    let written = write_atomically(path, 0o644, |file| file.write_all(text.as_bytes()));
    match written.with_context(|| format!("cannot write the metrics file {}", path.display())) {
        Ok(_) => exit,
        Err(error) => {
            ui.error(&Diagnostic::new(format!("{error:#}")).hint("its folder must exist and be writable"));
            if exit == Exit::NotStarted { exit } else { exit.max(Exit::Trouble) }
        }
    }
}

async fn run_command(app: &App, cli: &Cli) -> Exit {
    let command = async {
        match &cli.command {
            None => apply::run(app, &cli.apply, apply::Direction::Portal(plan::set_parameters(&cli.set)?)).await,
            Some(Command::Status(args)) => status::run(app, args).await,
            Some(Command::Check(args)) => Ok(check::run(app, args).await),
            Some(Command::History(args)) => history::run(app, args).await,
            Some(Command::Hold(args)) => hold::hold(app, args).await,
            Some(Command::Release(args)) => hold::release(app, args).await,
            Some(Command::Rollback(args)) => rollback::run(app, args).await,
            Some(Command::ForceDelete(args)) => force_delete::run(app, args).await,
            Some(Command::Completions { .. }) => unreachable!("it needs no settings, and is handled before them"),
        }
    };
    // Once a command writes, it has to wind down by itself.
    let abandoned = async {
        app.interrupt.cancelled().await;
        if app.is_writing.get() {
            app.ui.aside("interrupted: finishing the requests under way; interrupt again to stop at once");
            std::future::pending().await
        }
    };
    let result = tokio::select! {
        biased;
        () = abandoned => Err(Diagnostic::new("interrupted; nothing was written")),
        result = Box::pin(command) => result,
    };
    let exit = result.inspect_err(|diagnostic| app.ui.error(diagnostic)).unwrap_or(Exit::NotStarted);
    if app.interrupt.is_cancelled() { Exit::Interrupted } else { exit }
}

/// The first SIGINT, SIGTERM or SIGHUP cancels the token, and the second ends the process.
fn interrupt_on_signal() -> CancellationToken {
    let token = CancellationToken::new();
    for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
        let (mut signals, token) = (signal(kind).expect("these signals can be caught"), token.clone());
        tokio::spawn(async move {
            while signals.recv().await.is_some() {
                // A closing terminal sends SIGHUP twice: once itself, and once through the shell.
                if token.is_cancelled() && kind != SignalKind::hangup() {
                    crate::scan::exit_with_probes(Exit::Interrupted as i32);
                }
                token.cancel();
            }
        });
    }
    token
}
