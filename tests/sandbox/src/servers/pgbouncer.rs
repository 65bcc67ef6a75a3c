//! PgBouncer in front of the shared PostgreSQL, with its default settings but for the pool mode.

use std::fs::{self, File};
use std::net::{SocketAddr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::install::{self, on_path, run};
use super::postgres::{Postgres, hand_to_nobody, is_root, public_scratch};
use super::supervisor::{Scratch, Server, free_address};

#[derive(Clone, Copy, Debug)]
pub enum PoolMode {
    Session,
    Transaction,
}

/// It stops when dropped. Reach it with [`Portal::url_via`](crate::Portal::url_via).
pub struct PgBouncer {
    pub address: SocketAddr,
    _processes: (Server, Scratch),
}

impl PgBouncer {
    pub fn start(mode: PoolMode) -> Self {
        let (postgres, scratch, address) = (Postgres::shared(), public_scratch(), free_address());
        let settings = [
            "[databases]".to_owned(),
            format!("* = host=127.0.0.1 port={}", postgres.address.port()),
            "[pgbouncer]".to_owned(),
            format!("listen_addr = 127.0.0.1\nlisten_port = {}\nunix_socket_dir =", address.port()),
            format!("auth_type = md5\nauth_file = users\npool_mode = {}\n", format!("{mode:?}").to_lowercase()),
        ];
        scratch.write("pgbouncer.ini", &settings.join("\n"));
        hand_to_nobody(scratch.write("users", &format!("\"portal\" \"{}\"\n", postgres.password)));

        let (program, libraries) = find();
        let mut command = Server::command(&program, "KILL");
        command.envs(libraries.map(|folder| ("LD_LIBRARY_PATH", folder)));
        command.args(is_root().then_some("--user=nobody")).arg("pgbouncer.ini");
        let server = Server::start("pgbouncer", command, &scratch, || TcpStream::connect(address).is_ok());
        Self { address, _processes: (server, scratch) }
    }
}

/// The program, and the folder of its libraries if they are not the system's.
fn find() -> (PathBuf, Option<PathBuf>) {
    let debian = || Some(PathBuf::from("/usr/sbin/pgbouncer")).filter(|path| path.is_file());
    if let Some(installed) = on_path("pgbouncer").or_else(debian) {
        return (installed, None);
    }
    let folder = install::servers_folder();
    let prefix = folder.join("pgbouncer");
    let lock = File::options().create(true).append(true).open(folder.join(".pgbouncer-lock")).unwrap();
    lock.lock().expect("lock PgBouncer's folder");
    if !prefix.join(".complete").exists() {
        unpack(&prefix);
        File::create(prefix.join(".complete")).unwrap();
    }
    let libraries = prefix.join(format!("usr/lib/{}-linux-gnu", std::env::consts::ARCH));
    (prefix.join("usr/sbin/pgbouncer"), Some(libraries))
}

/// conda-forge has no PgBouncer. With folders of its own, apt needs no root and installs nothing.
fn unpack(prefix: &Path) {
    assert!(on_path("apt-get").is_some(), "these tests need pgbouncer on PATH, or apt-get to fetch it with");
    let _ = fs::remove_dir_all(prefix);
    let downloads = Scratch::new();
    let [lists, archives] = ["lists", "archives"].map(|name| downloads.path.join(name));
    for folder in [&lists.join("partial"), &archives.join("partial"), prefix] {
        fs::create_dir_all(folder).unwrap();
    }
    let apt = |arguments: &[&str]| {
        let options = [
            format!("-oDir::State::Lists={}", lists.display()),
            format!("-oDir::Cache={}", downloads.path.display()),
            "-oDebug::NoLocking=true".to_owned(),
        ];
        run(Command::new("apt-get").args(options).args(arguments));
    };
    apt(&["update"]);
    apt(&["install", "--yes", "--download-only", "--no-install-recommends", "pgbouncer"]);
    let files = fs::read_dir(archives).unwrap().map(|entry| entry.unwrap().path());
    for package in files.filter(|path| path.extension().is_some_and(|extension| extension == "deb")) {
        run(Command::new("dpkg-deb").arg("--extract").arg(package).arg(prefix));
    }
}
