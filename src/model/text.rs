//! Wording that many messages share.

use std::{borrow::Cow, fmt::Display, time::Duration};

use jiff::{SignedDuration, Timestamp};

/// `1987` as `1,987`.
pub fn number(value: usize) -> String {
    let digits = value.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}

/// `1 instance`, `1,987 instances`.
pub fn count(value: usize, noun: &str) -> String {
    format!("{} {noun}{}", number(value), if value == 1 { "" } else { "s" })
}

/// The first `most` items, then how many more there are.
pub fn some_of(items: impl IntoIterator<Item = impl Display>, most: usize) -> String {
    let mut items = items.into_iter();
    let mut shown: Vec<_> = items.by_ref().take(most).map(|item| item.to_string()).collect();
    match items.count() {
        0 => {}
        more => shown.push(format!("and {} more", number(more))),
    }
    shown.join(", ")
}

pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    some_of(items, 20)
}

pub fn duration(value: Duration) -> String {
    let value = if value.as_secs() > 0 {
        Duration::from_secs(value.as_secs())
    } else {
        Duration::from_millis(value.as_millis() as u64)
    };
    format!("{:#}", SignedDuration::try_from(value).unwrap_or(SignedDuration::MAX))
}

/// To the minute, as in `2027-03-01 08:00 UTC`.
pub fn time(value: Timestamp) -> String {
    value.strftime("%Y-%m-%d %H:%M UTC").to_string()
}

/// As one word of a command that can be pasted into a shell.
pub fn shell_word(text: &str) -> Cow<'_, str> {
    match !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./=:@,".contains(c)) {
        true => text.into(),
        false => format!("'{}'", text.replace('\'', r"'\''")).into(),
    }
}

/// The time from `then` to `now`; zero where two clocks disagree about the order.
pub fn age(then: Timestamp, now: Timestamp) -> Duration {
    Duration::try_from(now.duration_since(then)).unwrap_or_default()
}

/// "did you mean …?" for the known name nearest to a mistyped one.
pub fn did_you_mean<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let known: Vec<_> = known.into_iter().collect();
    let nearest = similar::get_close_matches(typed, &known, 1, 0.6);
    nearest.first().map(|name| format!("did you mean {name}?"))
}

/// Whether a character could move the cursor, restyle the terminal or reorder a line.
pub fn is_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Foreign text with its control characters spelt out, as JSON spells them.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_control) {
        return text.into();
    }
    let mut spelt = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\n' => spelt.push_str("\\n"),
            c if is_control(c) => spelt.push_str(&format!("\\u{:04x}", u32::from(c))),
            c => spelt.push(c),
        }
    }
    spelt.into()
}

/// Foreign text in backticks, where Markdown, Slack and Mattermost see no markup and no mention.
///
/// They have no escape in common, so the characters that could end the span, or that act even
/// inside one, are replaced by their look-alikes.
pub fn code_span(foreign: &str) -> String {
    let mut safe = String::new();
    for c in foreign.chars() {
        safe.push(match c {
            '`' => '\'',
            '<' => '‹',
            '>' => '›',
            // It starts a mention only where no word comes before it.
            '@' if !safe.ends_with(|before: char| before.is_ascii_alphanumeric()) => '＠',
            c => c,
        });
    }
    // Two backticks in a row would open a longer span.
    format!("`{}`", if safe.is_empty() { "-".into() } else { printable(&safe) })
}

/// At most `most` characters, with an ellipsis where text was cut.
pub fn shortened(text: &str, most: usize) -> Cow<'_, str> {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

pub fn sha256_hex(bytes: &[u8]) -> String {
    let digest = ring::digest::digest(&ring::digest::SHA256, bytes);
    digest.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}
