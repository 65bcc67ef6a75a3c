//! Text that Slack and Mattermost show alike. Whatever is not reconcile's own goes into a code span.

use std::fmt::Display;

use crate::model::{Diagnostic, text};

const LONGEST_SPAN: usize = 300;
const MOST_HINT_LINES: usize = 4;

pub fn code(foreign: impl Display) -> String {
    text::code_span(&text::shortened(foreign.to_string().trim(), LONGEST_SPAN))
}

/// The cause, and each line of its hint.
pub fn explanation(diagnostic: &Diagnostic) -> String {
    let hint = diagnostic.hint.iter().flat_map(|hint| hint.lines()).take(MOST_HINT_LINES);
    let lines: Vec<_> = [diagnostic.message.as_str()].into_iter().chain(hint).map(code).collect();
    lines.join("\n")
}
