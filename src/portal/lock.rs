//! One writer for each control plane and service. Both kinds of lock end with the process.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Read, Write},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    advisory::AdvisoryLocks,
    database::{Address, DatabaseError},
};
use crate::model::Diagnostic;

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LockKey {
    control_plane: Arc<str>,
    service: String,
}

impl LockKey {
    pub fn new(control_plane: Arc<str>, service: &str) -> Self {
        Self { control_plane, service: service.to_owned() }
    }

    /// Runs of different releases must agree on this number.
    fn number(&self) -> i64 {
        let name = format!("reconcile\0{}\0{}", self.control_plane, self.service);
        let digest = ring::digest::digest(&ring::digest::SHA256, name.as_bytes());
        i64::from_be_bytes(*digest.as_ref().first_chunk().expect("a digest has 32 bytes")) & i64::MAX
    }
}

#[derive(Default)]
pub struct Locks {
    advisory: Option<AdvisoryLocks>,
    files: Vec<(PathBuf, File)>,
}

impl Locks {
    pub(super) async fn take(
        &mut self,
        address: &Address,
        keys: Vec<LockKey>,
        holder: &str,
    ) -> Result<Vec<(LockKey, String)>, DatabaseError> {
        let holders = match address {
            Address::Postgres(target) => {
                if self.advisory.is_none() {
                    self.advisory = AdvisoryLocks::open(target).await?;
                }
                let advisory = self.advisory.as_mut().ok_or_else(|| DatabaseError::Explained(on_standby(address)))?;
                advisory.take(&keys.iter().map(LockKey::number).collect::<Vec<_>>(), holder).await?
            }
            Address::Sqlite(file) => {
                let folder = folder(file);
                let holders = keys.iter().map(|key| self.take_file(&folder, key, holder));
                holders
                    .collect::<Result<_, _>>()
                    .map_err(|error| DatabaseError::Explained(unwritable(&folder, &error)))?
            }
        };
        let named = |holder: String| if holder.is_empty() { "another run".into() } else { holder };
        Ok(keys.into_iter().zip(holders).filter_map(|(key, holder)| Some((key, named(holder?)))).collect())
    }

    pub(super) fn are_held(&self) -> bool {
        self.advisory.is_some() || !self.files.is_empty()
    }

    pub(super) async fn verify(&mut self) -> Result<(), DatabaseError> {
        let is_same_file = |(path, file): &(PathBuf, File)| matches!((fs::metadata(path), file.metadata()), (Ok(named), Ok(open)) if named.ino() == open.ino());
        let lost = |why: &str| {
            let hint = "run it again; nothing may end a run's idle transaction on PostgreSQL, or remove its lock files";
            DatabaseError::Explained(Diagnostic::new(format!("this run has lost its lock{why}")).hint(hint))
        };
        let is_intact = match &mut self.advisory {
            Some(advisory) => advisory.are_intact().await.map_err(|failure| match failure {
                DatabaseError::Connection(why) | DatabaseError::Refusal(why) => lost(&format!(": {why}")),
                explained => explained,
            })?,
            None => self.files.iter().all(is_same_file),
        };
        if is_intact { Ok(()) } else { Err(lost("")) }
    }

    /// Who else holds it. The file stays, since removing it would race with the next run.
    fn take_file(&mut self, folder: &Path, key: &LockKey, holder: &str) -> io::Result<Option<String>> {
        fs::create_dir_all(folder)?;
        // Held until the name is written, so that nobody reads a lock without its holder.
        let naming = File::open(folder)?;
        naming.lock()?;
        let path = folder.join(format!("{:016x}", key.number()));
        let mut file = File::options().read(true).append(true).create(true).open(&path)?;
        match file.try_lock() {
            Ok(()) => {
                file.set_len(0)?;
                file.write_all(holder.as_bytes())?;
                self.files.push((path, file));
                Ok(None)
            }
            Err(TryLockError::WouldBlock) => io::read_to_string(file.take(200)).map(Some),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }
}

pub(super) fn on_standby(address: &Address) -> Diagnostic {
    Diagnostic::new(format!("nothing is applied from {address}: it is a standby, and may be behind the portal")).hint(
        "connect to the primary, where a lock also keeps other runs out; \
         with several hosts, add target_session_attrs=primary to the database URL",
    )
}

fn folder(database: &Path) -> PathBuf {
    database.with_added_extension("reconcile-locks")
}

fn unwritable(folder: &Path, error: &io::Error) -> Diagnostic {
    Diagnostic::new(format!("cannot take a lock in {}: {error}", folder.display()))
        .hint("make that folder writable for everyone who applies changes")
}

/// Any PostgreSQL role may take advisory locks, so only a SQLite portal can fail this.
pub(super) fn probe(address: &Address) -> Result<(), Diagnostic> {
    let Address::Sqlite(file) = address else { return Ok(()) };
    let folder = folder(file);
    let nearest = folder.ancestors().find(|path| path.exists()).unwrap_or(&folder);
    tempfile::tempfile_in(nearest).map(drop).map_err(|error| unwritable(&folder, &error))
}
