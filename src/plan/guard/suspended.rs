//! A suspended instance stays suspended.

use super::edits::{Edit, Edits, amount};
use crate::{
    model::{Change, Object},
    profile::{Profile, quantity::Quantity},
};

/// Takes the replica count out of the change to a suspended instance, and says so.
pub fn keep_suspended(profile: &Profile, live: &Object, change: &mut Change) -> Option<String> {
    let replicas = profile.replicas.as_ref().filter(|_| !change.is_empty() && profile.is_suspended(live))?;
    let edits = Edits::of(profile, live, change);
    let was_zero = |edit: &&Edit| amount(edit.old) == Some(Quantity::ZERO) && !edit.is_in_dropped_item;
    let woken: Vec<_> = edits.all.iter().filter(|edit| edits.is_at(replicas, edit)).filter(was_zero).collect();
    if woken.is_empty() {
        return None;
    }
    *change = edits.without(change, &woken);
    Some(format!("suspended: {replicas} stays 0"))
}
