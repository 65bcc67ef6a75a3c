//! Reads a YAML file, with errors that give the line and never repeat a value.

use std::{fs::File, io::Read, path::Path};

use regex::Regex;
use serde::de::DeserializeOwned;

use super::expansion;
use crate::model::{Diagnostic, config_value::HINT, text};

const MAX_BYTES: u64 = 1024 * 1024;
/// The YAML scanner's time grows with the square of the nesting, so this is bounded before it starts.
const MAX_OPEN_BRACKETS: usize = 1000;

const EXAMPLES: [(&str, &str); 4] = [
    ("stages", "[{name: free, where: tier=free, bake: 24h}]"),
    ("windows", r#"[{where: tier=free, open: "Tue,Wed 22:00-04:00 Europe/Zurich"}]"#),
    ("holds", "[{where: tier=free, until: 2027-03-01, reason: audit}]"),
    ("notify", "{url: https://chat.example.com/hooks/KEY}"),
];

/// The text of a file that a person wrote.
pub fn read_text(path: &Path) -> Result<String, Diagnostic> {
    let mut bytes = Vec::new();
    File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes)).map_err(|error| {
        Diagnostic::new(format!("cannot read it: {error}")).hint("check the path and its permissions")
    })?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(Diagnostic::new("it is larger than the limit of 1 MiB").hint("check that this is the right file"));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        (text, _, true) => {
            let line = text.lines().take_while(|line| !line.contains(char::REPLACEMENT_CHARACTER)).count() + 1;
            Err(Diagnostic::new(format!("line {line} is not valid UTF-8"))
                .hint("save the file with the UTF-8 encoding"))
        }
    }
}

pub fn parse<T: DeserializeOwned>(yaml: &str) -> Result<T, Diagnostic> {
    if deepest(yaml) > MAX_OPEN_BRACKETS {
        return Err(too_deep());
    }
    expansion::check(yaml)?;
    // Only this type notices a repeated key in a map; others keep the last value.
    let untyped = serde_yaml::from_str::<serde_yaml::Value>(yaml).map(drop);
    untyped.and_then(|()| serde_yaml::from_str(yaml)).map_err(|error| explain(yaml, &error))
}

fn too_deep() -> Diagnostic {
    Diagnostic::new("it is nested more than 128 levels deep").hint("check that this is the right file")
}

fn deepest(yaml: &str) -> usize {
    let depths = yaml.bytes().scan(0_usize, |depth, byte| {
        match byte {
            b'[' | b'{' => *depth += 1,
            b']' | b'}' => *depth = depth.saturating_sub(1),
            _ => {}
        }
        Some(*depth)
    });
    depths.max().unwrap_or(0)
}

fn explain(yaml: &str, error: &serde_yaml::Error) -> Diagnostic {
    let pattern = |pattern| Regex::new(pattern).expect("the pattern is valid");
    let message = error.to_string();
    let message = pattern(r" at line \d+ column \d+").replace(&message, "");
    // A value of the wrong type may be a key or a password in the wrong place.
    let message = pattern(r#"(?s)(invalid (?:type|value): [a-z ]+?) ["`].*["`](?: as \w+)?, expected"#)
        .replace(&message, "$1, expected");
    let line = error.location().map(|location| location.line());
    let written = line.and_then(|line| yaml.lines().nth(line - 1)).unwrap_or_default();

    // Text that was pasted from a web page or a chat. The parser may stumble a line late.
    let mut nearby = yaml.lines().zip(1..).take(line.unwrap_or(0)).skip(line.unwrap_or(0).saturating_sub(2));
    if let Some((_, number)) = nearby.find(|(text, _)| text.contains('\u{a0}')) {
        return Diagnostic::new(format!("line {number} has a no-break space"))
            .hint("replace it with an ordinary space");
    }
    let example = EXAMPLES.into_iter().find(|(key, _)| message.starts_with(key));
    let diagnostic = if let Some((message, hint)) = message.rsplit_once(HINT) {
        Diagnostic::new(message).hint(hint)
    } else if written.starts_with("```") {
        Diagnostic::new("it has a Markdown fence").hint("remove the lines of backticks")
    } else if message.ends_with("recursion limit exceeded") {
        too_deep()
    } else if let Some(unknown) = pattern(r"(?s)^(.*?)unknown (field|variant) `(.*?)`, (.*)").captures(&message) {
        let (_, [parent, what, typed, expected]) = unknown.extract();
        let known: Vec<_> = expected.split('`').skip(1).step_by(2).collect();
        let what = if what == "field" { "key" } else { "value" };
        // Between braces, a comma ends a value, and what follows it reads as a key.
        let is_cut_off =
            what == "key" && written.contains('{') && written.contains(',') && !written.contains(&format!("{typed}:"));
        // Without its space, `key:value` reads as one long key.
        let typed = typed.split([':', '=', ' ']).next().unwrap_or_default();
        let nearest = match is_cut_off {
            true => Some("between braces, put a value that has a comma in quotes".into()),
            false => text::did_you_mean(typed, known.iter().copied()),
        };
        Diagnostic::new(format!("{parent}unknown {what} {typed}"))
            .hint(nearest.unwrap_or_else(|| format!("choose from: {}", known.join(", "))))
    } else if written.trim_start_matches(' ').starts_with('\t') {
        Diagnostic::new("it is indented with a tab").hint("YAML is indented with spaces")
    } else if written.contains(": {{") || written.contains(": {%") {
        Diagnostic::new(message).hint("put a template that starts with { in quotes")
    } else if message.contains("expected a string") && !(example.is_some() && message.contains("type: map")) {
        Diagnostic::new(message).hint("put the value in quotes")
    } else if let Some((key, example)) = example {
        Diagnostic::new(message).hint(format!("write it as in:\n{key}: {example}"))
    } else {
        Diagnostic::new(message).hint("docs/configuration.md describes each key")
    };
    match line {
        Some(line) => diagnostic.about(format_args!("line {line}")),
        None => diagnostic,
    }
}
