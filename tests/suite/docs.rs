//! The examples in the docs, run as they are written.

use std::path::Path;

use reconcile::config::Config;
use sandbox::{Behaviour, Cluster, Controller, Database, Kind, Plan, World, ZONE_A, quote};
use serde_json::{Value, json};

use crate::{common::*, walk::Walk};

fn pages() -> Vec<String> {
    let files = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs").read_dir().unwrap();
    let names = files.map(|file| format!("docs/{}", file.unwrap().file_name().display()));
    names.filter(|name| name.ends_with(".md")).chain(["README.md".into(), "CHANGELOG.md".into()]).collect()
}

fn blocks(page: &str, language: &str) -> Vec<String> {
    let text = repository_file(page);
    let fenced = text.split("```").skip(1).step_by(2);
    fenced.filter_map(|block| Some(block.strip_prefix(language)?.strip_prefix('\n')?.to_owned())).collect()
}

pub fn yaml_block(page: &str, containing: &str) -> String {
    blocks(page, "yaml").into_iter().find(|block| block.contains(containing)).unwrap()
}

/// The fleet that the manual shows, with these lines in its config file. Soaks are cut short.
fn example_fleet(config: &str) -> (World, Controller) {
    let [staging, zone_a] = Cluster::private();
    let world = World::with_clusters(BINARY, Database::Postgres, &[("staging", staging), (ZONE_A, zone_a)]);
    world.instance(Kind::CODEY, "trial").on("staging").organization("qa").create();
    for (organization, name) in [("acme", "git"), ("bern", "ci"), ("bern", "code"), ("lumen", "forge")] {
        world.instance(Kind::CODEY, name).organization(organization).create();
    }
    configure(&world, config);
    let controller = world.controller();
    (world, controller)
}

fn configure(world: &World, config: &str) {
    world.write_config(format!("{config}\ndefaults: {{soak: 1s, grace: 0}}"));
}

#[test]
fn getting_started_and_rolling_back_go_as_written() {
    let (world, controller) = example_fleet("");
    let size = json!({"size": {"cpu": "1", "memory": "2Gi"}});
    let plan = Plan::named("standard-4").limits("2", "4Gi");
    let orders = world.instance(Kind::POSTGRESQL, "orders").plan(plan).parameters(size).create();
    controller.settle();

    assert_eq!(Walk::through("docs/getting-started.md", "alice", &world).finish(), [0, 1, 0, 0, 0]);
    assert_eq!(orders.at("/spec/parameters/size/cpu"), "2");
    assert_eq!(Walk::through("docs/rollback.md", "alice", &world).finish(), [0, 0, 0, 3]);
    assert_eq!(orders.at("/spec/parameters/size/cpu"), "1");
}

#[test]
fn a_staged_upgrade_goes_as_written() {
    let stages = yaml_block("docs/upgrading.md", "stages");
    let (world, controller) = example_fleet(&stages);
    world.share_store();
    let upgraded = || controller.names_at_version("15.0.0");

    let mut page = Walk::through("docs/upgrading.md", "alice", &world);
    let mut codes = page.until("Change the portal\n");
    ask_for(&world, "15.0.0");
    codes.extend(page.until("Let cron finish\n"));
    assert_eq!(upgraded(), ["trial"]);
    // A day goes by.
    configure(&world, &stages.replace("24h", "0s"));
    codes.extend(page.finish());
    assert_eq!((codes, upgraded().len()), (vec![0, 1, 0, 0, 0], 4));
}

#[test]
fn a_halt_at_night_and_a_hold_go_as_written() {
    let (world, controller) = example_fleet("");
    world.share_store();
    assert_eq!(Walk::through("docs/holds.md", "bob", &world).finish(), [0, 0, 0]);

    controller.on_version("15.0.0", Behaviour::fail());
    ask_for(&world, "15.0.0");
    world.command_as("cron", &["--yes", "--timeout", "5s"]).run().assert_code(3);
    let mut page = Walk::through("docs/on-call.md", "bob", &world);
    let mut codes = page.until("the portal asks for 15.0.1");
    ask_for(&world, "15.0.1");
    codes.extend(page.finish());
    assert_eq!(controller.names_at_version("15.0.1").len(), 5);
    assert_eq!(codes, [3, 0, 0]);
}

#[test]
fn force_delete_goes_as_written() {
    let [cluster] = Cluster::private();
    let world = World::with_clusters(BINARY, Database::Postgres, &[(ZONE_A, cluster)]);
    let wiki = world.instance(Kind::FORGEJO, "old-wiki").organization("nordwind").create();
    let _controller = world.controller_with(Behaviour::broker_down());
    configure(&world, "");
    wiki.delete();
    sandbox::eventually("its deletion has failed", || wiki.condition("Ready")["status"] == "False");

    assert_eq!(Walk::through("docs/force-delete.md", "alice", &world).finish(), [0]);
    assert!(!wiki.exists());
}

#[test]
fn the_manual_has_every_key_and_alert_and_only_flags_that_exist() {
    let all = |pattern: &str, text: &str| -> Vec<String> {
        let found: Vec<_> = regex::Regex::new(pattern).unwrap().captures_iter(text).map(|it| it[1].into()).collect();
        assert!(found.len() > 5, "{pattern}");
        found
    };
    let example = repository_file("docs/config.example.yaml");
    let alerts = repository_file("docs/deploy/alerts.yaml");
    for (names, page) in [(all(r"(?m)^(\w+):", &example), "configuration"), (all(r"alert: (\w+)", &alerts), "on-call")]
    {
        let text = repository_file(&format!("docs/{page}.md"));
        names.iter().for_each(|name| assert!(text.contains(&format!("| `{name}` |")), "{page}.md lacks {name}"));
    }
    // The tests of windows run the one in the example file.
    assert!(example.contains(yaml_block("docs/stages.md", "dayOfWeek").trim_start_matches("windows:\n")));

    let manual: String = pages().iter().map(|page| repository_file(page)).collect();
    let flags = all(r"(--[a-z-]+)", &repository_file("docs/cli.md"));
    for flag in all(r" (--[a-z-]+)", &all(r"`(reconcile [^`]+)`", &manual).join(" ")) {
        assert!(flags.contains(&flag), "there is no flag {flag}");
    }
}

#[test]
fn connecting_another_portal_goes_as_written() {
    let world = World::on(BINARY, Database::Postgres);
    world.add(Kind::WIDGET, "w");
    let (login, namespace) = (quote(&world.cluster(ZONE_A).credentials().plain().to_string()), world.namespace());
    world.portal.sql(&format!(
        "CREATE TABLE sites AS SELECT 'zone-a' AS label, {login} AS login;
         CREATE TABLE subscriptions AS SELECT 'zone-a' AS site, '{namespace}' AS project, 'w' AS slug,
             NULL AS overrides, 2 AS cores, NULL AS cancelled_at"
    ));
    world.write_config(yaml_block("docs/connecting.md", "subscriptions"));

    world.run(&["check"]).assert_code(0);
    world.run(&["--diff"]).assert_code(1).assert_contains("cpu: \"2\"");
}

#[test]
fn the_hardcoded_example_applies_and_the_json_example_is_the_real_output() {
    let world = world();
    let db = world.add(Kind::POSTGRESQL, "db");
    world.portal.set_hardcoded_text("%", "postgresql", &blocks("docs/fields.md", "json")[0]);
    apply(&world, &[]).assert_code(0);
    assert_eq!(db.at("/spec/parameters/service/pgSettings"), json!({"pg_stat_statements.max": "5000"}));
    assert_eq!(db.at("/metadata/labels"), json!({"example.com/tier": "gold"}));

    world.add(Kind::CODEY, "git");
    ask_for(&world, "15.0.0");
    let real = world.run_json(&["--diff", "--service", "codey"]).json();
    let mut documented: Value = serde_json::from_str(&blocks("docs/output.md", "json")[0]).unwrap();
    for pointer in
        ["/portal", "/control_planes/zone-a", "/instances/0/namespace", "/instances/0/changes/0/last_set/time"]
    {
        *documented.pointer_mut(pointer).unwrap() = real.pointer(pointer).unwrap().clone();
    }
    assert_eq!(documented, real);
}

#[test]
fn every_config_example_loads_and_every_link_leads_somewhere() {
    let examples: Vec<_> = pages()
        .iter()
        .flat_map(|page| blocks(page, "yaml"))
        .chain([repository_file("docs/config.example.yaml")])
        .collect();
    assert!(examples.len() > 5);
    for example in examples {
        assert_eq!(Config::parse(&example).err(), None, "{example}");
    }
    let link = regex::Regex::new(r"\]\(([^):#]*)#?([^):]*)\)").unwrap();
    for page in pages() {
        for (_, [file, anchor]) in link.captures_iter(&repository_file(&page)).map(|found| found.extract()) {
            let target = if file.is_empty() { page.clone().into() } else { Path::new(&page).with_file_name(file) };
            let text = repository_file(target.to_str().unwrap())
                .to_lowercase()
                .replace(' ', "-")
                .replace(['.', ',', '\''], "");
            assert!(anchor.is_empty() || text.contains(&format!("#-{anchor}\n")), "{page}: no {file}#{anchor}");
        }
    }
}
