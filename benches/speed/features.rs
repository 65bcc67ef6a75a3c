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
    let applied = world.run_json(&["--yes", "--no-wait", "--plan", "plan.json"]).assert_code(0).json();
    time("`history`", &["history"], 0);
    time("`history RUN` of that 10%", &["history", applied["run"].as_str().unwrap()], 0);
    time("`rollback --diff` of that 10%", &["rollback", "--diff", "--allow-downgrade"], 1);
    results
}
