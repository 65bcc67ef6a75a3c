//! `--where`.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use super::glob;
use crate::model::{Diagnostic, Row, text};

/// One `--where`. A NULL column is empty.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ColumnFilter {
    pub column: String,
    pub is_negated: bool,
    pub pattern: String,
}

impl ColumnFilter {
    /// Whether the column has the value, which is the opposite of what a negated condition wants.
    pub(super) fn fits(&self, row: &Row) -> bool {
        glob(&self.pattern, row.column(&self.column).unwrap_or_default())
    }
}

impl FromStr for ColumnFilter {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        let (column, pattern) = text.split_once('=').unwrap_or_default();
        let (column, is_negated) = column.strip_suffix('!').map_or((column, false), |column| (column, true));
        if column.trim().is_empty() {
            let text = text::shortened(text, 60);
            return Err(Diagnostic::new(format!("{text:?} is not COLUMN=GLOB or COLUMN!=GLOB, as in tier=free")));
        }
        // `==` means the same, as in kubectl's selectors.
        let pattern = pattern.strip_prefix('=').unwrap_or(pattern).trim();
        // kubectl would read two conditions. As one, it would fit no instance, or with != all of them.
        if pattern.split_once(',').is_some_and(|(_, rest)| rest.contains('=')) {
            let text = text::shortened(text, 60);
            return Err(Diagnostic::new(format!(
                "{text:?} looks like several conditions; give each on its own, as in --where tier=free \
                 --where region=ch, or where: [tier=free, region=ch]"
            )));
        }
        Ok(Self { column: column.trim().to_owned(), is_negated, pattern: pattern.to_owned() })
    }
}

impl fmt::Display for ColumnFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}={}", self.column, if self.is_negated { "!" } else { "" }, self.pattern)
    }
}

impl TryFrom<String> for ColumnFilter {
    type Error = Diagnostic;

    fn try_from(text: String) -> Result<Self, Diagnostic> {
        text.parse()
    }
}

impl From<ColumnFilter> for String {
    fn from(condition: ColumnFilter) -> Self {
        condition.to_string()
    }
}
