use jiff::civil::Time;

use super::Cursor;
use crate::model::Diagnostic;

/// The seconds in a day on the clock.
pub const DAY: i64 = 24 * 3600;

/// A time as it was written.
#[derive(Clone, Copy)]
pub struct TimeOfDay<'a> {
    pub text: &'a str,
    /// Since midnight. `24:00` is a whole day.
    pub seconds: i64,
    pub clock: HalfOfDay,
}

/// What a spelling says about the half of the day.
#[derive(Clone, Copy, PartialEq)]
pub enum HalfOfDay {
    /// `22:00`, `06:00`, `22`, `noon`
    Certain,
    /// `10pm`
    TwelveHour,
    /// `6:00` and `10:30` are in the morning, unless what stands beside them raises a doubt.
    Presumed,
    /// `6`
    Unknown,
}

impl<'a> TimeOfDay<'a> {
    /// Takes a time, if one comes next.
    pub fn read(words: &mut Cursor<'a>) -> Result<Option<Self>, Diagnostic> {
        let before = *words;
        for (name, seconds) in [("midnight", 0), ("noon", DAY / 2), ("midday", DAY / 2)] {
            if words.take(name) {
                return Ok(Some(Self { text: words.since(before), seconds, clock: HalfOfDay::Certain }));
            }
        }
        let digits = leading_digits(words.rest());
        if digits.is_empty() {
            return Ok(None);
        }
        words.skip(digits.len());
        let is_continental = words.take("h");
        let is_morning = words.take_any(&["am", "a.m.", "a.m"]);
        let is_evening = !is_morning && words.take_any(&["pm", "p.m.", "p.m"]);

        let text = words.since(before);
        let invalid = || Diagnostic::new(format!("{text:?} is not a time of day"));
        let [hour, minute, second] = numbers(digits).ok_or_else(invalid)?;
        let fits_either_half = (1..=12).contains(&hour);
        let (hour, clock) = if is_morning || is_evening {
            if !fits_either_half {
                return Err(invalid());
            }
            (hour % 12 + if is_evening { 12 } else { 0 }, HalfOfDay::TwelveHour)
        } else if !fits_either_half || digits.starts_with('0') || is_continental {
            (hour, HalfOfDay::Certain)
        } else {
            (hour, if digits.len() > 2 { HalfOfDay::Presumed } else { HalfOfDay::Unknown })
        };
        let seconds = hour * 3600 + minute * 60 + second;
        if minute > 59 || second > 59 || seconds > DAY {
            return Err(invalid());
        }
        Ok(Some(Self { text, seconds, clock }))
    }

    /// For a time that stands alone, with no other to show which clock is meant.
    pub fn certain(self) -> Result<Self, Diagnostic> {
        if self.clock == HalfOfDay::Unknown {
            return Err(Diagnostic::new(format!("{:?} is ambiguous: it can be am or pm", self.text)));
        }
        Ok(self)
    }

    /// `24:00` wraps around to midnight.
    pub fn civil(seconds: i64) -> Time {
        Time::midnight().wrapping_add(jiff::SignedDuration::from_secs(seconds))
    }
}

/// Digits, with the `:`, `.` or `h` that stand between them.
fn leading_digits(text: &str) -> &str {
    let bytes = text.as_bytes();
    let is_digit = |index: usize| bytes.get(index).is_some_and(u8::is_ascii_digit);
    let mut end = 0;
    while is_digit(end) || (end > 0 && is_digit(end + 1) && b":.hH".contains(&bytes[end])) {
        end += 1;
    }
    &text[..end]
}

/// The hour, minute and second of `6`, `6:00`, `22.00`, `22h30`, `2200` or `22:30:00`.
fn numbers(digits: &str) -> Option<[i64; 3]> {
    let parts: Vec<_> = digits.split(|c: char| !c.is_ascii_digit()).collect();
    let [hour, minute, second] = match parts[..] {
        [compact] if compact.len() == 4 => [&compact[..2], &compact[2..], "00"],
        [hour] => [hour, "00", "00"],
        [hour, minute] => [hour, minute, "00"],
        [hour, minute, second] => [hour, minute, second],
        _ => return None,
    };
    if hour.len() > 2 || minute.len() != 2 || second.len() != 2 {
        return None;
    }
    Some([hour.parse().ok()?, minute.parse().ok()?, second.parse().ok()?])
}
