//! How fast a rollout goes, and what it does with each instance. Pure.

use std::{collections::BTreeMap, time::Duration};

use super::Waves;
use crate::{
    model::Change,
    plan::{Candidate, Detail, InstancePlan, Planner},
};

const SOAK: Duration = Duration::from_secs(30);
/// A new version often starts well and fails in its migrations.
const VERSION_SOAK: Duration = Duration::from_secs(300);

pub struct RolloutOptions {
    pub waves: Waves,
    pub max_in_flight: usize,
    pub max_failures: usize,
    pub timeout: Duration,
    /// The operator's choice, for every instance.
    pub soak: Option<Duration>,
    pub no_wait: bool,
    pub records_events: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    /// Write its spec when its wave comes.
    InWave,
    /// Wait for the trial that an earlier run left open, after writing any metadata.
    Resume,
    /// Write it at once, and do not wait.
    Direct,
    /// Bring its mark up to date, and nothing else.
    Tidy,
}

/// How one service's rollout will go if nothing fails.
pub struct Forecast {
    pub service: String,
    pub resumed: usize,
    pub waves: Vec<usize>,
    pub least_time: Duration,
}

type Member<'a> = (Candidate, &'a InstancePlan);

/// A trial from an earlier run that has neither passed nor failed.
#[derive(PartialEq)]
enum OpenTrial {
    Awake,
    /// The instance has been suspended or pinned since, so it cannot pass.
    Dormant,
}

fn open_trial(planner: &Planner, Detail { instance, standing, .. }: &Detail) -> Option<OpenTrial> {
    if planner.is_undoing() || standing.on_trial.is_empty() || standing.failure.is_some() {
        return None;
    }
    let dormancy = planner.profile(&instance.row).dormancy(&instance.live, &standing.paths_on_trial());
    Some(dormancy.map_or(OpenTrial::Awake, |_| OpenTrial::Dormant))
}

impl RolloutOptions {
    pub fn soak(&self, tries_version: bool) -> Duration {
        self.soak.unwrap_or(if tries_version { VERSION_SOAK } else { SOAK })
    }

    pub fn action(&self, planner: &Planner, plan: &InstancePlan) -> Option<Action> {
        let detail = plan.detail.as_ref().filter(|detail| !detail.is_off_limits)?;
        if detail.is_writable && plan.outcome.change.touches_spec() && !self.no_wait {
            Some(Action::InWave)
        } else if open_trial(planner, detail) == Some(OpenTrial::Awake) && !self.no_wait {
            Some(Action::Resume)
        } else if detail.is_writable {
            Some(Action::Direct)
        } else if planner.is_undoing() {
            (plan.outcome.change.is_empty() && planner.lacks_rollback_mark(detail)).then_some(Action::Tidy)
        } else {
            (detail.standing.is_outdated || self.drops_trial(planner, detail)).then_some(Action::Tidy)
        }
    }

    /// Whether the operator's flags end an open trial without a verdict.
    pub fn drops_trial(&self, planner: &Planner, detail: &Detail) -> bool {
        match open_trial(planner, detail) {
            Some(OpenTrial::Awake) => self.no_wait && detail.standing.unhealthy_after.is_empty(),
            Some(OpenTrial::Dormant) => planner.rules.retry_failed,
            None => false,
        }
    }

    /// Whether this run is going to bring the instance's trial to an end.
    pub fn settles(&self, planner: &Planner, plan: &InstancePlan) -> bool {
        match self.action(planner, plan) {
            Some(Action::InWave | Action::Resume) => true,
            Some(_) => plan.detail.as_ref().is_some_and(|detail| self.drops_trial(planner, detail)),
            None => false,
        }
    }

    pub fn forecast(&self, planner: &Planner, plans: &[InstancePlan]) -> Vec<Forecast> {
        let mut services: BTreeMap<_, (usize, Vec<_>)> = BTreeMap::new();
        for plan in plans {
            let service = plan.outcome.row.service();
            match self.action(planner, plan) {
                Some(Action::InWave) => services.entry(service).or_default().1.push((candidate(planner, plan), plan)),
                Some(Action::Resume) => services.entry(service).or_default().0 += 1,
                _ => {}
            }
        }
        let forecast = |(service, (resumed, mut members)): (&str, (usize, Vec<Member>))| {
            members.sort_by_key(|(candidate, _)| candidate.rank);
            let waves = self.waves.sizes(members.len(), resumed > 0);
            let mut soaks = members.iter().enumerate().map(|(place, (candidate, plan))| {
                let (profile, is_canary) = (planner.profile(&plan.outcome.row), place == 0 && resumed == 0);
                let paths = candidate.paths();
                let has_proof = plan.detail.as_ref().is_some_and(|it| {
                    crate::health::status::of(profile, &it.instance.live, &[])
                        == crate::model::Health::Healthy { confirmed: true }
                });
                match candidate.is_awaited(is_canary) && !has_proof {
                    true => self.soak(is_canary && paths.iter().any(|path| profile.is_version(path))),
                    false => Duration::ZERO,
                }
            });
            let wave_time = |size: &usize| {
                let soaks: Vec<_> = soaks.by_ref().take(*size).collect();
                soaks.chunks(self.max_in_flight).filter_map(|batch| batch.iter().max().copied()).sum::<Duration>()
            };
            let least_time = waves.iter().map(wave_time).sum();
            Forecast { service: service.to_owned(), resumed, waves, least_time }
        };
        services.into_iter().map(forecast).collect()
    }
}

/// The plan must have a duty.
pub fn candidate(planner: &Planner, plan: &InstancePlan) -> Candidate {
    let detail = plan.detail.as_ref().expect("a finding with a duty has its detail");
    let nothing = Change::default();
    planner.candidate(detail, if detail.is_writable { &plan.outcome.change } else { &nothing })
}
