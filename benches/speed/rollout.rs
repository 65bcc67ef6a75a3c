//! A whole rollout against the stand-in controller.

use std::time::Duration;

use sandbox::{Behaviour, Database, Kind};

use crate::{
    fleet::{empty_world, version_patch},
    measure::{heading, run},
};

const SETTLE: Duration = Duration::from_secs(1);
/// The default waves for 2,000 instances, and the default `--max-in-flight`.
const WAVES: [u32; 3] = [1, 200, 1799];
const IN_FLIGHT: u32 = 50;

pub fn time() {
    let world = empty_world(Database::Postgres);
    world.instance(Kind::FORGEJO, "git").create_many(2000);
    let controller = world.controller();
    controller.set(Behaviour::succeed().after(SETTLE));
    world.portal.set_hardcoded("forgejo", version_patch(15));

    // Each instance takes a second to become ready, and then soaks for one.
    let took = run(world.command(&["--yes", "--soak", "1s"]), 0);
    let necessary = (2 * SETTLE * WAVES.iter().map(|wave| wave.div_ceil(IN_FLIGHT)).sum::<u32>()).as_secs_f64();
    heading("A rollout over 2,000 instances", &["Took", "Waves and settle times need", "Ratio"]);
    println!("| {took:.1} s | {necessary:.1} s | {:.2}x |", took / necessary);
}
