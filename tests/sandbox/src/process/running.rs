//! A command in the background.

use std::io::Read;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use super::Output;
use crate::runtime::{holds_within, lock};

/// A running command, killed when dropped.
pub struct Running {
    child: Child,
    stdout: Capture,
    stderr: Capture,
    timeout: Duration,
}

impl Running {
    pub(super) fn piped(mut command: Command, timeout: Duration) -> Self {
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = spawn(command);
        let (stdout, stderr) = (child.stdout.take().unwrap(), child.stderr.take().unwrap());
        Self::new(child, stdout, stderr, timeout)
    }

    pub(super) fn new(
        child: Child,
        stdout: impl Read + Send + 'static,
        stderr: impl Read + Send + 'static,
        timeout: Duration,
    ) -> Self {
        Self { child, stdout: Capture::start(stdout), stderr: Capture::start(stderr), timeout }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// What it has printed so far: stdout, then stderr.
    pub fn text(&self) -> String {
        self.stdout.text() + &self.stderr.text()
    }

    /// Waits until it has printed `text` on either stream.
    #[track_caller]
    pub fn expect(&self, text: &str) {
        self.expect_that(text, |printed| printed.contains(text));
    }

    /// Sends a signal, unless it has ended.
    pub fn signal(&mut self, signal: Signal) {
        if self.is_running() {
            kill_process(Pid::from_child(&self.child), signal).unwrap();
        }
    }

    /// Sends SIGKILL and waits.
    #[track_caller]
    pub fn kill(mut self) -> Output {
        self.signal(Signal::KILL);
        self.wait()
    }

    #[track_caller]
    pub fn wait(mut self) -> Output {
        let ended = holds_within(self.timeout, || !self.is_running() && self.is_drained());
        assert!(ended, "still running after {:?}:\n{}", self.timeout, self.text());
        let status = self.child.wait().unwrap();
        Output {
            code: status.code().unwrap_or_else(|| 128 + status.signal().unwrap()),
            stdout: self.stdout.text(),
            stderr: self.stderr.text(),
        }
    }

    #[track_caller]
    pub(super) fn expect_that(&self, what: &str, found: impl Fn(&str) -> bool) {
        holds_within(self.timeout, || self.is_drained() || found(&self.text()));
        assert!(found(&self.text()), "never printed {what:?}:\n{}", self.text());
    }

    fn is_drained(&self) -> bool {
        self.stdout.reader.is_finished() && self.stderr.reader.is_finished()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Consumes the command, so that our copies of its streams close.
pub(super) fn spawn(mut command: Command) -> Child {
    command.spawn().unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()))
}

struct Capture {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Capture {
    fn start(mut stream: impl Read + Send + 'static) -> Self {
        let bytes = Arc::<Mutex<Vec<u8>>>::default();
        let sink = bytes.clone();
        let reader = std::thread::spawn(move || {
            let mut buffer = [0; 16 * 1024];
            while let Ok(length @ 1..) = stream.read(&mut buffer) {
                lock(&sink).extend_from_slice(&buffer[..length]);
            }
        });
        Self { bytes, reader }
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&lock(&self.bytes)).into_owned()
    }
}
