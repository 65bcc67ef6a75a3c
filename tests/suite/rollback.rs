//! Every field can be put back.

use std::sync::{
    atomic::{AtomicUsize, Ordering::SeqCst},
    mpsc,
};

use sandbox::{Behaviour, Fault, Kind, Output, World, ZONE_A};
use serde_json::json;

use crate::{common::*, fleets::ask_widgets_for};

#[track_caller]
pub fn roll_back_since(world: &World, run: &str, more: &[&str]) -> Output {
    world.run_json(&[&["rollback", "--since", run, "--yes"], &PATIENT[..], more].concat())
}

#[test]
fn it_restores_every_field_and_cron_does_not_apply_the_change_again() {
    on_both_stores(restores_every_field);
}

fn restores_every_field(world: World) {
    let instances = world.instance(Kind::POSTGRESQL, "db").create_many(3);
    let _controller = world.controller();
    let before: Vec<_> = instances.iter().map(content).collect();
    world
        .portal
        .set_hardcoded("postgresql", json!({VERSION: "16", "spec.parameters.network.serviceType": "LoadBalancer"}));
    world.portal.set_sales_order("acme", "S1");
    let run = run_id(&apply(&world, &[]).assert_code(0));

    world.run(&["rollback", "--yes"]).assert_code(2);
    assert_says(&reason(&roll_back(&world, &run, &[]).assert_code(3), "db-0"), &["--allow-downgrade"]);
    world
        .run(&["rollback", "--diff", "--allow-downgrade"])
        .assert_code(1)
        .assert_contains(&run)
        .assert_contains("# rollback");
    assert_eq!(roll_back(&world, &run, &["--allow-downgrade"]).assert_code(0).count("applied"), 3);
    assert_eq!(instances.iter().map(content).collect::<Vec<_>>(), before);
    assert_eq!(roll_back(&world, &run, &[]).assert_code(0).count("in_sync"), 3);

    for _ in 0..2 {
        world.clear_state();
        assert_eq!(apply(&world, &[]).assert_code(3).count("halted"), 3);
    }
    world.run_json(&["status", "db-0"]).assert_code(3).assert_state("db-0", "halted");
    assert_eq!(apply(&world, &["--retry-failed"]).assert_code(0).count("applied"), 3);
    assert!(instances.iter().all(|instance| instance.annotation(MARK).is_none()));
}

#[test]
fn a_field_that_was_changed_since_is_left_alone_and_reported() {
    let world = world();
    let w = widget(
        &world,
        json!({"description": "old", "replicas": 1}),
        json!({"spec.description": "new", "spec.replicas": 2}),
    );
    let run = run_id(&apply(&world, &[]));
    w.patch(json!({"spec": {"replicas": 5}}));

    let undone = roll_back(&world, &run, &[]).assert_code(1).assert_state("w", "stale");
    assert_says(&reason(&undone, "w"), &["spec.replicas"]);
    assert_eq!([w.at("/spec/description"), w.at("/spec/replicas")], [json!("old"), json!(5)]);
    apply(&world, &[]).assert_state("w", "halted");

    w.recreate();
    w.patch(json!({"spec": {"description": "new"}}));
    roll_back(&world, &run, &[]).assert_state("w", "stale");
    assert_eq!(w.at("/spec/description"), "new");
}

#[test]
fn the_halt_holds_for_another_spelling_and_ends_with_another_value() {
    let world = world();
    let db = world.add(Kind::POSTGRESQL, "db");
    let ask = |disk: &str| world.portal.set_hardcoded("postgresql", json!({"spec.parameters.size.disk": disk}));
    ask("2Gi");
    roll_back(&world, &run_id(&apply(&world, &["--no-wait"])), &["--no-wait"]).assert_code(0);
    ask("2048Mi");
    apply(&world, &[]).assert_state("db", "halted");
    ask("3Gi");
    apply(&world, &[]).assert_state("db", "applied");
    assert_eq!(db.annotation(MARK), None);
}

#[test]
fn a_failed_canary_is_rolled_back_and_the_rest_stay_halted() {
    let world = world();
    let instances = world.instance(Kind::WIDGET, "w").create_many(3);
    let controller = world.controller();
    controller.on_version("2.0", Behaviour::fail());
    ask_widgets_for(&world, "2.0");
    let run = run_id(&apply_impatiently(&world, &[]).assert_code(3));

    assert_eq!(roll_back(&world, &run, &[]).assert_code(0).json()["summary"], json!({"applied": 1}));
    // Its failure stands until it passes with what the portal asks for.
    assert_eq!(apply(&world, &[]).assert_code(3).json()["summary"], json!({"failed": 1, "halted": 2}));
    assert_eq!(count_at(&instances, "1.0"), 3);

    ask_widgets_for(&world, "1.0");
    apply(&world, &[]).assert_code(0);
    assert_eq!(instances[0].annotation(MARK), None);
}

#[test]
fn a_webhook_that_stamps_every_update_does_not_block_it() {
    let world = world();
    let w = widget(&world, json!({}), json!({"spec.description": "new"}));
    let updates = AtomicUsize::new(0);
    let _webhook =
        world.mutating_webhook(ZONE_A, move |object| object["spec"]["replicas"] = json!(updates.fetch_add(1, SeqCst)));
    let run = run_id(&apply(&world, &[]).assert_code(0));
    roll_back(&world, &run, &[]).assert_code(0).assert_state("w", "applied");
    assert_eq!(w.at("/spec/description"), json!(null));
}

#[test]
fn after_a_kill_around_any_write_it_restores_exactly_and_running_again_finishes() {
    for moment in 0..8 {
        let world = world();
        let instances = world.instance(Kind::WIDGET, "w").create_many(2);
        let controller = world.controller();
        let before: Vec<_> = instances.iter().map(content).collect();
        world.portal.set_hardcoded("widget", json!({"spec.version": "2.0", "spec.resources.cpu": "2"}));

        // A rollout of two makes four writes. Each kill comes just before or just after one of them.
        let (proxy, (reached, kill_now)) = (world.proxy(ZONE_A), mpsc::channel());
        let (mut writes_left, lands) = (moment / 2, moment % 2 == 1);
        proxy.set_rule(move |request| match (request.is_write(), writes_left, reached.clone()) {
            (false, ..) => Fault::Pass,
            (true, 0, reached) if lands => Fault::rewrite(move |_| {
                let _ = reached.send(());
                std::thread::sleep(std::time::Duration::from_millis(200));
            }),
            (true, 0, reached) => reached.send(()).map_or(Fault::Silence, |()| Fault::Silence),
            _ => {
                writes_left -= 1;
                Fault::Pass
            }
        });
        let running = world.command(&[&["--yes"], &PATIENT[..]].concat()).spawn();
        kill_now.recv_timeout(std::time::Duration::from_secs(60)).unwrap();
        running.kill().assert_code(137);
        drop(proxy);
        world.portal.set_credentials(ZONE_A, world.cluster(ZONE_A).credentials().plain());
        controller.settle();
        let killed = runs(&world).remove(0);

        let finishes_first = moment % 3 == 1;
        if finishes_first {
            apply(&world, &[]).assert_code(0);
            assert_eq!(count_at(&instances, "2.0"), 2, "moment {moment}");
            assert!(instances.iter().all(|instance| instance.annotation(MARK).is_none()));
        }
        roll_back_since(&world, &killed, &[]).assert_code(0);
        assert_eq!(instances.iter().map(content).collect::<Vec<_>>(), before, "moment {moment}");
    }
}

#[test]
fn undoing_two_runs_in_a_row_keeps_the_halt_and_undoing_the_undo_lifts_it() {
    let world = world();
    let instances = fleet(&world, 2);
    let [first, second] = ["15.0.0", "16.0.0"].map(|version| {
        ask_for(&world, version);
        run_id(&apply(&world, &[]))
    });
    let undos = [second, first].map(|run| run_id(&roll_back(&world, &run, &["--allow-downgrade"]).assert_code(0)));
    assert_eq!((apply(&world, &[]).count("halted"), count_at(&instances, "14.0.0")), (2, 2));

    undos.iter().rev().for_each(|undo| _ = roll_back(&world, undo, &[]).assert_code(0));
    assert_eq!(apply(&world, &[]).assert_code(0).count("in_sync"), 2);
}

#[test]
fn an_instance_that_was_already_put_back_by_hand_is_marked_all_the_same() {
    let world = world();
    let w = widget(&world, json!({"description": "old"}), json!({"spec.description": "new"}));
    let run = run_id(&apply(&world, &[]));
    w.patch(json!({"spec": {"description": "old"}}));

    let mut terminal = world.command(&["rollback"]).terminal();
    terminal.expect("nothing to restore").expect("Mark them?").send_line("");
    terminal.wait().assert_code(0);
    assert_eq!(w.annotation(MARK), None);

    roll_back(&world, &run, &[]).assert_code(0).assert_state("w", "in_sync");
    apply(&world, &[]).assert_state("w", "halted");
    let proxy = world.proxy(ZONE_A);
    roll_back(&world, &run, &[]).assert_code(0);
    assert!(proxy.writes().is_empty());
}

#[test]
fn what_the_run_created_goes_and_what_a_customer_added_beside_it_stays() {
    let world = world();
    let w = widget(&world, json!({}), json!({"spec.settings.config.mailer.PROTOCOL": "smtps"}));
    let run = run_id(&apply(&world, &[]));
    w.patch(json!({"spec": {"settings": {"theme": "dark"}}}));

    roll_back(&world, &run, &[]).assert_code(0).assert_state("w", "applied");
    assert_eq!(w.at("/spec/settings"), json!({"theme": "dark"}));
}

#[test]
fn since_undoes_that_run_and_all_later_ones_within_the_selectors() {
    on_both_stores(|world| {
        let instances = world.instance(Kind::WIDGET, "w").create_many(2);
        let asked = [
            json!({"spec.version": "2.0"}),
            json!({"spec.version": "3.0"}),
            json!({"spec.version": "4.0", "spec.replicas": 2}),
        ];
        let ids = asked.map(|values| {
            world.portal.set_hardcoded("widget", values);
            run_id(&apply(&world, &["--no-wait"]).assert_code(0))
        });

        roll_back_since(&world, &ids[1], &["--instance", "w-1"]).assert_code(0).assert_contains("and 1 later run");
        assert_eq!([version(&instances[0]), version(&instances[1])], ["4.0", "2.0"]);
        assert_eq!(instances[1].at("/spec/replicas"), json!(null));

        // The first rollback is one of the later runs now.
        roll_back_since(&world, &ids[0], &[]).assert_code(0);
        assert_eq!(count_at(&instances, "1.0"), 2);
        assert_eq!(apply(&world, &[]).assert_code(3).count("halted"), 2);
        roll_back_since(&world, "20200101-000000-abcdef", &[]).assert_code(2).assert_contains("there is no run");
    });
}

#[test]
fn before_it_asks_it_says_that_appcat_keeps_running_the_higher_version() {
    let world = world();
    let instances = [world.add(Kind::CODEY, "git"), world.add(Kind::POSTGRESQL, "db")];
    ask_for(&world, "15.0.0");
    world.portal.set_hardcoded("postgresql", json!({VERSION: "17"}));
    apply(&world, &["--no-wait"]).assert_code(0);

    let mut terminal = world.command(&["rollback", "--allow-downgrade"]).terminal();
    terminal.expect("[q]uit");
    let shown = terminal.process.text().split_whitespace().collect::<Vec<_>>().join(" ");
    assert_eq!(shown.matches("AppCat keeps running the higher version").count(), 2, "{shown}");
    assert_says(&shown, &["pinImageTag to its image tag", "move on to a version that works"]);
    terminal.send_line("q");
    terminal.wait().assert_code(1);
    assert_eq!(instances.each_ref().map(version), ["15.0.0", "17"]);
}
