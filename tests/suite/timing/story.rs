//! A new version from its preview to its last customer, with two people and cron on PostgreSQL.

use sandbox::{Behaviour, Chat, Controller, Database};

use super::*;
use crate::notify_rules::assert_heard;

struct Team {
    world: World,
    chat: Chat,
    controller: Controller,
    /// `staging`, `free`, `paid` and `night`.
    instances: Vec<Instance>,
}

impl Team {
    fn new() -> Self {
        let world = World::on(BINARY, Database::Postgres);
        world.share_store();
        let mut instances = staged_fleet(&world).to_vec();
        instances.push(world.instance(Kind::CODEY, "night").organization("bern").create());
        let team = Self { chat: world.chat(), controller: world.controller(), instances, world };
        team.controller.settle();
        team.configure("24h", &shut());
        team
    }

    fn configure(&self, bake: &str, night: &str) {
        let windows =
            format!("windows:\n- {{open: '{}'}}\n- {{organization: bern, open: '{night}'}}\n", window(hour(-3), 72));
        self.world.write_config(stages(bake) + &windows);
    }

    #[track_caller]
    fn run(&self, user: &str, arguments: &[&str]) -> Output {
        self.chat.hears(self.world.command_as(user, arguments)).run()
    }

    #[track_caller]
    fn cron(&self) -> Output {
        self.run("cron", &["--yes", "--max-changes", "1", "-o", "json"])
    }

    /// Alice previews the version, puts it into the portal, and approves what was reviewed.
    fn approve(&self, timeout: &str) -> Output {
        let set = format!("{VERSION}=15.0.0");
        let preview = self.run("alice", &["--diff", "--set", &set, "--save", "plan.json", "-o", "markdown"]);
        assert_says(&preview.assert_code(1).stdout, &["```diff", "majorVersion: \"15.0.0\"", "4 instances"]);
        self.cron().assert_code(0);
        ask_for(&self.world, "15.0.0");
        assert_eq!(self.cron().assert_code(1).count("drifted"), 4);
        assert_heard(&self.chat.take(), &["needs a person to review it"]);

        let arguments = ["--plan", "plan.json", "--soak", "100ms", "--timeout", timeout];
        let mut terminal = self.chat.hears(self.world.command_as("alice", &arguments)).terminal();
        terminal.expect("1 canary").expect(&self.instances[0].id()).expect("Apply to 4 instances?").send_line("a");
        terminal.wait()
    }
}

#[test]
fn one_yes_takes_a_good_version_through_every_stage_and_window() {
    let team = Team::new();
    team.approve("1m").assert_code(0).assert_contains("1 applied · 3 scheduled").assert_lacks("--state-url");
    assert_eq!(team.cron().assert_code(0).count("scheduled"), 3);
    assert_heard(&team.chat.take(), &["`alice@"]);

    team.run("bob", &["hold", "--service", "codey", "--reason", "reading the logs"]).assert_code(0);
    team.configure("0", &shut());
    assert_eq!(team.cron().assert_code(0).count("held"), 4);
    assert_eq!(versions(&team.instances), ["15.0.0", "14.0.0", "14.0.0", "14.0.0"]);
    team.run("bob", &["release", "1"]).assert_code(0);

    let staged = team.cron().assert_code(0).assert_state("night", "scheduled");
    assert_eq!(staged.instance("paid")["health"], "ready");
    assert_heard(&team.chat.take(), &[]);
    team.configure("0", &open());
    team.cron().assert_code(0).assert_state("night", "applied");
    assert_eq!(team.cron().assert_code(0).count("in_sync"), 4);

    assert_eq!(team.controller.names_at_version("15.0.0"), ["staging", "free", "paid", "night"]);
    assert_heard(&team.chat.take(), &["the rollout has finished."]);
}

#[test]
fn a_version_that_fails_in_staging_never_reaches_production() {
    let team = Team::new();
    team.controller.on_version("15.0.0", Behaviour::fail());
    team.approve("3s").assert_code(3).assert_contains("CrashLoopBackOff");
    team.configure("0", &open());
    assert_eq!(team.cron().assert_code(3).count("halted"), 3);
    team.run("bob", &["--yes", "--now", "--control-plane", "zone-a"]).assert_code(3);
    assert_heard(&team.chat.take(), &["has started", "CrashLoopBackOff"]);

    team.run("bob", &[&["rollback", &runs(&team.world)[0], "--yes", "--allow-downgrade"], &PATIENT[..]].concat())
        .assert_code(0);
    ask_for(&team.world, "14.0.0");
    // AppCat keeps running the higher version, so somebody has to mend it.
    team.controller.heal("staging");
    team.run("cron", &["--yes", "--max-changes", "1", "--soak", "100ms"]).assert_code(0);
    assert_eq!(team.controller.names_at_version("15.0.0"), ["staging"]);
    assert_heard(&team.chat.take(), &["rolled back"]);
}

#[test]
fn a_version_that_fails_in_staging_during_the_bake_never_reaches_production() {
    let team = Team::new();
    team.approve("3s").assert_code(0);
    team.controller.break_down("staging");
    team.configure("0", &open());
    assert_eq!(team.cron().assert_code(3).count("halted"), 3);
    assert_eq!(team.controller.names_at_version("15.0.0"), ["staging"]);
    assert_heard(&team.chat.take(), &["has started", "failed after it had passed"]);
}
