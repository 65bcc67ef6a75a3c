//! Fleets and cron runs, for the tests of rollouts.

use sandbox::{Behaviour, Controller, Instance, Kind, Output, Request, Running, TcpProxy, World, ZONE_B};
use serde_json::json;

/// Ready Widgets at 1.0, named `w-0` and so on, which 2.0 is going to treat this way. The portal asks for 2.0.
pub fn widgets(world: &World, count: usize, at_2: Behaviour) -> (Vec<Instance>, Controller) {
    let instances = world.instance(Kind::WIDGET, "w").create_many(count);
    let controller = world.controller();
    controller.on_version("2.0", at_2);
    ask_widgets_for(world, "2.0");
    (instances, controller)
}

/// Three such Widgets, and a fourth, `far`, on the other control plane.
pub fn widgets_in_two_zones(world: &World, at_2: Behaviour) -> (Vec<Instance>, Controller) {
    let far = world.instance(Kind::WIDGET, "far").on(ZONE_B).create();
    let (mut instances, controller) = widgets(world, 3, at_2);
    instances.push(far);
    (instances, controller)
}

pub fn ask_widgets_for(world: &World, version: &str) {
    world.portal.set_hardcoded("widget", json!({"spec.version": version}));
}

/// A run that gives up soon. Its soak is long, so that a failure which takes a moment to show cannot pass.
#[track_caller]
pub fn apply_a_bad_change(world: &World, more: &[&str]) -> Output {
    world.run_json(&[&["--yes", "--soak", "10s", "--timeout", "500ms"], more].concat())
}

/// Starts a run that has written its canary, and would watch it for minutes.
#[track_caller]
pub fn start_canary(world: &World, more: &[&str]) -> Running {
    let running = world.command(&[&["--yes"], more].concat()).spawn();
    running.expect("waiting for the canary");
    running
}

/// Whether it changes `spec`, and not only the rollout's annotation.
pub fn writes_spec(request: &Request) -> bool {
    let changes_spec = |operation: &serde_json::Value| {
        operation["op"] != "test" && operation["path"].as_str().is_some_and(|path| path.starts_with("/spec"))
    };
    request.is_write() && request.json().as_array().is_some_and(|patch| patch.iter().any(changes_spec))
}

/// How many instances of the JSON output have this health.
pub fn count_with_health(output: &Output, health: &str) -> usize {
    output.json()["instances"].as_array().unwrap().iter().filter(|instance| instance["health"] == health).count()
}

/// Shares the world's store, and returns a proxy for it with the URL that goes through that.
pub fn line_to_store(world: &World) -> (TcpProxy, String) {
    let server = world.portal.postgres_address();
    let line = TcpProxy::start(server);
    let url = world.share_store().replace(&server.to_string(), &line.address().to_string());
    (line, url)
}
