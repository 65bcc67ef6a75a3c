//! A deterministic simulation of rollouts. It drives the product's own pure core through seeded
//! histories, and judges it by what happens to the simulated instances.
//!
//! | Module | Job |
//! |---|---|
//! | `world`, `calendar` | One service: its portal, instances, control planes and windows |
//! | `events` | What operators, customers and chance do to it |
//! | `scan`, `run`, `write`, `annotations`, `store` | Stand-ins for the product's I/O around `Driver` |
//! | `history`, `calm` | A time of faults, and then a calm in which cron must finish |
//! | `truth`, `checks` | What has really happened, and the promises that are judged by it |
//!
//! `SIMULATION_COUNT` sets the number of histories, and `SIMULATION_SEED` the first seed. For a
//! million, add `--release`.

mod annotations;
mod calendar;
mod calm;
mod checks;
mod events;
mod history;
mod run;
mod scan;
mod store;
mod tally;
mod truth;
mod world;
mod write;

use std::{env, num::NonZero, thread, time::Instant};

use history::History;
use tally::{Case, Tally};

/// Enough to reach every case but a veto, which takes a failure between recording a write and sending it.
const DEFAULT_COUNT: u64 = 2000;
const CI_COUNT: u64 = 20_000;

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

/// Plays these histories, up to the first that breaks a promise. The error is its seed.
fn play(seeds: impl Iterator<Item = u64>) -> Result<Tally, u64> {
    let mut tally = Tally::default();
    for seed in seeds {
        let played = std::panic::catch_unwind(|| {
            let mut history = History::new(seed, false);
            history.play().map(|()| history.world.tally)
        });
        tally.add(&played.ok().and_then(Result::ok).ok_or(seed)?);
    }
    Ok(tally)
}

#[test]
fn every_history_keeps_the_promises() {
    let (first, count) = (setting("SIMULATION_SEED", 0), setting("SIMULATION_COUNT", DEFAULT_COUNT));
    let (threads, began) = (thread::available_parallelism().map_or(1, NonZero::get), Instant::now());
    let spawn = |share| thread::spawn(move || play((first..first + count).skip(share).step_by(threads)));
    let shares: Vec<_> = (0..threads).map(spawn).collect();
    let results: Vec<_> = shares.into_iter().map(|share| share.join().unwrap()).collect();

    if let Some(seed) = results.iter().filter_map(|result| result.as_ref().err()).min() {
        println!("To repeat it: SIMULATION_SEED={seed} SIMULATION_COUNT=1 cargo test --test simulation\n");
        let broken = History::new(*seed, true).play().expect_err("a history is the same each time");
        panic!("seed {seed}: {broken}");
    }
    let mut tally = Tally::default();
    results.iter().flatten().for_each(|share| tally.add(share));
    println!("{count} histories in {:.1?}\n{tally}", began.elapsed());
    let is_due = |case: &Case| count >= if *case == Case::Veto { CI_COUNT } else { DEFAULT_COUNT };
    assert_eq!(Vec::from_iter(tally.unreached().filter(is_due)), [], "no history has reached these cases");
}
