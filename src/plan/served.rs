//! Explains what the server said to a change: why it did not keep or take it, and its warnings.

use super::diff;
use crate::{
    model::{Change, Diagnostic, FieldChange, FieldPath, Kind, Object, Segment, WARNING_NOTE, redact::Secrets, text},
    profile::Profile,
};

/// Fails, saying why, if the result lacks a value that was sent.
pub fn check_kept(
    profile: &Profile,
    kind: &Kind,
    sent: &Change,
    result: &Object,
    warnings: &[String],
) -> Result<(), Diagnostic> {
    let Some(lost) = diff::first_lost(profile, sent, result) else {
        return Ok(());
    };
    let path = &lost.path;
    if let Err(diagnostic) = result.locate(path) {
        return Err(diagnostic.about("after the server's own changes").hint("a webhook removes or renames the item"));
    }
    let is_unknown = |path: &FieldPath| {
        let words = format!("unknown field \\\"{}", as_the_server_spells(path, result));
        warnings.iter().any(|warning| warning.contains(&words))
    };
    Err(match (&lost.new, result.get(path)) {
        (None, _) => Diagnostic::new(format!("{path} cannot be removed: the server puts it back"))
            .hint("it has a default; give it a value in the portal in place of null"),
        (Some(_), None) => {
            let missing = result.first_absent(path);
            let diagnostic = Diagnostic::new(match is_unknown(&missing) {
                true => format!("{path} is not a field of {}", kind.name),
                false => {
                    format!("the server drops {path}: it is not a field of {}, or a webhook removes it", kind.name)
                }
            });
            let explain = format!("see the fields with: kubectl explain {}.spec --recursive", kind.name.to_lowercase());
            diagnostic.hint(nearest_key(profile, &missing, result).unwrap_or(explain))
        }
        (Some(_), Some(_)) if is_unknown(path) => {
            Diagnostic::new(format!("{path} holds a key that is not a field of {}", kind.name))
                .hint("correct the value in the portal")
        }
        (Some(_), Some(kept)) => {
            let kept = lost.mask(kept).to_string();
            Diagnostic::new(format!("the server changes {path} to {}", text::shortened(&kept, 120)))
                .hint("a webhook or the schema does that; ask for a value that it keeps")
        }
    })
}

/// `message` is the server's, already redacted.
pub fn rejection(live: &Object, change: &Change, message: String) -> Diagnostic {
    let is_unquoted = |field: &&FieldChange| {
        field.new.as_ref().is_some_and(|value| value.is_number() || value.is_boolean())
            && message.contains(&format!("{} in body must be of type string", as_the_server_spells(&field.path, live)))
    };
    let hint = match change.intended().find(is_unquoted) {
        Some(field) => format!("{} is a string: put its value in quotes in the portal", field.path),
        None => "correct the value in the portal".into(),
    };
    Diagnostic::new(format!("the server refuses it: {message}")).hint(hint)
}

/// A note for each field that a rollback removes and that comes back as it was, which no diff shows.
pub fn put_back_notes(sent: &Change, result: &Object) -> Vec<String> {
    let removed = sent.intended().filter(|field| field.new.is_none());
    let put_back = removed.filter(|field| result.get(&field.path) == field.old.as_ref());
    put_back.map(|field| format!("{} stays as it is, because the server puts it back", field.path)).collect()
}

/// A note for each `Warning` header, which reads `299 - "text"`.
pub fn warning_notes(headers: &[String], secrets: &Secrets) -> Vec<String> {
    let texts = headers.iter().flat_map(|header| warning_texts(header));
    let mut notes: Vec<_> = texts.map(|text| format!("{WARNING_NOTE}{}", secrets.redact(&text))).collect();
    // Webhooks are called side by side, so their order varies.
    notes.sort();
    notes.dedup();
    notes
}

/// A proxy may join several headers into one.
fn warning_texts(header: &str) -> Vec<String> {
    let (mut texts, mut open, mut chars) = (Vec::new(), None::<String>, header.chars());
    while let Some(c) = chars.next() {
        match (c, &mut open) {
            ('"', None) => open = Some(String::new()),
            ('"', Some(_)) => texts.extend(open.take()),
            ('\\', Some(text)) => text.extend(chars.next()),
            (c, Some(text)) => text.push(c),
            (_, None) => {}
        }
    }
    texts
}

/// With items by position, and no key quoted.
fn as_the_server_spells(path: &FieldPath, object: &Object) -> String {
    let path = object.locate(path).unwrap_or_else(|_| path.clone());
    let spell = |segment: &Segment| segment.key().map_or_else(|| segment.to_string(), |key| format!(".{key}"));
    path.segments().iter().map(spell).collect::<String>().split_off(1)
}

fn nearest_key(profile: &Profile, missing: &FieldPath, result: &Object) -> Option<String> {
    let (typed, parent) = (missing.last_key(), missing.prefix(missing.depth() - 1));
    let present = result.get(&parent).and_then(|parent| parent.as_object()).into_iter().flat_map(|map| map.keys());
    let known = profile.known_paths().filter(|path| path.concerns(&parent));
    let known = known.filter_map(|path| path.segments().get(parent.depth())?.key());
    text::did_you_mean(typed, present.map(String::as_str).chain(known).filter(|key| *key != typed))
}
