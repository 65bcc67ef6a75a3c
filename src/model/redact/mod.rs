//! Keeps secrets out of values and messages that are about to be printed.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Map, Value};

use super::{FieldPath, text::shortened};

pub const MASK: &str = "***";

const SENSITIVE_WORDS: [&str; 9] =
    ["password", "passwd", "passphrase", "secret", "token", "credential", "apikey", "accesskey", "privatekey"];
const SENSITIVE_ENDINGS: [&str; 7] = ["key", "keys", "pass", "pwd", "auth", "authorization", "dsn"];
/// Keys that say where a secret is, or that only look like one.
const HARMLESS_ENDINGS: [&str; 4] = ["ref", "secretname", "publickey", "topologykey"];

/// Secrets inside text. Each alternative captures the part to hide.
static SECRET_IN_TEXT: LazyLock<Regex> = LazyLock::new(|| {
    let patterns = [
        r"://[^\s:/]*:(\S+)@",
        // A token in the place of the user.
        r"https?://([^\s:/@]{8,})@",
        r"hooks\.slack\.com/services/(\S+)",
        r"(?i-u:<[a-z_-]*(?:password|secret|token))>([^<]+)<",
        r"(?s)PRIVATE KEY-----(.+?)(?:-----END|$)",
        r"(?i-u:requirepass|masterauth|bearer|authorization: basic) +(\S+)",
    ];
    Regex::new(&patterns.join("|")).expect("the patterns are valid")
});

/// A name that a value follows, as in `NAME=`, `"name": ` and `--name `.
static NAME_IN_TEXT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"([A-Za-z][A-Za-z0-9_-]*)["']?[ \t]*[=:][ \t]*|--([A-Za-z0-9_-]+) +"#).expect("the pattern is valid")
});

/// An object that a server printed into its message, as JSON or in one of Go's forms.
static OBJECT_IN_TEXT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?s)(?:\{\s*\\*"|map\[|&[\w.]*\{)(?:.*[}\]]|.*)"#).expect("the pattern is valid"));

pub fn is_sensitive_key(key: &str) -> bool {
    let key: String = key.chars().filter(char::is_ascii_alphabetic).map(|c| c.to_ascii_lowercase()).collect();
    !HARMLESS_ENDINGS.iter().any(|ending| key.ends_with(ending))
        && (SENSITIVE_WORDS.iter().any(|word| key.contains(word))
            || SENSITIVE_ENDINGS.iter().any(|ending| key.ends_with(ending)))
}

/// The value at `path` as it may be printed. `whole` hides all of it.
pub fn mask(path: &FieldPath, value: &Value, whole: bool) -> Value {
    Secrets::default().hide_at(path, value, whole)
}

/// Text with the passwords in its URLs and settings hidden.
pub fn mask_text(text: &str) -> String {
    Secrets::default().hide_in_text(text)
}

/// The secret values around one instance, so that they can be struck from what a server says.
#[derive(Clone, Default, PartialEq)]
pub struct Secrets(Vec<String>);

impl Secrets {
    /// Remembers what `mask` would hide in this value.
    pub fn register(&mut self, path: &FieldPath, value: &Value, whole: bool) {
        self.hide_at(path, value, whole);
    }

    /// Whether a value that is about to be shown repeats one of them. Short ones occur by chance.
    pub fn occur_in(&self, value: &Value) -> bool {
        match value {
            Value::String(text) => match embedded_json(text) {
                Some(json) => self.occur_in(&json),
                None => self.0.iter().any(|secret| secret.len() >= 6 && text.contains(secret)),
            },
            Value::Array(items) => items.iter().any(|item| self.occur_in(item)),
            Value::Object(map) => map.values().any(|item| self.occur_in(item)),
            _ => false,
        }
    }

    /// A server's or a controller's message, fit to print.
    pub fn redact(&self, message: &str) -> String {
        let mut known: Vec<_> = self.0.iter().filter(|secret| !secret.is_empty()).collect();
        known.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        let mut text = message.to_owned();
        for secret in known {
            let quoted = Value::from(secret.as_str()).to_string();
            if secret.len() < 4 {
                // Striking "1" wherever it stands would leave nothing to read.
                text = text.replace(&quoted, MASK);
                continue;
            }
            let escaped = &quoted[1..quoted.len() - 1];
            let as_go = escaped.replace('&', "\\u0026").replace('<', "\\u003c").replace('>', "\\u003e");
            for spelling in [secret, escaped, &as_go] {
                text = text.replace(spelling, MASK);
            }
        }
        let text = mask_text(&OBJECT_IN_TEXT.replace(&text, "{…}"));
        shortened(&text, 600).into_owned()
    }

    fn hide_at(&mut self, path: &FieldPath, value: &Value, whole: bool) -> Value {
        self.hide(value, whole || path.keys().iter().any(|key| is_sensitive_key(key)))
    }

    fn hide(&mut self, value: &Value, whole: bool) -> Value {
        match value {
            Value::Null | Value::Bool(_) => value.clone(),
            Value::Number(_) if !whole => value.clone(),
            Value::Number(number) => self.remember(number.as_str()).into(),
            Value::String(text) if whole => self.remember(text).into(),
            Value::String(text) => self.hide_in_string(text).into(),
            Value::Array(items) => {
                // As on a command line: [--password, ...].
                let is_flag = |item: &Value| {
                    item.as_str().is_some_and(|it| it.starts_with('-') && !it.contains('=') && is_sensitive_key(it))
                };
                let follows_flag = [false].into_iter().chain(items.iter().map(is_flag));
                items.iter().zip(follows_flag).map(|(item, is_secret)| self.hide(item, whole || is_secret)).collect()
            }
            Value::Object(map) => {
                self.hide_in_map(map, whole, map.contains_key("operator") || map.contains_key("effect"))
            }
        }
    }

    /// In a toleration, a selector or a reference, `key` is a name.
    fn hide_in_map(&mut self, map: &Map<String, Value>, whole: bool, key_is_name: bool) -> Value {
        // As in a container's environment: {name: DB_PASSWORD, value: ...}.
        let names_secret = ["name", "key"].iter().filter_map(|key| map.get(*key)?.as_str()).any(is_sensitive_key);
        let entries = map.iter().map(|(key, value)| {
            let is_secret =
                (is_sensitive_key(key) && !(key_is_name && key == "key")) || (names_secret && key == "value");
            let shown = match value.as_object().filter(|_| key.ends_with("Ref")) {
                Some(reference) => self.hide_in_map(reference, whole, true),
                None => self.hide(value, whole || is_secret),
            };
            (key.clone(), shown)
        });
        Value::Object(entries.collect())
    }

    fn hide_in_string(&mut self, text: &str) -> String {
        match embedded_json(text) {
            Some(json) => {
                let hidden = self.hide(&json, false);
                if hidden == json { text.to_owned() } else { hidden.to_string() }
            }
            None => self.hide_in_text(text),
        }
    }

    fn hide_in_text(&mut self, text: &str) -> String {
        // Spares most runs the cost of compiling the pattern.
        if !text.contains([':', '=', ' ', '<']) {
            return text.to_owned();
        }
        let hide = |found: &Captures| {
            let whole = found.get_match();
            let secret = found.iter().skip(1).flatten().next().unwrap_or(whole);
            let mask = self.remember(secret.as_str().trim_matches(['"', '\'']));
            format!("{}{mask}{}", &text[whole.start()..secret.start()], &text[secret.end()..whole.end()])
        };
        let text = SECRET_IN_TEXT.replace_all(text, hide);
        self.hide_named_values(&text)
    }

    fn hide_named_values(&mut self, text: &str) -> String {
        let (mut shown, mut done) = (String::new(), 0);
        for found in NAME_IN_TEXT.captures_iter(text) {
            let (start, (_, [name])) = (found.get_match().end(), found.extract());
            if start < done || !(name == "sig" || (name != "key" && is_sensitive_key(name))) {
                continue;
            }
            let rest = &text[start..];
            let quoted = ['"', '\''].into_iter().find_map(|quote| rest.strip_prefix(quote)?.split(quote).next());
            let value =
                quoted.unwrap_or_else(|| rest.split(|c: char| c.is_whitespace() || c == '&').next().unwrap_or(rest));
            // In a URL, what follows the user's name has been dealt with.
            if !value.is_empty() && !value.starts_with(MASK) {
                let start = start + usize::from(quoted.is_some());
                shown += &text[done..start];
                shown += self.remember(value);
                done = start + value.len();
            }
        }
        shown + &text[done..]
    }

    fn remember(&mut self, secret: &str) -> &'static str {
        self.0.push(secret.to_owned());
        MASK
    }
}

/// The object or array that a text holds, as annotations often do.
pub fn embedded_json(text: &str) -> Option<Value> {
    text.trim_start().starts_with(['{', '[']).then(|| serde_json::from_str(text).ok())?
}
