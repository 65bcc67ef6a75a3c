//! Runs the `console` blocks of a page of the manual, and compares what they show with the real output.
//!
//! A line `...` stands for output that the page leaves out, and `RUN` in a command for the latest run.
//! With `UPDATE_GENERATED=1`, output that no longer fits is rewritten.

use std::{ops::Range, path::Path};

use regex::Regex;
use sandbox::World;

use crate::common::*;

/// Times, ids and counts that differ from run to run.
const VOLATILE: [&str; 6] = [
    r"\d{8}-\d{6}-\w+",
    r"((Mon|Tue|Wed|Thu|Fri|Sat|Sun) )?\d{4}-\d\d-\d\d([ T][\d:.]+Z?)?",
    r"pod [a-z0-9-]+",
    r"\d+ restarts?",
    r"\b(\d+(\.\d+)?(ns|µs|ms|s|m|h|d) ?)+\b",
    r"Kubernetes v[\d.]+",
];

pub struct Walk<'a> {
    world: &'a World,
    page: &'static str,
    user: &'static str,
    text: String,
    /// How far into the text the commands have been run.
    place: usize,
}

impl<'a> Walk<'a> {
    pub fn through(page: &'static str, user: &'static str, world: &'a World) -> Self {
        Self { world, page, user, text: repository_file(page), place: 0 }
    }

    /// Runs the commands that come before this text. Returns their exit codes.
    #[track_caller]
    pub fn until(&mut self, text: &str) -> Vec<i32> {
        assert!(self.text[self.place..].contains(text), "{} lacks {text:?}", self.page);
        let mut codes = Vec::new();
        while let Some(step) = self.next().filter(|(_, output)| self.text[output.end..].contains(text)) {
            codes.push(self.run(step));
        }
        codes
    }

    #[track_caller]
    pub fn finish(mut self) -> Vec<i32> {
        std::iter::from_fn(|| self.next().map(|step| self.run(step))).collect()
    }

    /// The next command, and where the page has its output.
    fn next(&self) -> Option<(String, Range<usize>)> {
        let start = self.place + self.text[self.place..].find("\n$ ")? + 3;
        let line_end = start + self.text[start..].find('\n')?;
        let length = ["\n$ ", "\n```"].iter().filter_map(|end| self.text[line_end..].find(end)).min()?;
        Some((self.text[start..line_end].to_owned(), line_end..line_end + length))
    }

    fn run(&mut self, (command, output): (String, Range<usize>)) -> i32 {
        let documented = self.text[output.clone()].to_owned();
        let (code, real) = self.in_terminal(&command, &documented);
        self.place = output.end;
        if !fits(&documented, &real) {
            let is_updating = std::env::var_os("UPDATE_GENERATED").is_some();
            assert!(is_updating, "{}: `{command}` now prints this; run with UPDATE_GENERATED=1\n{real}", self.page);
            self.text.replace_range(output.clone(), &real);
            self.place = output.start + real.len();
            std::fs::write(Path::new(env!("CARGO_MANIFEST_DIR")).join(self.page), &self.text).unwrap();
        }
        code
    }

    /// Gives each question the answer that the page shows.
    fn in_terminal(&self, command: &str, documented: &str) -> (i32, String) {
        let command = match command.contains("RUN") {
            true => command.replace("RUN", &runs(self.world)[0]),
            false => command.to_owned(),
        };
        let script = format!("reconcile() {{ {BINARY} \"$@\"; }}; {command}");
        let shell = self.world.program("sh", &["-c", &script]).env("SUDO_USER", self.user);
        let mut terminal = shell.env("TERM", "dumb").terminal();
        let question = Regex::new(r"(?m)(\[q\]uit|\[n\]o|type its name).*: (\S+)$").unwrap();
        for (_, [prompt, answer]) in question.captures_iter(documented).map(|found| found.extract()) {
            terminal.expect(prompt).send_line(answer);
        }
        let output = terminal.wait_raw();
        (output.code, self.presentable(&screen(&output.stdout)))
    }

    /// With example names in place of this machine's addresses and folders.
    fn presentable(&self, output: &str) -> String {
        let state_dir = self.world.state_dir().display().to_string();
        let replacements = [
            (r"(store\s+)postgres://\S+".to_owned(), "${1}postgres://reconcile_store@db.example.com:5432/ops"),
            (r"postgres://portal@\S+\d".to_owned(), "postgres://reconcile@db.example.com:5432/portal"),
            (r"([\w-]+)(\s+\(?)https://127\.0\.0\.1:\d+".to_owned(), "$1${2}https://$1.example.com:6443"),
            (regex::escape(&state_dir), "~/.local/state/reconcile"),
            (regex::escape(&self.world.home().display().to_string()), "~/.config/reconcile"),
            (format!(r"\b(alice|bob|cron)@{}", regex::escape(&whoami::hostname().unwrap())), "$1@vm"),
        ];
        let replace = |text: String, (pattern, name): &(String, &str)| {
            Regex::new(pattern).unwrap().replace_all(&text, *name).into_owned()
        };
        replacements.iter().fold(output.to_owned(), replace)
    }
}

/// What stays on the terminal, with a line break before each line.
fn screen(raw: &str) -> String {
    let escape = Regex::new(r"\x1b\[[0-9;?]*[A-Za-z]").unwrap();
    let mut lines = Vec::new();
    for line in raw.lines() {
        let [up, down] = ["\x1b[1A", "\x1b[1B"].map(|movement| line.matches(movement).count());
        for _ in down..up {
            lines.pop();
        }
        let uncleared = line.rsplit("\x1b[2K").next().unwrap_or_default();
        lines.push(escape.replace_all(uncleared, "").replace('\r', "").trim_end().to_owned());
    }
    format!("\n{}", lines.join("\n").trim_matches('\n')).trim_end().to_owned()
}

/// Wrapping does not count, since it depends on the length of addresses.
fn fits(documented: &str, real: &str) -> bool {
    let volatile = Regex::new(&VOLATILE.join("|")).unwrap();
    let essence = |text: &str| {
        let words: Vec<_> = text.split_whitespace().collect();
        volatile.replace_all(&words.join(" "), "#").replace(' ', "")
    };
    let parts: Vec<_> = documented.split("\n...").map(|part| regex::escape(&essence(part))).collect();
    Regex::new(&format!("^{}$", parts.join(".*"))).unwrap().is_match(&essence(real))
}
