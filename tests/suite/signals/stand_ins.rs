//! The sandbox's AppCat is as awkward as the real one, and the signals see through it.

use std::time::Duration;

use reconcile::{
    health::{self, Assessment, Baseline, Effect, Signals},
    model::{Change, FieldChange, FieldPath, Health, Source},
};
use sandbox::{Behaviour, Controller, Instance, Kind, ZONE_A, eventually};
use serde_json::{Value, json};

use super::{ONCE, Reader, live};
use crate::common::{VERSION, assert_says, fleet, world};

const MOMENT: Duration = Duration::from_millis(100);

fn ask(claim: &Instance, version: &str) {
    claim.patch(json!({"spec": {"parameters": {"service": {"majorVersion": version}}}}));
}

fn baselines(reader: &Reader, claims: &[Instance]) -> Vec<Baseline> {
    let path: FieldPath = VERSION.parse().unwrap();
    let (old, new) = (Some(json!("14.0.0")), Some(json!("15.0.0")));
    let fields =
        vec![FieldChange { path, old, new, source: Source::Hardcoded, sensitive: false, public: Default::default() }];
    let (change, claims) = (Change { fields, ..Change::default() }, live(claims));
    let signals = reader.read(&claims, ONCE).into_iter().zip(&claims);
    signals.map(|(signals, claim)| Baseline::before(reader.profile(), &claim.live, &signals, &change)).collect()
}

fn assess(reader: &Reader, claim: &Instance, baseline: &Baseline) -> (Assessment, Signals) {
    let claims = live(std::slice::from_ref(claim));
    let signals = reader.read(&claims, ONCE).remove(0);
    (health::since_write(reader.profile(), &claims[0].live, &signals, baseline, &[]), signals)
}

/// Each pod's image tag, and whether it is ready.
fn running(controller: &Controller, name: &str) -> Vec<(String, bool)> {
    let describe = |pod: &Value| {
        let image = pod["spec"]["containers"][0]["image"].as_str().unwrap();
        (image.rsplit(':').next().unwrap().to_owned(), pod["status"]["containerStatuses"][0]["ready"] == true)
    };
    let mut pods: Vec<_> = controller.pods(name).iter().map(describe).collect();
    pods.sort();
    pods
}

#[test]
fn a_claim_stays_ready_while_its_new_pod_fails_and_the_pods_say_why() {
    let cases = [
        (Behaviour::fail(), "CrashLoopBackOff"),
        (Behaviour::cannot_pull(), "ImagePullBackOff: Back-off pulling image"),
        (Behaviour::stay_pending(), "Pending, Unschedulable: 0/3 nodes"),
        (Behaviour::hang(), "Running, but not ready"),
    ];
    let world = world();
    let claims = fleet(&world, cases.len());
    let controller = world.controller();
    let reader = Reader::built_in(world.cluster(ZONE_A).portal_user(), Kind::CODEY);
    let before = baselines(&reader, &claims);
    for (claim, (behaviour, _)) in claims.iter().zip(cases) {
        controller.set_for(&claim.name, behaviour);
        ask(claim, "15.0.0");
    }
    controller.settle();

    for ((claim, baseline), (_, cause)) in claims.iter().zip(&before).zip(cases) {
        assert_eq!(claim.condition("Ready")["status"], "True");
        assert_eq!(running(&controller, &claim.name), [("14.0.0".into(), true), ("15.0.0".into(), false)]);
        let Health::Unhealthy(why) = assess(&reader, claim, baseline).0.health else { panic!("{cause} passes") };
        assert_says(&why, &["pod forgejo-", cause]);
    }
}

#[test]
fn a_good_version_shows_in_a_new_pod_and_subtler_faults_show_too() {
    let world = world();
    let claims = fleet(&world, 5);
    let controller = world.controller();
    controller.add_failed_backup("git-0");
    controller.set_for("git-1", Behaviour::restart_nothing());
    controller.set_for("git-2", Behaviour::out_of_memory(MOMENT));
    controller.set_for("git-3", Behaviour::fail_late(MOMENT));
    controller.set_for("git-4", Behaviour::flap(MOMENT));
    let reader = Reader::built_in(world.cluster(ZONE_A).portal_user(), Kind::CODEY);
    let before = baselines(&reader, &claims);
    claims.iter().for_each(|claim| ask(claim, "15.0.0"));
    controller.settle();

    let now = |place: usize| assess(&reader, &claims[place], &before[place]);
    for (place, effect) in [(0, Effect::Shown), (1, Effect::NoRestart), (2, Effect::Shown)] {
        let (assessment, _) = now(place);
        assert_eq!((assessment.health, assessment.effect), (Health::Healthy { confirmed: false }, effect));
    }
    eventually("it has been killed twice", || health::restarts(&now(2).1).count >= 2);
    assert_says(&health::restarts(&now(2).1).last.unwrap(), &["pod forgejo-", "OOMKilled"]);
    eventually("it crashes", || now(3).0.health.describe().contains("CrashLoopBackOff"));
    for is_healthy in [false, true] {
        eventually("it flaps", || now(4).0.health.is_healthy() == is_healthy);
    }
}

#[test]
fn a_lower_version_leaves_the_higher_one_running_unless_an_image_is_pinned() {
    let world = world();
    let db = world.instance(Kind::POSTGRESQL, "db").parameters(json!({"instances": 3})).create();
    let controller = world.controller();
    controller.on_version("16", Behaviour::fail());
    let pods = |tag: &str, count| vec![(tag.to_owned(), true); count];
    let stuck = [pods("15", 2), vec![("16".into(), false)]].concat();

    for version in ["16", "15"] {
        ask(&db, version);
        controller.settle();
        assert_eq!(db.at("/status/currentVersion"), version);
        assert_eq!(running(&controller, "db"), stuck);
    }
    db.patch(json!({"spec": {"parameters": {"maintenance": {"pinImageTag": "15.9"}}}}));
    ask(&db, "17");
    controller.settle();
    assert_eq!(running(&controller, "db"), pods("15.9", 3));

    db.patch(json!({"spec": {"parameters": {"instances": 0}}}));
    controller.settle();
    assert_eq!(running(&controller, "db"), []);
}

#[test]
fn running_instances_can_be_broken_and_healed() {
    let world = world();
    let (git, widget) = (world.add(Kind::CODEY, "git"), world.add(Kind::WIDGET, "w"));
    let controller = world.controller();
    let pod = controller.pods("git")[0]["metadata"]["uid"].clone();

    for (act, is_up) in [(Controller::break_down as fn(&Controller, &str), false), (Controller::heal, true)] {
        act(&controller, "git");
        act(&controller, "w");
        assert_eq!(running(&controller, "git"), [("14.0.0".into(), is_up)]);
        assert_eq!(widget.condition("Ready")["status"] == "True", is_up);
    }
    assert_eq!(controller.pods("git")[0]["metadata"]["uid"], pod);
    assert_eq!([git.at("/metadata/generation"), widget.at("/metadata/generation")], [1, 1]);
}
