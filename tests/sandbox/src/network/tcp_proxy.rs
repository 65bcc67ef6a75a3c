//! A TCP proxy that adds latency, goes silent or cuts connections.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, Weak, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use crate::runtime::{Task, lock};

/// A proxy for PostgreSQL or an API server, whose TLS it leaves alone. It stops when dropped.
pub struct TcpProxy {
    address: SocketAddr,
    state: Arc<State>,
    _listener: Task,
}

#[derive(Default)]
struct State {
    is_cut: AtomicBool,
    is_silent: AtomicBool,
    accepted: AtomicUsize,
    round_trips: AtomicUsize,
    sockets: Mutex<Vec<Weak<TcpStream>>>,
}

impl TcpProxy {
    pub fn start(upstream: SocketAddr) -> Self {
        Self::with_round_trip(upstream, Duration::ZERO)
    }

    /// Holds all bytes for half of `round_trip` in each direction, with no limit on how many are
    /// under way. Connecting costs one round trip too.
    pub fn with_round_trip(upstream: SocketAddr, round_trip: Duration) -> Self {
        let state = Arc::<State>::default();
        let shared = state.clone();
        let (address, listener) = super::listen(move |client| {
            let _ = client.into_std().and_then(|client| shared.connect(client, upstream, round_trip));
            async {}
        });
        Self { address, state, _listener: listener }
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// How many connections it has accepted.
    pub fn connections(&self) -> usize {
        self.state.accepted.load(SeqCst)
    }

    /// How often a client has had an answer to something that it sent, over all connections. Connecting
    /// counts as one.
    pub fn round_trips(&self) -> usize {
        self.state.round_trips.load(SeqCst) + self.connections()
    }

    /// Closes every connection, and each new one at once.
    pub fn cut(&self) {
        self.state.is_cut.store(true, SeqCst);
        for socket in lock(&self.state.sockets).drain(..).filter_map(|socket| socket.upgrade()) {
            let _ = socket.shutdown(Shutdown::Both);
        }
    }

    /// Keeps connections open and accepts new ones, but holds back all bytes.
    pub fn silence(&self) {
        self.state.is_silent.store(true, SeqCst);
    }

    /// Undoes `cut` and `silence`.
    pub fn heal(&self) {
        self.state.is_cut.store(false, SeqCst);
        self.state.is_silent.store(false, SeqCst);
    }
}

impl Drop for TcpProxy {
    fn drop(&mut self) {
        self.cut();
    }
}

impl State {
    fn connect(self: &Arc<Self>, client: TcpStream, upstream: SocketAddr, round_trip: Duration) -> std::io::Result<()> {
        self.accepted.fetch_add(1, SeqCst);
        let mut sockets = lock(&self.sockets);
        if self.is_cut.load(SeqCst) {
            return Ok(());
        }
        client.set_nonblocking(false)?;
        let (client, server) = (Arc::new(client), Arc::new(TcpStream::connect(upstream)?));
        server.set_nodelay(true)?;
        sockets.extend([&client, &server].map(Arc::downgrade));
        let established = Instant::now() + round_trip;
        let is_awaited = Arc::new(AtomicBool::new(false));
        let (asked, state) = (is_awaited.clone(), self.clone());
        let on_request = move || asked.store(true, SeqCst);
        let on_answer = move || _ = state.round_trips.fetch_add(is_awaited.swap(false, SeqCst).into(), SeqCst);
        self.relay(client.clone(), server.clone(), established, round_trip / 2, on_request);
        self.relay(server, client, established, round_trip / 2, on_answer);
        Ok(())
    }

    /// Uses threads, since tokio's timers round up to whole milliseconds.
    fn relay(
        self: &Arc<Self>,
        from: Arc<TcpStream>,
        to: Arc<TcpStream>,
        established: Instant,
        delay: Duration,
        on_read: impl Fn() + Send + 'static,
    ) {
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || {
            let mut buffer = vec![0; 64 * 1024];
            while let Ok(length @ 1..) = (&*from).read(&mut buffer) {
                on_read();
                let due = Instant::now().max(established) + delay;
                if sender.send((due, buffer[..length].to_vec())).is_err() {
                    break;
                }
            }
        });
        let state = self.clone();
        thread::spawn(move || {
            for (due, bytes) in receiver {
                thread::sleep(due.saturating_duration_since(Instant::now()));
                while state.is_silent.load(SeqCst) && !state.is_cut.load(SeqCst) {
                    thread::sleep(Duration::from_millis(20));
                }
                if (&*to).write_all(&bytes).is_err() {
                    break;
                }
            }
            let _ = to.shutdown(Shutdown::Write);
        });
    }
}
