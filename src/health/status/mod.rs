//! The status signal: what an object says about itself.

mod conditions;
mod conventions;
mod counts;
mod crossplane;
mod expressions;
mod fields;
mod vocabulary;

use jiff::Timestamp;

use crate::{
    model::{Diagnostic, FieldPath, Health, Object},
    profile::{
        Profile, Proof,
        compare::scalar_text,
        platform::{PlatformName, has_crossplane_shape},
    },
};

/// The verdict of the object's status. `written` are the paths of the change that is being watched, if any.
pub fn of(profile: &Profile, live: &Object, written: &[FieldPath]) -> Health {
    let of_platform = match profile.platform_name() {
        PlatformName::ServiceCatalog | PlatformName::Korifi => Some(profile.platform().health(live)),
        PlatformName::Crossplane => Some(crossplane::health(live)),
        PlatformName::Generic => has_crossplane_shape(live).then(|| crossplane::health(live)),
    };
    let health = match (of_platform, &profile.health) {
        (Some(health), _) if !health.is_healthy() => health,
        // Whoever adds expressions to a broker's word wants them to hold for a soak.
        (_, Some(expressions)) => expressions::health(expressions, live, !written.is_empty()),
        (of_platform, None) => of_platform.unwrap_or_else(|| conventions::health(live)),
    };
    match profile.proof_for(live, written) {
        Some(proof) if health.is_healthy() => lacking(proof, live).map_or(health, Health::NotObserved),
        _ => health,
    }
}

/// Why the config file's `health` cannot be evaluated on this object.
pub fn expression_error(profile: &Profile, live: &Object) -> Option<String> {
    let expressions = profile.health.as_ref().filter(|expressions| !expressions.is_built_in)?;
    expressions::first_that_holds(expressions, live).err()
}

/// The verdict of a claim's composite, which is the only place where a broken composition shows.
pub fn of_composite(composite: &Object) -> Health {
    let about = |why: &str| format!("composite {}: {why}", composite.name());
    match crossplane::health(composite) {
        Health::NotObserved(why) => Health::NotObserved(about(&why)),
        Health::Unhealthy(why) => Health::Unhealthy(about(&why)),
        health => health,
    }
}

/// The report that the last update failed, whoever made it. `health` is the verdict of [`of`].
pub fn failed_update(profile: &Profile, live: &Object, health: &Health, now: Timestamp) -> Option<Diagnostic> {
    profile.platform().failed_update(live, now).or_else(|| match health {
        Health::Failed(why) => Some(Diagnostic::new(format!("its last update failed: {why}"))),
        _ => None,
    })
}

/// Why the proof does not hold.
fn lacking(Proof { spec, status }: &Proof, live: &Object) -> Option<String> {
    let asked = live.get(spec).and_then(scalar_text)?;
    let Some(actual) = live.get(status).and_then(scalar_text) else {
        return Some(format!("{status} is not set"));
    };
    // 16.4 is what a request for 16 gives.
    let holds = actual.strip_prefix(asked).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
    (!holds).then(|| format!("{status} is still {actual}"))
}
