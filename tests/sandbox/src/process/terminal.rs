//! A command in a real pseudo-terminal.

use std::fs::File;
use std::io::Write;
use std::process::Command;
use std::time::Duration;

use rustix::fs::{Mode, OFlags};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{Winsize, tcsetwinsize};

use super::running::spawn;
use super::{Output, Running};
use crate::servers::install::on_path;

/// A command with a terminal as stdin, stdout and stderr, killed when dropped.
pub struct Terminal {
    pub process: Running,
    keyboard: File,
    /// How much of the plain text earlier expectations have used up.
    consumed: usize,
}

impl Terminal {
    pub(super) fn start(original: &Command, timeout: Duration) -> Self {
        let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        rustix::io::fcntl_setfd(&master, rustix::io::FdFlags::CLOEXEC).unwrap();
        pty::grantpt(&master).unwrap();
        pty::unlockpt(&master).unwrap();
        let name = pty::ptsname(&master, Vec::new()).unwrap();
        let slave = rustix::fs::open(name, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty()).unwrap();
        tcsetwinsize(&slave, Winsize { ws_row: 50, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();

        // `setsid` makes it the controlling terminal, for Ctrl-C and /dev/tty, with no unsafe code.
        let mut command = match on_path("setsid") {
            Some(setsid) => {
                let mut command = Command::new(setsid);
                command.arg("-c").arg(original.get_program());
                command
            }
            None => Command::new(original.get_program()),
        };
        command
            .args(original.get_args())
            .current_dir(original.get_current_dir().unwrap())
            .env_clear()
            .env("TERM", "xterm-256color")
            .envs(original.get_envs().filter_map(|(key, value)| Some((key, value?))))
            .stdin(slave.try_clone().unwrap())
            .stdout(slave.try_clone().unwrap())
            .stderr(slave);
        let keyboard = File::from(master);
        let process = Running::new(spawn(command), keyboard.try_clone().unwrap(), std::io::empty(), timeout);
        Self { process, keyboard, consumed: 0 }
    }

    /// Waits for `text`, ignoring escape codes, after what the last `expect` found.
    #[track_caller]
    pub fn expect(&mut self, text: &str) -> &mut Self {
        let find = |printed: &str| plain(printed).get(self.consumed..)?.find(text);
        self.process.expect_that(text, |printed| find(printed).is_some());
        self.consumed += find(&self.process.text()).unwrap() + text.len();
        self
    }

    /// Types keys, such as `"\x03"` for Ctrl-C or `"\x1b[B"` for the down arrow.
    pub fn send(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Types a line and Enter.
    pub fn send_line(&mut self, line: &str) -> &mut Self {
        self.send(&format!("{line}\r"))
    }

    /// Waits for the end. All that the terminal showed is in `stdout`, without escape codes.
    #[track_caller]
    pub fn wait(self) -> Output {
        let output = self.wait_raw();
        Output { stdout: plain(&output.stdout), ..output }
    }

    /// The same, with escape codes.
    #[track_caller]
    pub fn wait_raw(self) -> Output {
        self.process.wait()
    }
}

/// Drops carriage returns and control sequences.
fn plain(raw: &str) -> String {
    let mut text = String::new();
    let mut characters = raw.chars();
    while let Some(character) = characters.next() {
        match character {
            '\x1b' => {
                if characters.next() == Some('[') {
                    characters.find(|c| ('@'..='~').contains(c));
                }
            }
            '\r' => {}
            _ => text.push(character),
        }
    }
    text
}
