//! Keeps secrets out of values and messages that are about to be printed.

mod blocks;
mod hint;
mod known;
mod names;
mod shapes;
mod text;
mod value;

use std::{ops::Range, sync::LazyLock};

pub use names::is_sensitive_key;
use regex::Regex;
use serde_json::Value;

use self::{hint::Style, known::KnownSecrets};
use super::{FieldPath, text::shortened};

pub const MASK: &str = "***";

/// An object that a server printed into its message, as JSON or in one of Go's forms.
static OBJECT_IN_TEXT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?s)(?:\{\s*\\*"|map\[|&[\w.]*\{)(?:.*[}\]]|.*)"#).expect("the pattern is valid"));

/// The value at `path` as it may be printed. `whole` hides all of it.
pub fn mask(path: &FieldPath, value: &Value, whole: bool) -> Value {
    mask_except(path, value, whole, &[])
}

/// As `mask`, but what is at a `public` path is shown whatever it looks like.
pub fn mask_except(path: &FieldPath, value: &Value, whole: bool, public: &[FieldPath]) -> Value {
    value::mask(path, value, whole, public).shown
}

/// A message with the secrets in its URLs and settings hidden.
pub fn mask_text(message: &str) -> String {
    with_masks(message, text::find(message, Style::Message).hidden)
}

/// The secret values around one instance, so that they can be struck from what a server says.
#[derive(Clone, Default)]
pub struct Secrets {
    /// Everything that was hidden, in order.
    hidden: Vec<String>,
    known: KnownSecrets,
    public: Vec<FieldPath>,
}

impl PartialEq for Secrets {
    fn eq(&self, other: &Self) -> bool {
        self.hidden == other.hidden
    }
}

impl Secrets {
    /// None so far, and none will be taken from these paths.
    pub fn except(public: &[FieldPath]) -> Self {
        Self { public: public.to_vec(), ..Self::default() }
    }

    /// Remembers what `mask` would hide in this value.
    pub fn register(&mut self, path: &FieldPath, value: &Value, whole: bool) {
        let masked = value::mask(path, value, whole, &self.public);
        self.hidden.extend(masked.hidden);
        self.known.extend(masked.secrets);
    }

    /// Whether a value that is about to be shown repeats one of them.
    pub fn occur_in(&self, value: &Value) -> bool {
        match value {
            Value::String(text) => match embedded_json(text) {
                Some(json) => self.occur_in(&json),
                None => self.known.copies_in(text).next().is_some(),
            },
            Value::Array(items) => items.iter().any(|item| self.occur_in(item)),
            Value::Object(map) => map.values().any(|item| self.occur_in(item)),
            _ => false,
        }
    }

    /// A server's or a controller's message, fit to print.
    pub fn redact(&self, message: &str) -> String {
        let object = OBJECT_IN_TEXT.find(message).map_or(message.len()..message.len(), |found| found.range());
        // Secrets are looked for in the whole message, since one may reach into what was taken for an object.
        let known: Vec<_> = self.known.echoes_in(message).collect();
        let masked = |part: Range<usize>| {
            let text = &message[part.clone()];
            let within = |place: usize| place.clamp(part.start, part.end) - part.start;
            let mut hidden = text::find(text, Style::Message).hidden;
            hidden.extend(known.iter().map(|secret| within(secret.start)..within(secret.end)));
            with_masks(text, hidden)
        };
        let gap = if object.is_empty() { "" } else { "{…}" };
        shortened(&format!("{}{gap}{}", masked(0..object.start), masked(object.end..message.len())), 600).into_owned()
    }
}

/// The object or array that a text holds, as annotations often do.
pub fn embedded_json(text: &str) -> Option<Value> {
    text.trim_start().starts_with(['{', '[']).then(|| serde_json::from_str(text).ok())?
}

/// The same ranges in order, with those that touch or overlap joined.
fn merged(mut ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
    ranges.retain(|range| !range.is_empty());
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
    ranges
}

fn with_masks(text: &str, hidden: Vec<Range<usize>>) -> String {
    let (mut shown, mut done) = (String::new(), 0);
    for range in merged(hidden) {
        shown += &text[done..range.start];
        shown += MASK;
        done = range.end;
    }
    shown + &text[done..]
}
