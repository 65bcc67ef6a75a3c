//! What force-delete shows before and after it acts.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    Page, Tone,
    instance::{conditions, conditions_json, section},
};
use crate::{
    force_delete::DeletionTarget,
    model::{Diagnostic, text},
};

/// Why an instance is stuck, and what force would leave behind.
pub fn target(page: &mut Page, target: &DeletionTarget, hold: Option<&Diagnostic>, now: Timestamp) {
    let (instance, platform) = (&target.instance, target.profile.platform());
    let live = &instance.live;
    let standing = match live.deleted_at {
        Some(since) => {
            (Tone::Plain, format!("being deleted since {since} ({})", text::duration(text::age(since, now))))
        }
        None => (Tone::Bad, "LIVE: it is not being deleted, and its data would be lost".into()),
    };
    page.line(&[(Tone::Strong, &instance.id.to_string()), (Tone::Plain, &format!("  {}", instance.id.kind.name))]);
    page.prose(2, &[(standing.0, &standing.1)]);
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
    if platform.teardown().bindings.is_some() {
        let bindings: Vec<_> = target.bindings.iter().map(ToString::to_string).collect();
        section(page, "Bindings, which are deleted first", &bindings);
    }
    if let Some(orphan) = platform.left_running(live) {
        section(page, "Left running if force is needed", &[orphan]);
    }
    page.blank();
}

pub fn target_json(target: &DeletionTarget) -> Value {
    let live = &target.instance.live;
    let bindings: Vec<_> = target.bindings.iter().map(|binding| &binding.id.name).collect();
    json!({
        "deleting_since": live.deleted_at, "finalizers": live.finalizers, "bindings": bindings,
        "conditions": conditions_json(live, &target.secrets),
        "left_running_if_forced": target.profile.platform().left_running(live),
    })
}

pub fn leftovers(page: &mut Page, items: &[String]) {
    section(page, "Left to clean up by hand", items);
}
