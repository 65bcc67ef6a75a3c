//! Which instance is written next, and why each of the others waits.

use std::{collections::BTreeSet, time::Duration};

use reconcile::{
    health::Baseline,
    rollout::{
        Action, Assignment, Candidate, Coverage, Demand, Driver, Fitness, Forecast, Look, Observation, Policy, Present,
        Rollout, RolloutOptions, Stage, Timing, Verdict, Wait, Writable,
        window::{Opening, parse_list},
    },
};

use super::{id, time, value};

/// As `b:v2:prod:night`: its name, the value that it lacks, and whatever else sets it apart.
fn candidate(text: &str) -> Candidate {
    let words: Vec<_> = text.split(':').collect();
    let has = |word| words.contains(&word);
    let unfit = [("blind", Fitness::NoSignal), ("sick", Fitness::Unhealthy), ("suspended", Fitness::Dormant)];
    let writable = Writable {
        uid: "uid".into(),
        generation: Some(1),
        fitness: unfit.into_iter().find(|(word, _)| has(word)).map_or(Fitness::Healthy, |(_, fitness)| fitness),
        inert: has("suspended").then(|| value(words[1]).path).into_iter().collect(),
        changes_version: false,
        confirms: false,
        secrets: Vec::new(),
        baseline: Baseline::default(),
    };
    let windows = [("evening", "Mon 18:00-23:00"), ("night", "Mon 22:00-23:00"), ("sunday", "Sun 10:00-11:00")];
    let windows = windows.into_iter().filter(|(word, _)| has(word)).map(|(_, text)| parse_list(text).unwrap());
    Candidate {
        is_left_to_others: false,
        id: id(words[0]),
        values: vec![value(words[1])],
        stage: usize::from(has("prod")),
        opening: Opening::all_of(windows.collect()),
        writable: (!has("unselected")).then_some(writable),
    }
}

#[derive(Default)]
struct Service {
    rollout: Rollout,
    candidates: Vec<Candidate>,
    seconds: u64,
}

impl Service {
    fn open(&mut self, flags: &[&str]) -> Driver {
        self.seconds += 1;
        let mut demand = Demand { coverage: Coverage::AllRows, read_at: time(self.seconds), ..Demand::default() };
        for value in self.candidates.iter().flat_map(|candidate| &candidate.values) {
            let ask = demand.values.entry(value.clone()).or_default();
            (ask.needed_by, ask.is_seen) = (ask.needed_by + 1, true);
        }
        let options = RolloutOptions {
            no_wait: flags.contains(&"--no-wait"),
            ignores_timing: flags.contains(&"--now"),
            allow_unverified: flags.contains(&"--allow-unverified"),
            waves: "1,2".parse().unwrap(),
            ..RolloutOptions::default()
        };
        let assignment = Assignment {
            run: "run".into(),
            who: "me".into(),
            policy: if flags.contains(&"rollback") { Policy::Rollback } else { Policy::Forward },
            options,
            stages: [Stage { name: "staging".into(), bake: Duration::from_secs(24 * 3600) }].into(),
            demand,
            candidates: self.candidates.clone(),
            annotated: Vec::new(),
            unreadable: None,
            control_planes: ["main".into()].into(),
            is_whole: true,
            has_approvals: false,
            retry_failed: flags.contains(&"--retry-failed"),
        };
        Driver::open(assignment, &mut self.rollout)
    }

    /// One turn of a new run, whose writes all land. Returns what becomes of each instance.
    fn run(&mut self, flags: &[&str]) -> String {
        let (mut driver, others) = (self.open(flags), BTreeSet::new());
        let present = Present { now: time(self.seconds), other_runs: &others };
        // A look that shows nothing leaves the verdicts to the table.
        let observation = Observation::OutOfSight { why: String::new(), is_lasting: false };
        let looks = self.rollout.members().map(|(id, member)| Look {
            id: id.clone(),
            write: member.write.at,
            at: member.write.at,
            observation: observation.clone(),
        });
        let looks: Vec<_> = looks.collect();
        driver.begin(&mut self.rollout, &looks, present);

        let mut results = BTreeSet::new();
        for (id, action) in driver.start(&mut self.rollout, usize::MAX, present) {
            driver.landed(&mut self.rollout, &id, Vec::new(), Baseline::default(), present.now);
            self.candidates.retain(|candidate| candidate.id != id);
            let role = if let Action::Write(role) = action { format!("{role:?}") } else { "Metadata".into() };
            results.insert(format!("{}:{role}", id.name));
        }
        results.extend(driver.waits().map(|(candidate, wait)| format!("{}:{}", candidate.id.name, describe(wait))));
        Vec::from_iter(results).join(" ")
    }

    fn judge(&mut self, name: &str, word: &str) {
        let holds = self.rollout.member(&id(name)).expect("it has been written").write.values.clone();
        let verdict = match word {
            "passes" => Verdict::Passed { holds, restarts: 0 },
            "unverified" => Verdict::Unverified { why: String::new(), holds },
            "relapses" => Verdict::Unhealthy(String::new()),
            "fails" => Verdict::Failed(String::new()),
            _ => panic!("unknown word {word}"),
        };
        self.open(&[]).judge(&mut self.rollout, &id(name), verdict, time(self.seconds));
    }
}

fn describe(wait: &Wait) -> String {
    match wait {
        Wait::Until { time, cause } => {
            let cause = match cause {
                Timing::Window => "window",
                Timing::Stage(_) => "bake",
                Timing::Canary(_) => "canary",
            };
            format!("{cause}@{}", time.strftime("%a%H"))
        }
        _ => format!("{wait:?}").split(['(', ' ']).next().unwrap().to_lowercase(),
    }
}

/// Each row has the instances that differ, what then happens, and what the last run makes of it.
#[track_caller]
fn check(rows: &[(&str, &str, &str)]) {
    for (fleet, steps, expected) in rows {
        let mut service = Service { candidates: fleet.split(' ').map(candidate).collect(), ..Service::default() };
        let mut result = String::new();
        for step in steps.split(", ") {
            match step.split(' ').collect::<Vec<_>>()[..] {
                ["run", ref flags @ ..] => result = service.run(flags),
                ["wait", hours] => service.seconds += hours.trim_end_matches('h').parse::<u64>().unwrap() * 3600,
                ["add", text] => service.candidates.push(candidate(text)),
                [name, word] => service.judge(name, word),
                _ => panic!("unknown step {step}"),
            }
        }
        assert_eq!(result, *expected, "{fleet}: {steps}");
    }
}

#[test]
fn each_path_and_each_shared_value_starts_with_a_canary() {
    check(&[
        ("a:v2 b:v2", "run", "a:Canary b:turn"),
        ("a:v2 b:v2", "run, run", "b:pending"),
        ("a:v2 b:v2 c:v2 d:v2", "run, a passes, run", "b:Wave c:Wave d:turn"),
        ("a:v2 b:v2 c:v3 d:v3", "run, a passes, run", "b:turn c:Canary d:turn"),
        ("a:v2 b:v3 c:v4", "run, a passes, run", "b:Wave c:Wave"),
        ("a:v2 b:s2 c:s3", "run, a passes, run", "b:Canary c:turn"),
        ("a:v2 b:v3", "run, a passes, add c:v4, run", "b:turn c:Canary"),
        ("a:m2 b:m2", "run", "a:Metadata b:Metadata"),
        ("a:v2 b:v2", "run --no-wait", "a:Wave b:Wave"),
    ]);
}

#[test]
fn the_fittest_instance_is_the_canary() {
    check(&[
        ("a:v2:suspended b:v2:sick c:v2:blind d:v2", "run", "a:turn b:turn c:turn d:Canary"),
        ("a:v2:suspended b:v2:sick c:v2:blind", "run", "a:turn b:turn c:Canary"),
        ("a:v2:suspended b:v2:sick", "run", "a:turn b:Canary"),
        ("a:v2:suspended", "run", "a:Wave"),
        ("a:v2:sick b:v2:sick c:v2", "run rollback", "a:Rescue b:Rescue c:Canary"),
    ]);
}

#[test]
fn a_failure_stops_all_but_its_correction() {
    check(&[
        ("a:v2 b:v2 c:s2", "run, a fails, add d:m2, run", "b:halt c:halt d:Metadata"),
        ("a:v2 b:v2", "run, a fails, run --no-wait --now", "b:halt"),
        ("a:v2 b:v2", "run, a fails, add a:v3:prod:night, run", "a:Canary b:halt"),
        ("a:v2 b:v2 c:s2", "run, a fails, add a:v3, run, a passes, run", "b:blocked c:Canary"),
        ("a:v2 b:v2 c:v2", "run, a fails, run --retry-failed", "b:Canary c:turn"),
        ("a:v2:sick b:v2:sick", "run, a fails, add c:s2, run", "b:blocked c:Canary"),
        ("a:v2 b:v2", "run, a passes, a relapses, run", "b:relapse"),
    ]);
}

#[test]
fn an_unverified_canary_proves_nothing() {
    check(&[
        ("a:v2 b:v2", "run, a unverified, run", "b:unverified"),
        ("a:v2 b:v2 c:v3 d:v3 e:s2", "run, a unverified, run", "b:unverified c:unverified d:unverified e:Canary"),
        ("a:v2 b:v2", "run, a unverified, run --allow-unverified", "b:Wave"),
    ]);
}

#[test]
fn a_stage_waits_for_the_earlier_one_and_its_bake() {
    check(&[
        ("a:v2:prod b:v2", "run", "a:stage b:Canary"),
        ("a:v2:prod b:v2:unselected", "run", "a:stage"),
        ("a:v2:prod b:s2:unselected", "run", "a:Canary"),
        ("a:v2:prod b:v2", "run, run", "a:pending"),
        ("a:v2:prod b:v2", "run, b passes, wait 23h, run", "a:bake@Tue12"),
        ("a:v2:prod b:v2", "run, b passes, wait 24h, run", "a:Wave"),
        ("a:v2:prod b:v2", "run, b passes, run --now", "a:Wave"),
        ("a:v2:prod b:v2", "run --no-wait", "a:Wave b:Wave"),
        ("a:v2:prod b:v2:night", "run", "a:bake@Tue22 b:window@Mon22"),
        ("a:v2:prod b:v2:prod c:v2:prod d:v2", "run, d passes, wait 24h, run", "a:Wave b:turn c:turn"),
    ]);
}

#[test]
fn a_write_starts_only_inside_its_window() {
    check(&[
        ("a:v2:night", "run", "a:window@Mon22"),
        ("a:v2:night", "wait 10h, run", "a:Canary"),
        ("a:v2:night", "run --no-wait", "a:window@Mon22"),
        ("a:v2:night b:v2:night", "run --now", "a:Canary b:turn"),
        ("a:m2:night", "run", "a:Metadata"),
        ("a:v2:night:sunday", "run", "a:never"),
        ("a:v2:night b:v2:evening", "wait 6h, run", "a:window@Mon22 b:Canary"),
        ("a:v2:sick b:v2:night", "run", "a:canary@Mon22 b:window@Mon22"),
    ]);
}

#[test]
fn a_run_that_was_frozen_does_not_send_a_canary_that_another_has_given_up() {
    let mut service = Service { candidates: ["a:v2", "b:v2"].map(candidate).into(), ..Service::default() };
    let (mut frozen, others) = (service.open(&[]), BTreeSet::new());
    frozen.start(&mut service.rollout, usize::MAX, Present { now: time(1), other_runs: &others });
    assert!(frozen.vetoes(&service.rollout, time(1)).is_empty());

    service.open(&[]).judge(&mut service.rollout, &id("a"), Verdict::NeverLanded, time(60));
    assert!(frozen.vetoes(&service.rollout, time(61)) == [id("a")]);
}

#[test]
fn the_forecast_counts_hundreds_of_canaries_without_playing_each() {
    let candidates = (0..600).map(|number| candidate(&format!("i{number}:v{}", number / 2))).collect();
    let mut service = Service { candidates, ..Service::default() };
    let (driver, others) = (service.open(&[]), BTreeSet::new());
    let forecast = Forecast::of(&driver, &service.rollout, Present { now: time(1), other_runs: &others });
    assert_eq!((forecast.instances(), forecast.more_canaries, forecast.waits.len()), (600, 250, 0));
}

#[test]
fn an_approvals_flags_make_no_other_change_bolder() {
    let options = |waves: &str, soak: Option<u64>, max_failures| RolloutOptions {
        waves: waves.parse().unwrap(),
        soak: soak.map(Duration::from_secs),
        max_failures,
        ..RolloutOptions::default()
    };
    let usual = RolloutOptions::default();
    assert!(options("100%", Some(0), 10).no_bolder_than(&usual, 100) == usual);
    assert!(options("1,2", Some(3600), 0).no_bolder_than(&usual, 100) == options("1,2", Some(3600), 0));
}
