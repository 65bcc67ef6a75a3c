//! Where the store is.

use std::{
    fmt,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use secrecy::{ExposeSecret, SecretString};
use sqlx::sqlite::SqliteConnectOptions;

use super::StateDir;
use crate::{
    model::Diagnostic,
    portal::{Address, postgres::Server},
};

/// It displays without its password.
#[derive(Clone)]
pub enum Location {
    /// The file in the state folder. It keeps portals apart.
    Default(StateDir),
    Sqlite(PathBuf),
    Postgres(Server),
}

impl Location {
    /// `resolve` places a SQLite file's path.
    pub fn parse(url: &SecretString, resolve: impl Fn(&str) -> PathBuf) -> Result<Self, Diagnostic> {
        let text = url.expose_secret().trim();
        if !text.starts_with("sqlite:") {
            return Server::parse(url).map(Self::Postgres).map_err(|error| error.about("the state store"));
        }
        let no_file = || {
            Diagnostic::new("the state store's URL names no SQLite file")
                .hint("write sqlite:PATH; a store in memory would forget every halt, and all that a rollback needs")
        };
        let options: SqliteConnectOptions = text.parse().map_err(|_| no_file())?;
        let path = options.get_filename().to_string_lossy();
        // SQLite reads what starts with `file:` as a URL of its own, and that is how sqlx spells `:memory:`.
        if path.is_empty() || path.starts_with("file:") || path == ":memory:" || text.contains("mode=memory") {
            return Err(no_file());
        }
        Ok(Self::Sqlite(resolve(&path)))
    }

    pub fn file(&self) -> Option<PathBuf> {
        match self {
            Self::Default(folder) => Some(folder.0.join("state.db")),
            Self::Sqlite(path) => Some(path.clone()),
            Self::Postgres(_) => None,
        }
    }

    pub fn is_default(&self) -> bool {
        matches!(self, Self::Default(_))
    }

    /// Whether it is the portal's own file, under whatever name.
    pub(super) fn is_file_of(&self, portal: &Address) -> bool {
        let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
        match (self.file(), portal) {
            (Some(store), Address::Sqlite(portal)) => identity(&store).is_some_and(|it| identity(portal) == Some(it)),
            _ => false,
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Postgres(target) => target.fmt(f),
            _ => self.file().unwrap_or_default().display().fmt(f),
        }
    }
}
