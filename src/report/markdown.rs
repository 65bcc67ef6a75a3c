//! Markdown in which foreign text stays text.

use super::page::{Span, Tone};
use crate::model::text::{code_span, printable};

/// One line of text that GitHub and GitLab show as text.
///
/// A backslash would not stop a mention or a bare link, since those are found after parsing. A code span
/// does, so each word that could mean something goes into one.
pub fn escape(text: &str) -> String {
    let words: Vec<_> = printable(text).split(' ').filter(|word| !word.is_empty()).map(escape_word).collect();
    words.join(" ")
}

fn escape_word(word: &str) -> String {
    let is_list_marker = word.strip_suffix(['.', ')']).is_some_and(|rest| rest.bytes().all(|it| it.is_ascii_digit()));
    let opened = word.trim_start_matches('(');
    let core = if is_list_marker { word } else { opened.trim_end_matches([',', ';', ':', '.', ')']) };
    if core.is_empty() || (is_plain(core) && !is_list_marker) {
        return word.to_owned();
    }
    let before = &word[..word.len() - opened.len()];
    format!("{before}{}{}", code_span(core), &word[before.len() + core.len()..])
}

/// A dot or a colon is harmless only among digits, as in a version or a time.
fn is_plain(word: &str) -> bool {
    let is_number = word.starts_with(|c: char| c.is_ascii_digit()) && !word.contains(char::is_alphabetic);
    let is_harmless = |c: char| match c {
        '.' | ':' => is_number && word.matches(c).count() < if c == '.' { 3 } else { 2 },
        c => !c.is_ascii_punctuation() || "-,'\"".contains(c),
    };
    !word.starts_with('-') && word.chars().all(is_harmless)
}

/// A paragraph's text, with what a terminal would show in bold in bold.
pub(super) fn inline(spans: &[Span]) -> String {
    let mut parts = Vec::new();
    for run in spans.chunk_by(|a, b| (a.0 == Tone::Strong) == (b.0 == Tone::Strong)) {
        let text = escape(&run.iter().map(|(_, text)| *text).collect::<String>());
        match run[0].0 {
            _ if text.is_empty() => {}
            Tone::Strong => parts.push(format!("**{text}**")),
            _ => parts.push(text),
        }
    }
    parts.join(" ").replace("** : ", "**: ")
}

/// The fence is longer than any that the lines could close it with.
pub(super) fn code_block(language: &str, lines: &str) -> String {
    let longest = lines.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{lines}{fence}\n\n")
}

/// The first row is the heading.
pub(super) fn table<const N: usize>(rows: &[[(Tone, String); N]]) -> String {
    let mut text = String::new();
    for (number, row) in rows.iter().enumerate() {
        // A bar ends a cell even inside a code span.
        let cells = row.each_ref().map(|(_, cell)| escape(&cell.replace('|', "\\u007c")));
        text += &format!("| {} |\n", cells.join(" | "));
        if number == 0 {
            text += &format!("|{}\n", "---|".repeat(N));
        }
    }
    text + "\n"
}
