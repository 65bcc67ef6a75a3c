//! What each verdict does to a member, to the halt and to the blocks.

use reconcile::rollout::{
    Ask, Coverage, Demand, Member, MemberState, Role, Rollout, Unconfirmed, Verdict,
    transition::{Event, apply},
};

use super::{id, member, time, value};

fn demand(values: &[&str]) -> Demand {
    let ask = Ask { needed_by: 2, is_seen: true, is_in_row: true };
    let values = values.iter().map(|name| (value(name), ask)).collect();
    Demand { values, coverage: Coverage::AllObjects, read_at: time(0) }
}

/// Plays these words on a rollout that is bringing `v2`, `v3` and `s2`. They are all about one
/// instance, which gets `v2`. The answer has its state, whether there is a halt, and the blocks.
fn play(words: &str) -> String {
    let (mut rollout, a, all) = (Rollout::default(), id("a"), demand(&["v2", "v3", "s2"]));
    let (paths, undone) = ([value("v2").path, value("s2").path], [(value("v2"), Ask::default())]);
    let (corrected, run, mut max_failures) = (demand(&["v4", "v3", "s2"]), "undo".into(), 0);
    apply(&mut rollout, Event::Joined { demand: &all, paths: &paths }, time(0));
    for word in words.split(' ') {
        let recorded = |member: Member| Event::Recorded { id: &a, member: member.into(), who: "me" };
        let judged = |verdict| Event::Judged { id: &a, verdict, max_failures };
        let event = match word {
            "canary" => recorded(member(Role::Canary)),
            "wave" => recorded(member(Role::Wave)),
            "unsent" => {
                let unconfirmed = Some(Unconfirmed { generation: None, previous: None });
                recorded(Member { unconfirmed, ..member(Role::Canary) })
            }
            "sick-canary" => {
                let mut member = member(Role::Canary);
                member.write.was_unhealthy = true;
                recorded(member)
            }
            "rewritten" => {
                let previous = rollout.member(&a).unwrap().clone();
                let mut member = Member { failure: previous.failure.clone(), ..member(Role::Canary) };
                member.unconfirmed = Some(Unconfirmed { generation: None, previous: Some(previous.into()) });
                recorded(member)
            }
            "unhealthy" => judged(Verdict::Unhealthy("down".into())),
            "healthy" => judged(Verdict::Healthy),
            "passes" => judged(Verdict::Passed { holds: vec![value("v2")], restarts: 0 }),
            "passes-without-it" => judged(Verdict::Passed { holds: Vec::new(), restarts: 0 }),
            "unverified" => judged(Verdict::Unverified { why: "blind".into(), holds: vec![value("v2")] }),
            "fails" => judged(Verdict::Failed("down".into())),
            "times-out" => judged(Verdict::TimedOut("out of sight".into())),
            "deleted" => judged(Verdict::Lost("was deleted".into())),
            "suspended" => judged(Verdict::Dormant("was suspended".into())),
            "never-lands" => judged(Verdict::NeverLanded),
            "skipped" => judged(Verdict::Skipped),
            "retry" => Event::Dismissed { shown_at: time(0) },
            "allow" => Event::UnverifiedAllowed,
            "rollback" => Event::RolledBack { run: &run, values: &undone, restores: &[] },
            "portal-corrected" => Event::PortalRead(&corrected),
            "correction-joins" => Event::Joined { demand: &corrected, paths: &paths },
            "ends" => Event::Ended,
            "max-failures=1" => {
                max_failures = 1;
                continue;
            }
            _ => panic!("unknown word {word}"),
        };
        apply(&mut rollout, event, time(0));
    }

    let mut facts = vec![match rollout.member(&a).map(|member| &member.state) {
        None => "gone",
        Some(MemberState::Pending { .. }) => "pending",
        Some(MemberState::Passed { .. }) => "passed",
        Some(MemberState::Settled(_)) => "settled",
        Some(MemberState::Failed) => "failed",
    }];
    facts.extend((!rollout.halted_by(max_failures).is_empty()).then_some("halt"));
    facts.extend(["v2", "v3", "v4", "s2"].into_iter().filter(|name| rollout.block_on(&value(name)).is_some()));
    facts.join(" ")
}

#[track_caller]
fn check(rows: &[(&str, &str)]) {
    for (words, expected) in rows {
        assert_eq!(play(words), *expected, "after: {words}");
    }
}

#[test]
fn a_member_goes_from_state_to_state() {
    check(&[
        ("wave unhealthy", "pending"),
        ("wave passes", "passed"),
        ("wave unverified", "settled"),
        ("wave skipped", "settled"),
        ("wave suspended", "settled"),
        ("wave deleted", "gone"),
        ("wave unhealthy healthy deleted", "gone"),
        ("unsent never-lands", "gone"),
        ("canary passes rewritten never-lands", "passed"),
        ("canary unverified allow", "passed"),
        ("allow canary unverified", "passed"),
        ("canary unverified healthy", "pending"),
    ]);
}

#[test]
fn a_failure_halts_the_service_and_blocks_the_values_of_its_path() {
    check(&[
        ("canary fails", "failed halt v2 v3"),
        ("canary times-out", "failed halt v2 v3"),
        ("canary deleted", "failed halt v2 v3"),
        ("canary suspended", "failed halt v2 v3"),
        ("wave fails", "failed halt v2 v3"),
        ("wave unhealthy deleted", "failed halt v2 v3"),
        ("max-failures=1 canary fails", "failed halt v2 v3"),
        ("max-failures=1 wave fails", "failed"),
        ("sick-canary fails", "failed v2"),
        ("wave correction-joins fails", "failed halt v2 v3"),
    ]);
}

#[test]
fn a_halt_ends_with_a_pass_or_a_retry_and_with_nothing_else() {
    check(&[
        ("canary fails passes", "passed v3"),
        ("canary fails passes-without-it", "passed v2 v3"),
        ("canary fails rewritten passes", "passed v3"),
        ("canary fails allow unverified", "passed v3"),
        ("canary fails retry", "gone"),
        ("canary deleted retry", "gone"),
        ("canary fails rewritten retry never-lands", "gone"),
        ("canary fails deleted", "failed halt v2 v3"),
        ("canary fails suspended", "failed halt v2 v3"),
        ("canary fails unverified", "failed halt v2 v3"),
        ("canary fails rewritten", "pending halt v2 v3"),
        ("canary fails rewritten skipped", "pending halt v2 v3"),
        ("canary fails rewritten never-lands", "failed halt v2 v3"),
        ("canary fails portal-corrected", "failed halt v3"),
    ]);
}

#[test]
fn a_rollback_blocks_until_the_portal_withdraws_the_value_or_a_retry() {
    check(&[
        ("canary passes rollback", "passed v2 v3"),
        ("canary rollback deleted", "gone v2 v3"),
        ("canary passes rollback ends", "gone v2 v3"),
        ("canary passes rollback portal-corrected", "passed v3"),
        ("canary passes rollback retry", "passed"),
        ("canary fails portal-corrected correction-joins rollback", "failed halt v2 v3"),
    ]);
}

#[test]
fn a_member_that_has_passed_stays_watched() {
    check(&[
        ("canary passes unhealthy", "pending"),
        ("canary passes unhealthy passes", "passed"),
        ("canary passes unhealthy fails", "failed halt v2 v3"),
        ("canary passes unhealthy deleted", "failed halt v2 v3"),
        ("canary passes unhealthy passes unhealthy passes unhealthy passes unhealthy", "failed halt v2 v3"),
        ("canary passes deleted", "gone"),
        ("canary passes suspended", "settled"),
    ]);
}
