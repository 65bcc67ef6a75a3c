//! The examples in the docs, run as they are written.

use std::path::Path;

use reconcile::config::Config;
use sandbox::{Behaviour, Cluster, Database, Kind, Output, World, ZONE_A, ZONE_B, quote};
use serde_json::{Value, json};

use crate::common::*;

fn pages() -> Vec<String> {
    let files = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs").read_dir().unwrap();
    let names = files.map(|file| format!("docs/{}", file.unwrap().file_name().display()));
    names.filter(|name| name.ends_with(".md")).chain(["README.md".into()]).collect()
}

fn blocks(page: &str, language: &str) -> Vec<String> {
    let text = repository_file(page);
    let fenced = text.split("```").skip(1).step_by(2);
    fenced.filter_map(|block| Some(block.strip_prefix(language)?.strip_prefix('\n')?.to_owned())).collect()
}

pub fn yaml_block(page: &str, containing: &str) -> String {
    blocks(page, "yaml").into_iter().find(|block| block.contains(containing)).unwrap()
}

/// The `sh` examples of a page, one after the other. It fails the test if one is left over.
struct Reader<'a> {
    world: &'a World,
    commands: std::vec::IntoIter<String>,
}

impl<'a> Reader<'a> {
    fn of(page: &str, world: &'a World) -> Self {
        let lines = blocks(page, "sh").concat();
        let commands: Vec<_> = lines
            .lines()
            .filter(|line| line.starts_with("reconcile") || line.starts_with("kubectl"))
            .map(str::to_owned)
            .collect();
        Self { world, commands: commands.into_iter() }
    }

    /// Runs the next one in a terminal, and types `answer` if that is not empty.
    #[track_caller]
    fn next(&mut self, answer: &str, code: i32) -> Output {
        let mut line = self.commands.next().expect("the page has another command");
        if line.contains("RUN") {
            line = line.replace("RUN", &runs(self.world)[0]);
        }
        let script = format!(
            "reconcile() {{ {BINARY} \"$@\"; }}; kubectl() {{ {} \"$@\"; }}; {line}",
            sandbox::kubectl().display()
        );
        let kubeconfig = self.world.write_kubeconfig(&self.world.kubeconfig());
        let mut terminal = self.world.program("sh", &["-c", &script]).env("KUBECONFIG", kubeconfig).terminal();
        if !answer.is_empty() {
            terminal.expect(if answer == "a" { "[q]uit" } else { "type its name" }).send_line(answer);
        }
        terminal.wait().assert_code(code)
    }
}

impl Drop for Reader<'_> {
    fn drop(&mut self) {
        assert!(std::thread::panicking() || self.commands.len() == 0, "not run: {:?}", self.commands);
    }
}

#[test]
fn the_walks_through_upgrading_force_delete_and_cron_go_as_written() {
    let [cluster] = Cluster::private();
    let world = World::with_clusters(BINARY, Database::Sqlite, &[(ZONE_A, cluster.clone()), (ZONE_B, cluster)]);
    let names = [("acme", "git"), ("bern", "ci"), ("bern", "code")];
    let instances =
        names.map(|(organization, name)| world.instance(Kind::CODEY, name).organization(organization).create());
    let wiki = world.instance(Kind::FORGEJO, "old-wiki").on(ZONE_B).organization("nordwind").create();
    let controller = world.controller();
    controller.on_version("15.0.0", Behaviour::fail());
    world.write_config("defaults: {soak: 100ms, timeout: 3s, grace: 0}");
    ask_for(&world, "15.0.0");

    let mut page = Reader::of("docs/upgrading.md", &world);
    page.next("", 1).assert_contains("3 to update");
    page.next("", 0);
    page.next("", 1).assert_contains("2 to update · 1 held");
    page.next("a", 3).assert_contains("1 failed · 1 halted");
    page.next("", 3).assert_contains("Ready=False");
    page.next("", 0);
    page.next("a", 0).assert_contains("1 applied");
    assert_eq!(count_at(&instances, "14.0.0"), 3);
    controller.set(Behaviour::succeed());
    page.next("a", 0).assert_contains("2 applied · 1 held");

    Reader::of("docs/cron.md", &world).next("", 0);
    assert!(world.home().join("reconcile.prom").exists());

    controller.set(Behaviour::broker_down());
    wiki.delete();
    let mut page = Reader::of("docs/force-delete.md", &world);
    page.next("", 0);
    page.next("old-wiki", 0);
    assert!(!wiki.exists());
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

    let mut page = Reader::of("docs/connecting.md", &world);
    page.next("", 0);
    page.next("", 1).assert_contains("cpu: \"2\"");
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
    for pointer in ["/portal", "/control_planes/zone-a", "/instances/0/namespace"] {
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
            let text = repository_file(target.to_str().unwrap()).to_lowercase().replace(' ', "-");
            assert!(anchor.is_empty() || text.contains(&format!("#-{anchor}\n")), "{page}: no {file}#{anchor}");
        }
    }
}
