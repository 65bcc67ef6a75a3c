//! Programs that conda-forge lacks, from Debian's packages.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::install::{on_path, run, servers_folder};
use super::supervisor::Scratch;

/// The path of promtool, which conda-forge's Prometheus leaves out.
pub fn promtool() -> PathBuf {
    on_path("promtool").unwrap_or_else(|| unpacked("prometheus").join("usr/bin/promtool"))
}

/// The folder that holds the package, and those of its dependencies that the machine lacks.
pub(crate) fn unpacked(package: &str) -> PathBuf {
    let folder = servers_folder();
    let prefix = folder.join(package);
    let lock = File::options().create(true).append(true).open(folder.join(format!(".{package}-lock"))).unwrap();
    lock.lock().expect("lock the package's folder");
    if !prefix.join(".complete").exists() {
        unpack(package, &prefix);
        File::create(prefix.join(".complete")).unwrap();
    }
    prefix
}

/// With folders of its own, apt needs no root and installs nothing.
fn unpack(package: &str, prefix: &Path) {
    assert!(on_path("apt-get").is_some(), "these tests need {package} on PATH, or apt-get to fetch it with");
    let _ = fs::remove_dir_all(prefix);
    let downloads = Scratch::new();
    let [lists, archives] = ["lists", "archives"].map(|name| downloads.path.join(name));
    for folder in [&lists.join("partial"), &archives.join("partial"), prefix] {
        fs::create_dir_all(folder).unwrap();
    }
    let apt = |arguments: &[&str]| {
        let options = [
            format!("-oDir::State::Lists={}", lists.display()),
            format!("-oDir::Cache={}", downloads.path.display()),
            "-oDebug::NoLocking=true".to_owned(),
        ];
        run(Command::new("apt-get").args(options).args(arguments));
    };
    apt(&["update"]);
    apt(&["install", "--yes", "--download-only", "--no-install-recommends", package]);
    let files = fs::read_dir(archives).unwrap().map(|entry| entry.unwrap().path());
    for file in files.filter(|path| path.extension().is_some_and(|extension| extension == "deb")) {
        run(Command::new("dpkg-deb").arg("--extract").arg(file).arg(prefix));
    }
}
