//! A whole rollout with real pods, under the stand-in controller.

use std::time::Duration;

use sandbox::{Behaviour, Database, Kind};

use crate::{
    fleet::{empty_world, version_patch},
    measure::{heading, seconds, watch_memory},
};

const SETTLE: Duration = Duration::from_secs(5);
/// The default waves for 2,000 instances, and the default `--max-in-flight`.
const WAVES: [u32; 3] = [1, 200, 1799];
const IN_FLIGHT: u32 = 50;

pub fn time() {
    let world = empty_world(Database::Postgres);
    let controller = world.controller();
    // The stand-in has only so long to settle.
    for batch in 0..10 {
        world.instance(Kind::FORGEJO, &format!("git-{batch}")).create_many(200);
        controller.settle();
    }
    controller.set(Behaviour::succeed().after(SETTLE));
    world.portal.set_hardcoded("forgejo", version_patch(15));

    // Each instance's new pod takes that long to become ready, and then soaks for as long.
    let (mut ending, soak) = ((0.0, None), format!("{}s", SETTLE.as_secs()));
    let took = seconds(|| ending = watch_memory(world.command(&["--yes", "--soak", &soak]), Duration::from_millis(20)));
    assert_eq!(ending.1, Some(0));
    let necessary = (2 * SETTLE * WAVES.iter().map(|wave| wave.div_ceil(IN_FLIGHT)).sum::<u32>()).as_secs_f64();
    heading("A rollout over 2,000 instances", &["Took", "Its waves need", "Ratio", "Peak memory"]);
    println!("| {took:.1} s | {necessary:.1} s | {:.2}x | {:.0} MB |", took / necessary, ending.0);
}
