//! Shows a rollout as it goes: a bar on a terminal, and a line for each instance in a log.

use std::{cell::RefCell, time::Duration};

use indicatif::ProgressBar;

use super::{app::App, question};
use crate::{
    executor::{Listener, RunEvent, WhichRun},
    model::{Diagnostic, Outcome, ServiceName, State, text},
    report::{self, Page, Tone},
};

/// On a terminal, more lines than this would scroll the diff away.
const SCREENFUL: u64 = 30;

pub struct Reporter<'a> {
    app: &'a App,
    bar: RefCell<ProgressBar>,
    /// How long a question waits. `None` if there is nobody to ask.
    patience: Option<Duration>,
}

impl<'a> Reporter<'a> {
    pub fn new(app: &'a App, patience: Option<Duration>) -> Self {
        Self { app, bar: ProgressBar::hidden().into(), patience }
    }

    fn done(&self, outcome: &Outcome) {
        let (ui, bar) = (&self.app.ui, self.bar.borrow());
        bar.inc(1);
        let is_brief = ui.shows_results() && (bar.length().unwrap_or(0) > SCREENFUL || outcome.reason.is_some());
        let line = |page: &mut Page| report::run::finished(page, outcome);
        match ui.is_document() {
            _ if is_brief && outcome.state != State::Failed => {}
            true if ui.is_quiet => {}
            true => ui.show(line),
            false => ui.result(line),
        }
    }
}

impl Listener for Reporter<'_> {
    fn emit(&self, event: RunEvent) {
        let ui = &self.app.ui;
        let say = |message: String| self.bar.borrow().set_message(text::printable(&message).into_owned());
        match event {
            RunEvent::Began { instances: 0 } | RunEvent::Wave { size: ..=1, .. } => {}
            RunEvent::Began { instances } => drop(self.bar.replace(ui.progress("applying", instances))),
            RunEvent::Wave { service, size } => ui.aside(&format!("{service}: wave of {}", text::number(size))),
            RunEvent::Awaiting { id, by } => ui.aside(&match by {
                WhichRun::This => format!("waiting for the canary {id}"),
                WhichRun::Earlier => format!("waiting for {id}, which an earlier run changed"),
                WhichRun::Other => format!("waiting for the canary {id}, which another run is watching"),
            }),
            RunEvent::Canary { id, doing } => say(format!("· {}: {doing}", id.name)),
            RunEvent::InFlight(0) => say(String::new()),
            RunEvent::InFlight(1) => {}
            RunEvent::InFlight(count) => say(format!("· waiting for {count}")),
            RunEvent::Relapsed(id) => {
                self.bar.borrow().dec(1);
                ui.aside(&format!("{id} had passed and is no longer healthy; its service waits"));
            }
            RunEvent::Done(outcome) => self.done(outcome),
        }
    }

    async fn allows_unverified(&self, service: &ServiceName, reason: &Diagnostic, waiting: usize) -> bool {
        let Some(patience) = self.patience else { return false };
        self.bar.replace(ProgressBar::hidden()).finish_and_clear();
        self.app.ui.show(|page| {
            page.blank();
            page.prose(0, &[(Tone::Caution, &format!("{service}: ")), (Tone::Plain, &reason.message)]);
        });
        let prompt = format!("Check the canary yourself. Go on with {}?", text::count(waiting, "more instance"));
        let is_allowed = question::confirm(self.app, patience, &prompt).await;
        if is_allowed {
            self.emit(RunEvent::Began { instances: waiting });
        }
        is_allowed
    }
}
