//! The ways in which a value goes on past the end of its line. The text's format is unknown, so all of them apply.

pub const QUOTES: [char; 3] = ['"', '\'', '`'];

pub enum TextBlock {
    /// Lines that are indented deeper, as in YAML and Python's INI. Under a key with no value, list items too.
    Indented {
        depth: usize,
        with_items: bool,
    },
    Quoted(char),
    Bracketed {
        depth: usize,
    },
    /// A here-document, an XML element or triple quotes, up to the line that holds this text.
    Until(String),
    /// The line before ended with a backslash or an operator.
    Continued,
    /// The name had no value after it, so the next line is the value unless it is a setting of its own.
    Awaited,
    /// The name ended its line with no separator. The next line is its value only if it starts like one.
    Possible,
    /// A block in lines that are commented out. It ends with them.
    Commented(Box<TextBlock>),
    /// An INI section such as `[credentials]`.
    Section,
    /// SQL, up to a line that ends with a semicolon.
    Statement,
    /// The rows of a CSV file.
    Table,
    Endless,
}

/// What a line is to a block.
#[derive(Clone, Copy, PartialEq)]
pub enum LineRole {
    Inside,
    Last,
    Outside,
    /// A blank line, which neither belongs to the block nor ends it.
    Undecided,
}

impl TextBlock {
    /// The blocks that a secret's value opens. `depth` is that of its line.
    pub fn opened_by(value: &str, depth: usize) -> Vec<Self> {
        let is_empty = value.is_empty() || value.starts_with('#');
        let mut blocks = vec![Self::Indented { depth, with_items: is_empty }];
        blocks.extend(is_empty.then_some(Self::Awaited));
        blocks.extend(is_continued(value).then_some(Self::Continued));
        if let Some(marker) = value.strip_prefix("<<") {
            let marker = marker.trim_start_matches(['<', '-', '~', ' ', '"', '\'']);
            let marker = marker.split(|c: char| !c.is_alphanumeric() && c != '_').next();
            blocks.extend(marker.filter(|marker| !marker.is_empty()).map(|marker| Self::Until(marker.into())));
        }
        if let Some(marker) = ["\"\"\"", "'''", "$$"].into_iter().find(|marker| value.starts_with(marker)) {
            blocks.extend((!value[marker.len()..].contains(marker)).then(|| Self::Until(marker.into())));
        } else if let Some(quote) = value.chars().next().filter(|first| QUOTES.contains(first)) {
            blocks.extend(closing_quote(&value[1..], quote).is_none().then_some(Self::Quoted(quote)));
        } else if value.starts_with(['[', '{', '(']) || value.ends_with(['[', '{', '(']) {
            let depth = depth_after(0, value);
            blocks.extend((depth > 0).then_some(Self::Bracketed { depth }));
        }
        blocks
    }

    pub fn step(&mut self, line: &str) -> LineRole {
        let content = line.trim();
        let last_if = |is_last| if is_last { LineRole::Last } else { LineRole::Inside };
        match self {
            Self::Commented(block) => uncommented(line).map_or(LineRole::Outside, |rest| block.step(rest)),
            _ if content.is_empty() => LineRole::Undecided,
            Self::Indented { depth, with_items } => {
                let indent = line.len() - line.trim_start().len();
                let is_item = *with_items && indent == *depth && content.starts_with("- ");
                if indent > *depth || is_item { LineRole::Inside } else { LineRole::Outside }
            }
            Self::Quoted(quote) => last_if(closing_quote(line, *quote).is_some()),
            Self::Bracketed { depth } => {
                *depth = depth_after(*depth, line);
                last_if(*depth == 0)
            }
            Self::Until(marker) => last_if(content.contains(marker.as_str())),
            Self::Continued => last_if(!is_continued(content)),
            Self::Possible if !content.starts_with(['"', '\'', ':', '=']) => LineRole::Outside,
            Self::Awaited | Self::Possible if stands_alone(content) => LineRole::Outside,
            Self::Awaited | Self::Possible => LineRole::Last,
            Self::Section if content.starts_with('[') => LineRole::Outside,
            Self::Statement => last_if(content.ends_with(';')),
            Self::Table if !content.contains(',') => LineRole::Outside,
            Self::Section | Self::Table | Self::Endless => LineRole::Inside,
        }
    }
}

/// What follows the mark, if the line is a comment.
pub fn uncommented(line: &str) -> Option<&str> {
    let content = line.trim_start();
    content.starts_with(['#', ';']).then(|| content.trim_start_matches(['#', ';']))
}

/// The column at which a line's content starts, after the dashes of a YAML list.
pub fn depth(line: &str) -> usize {
    let line = uncommented(line).unwrap_or(line);
    let mut rest = line.trim_start();
    while let Some(item) = rest.strip_prefix("- ") {
        rest = item.trim_start();
    }
    line.len() - rest.len()
}

/// The place of the quote that ends a string. One after a backslash, or doubled as in SQL, does not.
pub fn closing_quote(text: &str, quote: char) -> Option<usize> {
    let mut characters = text.char_indices().peekable();
    while let Some((index, character)) = characters.next() {
        if character == '\\' {
            characters.next();
        } else if character == quote && characters.next_if(|(_, next)| *next == quote).is_none() {
            return Some(index);
        }
    }
    None
}

fn is_continued(text: &str) -> bool {
    ["\\", " +", " .", " ||"].iter().any(|ending| text.ends_with(ending))
}

/// Brackets in quotes are part of a value, and do not count.
fn depth_after(mut depth: usize, line: &str) -> usize {
    let mut rest = line;
    while let Some(index) = rest.find(['[', '{', '(', ']', '}', ')', '"', '\'']) {
        let found = char::from(rest.as_bytes()[index]);
        rest = &rest[index + 1..];
        match found {
            '[' | '{' | '(' => depth += 1,
            ']' | '}' | ')' => depth = depth.saturating_sub(1),
            quote => rest = closing_quote(rest, quote).map_or("", |end| &rest[end + 1..]),
        }
    }
    depth
}

/// Whether the line is a comment, a heading, a tag or a setting with its own name.
fn stands_alone(content: &str) -> bool {
    let after_name = match content.chars().next().filter(|first| QUOTES.contains(first)) {
        Some(quote) => closing_quote(&content[1..], quote).map_or("", |end| &content[end + 2..]),
        None => content.trim_start_matches(|c: char| c.is_alphanumeric() || "_-.".contains(c)),
    };
    let is_assignment = after_name.trim_start().starts_with('=') && !after_name.trim_start_matches('=').is_empty();
    let is_unset = after_name == "=" && !content.contains(char::is_lowercase);
    let is_key = after_name == ":" || after_name.starts_with(": ");
    content.starts_with(['#', ';', '[', '<', '}', ']', '-'])
        || (after_name != content && (is_assignment || is_unset || is_key))
}
