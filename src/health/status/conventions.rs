//! What a status means by the conventions that most operators follow.

use serde_json::Value;

use super::{conditions, counts, fields};
use crate::model::{Health, Object};

/// What one part of a status says. The last of these that any part shows decides.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sign {
    Good,
    /// Too little to call it unhealthy, and too much to call it healthy.
    Unclear,
    /// Health is lacking, which a running operation would explain.
    NotReady,
    InProgress,
    NotObserved,
    /// An error. Many operators stop counting generations at one, and calling that busy would block its repair.
    Trouble,
    GivenUp,
}

#[derive(Default)]
pub struct Signs(Option<(Sign, String)>);

impl Signs {
    /// Of equal signs, the first names the cause.
    pub fn add(&mut self, sign: Sign, cause: impl FnOnce() -> String) {
        if self.0.as_ref().is_none_or(|(worst, _)| sign > *worst) {
            self.0 = Some((sign, if sign > Sign::Unclear { cause() } else { String::new() }));
        }
    }
}

pub fn health(live: &Object) -> Health {
    let Some(status) = live.at(&["status"]) else { return Health::NoSignal };
    let mut signs = Signs::default();
    let conditions = conditions::Conditions::of(status);
    conditions.read(live, &mut signs);
    fields::read(live, status, &mut signs);
    counts::read(live, status, &mut signs);

    let observed = conditions.main_generation().or(observed_generation(status)).or(conditions.newest_generation());
    if let Some(cause) = lag(live, observed) {
        signs.add(Sign::NotObserved, || cause);
    }
    match signs.0 {
        None | Some((Sign::Unclear, _)) => Health::NoSignal,
        Some((Sign::Good, _)) => Health::Healthy { confirmed: false },
        Some((Sign::NotReady | Sign::Trouble, cause)) => Health::Unhealthy(cause),
        Some((Sign::InProgress, cause)) => Health::InProgress(cause),
        Some((Sign::NotObserved, cause)) => Health::NotObserved(cause),
        Some((Sign::GivenUp, cause)) => Health::Failed(cause),
    }
}

/// The generation that a status or a condition is about. Zero is what Go writes for a field that nobody sets.
pub fn observed_generation(report: &Value) -> Option<i64> {
    const SPELLINGS: [&str; 6] = [
        "observedGeneration",
        "observed_generation",
        "ObservedGeneration",
        "lastObservedGeneration",
        "reconciledGeneration",
        "lastReconciledGeneration",
    ];
    let value = SPELLINGS.iter().find_map(|key| report.get(key))?;
    value.as_i64().or_else(|| value.as_str()?.parse().ok()).filter(|generation| *generation != 0)
}

/// Says so if the `observed` generation is not the current one.
pub fn lag(live: &Object, observed: Option<i64>) -> Option<String> {
    let (current, observed) = live.generation.zip(observed).filter(|_| live.is_newer_than(observed))?;
    Some(format!("the platform has not acted on its current spec: generation {current}, observedGeneration {observed}"))
}
