//! Asks the operator. Anything but a clear yes applies nothing.

use std::{collections::BTreeSet, io, time::Duration};

use console::Term;
use dialoguer::Input;
use rustix::termios::{self, OptionalActions, Termios};

use super::app::App;
use crate::{
    model::text,
    plan::InstancePlan,
    report::{Tone, groups},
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
async fn pick(app: &App, patience: Duration, prompt: &str, choices: &[&'static str]) -> &'static str {
    loop {
        let Some(answer) = line(app, patience, prompt).await.map(|answer| answer.to_lowercase()) else { return "quit" };
        let mut known = choices.iter().chain(&["no", "quit"]);
        match known.find(|choice| answer == **choice || answer == choice[..1]) {
            Some(choice) => return choice,
            None if answer.is_empty() => return "no",
            None => app.ui.show(|page| page.line(&[(Tone::Caution, "Type one of the letters in brackets.")])),
        }
    }
}

pub async fn confirm(app: &App, patience: Duration, question: &str) -> bool {
    pick(app, patience, &format!("{question} [y]es, [n]o"), &["yes"]).await == "yes"
}

/// The places of the plans that the operator approves.
pub async fn choose(app: &App, patience: Duration, plans: &[InstancePlan]) -> BTreeSet<usize> {
    let writable =
        || plans.iter().enumerate().filter(|(_, it)| it.is_writable()).map(|(place, it)| (place, &it.outcome));
    let prompt =
        format!("Apply to {}? [a]ll, by [g]roup, by [i]nstance, [q]uit", text::count(writable().count(), "instance"));
    let expand = match pick(app, patience, &prompt, &["all", "yes", "group", "instance"]).await {
        "all" | "yes" => return writable().map(|(place, _)| place).collect(),
        "group" => false,
        "instance" => true,
        _ => return BTreeSet::new(),
    };
    let groups = groups::group(writable(), groups::Grouping { expand, shows_changes: true });
    let mut approved = BTreeSet::new();
    for (group, number) in groups.iter().zip(1..) {
        app.ui.show(|page| {
            page.blank();
            group.draw(page, true);
        });
        let prompt = format!("({number}/{}) Apply this? [y]es, [n]o, [s]kip the rest, [q]uit", groups.len());
        match pick(app, patience, &prompt, &["yes", "skip"]).await {
            "yes" => approved.extend(group.members.iter().map(|(place, _)| *place)),
            "no" => {}
            "skip" => break,
            _ => return BTreeSet::new(),
        }
    }
    approved
}
