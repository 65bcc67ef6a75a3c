//! The state folder, and writing a file so that it is either whole or absent.

use std::{
    fs::{DirBuilder, File, Permissions},
    io::{self, BufWriter, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
};

use crate::model::Diagnostic;

#[derive(Clone)]
pub struct StateDir(pub PathBuf);

impl StateDir {
    pub fn backup_path(&self, run: &str) -> PathBuf {
        self.0.join("backups").join(format!("{run}.json"))
    }

    /// Writes a file in one of its folders, for the owner's eyes only.
    pub fn store(&self, path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<File, Diagnostic> {
        let stored = self.create(path.parent().unwrap_or(&self.0)).and_then(|()| write_atomically(path, 0o600, fill));
        stored.map_err(|error| {
            Diagnostic::new(format!("cannot write {}: {error}", path.display()))
                .hint("nothing is changed without its record; make room there, or choose another --state-dir")
        })
    }

    /// Makes the state folder, or one inside it.
    pub(super) fn create(&self, folder: &Path) -> io::Result<()> {
        // A folder that was made for the purpose; one that is in use or shared is not ours to close.
        let is_shared = self.0.metadata().is_ok_and(|found| found.permissions().mode() & 0o3000 != 0);
        if !is_shared && self.0.read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
            let _ = std::fs::set_permissions(&self.0, Permissions::from_mode(0o700));
        }
        DirBuilder::new().recursive(true).mode(0o700).create(folder)
    }
}

/// Returns the file, open at its end. It is on disk, under its name, when this returns.
pub fn write_atomically(
    path: &Path,
    mode: u32,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<File> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    // Renaming would replace a device such as /dev/null.
    if path.metadata().is_ok_and(|found| !found.is_file()) {
        return Err(io::Error::other("it is not a regular file"));
    }
    let open = |draft: &Path| File::options().write(true).create_new(true).mode(0o600).open(draft);
    let draft = tempfile::Builder::new().make_in(folder, open)?;
    draft.as_file().set_permissions(Permissions::from_mode(mode))?;
    let mut writer = BufWriter::new(draft.as_file());
    fill(&mut writer)?;
    writer.into_inner()?.sync_all()?;
    let file = draft.persist(path)?;
    File::open(folder)?.sync_all()?;
    Ok(file)
}
