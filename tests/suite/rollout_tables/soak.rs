//! When watching one member gives which verdict.

use reconcile::{
    health::{Effect, Restarts},
    model::Health,
    rollout::{Member, MemberState, Observation, Policy, Role, RolloutOptions, Sample, Soak, Terms, Unconfirmed},
};

use super::{member, time, value};

fn observation(word: &str) -> Observation {
    let mut sample = Sample {
        holds: vec![value("v2")],
        is_as_asked: true,
        generation: Some(2),
        is_annotated: false,
        dormancy: None,
        health: Health::Healthy { confirmed: false },
        effect: Effect::Shown,
        epoch: 1,
        restarts: Restarts::default(),
        is_read: true,
    };
    match word {
        "ok" => {}
        "unreachable" => return Observation::OutOfSight { why: "down".into(), is_lasting: false },
        "deleted" => return Observation::Deleted,
        "confirmed" => sample.health = Health::Healthy { confirmed: true },
        "silent" => sample.health = Health::NoSignal,
        "updating" => sample.health = Health::InProgress("busy".into()),
        "down" => sample.health = Health::Unhealthy("down".into()),
        "given-up" => sample.health = Health::Failed("down".into()),
        "not-shown" => sample.effect = Effect::NotShown,
        "same-pods" => sample.effect = Effect::NoRestart,
        "new-pod" => sample.epoch = 2,
        "restarted" => sample.restarts.count = 1,
        "cached" => sample.is_read = false,
        "suspended" => sample.dormancy = Some("suspended"),
        "not-as-asked" => sample.is_as_asked = false,
        "unwritten" => (sample.holds, sample.generation) = (Vec::new(), Some(1)),
        "undone" => (sample.holds, sample.generation) = (Vec::new(), Some(3)),
        _ => panic!("unknown word {word}"),
    }
    Observation::Seen(sample)
}

/// `looks` are seconds since the write, each with what is seen then. The answer is the verdict of each.
fn watch(kind: &str, looks: &str) -> String {
    let mut options = RolloutOptions::default();
    let mut member: Member = member(if kind.ends_with("canary") { Role::Canary } else { Role::Wave });
    match kind {
        "wave" | "canary" => {}
        "version wave" | "version canary" => member.write.changes_version = true,
        "--soak 10s canary" => options.soak = Some(std::time::Duration::from_secs(10)),
        "unconfirmed" => member.unconfirmed = Some(Unconfirmed { generation: Some(1), previous: None }),
        "passed" => member.state = MemberState::Passed { is_verified: true, restarts: 0, relapses: 0 },
        "failed" => member.state = MemberState::Failed,
        _ => panic!("unknown kind {kind}"),
    }
    let terms = Terms { options: &options, policy: Policy::Forward, allows_unverified: false, is_waived: false };
    let (mut soak, mut verdicts) = (Soak::default(), Vec::new());
    for (seconds, word) in looks.split(' ').map(|look| look.split_once(':').unwrap()) {
        let verdict = soak.observe(&member, observation(word), time(seconds.parse().unwrap()), terms);
        let text = verdict.map_or("-".into(), |verdict| format!("{verdict:?}"));
        verdicts.push(text.split(['(', ' ']).next().unwrap().to_owned());
    }
    verdicts.join(" ")
}

#[track_caller]
fn check(rows: &[(&str, &str, &str)]) {
    for (kind, looks, expected) in rows {
        assert_eq!(watch(kind, looks), *expected, "{kind}: {looks}");
    }
}

#[test]
fn a_soak_is_as_long_as_the_risk() {
    check(&[
        ("canary", "0:ok 29:ok 30:ok", "- - Passed"),
        ("version canary", "0:ok 299:ok 300:ok", "- - Passed"),
        ("version wave", "0:ok 30:ok", "- Passed"),
        ("canary", "0:not-shown 299:not-shown 300:not-shown", "- - Passed"),
        ("canary", "0:confirmed", "Passed"),
        ("--soak 10s canary", "0:confirmed 9:confirmed 10:confirmed", "- - Passed"),
    ]);
}

#[test]
fn a_soak_counts_only_unbroken_health_that_was_watched() {
    check(&[
        ("wave", "5000:ok 5029:ok 5030:ok", "- - Passed"),
        ("wave", "0:ok 20:down 21:ok 50:ok 51:ok", "- Unhealthy - - Passed"),
        ("wave", "0:ok 20:updating 21:ok 50:ok", "- - - -"),
        ("wave", "0:ok 20:unreachable 21:ok 50:ok", "- - - -"),
        ("wave", "0:ok 20:new-pod 49:new-pod 50:new-pod", "- - - Passed"),
        ("wave", "0:ok 20:restarted 30:restarted", "- Unhealthy -"),
        ("wave", "0:ok 30:cached 31:ok", "- - Passed"),
    ]);
}

#[test]
fn a_pending_member_has_until_the_timeout() {
    check(&[
        ("wave", "899:down 900:down", "Unhealthy Failed"),
        ("wave", "899:updating 900:updating", "- TimedOut"),
        ("wave", "10:ok 909:unreachable 910:unreachable", "- - TimedOut"),
        ("wave", "0:down 890:ok 900:new-pod", "Unhealthy - Failed"),
        ("wave", "1:given-up", "Failed"),
        ("wave", "0:silent 30:silent", "- Unverified"),
        ("wave", "0:same-pods 899:same-pods 900:same-pods", "- - Unverified"),
    ]);
}

#[test]
fn health_says_nothing_without_the_written_values() {
    check(&[
        ("wave", "1:deleted", "Lost"),
        ("wave", "1:undone", "Lost"),
        ("wave", "1:suspended", "Dormant"),
        ("unconfirmed", "1:unwritten 3:unwritten 4:unwritten", "- - NeverLanded"),
        ("unconfirmed", "60:unwritten", "NeverLanded"),
        ("unconfirmed", "60:undone", "Lost"),
    ]);
}

#[test]
fn members_that_have_passed_or_failed_are_still_judged() {
    check(&[
        ("passed", "40:ok 50:updating 5000:unreachable", "- - -"),
        ("passed", "40:down", "Unhealthy"),
        ("passed", "40:restarted", "Unhealthy"),
        ("failed", "1000:ok 1029:ok 1030:ok", "- - Passed"),
        ("failed", "1000:not-as-asked 1030:not-as-asked", "- -"),
        ("failed", "1000:silent 1030:silent", "- -"),
        ("failed", "1000:suspended 1030:suspended", "- -"),
        // It gets one try in a run.
        ("failed", "1000:ok 1010:down 1020:ok 1050:ok", "- - - -"),
    ]);
}
