//! What stands between the product and its servers, or behind an API server.

mod chat;
mod connect_proxy;
mod fault;
mod fault_proxy;
mod https;
mod tcp_proxy;
mod webhook;

pub use chat::Chat;
pub use connect_proxy::ConnectProxy;
pub use fault::{Fault, Request};
pub use fault_proxy::FaultProxy;
pub use tcp_proxy::TcpProxy;
pub use webhook::{Admission, Webhook};

use std::net::SocketAddr;

use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use crate::runtime::{Task, block_on};

/// Serves connections on a free loopback port. Dropping the task closes them all.
fn listen<F>(serve: impl Fn(TcpStream) -> F + Send + 'static) -> (SocketAddr, Task)
where
    F: Future<Output = ()> + Send + 'static,
{
    let listener = block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap();
    let task = Task::spawn(async move {
        let mut connections = JoinSet::new();
        loop {
            if let Ok((stream, _)) = listener.accept().await {
                let _ = stream.set_nodelay(true);
                connections.spawn(serve(stream));
            }
            while connections.try_join_next().is_some() {}
        }
    });
    (address, task)
}
