//! Draws one change: the changed fields under their parent keys, in the shape of YAML.

use std::time::Duration;

use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use super::{Page, Tone, page};
use crate::model::{Change, FieldChange, FieldPath, redact::embedded_json};

/// Unchanged lines to show around a changed one, within a list or a text.
const CONTEXT: usize = 2;
/// In a single value that is longer than this, the part that differs is marked.
const LONG: usize = 40;

/// `history` says where a field's old value came from.
pub fn change(page: &mut Page, change: &Change, history: &dyn Fn(&FieldPath) -> Option<String>) {
    let mut shown = Vec::new();
    for field in &change.fields {
        let mut parents = labels(&field.path);
        let Some(label) = parents.pop() else { continue };
        let shared = parents.iter().zip(&shown).take_while(|(a, b)| a == b).count();
        for (depth, parent) in parents.iter().enumerate().skip(shared) {
            page.diff_line(&[(Tone::Faint, &format!("    {}{parent}:", "  ".repeat(depth)))]);
        }
        leaf(page, field, &label, &"  ".repeat(parents.len()), history(&field.path));
        shown = parents;
    }
}

/// A path's keys, each with the list item that follows it, as in `nodeSets[name=default]`.
fn labels(path: &FieldPath) -> Vec<String> {
    let mut labels: Vec<String> = Vec::new();
    for segment in path.segments() {
        match (segment.key(), labels.last_mut()) {
            (None, Some(list)) => *list += &segment.to_string(),
            (name, _) => labels.extend(name.map(key)),
        }
    }
    labels
}

fn leaf(page: &mut Page, field: &FieldChange, label: &str, indent: &str, history: Option<String>) {
    let [old, new] = field.masked().map(|value| {
        let json =
            value.as_ref().and_then(Value::as_str).filter(|_| field.path.is_annotation()).and_then(embedded_json);
        let lines = json.or(value).map(|value| entry(&format!("{label}:"), &value));
        lines.unwrap_or_default()
    });
    let secret = if field.changes_secret() { ", masked value changes" } else { "" };
    let comment = format!("    # {}{secret}", field.source.name());

    let is_short = |lines: &[String]| lines.len() <= 1 && lines.iter().all(|line| line.len() <= label.len() + LONG);
    let rows = match old == new || old.is_empty() || new.is_empty() || (is_short(&old) && is_short(&new)) {
        true => {
            let whole = |tag, lines: Vec<String>| lines.into_iter().map(move |line| (Some(tag), vec![(false, line)]));
            whole(ChangeTag::Delete, old).chain(whole(ChangeTag::Insert, new)).collect()
        }
        false => compared(&old, &new),
    };
    let first = |wanted| rows.iter().position(|(tag, _)| *tag == Some(wanted));
    let commented = first(ChangeTag::Insert).or_else(|| first(ChangeTag::Delete));
    let removed = first(ChangeTag::Delete);
    for (place, (tag, pieces)) in rows.iter().enumerate() {
        let (sign, tone, marked) = match tag {
            Some(ChangeTag::Delete) => ("  - ", Tone::Bad, Tone::BadMarked),
            Some(ChangeTag::Insert) => ("  + ", Tone::Good, Tone::GoodMarked),
            _ => ("    ", Tone::Faint, Tone::Faint),
        };
        let mut spans = vec![(tone, sign), (Tone::Plain, indent)];
        spans.extend(pieces.iter().map(|(differs, piece)| (if *differs { marked } else { tone }, piece.as_str())));
        spans.extend((commented == Some(place)).then_some((Tone::Faint, comment.as_str())));
        if let Some(history) = history.as_deref().filter(|_| removed == Some(place)) {
            let after = [(Tone::Faint, if removed == commented { "; " } else { "    # " }), (Tone::Faint, history)];
            match page.has_room_for(page::length(&spans) + page::length(&after)) {
                true => spans.extend(after),
                false => page.diff_line(&[(Tone::Faint, &format!("    {indent}# {history}"))]),
            }
        }
        page.diff_line(&spans);
    }
}

/// A line's pieces, each with whether it differs. A line without a tag stands for skipped ones.
type DiffLine = (Option<ChangeTag>, Vec<(bool, String)>);

fn compared(old: &[String], new: &[String]) -> Vec<DiffLine> {
    let [old_text, new_text] = [old, new].map(|lines| lines.join("\n") + "\n");
    let diff = TextDiff::configure().timeout(Duration::from_millis(200)).diff_lines(&old_text, &new_text);
    let mut rows = Vec::new();
    let mut next_line = 0;
    for hunk in diff.grouped_ops(CONTEXT) {
        let start = hunk.first().map_or(0, |op| op.old_range().start);
        if next_line == 0 && start > 0 {
            rows.push((Some(ChangeTag::Equal), vec![(false, old[0].clone())]));
            next_line = 1;
        }
        rows.extend((start > next_line).then(gap));
        next_line = hunk.last().map_or(start, |op| op.old_range().end);
        for line in hunk.iter().flat_map(|op| diff.iter_inline_changes(op)) {
            let pieces =
                line.iter_strings_lossy().map(|(differs, piece)| (differs, piece.trim_end_matches('\n').to_owned()));
            rows.push((Some(line.tag()), pieces.collect()));
        }
    }
    rows.extend((next_line < old.len()).then(gap));
    rows
}

fn gap() -> DiffLine {
    (None, vec![(false, "  …".into())])
}

/// The lines of a value after `lead`, which is a key with its colon, or a list item's dash.
fn entry(lead: &str, value: &Value) -> Vec<String> {
    let (header, inner): (_, Vec<String>) = match value {
        Value::Object(map) if !map.is_empty() => {
            ("", map.iter().flat_map(|(name, value)| entry(&format!("{}:", key(name)), value)).collect())
        }
        Value::Array(items) if !items.is_empty() => ("", items.iter().flat_map(|item| entry("-", item)).collect()),
        Value::String(text) if text.trim_end_matches('\n').contains('\n') => {
            let header = if text.ends_with('\n') { " |" } else { " |-" };
            (
                header,
                text.strip_suffix('\n').unwrap_or(text).split('\n').map(|line| line.replace('\r', "\\r")).collect(),
            )
        }
        // Strings keep their quotes, so that "16" and 16 look different.
        scalar => return vec![format!("{lead} {scalar}")],
    };
    let mut lines: Vec<_> = inner.iter().map(|line| format!("  {line}")).collect();
    match lead == "-" && header.is_empty() {
        true => lines[0].replace_range(..1, "-"),
        false => lines.insert(0, format!("{lead}{header}")),
    }
    lines
}

fn key(name: &str) -> String {
    let is_plain = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "-_./".contains(c));
    if is_plain { name.to_owned() } else { Value::from(name).to_string() }
}
