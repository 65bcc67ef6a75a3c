//! Finds out for `check`, from a few instances of each kind, whether a canary could be judged.

use std::sync::Arc;

use futures::future::join_all;

use crate::{
    health::{self, status},
    model::{Diagnostic, Row, text},
    plan::LiveInstance,
    scan::{self, Reading, Scanner},
};

/// Instances of one kind on one control plane have their signals in common.
const SAMPLE: usize = 8;

/// Each warning once, with the control planes that it holds on.
pub async fn health_warnings(scanner: &Scanner, rows: &[Arc<Row>]) -> Vec<Diagnostic> {
    let batches = scan::batches(rows.iter().filter(|row| row.id.defect().is_none()));
    let found = join_all(batches.values().map(|rows| warning(scanner, rows))).await;

    let mut warnings: Vec<(Diagnostic, Vec<&str>)> = Vec::new();
    for ((plane, _), warning) in batches.keys().zip(found) {
        let Some(warning) = warning else { continue };
        match warnings.iter_mut().find(|(known, _)| *known == warning) {
            Some((_, planes)) => planes.push(plane),
            None => warnings.push((warning, vec![plane])),
        }
    }
    warnings
        .into_iter()
        .map(|(warning, planes)| warning.about(format_args!("on {}", text::some_of(planes, 3))))
        .collect()
}

/// What cannot be read gives no warning, since other checks report that.
async fn warning(scanner: &Scanner, rows: &[Arc<Row>]) -> Option<Diagnostic> {
    let (profile, kind) = (scanner.planner.profile(&rows[0]), &rows[0].id.kind);
    let api = scanner.api(&rows[0].id).await.ok()?;
    let sample = rows.iter().step_by(rows.len().div_ceil(SAMPLE)).cloned().collect();
    let mut running = Vec::new();
    let keep =
        |row, live: Result<_, _>| running.extend(live.map(|live| LiveInstance { row, live, secrets: Vec::new() }));
    scan::fetch(&api, sample, None, keep).await;
    running.retain(|instance| instance.live.deleted_at.is_none() && !profile.is_suspended(&instance.live));

    let errors: Option<Vec<_>> = running.iter().map(|it| status::expression_error(profile, &it.live)).collect();
    if let Some(error) = errors.and_then(|errors| errors.into_iter().min()) {
        let message = format!("no {} can be written, since {error}", kind.name);
        let hint = "correct the expression in the config file; a field that may be absent is written as \
                    status.?phase.orValue('')";
        return Some(Diagnostic::new(message).hint(hint));
    }

    let running: Vec<_> = running.iter().collect();
    let signals = scan::read_signals(scanner, &running, Reading { probe: false, paced: false }).await;
    let mut verifiable = Vec::new();
    for (instance, signals) in running.iter().zip(signals) {
        verifiable.extend(signals.map(|signals| health::can_verify(profile, &instance.live, &signals)));
    }
    (!verifiable.is_empty() && !verifiable.contains(&true)).then(|| health::how_to_verify(profile, kind))
}
