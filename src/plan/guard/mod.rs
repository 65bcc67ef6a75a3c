//! Guards on one instance's change.

use super::Standing;
use crate::{
    model::{Change, Diagnostic, Object},
    profile::{Profile, compare::scalar_text, version},
};

/// Refuses a lower version, unless the instance's own upgrade to the current one failed.
pub fn downgrade(profile: &Profile, live: &Object, after: &Object, standing: &Standing) -> Result<(), Diagnostic> {
    for path in &profile.versions {
        let [old, new] = [live, after].map(|object| object.get(path).and_then(scalar_text));
        let upgrade_failed = standing.failure.is_some() && standing.unhealthy_after.contains(path);
        if let Some((old, new)) = old.zip(new)
            && version::is_lower(new, old)
            && !upgrade_failed
        {
            return Err(Diagnostic::new(format!("{path} would go down from {old} to {new}")).hint(
                "data that a newer version has migrated may not open in an older one; \
                 pass --allow-downgrade if this is meant",
            ));
        }
    }
    Ok(())
}

/// Takes the replica count out of the change to a suspended instance, and says so.
pub fn keep_suspended(profile: &Profile, live: &Object, change: &mut Change) -> Option<String> {
    let replicas = profile.replicas.as_ref().filter(|_| profile.is_suspended(live))?;
    let before = change.fields.len();
    change.fields.retain(|field| !replicas.starts_with(&field.path));
    (change.fields.len() < before).then(|| format!("suspended: {replicas} stays 0"))
}

/// Says when a new version is going to do nothing.
pub fn pinned_image(profile: &Profile, live: &Object, change: &Change) -> Option<String> {
    let pin = profile.pinned_image.as_ref()?;
    (profile.changes_version(change) && profile.is_pinned(&change.applied_to(live)))
        .then(|| format!("the image is pinned by {pin}, so the new version does nothing until that is cleared"))
}
