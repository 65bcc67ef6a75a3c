//! `reconcile hold` and `reconcile release`.

use clap::Args;
use jiff::Timestamp;

use crate::{
    cli::{
        app::{App, who},
        apply_args::OnlyArgs,
        warnings,
    },
    config::{HoldRule, Selectors, StoredHold, when},
    model::{Diagnostic, Exit, When, text},
    report::{
        Tone,
        holds::{self, HoldsDocument},
    },
    rollout::Policy,
    run::Session,
    store::{Batch, Shared},
};

const LAST_NUMBER: &str = "last_hold";
const LONGEST_REASON: usize = 500;
const EXAMPLES: &str = "\
Examples:
  reconcile hold                                                 List the holds
  reconcile hold --service codey --reason 'see ticket 4711'      Pause a rollout
  reconcile hold --organization acme --reason audit --until 3d   Leave a customer alone";

/// Keep runs from writing to some instances, or list the holds
///
/// The hold goes into the state store, so it binds everybody who shares that. A rollout that is
/// running starts no write to those instances two seconds later, and goes on watching what it wrote.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct HoldArgs {
    /// Why, for whoever comes across it
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// When it ends by itself, as a date or a time such as 3d [default: never]
    #[arg(long, value_name = "WHEN", value_parser = when, requires = "reason")]
    until: Option<When>,
    #[command(flatten)]
    only: OnlyArgs,
    #[command(flatten)]
    selectors: Selectors,
}

/// Lift a hold
#[derive(Args)]
#[command(after_help = "Example:\n  reconcile release 3")]
pub struct ReleaseArgs {
    /// The hold's number, as reconcile hold lists it
    id: u64,
}

pub async fn hold(app: &App, args: &HoldArgs) -> Result<Exit, Diagnostic> {
    if args.reason.is_none() && args.selectors.is_empty() && args.only.sources().is_empty() {
        return list(app).await;
    }
    let reason = checked_reason(args)?;
    let mut session = Session::open(app.settings()?, &args.selectors, Policy::Forward).await?;
    let now = session.now();
    let until = args.until.as_ref().map(|until| until.after(now));
    if let Some(until) = until.filter(|until| *until <= now) {
        return Err(Diagnostic::new(format!("--until {} has passed", text::time(until)))
            .hint("give a later date, or a time from now such as 3d"));
    }

    let rule = HoldRule { selectors: args.selectors.clone(), reason, until, only: args.only.sources() };
    let place = |shared: &mut Shared, batch: &mut Batch| {
        drop_ended(shared, batch, now);
        // A number is never used twice, so that an old `release` in a ticket cannot lift a new hold.
        let number = shared.memo(LAST_NUMBER).unwrap_or(0) + 1;
        let hold = StoredHold::new(number, who(), now, rule, &app.config.stages);
        batch.memo(LAST_NUMBER, Some(&number));
        batch.hold(&hold);
        hold
    };
    let hold = session.store_mut()?.update(place).await?;
    if app.ui.is_json {
        app.ui.json(&HoldsDocument::new(&[&hold], &[]));
    }
    app.ui.result(|page| {
        let (number, instances) = (hold.number, text::count(session.selected().len(), "instance"));
        let until = until.map(|time| format!(" until {}", text::time(time))).unwrap_or_default();
        page.prose(
            0,
            &[(
                Tone::Plain,
                &format!("Hold {number} is on {instances}{until}. To lift it: reconcile release {number}"),
            )],
        );
        warnings::about_private_store(&session, "this hold").iter().for_each(|note| page.note(note));
    });
    Ok(Exit::Fine)
}

fn checked_reason(args: &HoldArgs) -> Result<String, Diagnostic> {
    let reason = args.reason.as_deref().unwrap_or_default().trim();
    let (what, hint) = match reason.chars().count() {
        _ if args.selectors.is_empty() => {
            ("a hold needs a selector", "say what to hold; --service '*' pauses everything")
        }
        0 => ("a hold needs a reason", "add --reason TEXT, for whoever comes across it"),
        length if length > LONGEST_REASON => {
            ("the reason is longer than 500 characters", "shorten it, and link to a ticket")
        }
        _ => return Ok(reason.to_owned()),
    };
    Err(Diagnostic::new(what).hint(hint))
}

fn drop_ended(shared: &Shared, batch: &mut Batch, now: Timestamp) {
    shared.holds.iter().filter(|hold| hold.rule.is_over(now)).for_each(|hold| batch.release_hold(hold.number));
}

async fn list(app: &App) -> Result<Exit, Diagnostic> {
    let store = app.store_of_portal().await?;
    let now = store.clock().now();
    let stored: Vec<_> = store.state().holds.iter().filter(|hold| !hold.rule.is_over(now)).collect();
    let configured: Vec<_> =
        app.config.file.holds.iter().map(|hold| &hold.0).filter(|rule| !rule.is_over(now)).collect();
    if app.ui.is_json {
        app.ui.json(&HoldsDocument::new(&stored, &configured));
    }
    app.ui.result(|page| holds::list(page, &stored, &configured));
    Ok(Exit::Fine)
}

pub async fn release(app: &App, args: &ReleaseArgs) -> Result<Exit, Diagnostic> {
    let mut store = app.store_of_portal().await?;
    let Some(hold) = store.state().holds.iter().find(|hold| hold.number == args.id).cloned() else {
        return Err(Diagnostic::new(format!("there is no hold {} in {}", args.id, store.location()))
            .hint("reconcile hold lists them; one in the config file is lifted by removing it there"));
    };
    store.update(|_, batch| batch.release_hold(hold.number)).await?;
    if app.ui.is_json {
        app.ui.json(&HoldsDocument::new(&[&hold], &[]));
    }
    let message =
        format!("Lifted hold {} on {}. The next run that applies changes goes on.", hold.number, hold.rule.selectors);
    app.ui.result(|page| page.prose(0, &[(Tone::Plain, &message)]));
    Ok(Exit::Fine)
}
