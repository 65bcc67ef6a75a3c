//! What the config file and the state store say about single instances.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use serde::Deserialize;
use serde_json::json;

use super::Allowances;
use crate::model::{Change, Diagnostic, Digest, FieldChange, FieldPath, InstanceId, Object, SecretStamp, Source, text};

#[derive(Default)]
pub struct Known {
    pub holds: HashMap<InstanceId, Arc<Hold>>,
    /// The members of rollouts, each with its write if that has not passed.
    pub members: HashMap<InstanceId, Option<LastWrite>>,
    /// The flags of stored approvals.
    pub approved: HashMap<InstanceId, Allowances>,
    /// Changes that have been made three times in a week, and undone each time.
    pub tugs_of_war: HashSet<Rewrite>,
}

pub struct Hold {
    pub reason: Diagnostic,
    /// The sources that it holds. Empty means all of them.
    pub only: Vec<Source>,
}

/// A write that is pending or has failed.
#[derive(Clone)]
pub struct LastWrite {
    pub uid: String,
    /// The instance has failed, or is unhealthy and would be found failed at the next look.
    pub has_failed: bool,
    pub paths: Vec<FieldPath>,
    pub secrets: Vec<SecretStamp>,
}

/// A field of an instance, and a change to it, each as a digest.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
pub struct Rewrite(pub Digest, pub Digest);

impl Hold {
    pub fn is_total(&self) -> bool {
        self.only.is_empty()
    }

    pub fn covers(&self, field: &FieldChange) -> bool {
        self.is_total() || self.only.contains(&field.source)
    }
}

impl Rewrite {
    pub fn of(id: &InstanceId, uid: &str, field: &FieldChange) -> Self {
        let place = Digest::of(&[&id.identity()[..], &[&field.path.to_string()]].concat());
        Self(place, Digest::of(&[uid, &json!([field.old, field.new]).to_string()]))
    }
}

impl Known {
    pub fn check_tug_of_war(&self, id: &InstanceId, live: &Object, change: &Change) -> Result<(), Diagnostic> {
        let mut fields = change.intended().filter(|_| !self.tugs_of_war.is_empty());
        let Some(field) = fields.find(|field| self.tugs_of_war.contains(&Rewrite::of(id, &live.uid, field))) else {
            return Ok(());
        };
        let other = live.last_set(&field.path).filter(|last| last.manager != "reconcile");
        let other = other
            .map_or("something".into(), |last| format!("the field manager {}", text::shortened(&last.manager, 60)));
        Err(Diagnostic::new(format!(
            "{} was written three times in a week, and {other} keeps changing it back",
            field.path
        ))
        .hint("stop that, or take the field out of the portal; --retry-failed then writes it again"))
    }
}
