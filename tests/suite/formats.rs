//! Samples of what is stored, from `tests/data/formats`. Each release must open all of them.

use std::collections::BTreeMap;

use sandbox::{Behaviour, Controller, Fault, FaultProxy, Instance, Kind, World, ZONE_A};
use serde_json::{Value, json};

use crate::{
    common::*,
    rollback::roll_back_since,
    store_failures::{change_store, has_shared_store},
};

/// The folders whose objects have annotations of format 1, and of format 2.
const ANNOTATED: [&str; 2] = ["first-release", "store-1"];

/// The Widgets of a folder's `objects.json`, made again. Each is `SERVICE-NUMBER`, and the portal asks
/// of each what it did then.
pub struct Sample {
    pub world: World,
    controller: Controller,
    folder: &'static str,
    instances: BTreeMap<String, Instance>,
    /// Each object's UID in the sample, and now. An API server takes no UID from its client.
    uids: Vec<(String, String)>,
}

impl Sample {
    /// Only the instances of these services are made.
    pub fn new(world: World, folder: &'static str, services: &[&str]) -> Self {
        let objects: Vec<Value> =
            serde_json::from_str(&repository_file(&format!("tests/data/formats/{folder}/objects.json"))).unwrap();
        let (controller, mut instances, mut uids) = (world.controller(), BTreeMap::new(), Vec::new());
        for object in objects {
            let name = object["name"].as_str().unwrap();
            let Some(service) = services.iter().find(|service| name.starts_with(**service)) else { continue };
            let content = json!({"metadata": {"annotations": object["annotations"]}, "spec": object["spec"]});
            let instance = world.instance(Kind::WIDGET, name).service(service).merge(content).create();
            world.portal.set_hardcoded(service, json!({"spec.version": "2.0", "spec.password": "new-dummy"}));
            if object["ready"] == false {
                controller.convert(name, Behaviour::fail());
            }
            uids.push(
                [&object["uid"], &instance.at("/metadata/uid")].map(|uid| uid.as_str().unwrap().to_owned()).into(),
            );
            instances.insert(name.to_owned(), instance);
        }
        controller.settle();
        Self { world, controller, folder, instances, uids }
    }

    pub fn instance(&self, name: &str) -> &Instance {
        &self.instances[name]
    }

    pub fn versions(&self) -> Vec<String> {
        self.instances.values().map(version).collect()
    }

    /// One of its files, about this world's namespace.
    pub fn file(&self, name: &str) -> String {
        let text = repository_file(&format!("tests/data/formats/{}/{name}", self.folder));
        text.replace("sample-acme", &self.world.namespace())
    }

    /// The same, about the objects that were made again.
    pub fn file_with_new_uids(&self, name: &str) -> String {
        self.uids.iter().fold(self.file(name), |text, (then, now)| text.replace(then, now))
    }

    /// Shows the product the objects under their UIDs of then, which digests in a sample may cover.
    /// That is good for reading only.
    pub fn show_old_uids(&self) -> FaultProxy {
        let (proxy, uids) = (self.world.proxy(ZONE_A), self.uids.clone());
        let rewrite = Fault::rewrite(move |answer| {
            let text = uids.iter().fold(answer.to_string(), |text, (then, now)| text.replace(now, then));
            *answer = serde_json::from_str(&text).unwrap();
        });
        proxy.set_rule(move |_| rewrite.clone());
        proxy
    }
}

#[test]
fn an_annotation_s_halt_holds_also_once_its_instance_is_gone() {
    for (folder, is_shared) in ANNOTATED.into_iter().zip([true, false]) {
        let sample = Sample::new(world(), folder, &["failed", "undone"]);
        let world = &sample.world;
        if is_shared {
            world.share_store();
        }
        for looked in [diff(world), apply(world, &[])] {
            assert_eq!(looked.assert_code(3).json()["summary"], json!({"failed": 1, "halted": 3}), "{folder}");
        }
        for name in ["failed-0", "undone-0"] {
            sample.instance(name).delete();
            world.portal.remove(sample.instance(name));
        }
        sample.instance("undone-1").patch(json!({"metadata": {"annotations": {MARK: null}}}));
        assert_eq!(apply(world, &[]).assert_code(3).json()["summary"], json!({"halted": 2}), "{folder}");
        assert_eq!(apply(world, &["--retry-failed"]).assert_code(0).json()["summary"], json!({"applied": 2}));
    }
}

#[test]
fn an_annotation_s_unfinished_canary_is_judged_before_anything_else_is_written() {
    for folder in ANNOTATED {
        let healthy = Sample::new(world(), folder, &["unfinished"]);
        healthy.controller.heal("unfinished-0");
        apply(&healthy.world, &[]).assert_code(0).assert_state("unfinished-1", "applied");
        assert_eq!(healthy.instance("unfinished-0").annotation(MARK), None, "{folder}");

        let broken = Sample::new(world(), folder, &["unfinished"]);
        broken.controller.break_down("unfinished-0");
        apply_impatiently(&broken.world, &[]).assert_code(3).assert_state("unfinished-1", "halted");
        assert_eq!(broken.versions(), ["2.0", "1.0"], "{folder}");
    }
}

/// Fills the world's store from the sample's SQL, and takes the annotations away, so that only the store can tell.
fn load_store(sample: &Sample, sql: &str) {
    let world = &sample.world;
    // An approval lapses after 30 days.
    let approved = regex::Regex::new(r#"(INTO reconcile.approvals .*"at":")[^"]*"#).unwrap();
    let sql = approved.replace_all(sql, format!("${{1}}{}", jiff::Timestamp::now()));
    change_store(world, &if has_shared_store(world) { format!("CREATE SCHEMA reconcile; {sql}") } else { sql.into() });

    let in_three_days = (jiff::Timestamp::now() + jiff::SignedDuration::from_hours(72)).strftime("%a");
    let file = world.state_dir().join("state.db");
    world.write_config(format!(
        "state_url: sqlite:{}\nwindows: [{{open: '{in_three_days} 02:00-03:00'}}]\n",
        file.display()
    ));
    for instance in sample.instances.values() {
        instance.patch(json!({"metadata": {"annotations": {MARK: null}}}));
    }
}

#[test]
fn a_store_of_format_1_opens_with_its_halt_block_approval_hold_and_runs() {
    on_both_stores(|world| {
        let services = ["upgraded", "failed", "unfinished", "undone", "scheduled", "held"];
        let sample = Sample::new(world.clone(), "store-1", &services);
        load_store(&sample, &sample.file("store.sql"));
        let _proxy = sample.show_old_uids();

        let looked = world.run_json(&["--diff", "--no-dry-run"]).assert_code(3);
        for (name, state, why) in [
            ("upgraded-1", "in_sync", ""),
            ("failed-0", "failed", "The service does not start"),
            ("failed-1", "halted", "failed-0"),
            ("unfinished-0", "busy", "has not passed yet"),
            ("undone-1", "halted", ""),
            ("scheduled-1", "scheduled", ""),
            ("held-1", "held", "by operator@example: an audit"),
        ] {
            assert_eq!(looked.state_of(name), state, "{looked}");
            assert_says(&reason(&looked, name), &[why]);
        }

        let ids = runs(&world);
        let shown = ids.iter().rev().map(|id| world.run_json(&["history", id]).assert_code(0).json()["runs"][0].take());
        let shown = shown.map(|run| json!([run["command"], run["instances"][0]["name"], run["instances"][0]["state"]]));
        assert_eq!(
            Value::from_iter(shown),
            json!([
                ["apply", "upgraded-0", "applied"],
                ["apply", "upgraded-0", "applied"],
                ["apply", "failed-0", "failed"],
                ["apply", "undone-0", "applied"],
                ["rollback", "undone-0", "applied"],
                ["apply", null, null],
                ["apply", "unfinished-0", "applied"],
            ])
        );

        let (first, plan) = (ids.last().unwrap(), world.write("plan.json", sample.file("plan-since.json")));
        let planned = world.run_json(&["rollback", "--since", first, "--plan", &plan, "--diff", "--no-dry-run"]);
        assert_eq!(planned.assert_code(1).json()["summary"], json!({"drifted": 2}));
    });
}

#[test]
fn a_store_of_format_1_can_be_written_and_its_runs_rolled_back() {
    on_both_stores(|world| {
        let sample = Sample::new(world.clone(), "store-1", &["upgraded", "failed"]);
        load_store(&sample, &sample.file_with_new_uids("store.sql"));

        roll_back_since(&world, &runs(&world).pop().unwrap(), &["--service", "upgraded"]).assert_code(0);
        assert_eq!(sample.instance("upgraded-1").at("/spec/password"), "old-dummy");
        assert_eq!(apply(&world, &["--now"]).assert_code(3).json()["summary"], json!({"failed": 1, "halted": 3}));
        assert_eq!(sample.versions(), ["2.0", "1.0", "1.0", "1.0"]);
        world.run(&["release", "1"]).assert_code(0).assert_contains("Lifted hold 1");
    });
}
