//! Decides whether a secret follows a name in a line of text, and where it starts.

use std::ops::Range;

use super::{
    blocks::{QUOTES, TextBlock, closing_quote},
    names,
};

/// Longer ones come first.
const SEPARATORS: &[&str] =
    &["=>", ":=", "?=", "+=", "==", "->", "=", ":", "：", "%3D", "%3d", "%3A", "%3a", "\\u003d"];
/// What may close a name before its separator, as in `$config['password'] =`.
const CLOSERS: &[&str] = &["\"", "'", "`", "\\\"", "\\'", "\\\\", "]", ")", "*", "”", "’", "&quot;", "%22"];
/// Words that stand between a name and its value in a sentence or in SQL.
const FILLERS: &[&str] = &["is ", "was ", "to ", "by ", "as "];
/// Kubernetes puts these between a field and the value that it refuses.
const FIELD_ERRORS: &[&str] = &["Invalid value: ", "Unsupported value: ", "Duplicate value: ", "Not found: "];
/// And these in place of the value.
const FIELD_ERRORS_ALONE: &[&str] = &["Required value", "Forbidden", "Too long", "Too many"];
/// The starts of verbs for what a program does with a secret that it does not have yet.
const STEPS: &[&str] = &["get", "read", "load", "fetch", "refresh", "obtain", "retriev", "find"];
/// These close an argument that a usage error quotes. What follows them is the explanation.
const ARGUMENT_ENDS: &[&str] = &["' for '", "' found"];

/// What kind of text is being read.
#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    /// A field's value, which may be a file in any format. A space may be all that separates a name from its value.
    Value,
    /// A sentence for the operator, in which `password authentication failed` must stay readable.
    Message,
}

/// A name that hints at a secret, in its line.
pub struct Hint<'a> {
    pub before: &'a str,
    pub name: &'a str,
    pub after: &'a str,
}

/// The text after a hint that may hold its secret.
pub struct Suspect<'a> {
    /// The rest of the line from where the value starts. Empty if the value is on later lines.
    pub value: &'a str,
    /// Only a space led to it, so it may as well be the rest of a sentence.
    pub is_guess: bool,
}

impl<'a> Hint<'a> {
    pub fn suspect(&self, style: Style) -> Option<Suspect<'a>> {
        let unindexed =
            self.after.strip_prefix('[').map(|index| index.trim_start_matches(|c: char| c.is_ascii_digit()));
        let closed = skip_closers(unindexed.filter(|rest| rest.starts_with(']')).unwrap_or(self.after));
        let rest = closed.trim_start();
        let is_quoted = closed.len() < self.after.len();
        let separated = SEPARATORS.iter().find_map(|separator| rest.strip_prefix(separator));
        let is_element = self.is_tag() && (style == Style::Value || rest.contains("</"));
        // As in `define('DB_PASSWORD', 'x')`, `setPassword("x")` and `<password>x`.
        let separated = separated
            .or_else(|| {
                rest.strip_prefix(',').filter(|next| style == Style::Value && (is_quoted || starts_quoted(next)))
            })
            .or_else(|| closed.strip_prefix('(').filter(|inside| starts_quoted(inside)))
            .or_else(|| rest.strip_prefix('>').filter(|_| is_quoted || is_element));
        let suspect = match separated {
            // The tag of an image or the port of a host: `ghcr.io/org/sealed-secrets:1.2`.
            Some(value) if self.is_in_path() && self.after.starts_with(':') && !value.starts_with(' ') => return None,
            Some(value) if style == Style::Message && self.is_explained_by(value.trim_start()) => return None,
            Some(value) => Suspect { value: value.trim_start(), is_guess: false },
            None if self.is_in_path() || self.before.ends_with("</") => return None,
            None if rest.is_empty() => Suspect { value: rest, is_guess: true },
            None if rest.len() < closed.len() => self.after_a_space(rest, is_quoted, style)?,
            None => return None,
        };
        (!is_harmless(suspect.value)).then_some(suspect)
    }

    /// Whether a message goes on with a cause, as in `spec.password: too short` or `cannot get token: timed out`.
    fn is_explained_by(&self, rest: &str) -> bool {
        let mut earlier = self.before.rsplit(' ');
        let start_of_name = earlier.next().filter(|start| !start.is_empty()).unwrap_or(self.name);
        // The value of one of the instance's own fields is known, and is struck wherever it stands.
        let is_field = ["spec.", "metadata.", "status."].iter().any(|root| start_of_name.starts_with(root));
        let is_failed_step = earlier.next().is_some_and(|verb| STEPS.iter().any(|step| verb.starts_with(step)));
        let is_sentence = rest.contains(' ') && !is_unlike_a_word(rest);
        let quotes_the_value = FIELD_ERRORS.iter().any(|error| rest.starts_with(error));
        self.after.starts_with(": ") && (is_field || is_failed_step) && is_sentence && !quotes_the_value
    }

    fn after_a_space(&self, rest: &'a str, is_quoted: bool, style: Style) -> Option<Suspect<'a>> {
        // In `--key <KEY>`, a usage message stands in for the value.
        let is_flag = self.before.ends_with('-') && !is_quoted && !(style == Style::Message && rest.starts_with('<'));
        if is_flag || ["requirepass", "masterauth", "AUTH"].contains(&self.name) {
            return Some(Suspect { value: rest, is_guess: false });
        }
        let is_everyday_word = names::is_everyday_word(self.name);
        // Messages name a Secret, or one of its keys, in just this way.
        let is_resource = ["secret", "secrets"].iter().any(|word| word.eq_ignore_ascii_case(self.name));
        let is_one_word = !rest.contains(' ');
        match style {
            Style::Value if is_one_word || !is_everyday_word => {
                return Some(Suspect { value: rest, is_guess: !(is_one_word && self.before.trim().is_empty()) });
            }
            Style::Message if is_resource || is_everyday_word => return None,
            _ => {}
        }
        let value = FILLERS.iter().find_map(|filler| strip_word(rest, filler)).unwrap_or(rest);
        is_unlike_a_word(value).then_some(Suspect { value, is_guess: true })
    }

    /// Whether it opens an XML element, with or without a namespace.
    pub fn is_tag(&self) -> bool {
        let before_namespace = self.before.strip_suffix(':').map(|rest| rest.trim_end_matches(char::is_alphanumeric));
        before_namespace.unwrap_or(self.before).ends_with('<')
    }

    /// Whether it is itself the value of `name` or `key`, so that the secret is in a neighbour called `value`.
    pub fn is_named_by_a_pair(&self) -> bool {
        let before = self.before.trim_end_matches(|c: char| " \t\"'\\:=>".contains(c)).as_bytes();
        let ends_with = |word: &str| {
            before.len().checked_sub(word.len()).is_some_and(|at| before[at..].eq_ignore_ascii_case(word.as_bytes()))
        };
        before.len() < self.before.len() && (ends_with("name") || ends_with("key"))
    }

    /// Whether the line is a heading such as `[credentials]`. Under `[auth]` are mostly settings.
    fn is_section(&self) -> bool {
        let last_word = self.name.rsplit(['.', '_', '-']).next().unwrap_or_default().to_ascii_lowercase();
        self.after == "]"
            && self.before.trim() == "["
            && ["credentials", "passwords", "secrets", "tokens", "keys"].contains(&last_word.as_str())
    }

    /// The block that the name itself opens, whatever follows it on its line.
    pub fn block(&self, has_end_tags: bool) -> Option<TextBlock> {
        let is_open = has_end_tags && !self.after.contains("</") && !self.after.ends_with("/>");
        let ends_the_line = skip_closers(self.after).is_empty() && !self.is_in_path();
        if self.is_section() {
            Some(TextBlock::Section)
        } else if let Some(rows) = self.rows() {
            Some(rows)
        } else if self.is_tag() {
            is_open.then(|| TextBlock::Until(format!("{}>", self.name)))
        } else if self.is_named_by_a_pair() {
            (is_open && self.after.ends_with('>')).then(|| TextBlock::Until("</".into()))
        } else if self.before.ends_with("--") {
            ends_the_line.then_some(TextBlock::Continued)
        } else {
            ends_the_line.then_some(if self.before.trim().is_empty() {
                TextBlock::Awaited
            } else {
                TextBlock::Possible
            })
        }
    }

    /// The rows that follow, if it names a column in an SQL `INSERT` or in the heading of a CSV file.
    fn rows(&self) -> Option<TextBlock> {
        let before = self.before.to_ascii_lowercase();
        if before.contains("insert into") && before.contains('(') {
            return Some(TextBlock::Statement);
        }
        let is_names = |text: &str| text.chars().all(|c| c.is_alphanumeric() || "_\",".contains(c));
        let has_comma = self.before.contains(',') || self.after.trim_end_matches(',').contains(',');
        (has_comma && is_names(self.before.trim_start()) && is_names(self.after)).then_some(TextBlock::Table)
    }

    fn is_in_path(&self) -> bool {
        let before_slashes = self.before.trim_end_matches('/');
        before_slashes.len() < self.before.len() && before_slashes.ends_with(|c: char| !c.is_whitespace())
    }
}

impl Suspect<'_> {
    /// The part of `value` to hide in a message, where the known form of an error shows the end of the secret.
    pub fn part_in_message(&self) -> Range<usize> {
        let value = self.value;
        if FIELD_ERRORS_ALONE.iter().any(|error| value.starts_with(error)) {
            return 0..0;
        }
        if let Some(refused) = FIELD_ERRORS.iter().find_map(|error| value.strip_prefix(error)) {
            let length = refused.strip_prefix('"').and_then(|inside| closing_quote(inside, '"'));
            let start = value.len() - refused.len();
            return start..length.map_or(value.len(), |length| start + length + 2);
        }
        0..ARGUMENT_ENDS.iter().filter_map(|end| value.rfind(end)).max().unwrap_or(value.len())
    }
}

/// The string or the word with which a value starts, without its quotes.
pub fn first_item(value: &str) -> &str {
    match value.chars().next().filter(|first| QUOTES.contains(first)) {
        Some(quote) => &value[1..][..closing_quote(&value[1..], quote).unwrap_or(value.len() - 1)],
        None => value.split(|c: char| c.is_whitespace() || "&;,<\"'".contains(c)).next().unwrap_or_default(),
    }
}

/// Whether the text starts with something that a sentence would not go on with.
pub fn is_unlike_a_word(text: &str) -> bool {
    let word = text.split(' ').next().unwrap_or_default().trim_end_matches(['.', ',', ':', ';', ')', '?', '!', '\'']);
    let is_odd = |c: char| c.is_ascii_digit() || "\"`_$%&*+=@^~!#".contains(c);
    let has_inner_capital = word.contains(char::is_lowercase) && word.chars().skip(1).any(char::is_uppercase);
    !word.starts_with(['(', '-', '<'])
        && (word.starts_with('\'') || word.contains(is_odd) || has_inner_capital || word.len() >= 16)
}

fn starts_quoted(text: &str) -> bool {
    text.trim_start().starts_with(QUOTES)
}

fn strip_word<'a>(text: &'a str, word: &str) -> Option<&'a str> {
    text.split_at_checked(word.len()).filter(|(head, _)| head.eq_ignore_ascii_case(word)).map(|(_, rest)| rest)
}

fn skip_closers(mut text: &str) -> &str {
    while let Some(rest) = CLOSERS.iter().find_map(|closer| text.strip_prefix(closer)) {
        text = rest;
    }
    text
}

/// A switch or an empty string, with nothing after it that could be the rest of a password.
fn is_harmless(value: &str) -> bool {
    let quote = value.get(..1).filter(|first| first.starts_with(QUOTES)).unwrap_or_default();
    let inside = &value[quote.len()..];
    let (word, rest) = inside.split_at(inside.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(inside.len()));
    let Some(rest) = rest.strip_prefix(quote) else { return false };
    if !names::is_switch(word) || (word.is_empty() && quote.is_empty()) {
        return false;
    }
    let ends_the_line = rest.trim_start_matches([',', ';', ')', ' ']).is_empty();
    let has_comment = rest.starts_with([' ', '\t']) && rest.trim_start().starts_with(['#', ';']);
    let has_next_setting = rest.starts_with([',', '&', ';', ' ']) && rest.contains(['=', ':']);
    let is_one_of_several = matches!(word, "true" | "false") && (has_next_setting || rest.starts_with(['}', '<']));
    ends_the_line || has_comment || is_one_of_several
}
