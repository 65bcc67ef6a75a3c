//! Finds the servers' programs, and installs those that are missing from conda-forge.

use std::env;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

const KUBERNETES_VERSION: &str = "1.34";

pub(crate) fn etcd() -> PathBuf {
    installed("etcd").unwrap_or_else(|| install("etcd").join("bin/etcd"))
}

/// `kube-apiserver` or `kube-controller-manager`.
pub(crate) fn kubernetes(program: &str) -> PathBuf {
    let from_conda = |version: &str| install(&format!("kubernetes-server={version}")).join("bin").join(program);
    match env::var("SANDBOX_KUBERNETES_VERSION") {
        Ok(version) => from_conda(&version),
        Err(_) => installed(program).unwrap_or_else(|| from_conda(KUBERNETES_VERSION)),
    }
}

/// The path of kubectl 1.34. One on `PATH` is not used, since benchmarks compare with this version.
pub fn kubectl() -> PathBuf {
    install(&format!("kubernetes-client={KUBERNETES_VERSION}")).join("bin/kubectl")
}

/// The folder that holds `bin/postgres` and `bin/initdb`.
pub(crate) fn postgres_prefix() -> PathBuf {
    let linked =
        on_path("postgres").and_then(|program| Some(program.canonicalize().ok()?.parent()?.parent()?.to_owned()));
    let debian = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    linked
        .into_iter()
        .chain(debian.map(|entry| entry.path()))
        .filter(|_| may_use_installed())
        .find(|prefix| prefix.join("bin/initdb").is_file() && prefix.join("bin/postgres").is_file())
        .unwrap_or_else(|| install("postgresql"))
}

fn installed(server: &str) -> Option<PathBuf> {
    on_path(server).filter(|_| may_use_installed())
}

fn may_use_installed() -> bool {
    env::var_os("SANDBOX_IGNORE_INSTALLED").is_none()
}

pub(crate) fn on_path(program: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(program)).find(|path| path.is_file())
}

pub(crate) fn servers_folder() -> PathBuf {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap();
    let folder = env::var_os("SANDBOX_SERVERS").map_or_else(|| workspace.join("target/servers"), PathBuf::from);
    fs::create_dir_all(&folder).unwrap_or_else(|error| panic!("cannot create {}: {error}", folder.display()));
    folder.canonicalize().unwrap()
}

/// Returns the package's own prefix. A prefix cannot be moved into place, so a marker tells a
/// finished one from an interrupted one.
fn install(spec: &str) -> PathBuf {
    let folder = servers_folder();
    let prefix = folder.join(spec.replace('=', "-"));
    let marker = prefix.join(".complete");
    if marker.exists() {
        return prefix;
    }
    let lock = File::options().create(true).append(true).read(true).open(folder.join(".lock")).unwrap();
    lock.lock().expect("lock the servers' folder");
    if marker.exists() {
        return prefix;
    }
    // Not `eprintln!`, which the test harness holds back.
    let _ = writeln!(std::io::stderr(), "installing {spec} from conda-forge into {}", prefix.display());
    let _ = fs::remove_dir_all(&prefix);
    // Installers inherit the lock, so one that outlives us still keeps the next one out.
    let run_locked = |command: &mut Command| run(command.stdin(lock.try_clone().unwrap()));
    if let Some(micromamba) = on_path("micromamba") {
        run_locked(
            Command::new(micromamba)
                .args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix"])
                .arg(&prefix)
                .arg(spec),
        );
    } else {
        let venv = folder.join("py-rattler");
        let python = venv.join("bin/python");
        if !venv.join(".complete").exists() {
            assert!(on_path("python3").is_some(), "installing {spec} needs micromamba or python3 on PATH");
            run_locked(Command::new("python3").args(["-m", "venv", "--clear"]).arg(&venv));
            run_locked(Command::new(&python).args(["-m", "pip", "install", "--quiet", "py-rattler"]));
            File::create(venv.join(".complete")).unwrap();
        }
        run_locked(Command::new(python).args(["-c", include_str!("install.py")]).arg(&prefix).arg(spec));
    }
    File::create(marker).unwrap();
    prefix
}

/// Runs a set-up command, and panics with its output if it fails.
pub(crate) fn run(command: &mut Command) {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(
        output.status.success(),
        "{command:?} failed:\n{}{}",
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr)
    );
}
