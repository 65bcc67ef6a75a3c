//! Order and timing, through the real binary. Each window is open or shut for hours around now, and
//! a test moves it by editing the portal or the config file.

mod approvals;
mod holds;
mod previews;
mod stages;
mod story;
mod windows;

use jiff::{RoundMode, SignedDuration, Timestamp, TimestampRound, Unit};
use sandbox::{Instance, Kind, Output, Plan, World, ZONE_B};

use crate::common::*;

/// A whole hour, so many hours from the one that has begun.
fn hour(from_now: i64) -> Timestamp {
    let now = Timestamp::now().round(TimestampRound::new().smallest(Unit::Hour).mode(RoundMode::Floor)).unwrap();
    now + SignedDuration::from_hours(from_now)
}

/// A weekly window.
fn window(opens: Timestamp, hours: usize) -> String {
    format!("{} for {hours}h UTC", opens.strftime("%a %H:%M"))
}

fn open() -> String {
    window(hour(-3), 9)
}

fn shut() -> String {
    window(hour(30), 3)
}

/// A config file in which every instance has this window.
fn set_window(world: &World, window: &str) {
    world.write_config(format!("windows: [{{open: '{window}'}}]"));
}

#[track_caller]
fn not_before(output: &Output, name: &str) -> Timestamp {
    output.instance(name)["not_before"]
        .as_str()
        .unwrap_or_else(|| panic!("{name} has no time\n{output}"))
        .parse()
        .unwrap()
}

fn versions(instances: &[Instance]) -> Vec<String> {
    instances.iter().map(version).collect()
}

fn stages(bake: &str) -> String {
    format!("stages:\n- {{name: staging, control_plane: zone-b, bake: {bake}}}\n- {{name: free, where: plan=mini}}\n")
}

/// `staging`, `free` and `paid`, whose stages are in the opposite order of their ids.
fn staged_fleet(world: &World) -> [Instance; 3] {
    let codey = |name, plan| world.instance(Kind::CODEY, name).plan(Plan::named(plan));
    let sized = |name, plan| codey(name, plan).parameters(serde_json::json!({"size": {"plan": plan}}));
    [
        sized("staging", "small").on(ZONE_B).create(),
        sized("free", "mini").organization("zug").create(),
        sized("paid", "small").create(),
    ]
}

/// As cron runs it: with no flag but the limit that leaves a large change for a person.
#[track_caller]
fn cron(world: &World) -> Output {
    world.run_json(&["--yes", "--max-changes", "1"])
}
