//! Processes and folders that cannot outlive this process.
//!
//! Destructors run neither for statics nor on SIGKILL, but the kernel always closes pipes. So each
//! server and folder has a small shell beside it that cleans up when its pipe from us closes.

use std::fs::{self, File};
use std::io::PipeWriter;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use crate::runtime::{PATIENCE, holds_within};

const SUPERVISE: &str = r#"
signal=$1; shift
exec 3<&0
"$@" </dev/null >&2 3<&- &
server=$!
{ read -r _ <&3; kill -s "$signal" "$server"; } &
watcher=$!
wait "$server"
kill "$watcher" 2>/dev/null
"#;

/// A temporary folder, removed once its owner and all servers started in it are gone.
pub(crate) struct Scratch {
    pub(crate) path: PathBuf,
    in_use: PipeWriter,
}

impl Scratch {
    pub(crate) fn new() -> Self {
        Self::under(&std::env::temp_dir())
    }

    pub(crate) fn under(parent: &Path) -> Self {
        let folder = tempfile::Builder::new().prefix("sandbox-").tempdir_in(parent);
        let path = folder.expect("create a temporary folder").keep();
        let (released, in_use) = std::io::pipe().unwrap();
        let mut janitor = shell(r#"read -r _; rm -rf "$1""#).arg(&path).stdin(released).spawn().expect("start sh");
        std::thread::spawn(move || janitor.wait());
        Self { path, in_use }
    }

    /// Writes a file and returns its path.
    pub(crate) fn write(&self, name: &str, contents: &str) -> String {
        let path = self.path.join(name);
        fs::write(&path, contents).unwrap();
        path.display().to_string()
    }
}

/// A running server, stopped when dropped.
pub(crate) struct Server {
    supervisor: Child,
    log: PathBuf,
}

impl Server {
    /// The command to which to add a server's arguments. `signal` stops that server at once.
    pub(crate) fn command(program: &Path, signal: &str) -> Command {
        let mut command = shell(SUPERVISE);
        command.arg(signal).arg(program);
        command
    }

    /// Starts `command` and waits until it is `ready`. Panics with its log if it never is.
    pub(crate) fn start(name: &str, mut command: Command, scratch: &Scratch, mut ready: impl FnMut() -> bool) -> Self {
        let log = scratch.path.join(format!("{name}.log"));
        let supervisor = command
            .current_dir(&scratch.path)
            .stdin(Stdio::piped())
            .stdout(scratch.in_use.try_clone().unwrap())
            .stderr(File::create(&log).unwrap())
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {name}: {error}"));
        let mut server = Self { supervisor, log };
        let mut exited = false;
        let ended = holds_within(PATIENCE, || {
            exited = server.supervisor.try_wait().unwrap().is_some();
            exited || ready()
        });
        assert!(ended && !exited, "{name} did not start:\n{}", server.log_tail());
        server
    }

    fn log_tail(&self) -> String {
        let log = fs::read_to_string(&self.log).unwrap_or_default();
        let lines: Vec<_> = log.lines().collect();
        lines[lines.len().saturating_sub(20)..].join("\n")
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Waiting closes the supervisor's stdin first.
        let _ = self.supervisor.wait();
    }
}

fn shell(script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script, "sandbox"]).stdout(Stdio::null()).stderr(Stdio::null());
    // Ctrl-C goes to the terminal's whole process group, and must not stop the clean-up.
    command.process_group(0);
    command
}

/// An unused loopback address. Its port is below the ephemeral range, so that no outgoing
/// connection takes it before the server does.
pub(crate) fn free_address() -> SocketAddr {
    std::iter::repeat_with(|| SocketAddr::from((Ipv4Addr::LOCALHOST, fastrand::u16(11_000..32_000))))
        .take(1000)
        .find(|address| TcpListener::bind(address).is_ok())
        .expect("find a free loopback port")
}

/// A password or token that other users of this machine cannot guess.
pub(crate) fn random_secret() -> String {
    let bytes: [u8; 16] = ring::rand::generate(&ring::rand::SystemRandom::new()).unwrap().expose();
    format!("{:032x}", u128::from_le_bytes(bytes))
}
