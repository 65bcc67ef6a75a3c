//! Masks a JSON value: by the keys that lead to each part of it, and then by what its strings hold.

use serde_json::{Map, Value};

use super::{
    MASK, embedded_json,
    hint::Style,
    known::{self, KnownSecrets},
    merged,
    names::{self, Naming},
    shapes, text, with_masks,
};
use crate::model::{FieldPath, select};

/// kubectl's copy of the object. It would make secrets of the values at public paths.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// What the way to a value says about it.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Ordinary,
    /// Under a key that looks sensitive.
    Secret,
    /// Declared sensitive, which no key inside it undoes.
    Declared,
}

impl Place {
    /// `is_leaf` says that the key holds a single value, and not an object or a list.
    fn under(self, key: &str, is_leaf: bool) -> Self {
        match (self, names::judge(key)) {
            (Self::Declared, _) => Self::Declared,
            (_, Naming::Secret) => Self::Secret,
            (_, Naming::AboutSecret) => Self::Ordinary,
            (_, Naming::Setting) if is_leaf => Self::Ordinary,
            (outer, _) => outer,
        }
    }

    fn secret_if(self, is_secret: bool) -> Self {
        if is_secret && self == Self::Ordinary { Self::Secret } else { self }
    }
}

/// A value as it may be printed, and what that leaves out.
pub struct Masked {
    pub shown: Value,
    /// Everything that was hidden, in order.
    pub hidden: Vec<String>,
    /// The parts of that to look for elsewhere.
    pub secrets: Vec<String>,
}

/// `whole` hides all of it, apart from `public` paths inside it.
pub fn mask(path: &FieldPath, value: &Value, whole: bool, public: &[FieldPath]) -> Masked {
    let mut masker = Masker { public: Vec::new(), hidden: Vec::new(), secrets: Vec::new() };
    for public in public {
        if public.starts_with(path) && public != path {
            masker.public.extend(select(value, &public.segments()[path.depth()..]));
        } else if path.starts_with(public) && !whole {
            masker.public.push(value);
        }
    }
    let mut place = if whole { Place::Declared } else { Place::Ordinary };
    let (keys, mut parent) = (path.keys(), "");
    for (index, key) in keys.iter().enumerate() {
        if !(is_reference(parent) && *key == "key") {
            place = place.under(key, index + 1 == keys.len() && is_leaf(value));
        }
        parent = key;
    }
    let shown = masker.mask(value, place, is_reference(parent));
    Masked { shown, hidden: masker.hidden, secrets: masker.secrets }
}

struct Masker<'a> {
    /// The very parts of the value that are shown whatever they look like.
    public: Vec<&'a Value>,
    hidden: Vec<String>,
    secrets: Vec<String>,
}

impl Masker<'_> {
    fn mask(&mut self, value: &Value, place: Place, is_reference: bool) -> Value {
        if self.public.iter().any(|public| std::ptr::eq(*public, value)) {
            return value.clone();
        }
        match value {
            Value::Null | Value::Bool(_) => value.clone(),
            Value::Number(_) if place == Place::Ordinary => value.clone(),
            Value::Number(number) => self.hide(number.as_str()),
            Value::String(text) if place != Place::Declared && names::is_switch(text) => value.clone(),
            Value::String(text) if place == Place::Ordinary => self.mask_string(text).into(),
            Value::String(text) => self.hide(text),
            Value::Array(items) => self.mask_list(items, place),
            Value::Object(map) => self.mask_map(map, place, is_reference),
        }
    }

    /// A list may be a command line, such as `[--password, x]`, or a name with its value.
    fn mask_list(&mut self, items: &[Value], place: Place) -> Value {
        let words: Vec<_> = items.iter().map(|item| item.as_str().unwrap_or_default()).collect();
        let has_options = words.iter().any(|word| word.starts_with('-'));
        let password_start = has_options.then(|| shapes::start_in_command(&format!(" {}", words.join(" ")))).flatten();
        let announces_secret = |word: &str| {
            let is_name = !word.contains(['=', ' ', '\n', '/']) && (word.starts_with('-') || words.len() == 2);
            is_name && names::is_sensitive_key(word)
        };
        let (mut end, mut previous) = (0, "");
        let mut masked = Vec::new();
        for (item, word) in items.iter().zip(&words) {
            end += 1 + word.len();
            let is_secret = announces_secret(previous) || password_start.is_some_and(|start| start < end);
            masked.push(self.mask(item, place.secret_if(is_secret), false));
            previous = word;
        }
        masked.into()
    }

    fn mask_map(&mut self, map: &Map<String, Value>, place: Place, in_reference: bool) -> Value {
        let is_one_of = |key: &str, names: &[&str]| names.iter().any(|name| name.eq_ignore_ascii_case(key));
        let is_value = |key: &str| is_one_of(key, &["value", "values", "val", "data", "content", "default"]);
        // As in a container's environment: {name: DB_PASSWORD, value: ...}.
        let names_secret = map.iter().any(|(key, value)| {
            is_one_of(key, &["name", "key", "id", "variable"]) && value.as_str().is_some_and(names::is_sensitive_key)
        });
        // In a toleration, a selector, a volume or a reference, `key` is a name.
        let key_is_name = in_reference || ["operator", "effect", "path"].iter().any(|key| map.contains_key(*key));
        let entries = map.iter().map(|(key, value)| {
            let is_name = key == "key" && (key_is_name || (names_secret && map.contains_key("value")));
            let place =
                if is_name { place } else { place.under(key, is_leaf(value)).secret_if(names_secret && is_value(key)) };
            let known_before = self.secrets.len();
            let shown = self.mask(value, place, is_reference(key));
            if key == LAST_APPLIED {
                self.secrets.truncate(known_before);
            }
            (key.clone(), shown)
        });
        Value::Object(entries.collect())
    }

    fn mask_string(&mut self, text: &str) -> String {
        let Some(json) = embedded_json(text) else { return self.mask_text(text) };
        let masked = self.mask(&json, Place::Ordinary, false);
        let rewritten = masked.to_string();
        // Parsing drops the first value of a repeated key, which has then not been looked at.
        let is_complete = rewritten.matches('"').count() == text.matches('"').count();
        if masked == json && is_complete { text.to_owned() } else { rewritten }
    }

    fn mask_text(&mut self, text: &str) -> String {
        let mut found = text::find(text, Style::Value);
        if found.hidden.is_empty() {
            return text.to_owned();
        }
        let secrets = || found.secrets.iter().copied().map(known::start_of);
        let mut known = KnownSecrets::default();
        // A copy of a long one would be only half hidden here. It is left for `occur_in`, which hides the field.
        known.extend(secrets().filter(|secret| secret.len() < known::LONG));
        self.secrets.extend(secrets());
        found.hidden.extend(known.copies_in(text));
        let hidden = merged(found.hidden);
        self.hidden.extend(hidden.iter().map(|range| text[range.clone()].to_owned()));
        with_masks(text, hidden)
    }

    fn hide(&mut self, secret: &str) -> Value {
        self.hidden.push(secret.to_owned());
        self.secrets.push(known::start_of(secret));
        // A file under a sensitive key holds secrets that a server may repeat one at a time.
        self.secrets.extend(text::find(secret, Style::Value).secrets.into_iter().map(known::start_of));
        MASK.into()
    }
}

fn is_reference(key: &str) -> bool {
    key.ends_with("Ref")
}

fn is_leaf(value: &Value) -> bool {
    !value.is_object() && !value.is_array()
}
