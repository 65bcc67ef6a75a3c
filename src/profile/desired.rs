//! A field as somebody wants it.

use serde_json::Value;

use super::Profile;
use crate::model::{Diagnostic, FieldChange, FieldPath, HOLD_ANNOTATION, Object, ROLLOUT_ANNOTATION, Source};

/// One managed field. A value of `None` means that it must be absent.
#[derive(Clone)]
pub struct DesiredField {
    pub path: FieldPath,
    pub value: Option<Value>,
    pub source: Source,
}

impl DesiredField {
    /// The step from the live value to this one, which may be no step at all.
    pub fn against(&self, profile: &Profile, live: &Object) -> FieldChange {
        let (path, new, source) = (self.path.clone(), self.value.clone(), self.source);
        FieldChange { old: live.get(&path).cloned(), new, source, sensitive: profile.is_sensitive(&path), path }
    }
}

/// Refuses a field that the portal may not manage.
pub fn check_manageable(path: &FieldPath) -> Result<(), Diagnostic> {
    if path.is_in_spec() {
        return Ok(());
    }
    if !path.is_in_metadata() {
        let diagnostic =
            Diagnostic::new(format!("{path} is not a field under spec, metadata.annotations or metadata.labels"));
        return Err(match path.keys()[0].as_str() {
            "spec" | "metadata" | "status" | "kind" | "apiVersion" => {
                diagnostic.hint("only fields below those three can be managed; remove the key")
            }
            _ => diagnostic.hint(format!("a key is a path from the object's root; did you mean spec.{path}?")),
        });
    }
    if path.is_annotation() && [HOLD_ANNOTATION, ROLLOUT_ANNOTATION].contains(&path.last_key()) {
        return Err(Diagnostic::new(format!("{path} belongs to reconcile itself"))
            .hint("remove the key; the portal can hold an instance with the hold column"));
    }
    Ok(())
}
