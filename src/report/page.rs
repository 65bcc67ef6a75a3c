//! Text on its way to a terminal or a log. Everything passes through here, and is made printable.

use console::Style;

use super::markdown;
use crate::model::{
    Diagnostic, Exit, State,
    text::{self, printable},
};

/// What a stream can show.
#[derive(Clone, Copy)]
pub struct Capabilities {
    pub has_colour: bool,
    /// `None` for a file or a pipe, where a message stays on one line.
    pub width: Option<usize>,
    pub is_markdown: bool,
}

impl Capabilities {
    pub const MARKDOWN: Self = Self { has_colour: false, width: None, is_markdown: true };

    pub fn has_room_for(self, columns: usize) -> bool {
        self.width.is_none_or(|width| columns <= width)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Tone {
    Plain,
    Strong,
    Faint,
    Good,
    Caution,
    Bad,
    Note,
    /// The part of an added line that differs.
    GoodMarked,
    /// The part of a removed line that differs.
    BadMarked,
}

impl Tone {
    pub fn of(state: State) -> Self {
        match (state, state.exit()) {
            (State::Applied | State::InSync, _) => Self::Good,
            (_, Exit::Fine) => Self::Note,
            (_, Exit::Pending) => Self::Caution,
            _ => Self::Bad,
        }
    }

    fn style(self) -> Style {
        let style = Style::new().force_styling(true);
        match self {
            Self::Plain => style,
            Self::Strong => style.bold(),
            Self::Faint => style.dim(),
            Self::Good => style.green(),
            Self::Caution => style.yellow(),
            Self::Bad => style.red(),
            Self::Note => style.cyan(),
            Self::GoodMarked => style.green().bold().underlined(),
            Self::BadMarked => style.red().bold().underlined(),
        }
    }
}

pub type Span<'a> = (Tone, &'a str);

pub struct Page {
    capabilities: Capabilities,
    text: String,
    /// In Markdown, the language and the lines of the code block that is being collected.
    code: Option<(&'static str, String)>,
}

impl Page {
    pub fn new(capabilities: Capabilities) -> Self {
        Self { capabilities, text: String::new(), code: None }
    }

    pub fn into_text(mut self) -> String {
        self.end_code();
        self.text
    }

    pub fn width(&self) -> Option<usize> {
        self.capabilities.width
    }

    /// How many lines of a screen it fills so far. Markdown is not for one.
    pub fn lines(&self) -> usize {
        if self.capabilities.is_markdown { 0 } else { self.text.lines().count() }
    }

    pub fn has_room_for(&self, columns: usize) -> bool {
        self.capabilities.has_room_for(columns)
    }

    /// One line, however long.
    pub fn line(&mut self, spans: &[Span]) {
        self.verbatim("text", &self.paint(spans));
    }

    /// A line that starts with two spaces, and then its sign or another space.
    pub fn diff_line(&mut self, spans: &[Span]) {
        let line = self.paint(spans);
        // Markdown colours a line by its first character.
        self.verbatim("diff", if self.capabilities.is_markdown { &line[2..] } else { &line });
    }

    fn verbatim(&mut self, language: &'static str, line: &str) {
        if self.code.as_ref().is_some_and(|(open, _)| *open != language) {
            self.end_code();
        }
        let text = match self.capabilities.is_markdown {
            true => &mut self.code.get_or_insert((language, String::new())).1,
            false => &mut self.text,
        };
        text.push_str(line.trim_end_matches(' '));
        text.push('\n');
    }

    fn end_code(&mut self) {
        if let Some((language, lines)) = self.code.take() {
            self.text += &markdown::code_block(language, &lines);
        }
    }

    pub fn blank(&mut self) {
        match self.capabilities.is_markdown {
            true => self.end_code(),
            false => self.text.push('\n'),
        }
    }

    /// Prose, which a terminal gets in lines that fit it.
    pub fn prose(&mut self, indent: usize, spans: &[Span]) {
        self.hanging(indent, indent.max(2) + 2, spans);
    }

    fn hanging(&mut self, first: usize, rest: usize, spans: &[Span]) {
        if self.capabilities.is_markdown {
            self.end_code();
            let bullet = if first > 0 { "- " } else { "" };
            return self.text.push_str(&format!("{bullet}{}\n\n", markdown::inline(spans)));
        }
        let (first, rest) = (" ".repeat(first), " ".repeat(rest));
        let line = self.paint(spans);
        let Some(width) = self.capabilities.width else { return self.text.push_str(&format!("{first}{line}\n")) };
        let options = textwrap::Options::new(width).initial_indent(&first).subsequent_indent(&rest);
        // A name or a path that is broken cannot be copied.
        let options = options.break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation);
        self.text.push_str(&textwrap::fill(&line, options));
        self.text.push('\n');
    }

    /// `lead`, the message, and the hint below them.
    pub fn diagnostic(&mut self, lead: &[Span], diagnostic: &Diagnostic) {
        let whole = [lead, &[(Tone::Plain, &diagnostic.message)]].concat();
        match self.capabilities.width.is_some_and(|width| length(&whole) > width && length(lead) > width / 3) {
            true => {
                self.prose(0, lead);
                self.hanging(4, 4, &[(Tone::Plain, &diagnostic.message)]);
            }
            false => self.prose(0, &whole),
        }
        let mut lines = diagnostic.hint.iter().flat_map(|hint| hint.lines());
        if let Some(first) = lines.next() {
            self.prose(4, &[(Tone::Note, "hint: "), (Tone::Plain, first)]);
        }
        // Further lines are there to be copied.
        lines.for_each(|line| self.line(&[(Tone::Plain, "      "), (Tone::Plain, &line.replace('\t', "  "))]));
    }

    /// `lead` and a message in at most two lines, for which the message may be cut.
    pub fn brief(&mut self, lead: &[Span], message: &str) {
        let whole = [lead, &[(Tone::Plain, message)]].concat();
        match self.capabilities.width.filter(|width| length(&whole) > *width) {
            Some(width) => {
                self.line(lead);
                let message = printable(message);
                self.line(&[
                    (Tone::Plain, "    "),
                    (Tone::Plain, &console::truncate_str(&message, width.max(20) - 4, "…")),
                ]);
            }
            None => self.prose(0, &whole),
        }
    }

    pub fn note(&mut self, note: &str) {
        self.prose(4, &[(Tone::Note, "note: "), (Tone::Plain, note)]);
    }

    /// Columns as wide as their widest cell.
    pub fn table<const N: usize>(&mut self, indent: usize, rows: &[[(Tone, String); N]]) {
        let has_heading = rows.first().is_some_and(|row| row.iter().all(|(tone, _)| *tone == Tone::Strong));
        if self.capabilities.is_markdown && has_heading {
            self.end_code();
            return self.text.push_str(&markdown::table(rows));
        }
        let width = |cell: &str| console::measure_text_width(&printable(cell));
        let widths: [_; N] =
            std::array::from_fn(|column| rows.iter().map(|row| width(&row[column].1)).max().unwrap_or(0));
        let spaces = " ".repeat(widths.iter().max().unwrap_or(&0) + indent + 2);
        for row in rows {
            let cells = row.iter().zip(widths).flat_map(|((tone, cell), widest)| {
                [(*tone, cell.as_str()), (Tone::Plain, &spaces[..widest - width(cell) + 2])]
            });
            self.line(&[(Tone::Plain, &spaces[..indent])].into_iter().chain(cells).collect::<Vec<_>>());
        }
    }

    /// Counts such as `1,987 to update · 1 refused`.
    pub fn tally<'a>(&mut self, counts: impl IntoIterator<Item = (Tone, usize, &'a str)>) {
        let parts: Vec<_> =
            counts.into_iter().map(|(tone, count, what)| (tone, format!("{} {what}", text::number(count)))).collect();
        let spans = parts.iter().flat_map(|(tone, part)| [(Tone::Faint, " · "), (*tone, part.as_str())]);
        self.prose(0, &spans.skip(1).collect::<Vec<_>>());
    }

    fn paint(&self, spans: &[Span]) -> String {
        let mut line = String::new();
        for (tone, text) in spans {
            match self.capabilities.has_colour && *tone != Tone::Plain && !text.is_empty() {
                true => line.push_str(&tone.style().apply_to(printable(text)).to_string()),
                false => line.push_str(&printable(text)),
            }
        }
        line
    }
}

pub(super) fn length(spans: &[Span]) -> usize {
    spans.iter().map(|(_, text)| console::measure_text_width(text)).sum()
}
