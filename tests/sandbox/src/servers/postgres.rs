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
    _processes: (Server, Scratch),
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
        let mut prefix = install::postgres_prefix();
        let is_root = rustix::process::geteuid().is_root();
        let scratch = if is_root && !is_public(&std::env::temp_dir()) {
            Scratch::under(Path::new("/tmp"))
        } else {
            Scratch::new()
        };
        let password = random_secret();
        let password_file = scratch.write("password", &password);
        if is_root {
            if !is_public(&prefix) {
                prefix = public_copy(&prefix, &scratch);
            }
            for path in [&scratch.path, Path::new(&password_file)] {
                chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
            }
        }
        let unprivileged = |mut command: Command| {
            if is_root {
                command.uid(NOBODY).gid(NOBODY);
            }
            command.env("LC_ALL", "C").env_remove("TZ").current_dir(&scratch.path);
            command
        };
        run(unprivileged(Command::new(prefix.join("bin/initdb"))).args([
            "--pgdata=data",
            "--username=portal",
            "--pwfile=password",
            "--auth=scram-sha-256",
            "--encoding=UTF8",
            "--no-sync",
        ]));
        let address = free_address();
        let mut command = unprivileged(Server::command(&prefix.join("bin/postgres"), "QUIT"));
        command.args([
            "-Ddata",
            &format!("--port={}", address.port()),
            "--listen_addresses=127.0.0.1",
            "--unix_socket_directories=",
            "--max_connections=300",
            "--fsync=off",
        ]);
        let url = url(address, &password, "postgres");
        let server = Server::start("postgres", command, &scratch, || block_on(PgConnection::connect(&url)).is_ok());
        Self { address, password, _processes: (server, scratch) }
    }
}

fn url(address: SocketAddr, password: &str, database: &str) -> String {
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
