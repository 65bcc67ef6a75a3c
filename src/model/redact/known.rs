//! Finds known secrets in a text in one pass, however many there are.

use std::{collections::BTreeSet, ops::Range, sync::OnceLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use serde_json::Value;

use crate::model::go_json;

/// A shorter secret also occurs in other values by chance.
const SHORTEST_COPY: usize = 6;
/// A shorter secret is struck from a message only in quotes. Striking every "1" would leave nothing to read.
const SHORTEST_ECHO: usize = 4;

/// A secret of this many bytes or more is known by its start, which bounds the memory that a search needs.
pub const LONG: usize = 1024;

/// As much of a secret as is kept to look for it.
pub fn start_of(secret: &str) -> String {
    secret[..secret.ceil_char_boundary(LONG)].to_owned()
}

#[derive(Clone, Default)]
pub struct KnownSecrets {
    secrets: BTreeSet<String>,
    copies: OnceLock<Option<AhoCorasick>>,
    echoes: OnceLock<Option<AhoCorasick>>,
}

impl KnownSecrets {
    pub fn extend(&mut self, secrets: impl IntoIterator<Item = String>) {
        self.secrets.extend(secrets.into_iter().filter(|secret| !secret.is_empty()));
        (self.copies, self.echoes) = Default::default();
    }

    /// Where a value repeats a secret.
    pub fn copies_in(&self, text: &str) -> impl Iterator<Item = Range<usize>> {
        let long_enough = || self.secrets.iter().filter(|secret| secret.len() >= SHORTEST_COPY).cloned().collect();
        places(self.copies.get_or_init(|| searcher(long_enough())), text)
    }

    /// Where a message repeats a secret, as it is or as JSON and Go escape it.
    pub fn echoes_in(&self, message: &str) -> impl Iterator<Item = Range<usize>> {
        let all_spellings = || self.secrets.iter().flat_map(|secret| spellings(secret)).collect();
        places(self.echoes.get_or_init(|| searcher(all_spellings())), message)
            // Where a long one ends is not known.
            .map(|found| if found.len() >= LONG { found.start..message.len() } else { found })
    }
}

fn spellings(secret: &str) -> Vec<String> {
    let quoted = Value::from(secret).to_string();
    if secret.len() < SHORTEST_ECHO {
        return vec![quoted];
    }
    let escaped = &quoted[1..quoted.len() - 1];
    vec![secret.to_owned(), escaped.to_owned(), go_json::escape_html(escaped)]
}

fn searcher(patterns: BTreeSet<String>) -> Option<AhoCorasick> {
    if patterns.is_empty() {
        return None;
    }
    let mut builder = AhoCorasick::builder();
    // This kind is the quickest to build, and each is searched only a few times.
    builder.kind(Some(AhoCorasickKind::NoncontiguousNFA)).match_kind(MatchKind::LeftmostLongest).prefilter(false);
    Some(builder.build(patterns).expect("an object is far smaller than the 2 GiB that this can take"))
}

fn places(searcher: &Option<AhoCorasick>, text: &str) -> impl Iterator<Item = Range<usize>> {
    searcher.iter().flat_map(move |searcher| searcher.find_iter(text)).map(|found| found.range())
}
