//! What force-delete shows before and after it acts.

use std::path::Path;

use jiff::Timestamp;
use serde::Serialize;

use super::{
    Page, Tone,
    instance::{ConditionJson, conditions, conditions_json, section},
    json::{Identity, VERSION},
};
use crate::{
    force_delete::{DeletionTarget, Removal},
    model::{Diagnostic, RunId, text},
};

/// Why an instance is stuck, and what force would leave behind.
pub fn target(page: &mut Page, target: &DeletionTarget, hold: Option<&Diagnostic>, now: Timestamp) {
    let (instance, platform) = (&target.instance, target.profile.platform());
    let live = &instance.live;
    let deletion = match live.deleted_at {
        Some(since) => {
            (Tone::Plain, format!("being deleted since {since} ({})", text::duration(text::age(since, now))))
        }
        None if target.is_orphaned_binding() => (Tone::Bad, "LIVE: it is not being deleted".into()),
        None => (Tone::Bad, "LIVE: it is not being deleted, and its data would be lost".into()),
    };
    page.line(&[(Tone::Strong, &instance.id.to_string()), (Tone::Plain, &format!("  {}", instance.id.kind.name))]);
    page.prose(2, &[(deletion.0, &deletion.1)]);
    if target.is_orphaned_binding() {
        page.prose(2, &[(Tone::Plain, &format!("its instance, {}, is gone", target.row.id.name))]);
    }
    if let Some(failure) = platform.deletion_failure(live) {
        page.prose(2, &[(Tone::Bad, "deleting failed: "), (Tone::Plain, &target.secrets.redact(&failure))]);
    }
    if let Some(paused) = platform.paused(live) {
        page.prose(
            2,
            &[(Tone::Caution, &format!("{paused}; unpausing it, by removing that annotation, may be enough"))],
        );
    } else if let Some(hold) = hold {
        page.prose(2, &[(Tone::Caution, &hold.message)]);
    }
    page.blank();
    let own = platform.teardown().finalizers;
    let finalizers = live.finalizers.iter().map(|name| match own.contains(&name.as_str()) {
        true => name.clone(),
        false => format!("{name} (not the platform's own: needs --all-finalizers)"),
    });
    section(page, "Finalizers", &finalizers.collect::<Vec<_>>());
    section(page, "Conditions", &conditions(live, &target.secrets));
    if platform.teardown().bindings.is_some() && !target.is_orphaned_binding() {
        let bindings: Vec<_> = target.bindings.iter().map(ToString::to_string).collect();
        section(page, "Bindings, which are deleted first", &bindings);
    }
    page.blank();
}

/// One list for all the targets, to be read before the question.
pub fn at_stake(page: &mut Page, targets: &[DeletionTarget]) {
    let items = lines(targets, targets.iter().map(|target| target.at_stake.clone()));
    if !items.is_empty() {
        section(page, "Left running if force is needed", &items);
        page.blank();
    }
}

/// What is gone, and one list of what is left. `removals` are in the order of the targets.
pub fn summary(page: &mut Page, targets: &[DeletionTarget], removals: &[Removal]) {
    let ended = || targets.iter().zip(removals);
    for (target, _) in ended().filter(|(_, removal)| removal.result.is_ok()) {
        page.line(&[(Tone::Good, "deleted  "), (Tone::Strong, &target.instance.id.to_string())]);
    }
    let items = lines(targets, ended().map(|(target, removal)| left_to_clean_up(target, removal)));
    section(page, "Left to clean up by hand", &items);
}

#[derive(Serialize)]
pub struct DeletionsDocument<'a> {
    version: u32,
    pub run: Option<&'a RunId>,
    pub backup: Option<&'a Path>,
    instances: Vec<TargetJson<'a>>,
}

#[derive(Serialize)]
struct TargetJson<'a> {
    #[serde(flatten)]
    id: Identity<'a>,
    deleting_since: Option<Timestamp>,
    finalizers: &'a [String],
    bindings: Vec<&'a str>,
    conditions: Vec<ConditionJson>,
    left_running_if_forced: Option<String>,
    deleted: bool,
    reason: Option<&'a str>,
    left_to_clean_up: Vec<String>,
}

impl<'a> DeletionsDocument<'a> {
    /// Without `removals` nothing was tried, and `obstacle` may say why.
    pub fn new(targets: &'a [DeletionTarget], removals: &'a [Removal], obstacle: Option<&'a Diagnostic>) -> Self {
        let instances =
            targets.iter().enumerate().map(|(place, it)| TargetJson::new(it, removals.get(place), obstacle));
        Self { version: VERSION, run: None, backup: None, instances: instances.collect() }
    }
}

impl<'a> TargetJson<'a> {
    fn new(target: &'a DeletionTarget, removal: Option<&'a Removal>, obstacle: Option<&'a Diagnostic>) -> Self {
        let live = &target.instance.live;
        let reason = removal.and_then(|removal| removal.result.as_ref().err()).or(obstacle);
        Self {
            id: Identity::from(&target.instance.id),
            deleting_since: live.deleted_at,
            finalizers: &live.finalizers,
            bindings: target.bindings.iter().map(|binding| &*binding.id.name).collect(),
            conditions: conditions_json(live, &target.secrets),
            left_running_if_forced: (!target.at_stake.is_empty()).then(|| target.at_stake.join("; ")),
            deleted: removal.is_some_and(|removal| removal.result.is_ok()),
            reason: reason.map(|why| why.message.as_str()),
            left_to_clean_up: removal.map(|removal| left_to_clean_up(target, removal)).unwrap_or_default(),
        }
    }
}

fn left_to_clean_up(target: &DeletionTarget, removal: &Removal) -> Vec<String> {
    let row = match target.is_orphaned_binding() {
        true => "its instance's row in the portal",
        false => "its row in the portal",
    };
    removal.left_running.iter().cloned().chain(target.is_in_portal.then(|| row.to_owned())).collect()
}

/// Each target's items, which name their target if there are several.
fn lines(targets: &[DeletionTarget], items: impl Iterator<Item = Vec<String>>) -> Vec<String> {
    let mut lines = Vec::new();
    for (target, items) in targets.iter().zip(items) {
        let owner = if targets.len() > 1 { format!("{}: ", target.instance.id) } else { String::new() };
        lines.extend(items.iter().map(|item| format!("{owner}{item}")));
    }
    lines
}
