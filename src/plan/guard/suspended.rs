//! A suspended instance stays suspended.

use super::edits::{Edits, amount};
use crate::{
    model::{Change, Object},
    profile::{Profile, compare::same, quantity::Quantity},
};

/// Takes the replica count out of the change to a suspended instance, and says so.
pub fn keep_suspended(profile: &Profile, live: &Object, change: &mut Change) -> Option<String> {
    let replicas = profile.replicas.as_ref().filter(|_| !change.is_empty() && profile.is_suspended(live))?;
    let edits = Edits::of(profile, live, change);
    let woken = edits.all.iter().filter(|edit| edits.is_at(replicas, edit) && amount(edit.old) == Some(Quantity::ZERO));
    let woken: Vec<_> =
        woken.filter(|edit| !edit.is_in_dropped_item).map(|edit| (edit.path.clone(), edit.old.cloned())).collect();
    let mut after = edits.after;
    change.fields.retain_mut(|field| {
        let inside: Vec<_> = woken.iter().filter(|(path, _)| path.starts_with(&field.path)).collect();
        if inside.is_empty() {
            return true;
        }
        if !field.new.as_ref().is_some_and(|value| value.is_array()) {
            return false;
        }
        // The rest of a whole list is still written.
        for (path, zero) in inside {
            after.set(path, zero.clone());
        }
        field.new = after.get(&field.path).cloned();
        !same(profile, &field.path, field.new.as_ref(), field.old.as_ref())
    });
    (!woken.is_empty()).then(|| format!("suspended: {replicas} stays 0"))
}
