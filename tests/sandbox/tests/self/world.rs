use sandbox::{Database, Kind, Plan, Signal, World, ZONE_A, ZONE_B};
use serde_json::json;

use crate::world;

#[test]
fn an_instance_is_a_row_and_an_object_on_one_control_plane() {
    for database in Database::BOTH {
        let world = World::on("/bin/sh", database);
        let db = world
            .instance(Kind::POSTGRESQL, "db")
            .on(ZONE_B)
            .organization("Müller & Co's")
            .parameters(json!({"network": {}}))
            .create();
        world.instance(Kind::FORGEJO, "git").create_many(50);
        world.add(Kind::GADGET, "gadget").recreate();
        world.portal.set_hardcoded("postgresql", json!({"spec.a": 1}));
        world.portal.set_sales_order("Müller & Co's", "S1");
        world.portal.set_plan(&db, Plan::named("large").limits("2", "4Gi"));

        assert_eq!(db.at("/spec/parameters/network/ipFilter"), json!(["0.0.0.0/0"]));
        assert!(!world.cluster(ZONE_A).object(db.kind, &db.namespace, "db").exists());
        assert_eq!(world.cluster(ZONE_A).list(Kind::FORGEJO, &world.namespace()).len(), 50);
        let counts =
            world.portal.sql("SELECT count(*), count(compute_plan_assignment_id), NULL FROM core_serviceinstance");
        assert_eq!(counts, [[Some("52".into()), Some("1".into()), None]]);
    }
}

#[test]
fn a_restricted_user_may_get_and_may_not_list() {
    let world = world();
    let widget = world.add(Kind::WIDGET, "widget");
    let cluster = world.cluster(ZONE_A);
    let user = cluster.with_token(&cluster.user_with_verbs(&["get", "patch"]).token);
    assert_eq!(user.request("GET", &widget.path(), None).0, 200);
    assert_eq!(user.request("GET", &Kind::WIDGET.path(""), None).0, 403);
}

#[test]
fn kubectl_logs_in_with_a_token_or_a_certificate() {
    let world = world();
    world.add(Kind::WIDGET, "mine");
    let get = ["get", "widgets", "-n", &world.namespace()];
    world.kubectl(ZONE_A, &get).run().assert_code(0).assert_contains("mine");
    let mut config = world.kubeconfig();
    config["users"][0]["user"] = sandbox::client_certificate_user();
    world.kubectl(ZONE_A, &get).env("KUBECONFIG", world.write_kubeconfig(&config)).run().assert_contains("mine");
}

#[test]
fn commands_get_a_clean_environment_signals_and_a_terminal() {
    let world = world();
    world
        .run(&["-c", "env; exit 3"])
        .assert_code(3)
        .assert_contains("RECONCILE_STATE_DIR")
        .assert_lacks("CARGO_PKG")
        .assert_lacks("RECONCILE_CONFIG");

    let mut running = world.command(&["-c", "echo up; exec sleep 60"]).spawn();
    running.expect("up");
    running.signal(Signal::TERM);
    running.wait().assert_code(143);

    let script = r"test -t 0 && printf '\033[1mna\033[0mme? ' && read name && echo hello $name && exec sleep 60";
    let mut terminal = world.command(&["-c", script]).terminal();
    terminal.expect("name?").send_line("you").expect("hello you").send("\x03");
    terminal.wait().assert_code(130);
}
