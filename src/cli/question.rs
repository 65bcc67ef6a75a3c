//! Asks the operator. Anything but a clear yes applies nothing.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    time::Duration,
};

use console::Term;
use dialoguer::Input;
use rustix::termios::{self, OptionalActions, Termios};

use super::app::App;
use crate::{
    config::StageRule,
    model::{Outcome, text},
    report::{
        Tone,
        groups::{self, Grouping},
    },
};

/// Puts the terminal back. dialoguer leaves it raw when a timeout or a signal ends the question.
struct TerminalModes(Termios);

impl Drop for TerminalModes {
    fn drop(&mut self) {
        let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, &self.0);
    }
}

/// A typed line; `None` if none came in time, or the terminal is gone.
pub async fn line(app: &App, patience: Duration, prompt: &str) -> Option<String> {
    let prompt = text::printable(prompt).into_owned();
    let _modes = termios::tcgetattr(io::stdin()).map(TerminalModes);
    // A whole line, so that a stray key press is not an answer.
    let input = tokio::task::spawn_blocking(|| {
        Input::<String>::new().with_prompt(prompt).allow_empty(true).interact_on(&Term::stderr())
    });
    let answer = tokio::time::timeout(patience, input).await;
    if answer.is_err() {
        app.ui.show(|page| {
            page.blank();
            page.line(&[(Tone::Caution, &format!("No answer in {}.", text::duration(patience)))]);
        });
    }
    match answer.ok()?.ok()? {
        Ok(typed) => Some(typed.trim().to_owned()),
        Err(dialoguer::Error::IO(error)) => {
            // For Ctrl-C, dialoguer raises SIGINT, which takes a moment to arrive.
            if error.kind() == io::ErrorKind::Interrupted {
                let _ = tokio::time::timeout(Duration::from_secs(1), app.interrupt.cancelled()).await;
            }
            None
        }
    }
}

/// The choice that was typed in full or by its first letter. Enter alone is `no`, and silence `quit`.
async fn pick(app: &App, patience: Duration, question: &str, offer: &str, choices: &[&'static str]) -> &'static str {
    let mut prompt = format!("{question} {offer}");
    if !app.ui.has_room_for(prompt.len() + ": all".len()) {
        app.ui.show(|page| page.prose(0, &[(Tone::Plain, question)]));
        prompt = offer.to_owned();
    }
    loop {
        let Some(answer) = line(app, patience, &prompt).await.map(|answer| answer.to_lowercase()) else {
            return "quit";
        };
        let mut known = choices.iter().chain(&["no", "quit"]);
        match known.find(|choice| answer == **choice || answer == choice[..1]) {
            Some(choice) => return choice,
            None if answer.is_empty() => return "no",
            None => app.ui.show(|page| page.line(&[(Tone::Caution, "Type one of the letters in brackets.")])),
        }
    }
}

pub async fn confirm(app: &App, patience: Duration, question: &str) -> bool {
    pick(app, patience, question, "[y]es, [n]o", &["yes"]).await == "yes"
}

/// The places of the changes that the operator approves.
pub async fn choose(app: &App, patience: Duration, changes: &[&Outcome]) -> BTreeSet<usize> {
    let placed = || changes.iter().copied().enumerate();
    let stages = &app.config.stages;
    let by_stage = parts(placed(), |outcome| {
        let place = StageRule::place_of(stages, &outcome.row);
        (place, format!("stage {}", StageRule::name_of(stages, place)))
    });
    let by_plane = parts(placed(), |outcome| (0, format!("control plane {}", outcome.row.id.control_plane)));

    let (mut choices, mut offer) =
        (vec!["all", "yes", "group", "instance"], "[a]ll, by [g]roup, by [i]nstance".to_owned());
    for (parts, choice, label) in [(&by_stage, "stage", "[s]tage"), (&by_plane, "control plane", "[c]ontrol plane")] {
        if parts.len() > 1 {
            choices.push(choice);
            offer += &format!(", by {label}");
        }
    }
    offer += ", [q]uit";
    let question = format!("Apply to {}?", text::count(changes.len(), "instance"));
    let by_change = |expand| {
        let groups = groups::group(placed(), Grouping { expand, shows_changes: true });
        groups.into_iter().map(|group| Portion { title: None, members: group.members }).collect()
    };
    let parts = match pick(app, patience, &question, &offer, &choices).await {
        "all" | "yes" => return (0..changes.len()).collect(),
        "group" => by_change(false),
        "instance" => by_change(true),
        "stage" => by_stage,
        "control plane" => by_plane,
        _ => Vec::new(),
    };
    choose_parts(app, patience, &parts).await
}

/// Changes that get one answer, each with its place.
struct Portion<'a> {
    title: Option<String>,
    members: Vec<(usize, &'a Outcome)>,
}

/// `key` gives a change's rank, and the title of its part.
fn parts<'a>(
    changes: impl Iterator<Item = (usize, &'a Outcome)>,
    key: impl Fn(&Outcome) -> (usize, String),
) -> Vec<Portion<'a>> {
    let mut parts: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for change in changes {
        parts.entry(key(change.1)).or_default().push(change);
    }
    parts.into_iter().map(|((_, title), members)| Portion { title: Some(title), members }).collect()
}

async fn choose_parts(app: &App, patience: Duration, parts: &[Portion<'_>]) -> BTreeSet<usize> {
    let mut approved = BTreeSet::new();
    for (Portion { title, members }, number) in parts.iter().zip(1..) {
        app.ui.show(|page| {
            page.blank();
            if let Some(title) = title {
                page.line(&[
                    (Tone::Strong, title),
                    (Tone::Plain, &format!(": {}", text::count(members.len(), "instance"))),
                ]);
            }
            for group in groups::group(members.iter().copied(), Grouping { expand: false, shows_changes: true }) {
                group.draw(page, true);
            }
        });
        let question = format!("({number}/{}) Apply this?", parts.len());
        match pick(app, patience, &question, "[y]es, [n]o, [s]kip the rest, [q]uit", &["yes", "skip"]).await {
            "yes" => approved.extend(members.iter().map(|(place, _)| *place)),
            "no" => {}
            "skip" => break,
            _ => return BTreeSet::new(),
        }
    }
    approved
}
