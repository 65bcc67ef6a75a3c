//! Looking changes nothing, also on an API that ignores `dryRun`.

use sandbox::{Fault, ZONE_A};
use serde_json::json;

use crate::common::*;

#[test]
fn an_api_that_ignores_dry_runs_gets_none() {
    let world = world();
    let w = widget(&world, json!({}), json!({"spec.version": "2.0"}));
    let _controller = world.controller();
    let untouched = w.get();
    let proxy = world.proxy(ZONE_A);
    proxy.set_rule(Fault::ignore_dry_runs);

    world.run(&["--diff"]).assert_code(1).assert_contains("not validated");
    assert_eq!(diff(&world).json()["validated"], false);
    world.run(&["status", "--service", "widget"]).assert_code(1);
    world.run(&["status", "w"]).assert_code(1);
    world.run(&["check"]).assert_code(0);
    world.run(&["force-delete", &w.id(), "--diff"]).assert_code(0);
    assert_eq!(w.get(), untouched);
    assert!(!proxy.requests().iter().any(|request| request.is_dry_run() || request.is_write()));

    let run = run_id(&apply(&world, &[]).assert_code(0).assert_state("w", "applied"));
    world.run(&["rollback", &run, "--diff"]).assert_code(1);
    assert_eq!(version(&w), "2.0");
    world.run(&["force-delete", &w.id(), "--yes", "--even-if-live"]).assert_code(0);
    assert!(!w.exists());
}
