//! Running the product, or kubectl, in a world.

mod output;
mod running;
mod terminal;

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

pub use output::Output;
pub use running::Running;
pub use terminal::Terminal;

use crate::World;
use crate::runtime::PATIENCE;

/// A command that has yet to run. It inherits no variable but `PATH`.
#[must_use = "nothing runs before `run`, `spawn` or `terminal`"]
pub struct Invocation {
    command: Command,
    timeout: Duration,
}

impl World {
    /// Runs the product to its end, with no terminal.
    #[track_caller]
    pub fn run(&self, args: &[&str]) -> Output {
        self.command(args).run()
    }

    /// Runs the product with `--output json` added.
    #[track_caller]
    pub fn run_json(&self, args: &[&str]) -> Output {
        self.run(&[args, &["--output", "json"]].concat())
    }

    /// The product with these arguments and the world's [environment](World::environment).
    pub fn command(&self, args: &[&str]) -> Invocation {
        self.program(&self.binary, args)
    }

    /// The product, run by somebody with a home and a state folder of their own, and the same config file.
    pub fn command_as(&self, user: &str, args: &[&str]) -> Invocation {
        let home = self.home().with_file_name(format!("home-{user}"));
        std::fs::create_dir_all(&home).unwrap();
        self.command(args).env("HOME", home).env("SUDO_USER", user).env_remove("RECONCILE_STATE_DIR")
    }

    /// kubectl, as an administrator of a control plane.
    pub fn kubectl(&self, control_plane: &str, args: &[&str]) -> Invocation {
        let config = crate::kubeconfig(&[(control_plane, self.cluster(control_plane).credentials())]);
        let path = self.write(&format!(".kubectl/{control_plane}"), config.to_string());
        self.program(crate::kubectl(), args).env("KUBECONFIG", path)
    }

    /// Any program, in the product's environment.
    pub fn program(&self, program: impl AsRef<Path>, args: &[&str]) -> Invocation {
        let mut command = Command::new(program.as_ref());
        command.args(args).current_dir(self.home()).env_clear().envs(self.environment());
        command.env("PATH", std::env::var_os("PATH").unwrap_or_default());
        Invocation { command, timeout: PATIENCE }
    }
}

impl Invocation {
    pub fn env(mut self, key: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(key, value);
        self
    }

    pub fn env_remove(mut self, key: &str) -> Self {
        self.command.env_remove(key);
        self
    }

    /// How long any wait for it may take before the test fails. The default is two minutes.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Runs it to its end, with no terminal and nothing on stdin.
    #[track_caller]
    pub fn run(self) -> Output {
        self.spawn().wait()
    }

    /// Starts it in the background, with no terminal.
    pub fn spawn(self) -> Running {
        Running::piped(self.command, self.timeout)
    }

    /// Starts it in a pseudo-terminal of 80 columns.
    pub fn terminal(self) -> Terminal {
        Terminal::start(&self.command, self.timeout)
    }

    /// The bare command, to time it or to redirect it.
    pub fn into_command(self) -> Command {
        self.command
    }
}
