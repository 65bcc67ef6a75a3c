//! Stages and windows.

use std::time::Duration;

use serde::Deserialize;

use super::{
    Selectors,
    selectors::{LAST_STAGE, with_selectors},
    values::read,
};
use crate::{
    model::{Column, Diagnostic, Object, Row, config_value},
    profile::{Context, Template},
    rollout::{
        Stage,
        window::{self, Opening, Window},
    },
};

/// An entry of `stages:`.
#[derive(Clone, Deserialize)]
#[serde(from = "WrittenStage")]
pub struct StageRule {
    pub stage: Stage,
    pub selectors: Selectors,
}

with_selectors! {
    "a name, selectors, and a bake if it has one",
    struct WrittenStage {
        name: String,
        #[serde(default, deserialize_with = "read::duration")]
        bake: Option<Duration>,
    }
}

impl From<WrittenStage> for StageRule {
    fn from(mut written: WrittenStage) -> Self {
        let selectors = written.take_selectors();
        Self { stage: Stage { name: written.name, bake: written.bake.unwrap_or_default() }, selectors }
    }
}

impl StageRule {
    /// The first stage that fits, or the place after the last.
    pub fn place_of(stages: &[Self], row: &Row) -> usize {
        stages.iter().position(|rule| rule.selectors.matches(row)).unwrap_or(stages.len())
    }

    pub fn name_of(stages: &[Self], place: usize) -> &str {
        stages.get(place).map_or(LAST_STAGE, |rule| &rule.stage.name)
    }

    pub(super) fn check(stages: &[Self]) -> Result<(), Diagnostic> {
        for (place, Self { stage, selectors }) in stages.iter().enumerate() {
            let (earlier, is_last) = (&stages[..place], place + 1 == stages.len());
            let (what, hint) = match &stage.name {
                name if name.trim().is_empty() => {
                    ("has no name", "name it, as in {name: staging, control_plane: staging}")
                }
                name if earlier.iter().any(|other| other.stage.name == *name) => {
                    ("has the name of an earlier one", "rename it")
                }
                name if name == LAST_STAGE && !selectors.is_empty() => {
                    ("is named rest, which means the instances that fit no stage", "rename it")
                }
                _ if !selectors.stage.is_empty() => ("selects by stage", "remove the key stage"),
                _ if selectors.is_empty() && !is_last => (
                    "has no selectors, and so leaves no instance for the later stages",
                    "add one, as in {name: staging, control_plane: staging}",
                ),
                _ => continue,
            };
            return Err(Diagnostic::new(format!("stage {} {what}", place + 1)).hint(hint));
        }
        Ok(())
    }
}

/// An entry of `windows:`.
#[derive(Deserialize)]
#[serde(from = "WrittenWindow")]
pub struct WindowRule {
    pub selectors: Selectors,
    open: Vec<Open>,
}

with_selectors! {
    "selectors and the key open",
    struct WrittenWindow {
        #[serde(deserialize_with = "alternatives")]
        open: Vec<Open>,
    }
}

impl From<WrittenWindow> for WindowRule {
    fn from(mut written: WrittenWindow) -> Self {
        Self { selectors: written.take_selectors(), open: written.open }
    }
}

/// YAML cuts `[Tue,Wed 22:00-04:00]` in two, which would leave all of Tuesday open.
fn alternatives<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Vec<Open>, D::Error> {
    let open: Vec<Open> = read::one_or_many(from)?;
    for pair in open.windows(2) {
        if let [Open::WholeDays(days, _), Open::Fixed(_) | Open::Rendered(_)] = pair {
            let error = Diagnostic::new(format!(
                "open: {days:?} is ambiguous: it can be whole days, or belong to the times after it"
            ));
            let hint =
                format!(r#"write ["Tue,Wed 22:00-04:00"] with its quotes, or "{days} 00:00-24:00" for whole days"#);
            return Err(config_value::error(error.hint(hint)));
        }
    }
    Ok(open)
}

enum Open {
    Fixed(Vec<Window>),
    /// Written with no time of day.
    WholeDays(String, Vec<Window>),
    Rendered(Template),
}

impl<'de> Deserialize<'de> for Open {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        config_value::parsed(from, |text| match text.contains("{{") || text.contains("{%") {
            true => Template::from_config(text).map(Self::Rendered),
            false if text.trim().is_empty() => text.parse().map(|window| Self::Fixed(vec![window])),
            false if text.contains(|c: char| c.is_ascii_digit()) => window::parse_list(text).map(Self::Fixed),
            false => window::parse_list(text).map(|windows| Self::WholeDays(text.trim().to_owned(), windows)),
        })
    }
}

impl WindowRule {
    pub(super) fn templates(&self) -> impl Iterator<Item = &Template> {
        self.open.iter().filter_map(|open| match open {
            Open::Rendered(template) => Some(template),
            _ => None,
        })
    }

    /// When an instance may be written: while its `window` column and every rule that fits it are open.
    /// A template that renders blank sets no window.
    pub fn opening(rules: &[Self], row: &Row, live: &Object) -> Result<Opening, Diagnostic> {
        let mut entries = Vec::new();
        if let Some(text) = row.get(Column::Window) {
            entries.push(window::parse_list(text).map_err(|error| error.about("column window"))?);
        }
        for (rule, number) in rules.iter().zip(1..).filter(|(rule, _)| rule.selectors.matches(row)) {
            let mut windows = Vec::new();
            for open in &rule.open {
                let listed = match open {
                    Open::Fixed(fixed) | Open::WholeDays(_, fixed) => Ok(fixed.clone()),
                    Open::Rendered(template) => render(template, row, live),
                };
                windows
                    .extend(listed.map_err(|error| error.about(format_args!("window {number} in the config file")))?);
            }
            entries.extend(Some(windows).filter(|windows| !windows.is_empty()));
        }
        Ok(Opening::all_of(entries))
    }
}

fn render(template: &Template, row: &Row, live: &Object) -> Result<Vec<Window>, Diagnostic> {
    let text = template.render(&Context::new(row, live)).map_err(|error| {
        Diagnostic::new(format!("its template {}", error.message))
            .hint("narrow the window's selectors to the instances that have this field, or use `| default(...)`")
    })?;
    if text.trim().is_empty() { Ok(Vec::new()) } else { window::parse_list(&text) }
}
