//! Weekdays, times of day, lengths of time and zones, as people write them. Windows and dates are made of these.

mod time_of_day;
mod words;
pub mod zone;

use jiff::{SignedDuration, Span, SpanRelativeTo, civil::Weekday};
pub use time_of_day::{DAY, HalfOfDay, TimeOfDay};
pub use words::{Cursor, tidy};

use super::Diagnostic;

const WEEKDAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

pub fn weekday_name(day: Weekday) -> &'static str {
    WEEKDAYS[day.to_monday_zero_offset() as usize]
}

/// Takes the name of a day, in full or shortened, if one comes next.
pub fn weekday(words: &mut Cursor) -> Result<Option<Weekday>, Diagnostic> {
    let word = words.peek_word();
    let lower = word.to_lowercase();
    // `Mondays` and `Weds`. A shorter word that ends in s is a zone, such as `WS`, or the letter itself.
    let stem = lower.strip_suffix('s').filter(|stem| stem.len() >= 3).unwrap_or(&lower);
    let fits = |day: &Weekday| !stem.is_empty() && weekday_name(*day).to_lowercase().starts_with(stem);
    let fitting: Vec<_> = Weekday::Monday.cycle_forward().take(7).filter(fits).collect();
    match fitting[..] {
        [] => Ok(None),
        [day] => {
            words.skip(word.len());
            if !words.rest().starts_with("..") {
                words.take(".");
            }
            Ok(Some(day))
        }
        [one, other, ..] => Err(Diagnostic::new(format!(
            "{word:?} is ambiguous: it can be {} or {}",
            weekday_name(one),
            weekday_name(other)
        ))),
    }
}

/// `90m`, `1h30m`, `3 Days`, `6 months`, `PT2H`.
pub fn span(text: &str) -> Option<Span> {
    // Elsewhere a capital M is a month, so it must not be read as a minute.
    let has_capital_m = text.split(|c: char| !c.is_alphabetic()).any(|unit| unit == "M");
    let text = tidy(text);
    if has_capital_m { text.parse().ok() } else { text.to_lowercase().parse().ok() }
}

/// A span of fixed length: a day is 24 hours and a week 7 days, and there are no months.
pub fn duration(text: &str) -> Option<SignedDuration> {
    span(text)?.to_duration(SpanRelativeTo::days_are_24_hours()).ok()
}
