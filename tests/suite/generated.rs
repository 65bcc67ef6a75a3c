//! Completions, man pages and the reference come from the clap definition.
//! `UPDATE_GENERATED=1` rewrites them.

use std::{fs, path::Path};

use clap::Command;
use clap_complete::Shell;

use crate::common::*;

/// The program and each of its commands.
fn commands() -> Vec<Command> {
    let mut program = reconcile::cli::command().term_width(100);
    program.build();
    [&program].into_iter().chain(program.get_subcommands()).cloned().collect()
}

fn assert_current(path: &str, expected: &[u8]) {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
    if std::env::var_os("UPDATE_GENERATED").is_some() {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, expected).unwrap();
    }
    assert!(
        fs::read(file).is_ok_and(|found| found == expected),
        "{path} is stale: UPDATE_GENERATED=1 cargo test generated"
    );
}

#[test]
fn the_completions_are_what_the_binary_prints() {
    let files = [
        (Shell::Bash, "reconcile.bash"),
        (Shell::Zsh, "_reconcile"),
        (Shell::Fish, "reconcile.fish"),
        (Shell::PowerShell, "_reconcile.ps1"),
    ];
    for (shell, file) in files {
        let printed = std::process::Command::new(BINARY).args(["completions", &shell.to_string()]).output().unwrap();
        assert_says(&String::from_utf8_lossy(&printed.stdout), &["force-delete", "max-in-flight"]);
        assert_current(&format!("completions/{file}"), &printed.stdout);
    }
}

#[test]
fn the_man_pages_are_current() {
    for command in commands() {
        let (man, mut page) = (clap_mangen::Man::new(command), Vec::new());
        man.render(&mut page).unwrap();
        assert_current(&format!("docs/man/{}", man.get_filename()), &page);
    }
}

#[test]
fn the_reference_is_current() {
    let mut page = String::from(
        "# Command reference\n\nGenerated from the program's own help. Every command also takes the flags under Settings and Output.\n",
    );
    for (place, command) in commands().into_iter().enumerate() {
        let name = command.get_bin_name().unwrap_or(command.get_name()).to_owned();
        let mut command = command.mut_args(|arg| if place > 0 && arg.is_global_set() { arg.hide(true) } else { arg });
        let help: Vec<_> = command.render_help().to_string().lines().map(|line| line.trim_end().to_owned()).collect();
        page += &format!("\n## {name}\n\n```text\n{}\n```\n", help.join("\n"));
    }
    assert_current("docs/cli.md", page.as_bytes());
}
