//! Stages and their bake.

use sandbox::{Behaviour, Fault};

use super::*;

#[test]
fn a_change_goes_stage_by_stage_and_no_run_sleeps_through_a_bake() {
    on_both_stores(|world| {
        let instances = staged_fleet(&world);
        world.write_config(stages("24h"));
        ask_for(&world, "15.0.0");
        let looked = diff(&world).assert_code(1).assert_state("paid", "drifted");
        assert_eq!(
            ["staging", "free", "paid"].map(|name| looked.instance(name)["stage"].clone()),
            ["staging", "free", "rest"]
        );

        let first =
            apply(&world, &[]).assert_code(0).assert_state("staging", "applied").assert_state("free", "scheduled");
        assert_says(&reason(&first, "free"), &["stage staging"]);
        assert!((hour(23)..hour(25)).contains(&not_before(&first, "paid")), "{first}");
        cron(&world).assert_code(0).assert_state("paid", "scheduled");
        diff(&world).assert_code(0).assert_state("paid", "scheduled");
        world.run_json(&["status", "--organization", "zug"]).assert_code(0).assert_state("free", "scheduled");
        assert_eq!(versions(&instances), ["15.0.0", "14.0.0", "14.0.0"]);

        world.write_config(stages("0"));
        let proxy = world.proxy(sandbox::ZONE_A);
        assert_eq!(cron(&world).assert_code(0).count("applied"), 2);
        let writes: Vec<_> = proxy.writes().into_iter().filter(|it| it.json().to_string().contains("15.0.0")).collect();
        assert!(writes[0].path.contains("/free") && writes[1].path.contains("/paid"));
    });
}

#[test]
fn selectors_do_not_get_around_stages_and_now_does() {
    let world = world();
    let instances = staged_fleet(&world);
    world.write_config(stages("24h"));
    ask_for(&world, "15.0.0");
    let selectors =
        [["--instance", "paid"], ["--stage", "rest"], ["--control-plane", "zone-a"], ["--where", "name=paid"]];
    for selector in selectors {
        let waiting = apply(&world, &selector).assert_code(1).assert_state("paid", "busy");
        assert_says(&reason(&waiting, "paid"), &["waits for stage", "does not have the change yet"]);
    }
    assert_eq!(count_at(&instances, "14.0.0"), 3);

    apply(&world, &["--stage", "staging"]).assert_code(0).assert_state("staging", "applied");
    apply(&world, &["--instance", "free"]).assert_code(0).assert_state("free", "scheduled");
    apply(&world, &["--instance", "paid", "--now"]).assert_code(0).assert_state("paid", "applied");
    assert_eq!(versions(&instances), ["15.0.0", "14.0.0", "15.0.0"]);
    world.run(&["--diff", "--stage", "stagin"]).assert_code(2).assert_contains("did you mean staging?");
}

#[test]
fn an_earlier_stage_holds_up_the_later_ones_while_it_is_unknown_and_not_while_it_is_held() {
    let world = world();
    let [staging, ..] = staged_fleet(&world);
    world.write_config(stages("24h"));
    ask_for(&world, "15.0.0");
    let proxy = world.proxy(ZONE_B);
    proxy.set_rule(|_| Fault::status(403));
    let waiting = apply(&world, &[]).assert_code(3).assert_state("free", "busy");
    assert_says(&reason(&waiting, "free"), &[&staging.id()]);

    proxy.heal();
    staging.annotate("reconcile/hold", "not this one");
    assert_eq!(apply(&world, &[]).assert_code(0).count("applied"), 2);
}

#[test]
fn a_single_repair_goes_straight_through_and_no_wait_skips_stages() {
    let world = world();
    let instances = staged_fleet(&world);
    world.write_config(stages("24h"));
    ask_for(&world, "15.0.0");
    assert_eq!(apply(&world, &["--no-wait"]).assert_code(0).count("applied"), 3);

    instances[2].patch(serde_json::json!({"spec": {"parameters": {"service": {"majorVersion": "14.0.0"}}}}));
    cron(&world).assert_code(0).assert_state("paid", "applied");
}

#[test]
fn now_skips_neither_the_canary_nor_a_halt() {
    let world = world();
    let instances = staged_fleet(&world);
    let controller = world.controller();
    controller.on_version("15.0.0", Behaviour::fail());
    controller.settle();
    world.write_config(format!("{}windows: [{{open: '{}'}}]", stages("24h"), shut()));
    ask_for(&world, "15.0.0");
    for _ in 0..2 {
        assert_eq!(apply_impatiently(&world, &["--now"]).assert_code(3).count("halted"), 2);
    }
    assert_eq!(count_at(&instances, "15.0.0"), 1);

    // The failed one is corrected although its window is shut.
    ask_for(&world, "15.0.1");
    apply(&world, &[]);
    assert_eq!((count_at(&instances, "15.0.1"), count_at(&instances, "14.0.0")), (1, 2));
}

#[test]
fn the_question_goes_by_stage_and_by_control_plane() {
    let world = world();
    let instances = staged_fleet(&world);
    world.write_config(stages("0"));
    ask_for(&world, "15.0.0");
    let ask = |choice| {
        let mut terminal = world.command(&PATIENT).terminal();
        terminal.expect("by [s]tage, by [c]ontrol plane").send_line(choice);
        terminal
    };

    let mut terminal = ask("c");
    terminal.expect("control plane zone-a: 2 instances").expect("(1/2)").send_line("y");
    terminal.expect("control plane zone-b: 1 instance").expect("(2/2)").send_line("n");
    terminal.wait().assert_code(1).assert_contains("waits for stage staging");
    assert_eq!(count_at(&instances, "14.0.0"), 3);

    let mut terminal = ask("s");
    terminal.expect("stage staging: 1 instance").expect("(1/3)").send_line("y");
    terminal.expect("stage free").expect("(2/3)").send_line("y").expect("stage rest").expect("(3/3)").send_line("n");
    terminal.wait().assert_code(1);
    assert_eq!(versions(&instances), ["15.0.0", "15.0.0", "14.0.0"]);
}

#[test]
fn a_job_for_one_control_plane_knows_when_the_approved_stage_on_another_is_due() {
    let world = world();
    staged_fleet(&world);
    world.write_config(format!("{}windows: [{{stage: staging, open: '{}'}}]", stages("24h"), shut()));
    ask_for(&world, "15.0.0");
    let job = || apply(&world, &["--control-plane", "zone-a"]);

    job().assert_code(1).assert_state("free", "busy");
    assert_eq!(apply(&world, &[]).assert_code(0).count("scheduled"), 3);
    assert_eq!(not_before(&job().assert_code(0).assert_state("free", "scheduled"), "free"), hour(30 + 24));
}
