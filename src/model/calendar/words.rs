/// Undoes what word processors and chats do to spaces and dashes.
pub fn tidy(text: &str) -> String {
    let plain = text.chars().filter_map(|character| match character {
        '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => None,
        '\u{2010}'..='\u{2015}' | '\u{2212}' => Some('-'),
        other => Some(other),
    });
    plain.collect::<String>().split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Text that is read from left to right, whatever its case and the spaces between its parts.
#[derive(Clone, Copy)]
pub struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Self(text.trim())
    }

    pub fn rest(&self) -> &'a str {
        self.0
    }

    pub fn skip(&mut self, bytes: usize) {
        self.0 = self.0[bytes..].trim_start();
    }

    /// What has been read since `earlier`.
    pub fn since(&self, earlier: Self) -> &'a str {
        earlier.0[..earlier.0.len() - self.0.len()].trim_end()
    }

    /// The letters that come next, if any.
    pub fn peek_word(&self) -> &'a str {
        self.0.split(|c: char| !c.is_alphabetic()).next().unwrap_or_default()
    }

    /// Takes `expected` if it comes next, and is not just the start of a longer word.
    pub fn take(&mut self, expected: &str) -> bool {
        let Some((head, tail)) = self.0.split_at_checked(expected.len()) else { return false };
        let splits_a_word = head.ends_with(char::is_alphabetic) && tail.starts_with(char::is_alphabetic);
        let found = head.eq_ignore_ascii_case(expected) && !splits_a_word;
        if found {
            self.skip(expected.len());
        }
        found
    }

    pub fn take_any(&mut self, choices: &[&str]) -> bool {
        choices.iter().any(|choice| self.take(choice))
    }
}
