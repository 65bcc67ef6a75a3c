//! Reads journals back, also those of runs that were killed.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use jiff::Timestamp;

use super::{
    Approved, Ending, Header, RunKind, StateDir, Versioned,
    record::{Record, VERSION, tally},
};
use crate::model::{Diagnostic, text};

/// More than a footer takes.
const TAIL_BYTES: u64 = 1024;

/// A run as a list shows it.
pub struct Listed {
    pub header: Header,
    /// `None` while it is running, and if it was killed.
    pub finished: Option<Timestamp>,
    pub results: BTreeMap<String, usize>,
}

pub struct Run {
    pub listed: Listed,
    pub entries: Vec<(Approved, Option<Ending>)>,
}

impl Run {
    /// The changes that were written, or may have been.
    pub fn possibly_written(&self) -> impl Iterator<Item = &Approved> {
        let entries = self.entries.iter().filter(|(_, ending)| ending.as_ref().is_none_or(|ending| ending.written));
        entries.map(|(approved, _)| approved).filter(|approved| !approved.change.is_empty())
    }
}

impl StateDir {
    /// Every run, newest first. Those that cannot be read come with their id and the reason.
    pub fn list(&self) -> Result<(Vec<Listed>, BTreeMap<String, Diagnostic>), Diagnostic> {
        let (mut runs, mut damaged) = (Vec::new(), BTreeMap::new());
        for (id, path) in self.journals()? {
            match read_ends(&path).and_then(|ends| ends.map_or_else(|| Ok(read_whole(&path)?.listed), Ok)) {
                Ok(listed) => runs.push(listed),
                Err(diagnostic) => _ = damaged.insert(id, about(&path, diagnostic)),
            }
        }
        runs.sort_by_key(|run| std::cmp::Reverse(run.header.started));
        Ok((runs, damaged))
    }

    pub fn run(&self, id: &str) -> Result<Run, Diagnostic> {
        let journals = self.journals()?;
        let Some(path) = journals.get(id) else {
            let diagnostic = Diagnostic::new(format!("there is no run {id} in {}", self.0.display()));
            return Err(diagnostic.hint("reconcile history lists the runs; those of cron are in its own --state-dir"));
        };
        read_whole(path).map_err(|diagnostic| about(path, diagnostic))
    }

    /// The newest run that may have changed a field.
    pub fn last_that_wrote(&self) -> Result<Run, Diagnostic> {
        let (runs, damaged) = self.list()?;
        let mut runs =
            runs.iter().filter(|run| run.header.command != RunKind::ForceDelete).map(|run| self.run(&run.header.id));
        let last =
            runs.find(|run| run.as_ref().map_or(true, |run| run.possibly_written().next().is_some())).transpose()?;
        // Ids start with the time. Passing over a newer run would undo the wrong one.
        let second = |id: &str| id.rsplit_once('-').map(|(time, _)| time.to_owned());
        let is_newer = |id: &str| last.as_ref().is_none_or(|run| second(id) >= second(&run.listed.header.id));
        if let Some((_, diagnostic)) = damaged.into_iter().rfind(|(id, _)| is_newer(id)) {
            return Err(diagnostic);
        }
        last.ok_or_else(|| {
            Diagnostic::new(format!("no run in {} has changed a field", self.0.display()))
                .hint("the runs of cron or of another user are in their own --state-dir")
        })
    }

    fn journals(&self) -> Result<BTreeMap<String, PathBuf>, Diagnostic> {
        let paths = fs::read_dir(self.runs()).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let paths: Vec<_> = match paths {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            other => other.map_err(|error| about(&self.runs(), unreadable(error)))?,
        };
        let id = |path: &Path| Some(path.file_name()?.to_str()?.strip_suffix(".jsonl")?.to_owned());
        Ok(paths.into_iter().filter_map(|path| Some((id(&path)?, path))).collect())
    }
}

fn about(path: &Path, diagnostic: Diagnostic) -> Diagnostic {
    diagnostic.about(format_args!("journal {}", path.display()))
}

fn unreadable(error: io::Error) -> Diagnostic {
    Diagnostic::new(format!("cannot read it: {error}")).hint("only the user who made a run can read its journal")
}

fn damaged(what: String) -> Diagnostic {
    Diagnostic::new(what).hint("restore it from a backup, or move it out of the folder")
}

fn open(path: &Path) -> Result<(Header, BufReader<File>), Diagnostic> {
    let mut reader = BufReader::new(File::open(path).map_err(unreadable)?);
    let mut line = Vec::new();
    reader.read_until(b'\n', &mut line).map_err(unreadable)?;
    if let Ok(Versioned { version }) = serde_json::from_slice(&line)
        && version > VERSION
    {
        return Err(Diagnostic::new(format!(
            "it has the newer format {version}, and this reconcile reads up to {VERSION}"
        ))
        .hint("upgrade reconcile"));
    }
    let header = serde_json::from_slice(&line).map_err(|_| damaged("it is cut short or damaged in line 1".into()))?;
    Ok((header, reader))
}

/// The summary from the first and the last line alone, if the run has finished.
fn read_ends(path: &Path) -> Result<Option<Listed>, Diagnostic> {
    let (header, mut reader) = open(path)?;
    let mut tail = Vec::new();
    let length = reader.get_ref().metadata().map_err(unreadable)?.len();
    reader
        .seek(SeekFrom::Start(length.saturating_sub(TAIL_BYTES)))
        .and_then(|_| reader.read_to_end(&mut tail))
        .map_err(unreadable)?;
    let last = tail.trim_ascii_end().rsplit(|byte| *byte == b'\n').next().unwrap_or_default();
    Ok(match serde_json::from_slice(last) {
        Ok(Record::Finished(footer)) => Some(Listed { header, finished: Some(footer.time), results: footer.results }),
        _ => None,
    })
}

fn read_whole(path: &Path) -> Result<Run, Diagnostic> {
    let (header, reader) = open(path)?;
    let (mut entries, mut finished) = (Vec::<(Approved, Option<Ending>)>::new(), None);
    let mut lines = reader.split(b'\n').zip(2..).peekable();
    while let Some((line, number)) = lines.next() {
        let line = line.map_err(unreadable)?;
        // The parser's message could quote a secret value.
        let broken = || damaged(format!("it is damaged in line {number}"));
        match serde_json::from_slice(&line) {
            Ok(Record::Approved(approved)) => entries.push((approved, None)),
            Ok(Record::Served { index, change }) => entries.get_mut(index).ok_or_else(broken)?.0.change = change,
            Ok(Record::Ended { index, ending }) => entries.get_mut(index).ok_or_else(broken)?.1 = Some(ending),
            Ok(Record::Finished(footer)) => finished = Some(footer.time),
            // A kill or a full disk can tear the last line. Its instance then counts as written.
            Err(_) if lines.peek().is_none() => {}
            Err(_) => return Err(broken()),
        }
    }
    if entries.len() != header.instances {
        let approved = text::count(header.instances, "approved instance");
        return Err(damaged(format!("it is cut short: it holds {} of {approved}", entries.len())));
    }
    let results = tally(entries.iter().map(|(_, ending)| ending.as_ref().map(|ending| ending.result.as_str())));
    Ok(Run { listed: Listed { header, finished, results }, entries })
}
