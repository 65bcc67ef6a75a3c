//! Seeded runs under random faults and concurrent edits. `CHAOS_RUNS=200` makes it the long test.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use sandbox::{Database, Fault, Instance, Kind, Output, Request, TcpProxy, World, ZONE_A, ZONE_B};
use serde_json::{Value, json};

use crate::common::*;

const RUNS_PER_WORLD: u64 = 4;

#[test]
fn no_fault_or_edit_makes_a_run_lie_leak_or_overstep() {
    let runs: u64 = std::env::var("CHAOS_RUNS").map_or(12, |runs| runs.parse().unwrap());
    let seeds = Mutex::new(0..runs.div_ceil(RUNS_PER_WORLD));
    let next = || seeds.lock().unwrap().next();
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| std::iter::from_fn(next).for_each(play));
        }
    });
}

fn play(seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let world = World::on(BINARY, Database::BOTH[seed as usize % 2]);
    let on = |zone: &str, count| {
        world.instance(Kind::WIDGET, zone).on(zone).spec(json!({"password": "hunter-0"})).create_many(count)
    };
    let instances = [on(ZONE_A, 9), on(ZONE_B, 3)].concat();
    let controller = world.controller();
    let proxies = [ZONE_A, ZONE_B].map(|zone| world.proxy(zone));
    let database = (seed % 2 == 1).then(|| Arc::new(TcpProxy::start(world.portal.postgres_address())));
    let url = database.as_ref().map_or(world.portal.url().into(), |line| world.portal.url_via(line.address()));
    let edits = Arc::new(Mutex::new(HashMap::new()));

    for round in 1..=RUNS_PER_WORLD {
        let intent = json!({"version": format!("2.{round}"), "password": format!("hunter-{round}")});
        world.portal.set_hardcoded("widget", json!({"spec": intent}));
        let before: Vec<_> = instances.iter().map(|instance| instance.at("/spec")).collect();
        for proxy in &proxies {
            proxy.set_rule(mischief(random.fork(), instances.clone(), edits.clone(), database.clone()));
        }
        let pace: &[_] = if random.bool() { &["--no-wait"] } else { &["--max-failures", "2"] };
        let output = apply(&world, &[pace, &["-v", "--request-timeout", "1s", "--database-url", &url]].concat());
        proxies.iter().for_each(|proxy| proxy.heal());
        controller.settle();

        let context = format!("seed {seed}, round {round}\n{output}");
        assert!(matches!(output.code, 0..=3) && !output.text().contains("panicked"), "{context}");
        assert!(!output.text().contains("hunter"), "{context}");
        for (instance, before) in instances.iter().zip(before) {
            check(&world, &output, instance, [&before, &intent], edits.lock().unwrap().get(&instance.name), &context);
        }
    }
    apply(&world, &[]).assert_code(0);
    assert_eq!(diff(&world).assert_code(0).count("in_sync"), instances.len(), "seed {seed}");
    assert!(instances.iter().all(|instance| instance.annotation(MARK).is_none()), "seed {seed}");
}

fn check(
    world: &World,
    output: &Output,
    instance: &Instance,
    [before, intent]: [&Value; 2],
    edit: Option<&String>,
    context: &str,
) {
    let (name, mut spec) = (&instance.name, instance.at("/spec"));
    assert_eq!(spec["description"].as_str(), edit.map(String::as_str), "an edit of {name} was lost; {context}");
    let has = |values: &Value| ["version", "password"].iter().all(|key| spec[key] == values[key]);
    let is_written = has(intent);
    assert!(is_written || has(before), "{name} has values that nobody approved; {context}");

    let state = if output.code == 2 { "not started".into() } else { output.state_of(name) };
    assert!(is_written || !["applied", "in_sync"].contains(&state.as_str()), "{name} is not {state}; {context}");
    assert!(!is_written || ["applied", "unknown"].contains(&state.as_str()), "{name} was written; {context}");
    if is_written {
        let run = world.run_json(&["history", &run_id(output)]).json();
        let entry =
            run["runs"][0]["instances"].as_array().unwrap().iter().find(|entry| entry["name"] == **name).unwrap();
        assert!(entry["written"] == true && entry["changes"][1]["old"] == before["version"], "{entry}; {context}");
    }
    for key in ["version", "password", "description"] {
        spec.as_object_mut().unwrap().remove(key);
    }
    assert_eq!(spec, json!({"tier": "standard"}), "{context}");
}

/// Fails about one request in six, and has a customer edit an instance before one in eight.
fn mischief(
    mut random: fastrand::Rng,
    instances: Vec<Instance>,
    edits: Arc<Mutex<HashMap<String, String>>>,
    database: Option<Arc<TcpProxy>>,
) -> impl FnMut(&Request) -> Fault + Send {
    move |request| {
        if random.u8(..8) == 0 {
            let aimed_at = instances.iter().find(|instance| request.path.contains(&instance.name));
            let (instance, text) =
                (aimed_at.or(random.choice(&instances)).unwrap(), format!("edit {}", random.u32(..)));
            let mut edits = edits.lock().unwrap();
            instance.patch(json!({"spec": {"description": text}}));
            edits.insert(instance.name.clone(), text);
        }
        if let Some(line) = database.as_ref().filter(|_| random.u16(..400) == 0) {
            line.cut();
            line.heal();
        }
        let echo = json!({"kind": "Status", "code": 500, "message": format!("cannot store {}", request.body)});
        match random.u16(..300) {
            0..8 => Fault::Reset,
            8..16 => Fault::DropReply,
            16..24 => Fault::CutShort,
            24..30 => Fault::Delay(Duration::from_millis(random.u64(..300))),
            30..36 => Fault::too_many_requests(0),
            36..41 => Fault::Respond { status: 500, headers: Vec::new(), body: echo.to_string() },
            41..45 => Fault::html(random.choice([200, 404, 502]).unwrap()),
            45..48 if request.is_list() || request.is_watch() => Fault::status(410),
            48..50 => Fault::Silence,
            50 => Fault::status(401),
            _ => Fault::Pass,
        }
    }
}
