//! etcd, the API servers' store.

use std::net::TcpStream;

use super::install;
use super::supervisor::{Scratch, Server, free_address};

pub(super) struct Etcd {
    pub(super) url: String,
    _server: Server,
    _scratch: Scratch,
}

impl Etcd {
    pub(super) fn start() -> Self {
        let scratch = Scratch::new();
        let address = free_address();
        let url = format!("http://{address}");
        let peer = format!("http://{}", free_address());
        let mut command = Server::command(&install::etcd(), "KILL");
        command.env("ETCD_UNSUPPORTED_ARCH", "arm64").args([
            "--data-dir=data",
            "--unsafe-no-fsync",
            "--quota-backend-bytes=8000000000",
            &format!("--listen-client-urls={url}"),
            &format!("--advertise-client-urls={url}"),
            &format!("--listen-peer-urls={peer}"),
            &format!("--initial-advertise-peer-urls={peer}"),
            &format!("--initial-cluster=default={peer}"),
        ]);
        let server = Server::start("etcd", command, &scratch, || TcpStream::connect(address).is_ok());
        Self { url, _server: server, _scratch: scratch }
    }
}
