//! The end of a history. Faults stop, the portal is put right, a person says yes once, and cron must finish.

use reconcile::rollout::Wait;

use crate::{
    calendar::{DAY, HOUR, MINUTE, up_to},
    checks::Ruling,
    events::Fault,
    history::History,
    run::Run,
    scan::Request,
    tally::Case,
    world::{PATHS, World},
};

/// Seven instances in three stages, each with a weekly window and with bakes between them, need less.
const LONGEST: std::time::Duration = std::time::Duration::from_secs(90 * 24 * 3600);

/// Plays the calm, in which a person may come back for one `--retry-failed`, or to renew an approval.
pub fn finish(history: &mut History) -> Ruling<()> {
    history.run_until(None)?;
    let may_need_retry = calm_down(history);
    let (deadline, mut has_retried) = (history.world.now + LONGEST, false);
    approve(history, false)?;

    while !history.world.is_in_sync() || history.stores[0].rollout.header().start.is_some() {
        let (world, last_run) = (&mut history.world, history.last_run.as_ref().expect("one has just ended"));
        let promised = last_run.waits().filter_map(|(_, wait)| wait.not_before()).min();
        if world.now > deadline || promised.is_some_and(|time| time < last_run.scan.assignment.demand.read_at) {
            return Err("an instance is scheduled for ever".into());
        }
        // Cron runs every half hour, and most of its runs before the promised time are left out.
        let is_early = world.one_in(5);
        let early = world.now + up_to(&mut world.rng, DAY);
        let next = promised.map_or(world.now, |time| if is_early { time.min(early) } else { time });
        world.now = next.max(world.now) + up_to(&mut world.rng, MINUTE * 30);

        let commits = history.stores[0].commits;
        let has_lapsed = history.stores[0].approvals.values().any(|approval| approval.has_lapsed(world.now));
        let request = Request { needs_approval: history.cron_needs_approval && !has_lapsed, ..request(history) };
        history.start(request);
        history.run_until(None)?;
        let (store, run) = (&history.stores[0], history.last_run.as_ref().expect("one has just ended"));
        // Its own end is the one thing that it has told the store.
        let is_stuck = store.commits == commits + 1 && run.waits().all(|(_, wait)| wait.not_before().is_none());
        if !is_stuck {
            continue;
        }
        if store.rollout.failures().next().is_none() && store.rollout.blocks().next().is_none() {
            return Err("cron does not finish a good change, and nothing has failed".into());
        }
        if has_retried || !may_need_retry {
            return Err(format!(
                "cron does not finish without {} --retry-failed",
                if has_retried { "a second" } else { "a" }
            ));
        }
        has_retried = true;
        approve(history, true)?;
    }
    history.world.tally.count(if has_retried { Case::FinishWithRetry } else { Case::FinishWithoutRetry });
    Ok(())
}

/// Ends all faults and corrects the portal. Returns whether the rules can call for a `--retry-failed`: they do not
/// if every failed instance can still be corrected, and the portal asks for no value that it asked for before.
fn calm_down(history: &mut History) -> bool {
    let (world, truth) = (&mut history.world, &mut history.referee.truth);
    history.referee.is_calm = true;
    world.tick();
    world.tell(format_args!("faults stop"));
    for number in world.numbers() {
        if world.outage(number).is_some() {
            truth.note_fault(world, number, Fault::Outage);
        }
        if std::mem::take(&mut world.instances[number].is_held) {
            truth.note_fault(world, number, Fault::Hold);
        }
    }
    world.outages = [None; 3];
    world.now += DAY + HOUR;

    let is_renewed = world.rng.bool();
    for path in PATHS {
        match is_renewed {
            true => history.portal.edit_all(world, truth, path, None),
            false => history.portal.revert(world, truth, path),
        }
    }
    let has_had_trouble = world.numbers().any(|number| truth.may_have_failed(world, number));
    truth.may_need_retry || (has_had_trouble && !is_renewed)
}

fn request(history: &History) -> Request {
    let mut request = history.request();
    request.options.allow_unverified = history.world.instances.iter().any(|it| !it.signal.is_verifiable());
    request
}

fn approve(history: &mut History, retry_failed: bool) -> Ruling<()> {
    let world = &history.world;
    let is_predictable = world.numbers().all(|it| !world.holds_flaw(it) && world.instances[it].window.is_none());
    history.start(Request { retry_failed, ..request(history) });
    history.run_until(None)?;
    let run = history.last_run.as_ref().expect("one has just ended");
    if is_predictable && run.is_foreseeable { check_forecast(&mut history.world, run) } else { Ok(()) }
}

/// Where nothing goes wrong and no window opens or closes meanwhile, a run leaves what its forecast said.
fn check_forecast(world: &mut World, run: &Run) -> Ruling<()> {
    let Some(forecast) = &run.forecast else { return Ok(()) };
    let is_overtaken = |wait: &Wait| wait.not_before().is_some_and(|time| time <= world.now);
    if forecast.waits.values().any(is_overtaken) {
        return Ok(());
    }
    let mut foreseen: Vec<_> = forecast.waits.keys().map(World::number_of).collect();
    let mut left: Vec<_> = run.waits().map(|(number, _)| number).collect();
    foreseen.sort_unstable();
    left.sort_unstable();
    world.tally.count(Case::ExactForecast);
    if foreseen == left { Ok(()) } else { Err(format!("{} was to leave {foreseen:?}, and has left {left:?}", run.id)) }
}
