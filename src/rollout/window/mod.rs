//! Maintenance windows: the times of the week at which a write may start.

mod days;
mod opening;
mod parse;

use std::fmt;

use jiff::{SignedDuration, Timestamp, ToSpan, tz::TimeZone};
pub use opening::Opening;
pub use parse::parse_list;

use self::days::Days;
use crate::model::calendar::{DAY, TimeOfDay, zone};

const WEEK: i64 = 7 * DAY;

/// Open from its start up to, but not at, its end.
#[derive(Clone, Debug, PartialEq)]
pub struct Window {
    /// The days on which it opens. It may close on a later one.
    days: Days,
    /// Seconds after midnight.
    start: i64,
    length: Length,
    zone: TimeZone,
}

/// In seconds, and at most a week. The two differ only when the clocks change.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Length {
    /// `22:00-04:00`: open whenever the zone's clocks show a time in the range.
    OnTheClock(i64),
    /// `22:00 for 6h`: open for that long, whatever the clocks do meanwhile.
    Elapsed(i64),
}

impl Window {
    /// `at` itself if the window is open then. None only at the end of the calendar.
    fn next_open(&self, at: Timestamp) -> Option<Timestamp> {
        match self.length {
            Length::OnTheClock(length) => self.next_on_the_clock(at, length),
            Length::Elapsed(length) => self.next_elapsed(at, length),
        }
    }

    fn next_on_the_clock(&self, mut at: Timestamp, length: i64) -> Option<Timestamp> {
        loop {
            let clock = self.zone.to_datetime(at);
            let since_midnight = clock.time().duration_since(jiff::civil::Time::midnight());
            let into_week = days::offset(clock.weekday()) * DAY + since_midnight.as_secs();
            let since_start = |day| (into_week - days::offset(day) * DAY - self.start).rem_euclid(WEEK);
            if self.days.iter().any(|day| since_start(day) < length) {
                return Some(at);
            }
            let wait = WEEK - self.days.iter().map(since_start).max()?;
            let opens = at.checked_add(SignedDuration::new(wait, -clock.subsec_nanosecond())).ok()?;
            // The wait was counted on a clock that is only right until it is next changed.
            match self.zone.following(at).next().map(|transition| transition.timestamp()) {
                Some(change) if change <= opens => at = change,
                _ => return Some(opens),
            }
        }
    }

    /// As in calendars, a start that the clocks skip is later by the gap, and one that comes twice is the first.
    fn next_elapsed(&self, at: Timestamp, length: i64) -> Option<Timestamp> {
        let earliest = self.zone.to_datetime(at).date().checked_sub((length / DAY + 2).days()).ok()?;
        for date in earliest.series(1.day()).filter(|date| self.days.contains(date.weekday())) {
            let opens = self.zone.to_timestamp(date.to_datetime(TimeOfDay::civil(self.start))).ok()?;
            if at.duration_since(opens) < SignedDuration::from_secs(length) {
                return Some(opens.max(at));
            }
        }
        None
    }
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.days, on_the_clock(self.start))?;
        match (self.length, self.days.iter().next()) {
            (Length::Elapsed(length), _) => write!(f, " for {:#}", SignedDuration::from_secs(length))?,
            (Length::OnTheClock(length), _) if self.start + length == DAY => f.write_str("-24:00")?,
            (Length::OnTheClock(length), Some(first_day)) if length >= DAY => {
                let last_day = Days::only(first_day.wrapping_add((self.start + length) / DAY));
                write!(f, "-{last_day} {}", on_the_clock(self.start + length))?;
            }
            (Length::OnTheClock(length), _) => write!(f, "-{}", on_the_clock(self.start + length))?,
        }
        write!(f, " {}", zone::name(&self.zone))
    }
}

fn on_the_clock(seconds: i64) -> impl fmt::Display {
    TimeOfDay::civil(seconds).strftime(if seconds % 60 == 0 { "%H:%M" } else { "%H:%M:%S" })
}
