//! The inverse of a change.

use serde_json::Value;

use crate::{
    model::{Change, FieldChange, FieldPath, Object, Source},
    profile::{DesiredField, Profile, compare::same},
};

/// What a past run did, or may have done, to one object.
#[derive(Clone)]
pub struct Undo {
    pub uid: String,
    pub change: Change,
}

#[derive(Default)]
pub struct Restoration {
    pub desired: Vec<DesiredField>,
    /// Fields that somebody has changed since, and that stay as they are.
    pub left_alone: Vec<FieldPath>,
}

impl Undo {
    /// The part that came from these sources, with what came along with it. None given means all.
    pub fn limited_to(mut self, sources: &[Source]) -> Self {
        let Change { fields, created, .. } = &mut self.change;
        if !sources.is_empty() {
            fields.retain(|field| !field.is_intended() || sources.contains(&field.source));
            if !fields.iter().any(|field| field.is_intended() && field.path.is_in_spec()) {
                fields.retain(FieldChange::is_intended);
            }
            created.retain(|parent| fields.iter().any(|field| field.is_intended() && field.path.starts_with(parent)));
        }
        self
    }

    /// The old value of each field that still holds what the run wrote.
    pub fn restoration(&self, profile: &Profile, live: &Object) -> Restoration {
        let mut restoration = Restoration::default();
        for (path, old, written) in self.units(live) {
            let is_now = |value: &Option<Value>| same(profile, &path, value.as_ref(), live.get(&path));
            // A webhook that stamps each update is going to stamp this one too.
            let is_servers =
                self.change.fields.iter().any(|field| field.path == path && field.source == Source::Server);
            if is_now(&written) || is_now(&old) {
                let source = if is_servers { Source::Platform } else { Source::Rollback };
                restoration.desired.push(DesiredField { path, value: old, source });
            } else if !is_servers {
                restoration.left_alone.push(path);
            }
        }
        restoration
    }

    /// Each path with its old and its written value. A created parent is one unit, because the
    /// server would put its defaults back if they were removed one by one.
    fn units(&self, live: &Object) -> Vec<(FieldPath, Option<Value>, Option<Value>)> {
        let created = &self.change.created;
        let mut written = live.clone();
        created.iter().for_each(|parent| written.set(parent, None));
        let written = self.change.applied_to(&written);
        let parents = created.iter().map(|parent| (parent.clone(), None, written.get(parent).cloned()));

        // A counter that asks the broker to act must never go down again.
        let is_own_unit = |field: &&FieldChange| {
            field.source != Source::Platform && !created.iter().any(|parent| field.path.starts_with(parent))
        };
        let fields = self.change.fields.iter().filter(is_own_unit);
        parents.chain(fields.map(|field| (field.path.clone(), field.old.clone(), field.new.clone()))).collect()
    }
}
