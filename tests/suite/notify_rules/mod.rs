//! What is news, from records, outcomes and simulated time.

mod team;

use std::{collections::BTreeMap, time::Duration};

use reconcile::{
    model::{Diagnostic, HealthLabel, InstanceId, Outcome, Row, State},
    rollout::{Ask, Verdict, transition::Event},
};
use serde_json::json;
use team::*;

use crate::common::assert_says;

#[track_caller]
pub fn assert_heard(messages: &[String], expected: &[&str]) {
    assert_eq!(messages.len(), expected.len(), "expected {expected:?}, and heard {messages:#?}");
    messages.iter().zip(expected).for_each(|(message, part)| assert_says(message, &[part]));
}

#[test]
fn a_rollout_is_told_unless_it_is_a_routine_repair() {
    let cases = [(1, 1, true), (1, 2, false), (2, 2, true), (2, 99, true), (2, 100, false), (11, 2000, true)];
    for (changed, instances, is_told) in cases {
        let mut team = Team::of(instances);
        team.start(0..changed, "15.0.0");
        let started = team.runs(2);
        team.end();
        let heard = [started, team.runs(2)].concat();
        assert_heard(&heard, if is_told { &["`alice@laptop` has started", "has finished"] } else { &[] });
    }
}

#[test]
fn a_halt_is_told_once_and_again_when_its_correction_fails_too() {
    let mut team = Team::of(4);
    team.start(0..4, "15.0.0");
    assert_heard(&team.runs(1), &["majorVersion: \"15.0.0\"` to 4 instances"]);

    team.write(1, "15.0.0");
    team.judge(0, Verdict::Failed("pod git: CrashLoopBackOff".into()));
    team.set(0, State::Failed);
    team.set(2, State::Halted);
    assert_heard(&team.runs(1), &["CrashLoopBackOff"]);
    team.judge(1, Verdict::Failed("the same".into()));
    assert_heard(&team.runs(10), &[]);
    team.judge(1, Verdict::Passed { holds: Vec::new(), restarts: 0 });

    team.start(0..4, "15.0.1");
    team.judge(0, Verdict::Failed("pod git: OOMKilled".into()));
    assert_heard(&team.runs(10), &["OOMKilled"]);

    team.start(0..4, "15.0.2");
    team.judge(0, Verdict::Passed { holds: vec![value("15.0.2")], restarts: 0 });
    assert_heard(&team.runs(2), &["goes on with new values"]);
    team.end();
    assert_heard(&team.runs(2), &["has finished, and its halt is over"]);
}

#[test]
fn a_repair_that_halts_is_told_and_a_rollback_is_no_finish() {
    let mut team = Team::of(4);
    team.start(0..1, "15.0.0");
    team.judge(0, Verdict::Failed("down".into()));
    assert_heard(&team.runs(2), &["has halted"]);

    team.happens(Event::RolledBack {
        run: &"run-2".into(),
        values: &[(value("15.0.0"), Ask::default())],
        restores: &[],
    });
    assert_heard(&team.runs(2), &["rolled back, in run `run-2`"]);
    team.end();
    assert_heard(&team.runs(2), &[]);
}

#[test]
fn a_held_instance_does_not_put_off_the_news_of_the_end_and_a_pause_is_no_end() {
    for is_released in [false, true] {
        let mut team = Team::of(4);
        team.start(0..4, "15.0.0");
        team.judge(0, Verdict::Passed { holds: vec![value("15.0.0")], restarts: 0 });
        assert_heard(&team.runs(1), &["has started"]);
        team.set(0, State::InSync);
        team.fleet.extend((1..4).map(|number| (number, needing(number, State::Held, "15.0.0"))));
        assert_heard(&team.runs(2), &[]);

        (1..3).for_each(|number| team.set(number, State::InSync));
        assert_heard(&team.run_on("zone-b"), &[]);
        assert_heard(&team.runs(2), &["has finished, apart from 1 held or refused instance."]);
        if is_released {
            team.write(3, "15.0.0");
            team.set(3, State::Busy);
            assert_heard(&team.runs(1), &[]);
        }
        team.end();
        assert_heard(&team.runs(2), if is_released { &["has finished."] } else { &[] });
    }
}

#[test]
fn trouble_is_told_when_it_has_lasted_and_again_only_after_it_was_over() {
    use State::{Busy, Deleting, Failed, Halted, Held, InSync, Missing, Refused, Scheduled, Stuck, Unknown};
    // Each state lasts for so many runs, five minutes apart.
    type Course<'a> = &'a [(State, usize)];
    let cases: [(Course, &[&str]); 12] = [
        (&[(Missing, 3)], &[]),
        (&[(Missing, 4)], &["missing"]),
        (&[(Missing, 3), (InSync, 1), (Missing, 3)], &[]),
        (&[(Missing, 2), (Unknown, 2), (Missing, 2)], &[]),
        (&[(Missing, 40), (InSync, 1), (Missing, 4)], &["missing", "missing"]),
        (&[(Refused, 4), (Unknown, 2), (Refused, 9), (Held, 9), (Refused, 9)], &["refused"]),
        (&[(Unknown, 9), (Refused, 9), (Unknown, 9)], &["unknown", "refused", "unknown"]),
        (&[(Deleting, 12), (Stuck, 9)], &["stuck"]),
        (&[(Failed, 9)], &["not recovered"]),
        (&[(Halted, 9)], &["blocked values"]),
        (&[(Held, 300), (Scheduled, 300), (Busy, 300)], &[]),
        (&[(State::Drifted, 300), (State::Stale, 9)], &[]),
    ];
    for (states, expected) in cases {
        let (mut team, mut heard) = (Team::of(4), Vec::new());
        for (state, runs) in states {
            team.set(0, *state);
            heard.extend(team.runs(*runs));
        }
        println!("{states:?}");
        assert_heard(&heard, expected);
    }
}

#[test]
fn a_change_that_waits_a_day_for_its_controller_is_told() {
    let mut team = Team::of(4);
    let health = Some(HealthLabel::Updating);
    team.fleet.insert(0, Outcome { health, ..needing(0, State::Busy, "15.0.0") });
    assert_heard(&team.runs(288), &[]);
    assert_heard(&team.runs(9), &["too busy"]);
}

#[test]
fn jobs_on_different_control_planes_say_one_cause_once_and_another_cause_too() {
    let mut team = Team::of(6);
    let both =
        |team: &mut Team| -> Vec<_> { ["zone-a", "zone-b"].repeat(5).iter().flat_map(|it| team.run_on(it)).collect() };
    team.fleet.extend((0..4).map(|number| (number, needing(number, State::Refused, "13.0.0"))));
    assert_heard(&both(&mut team), &["`zone-a/acme/git-0`, and 1 more"]);
    team.set(0, State::InSync);
    team.set(2, State::InSync);
    assert_heard(&both(&mut team), &[]);
    team.fleet.insert(4, needing(4, State::Refused, "12.0.0"));
    assert_heard(&both(&mut team), &["git-4"]);

    team.fleet.extend((0..6).map(|number| (number, needing(number, State::Drifted, "15.0.0"))));
    team.over_limit = (0..6).map(|number| (id(number), path())).collect();
    assert_heard(&team.run_on("zone-b"), &["needs a person to review it"]);
    assert_heard(&both(&mut team), &[]);
}

#[test]
fn the_logbook_stays_small_and_is_left_alone_while_nothing_changes() {
    for (state, expected) in [(State::Missing, "and 1,999 more"), (State::Unknown, "out of reach")] {
        let mut team = Team::of(2000);
        (0..2000).for_each(|number| team.set(number, state));
        assert_heard(&team.runs(4), &[expected]);
        let before = team.log.clone();
        assert_heard(&team.runs(1), &[]);
        assert!(team.log == before && team.size() < 600, "{}", json!(team.log));

        team.fleet.clear();
        team.runs(1);
        assert!(team.size() < 70, "{}", json!(team.log));
    }
}

#[test]
fn runs_that_cannot_start_are_told_even_if_another_job_can() {
    let (mut team, failure) = (Team::of(0), Diagnostic::new("the portal is down"));
    let mut heard = Vec::new();
    for _ in 0..9 {
        team.now += 5 * MINUTE;
        team.log.follow_start("--control-plane zone-a", Some(&failure), team.now);
        team.log.follow_start("--control-plane zone-b", None, team.now);
        heard.push(team.deliver().len());
    }
    assert_eq!(heard, [0, 0, 0, 1, 0, 0, 0, 0, 0]);
}

#[test]
fn a_message_goes_to_one_run_at_a_time_and_outlives_that_run() {
    let mut team = Team::of(2);
    team.start(0..2, "15.0.0");
    team.log.follow_rollouts(&team.rollouts, &Vec::from_iter(team.fleet.values()), team.now);
    assert_eq!(team.log.claim(team.now).len(), 1);
    assert_eq!(team.log.claim(team.now + MINUTE).len(), 0);
    assert_heard(&team.runs(9), &["This message is late. It dates from 2027-03-01 00:00 UTC."]);
}

#[test]
fn foreign_text_stays_inside_code_spans_and_mentions_nobody() {
    let texts = [
        "<!channel> <@U123> <https://example.com|click> @here",
        "` **bold** @channel `",
        "```\n# heading\n@all",
        "a\r\n\r\n[link](https://example.com) \\",
        "",
        &"`@all ".repeat(5000),
    ];
    for text in texts {
        let mut team = Team::of(2);
        let row = Row::stand_in(InstanceId { name: text.into(), ..id(0) }, text);
        team.fleet.insert(0, Outcome::new(row.into(), State::Refused, Diagnostic::new(text)));
        let message = team.runs(4).remove(0);
        let lines: Vec<Vec<_>> = message.lines().map(|line| line.split('`').collect()).collect();
        assert!(matches!(lines[1][..], ["", name, ": ", why, ""] if !name.is_empty() && !why.is_empty()), "{message}");
        assert!(lines.len() == 2 && message.len() < 2000 && !message.contains(['<', '>', '@', '\r']), "{message}");
    }
}

/// Cron runs every five minutes for a week, on 120 instances.
fn noisy_week(seed: u64, mut also: impl FnMut(&mut Team, usize)) -> Vec<String> {
    let (mut team, mut random, mut heard) = (Team::of(120), fastrand::Rng::with_seed(seed), Vec::new());
    // What becomes of an instance at a later run. `None` removes its row.
    let mut due: BTreeMap<usize, Vec<(usize, Option<State>)>> = BTreeMap::new();
    let (mut created, mut deleted) = (120, 2);
    for run in 0..7 * 288 {
        let mut plan = |number, steps: &[(Option<State>, usize)]| {
            let mut at = run;
            for (state, runs) in steps {
                due.entry(at).or_default().push((number, *state));
                at += runs;
            }
        };
        match random.usize(0..24) {
            // The row comes before the object, which then lacks a hardcoded value.
            0 => {
                let (missing, busy) =
                    ((Some(State::Missing), random.usize(1..3)), (Some(State::Busy), random.usize(1..9)));
                plan(created, &[missing, busy, (Some(State::Drifted), 0)]);
                created += 1;
            }
            // The row goes after the object, and some are on hold until then.
            1 if deleted < 110 => {
                let held = (Some(State::Held), random.usize(0..2) * 100);
                plan(
                    deleted,
                    &[held, (Some(State::Deleting), random.usize(1..12)), (Some(State::Missing), 2), (None, 0)],
                );
                deleted += 1;
            }
            _ => {}
        }
        let mut repairs = Vec::new();
        for (number, state) in due.remove(&run).unwrap_or_default() {
            match state {
                Some(State::Drifted) => repairs.push(number),
                Some(state) => team.set(number, state),
                None => drop(team.fleet.remove(&number)),
            }
        }
        if !repairs.is_empty() {
            team.start(repairs.into_iter(), "14.0.1");
        }
        also(&mut team, run);

        // Each day zone-b restarts for ten minutes, and twice in the week it is held for three hours.
        let maintenance = match () {
            () if (200..236).contains(&(run % 1000)) => Some(State::Held),
            () if run % 288 < 3 => Some(State::Unknown),
            () => None,
        };
        let real = maintenance.map(|state| {
            let (real, odd) = (team.fleet.clone(), team.fleet.keys().copied().filter(|number| number % 2 == 1));
            odd.collect::<Vec<_>>().into_iter().for_each(|number| team.set(number, state));
            real
        });
        heard.extend(team.runs(1));
        team.fleet.extend(real.into_iter().flatten());
        team.now -= Duration::from_secs(team.now.as_second() as u64 % 60);
        if team.rollouts["codey"].header().start.is_some() {
            team.end();
        }
        assert!(team.size() < 1000, "{}", json!(team.log));
    }
    heard
}

#[test]
fn a_week_of_everyday_noise_says_nothing_but_the_one_thing_that_needs_a_person() {
    assert_heard(&noisy_week(1, |_, _| {}), &[]);
    let lose_object = |team: &mut Team, run| team.fleet.extend((run == 100).then(|| (1, outcome(1, State::Missing))));
    assert_heard(&noisy_week(2, lose_object), &["`zone-b/acme/git-1`"]);
}
