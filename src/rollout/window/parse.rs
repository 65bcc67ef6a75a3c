//! Reads a window, however it is spelled: days, then times, then a zone.

use std::str::FromStr;

use jiff::SignedDuration;

use super::{
    Length, WEEK, Window,
    days::{self, Days, RANGE},
};
use crate::model::{
    Diagnostic,
    calendar::{self, Cursor, DAY, HalfOfDay, TimeOfDay, zone},
};

const EXAMPLES: &str = r#"write a window such as "Tue,Wed 22:00-04:00 Europe/Zurich" or "Sun 06:00 for 3h UTC""#;
const LONGEST_TEXT: usize = 200;
const MOST_WINDOWS: usize = 100;

/// The windows in a column: one, several separated by `;` or lines, or a JSON list. Blank text has none.
pub fn parse_list(text: &str) -> Result<Vec<Window>, Diagnostic> {
    let text = text.trim_start_matches('\u{feff}').trim();
    let items: Vec<String> = if text.starts_with('[') {
        serde_json::from_str(text).map_err(|_| {
            Diagnostic::new("the list of windows is not a JSON list of strings")
                .hint(r#"write a list such as ["Tue,Wed 22:00-04:00 Europe/Zurich", "Sun 06:00 for 3h UTC"]"#)
        })?
    } else {
        let items = text.split([';', '\n', '\r']).filter(|item| !calendar::tidy(item).is_empty());
        items.take(MOST_WINDOWS + 1).map(String::from).collect()
    };
    if items.len() > MOST_WINDOWS {
        return Err(Diagnostic::new(format!("the list has more than the limit of {MOST_WINDOWS} windows"))
            .hint(r#"join the days that have the same times, as in "Tue,Wed 22:00-04:00 Europe/Zurich""#));
    }
    items.iter().map(|item| item.parse()).collect()
}

impl FromStr for Window {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        let text = calendar::tidy(text);
        if text.chars().count() > LONGEST_TEXT {
            let message = format!("the window is longer than the limit of {LONGEST_TEXT} characters");
            return Err(Diagnostic::new(message).hint(EXAMPLES));
        }
        parse(&text).map_err(|error| {
            let hint = error.hint.as_ref().map_or(EXAMPLES.into(), |nearest| format!("{nearest} If not, {EXAMPLES}"));
            error.about(format_args!("window {text:?}")).hint(hint)
        })
    }
}

fn parse(text: &str) -> Result<Window, Diagnostic> {
    let mut words = Cursor::new(text);
    let mut days = Days::read(&mut words)?;
    words.take_any(&[":", "at", "from", "between", "@"]);
    let (start, length) = match TimeOfDay::read(&mut words)? {
        Some(start) => (start.seconds, length(&mut words, days, start)?),
        None if words.take("all day") => (0, Length::OnTheClock(DAY)),
        None if days.is_some() && is_only_a_zone(words.rest()) => (0, Length::OnTheClock(DAY)),
        None => return Err(no_start(words)),
    };
    words.take(",");
    if days.is_none() {
        days = days_after_the_times(&mut words);
    }
    if words.rest().contains(';') || has_another_time(words.rest()) {
        let rest = words.rest();
        return Err(Diagnostic::new(format!(
            "{rest:?} is left over: a window has days by name, and one range of times"
        )));
    }
    Ok(Window { days: days.unwrap_or(Days::ALL), start, length, zone: zone::parse(words.rest())? })
}

fn is_only_a_zone(text: &str) -> bool {
    !has_another_time(text) && (text.contains('/') || zone::parse(text).is_ok())
}

/// In a zone, digits come after a sign or within a name.
fn has_another_time(text: &str) -> bool {
    let before_any_offset = text.split(['+', '-']).next().unwrap_or_default();
    before_any_offset.split(' ').any(|word| word.starts_with(|c: char| c.is_ascii_digit()))
}

/// `22:00-04:00 on weekdays`. What is not a day is left to be read as a zone, even if it starts like one (`W-SU`).
fn days_after_the_times(words: &mut Cursor) -> Option<Days> {
    let mut ahead = *words;
    let days = Days::read(&mut ahead).ok()??;
    *words = ahead;
    Some(days)
}

fn no_start(words: Cursor) -> Diagnostic {
    let next = words.rest().split([' ', ',']).find(|word| !word.is_empty());
    Diagnostic::new(match next {
        None => "it has no days and no times".into(),
        Some(word) if word.eq_ignore_ascii_case("for") => "it has a length, but no time to start at".into(),
        Some(word) => format!("{word:?} is not a day of the week or a time of day"),
    })
}

/// What follows the start: `-04:00`, `-Mon 06:00` or `for 3h`.
fn length(words: &mut Cursor, days: Option<Days>, start: TimeOfDay) -> Result<Length, Diagnostic> {
    if start.seconds == DAY {
        return Err(Diagnostic::new("a start at 24:00 is ambiguous: it can be 00:00 of that day or of the next"));
    }
    if words.take("for") {
        start.certain()?;
        return elapsed(words);
    }
    if !words.take_any(RANGE) && !words.take("and") {
        return Err(Diagnostic::new(format!("{:?} needs an end or a length after it", start.text)));
    }
    let before_the_end = *words;
    let last_day = calendar::weekday(words)?;
    words.take(":");
    let Some(end) = TimeOfDay::read(words)? else {
        return Err(Diagnostic::new(match before_the_end.rest() {
            "" => format!("{:?} needs an end after it", start.text),
            rest => format!("{rest:?} is not a time of day"),
        }));
    };
    let range = format!("{}-{}", start.text, end.text);
    if is_on_either_clock(start, end) {
        return Err(Diagnostic::new(format!("{range:?} is ambiguous: it does not say which times are am or pm")));
    }
    let first_days: Vec<_> = days.unwrap_or(Days::ALL).iter().collect();
    let (length, period, whole) = match (last_day, &first_days[..]) {
        (None, _) => (end.seconds - start.seconds, DAY, "day"),
        (Some(last), [first]) => {
            ((days::offset(last) - days::offset(*first)) * DAY + end.seconds - start.seconds, WEEK, "week")
        }
        (Some(_), _) => return Err(Diagnostic::new("a window that names its last day must have one first day")),
    };
    if length == 0 {
        return Err(Diagnostic::new(format!("{range:?} is ambiguous: it can be no time at all or a whole {whole}")));
    }
    Ok(Length::OnTheClock(if length < 0 { length + period } else { length }))
}

/// Whether a reader could take one of the times for the other half of the day.
fn is_on_either_clock(start: TimeOfDay, end: TimeOfDay) -> bool {
    use HalfOfDay::{Certain, Presumed, TwelveHour, Unknown};
    match (start.clock, end.clock) {
        // `22-4` and `9-17` are on the 24-hour clock, but `noon-4` is not.
        (Certain, Unknown | Presumed) => start.seconds == DAY / 2 && end.seconds < start.seconds,
        (Unknown, Certain) => end.text.starts_with(char::is_alphabetic),
        (Certain, _) | (_, Certain) | (TwelveHour, TwelveHour) => false,
        // `9:00-5:00` may be office hours.
        (Presumed, Presumed) => end.seconds < start.seconds.min(10 * 3600),
        _ => true,
    }
}

/// The longest run of words that is a duration. The zone may follow it.
fn elapsed(words: &mut Cursor) -> Result<Length, Diagnostic> {
    let rest = words.rest();
    let ends = rest.match_indices([' ', ',']).map(|(index, _)| index).chain([rest.len()]);
    let Some((end, length)) = ends.rev().find_map(|end| Some((end, calendar::duration(&rest[..end])?))) else {
        let word = rest.split(' ').next().unwrap_or_default();
        return Err(Diagnostic::new(format!("{word:?} is not a length with its unit, such as 3h or 90m")));
    };
    if !(SignedDuration::from_secs(1)..=SignedDuration::from_secs(WEEK)).contains(&length) {
        return Err(Diagnostic::new(format!("the length {:?} must be above zero and at most a week", &rest[..end])));
    }
    words.skip(end);
    Ok(Length::Elapsed(length.as_secs()))
}
