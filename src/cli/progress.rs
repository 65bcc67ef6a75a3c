//! Shows a rollout as it goes: a bar on a terminal, and a line for each instance in a log.

use std::collections::BTreeSet;

use indicatif::ProgressBar;

use super::ui::Ui;
use crate::{
    executor::Event,
    model::{InstanceId, State, text},
    report::{self, Page},
};

/// On a terminal, more lines than this would scroll the diff away.
const SCREENFUL: usize = 30;

pub struct Progress<'a> {
    ui: &'a Ui,
    bar: ProgressBar,
    /// The instances that are written or waited for.
    visible: &'a BTreeSet<InstanceId>,
}

impl<'a> Progress<'a> {
    pub fn new(ui: &'a Ui, visible: &'a BTreeSet<InstanceId>) -> Self {
        Self { ui, bar: ui.progress("applying", visible.len()), visible }
    }

    pub fn handle(&self, event: Event) {
        let ui = self.ui;
        match event {
            Event::Wave { service, size } if size > 1 => {
                ui.aside(&format!("{service}: wave of {}", text::number(size)))
            }
            Event::Wave { .. } => {}
            Event::Trying { id, is_resumed: false } => ui.aside(&format!("waiting for the canary {id}")),
            Event::Trying { id, is_resumed: true } => {
                ui.aside(&format!("waiting for {id}, which an earlier run changed"))
            }
            Event::Canary { id, doing } => {
                self.bar.set_message(format!("· {}", text::printable(&format!("{}: {doing}", id.name))))
            }
            Event::Unsettled(0) => self.bar.set_message(""),
            Event::Unsettled(count) => self.bar.set_message(format!("· waiting for {count}")),
            Event::Relapsed(id) => {
                self.bar.dec(1);
                ui.aside(&format!("{id} had passed and is no longer ready; its service waits"));
            }
            Event::Done(outcome) if self.visible.contains(&outcome.row.id) => {
                self.bar.inc(1);
                let is_brief = ui.shows_results() && (self.visible.len() > SCREENFUL || outcome.reason.is_some());
                let line = |page: &mut Page| report::run::finished(page, outcome);
                match ui.is_json {
                    _ if is_brief && outcome.state != State::Failed => {}
                    true if ui.is_quiet => {}
                    true => ui.show(line),
                    false => ui.result(line),
                }
            }
            Event::Done(_) => {}
        }
    }
}
