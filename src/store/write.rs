//! Writes a run's journal.

use std::{
    cell::{OnceCell, RefCell},
    fs::File,
    io::{self, Write},
};

use jiff::Timestamp;
use serde::Serialize;

use super::{
    Approved, Ending, Header, StateDir,
    record::{Footer, Record, tally},
};
use crate::model::{Change, Diagnostic};

pub struct Journal<'a> {
    pub run: String,
    state: &'a StateDir,
    file: File,
    results: RefCell<Vec<Option<String>>>,
    /// After a failed write the file may end in half a line, so nothing more is added.
    failure: OnceCell<Diagnostic>,
}

fn line(record: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(record).expect("a record is plain JSON");
    line.push(b'\n');
    line
}

impl<'a> Journal<'a> {
    /// When this returns, all that a rollback needs is on disk.
    pub fn begin(
        state: &'a StateDir,
        header: Header,
        approved: impl ExactSizeIterator<Item = Approved>,
    ) -> Result<Self, Diagnostic> {
        let header = Header { instances: approved.len(), ..header };
        let file = state.store(&state.runs().join(format!("{}.jsonl", header.id)), |file| {
            file.write_all(&line(&header))?;
            approved.map(Record::Approved).try_for_each(|record| file.write_all(&line(&record)))
        })?;
        let results = RefCell::new(vec![None; header.instances]);
        Ok(Self { run: header.id, state, file, results, failure: OnceCell::new() })
    }

    pub fn served(&self, index: usize, change: Change) {
        self.append(&Record::Served { index, change });
    }

    pub fn ended(&self, index: usize, ending: Ending) {
        self.results.borrow_mut()[index] = Some(ending.result.clone());
        self.append(&Record::Ended { index, ending });
    }

    /// Why no further write may be made.
    pub fn failure(&self) -> Option<&Diagnostic> {
        self.failure.get()
    }

    pub fn finish(self) -> Result<(), Diagnostic> {
        let results = tally(self.results.borrow().iter().map(Option::as_deref));
        self.append(&Record::Finished(Footer { time: Timestamp::now(), results }));
        self.note(self.file.sync_all());
        self.failure.into_inner().map_or(Ok(()), Err)
    }

    fn append(&self, record: &Record) {
        if self.failure().is_none() {
            self.note((&self.file).write_all(&line(record)));
        }
    }

    fn note(&self, result: io::Result<()>) {
        if let Err(error) = result {
            self.failure.get_or_init(|| self.state.unwritable(&error));
        }
    }
}
