//! Judges a key by its words: `smtp_password` holds a secret, and `password_min_length` does not.

use std::{cell::RefCell, collections::HashMap};

/// Secret wherever they stand, also inside a word: `PGPASSWORD`.
const STRONG: &[&str] = &[
    "password",
    "passwd",
    "passphrase",
    "passcode",
    "passwort",
    "kennwort",
    "secret",
    "token",
    "credential",
    "apikey",
    "accesskey",
    "privatekey",
    "privkey",
    "requirepass",
    "masterauth",
    "mnemonic",
    "rocommunity",
    "rwcommunity",
];
/// Secret as a word or at the end of one: `ADMIN_PW`, `storepass`.
const ENDINGS: &[&str] = &["key", "keys", "pass", "pw", "pwd", "psw", "pswd", "psk", "salt", "creds", "sessionid"];
/// Secret as a word, but so common as a topic that they count only at the end of a name.
const TOPICS: &[&str] = &[
    "auth",
    "authorization",
    "bearer",
    "cookie",
    "cred",
    "dsn",
    "hmac",
    "identified",
    "jwt",
    "keytab",
    "otp",
    "pat",
    "pepper",
    "pin",
    "sas",
    "sig",
    "signature",
    "totp",
];
/// Those of the above that a sentence may well use in another sense.
const EVERYDAY: &[&str] =
    &["auth", "authorization", "cookie", "key", "keys", "pass", "pat", "pin", "salt", "signature"];
/// Ordinary words that hold one of the above.
const LOOKALIKES: &[&str] = &[
    "basalt",
    "bypass",
    "compass",
    "donkey",
    "encompass",
    "hockey",
    "hostkeys",
    "hotkey",
    "hotkeys",
    "jockey",
    "monkey",
    "multipass",
    "oauth",
    "overpass",
    "passkeys",
    "passwordless",
    "pubkey",
    "pubkeys",
    "secretariat",
    "secretary",
    "sitekey",
    "surpass",
    "tokenize",
    "tokenizer",
    "tokenizers",
    "turkey",
    "turnkey",
    "valkey",
    "whiskey",
];
/// Kinds of key that are not secret: `topologyKey`.
const OPEN_KEYS: &[&str] = &[
    "authorized",
    "cache",
    "foreign",
    "label",
    "partition",
    "pub",
    "public",
    "routing",
    "shard",
    "site",
    "sort",
    "taint",
    "topology",
];
/// How a secret is written, which leaves it a secret: `AUTH_B64`.
const FORMS: &[&str] = &["b", "base", "code", "data", "encoded", "header", "hex", "raw", "seed", "string", "value"];
/// At the end of a name, these say where a secret is kept: `passwordFile`.
const POINTERS: &[&str] = &[
    "arn",
    "attribute",
    "claim",
    "dir",
    "directory",
    "endpoint",
    "field",
    "file",
    "filename",
    "files",
    "name",
    "names",
    "namespace",
    "path",
    "paths",
    "ref",
    "reference",
    "refs",
    "selector",
    "uri",
    "url",
];
/// At the end of a name, these make it a setting about secrets: `password_encryption`.
const SETTINGS: &[&str] = &[
    "age",
    "alg",
    "algo",
    "algorithm",
    "algorithms",
    "attempts",
    "audience",
    "bits",
    "classes",
    "complexity",
    "cost",
    "count",
    "days",
    "disabled",
    "duration",
    "enabled",
    "encryption",
    "exchange",
    "exchanges",
    "expiration",
    "expiry",
    "format",
    "history",
    "hours",
    "interval",
    "issuer",
    "iterations",
    "len",
    "length",
    "level",
    "lifespan",
    "lifetime",
    "limit",
    "max",
    "mechanism",
    "mechanisms",
    "method",
    "methods",
    "min",
    "minutes",
    "mode",
    "period",
    "plugin",
    "policy",
    "prefix",
    "provider",
    "required",
    "retries",
    "rotation",
    "rounds",
    "scheme",
    "scope",
    "scopes",
    "seconds",
    "size",
    "sizes",
    "strategy",
    "strength",
    "threshold",
    "time",
    "timeout",
    "ttl",
    "type",
    "types",
    "usage",
    "usages",
    "validity",
    "version",
];
/// Values that turn something on or off. They are shown under any name.
const SWITCHES: &[&str] =
    &["", "true", "false", "on", "off", "yes", "no", "enabled", "disabled", "none", "null", "auto", "default"];

/// What a name says about the value under it.
#[derive(Clone, Copy, PartialEq)]
pub enum Naming {
    Secret,
    /// It mentions a secret, and holds its place or a rule for it.
    AboutSecret,
    /// A method, a size or a time. This can be shown even among secrets, as `auth.method` is.
    Setting,
    Other,
}

pub fn is_sensitive_key(key: &str) -> bool {
    judge(key) == Naming::Secret
}

/// The same few keys come up in every object of a fleet, so their verdicts are kept, within a bound.
pub fn judge(name: &str) -> Naming {
    const MOST_KEPT: usize = 4096;
    const LONGEST_KEPT: usize = 128;
    thread_local!(static KEPT: RefCell<HashMap<Box<str>, Naming>> = RefCell::default());
    KEPT.with_borrow_mut(|kept| {
        if let Some(naming) = kept.get(name) {
            return *naming;
        }
        let naming = judge_words(name);
        if kept.len() < MOST_KEPT && name.len() <= LONGEST_KEPT {
            kept.insert(name.into(), naming);
        }
        naming
    })
}

fn judge_words(name: &str) -> Naming {
    // The domain in an annotation's key says whose it is, not what it holds.
    let name = name.split_once('/').filter(|(domain, _)| domain.contains('.')).map_or(name, |(_, name)| name);
    let words = words(name);
    let words: Vec<_> = words.split_whitespace().collect();
    let Some(last) = words.last() else { return Naming::Other };
    if matches!(words[..], [.., "webhook" | "hook", "url" | "uri"]) {
        return Naming::Secret;
    }
    let Some(place) = (0..words.len()).rfind(|place| is_secret_word(&words, *place)) else {
        return if SETTINGS.contains(last) { Naming::Setting } else { Naming::Other };
    };
    let (before, word, after) = (&words[..place], words[place], &words[place + 1..]);
    // In `passwordfile`, the last word is what follows the secret one.
    let glued = STRONG.iter().filter_map(|strong| Some(word.rsplit_once(strong)?.1)).min_by_key(|rest| rest.len());
    let last = after.last().copied().or(glued).unwrap_or_default();
    // Vault's `secret_id` is a password, while a key's id is not.
    let is_key_id = word.ends_with("key") && matches!(last, "id" | "ids" | "fingerprint");
    let is_about = (POINTERS.contains(&last) || SETTINGS.contains(&last) || is_key_id) && !after.contains(&"for");
    let names_a_resource =
        matches!((before, word), ([.., "pull"], "secret" | "secrets") | (["existing", ..], "secret"));
    let is_a_bound = matches!(before, ["min" | "max", ..]) && word.ends_with('s');
    if is_about || names_a_resource || is_a_bound { Naming::AboutSecret } else { Naming::Secret }
}

/// Whether the name is one word that is also everyday English, such as `key` or `pass`.
pub fn is_everyday_word(name: &str) -> bool {
    EVERYDAY.iter().any(|word| word.eq_ignore_ascii_case(name))
}

pub fn is_switch(value: &str) -> bool {
    SWITCHES.iter().any(|switch| switch.eq_ignore_ascii_case(value))
}

fn is_secret_word(words: &[&str], place: usize) -> bool {
    let word = words[place];
    if LOOKALIKES.contains(&word) {
        return false;
    }
    if STRONG.iter().any(|strong| word.contains(strong)) {
        return true;
    }
    if let Some(start) = ENDINGS.iter().find_map(|ending| word.strip_suffix(ending)) {
        let kind = if start.is_empty() && place > 0 { words[place - 1] } else { start };
        return !(word.contains("key") && OPEN_KEYS.contains(&kind)) && kind != "by";
    }
    let is_topic = TOPICS.contains(&word) || word.ends_with("auth");
    is_topic && words[place + 1..].iter().all(|word| FORMS.contains(word))
}

/// The words in lower case, with spaces between them: `smtpAPIKey2` gives `smtp api key`.
fn words(name: &str) -> String {
    let bytes = name.as_bytes();
    let mut words = String::from(" ");
    for (index, byte) in bytes.iter().enumerate() {
        let follows_lower = index > 0 && bytes[index - 1].is_ascii_lowercase();
        let leads_lower = bytes.get(index + 1).is_some_and(u8::is_ascii_lowercase);
        if byte.is_ascii_uppercase() && (follows_lower || leads_lower) {
            words.push(' ');
        }
        words.push(if byte.is_ascii_alphabetic() { byte.to_ascii_lowercase().into() } else { ' ' });
    }
    // Capitals may also stand inside a secret word.
    for (split, whole) in
        [("pass word", "password"), ("pass phrase", "passphrase"), ("val key", "valkey"), (" o auth", " oauth")]
    {
        if words.contains(split) {
            words = words.replace(split, whole);
        }
    }
    words
}
