use std::fmt;

use jiff::civil::Weekday::{self, Friday, Monday, Saturday, Sunday};

use crate::model::{
    Diagnostic,
    calendar::{self, Cursor},
};

/// What stands between the two ends of a range of days or times.
pub const RANGE: &[&str] = &["--", "-", "..", "to", "through", "thru", "until", "till"];

/// A set of days of the week.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Days(u8);

/// The days since Monday.
pub fn offset(day: Weekday) -> i64 {
    day.to_monday_zero_offset().into()
}

impl Days {
    pub const ALL: Self = Self(0b111_1111);

    pub fn only(day: Weekday) -> Self {
        Self(1 << offset(day))
    }

    fn range(first: Weekday, last: Weekday) -> Self {
        let days = first.cycle_forward().take(last.since(first) as usize + 1);
        Self(days.map(|day| Self::only(day).0).sum())
    }

    pub fn contains(self, day: Weekday) -> bool {
        self.0 & Self::only(day).0 != 0
    }

    pub fn iter(self) -> impl Iterator<Item = Weekday> {
        Monday.cycle_forward().take(7).filter(move |day| self.contains(*day))
    }

    /// Takes a list of days and ranges of days, if one comes next.
    pub fn read(words: &mut Cursor) -> Result<Option<Self>, Diagnostic> {
        let mut days = 0;
        while let Some(more) = Self::read_item(words)? {
            days |= more.0;
            words.take(",");
            let mut ahead = *words;
            // A plus sign may also start an offset from UTC.
            if ahead.take_any(&["and", "or", "&", "+", "/"]) && !ahead.peek_word().is_empty() {
                *words = ahead;
            }
        }
        Ok((days != 0).then_some(Self(days)))
    }

    fn read_item(words: &mut Cursor) -> Result<Option<Self>, Diagnostic> {
        words.take_any(&["on", "every", "each"]);
        if words.take_any(&["daily", "everyday", "day", "nightly", "night", "all days", "any day", "*"]) {
            return Ok(Some(Self::ALL));
        }
        if words.take_any(&["weekdays", "weekday", "workdays", "workday"]) {
            return Ok(Some(Self::range(Monday, Friday)));
        }
        if words.take_any(&["weekends", "weekend"]) {
            return Ok(Some(Self::range(Saturday, Sunday)));
        }
        let before = *words;
        let Some(first) = calendar::weekday(words)? else { return Ok(None) };
        if !words.take_any(RANGE) {
            return Ok(Some(Self::only(first)));
        }
        match calendar::weekday(words)? {
            Some(last) if last != first => Ok(Some(Self::range(first, last))),
            Some(_) => Err(Diagnostic::new(format!(
                "{:?} is ambiguous: it can be one day or the whole week",
                words.since(before)
            ))),
            None => {
                words.skip(words.peek_word().len());
                Err(Diagnostic::new(format!("{:?} does not end with a day of the week", words.since(before))))
            }
        }
    }
}

impl fmt::Display for Days {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Self::ALL {
            return f.write_str("daily");
        }
        let short = |day| &calendar::weekday_name(day)[..3];
        let mut runs = Vec::new();
        for first in self.iter().filter(|day| !self.contains(day.previous())) {
            let last = first.cycle_forward().take_while(|day| self.contains(*day)).last().unwrap_or(first);
            runs.push(match last.since(first) {
                0 => short(first).into(),
                1 => format!("{},{}", short(first), short(last)),
                _ => format!("{}-{}", short(first), short(last)),
            });
        }
        f.write_str(&runs.join(","))
    }
}
