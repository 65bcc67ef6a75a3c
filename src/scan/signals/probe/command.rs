//! A probe that is a program.

use std::{
    env,
    ffi::{OsStr, OsString},
    io,
    path::Path,
    process::{ExitStatus, Stdio},
    sync::Mutex,
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{
    io::AsyncReadExt,
    net::unix::pipe,
    process::{Child, Command},
    time::timeout,
};

use super::{MAX_OUTPUT, flood, lock, quoting};

/// How long the last output may take to arrive. Only a process that has left the group holds the pipe open.
const LAST_WORDS: Duration = Duration::from_millis(200);
/// Variables that give reconcile its access, by how their names start.
const PRIVATE: [&str; 3] = ["RECONCILE_", "PG", "KUBECONFIG"];

/// The process groups of the probes that are running.
static RUNNING: Mutex<Vec<Pid>> = Mutex::new(Vec::new());

/// A probe and all that it has started. Dropping it kills them, however the wait for them ends.
struct ProcessGroup(Pid);

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        // It fails when none is left.
        let _ = kill_process_group(self.0, Signal::KILL);
        lock(&RUNNING).retain(|leader| *leader != self.0);
    }
}

/// Ends the process at once. That drops nothing, so the probes are killed first, and no other can start.
pub fn exit_with_probes(code: i32) -> ! {
    let running = lock(&RUNNING);
    for leader in running.iter() {
        let _ = kill_process_group(*leader, Signal::KILL);
    }
    std::process::exit(code)
}

pub async fn run(program: &Path, arguments: &[String], folder: &Path) -> Result<(), String> {
    let name = program.file_name().unwrap_or_default().display();
    let (mut child, group, pipe) =
        start(program, arguments, folder).map_err(|error| format!("cannot start {}: {error}", program.display()))?;
    let mut pipe = pipe.take(MAX_OUTPUT as u64 + 1);
    let mut output = Vec::new();
    // Its end counts, not that of its output: a child in the background can keep the pipe open.
    let status: io::Result<ExitStatus> = tokio::select! {
        status = child.wait() => status,
        _ = pipe.read_to_end(&mut output) => match output.len() > MAX_OUTPUT {
            true => return Err(flood()),
            false => child.wait().await,
        },
    };
    drop(group);
    let _ = timeout(LAST_WORDS, pipe.read_to_end(&mut output)).await;
    match status.map_err(|error| format!("cannot wait for {name}: {error}"))? {
        _ if output.len() > MAX_OUTPUT => Err(flood()),
        status if status.success() => Ok(()),
        status => {
            let end = status.code().map_or_else(|| status.to_string(), |code| format!("exit code {code}"));
            Err(quoting(format!("{name} ended with {end}"), &output))
        }
    }
}

fn start(program: &Path, arguments: &[String], folder: &Path) -> io::Result<(Child, ProcessGroup, pipe::Receiver)> {
    let (reader, writer) = io::pipe()?;
    let reader = pipe::Receiver::from_owned_fd(reader.into())?;
    let mut command = Command::new(program);
    command.args(arguments).current_dir(folder).env_clear().envs(environment()).process_group(0);
    let mut running = lock(&RUNNING);
    let child = command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer).kill_on_drop(true).spawn()?;
    let leader = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)).expect("it has not been waited for");
    running.push(leader);
    Ok((child, ProcessGroup(leader), reader))
}

/// reconcile's environment without its private variables, and without others that repeat one of their secrets.
fn environment() -> Vec<(OsString, OsString)> {
    let is_private = |name: &OsStr| PRIVATE.iter().any(|start| name.to_string_lossy().starts_with(start));
    let is_secret = |name: &OsStr| ["_URL", "_KEY", "PASSWORD"].iter().any(|end| name.to_string_lossy().ends_with(end));
    let (private, mut others): (Vec<_>, Vec<_>) = env::vars_os().partition(|(name, _)| is_private(name));
    for (_, secret) in private.iter().filter(|(name, value)| is_secret(name) && !value.is_empty()) {
        let secret = secret.to_string_lossy();
        // A pod's manifest builds a URL from another variable, as in postgres://user:$(PASSWORD)@host.
        let is_password_in_it = |value: &OsStr| secret.contains(&format!(":{}@", value.display()));
        others.retain(|(_, value)| *value != *secret && !is_password_in_it(value));
    }
    others
}
