//! The table of services, and the lines about their rollouts.

use super::{
    Page, Tone,
    progress::{Progress, RolloutProgress},
    services::{ServiceSummary, UNKNOWN_HEALTH},
};
use crate::model::{HealthLabel, text};

const HEADING: [&str; 4] = ["SERVICE", "INSTANCES", "VERSIONS", "HEALTH"];
const MOST_VERSIONS: usize = 4;
const LONGEST_VERSION: usize = 30;

pub fn draw(page: &mut Page, services: &[ServiceSummary], expand: bool) {
    let cells: Vec<_> = services.iter().map(|service| (versions(service, expand), health(service))).collect();
    let names = services.iter().map(|service| console::measure_text_width(&service.name));
    let taken = names.max().unwrap_or(0).max(HEADING[0].len()) + HEADING[1].len() + 6;
    let room = page.width().map_or(usize::MAX, |width| width.saturating_sub(taken));
    // The health gets up to half of the room, or what the versions leave.
    let longest_versions = cells.iter().map(|(versions, _)| versions.join(", ").len()).max().unwrap_or(0);
    let longest_health = cells.iter().map(|(_, health)| health.join(", ").len()).max().unwrap_or(0);
    let for_health = longest_health.min((room / 2).max(room.saturating_sub(longest_versions)));

    let mut rows = vec![HEADING.map(|title| (Tone::Strong, title.to_owned()))];
    for (service, (versions, health)) in services.iter().zip(&cells) {
        let (versions, health) = (wrapped(versions, room - for_health), wrapped(health, for_health));
        for line in 0..versions.len().max(health.len()) {
            let once = |text: String| (Tone::Plain, if line == 0 { text } else { String::new() });
            let tone = if line == 0 && service.unhealthy > 0 { Tone::Bad } else { Tone::Plain };
            rows.push([
                once(service.name.clone()),
                once(format!("{:>1$}", text::number(service.instances), HEADING[1].len())),
                (Tone::Plain, versions.get(line).cloned().unwrap_or_default()),
                (tone, health.get(line).cloned().unwrap_or_default()),
            ]);
        }
    }
    page.table(0, &rows);
    page.blank();

    let rollouts: Vec<_> = services.iter().filter_map(|it| Some((it, it.rollout.as_ref()?))).collect();
    rollouts.iter().for_each(|(service, progress)| rollout(page, service, progress));
    if !rollouts.is_empty() {
        page.blank();
    }
}

fn versions(service: &ServiceSummary, expand: bool) -> Vec<String> {
    // Just one more takes the same room as saying so.
    let most = if expand || service.versions.len() <= MOST_VERSIONS + 1 { usize::MAX } else { MOST_VERSIONS };
    let mut parts = Vec::new();
    for in_use in service.versions.iter().take(most) {
        let without_registry = in_use.version.rsplit('/').next().unwrap_or_default();
        let version =
            if expand { in_use.version.as_str().into() } else { text::shortened(without_registry, LONGEST_VERSION) };
        parts.push(match in_use.instances == service.instances {
            true => version.into_owned(),
            false => format!("{version} ({})", text::number(in_use.instances)),
        });
    }
    if service.versions.len() > most {
        parts.push(format!("and {} more", text::number(service.versions.len() - most)));
    }
    parts
}

/// The worst first.
fn health(service: &ServiceSummary) -> Vec<String> {
    let others = [HealthLabel::Updating, HealthLabel::Unverified, HealthLabel::Ready].map(HealthLabel::name);
    let others = [UNKNOWN_HEALTH].into_iter().chain(others);
    let others = others.map(|word| (service.health.get(word).copied().unwrap_or(0), word));
    let counts = [(service.unhealthy, "unhealthy")].into_iter().chain(others).filter(|(count, _)| *count > 0);
    counts.map(|(count, word)| format!("{} {word}", text::number(count))).collect()
}

/// The parts with commas between them, in lines that break only there.
fn wrapped(parts: &[String], width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for part in parts {
        match lines.last_mut() {
            Some(line) if line.len() + part.len() + 2 <= width => *line += &format!(", {part}"),
            _ => lines.push(part.clone()),
        }
    }
    if lines.is_empty() { vec!["-".into()] } else { lines }
}

pub fn rollout(page: &mut Page, service: &ServiceSummary, rollout: &RolloutProgress) {
    let done = rollout.count(Progress::Passed) + rollout.count(Progress::Settled);
    let least = if rollout.all_counted { "" } else { "at least " };
    let mut counts = format!("{} of {least}{} done", text::number(done), text::number(rollout.progress.values().sum()));
    for step in [Progress::Pending, Progress::Failed, Progress::Held].into_iter().filter(|it| rollout.count(*it) > 0) {
        counts += &format!(", {} {}", text::number(rollout.count(step)), step.name());
    }
    let tone = if service.halt.is_some() { Tone::Bad } else { Tone::Note };
    page.prose(0, &[(tone, "rollout  "), (Tone::Strong, &service.name), (Tone::Plain, &format!("  {counts}"))]);
    let start = match rollout.started_by.as_ref().zip(rollout.started) {
        Some((who, time)) => format!("started by {who}, {}", text::time(time)),
        None => "approved, and not started yet".into(),
    };
    page.prose(4, &[(Tone::Faint, &start)]);
    let canary = rollout.last_canary_by.as_ref().zip(rollout.last_canary);
    if let Some((who, time)) = canary.filter(|_| rollout.last_canary_by != rollout.started_by) {
        page.prose(4, &[(Tone::Faint, &format!("latest canary by {who}, {}", text::time(time)))]);
    }
    page.prose(4, &[(Tone::Plain, &format!("waits for {}", rollout.waits_for))]);
}
