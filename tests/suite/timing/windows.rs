//! Windows from the config file, the portal and the objects.

use serde_json::{Value, json};

use super::*;

/// The `window` column, which `set_sales_order` fills for an organization.
const QUERY: &str = "queries:
  instances: |
    SELECT 'zone-a' AS control_plane, org.namespace, inst.name, 'codey.io/v1' AS api_version,
           'CodeyInstance' AS kind, org.name AS organization, ctx.hardcoded_parameters AS hardcoded,
           org.odoo_sale_order_name AS \"window\"
    FROM core_serviceinstance inst JOIN core_organization org ON org.id = inst.organization_id
    JOIN core_controlplanecrd ctx ON ctx.id = inst.context_id
";

#[test]
fn spec_waits_for_its_window_even_with_no_wait_and_metadata_does_not() {
    let world = world();
    let (instances, w) = (fleet(&world, 2), world.add(Kind::WIDGET, "w"));
    let opens = hour(30);
    set_window(&world, &window(opens, 3));
    ask_for(&world, "15.0.0");
    world.portal.set_hardcoded("widget", json!({"metadata.labels.tier": "gold"}));

    let waiting = apply(&world, &["--no-wait"]).assert_code(0).assert_state("git-0", "scheduled");
    assert_eq!(not_before(&waiting, "git-1"), opens);
    assert_eq!((count_at(&instances, "14.0.0"), w.at("/metadata/labels/tier")), (2, json!("gold")));

    assert_eq!(apply(&world, &["--now"]).assert_code(0).count("applied"), 2);
}

#[test]
fn the_column_and_every_entry_that_fits_must_be_open_and_a_bad_one_refuses_its_instance() {
    let world = world();
    let (soon, later) = (hour(3), hour(40));
    let columns = [
        ("none", String::new()),
        ("open", format!("{}; {}", shut(), open())),
        ("soon", window(soon, 2)),
        ("both", window(hour(-3), 50)),
        ("apart", window(hour(100), 2)),
        ("bad", "Tue 22:00-04:00 Europe/Zurik".into()),
    ];
    for (name, column) in &columns {
        world.instance(Kind::CODEY, name).organization(name).create();
        world.portal.set_sales_order(name, column);
    }
    let entries = json!([{"open": [window(hour(-3), 60)]}, {"organization": "both", "open": window(later, 2)}]);
    world.write_config(format!("{QUERY}windows: {entries}"));
    ask_for(&world, "15.0.0");

    let applied = apply(&world, &[]).assert_code(3);
    let states = columns.each_ref().map(|(name, _)| applied.state_of(name));
    assert_eq!(states, ["applied", "applied", "scheduled", "scheduled", "refused", "refused"], "{applied}");
    assert_eq!([not_before(&applied, "soon"), not_before(&applied, "both")], [soon, later]);
    assert_says(&reason(&applied, "apart"), &["never open at the same time"]);
    assert_says(&reason(&applied, "bad"), &["column window", "Europe/Zurik", "Europe/Zurich"]);

    world.portal.set_sales_order("soon", &open());
    cron(&world).assert_state("soon", "applied").assert_state("both", "scheduled");
}

#[test]
fn the_documented_template_reads_the_maintenance_slot_of_a_claim() {
    let world = world();
    let example: Value = serde_yaml::from_str(&repository_file("docs/config.example.yaml")).unwrap();
    world.write_config(json!({"windows": [example["windows"][2]]}).to_string());
    let slot = |time: Timestamp| json!({"dayOfWeek": time.strftime("%A").to_string().to_lowercase(), "timeOfDay": time.strftime("%T").to_string()});
    let (now, later) = (hour(-1), hour(30));
    let claim = |name| world.instance(Kind::FORGEJO, name);
    let ready = json!([{"type": "Synced", "status": "True"}, {"type": "Ready", "status": "True"}]);
    let chosen = |time| json!({"conditions": ready, "schedules": {"maintenance": slot(time)}});
    claim("own").parameters(json!({"maintenance": slot(now)})).status(chosen(later)).create();
    claim("chosen").status(chosen(later)).create();
    claim("neither").create();
    world.add(Kind::POSTGRESQL, "db");
    world.portal.set_hardcoded("forgejo", json!({VERSION: "15.0.0"}));

    let applied = apply(&world, &[]).assert_code(3).assert_state("own", "applied").assert_state("neither", "refused");
    assert_eq!(not_before(&applied, "chosen"), later);
    assert_says(&reason(&applied, "neither"), &["window 1 in the config file", "its template"]);
}

#[test]
fn the_canary_is_the_one_whose_window_opens_first_and_is_named_before_the_question() {
    let world = world();
    let instances = ["acme", "bern"].map(|name| world.instance(Kind::CODEY, name).organization(name).create());
    let windows = [("acme", window(hour(50), 2)), ("bern", shut())];
    let entries = windows.map(|(organization, open)| json!({"organization": organization, "open": open}));
    world.write_config(json!({"windows": entries}).to_string());
    ask_for(&world, "15.0.0");

    let mut terminal = world.command(&PATIENT).terminal();
    terminal.expect("2 instances scheduled").expect("canary is").expect(&instances[1].id());
    terminal.expect("[q]uit").send_line("a");
    terminal.wait().assert_code(0).assert_contains("2 scheduled").assert_contains("--state-url");
    // What has been approved is not put to the operator again.
    world.command(&[]).terminal().wait().assert_code(0).assert_lacks("[q]uit");
    assert_eq!(count_at(&instances, "14.0.0"), 2);
}
