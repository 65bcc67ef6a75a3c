//! A state store that goes away in mid-run.

use std::sync::Arc;

use sandbox::{Behaviour, Fault, TcpProxy, World, ZONE_A};

use crate::{common::*, fleets::*};

/// Has the store vanish while the second of five instances is being written.
fn assert_stops_and_resumes(world: &World, flags: &[&str], vanish: impl FnOnce() + Send + 'static) {
    let (instances, _controller) = widgets(world, 5, Behaviour::succeed());
    let proxy = world.proxy(ZONE_A);
    proxy.once(
        |request| writes_spec(request) && request.path.contains("/w-1"),
        move || {
            vanish();
            Fault::Pass
        },
    );

    let stopped = apply(world, flags).assert_code(3).assert_contains("stopped writing").assert_contains("state store");

    assert_eq!((stopped.count("applied"), stopped.count("drifted")), (2, 3), "{stopped}");
    assert!(proxy.writes().last().is_some_and(|last| writes_spec(last) && last.path.contains("/w-1")));
    assert_eq!(count_at(&instances, "2.0"), 2);

    assert_eq!(apply(world, &[]).assert_code(0).count("applied"), 3);
    assert!(instances.iter().all(|instance| instance.annotation(MARK).is_none()));
}

#[test]
fn a_postgresql_store_that_is_cut_off_or_goes_silent_stops_the_run_and_the_next_one_resumes() {
    for fail in [TcpProxy::cut, TcpProxy::silence] {
        let world = world();
        let (line, url) = line_to_store(&world);
        let (line, flags) = (Arc::new(line), ["--state-url", &url, "--request-timeout", "2s"]);
        let failing = line.clone();
        assert_stops_and_resumes(&world, &flags, move || fail(&failing));
    }
}

#[test]
fn so_does_a_state_folder_that_is_removed() {
    let world = world();
    let same = world.clone();
    assert_stops_and_resumes(&world, &[], move || same.clear_state());
}

#[test]
fn a_store_that_is_too_slow_for_a_hold_to_count_stops_the_run_before_its_first_write() {
    let world = world();
    world.share_store();
    let (instances, _controller) = widgets(&world, 2, Behaviour::succeed());
    world.run(&["hold", "--instance", "w-1", "--reason", "this makes the tables"]).assert_code(0);
    world.store_sql(
        "CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(1.6); RETURN NEW; END';
         CREATE TRIGGER dawdle BEFORE UPDATE ON reconcile.portals FOR EACH ROW EXECUTE FUNCTION dawdle()",
    );
    apply(&world, &[]).assert_code(3).assert_contains("the state store takes");
    assert_eq!(count_at(&instances, "2.0"), 0);
}
