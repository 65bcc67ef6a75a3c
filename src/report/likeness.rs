//! Tells when the messages about two instances describe the same trouble.

use std::{collections::HashMap, sync::LazyLock};

use regex::Regex;

use crate::model::InstanceId;

/// What differs from one instance to the next: the names of pods, times, run ids, UIDs, addresses and counts of restarts.
static PARTICULARS: LazyLock<Regex> = LazyLock::new(|| {
    let patterns = [
        r"\b(pod|composite) [a-z0-9.-]+:",
        r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?",
        r"\b\d{8}-\d{6}-[0-9a-f]+",
        r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
        r"\b\d+(\.\d+){3}:\d+",
        r", [\d,]+ restarts?",
    ];
    Regex::new(&format!("(?-u){}", patterns.join("|"))).expect("the patterns are valid")
});

/// Numbers the kinds of message, from zero, as they are first seen.
#[derive(Default)]
pub struct Likeness {
    numbers: HashMap<String, usize>,
    kinds: usize,
}

impl Likeness {
    pub fn number(&mut self, message: &str, id: &InstanceId) -> usize {
        if let Some(number) = self.numbers.get(message) {
            return *number;
        }
        // A short name can be an ordinary word of the message, so both spellings count.
        let general = PARTICULARS.replace_all(message, "").into_owned();
        let spellings = [without_names(&general, id), general, message.to_owned()];
        let number = spellings.iter().find_map(|spelling| self.numbers.get(spelling).copied()).unwrap_or(self.kinds);
        self.kinds = self.kinds.max(number + 1);
        self.numbers.extend(spellings.map(|spelling| (spelling, number)));
        number
    }
}

/// Drops the instance's id, and each name that is made from its own, such as `git-7d9c` from `git`.
fn without_names(message: &str, id: &InstanceId) -> String {
    let is_in_name = |c: char| c.is_alphanumeric() || c == '-';
    let own = [&id.namespace, &id.name].map(|name| format!("-{name}-"));
    let message = message.replace(&id.to_string(), "");
    let mut rest = String::new();
    for piece in message.split_inclusive(|c| !is_in_name(c)) {
        let word = piece.trim_end_matches(|c| !is_in_name(c));
        let padded = format!("-{word}-");
        let is_own = own.iter().any(|name| name != "--" && padded.contains(name));
        rest += if is_own { &piece[word.len()..] } else { piece };
    }
    rest
}
