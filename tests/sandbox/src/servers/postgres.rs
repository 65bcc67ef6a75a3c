//! PostgreSQL, started once and shared.

use std::net::SocketAddr;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use sqlx::{Connection, PgConnection};

use super::install::{self, run};
use super::supervisor::{Scratch, Server, free_address, random_secret};
use crate::runtime::block_on;

/// The user and group that run PostgreSQL in place of root, which it refuses.
const NOBODY: u32 = 65534;

pub(crate) struct Postgres {
    pub(crate) address: SocketAddr,
    pub(crate) password: String,
    _processes: (Server, Installation),
}

impl Postgres {
    pub(crate) fn shared() -> &'static Self {
        static SHARED: OnceLock<Postgres> = OnceLock::new();
        SHARED.get_or_init(Self::start)
    }

    pub(crate) fn url(&self, database: &str) -> String {
        url(self.address, &self.password, database)
    }

    fn start() -> Self {
        let installation = Installation::new();
        let (address, password) = (free_address(), installation.init());
        let server = installation.serve(address, &password, &["--unix_socket_directories=".into()]);
        Self { address, password, _processes: (server, installation) }
    }
}

/// PostgreSQL's programs, and a folder in which they may run. The data is in its subfolder `data`.
pub(super) struct Installation {
    prefix: PathBuf,
    pub(super) scratch: Scratch,
}

impl Installation {
    pub(super) fn new() -> Self {
        let (prefix, scratch) = (install::postgres_prefix(), public_scratch());
        let prefix = if is_root() && !is_public(&prefix) { public_copy(&prefix, &scratch) } else { prefix };
        Self { prefix, scratch }
    }

    /// Creates the data folder, and returns the password of the superuser `portal`.
    pub(super) fn init(&self) -> String {
        let password = random_secret();
        self.write("password", &password);
        run(self.program("initdb").args([
            "--pgdata=data",
            "--username=portal",
            "--pwfile=password",
            "--auth=scram-sha-256",
            "--encoding=UTF8",
            "--no-sync",
        ]));
        password
    }

    pub(super) fn serve(&self, address: SocketAddr, password: &str, arguments: &[String]) -> Server {
        let mut command = self.unprivileged(Server::command(&self.prefix.join("bin/postgres"), "QUIT"));
        command.args([
            "-Ddata",
            &format!("--port={}", address.port()),
            "--listen_addresses=127.0.0.1",
            "--max_connections=300",
            "--fsync=off",
        ]);
        command.args(arguments);
        let url = url(address, password, "postgres");
        Server::start("postgres", command, &self.scratch, || block_on(PgConnection::connect(&url)).is_ok())
    }

    /// Writes a file that only the server may read.
    pub(super) fn write(&self, name: &str, contents: &str) {
        let path = self.scratch.write(name, contents);
        std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o600)).unwrap();
        hand_to_nobody(path);
    }

    pub(super) fn program(&self, name: &str) -> Command {
        self.unprivileged(Command::new(self.prefix.join("bin").join(name)))
    }

    fn unprivileged(&self, mut command: Command) -> Command {
        if is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command.env("LC_ALL", "C").env("HOME", &self.scratch.path).env_remove("TZ").current_dir(&self.scratch.path);
        command
    }
}

pub(super) fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// A folder for a server that will not run as root.
pub(super) fn public_scratch() -> Scratch {
    let is_out_of_reach = is_root() && !is_public(&std::env::temp_dir());
    let scratch = if is_out_of_reach { Scratch::under(Path::new("/tmp")) } else { Scratch::new() };
    hand_to_nobody(&scratch.path);
    scratch
}

pub(super) fn hand_to_nobody(path: impl AsRef<Path>) {
    if is_root() {
        chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
    }
}

pub(super) fn url(address: SocketAddr, password: &str, database: &str) -> String {
    format!("postgres://portal:{password}@{address}/{database}")
}

fn is_public(folder: &Path) -> bool {
    folder.ancestors().all(|folder| folder.metadata().is_ok_and(|metadata| metadata.permissions().mode() & 0o001 != 0))
}

/// Copies an installation out of a private folder such as `/root`, whose mode is not ours to change.
fn public_copy(prefix: &Path, scratch: &Scratch) -> PathBuf {
    let copy = scratch.path.join("programs");
    std::fs::create_dir(&copy).unwrap();
    run(Command::new("cp").arg("-RP").args(["bin", "lib", "share"].map(|folder| prefix.join(folder))).arg(&copy));
    run(Command::new("chmod").args(["-R", "a+rX"]).arg(&copy));
    copy
}
