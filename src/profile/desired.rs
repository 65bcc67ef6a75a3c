//! A field as somebody wants it.

use serde_json::Value;

use super::Profile;
use crate::model::{Diagnostic, FieldChange, FieldPath, Object, Segment, Source, redact, select};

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
        let public = profile.public_at(&path, live);
        let sensitive = profile.is_sensitive(&path) || (!public.contains(&path) && self.is_secret_in_its_list(live));
        FieldChange { old: live.get(&path).cloned(), new, source, sensitive, public, path }
    }

    /// Whether its neighbours mark it as a secret, as `name: DB_PASSWORD` does for `value`. The
    /// change holds the value alone, so that cannot be seen later.
    fn is_secret_in_its_list(&self, live: &Object) -> bool {
        let Some(depth) = self.path.segments().iter().position(Segment::is_item) else { return false };
        let Ok(located) = live.locate(&self.path) else { return true };
        let (list_path, inside) = (located.prefix(depth), &located.segments()[depth..]);
        let mut after = live.clone();
        after.set(&located, self.value.clone());
        [live, &after].into_iter().any(|object| {
            let Some((list, value)) = object.get(&list_path).zip(object.get(&located)) else { return false };
            let shown_in_list = redact::mask(&list_path, list, false);
            select(&shown_in_list, inside) != Some(&redact::mask(&self.path, value, false))
        })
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
        return Err(match path.keys()[0] {
            "spec" | "metadata" | "status" | "kind" | "apiVersion" => {
                diagnostic.hint("only fields below those three can be managed; remove the key")
            }
            _ => diagnostic.hint(format!("a key is a path from the object's root; did you mean spec.{path}?")),
        });
    }
    match path.last_key() {
        key if path.is_annotation() && key.starts_with("reconcile/") => {
            Err(Diagnostic::new(format!("{path} belongs to reconcile itself"))
                .hint("remove the key; the portal can hold an instance with the hold column"))
        }
        "crossplane.io/paused" if path.is_annotation() => Err(Diagnostic::new(format!(
            "{path} is not the portal's to write: it stops Crossplane's updates and deletions"
        ))
        .hint("remove the key; the portal can hold an instance with the hold column")),
        _ => Ok(()),
    }
}
