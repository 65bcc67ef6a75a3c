//! PgBouncer in front of the shared PostgreSQL, with its default settings but for the pool mode.

use std::net::{SocketAddr, TcpStream};
use std::path::PathBuf;

use super::debian::unpacked;
use super::install::on_path;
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
    let prefix = unpacked("pgbouncer");
    let libraries = prefix.join(format!("usr/lib/{}-linux-gnu", std::env::consts::ARCH));
    (prefix.join("usr/sbin/pgbouncer"), Some(libraries))
}
