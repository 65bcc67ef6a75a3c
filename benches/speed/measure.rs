//! Times and sizes.

use std::{
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use sandbox::Invocation;

pub fn seconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

fn silenced(invocation: Invocation) -> Command {
    let mut command = invocation.into_command();
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

/// A run with another exit code did other work, so it ends the benchmark.
pub fn run(invocation: Invocation, code: i32) -> f64 {
    let mut command = silenced(invocation);
    let start = Instant::now();
    let status = command.status().unwrap();
    let took = start.elapsed().as_secs_f64();
    assert_eq!(status.code(), Some(code), "{:?}", command.get_args());
    took
}

/// Each round's figures, after one round to warm up.
pub fn samples<const N: usize>(rounds: usize, mut round: impl FnMut() -> [f64; N]) -> Vec<[f64; N]> {
    round();
    (0..rounds).map(|_| round()).collect()
}

pub fn median_of_each<const N: usize>(samples: &[[f64; N]]) -> [f64; N] {
    std::array::from_fn(|figure| {
        let mut values: Vec<_> = samples.iter().map(|sample| sample[figure]).collect();
        values.sort_by(f64::total_cmp);
        values[values.len() / 2]
    })
}

pub fn medians<const N: usize>(rounds: usize, round: impl FnMut() -> [f64; N]) -> [f64; N] {
    median_of_each(&samples(rounds, round))
}

/// Peak resident memory in MB, from a run of its own. Linux only; zero elsewhere.
pub fn megabytes(invocation: Invocation) -> f64 {
    watch_memory(invocation, Duration::from_millis(1)).0
}

/// The same with the exit code, looking at this interval.
pub fn watch_memory(invocation: Invocation, interval: Duration) -> (f64, Option<i32>) {
    let mut child = silenced(invocation).spawn().unwrap();
    let mut peak = 0.0;
    loop {
        if let Some(status) = child.try_wait().unwrap() {
            return (peak * 1024.0 / 1e6, status.code());
        }
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let kibibytes =
            status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse().ok());
        peak = kibibytes.unwrap_or(peak);
        std::thread::sleep(interval);
    }
}

pub fn heading(title: &str, columns: &[&str]) {
    println!("\n## {title}\n\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}
