//! What a rollback removes and what it keeps, for one run and for several together.

use proptest::prelude::*;
use reconcile::{
    model::{Change, Object},
    plan::{Undo, diff},
    profile::{DesiredField, Profile},
};
use sandbox::{Kind, ZONE_A};
use serde_json::{Value, json};

use crate::{common::*, properties::seeded};

const NOW: [&str; 1] = ["--no-wait"];

#[test]
fn what_the_run_created_goes_and_what_the_customer_added_beside_it_stays() {
    let cases = [
        (json!({"theme": "dark"}), json!({"theme": "dark"})),
        (json!({"config": {"ui": {"A": 1}}}), json!({"config": {"ui": {"A": 1}}})),
        (json!({"config": {"mailer": {"FROM": "me"}}}), json!({"config": {"mailer": {"FROM": "me"}}})),
    ];
    for (added, expected) in cases {
        let world = world();
        let w = widget(&world, json!({}), json!({"spec.settings.config.mailer.PROTOCOL": "smtps"}));
        let run = run_id(&apply(&world, &NOW));
        w.patch(json!({"spec": {"settings": added}}));
        roll_back(&world, &run, &NOW).assert_code(0).assert_state("w", "applied");
        assert_eq!(w.at("/spec/settings"), expected);
        roll_back(&world, &run, &NOW).assert_code(0).assert_state("w", "in_sync");
    }
}

#[test]
fn a_created_field_that_the_customer_changed_is_left_and_its_sibling_goes() {
    let world = world();
    let w = widget(&world, json!({}), json!({"spec.settings.mailer": {"PROTOCOL": "smtps", "PORT": 465}}));
    let run = run_id(&apply(&world, &NOW));
    w.patch(json!({"spec": {"settings": {"mailer": {"PORT": 587}}}}));
    let undone = roll_back(&world, &run, &NOW).assert_state("w", "stale");
    assert_says(&reason(&undone, "w"), &["spec.settings.mailer.PORT"]);
    assert_eq!(w.at("/spec/settings"), json!({"mailer": {"PORT": 587}}));
}

#[test]
fn in_a_parent_that_has_to_stay_a_created_field_falls_back_to_its_default() {
    let world = world();
    let db = world.add(Kind::POSTGRESQL, "db");
    world.portal.set_hardcoded("postgresql", json!({"spec.parameters.network.serviceType": "LoadBalancer"}));
    let run = run_id(&apply(&world, &NOW));
    db.patch(json!({"spec": {"parameters": {"network": {"ipFilter": ["10.0.0.0/8"]}}}}));
    roll_back(&world, &run, &NOW).assert_code(0).assert_state("db", "applied");
    assert_eq!(db.at("/spec/parameters/network"), json!({"ipFilter": ["10.0.0.0/8"], "serviceType": "ClusterIP"}));
}

#[test]
fn a_created_field_that_the_server_puts_back_is_told_of() {
    let world = world();
    widget(&world, json!({}), json!({"spec.description": "new"}));
    let run = run_id(&apply(&world, &NOW));
    let _webhook = world.mutating_webhook(ZONE_A, |object| object["spec"]["description"] = json!("new"));
    roll_back(&world, &run, &NOW).assert_contains("spec.description stays as it is");
}

#[test]
fn a_whole_list_is_restored_after_a_reorder_but_not_over_an_added_item() {
    for (since, expected) in [(json!(["c", "b"]), json!(["a"])), (json!(["b", "c", "d"]), json!(["b", "c", "d"]))] {
        let world = world();
        let w = widget(&world, json!({"tags": ["a"]}), json!({"spec.tags": ["b", "c"]}));
        let run = run_id(&apply(&world, &NOW));
        w.patch(json!({"spec": {"tags": since}}));
        roll_back(&world, &run, &NOW);
        assert_eq!(w.at("/spec/tags"), expected);
    }
}

fn object(spec: &Value) -> Object {
    Object::from_json(json!({"metadata": {"name": "x", "uid": "u"}, "spec": spec}).to_string().as_bytes()).unwrap()
}

/// Writes one field as a run would, unless that would be refused.
fn write(live: &mut Object, path: &str, value: &Value) -> Option<Undo> {
    let value = Some(value.clone()).filter(|value| !value.is_null());
    let field = DesiredField { path: path.parse().unwrap(), value, source: reconcile::model::Source::Hardcoded };
    live.locate(&field.path).ok()?;
    let mut change = Change { fields: diff::differing(&Profile::default(), live, [&field]), ..Change::default() };
    diff::check_parents(&change, live).ok()?;
    diff::complete(&mut change, live);
    *live = change.applied_to(live);
    Some(Undo::new("u".into(), change))
}

/// The spec after the rollback, and the paths that it leaves alone.
fn undone(undo: &Undo, live: &Object) -> (Value, Vec<String>) {
    let restoration = undo.restoration(&Profile::default(), live);
    let fields = diff::differing(&Profile::default(), live, &restoration.desired);
    let after = Change { fields, ..Change::default() }.applied_to(live);
    (after.root["spec"].clone(), restoration.left_alone.iter().map(ToString::to_string).collect())
}

#[test]
fn two_runs_give_the_oldest_old_value_whatever_happened_between_them() {
    let mut live = object(&json!({"a": 1}));
    let first = write(&mut live, "spec.a", &json!(2)).unwrap();
    let after_first = live.clone();
    write(&mut live, "spec.a", &json!("by hand"));
    let both = first.followed_by(write(&mut live, "spec.a", &json!(3)).unwrap());

    let [field] = &both.change.fields[..] else { panic!("not one field") };
    assert_eq!((&field.old, &field.new), (&Some(json!(1)), &Some(json!(3))));
    // The second run's write may never have landed, and the rollback may have been run before.
    for now in [&live, &after_first, &object(&json!({"a": 1}))] {
        assert_eq!(undone(&both, now), (json!({"a": 1}), vec![]));
    }
    assert_eq!(undone(&both, &object(&json!({"a": 4}))), (json!({"a": 4}), vec!["spec.a".into()]));
}

#[test]
fn one_position_in_two_runs_can_be_two_items() {
    let mut live = object(&json!({"l": [{"name": "a", "n": 1}, {"name": "b", "n": 2}]}));
    let first = write(&mut live, "spec.l[0].n", &json!(9)).unwrap();
    std::sync::Arc::make_mut(&mut live.root)["spec"]["l"].as_array_mut().unwrap().reverse();
    let both = first.followed_by(write(&mut live, "spec.l[0].n", &json!(9)).unwrap());
    assert_eq!(undone(&both, &live).0, json!({"l": [{"name": "b", "n": 2}, {"name": "a", "n": 1}]}));
}

fn writes() -> impl Strategy<Value = Vec<(&'static str, Value)>> {
    const PATHS: &[&str] = &[
        "spec.a",
        "spec.a.b",
        "spec.a.b.c",
        "spec.a.d",
        "spec.new",
        "spec.new.x.y",
        "spec.new.x.z",
        "spec.l",
        "spec.l[0].n",
        "spec.l[1].n",
        "spec.l[name=b].n",
        "spec.l[name=a].m.k",
        "spec.l[0].m",
        "spec.l[0].name",
    ];
    let values = vec![
        json!(null),
        json!(1),
        json!(2),
        json!("c"),
        json!([{"name": "b", "n": 5}, {"name": "a"}]),
        json!([{"n": 1}, {"n": 1}]),
    ];
    prop::collection::vec((prop::sample::select(PATHS), prop::sample::select(values)), 1..7)
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn undoing_any_runs_together_gives_the_object_before_the_first(writes in writes()) {
        let spec = json!({"a": {"b": {"c": 0}}, "l": [{"name": "a", "n": 0}, {"name": "b", "n": 1}]});
        let mut live = object(&spec);
        let undos: Vec<_> = writes.iter().filter_map(|(path, value)| write(&mut live, path, value)).collect();
        let from_left = undos.iter().cloned().reduce(Undo::followed_by);
        let from_right = undos.into_iter().rev().reduce(|later, earlier| earlier.followed_by(later));
        for undo in from_left.iter().chain(&from_right) {
            prop_assert_eq!(undone(undo, &live), (spec.clone(), vec![]));
        }
    }
}
