//! An HTTP proxy, as a kubeconfig's `proxy-url` names one.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufStream, copy_bidirectional};
use tokio::net::TcpStream;

use crate::runtime::Task;

/// Tunnels every `CONNECT` to one server, whatever it asks for. It stops when dropped.
pub struct ConnectProxy {
    address: SocketAddr,
    tunnels: Arc<AtomicUsize>,
    _listener: Task,
}

impl ConnectProxy {
    pub fn start(upstream: SocketAddr) -> Self {
        let tunnels = Arc::<AtomicUsize>::default();
        let counted = tunnels.clone();
        let (address, listener) = super::listen(move |client| {
            let counted = counted.clone();
            async move { drop(tunnel(client, upstream, &counted).await) }
        });
        Self { address, tunnels, _listener: listener }
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn tunnels(&self) -> usize {
        self.tunnels.load(SeqCst)
    }
}

async fn tunnel(client: TcpStream, upstream: SocketAddr, tunnels: &AtomicUsize) -> std::io::Result<()> {
    let (mut client, mut head) = (BufStream::new(client), String::new());
    while client.read_line(&mut head).await? > "\r\n".len() {}
    tunnels.fetch_add(head.starts_with("CONNECT ").into(), SeqCst);
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    client.flush().await?;
    copy_bidirectional(&mut client, &mut TcpStream::connect(upstream).await?).await.map(drop)
}
