//! Finds what to hide in free text. Where a name hints at a secret, that is the rest of its line or block.

use std::ops::Range;

use super::{
    blocks::{self, LineRole, TextBlock},
    hint::{self, Hint, Style},
    names, shapes,
};

/// Each hint and each open block costs a pass over a line. Past this many, the rest of the text is hidden.
const MOST_AT_ONCE: usize = 32;
/// How many lines may lie between `name: DB_PASSWORD` and its `value`.
const PAIR_REACH: usize = 3;

#[derive(Default)]
pub struct FoundSecrets<'a> {
    /// In no order, and they may overlap.
    pub hidden: Vec<Range<usize>>,
    /// The parts of those that are likely to be the secrets themselves, to look for elsewhere.
    pub secrets: Vec<&'a str>,
}

pub fn find(text: &str, style: Style) -> FoundSecrets<'_> {
    let mut reader = TextReader {
        text,
        style,
        has_end_tags: text.contains("</"),
        found: FoundSecrets::default(),
        blocks: Vec::new(),
        last_value: None,
        awaits: 0,
    };
    for line in text.lines() {
        reader.continue_blocks(line.trim_end());
        reader.read_names(line.trim_end());
    }
    let mut found = reader.found;
    for shape in shapes::find(text) {
        let secret = &text[shape.clone()];
        // A password in a URL was taken up to the line's last @, which may be another address's.
        found.secrets.extend([secret, hint::first_item(secret), secret.split('@').next().unwrap_or(secret)]);
        found.hidden.push(shape);
    }
    found
}

struct TextReader<'a> {
    text: &'a str,
    style: Style,
    /// Without any, `<password>` is a placeholder, and no XML element.
    has_end_tags: bool,
    found: FoundSecrets<'a>,
    /// Each open block, with where the last line of its secret ended.
    blocks: Vec<(TextBlock, Option<usize>)>,
    /// What follows the latest `value` of this list item or element, in case its name comes after it.
    last_value: Option<&'a str>,
    /// For how many more lines a `value` is a secret.
    awaits: usize,
}

impl<'a> TextReader<'a> {
    fn range(&self, part: &str) -> Range<usize> {
        let start = part.as_ptr().addr() - self.text.as_ptr().addr();
        start..start + part.len()
    }

    fn continue_blocks(&mut self, line: &'a str) {
        let content = line.trim_start();
        let range = self.range(content);
        let mut start = None;
        self.blocks.retain_mut(|(block, end)| {
            let step = block.step(line);
            if matches!(step, LineRole::Inside | LineRole::Last) {
                // One mask stands for the whole block, so that it gives away no line count either.
                start = end.replace(range.end).or(Some(range.start));
            }
            matches!(step, LineRole::Inside | LineRole::Undecided)
        });
        if let Some(start) = start {
            self.found.hidden.push(start..range.end);
            let item = content.trim_start_matches("- ");
            self.found.secrets.extend(hint::is_unlike_a_word(item).then(|| hint::first_item(item)));
        }
    }

    fn read_names(&mut self, line: &'a str) {
        let content = line.trim_start();
        if content.starts_with("- ") || content.starts_with('{') {
            (self.last_value, self.awaits) = (None, 0);
        }
        let earlier_value = self.last_value;
        let mut hints = 0;
        for name in names_in(line) {
            let start = self.range(name).start - self.range(line).start;
            let hint = Hint { before: &line[..start], name, after: &line[start + name.len()..] };
            let is_value = name.eq_ignore_ascii_case("value") || (name == "string" && hint.is_tag());
            if is_value && self.awaits == 0 {
                self.last_value = hint.suspect(self.style).map(|suspect| suspect.value);
                continue;
            }
            if !is_value && !names::is_sensitive_key(name) {
                continue;
            }
            hints += 1;
            if hints > MOST_AT_ONCE || self.blocks.len() > MOST_AT_ONCE {
                self.found.hidden.push(self.range(hint.after).start..self.range(line).end);
                self.blocks = vec![(TextBlock::Endless, Some(self.range(line).end))];
                return;
            }
            if is_value {
                self.awaits = 0;
            }
            self.follow(&hint, line);
        }
        self.awaits = self.awaits.saturating_sub(1);
        if self.last_value.map(str::as_ptr) == earlier_value.map(str::as_ptr) {
            self.last_value = None;
        }
    }

    fn follow(&mut self, hint: &Hint<'a>, line: &'a str) {
        let is_pair = hint.is_named_by_a_pair();
        if is_pair {
            self.awaits = PAIR_REACH + 1;
            if let Some(value) = self.last_value.take() {
                self.hide(value, false);
            }
        }
        if self.style == Style::Value {
            match hint.block(self.has_end_tags) {
                Some(TextBlock::Statement) => {
                    self.found.hidden.push(self.range(hint.after.trim_start_matches([',', ')', ' '])));
                    self.open((!line.ends_with(';')).then_some(TextBlock::Statement), line, None);
                    return;
                }
                block => self.open(block, line, None),
            }
        }
        let Some(suspect) = hint.suspect(self.style).filter(|it| !(it.is_guess && it.value.is_empty())) else { return };
        let value = match self.style {
            Style::Value => suspect.value,
            Style::Message => &suspect.value[suspect.part_in_message()],
        };
        self.hide(value, suspect.is_guess);
        if value.len() == suspect.value.len() {
            let end = (!value.is_empty()).then(|| self.range(value).end);
            self.open(TextBlock::opened_by(value, blocks::depth(line)), line, end);
        }
    }

    fn open(&mut self, opened: impl IntoIterator<Item = TextBlock>, line: &str, end: Option<usize>) {
        let is_comment = blocks::uncommented(line).is_some();
        for block in opened {
            self.blocks.push((if is_comment { TextBlock::Commented(block.into()) } else { block }, end));
        }
    }

    fn hide(&mut self, value: &'a str, is_guess: bool) {
        self.found.hidden.push(self.range(value));
        if !is_guess {
            self.found.secrets.push(value.trim_matches(blocks::QUOTES));
        }
        // The first word of a passphrase or a sentence would also be found in text that has nothing to do with it.
        let first = hint::first_item(value);
        let is_all_of_it = !is_guess && (!value[first.len()..].starts_with(' ') || value.contains('='));
        if is_all_of_it || hint::is_unlike_a_word(value) {
            self.found.secrets.push(first);
        }
        // As in `Authorization: Token x`.
        if let Some((_, second)) =
            value.split_once(' ').filter(|(_, second)| !is_guess && hint::is_unlike_a_word(second))
        {
            self.found.secrets.push(hint::first_item(second));
        }
    }
}

/// Everything that could be the name of a setting or an option.
fn names_in(line: &str) -> impl Iterator<Item = &str> {
    let runs = line.split(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '_' | '-' | '.'));
    runs.map(|run| run.trim_matches(['-', '.'])).filter(|name| name.len() >= 2)
}
