//! Text that Slack and Mattermost show alike. Whatever is not reconcile's own goes into a code span.

use std::fmt::Display;

use crate::model::{Diagnostic, text};

const LONGEST_SPAN: usize = 300;
const MOST_HINT_LINES: usize = 4;

/// Neither chat has an escape that the other reads, so the characters that could end the span, or
/// that act even inside one, are replaced by their look-alikes.
pub fn code(foreign: impl Display) -> String {
    let mut safe = String::new();
    for c in text::shortened(foreign.to_string().trim(), LONGEST_SPAN).chars() {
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
    format!("`{}`", if safe.is_empty() { "-".into() } else { text::printable(&safe) })
}

/// The cause, and each line of its hint.
pub fn explanation(diagnostic: &Diagnostic) -> String {
    let hint = diagnostic.hint.iter().flat_map(|hint| hint.lines()).take(MOST_HINT_LINES);
    let lines: Vec<_> = [diagnostic.message.as_str()].into_iter().chain(hint).map(code).collect();
    lines.join("\n")
}
