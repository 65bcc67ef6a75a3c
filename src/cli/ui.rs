//! The one door to the terminal. Results go to stdout; progress, questions and errors to stderr.

use std::{
    cell::{Cell, RefCell},
    io::{self, IsTerminal, Write},
    sync::Arc,
    time::Duration,
};

use console::Term;
use indicatif::{ProgressBar, ProgressStyle, WeakProgressBar};
use serde::Serialize;

use super::args::{Format, OutputArgs};
use crate::{
    config::ColorChoice,
    model::{Diagnostic, Exit, text::printable},
    report::{Capabilities, Page, Tone, json},
    scan::Tick,
};

pub struct Ui {
    pub is_json: bool,
    pub is_quiet: bool,
    is_verbose: bool,
    out: Capabilities,
    err: Capabilities,
    bar: RefCell<WeakProgressBar>,
    output_failure: Cell<Option<io::ErrorKind>>,
}

/// Prints the `log` lines of this crate. Those of libraries can hold whole objects.
struct Logger;

impl log::Log for Logger {
    fn enabled(&self, metadata: &log::Metadata) -> bool {
        metadata.target().starts_with("reconcile::")
    }

    fn log(&self, record: &log::Record) {
        if self.enabled(record.metadata()) {
            let _ = writeln!(io::stderr(), "debug: {}", printable(&record.args().to_string()));
        }
    }

    fn flush(&self) {}
}

fn capabilities(term: &Term, color: ColorChoice) -> Capabilities {
    let is_unwanted = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    let has_colour = match color {
        ColorChoice::Auto => term.features().colors_supported() && !is_unwanted,
        choice => choice == ColorChoice::Always,
    };
    Capabilities { has_colour, width: term.is_term().then(|| term.size().1.into()), is_markdown: false }
}

impl Ui {
    pub fn new(args: &OutputArgs, configured: Option<ColorChoice>) -> Self {
        let color = args.color.or(configured).unwrap_or_default();
        let [out, err] = [Term::stdout(), Term::stderr()].map(|term| capabilities(&term, color));
        let out = if args.output == Format::Markdown { Capabilities::MARKDOWN } else { out };
        console::set_colors_enabled_stderr(err.has_colour);
        if args.verbose && log::set_logger(&Logger).is_ok() {
            log::set_max_level(log::LevelFilter::Debug);
        }
        let (is_json, is_quiet, is_verbose) = (args.output == Format::Json, args.quiet, args.verbose);
        Self { is_json, is_quiet, is_verbose, out, err, bar: RefCell::default(), output_failure: Cell::new(None) }
    }

    /// Whether there is a person to ask.
    pub fn is_interactive(&self) -> bool {
        io::stdin().is_terminal() && self.err.width.is_some()
    }

    /// Whether a line of a question fits the terminal.
    pub fn has_room_for(&self, columns: usize) -> bool {
        self.err.has_room_for(columns)
    }

    /// Whether stdout is a document, in which lines of progress have no place.
    pub fn is_document(&self) -> bool {
        self.is_json || self.out.is_markdown
    }

    /// Whether text results reach the person at the terminal.
    pub fn shows_results(&self) -> bool {
        !self.is_json && self.out.width.is_some()
    }

    /// Part of the text result. In JSON mode the document takes its place.
    pub fn result(&self, draw: impl FnOnce(&mut Page)) {
        if !self.is_json {
            self.write_out(&render(self.out, draw));
        }
    }

    /// A result that a person must see before a question, wherever stdout goes.
    pub fn review(&self, will_ask: bool, draw: impl Fn(&mut Page)) {
        self.result(&draw);
        if will_ask && self.is_interactive() && !self.shows_results() {
            self.show(draw);
        }
    }

    pub fn json(&self, document: &impl Serialize) {
        self.write_out(&json::to_text(document));
    }

    /// Text on stderr.
    pub fn show(&self, draw: impl FnOnce(&mut Page)) {
        let text = render(self.err, draw);
        self.above_bar(|| drop(io::stderr().write_all(text.as_bytes())));
    }

    /// A line of progress.
    pub fn aside(&self, message: &str) {
        if !self.is_quiet {
            self.show(|page| page.prose(0, &[(Tone::Faint, message)]));
        }
    }

    pub fn warning(&self, diagnostic: &Diagnostic) {
        self.show(|page| page.diagnostic(&[(Tone::Caution, "warning: ")], diagnostic));
    }

    pub fn error(&self, diagnostic: &Diagnostic) {
        self.show(|page| page.diagnostic(&[(Tone::Bad, "error: ")], diagnostic));
    }

    /// A bar that shows on a terminal only, and goes when it is dropped.
    pub fn progress(&self, title: &'static str, total: usize) -> ProgressBar {
        if self.is_quiet || self.is_verbose || self.err.width.is_none() {
            return ProgressBar::hidden();
        }
        let style = ProgressStyle::with_template(
            "{spinner} {prefix} {bar:12.cyan/dim} {human_pos}/{human_len} {elapsed} {wide_msg}",
        );
        let bar = ProgressBar::new(total as u64).with_style(style.expect("the template is valid")).with_prefix(title);
        bar.enable_steady_tick(Duration::from_millis(120));
        self.bar.replace(bar.downgrade());
        bar
    }

    /// The same, for work on other threads.
    pub fn ticker(&self, title: &'static str, total: usize) -> Tick {
        let bar = self.progress(title, total);
        Arc::new(move || bar.inc(1))
    }

    /// A reader that has gone away, as `head` does, must not stop a rollout halfway.
    pub fn write_out(&self, text: &str) {
        let written = self.above_bar(|| io::stdout().write_all(text.as_bytes()));
        if let Some(error) = written.err().filter(|error| error.kind() != io::ErrorKind::BrokenPipe) {
            self.output_failure.set(Some(error.kind()));
        }
    }

    /// A result that was lost, as on a full disk, is no success.
    pub fn exit_after_output(&self, exit: Exit) -> Exit {
        let Some(cause) = self.output_failure.get() else { return exit };
        self.error(&Diagnostic::new(format!("cannot write the output: {cause}")).hint("check where stdout goes"));
        exit.max(Exit::Trouble)
    }

    fn above_bar<T>(&self, print: impl FnOnce() -> T) -> T {
        match self.bar.borrow().upgrade() {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }
}

fn render(capabilities: Capabilities, draw: impl FnOnce(&mut Page)) -> String {
    let mut page = Page::new(capabilities);
    draw(&mut page);
    page.into_text()
}
