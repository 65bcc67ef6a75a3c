//! Time zones, by name or by offset.

use jiff::tz::{self, Offset, TimeZone};

use super::Cursor;
use crate::model::{Diagnostic, text};

const UTC: [&str; 8] = ["", "utc", "gmt", "z", "ut", "zulu", "etc/utc", "etc/gmt"];
/// Files in the system's database that are not places, and differ from one machine to the next.
const NOT_PLACES: [&str; 4] = ["localtime", "posixrules", "factory", "etc/unknown"];

/// Common abbreviations, with the places that people mean by them.
const ABBREVIATIONS: [(&[&str], &[&str]); 11] = [
    (&["cst"], &["America/Chicago", "Asia/Shanghai", "America/Havana"]),
    (&["ist"], &["Asia/Kolkata", "Europe/Dublin", "Asia/Jerusalem"]),
    (&["bst"], &["Europe/London", "Asia/Dhaka"]),
    (&["cet", "cest", "met", "mez", "mesz"], &["Europe/Zurich"]),
    (&["eet", "eest"], &["Europe/Athens"]),
    (&["wet", "west"], &["Europe/Lisbon"]),
    (&["est", "edt", "et"], &["America/New_York"]),
    (&["cdt", "ct"], &["America/Chicago"]),
    (&["mst", "mdt", "mt"], &["America/Denver"]),
    (&["pst", "pdt", "pt"], &["America/Los_Angeles"]),
    (&["aest", "aedt"], &["Australia/Sydney"]),
];

/// `Europe/Zurich` in any case, `UTC`, `+02:00` or `UTC-5`. No text means UTC.
pub fn parse(text: &str) -> Result<TimeZone, Diagnostic> {
    let text = text.trim_matches([' ', ',', '(', ')', '[', ']']);
    let name = text.to_lowercase().replace(" / ", "/").replace(' ', "_");
    if UTC.contains(&name.as_str()) {
        return Ok(TimeZone::UTC);
    }
    let mut words = Cursor::new(text);
    words.take_any(&["utc", "gmt"]);
    if words.rest().starts_with(['+', '-']) {
        let invalid = || Diagnostic::new(format!("{text:?} is not an offset from UTC, such as +02:00"));
        return offset(&words.rest().replace(' ', "")).map(TimeZone::fixed).ok_or_else(invalid);
    }
    // The database has a few abbreviations, but its `EST` has no summer time while its `CET` does.
    if let Some((_, places)) = ABBREVIATIONS.iter().find(|(names, _)| names.contains(&name.as_str())) {
        let why = match places {
            [place] => format!("it can be a fixed offset, or follow daylight saving time as {place} does"),
            _ => format!("it can be {}", places.join(" or ")),
        };
        return Err(Diagnostic::new(format!("the zone {text:?} is ambiguous: {why}")));
    }
    match TimeZone::get(&name) {
        Ok(zone) if !NOT_PLACES.contains(&name.as_str()) => Ok(zone),
        _ => Err(unknown(text, &name)),
    }
}

/// A spelling that `parse` reads back.
pub fn name(zone: &TimeZone) -> String {
    if let Some(name) = zone.iana_name() {
        return name.into();
    }
    let minutes = zone.to_offset(jiff::Timestamp::UNIX_EPOCH).seconds() / 60;
    format!("UTC{}{:02}:{:02}", if minutes < 0 { '-' } else { '+' }, minutes.abs() / 60, minutes.abs() % 60)
}

/// `+2`, `-05`, `+0530`, `+5:30`. East of Greenwich is positive, as in ISO 8601.
fn offset(text: &str) -> Option<Offset> {
    let (sign, digits) = text.split_at(1);
    let (hours, minutes) = match digits.split_once(':') {
        Some(parts) => parts,
        None if digits.len() == 4 => digits.split_at_checked(2)?,
        None => (digits, "00"),
    };
    if minutes.len() != 2 || digits.contains('+') {
        return None;
    }
    let hours = hours.parse::<u8>().ok().filter(|hours| *hours <= 14)?;
    let minutes = minutes.parse::<u8>().ok().filter(|minutes| *minutes < 60)?;
    let seconds = i32::from(hours) * 3600 + i32::from(minutes) * 60;
    Offset::from_seconds(if sign == "-" { -seconds } else { seconds }).ok()
}

fn unknown(text: &str, name: &str) -> Diagnostic {
    let city = |name: &str| name.rsplit('/').next().unwrap_or_default().to_lowercase();
    let places: Vec<_> = tz::db().available().map(|name| name.to_string()).filter(|name| name.contains('/')).collect();
    let same_city = places.iter().find(|place| city(place) == city(name));
    let nearest = match same_city {
        Some(place) => Some(format!("did you mean {place}?")),
        None => text::did_you_mean(text, places.iter().map(String::as_str)),
    };
    Diagnostic { message: format!("{text:?} is not a time zone"), hint: nearest }
}
