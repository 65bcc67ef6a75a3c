//! Runs probes, within limits of time, output and number.

mod command;
mod url;

use std::{collections::HashMap, sync::Mutex, time::Duration};

pub use command::exit_with_probes;
use tokio::{
    sync::Semaphore,
    time::{Instant, sleep_until, timeout},
};

use super::lock;
use crate::{
    health::ProbeResult,
    model::text,
    plan::LiveInstance,
    profile::{Context, Probe, ProbeTarget, Profile},
    web,
};

const AT_ONCE: usize = 16;
/// The least time between two paced probes of one instance.
const INTERVAL: Duration = Duration::from_secs(1);
const MAX_OUTPUT: usize = 1024 * 1024;
const MAX_QUOTED: usize = 300;

pub struct Prober {
    turns: Semaphore,
    /// When each object, by UID, was last probed.
    probed: Mutex<HashMap<String, Instant>>,
    client: web::Client,
}

impl Default for Prober {
    fn default() -> Self {
        Self { turns: Semaphore::new(AT_ONCE), probed: Mutex::default(), client: web::Client::default() }
    }
}

impl Prober {
    /// `None` if the profile has no probe.
    pub async fn run(&self, profile: &Profile, instance: &LiveInstance, is_paced: bool) -> Option<ProbeResult> {
        let probe = profile.probe.as_ref()?;
        let last = lock(&self.probed).get(&instance.live.uid).copied();
        if let Some(last) = last.filter(|_| is_paced) {
            sleep_until(last + INTERVAL).await;
        }
        let _turn = self.turns.acquire().await;
        lock(&self.probed).insert(instance.live.uid.clone(), Instant::now());
        // Boxed, since there is one of these futures for each of thousands of instances.
        Some(match timeout(probe.timeout, Box::pin(self.attempt(probe, instance))).await {
            Ok(Ok(())) => ProbeResult::Passed,
            Ok(Err(why)) => ProbeResult::Failed(why),
            Err(_) => ProbeResult::Failed(format!("it did not finish within {}", text::duration(probe.timeout))),
        })
    }

    async fn attempt(&self, probe: &Probe, instance: &LiveInstance) -> Result<(), String> {
        let target = probe.target(&Context::new(&instance.row, &instance.live));
        match target.map_err(|diagnostic| diagnostic.message)? {
            ProbeTarget::Command { program, arguments } => command::run(&program, &arguments, &probe.folder).await,
            ProbeTarget::Url(url) => url::get(&self.client, url).await,
        }
    }
}

fn flood() -> String {
    format!("its output is larger than the limit of {} MiB", MAX_OUTPUT / 1024 / 1024)
}

/// The failure, with the last line that the probe printed or answered.
fn quoting(failure: String, output: &[u8]) -> String {
    let output = String::from_utf8_lossy(output);
    let Some(line) = output.lines().map(str::trim).rfind(|line| !line.is_empty()) else { return failure };
    match line.char_indices().nth(MAX_QUOTED) {
        None => format!("{failure}: {line}"),
        // Between words, since half of a secret would no longer be recognised as one.
        Some((end, _)) => format!("{failure}: {}…", line[..end].trim_end_matches(|c: char| !c.is_whitespace())),
    }
}
