//! How dates and durations are spelled.

use jiff::Timestamp;
use reconcile::{config, model::When};

/// A Monday.
const NOW: &str = "2027-01-04T15:00";

fn utc(text: &str) -> Timestamp {
    format!("{text}Z").parse().unwrap()
}

#[test]
fn every_spelling_of_a_date_is_the_same_moment() {
    let cases: &[(&str, &[&str])] = &[
        (
            "2027-01-31T00:00",
            &[
                "2027-01-31",
                "2027/1/31",
                "2027.01.31",
                "20270131",
                "31.01.2027",
                "31. 1. 2027",
                "31/01/2027",
                "1/31/2027",
                "31 Jan 2027",
                "31st of JANUARY, 2027",
                "31-jan-2027",
                "Jan 31, 2027",
                "Jan. 31st 2027",
                "Sun, 31 Jan 2027",
                "\u{a0}2027–01–31 ",
                "2027-01-30 24:00",
                "2027-01-31 utc",
            ],
        ),
        (
            "2027-02-01T17:30",
            &[
                "2027-02-01T17:30:00Z",
                "2027-02-01t17:30",
                "2027-02-01 18:30+01:00",
                "2027-02-01 18:30 europe/zurich",
                "2027-02-01T18:30[Europe/Zurich]",
                "01.02.2027, 17.30",
                "Feb 1, 2027 at 12:30 PM UTC-5",
                "Mon, 01 Feb 2027 17:30:00 GMT",
            ],
        ),
        ("2027-02-02T00:00", &["02/02/2027"]),
        ("2027-06-30T22:00", &["1 July 2027 Europe/Zurich"]),
    ];
    for (expected, spellings) in cases {
        for spelling in *spellings {
            let when: When = spelling.parse().unwrap_or_else(|error| panic!("{spelling}: {error}"));
            assert_eq!([when.after(utc(NOW)), when.before(utc(NOW))], [utc(expected); 2], "{spelling}");
            assert!(!when.is_relative());
        }
    }
}

#[test]
fn a_relative_moment_counts_forward_or_back() {
    let cases = [
        ("2h", "2027-01-04T17:00", "2027-01-04T13:00"),
        ("3d", "2027-01-07T15:00", "2027-01-01T15:00"),
        ("1 Week", "2027-01-11T15:00", "2026-12-28T15:00"),
        ("6 months", "2027-07-04T15:00", "2026-07-04T15:00"),
        ("in 2 days", "2027-01-06T15:00", "2027-01-06T15:00"),
        ("2 days ago", "2027-01-02T15:00", "2027-01-02T15:00"),
        ("now", NOW, NOW),
        ("Tomorrow", "2027-01-05T00:00", "2027-01-05T00:00"),
        ("yesterday at 6pm Europe/Zurich", "2027-01-03T17:00", "2027-01-03T17:00"),
        ("monday 08:00", "2027-01-11T08:00", "2027-01-04T08:00"),
        ("mon 16:00", "2027-01-04T16:00", "2026-12-28T16:00"),
        ("fri", "2027-01-08T00:00", "2027-01-01T00:00"),
        ("08:00:00", "2027-01-05T08:00", "2027-01-04T08:00"),
    ];
    for (text, after, before) in cases {
        let when: When = text.parse().unwrap_or_else(|error| panic!("{text}: {error}"));
        assert_eq!([when.after(utc(NOW)), when.before(utc(NOW))], [utc(after), utc(before)], "{text}");
        assert!(when.is_relative());
    }
    let ages: When = "19000 years".parse().unwrap();
    assert_eq!([ages.after(utc(NOW)), ages.before(utc(NOW))], [Timestamp::MAX, Timestamp::MIN]);
}

#[test]
fn an_ambiguous_or_bad_date_says_why() {
    let cases = [
        ("01/02/2027", "1 February or 2 January"),
        ("1-2-2027", "1 February or 2 January"),
        ("31.01.27", "no year of four digits"),
        ("Jan 4", "no year of four digits"),
        ("2027-02-30", "not a day of the calendar"),
        ("2027-01-311", "not a day of the calendar"),
        ("Tue 4 Jan 2027", "is a Monday"),
        ("2027-01-31 10:00 CST", "America/Chicago or"),
        ("2027-10-31 02:30 Europe/Zurich", "twice or not at all"),
        ("2027-01-31 25:00", "not a time of day"),
        ("tomorrow 8", "am or pm"),
        ("next friday", "ambiguous"),
        ("30", "needs a unit"),
        ("2027", "needs a unit"),
        ("soon", "not a date or a duration"),
        ("", "not a date or a duration"),
    ];
    for (text, expected) in cases {
        let error = text.parse::<When>().expect_err(text);
        assert!(error.message.contains(expected) && error.hint.is_some(), "{text}: {error}");
    }
    for text in ["1M", "3 fortnights", "5 dayz", "1.5d", "2027-01", "13.01", "13-01", "Jan 2027", "1/2"] {
        assert!(text.parse::<When>().is_err(), "{text}");
    }
}

#[test]
fn a_duration_may_be_in_days_or_weeks() {
    for (text, hours) in [("0", 0), ("2d", 48), ("1 week", 168), ("1d12h", 36), ("30d", 720), ("PT2H", 2), ("120m", 2)]
    {
        assert_eq!(config::duration(text).unwrap().as_secs(), hours * 3600, "{text}");
    }
    for text in ["15", "-1h", "30d 1s", "1 month", "1M", ""] {
        assert!(config::duration(text).is_err(), "{text}");
    }
}
