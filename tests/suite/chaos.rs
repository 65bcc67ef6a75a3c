//! Seeded runs under random faults and concurrent edits. `CHAOS_RUNS=200` makes it the long test.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicIsize, Ordering::SeqCst},
    },
    time::Duration,
};

use sandbox::{Behaviour, Database, Fault, Instance, Kind, Output, Request, TcpProxy, World, ZONE_A, ZONE_B};
use serde_json::{Value, json};

use crate::{common::*, fleets::*};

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

/// What a run is up against, besides the faults of the network.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Round {
    Good,
    /// The version breaks every instance that gets it.
    Bad,
    /// The last round's version is still asked for.
    BadAgain,
    /// The store goes away during one of the first writes.
    LostStore,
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
    let mut flags = vec!["--yes", "-v", "--request-timeout", "1s", "--database-url", &url];
    let store = (!seed.is_multiple_of(3)).then(|| line_to_store(&world)).map(|(line, url)| (Arc::new(line), url));
    flags.extend(store.iter().flat_map(|(_, url)| ["--state-url", url]));
    let edits = Arc::new(Mutex::new(HashMap::new()));

    let first = if store.is_some() { Round::LostStore } else { Round::Good };
    let mut rounds = [vec![first], vec![Round::Bad, Round::BadAgain], vec![Round::Good]];
    random.shuffle(&mut rounds[..2]);
    let mut number = 0;
    for round in rounds.concat() {
        number += usize::from(round != Round::BadAgain);
        let (version, is_bad) = (format!("2.{number}"), matches!(round, Round::Bad | Round::BadAgain));
        let intent = json!({"version": version, "password": format!("hunter-{number}")});
        world.portal.set_hardcoded("widget", json!({"spec": intent}));
        if is_bad {
            controller.on_version(&version, Behaviour::fail());
        }
        let before: Vec<_> = instances.iter().map(|instance| instance.at("/spec")).collect();
        let writes_left = Arc::new(AtomicIsize::new(random.isize(1..4)));
        for proxy in &proxies {
            let mut mischief = mischief(random.fork(), instances.clone(), edits.clone(), database.clone());
            let (doomed, writes_left) = (store.clone().filter(|_| round == Round::LostStore), writes_left.clone());
            proxy.set_rule(move |request| {
                if let Some((line, _)) = doomed.as_ref().filter(|_| writes_spec(request))
                    && writes_left.fetch_sub(1, SeqCst) == 1
                {
                    line.cut();
                }
                mischief(request)
            });
        }
        let pace: &[_] = match () {
            () if is_bad => &["--soak", "10s", "--timeout", "1s"],
            () if random.bool() => &["--no-wait", "--soak", "100ms", "--timeout", "5s"],
            () => &["--max-failures", "2", "--soak", "100ms", "--timeout", "5s"],
        };
        let output = world.run_json(&[&flags, pace].concat());
        proxies.iter().for_each(|proxy| proxy.heal());
        store.iter().for_each(|(line, _)| line.heal());
        controller.settle();

        let context = format!("seed {seed}, version {version}, {round:?}\n{output}");
        assert!(matches!(output.code, 0..=3) && !output.text().contains("panicked"), "{context}");
        assert!(!output.text().contains("hunter"), "{context}");
        assert!(!is_bad || (output.code != 0 && count_at(&instances, &version) <= 1), "{context}");
        assert!(writes_left.load(SeqCst) > 0 || (output.code == 3 && output.stderr.contains("store")), "{context}");
        for (instance, before) in instances.iter().zip(before) {
            check(&world, &output, instance, [&before, &intent], edits.lock().unwrap().get(&instance.name), &context);
        }
    }
    // The first run may only correct a failed instance, or see a pending one through.
    apply(&world, &[]);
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
    let is_written = !has(before);
    assert!(has(intent) || has(before), "{name} has values that nobody approved; {context}");

    let state = if output.code == 2 { "not started".into() } else { output.state_of(name) };
    assert!(has(intent) || !["applied", "in_sync"].contains(&state.as_str()), "{name} is not {state}; {context}");
    assert!(!is_written || ["applied", "failed", "unknown"].contains(&state.as_str()), "{name} was written; {context}");
    // This also shows that nothing is written once the store is gone.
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
