//! Everything else that users call, on both databases, small and large.

use sandbox::{Database, ZONE_A};

use crate::{
    fleet::Fleet,
    measure::{heading, medians, run},
};

const TEMPLATE: &str = r#"annotations:
  billing.servala.com/salesOrderID: "{{ 'S0042' if live.spec.parameters.size.memory | gibibytes > 1 else row.name }}"
  unused: "{% if row.plan == 'other' %}{{ live.spec | tojson }}{% endif %}"
"#;

/// The windows are shut for most of the week, and take the most work: a zone, and a template for each instance.
const TIMING: &str = r#"stages:
  - {name: first, organization: org-0, bake: 24h}
  - {name: second, where: "name=git-*-1*"}
windows:
  - {open: "Tue,Sat 03:00-03:01 Europe/Zurich"}
  - {open: "{{ 'Tue' if row.name < 'git-5' else 'Sat' }} 02:00 for 3h Europe/Zurich"}
"#;

pub fn time() {
    let columns = Database::BOTH.into_iter().flat_map(|database| [100, 10_000].map(|size| (database, size)));
    let results: Vec<_> = columns.map(|(database, size)| time_all(&Fleet::new(database, size))).collect();
    heading(
        "Other commands, in seconds",
        &["Work", "SQLite, 100", "SQLite, 10,000", "PostgreSQL, 100", "PostgreSQL, 10,000"],
    );
    for (place, (work, _)) in results[0].iter().enumerate() {
        let figures: Vec<_> = results.iter().map(|column| format!("{:.3}", column[place].1)).collect();
        println!("| {work} | {} |", figures.join(" | "));
    }
}

fn time_all(fleet: &Fleet) -> Vec<(&'static str, f64)> {
    let (world, cluster) = (&fleet.world, fleet.world.cluster(ZONE_A));
    let mut results = Vec::new();
    let mut time =
        |work, arguments: &[&str], code| results.push((work, medians(3, || [run(world.command(arguments), code)])[0]));
    let one = fleet.instances[0].id();

    time("`--diff`, in sync", &["--diff"], 0);
    time("`--diff -o json`", &["--diff", "-o", "json"], 0);
    time("`status`", &["status"], 0);
    time("`status INSTANCE`", &["status", &one], 0);
    time("`status -o markdown`", &["status", "-o", "markdown"], 0);
    time("`status --attention`", &["status", "--attention"], 0);
    time("`--diff --where`", &["--diff", "--where", "organization!=org-1*"], 0);
    time("`hold --service`", &["hold", "--service", "forgejo", "--reason", "timing", "--until", "1s"], 0);
    std::thread::sleep(std::time::Duration::from_secs(1));
    time("`check`", &["check"], 0);
    time("`force-delete --diff`", &["force-delete", &one, "--diff"], 0);
    world.write_config(TEMPLATE);
    time("`--diff` with a template", &["--diff"], 0);
    world.write_config("encryption: {secret_keys: secret, salt_keys: salt}");
    world.portal.set_credentials(ZONE_A, cluster.credentials().encrypted("secret", "salt"));
    time("`--diff`, encrypted credentials", &["--diff"], 0);
    world.portal.set_credentials(ZONE_A, cluster.user_with_verbs(&["get", "patch"]).plain());
    time("`--diff`, role without list", &["--diff"], 0);
    world.portal.set_credentials(ZONE_A, cluster.credentials().plain());

    fleet.set_live(10, 13);
    time("`--diff --save`, 10% drifted", &["--diff", "--save", "plan.json"], 1);
    time("`--diff --expand`, 10% drifted", &["--diff", "--expand"], 1);
    time("`--diff --plan`, 10% drifted", &["--diff", "--plan", "plan.json"], 1);
    time("`--diff -o markdown`, 10% drifted", &["--diff", "-o", "markdown"], 1);
    time(
        "`--diff --set`, a tenth of the fleet",
        &["--diff", "--organization", "org-*0", "--set", "spec.parameters.instances=1"],
        1,
    );
    let timing = world.write("timing.yaml", TIMING);
    time("`--diff` with stages and windows, 10% drifted", &["--diff", "--config", &timing], 1);
    time("`--yes` that leaves those scheduled", &["--yes", "--config", &timing], 0);
    let applied = world.run_json(&["--yes", "--no-wait", "--plan", "plan.json"]).assert_code(0).json();
    time("`history`", &["history"], 0);
    time("`history RUN` of that 10%", &["history", applied["run"].as_str().unwrap()], 0);
    time("`rollback --diff` of that 10%", &["rollback", "--diff", "--allow-downgrade"], 1);
    results
}
