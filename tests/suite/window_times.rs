//! How windows are spelled, and when they are open.

use jiff::{SignedDuration, Timestamp, ToSpan, civil::DateTime, tz::TimeZone};
use proptest::prelude::*;
use reconcile::rollout::window::{Opening, Window, parse_list};

use crate::properties::seeded;

fn opening(entries: &[&str]) -> Opening {
    Opening::all_of(entries.iter().map(|entry| parse_list(entry).unwrap()).collect())
}

#[test]
fn every_spelling_gives_the_same_window() {
    let cases: &[(&str, &[&str])] = &[
        (
            "Tue,Wed 22:00-04:00 Europe/Zurich",
            &[
                "tuesday, WEDNESDAY 10pm to 4am europe/zurich",
                "Tue – Wed 22.00 – 4.00 EUROPE/ZURICH",
                "\u{feff} Tues.\u{a0}& Weds\u{202f}22:00:00—04:00:00 (Europe/Zurich)\r\n",
                "on Tuesdays and Wednesdays from 10:00 P.M. until 4 a.m., Europe/Zurich",
                "We Tu: 2200-0400 Europe/Zurich",
                "Tue..Wed 22-4 Europe/Zurich",
                "22h-4h00 on Tue/Wed Europe/Zurich",
            ],
        ),
        (
            "Sat-Thu 00:00-24:00 Europe/Zurich",
            &["Saturday to Thursday Europe/Zurich", "Mon-Thu,weekends all day Europe/Zurich"],
        ),
        (
            "Sun 06:00 for 3h UTC",
            &["sun 6:00 for 3 Hours", "every Sunday at 6am FOR 180m gmt", "Su 06 for PT3H +00:00"],
        ),
        ("Tue 22:30 for 2h UTC", &["tuesday 22:30:00 for 2h"]),
        ("Tue 22:30:15 for 1h 30m America/New_York", &["Tue 22:30:15 for 1 hour, 30 minutes america/new york"]),
        (
            "daily 22:00-24:00 UTC",
            &["22:00-00:00", "every day 10pm-midnight", "Mon-Sun 22-24 Z", "* 10pm-12am Etc/UTC"],
        ),
        (
            "Mon-Fri 09:00-12:00 UTC+05:30",
            &["weekdays 9:00-12:00 +0530", "M-F 9am-12pm GMT+5:30", "Mon thru Fri 9:00-noon UTC +05:30"],
        ),
        ("daily 01:00-03:00 UTC-05:00", &["1:00-3:00 -05:00", "01-03 utc−5"]),
        ("Fri 22:00-Mon 06:00 UTC", &["friday 10pm to monday 6am", "fri:22:00-mon:06:00"]),
        ("Sun 22:00-04:00 America/Port-au-Prince", &["Sun 22:00 - Mon 04:00 america/port-au-prince"]),
    ];
    for (usual, spellings) in cases {
        let window: Window = usual.parse().unwrap();
        assert_eq!(window.to_string(), *usual);
        for spelling in *spellings {
            assert_eq!(spelling.parse().as_ref(), Ok(&window), "{spelling}");
        }
    }
}

#[test]
fn a_bad_window_names_its_bad_part_and_shows_a_right_one() {
    let cases = [
        ("Tue 22:00-04:00 CST", "America/Chicago or Asia/Shanghai"),
        ("Tue 22:00-04:00 ist", "Asia/Kolkata or Europe/Dublin"),
        ("Tue 22:00-04:00 EST", "daylight saving time"),
        ("Tue 22:00-04:00 Europe/Zurch", "did you mean Europe/Zurich?"),
        ("Tue 22:00-04:00 zurich", "did you mean Europe/Zurich?"),
        ("Tue 22:00-04:00 localtime", "\"localtime\" is not a time zone"),
        ("Tue 22:00-04:00 +25", "\"+25\" is not an offset"),
        ("T 22:00-04:00", "Tuesday or Thursday"),
        ("Mon-S 22:00-04:00", "Saturday or Sunday"),
        ("Mon-Mon 22:00-04:00", "one day or the whole week"),
        ("Mon-Fry 22:00-04:00", "\"Mon-Fry\" does not end with a day"),
        ("Mon,Tuseday 22:00-04:00", "\"Tuseday\" is not a day"),
        ("Tue 10-2", "\"10-2\" is ambiguous"),
        ("Tue 10-11pm", "am or pm"),
        ("Tue 9:00-5:00", "am or pm"),
        ("Tue noon-4", "am or pm"),
        ("Tue 6 for 2h", "am or pm"),
        ("Tue 22:00-10pm", "no time at all or a whole day"),
        ("Tue 24:00-02:00", "that day or of the next"),
        ("Tue 22:00-25:00", "\"25:00\" is not a time"),
        ("Tue 22:60-23:00", "\"22:60\" is not a time"),
        ("Tue 13pm-14pm", "\"13pm\" is not a time"),
        ("Tue 22:00", "needs an end"),
        ("Tue 22:00 for 2", "\"2\" is not a length"),
        ("Tue 22:00 for 1M", "\"1M\" is not a length"),
        ("Tue 22:00 for 0s", "above zero"),
        ("Tue 22:00 for 8d", "at most a week"),
        ("tuesday for 2h", "no time to start at"),
        ("Tue 01:00-02:00, Wed 03:00-04:00", "\"Wed 03:00-04:00\" is left over"),
        ("Tue,Wed 22:00-Thu 04:00", "one first day"),
        ("", "no days and no times"),
        (&"Mon,".repeat(51), "limit of 200"),
    ];
    for (text, expected) in cases {
        let error = text.parse::<Window>().expect_err(text);
        let said = format!("{error} {}", error.hint.as_ref().unwrap());
        assert!(said.contains(expected) && said.contains("Tue,Wed 22:00-04:00 Europe/Zurich"), "{text}: {said}");
    }
}

#[test]
fn a_column_holds_any_number_of_windows() {
    let both = vec!["Tue,Wed 22:00-04:00".parse().unwrap(), "Sun 06:00 for 3h".parse().unwrap()];
    for text in [
        "Tue,Wed 22:00-04:00; Sun 06:00 for 3h;",
        "Tue,Wed 22:00-04:00\r\n\r\nSun 06:00 for 3h\n",
        r#" ["Tue,Wed 22:00-04:00", "Sun 06:00 for 3h"]"#,
    ] {
        assert_eq!(parse_list(text).as_ref(), Ok(&both));
    }
    assert_eq!(opening(&["", " \u{a0}\n", "[]"]), Opening::default());
    assert_eq!(Opening::default().next_open(Timestamp::UNIX_EPOCH), Some(Timestamp::UNIX_EPOCH));
    assert!(parse_list(&"Sun;".repeat(100)).is_ok());
    for bad in ["[1]", r#"["Sun""#, r#"[""]"#, "Sun; never", &"Sun;".repeat(101)] {
        assert!(parse_list(bad).is_err(), "{bad}");
    }
}

#[test]
fn windows_follow_the_clocks_when_they_change() {
    // In 2027 Zurich skips 02:00-03:00 on 28 March and repeats it on 31 October, both at 01:00 UTC.
    let cases: &[(&[&str], &str, Option<&str>)] = &[
        (&["Sun 02:30-04:00 Europe/Zurich"], "03-27T12:00:00", Some("03-28T01:00:00")),
        (&["Sun 02:00-03:00 Europe/Zurich"], "03-27T12:00:00", Some("04-04T00:00:00")),
        (&["Sun 02:30 for 1h Europe/Zurich"], "03-27T12:00:00", Some("03-28T01:30:00")),
        (&["Sun 02:30-02:45 Europe/Zurich"], "10-31T00:45:00", Some("10-31T01:30:00")),
        (&["Sun 02:30 for 15m Europe/Zurich"], "10-31T00:45:00", Some("11-07T01:30:00")),
        (&["Sun 22:00-04:00"], "01-04T03:59:59.5", Some("01-04T03:59:59.5")),
        (&["Sun 22:00-04:00"], "01-04T04:00:00.5", Some("01-10T22:00:00")),
        (&["Mon 01:00-02:00", "Mon 02:00-03:00"], "01-04T00:00:00", None),
        // These meet only while New York has summer time and Zurich does not.
        (
            &["Mon 14:00-15:00 Europe/Zurich", "Mon 09:00-10:00 America/New_York"],
            "04-01T00:00:00",
            Some("11-01T13:00:00"),
        ),
    ];
    let moment = |text: &str| format!("2027-{text}Z").parse::<Timestamp>().unwrap();
    for (entries, at, expected) in cases {
        assert_eq!(opening(entries).next_open(moment(at)), expected.map(moment), "{entries:?} at {at}");
    }
    assert_eq!(opening(&["Mon 01:00-02:00", "Tue 01:00 for 1h"]).next_open(Timestamp::MAX), None);
}

/// A window as numbers, in minutes, for an oracle that shares no code with the real one.
#[derive(Clone, Debug)]
struct Plain {
    days: Vec<usize>,
    start: i64,
    length: i64,
    is_elapsed: bool,
    zone: &'static str,
}

impl Plain {
    fn text(&self) -> String {
        let days: Vec<_> = self.days.iter().map(|day| ["mo", "tu", "we", "th", "fr", "sa", "su"][*day]).collect();
        let clock = |minutes: i64| format!("{:02}:{:02}", minutes / 60 % 24, minutes % 60);
        let end = match self.is_elapsed {
            true => format!("for {}m", self.length),
            false => format!("to {}h", clock(self.start + self.length)),
        };
        format!("{} {}h {end} {}", days.join(","), clock(self.start), self.zone)
    }

    /// Watches the zone's clock through `minutes`, and says for each whether the window is open.
    fn watch(&self, minutes: &[Timestamp]) -> Vec<bool> {
        let zone = TimeZone::get(self.zone).unwrap();
        let opens_on = |clock: DateTime| self.days.contains(&(clock.weekday().to_monday_zero_offset() as usize));
        let minute_of = |clock: DateTime| i64::from(clock.hour()) * 60 + i64::from(clock.minute());
        let mut latest = zone.to_datetime(minutes[0]);
        let mut open = vec![false; minutes.len()];
        for (index, minute) in minutes.iter().enumerate() {
            let clock = zone.to_datetime(*minute);
            if !self.is_elapsed {
                let since_start = minute_of(clock) - self.start;
                open[index] = match since_start >= 0 {
                    true => since_start < self.length && opens_on(clock),
                    false => since_start + 1440 < self.length && opens_on(clock.yesterday().unwrap()),
                };
                continue;
            }
            // Each reading counts once. Those that the clock skipped come one a minute from here on.
            let mut delay = 0;
            while latest < clock {
                latest += SignedDuration::from_mins(1);
                if minute_of(latest) == self.start && opens_on(latest) {
                    let first = if latest == clock { index } else { index + delay };
                    open.iter_mut().skip(first).take(self.length as usize).for_each(|open| *open = true);
                }
                delay += 1;
            }
        }
        open
    }
}

/// Lord Howe changes by half an hour, and Santiago at midnight.
const ZONES: [&str; 5] = ["Europe/Zurich", "America/New_York", "Australia/Lord_Howe", "America/Santiago", "UTC"];

fn plain() -> impl Strategy<Value = Plain> {
    let days = prop::sample::subsequence((0..7).collect::<Vec<_>>(), 1..=7);
    let start = prop_oneof![0..1440_i64, (0..16_i64).prop_map(|quarter| quarter * 15), 1380..1440_i64];
    let length = prop_oneof![1..1440_i64, (1..10_i64).prop_map(|quarter| quarter * 15)];
    (days, start, length, any::<bool>(), prop::sample::select(&ZONES[..]))
        .prop_map(|(days, start, length, is_elapsed, zone)| Plain { days, start, length, is_elapsed, zone })
}

proptest! {
    #![proptest_config(seeded(std::env::var("FUZZ_CASES").map_or(100, |cases| cases.parse().unwrap())))]

    #[test]
    fn the_next_opening_is_what_watching_the_clocks_finds(
        entries in prop::collection::vec(prop::collection::vec(plain(), 1..3), 1..3),
        nth_change in 0..4_usize,
    ) {
        let year: Timestamp = "2027-01-01T00:00Z".parse().unwrap();
        let zone = TimeZone::get(entries[0][0].zone).unwrap();
        let change = zone.following(year).nth(nth_change).map_or(year, |change| change.timestamp());
        let minutes: Vec<_> = (change - 72.hours()).series(1.minute()).take(6 * 1440).collect();
        let watched: Vec<Vec<_>> = entries.iter().map(|entry| entry.iter().map(|plain| plain.watch(&minutes)).collect()).collect();
        let windows = entries.iter().map(|entry| entry.iter().map(|plain| plain.text().parse().unwrap()).collect());
        let opening = Opening::all_of(windows.collect());

        // The first two days only show the oracle which windows have already opened.
        let mut expected = None;
        for index in (2 * 1440..minutes.len()).rev() {
            if watched.iter().all(|entry| entry.iter().any(|open| open[index])) {
                expected = Some(minutes[index]);
            }
            if expected.is_some() && (index % 5 == 0 || index.abs_diff(3 * 1440) < 120) {
                prop_assert_eq!(opening.next_open(minutes[index]), expected, "at {}", minutes[index]);
            }
        }
        if expected.is_none() {
            prop_assert!(opening.next_open(minutes[2 * 1440]).is_none_or(|next| next > minutes[minutes.len() - 1]));
        }
    }

    #[test]
    fn any_text_is_refused_or_reads_the_same_when_written_out(
        plain in plain(),
        edits in prop::collection::vec((any::<prop::sample::Index>(), "[-+:., 0-9a-zé–]{0,2}"), 30),
    ) {
        for (place, inserted) in edits {
            let mut text = plain.text();
            let place = place.index(text.len());
            text.replace_range(place..=place, &inserted);
            // Looking for the zone that was meant is too slow to do thousands of times.
            if text.ends_with(&format!(" {}", plain.zone)) && let Ok(window) = text.parse::<Window>() {
                prop_assert_eq!(window.to_string().parse(), Ok(window), "{}", text);
            }
        }
    }
}
