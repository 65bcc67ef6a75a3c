//! A moment as a person names it: a date, a day of the week, or a length of time from now.

use std::{str::FromStr, sync::LazyLock};

use jiff::{
    SignedDuration, SpanFieldwise, Timestamp, ToSpan,
    civil::{Date, DateTime, Weekday},
    tz::TimeZone,
};
use regex::Regex;

use super::{
    Diagnostic,
    calendar::{self, Cursor, TimeOfDay, zone},
};

const EXAMPLES: &str = "write a date such as 2027-01-31 or 2027-01-31 18:00 Europe/Zurich, or a duration such as 3d";
const LONGEST_TEXT: usize = 200;
const MONTHS: &str = "january february march april may june july august september october november december";

#[derive(Clone, Debug, PartialEq)]
pub struct When(Form);

#[derive(Clone, Debug, PartialEq)]
enum Form {
    Absolute(Timestamp),
    /// `3d`, which counts in the direction that the caller needs.
    Distance(SpanFieldwise),
    /// `in 3d` and `3d ago`, which say their direction.
    Shift(SpanFieldwise),
    OnDay {
        day: Day,
        seconds: i64,
        zone: TimeZone,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Day {
    FromToday(i64),
    Nearest(Weekday),
    /// A time of day alone.
    Any,
}

impl When {
    /// The moment, where a duration or a day of the week counts forward from `now`.
    pub fn after(&self, now: Timestamp) -> Timestamp {
        self.resolve(now, 1).unwrap_or(self.out_of_range(Timestamp::MAX))
    }

    /// The moment, where a duration or a day of the week counts back from `now`.
    pub fn before(&self, now: Timestamp) -> Timestamp {
        self.resolve(now, -1).unwrap_or(self.out_of_range(Timestamp::MIN))
    }

    /// Whether the moment depends on when it is asked for.
    pub fn is_relative(&self) -> bool {
        !matches!(self.0, Form::Absolute(_))
    }

    fn resolve(&self, now: Timestamp, direction: i64) -> Option<Timestamp> {
        let shifted = |span: jiff::Span| Some(now.to_zoned(TimeZone::UTC).checked_add(span).ok()?.timestamp());
        let (day, seconds, zone) = match &self.0 {
            Form::Absolute(moment) => return Some(*moment),
            Form::Distance(span) => return shifted(span.0 * direction),
            Form::Shift(span) => return shifted(span.0),
            Form::OnDay { day, seconds, zone } => (*day, *seconds, zone),
        };
        let today = zone.to_datetime(now).date();
        let moment_on = |date: Date| zone.to_timestamp(at(date, seconds)?).ok();
        if let Day::FromToday(days) = day {
            return moment_on(today.checked_add(days.days()).ok()?);
        }
        let dates = today.series(direction.days()).take(9);
        let fitting = dates.filter(|date| day == Day::Any || day == Day::Nearest(date.weekday()));
        fitting.filter_map(moment_on).find(|moment| if direction > 0 { *moment > now } else { *moment <= now })
    }

    /// The end of the calendar that the count ran into.
    fn out_of_range(&self, usual: Timestamp) -> Timestamp {
        match &self.0 {
            Form::Shift(span) if span.0.is_negative() => Timestamp::MIN,
            Form::Shift(_) => Timestamp::MAX,
            _ => usual,
        }
    }
}

impl FromStr for When {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        parse(&calendar::tidy(text)).map(Self).map_err(|error| match error.hint.clone() {
            Some(_) => error,
            None => error.hint(EXAMPLES),
        })
    }
}

fn parse(text: &str) -> Result<Form, Diagnostic> {
    if text.chars().count() > LONGEST_TEXT {
        return Err(Diagnostic::new(format!("the date is longer than the limit of {LONGEST_TEXT} characters")));
    }
    if let Ok(moment) = text.parse() {
        return Ok(Form::Absolute(moment));
    }
    if let Some(form) = duration(text) {
        return Ok(form);
    }
    let mut words = Cursor::new(text);
    if words.take_any(&["next", "last", "this"]) {
        return Err(Diagnostic::new(format!("{text:?} is ambiguous: people differ on which day it is")));
    }
    let day = day(&mut words)?;
    words.take(",");
    let date = date(&mut words)?;
    words.take(",");
    words.take_any(&["t", "at"]);
    if day.is_none() && date.is_none() && text.bytes().all(|byte| byte.is_ascii_digit()) && !text.is_empty() {
        return Err(Diagnostic::new(format!("{text:?} is ambiguous: a number needs a unit, or the rest of its date")));
    }
    let time = TimeOfDay::read(&mut words)?.map(TimeOfDay::certain).transpose()?;
    // With no day before them, `13.01` and `2027-01` are more likely half a date than a time.
    let is_surely_a_time = time.is_some_and(|time| time.text.contains(|c: char| c == ':' || c.is_alphabetic()));
    if day.is_none() && date.is_none() && !is_surely_a_time {
        return Err(Diagnostic::new(format!("{text:?} is not a date or a duration")));
    }
    let seconds = time.map_or(0, |time| time.seconds);
    let zone = zone::parse(words.rest())?;
    match (day, date) {
        (day, None) => Ok(Form::OnDay { day: day.unwrap_or(Day::Any), seconds, zone }),
        (Some(day), Some(date)) if day != Day::Nearest(date.weekday()) => Err(Diagnostic::new(format!(
            "{text:?} names two days: {date} is a {}",
            calendar::weekday_name(date.weekday())
        ))),
        (_, Some(date)) => {
            let too_late = || Diagnostic::new(format!("{text:?} is too far away"));
            let moment = zone.to_ambiguous_timestamp(at(date, seconds).ok_or_else(too_late)?);
            if moment.is_ambiguous() && time.is_some() {
                let why = "the clocks change then, so that time comes twice or not at all";
                return Err(Diagnostic::new(format!("{text:?} is ambiguous: {why}"))
                    .hint("give an offset in place of the zone, such as +01:00"));
            }
            moment.compatible().map(Form::Absolute).map_err(|_| too_late())
        }
    }
}

fn at(date: Date, seconds: i64) -> Option<DateTime> {
    DateTime::from(date).checked_add(SignedDuration::from_secs(seconds)).ok()
}

fn duration(text: &str) -> Option<Form> {
    if text.eq_ignore_ascii_case("now") {
        return Some(Form::Shift(jiff::Span::new().fieldwise()));
    }
    // jiff would read `08:00:00` as eight hours.
    if text.contains(':') {
        return None;
    }
    let mut words = Cursor::new(text);
    let is_forward = words.take("in") || text.starts_with('+');
    let span = calendar::span(words.rest())?;
    let form = if is_forward || span.is_negative() { Form::Shift } else { Form::Distance };
    Some(form(span.fieldwise()))
}

fn day(words: &mut Cursor) -> Result<Option<Day>, Diagnostic> {
    for (name, days) in [("yesterday", -1), ("today", 0), ("tomorrow", 1)] {
        if words.take(name) {
            return Ok(Some(Day::FromToday(days)));
        }
    }
    Ok(calendar::weekday(words)?.map(Day::Nearest))
}

/// Takes a date, if one comes next.
fn date(words: &mut Cursor) -> Result<Option<Date>, Diagnostic> {
    static FORMS: LazyLock<[Regex; 5]> = LazyLock::new(|| {
        [
            r"(?<year>\d{4})[-/.](?<month>\d\d?|[a-z]{3,})[-/.](?<day>\d\d?)",
            r"(?<year>\d{4})(?<month>\d\d)(?<day>\d\d)",
            r"(?<day>\d\d?)(?:\. ?|(?<either_order>[-/]))(?<month>\d\d?)(?:\. ?|[-/])(?<year>\d+)",
            r"(?<day>\d\d?)(?:st|nd|rd|th|\.)?(?: of)?[-/ ]?(?<month>[a-z]{3,})\.?(?:,?[-/ ]?(?<year>\d+))?",
            r"(?<month>[a-z]{3,})\.?[-/ ]?(?<day>\d\d?)(?:st|nd|rd|th)?\b(?:(?:, ?|[-/ ])(?<year>\d+))?",
        ]
        .map(|form| Regex::new(&format!("(?i-u)^{form}")).expect("the pattern is valid"))
    });
    let Some(found) = FORMS.iter().find_map(|form| form.captures(words.rest())) else { return Ok(None) };
    let (Some(mut month), Ok(mut day)) = (month(&found["month"]), found["day"].parse::<i8>()) else { return Ok(None) };
    let text = &found[0];
    let Some(year) = found.name("year").filter(|year| year.len() == 4).and_then(|year| year.as_str().parse().ok())
    else {
        return Err(Diagnostic::new(format!("{text:?} is ambiguous: it has no year of four digits")));
    };
    if found.name("either_order").is_some() {
        if let (Ok(one), Ok(other)) = (Date::new(year, month, day), Date::new(year, day, month))
            && one != other
        {
            let (one_in_words, other_in_words) = (one.strftime("%-d %B"), other.strftime("%-d %B"));
            return Err(Diagnostic::new(format!(
                "{text:?} is ambiguous: it can be {one_in_words} or {other_in_words}"
            ))
            .hint(format!("write {one} or {other}")));
        }
        if month > 12 {
            (month, day) = (day, month);
        }
    }
    let has_more_digits = words.rest()[text.len()..].starts_with(|c: char| c.is_ascii_digit());
    let date = Date::new(year, month, day).ok().filter(|_| !has_more_digits);
    let date = date.ok_or_else(|| Diagnostic::new(format!("{:?} is not a day of the calendar", words.rest())))?;
    words.skip(text.len());
    Ok(Some(date))
}

fn month(text: &str) -> Option<i8> {
    let name = text.to_lowercase();
    let by_name = || MONTHS.split(' ').zip(1..).find(|(month, _)| month.starts_with(&name)).map(|(_, number)| number);
    text.parse().ok().or_else(by_name)
}
