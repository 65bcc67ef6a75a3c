//! Journals of format 1: one file of JSON lines for each run, in the state folder. They are read
//! where they are.

use std::{
    collections::BinaryHeap,
    ffi::OsString,
    fs, io,
    path::{Path, PathBuf},
    time::Duration,
};

use jiff::Timestamp;
use serde::Deserialize;

use super::{Ending, Entry, Footer, Run, RunHeader, RunKind, StateDir};
use crate::model::{Change, Diagnostic, RunId, plumbing::Versioned, text};

/// The first line.
#[derive(Deserialize)]
struct FirstLine {
    #[serde(flatten)]
    header: RunHeader,
    /// How many `approved` lines follow.
    instances: usize,
}

/// Each later line. `index` counts the `approved` lines from zero.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    Approved(Entry),
    Served { index: usize, change: Change },
    Ended { index: usize, ending: Ending },
    Finished(Footer),
}

/// Their names give the time only to the second.
const SECOND: Duration = Duration::from_secs(1);

/// The folder of format 1 journals. A user without a home has none.
pub struct JournalFiles(Option<PathBuf>);

impl JournalFiles {
    pub fn of(state: Option<&StateDir>) -> Self {
        Self(state.map(|state| state.0.join("runs")))
    }

    pub fn exist(&self) -> bool {
        self.0.as_ref().is_some_and(|folder| folder.is_dir())
    }

    /// The runs that may have started after this time, newest first, as far as their names tell.
    pub fn after(&self, time: Timestamp) -> Result<impl Iterator<Item = RunId> + use<>, Diagnostic> {
        let mut names = BinaryHeap::new();
        // A new file changes its folder, so thousands of old ones need not be listed.
        let is_older = |folder: &Path| {
            let changed = folder.metadata().and_then(|folder| folder.modified()).ok();
            changed.and_then(|at| Timestamp::try_from(at).ok()).is_some_and(|changed| changed + SECOND * 2 < time)
        };
        if let Some(folder) = self.0.as_ref().filter(|folder| self.exist() && !is_older(folder)) {
            let listed: io::Result<_> =
                fs::read_dir(folder).and_then(|files| files.map(|file| Ok(file?.file_name())).collect());
            names = listed.map_err(|error| unreadable(folder, &error))?;
        }
        let run = |name: OsString| {
            let id = RunId::from(name.to_str()?.strip_suffix(".jsonl")?);
            Some((id.started()?, id))
        };
        let runs = std::iter::from_fn(move || names.pop()).filter_map(run);
        Ok(runs.take_while(move |(second, _)| *second + SECOND > time).map(|(_, id)| id))
    }

    /// `None` if there is no such file.
    pub fn read(&self, id: &RunId) -> Result<Option<Run>, Diagnostic> {
        self.path(id).filter(|path| path.symlink_metadata().is_ok()).map(|path| read(id, &path)).transpose()
    }

    pub fn remove(&self, id: &RunId) -> Result<(), Diagnostic> {
        let Some(path) = self.path(id) else { return Ok(()) };
        fs::remove_file(&path).map_err(|error| Diagnostic::new(format!("cannot remove {}: {error}", path.display())))
    }

    fn path(&self, id: &RunId) -> Option<PathBuf> {
        Some(self.0.as_ref().filter(|_| !id.contains('/'))?.join(format!("{id}.jsonl")))
    }
}

/// Every intact line counts.
fn read(id: &RunId, path: &Path) -> Result<Run, Diagnostic> {
    let about = |what: String| Diagnostic::new(format!("journal {}: {what}", path.display()));
    let bytes = fs::read(path).map_err(|error| unreadable(path, &error))?;
    // A crash can leave zeros in the place of lines, and of their ends.
    let lines = bytes.split(|byte| matches!(byte, b'\n' | 0)).filter(|line| !line.trim_ascii().is_empty());
    let mut lines = lines.peekable();
    if let Some(Ok(Versioned { version: version @ 2.. })) = lines.peek().map(|line| serde_json::from_slice(line)) {
        return Err(about(format!("it has the newer format {version}")).hint("upgrade reconcile"));
    }
    let first: Option<FirstLine> = lines.peek().and_then(|line| serde_json::from_slice(line).ok());
    let lines: Vec<Line> = lines.filter_map(|line| serde_json::from_slice(line).ok()).collect();

    let found = lines.iter().filter(|line| matches!(line, Line::Approved(_))).count();
    let counted = lines.iter().find_map(|line| match line {
        Line::Finished(footer) => Some(footer.results.values().sum()),
        _ => None,
    });
    let expected = first.as_ref().map(|first| first.instances).or(counted);
    let header = first.map(|first| first.header).or_else(|| anonymous(id).filter(|_| found > 0));
    let Some(header) = header else {
        return Err(
            about("it is cut short or damaged".into()).hint("restore it from a backup, or move it out of the folder")
        );
    };

    // With an `approved` line gone, an index may mean another instance. Each then counts as written,
    // which is safe, since a rollback restores only what still holds the written value.
    let is_whole = expected == Some(found);
    let (mut entries, mut finished) = (Vec::<(Entry, Ending)>::new(), None);
    for line in lines {
        match line {
            Line::Approved(entry) => entries.push((entry, Ending::started())),
            Line::Served { index, change } if is_whole && index < entries.len() => entries[index].0.change = change,
            Line::Ended { index, ending } if is_whole && index < entries.len() => entries[index].1 = ending,
            Line::Finished(footer) => finished = Some(footer.time),
            Line::Served { .. } | Line::Ended { .. } => {}
        }
    }
    let damage = expected.filter(|_| !is_whole).map(|expected| {
        about(format!("it is damaged, and holds {found} of {}", text::count(expected, "approved instance")))
            .hint("the others cannot be rolled back unless you restore the file from a backup")
    });
    Ok(Run { damage, ..Run::new(header, finished, entries) })
}

/// What the file's name tells where the first line is lost.
fn anonymous(id: &RunId) -> Option<RunHeader> {
    let unknown = || "unknown".to_owned();
    Some(RunHeader {
        id: id.clone(),
        started: id.started()?,
        who: unknown(),
        command: RunKind::Apply,
        undoes: None,
        portal: unknown(),
        dismissed: Vec::new(),
    })
}

fn unreadable(path: &Path, error: &io::Error) -> Diagnostic {
    Diagnostic::new(format!("journal {}: cannot read it: {error}", path.display()))
        .hint("only the user who made that run can read its file")
}
