//! How fast a rollout goes, and what it does with each instance. Pure.

use std::{collections::BTreeMap, time::Duration};

use crate::{
    config::Waves,
    model::Change,
    plan::{Candidate, Finding, Planner},
};

const SOAK: Duration = Duration::from_secs(30);
/// A new version often starts well and fails in its migrations.
const VERSION_SOAK: Duration = Duration::from_secs(300);

pub struct Pace {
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
pub enum Duty {
    /// Write its spec when its wave comes.
    InWave,
    /// Wait for the trial that an earlier run left open, after writing any metadata.
    Resume,
    /// Write it at once, and do not wait.
    Direct,
    /// Take void entries out of its mark.
    Tidy,
}

/// How one service's rollout will go if nothing fails.
pub struct Forecast {
    pub service: String,
    pub resumed: usize,
    pub waves: Vec<usize>,
    pub least_time: Duration,
}

type Member<'a> = (Candidate, &'a Finding);

impl Pace {
    pub fn soak(&self, tries_version: bool) -> Duration {
        self.soak.unwrap_or(if tries_version { VERSION_SOAK } else { SOAK })
    }

    pub fn duty(&self, planner: &Planner, finding: &Finding) -> Option<Duty> {
        let detail = finding.detail.as_ref().filter(|detail| !detail.is_off_limits)?;
        let standing = &detail.standing;
        let is_open = !planner.is_undoing() && !standing.on_trial.is_empty() && standing.failure.is_none();
        let profile = planner.profile(&finding.outcome.row);
        let is_dormant = is_open && profile.dormancy(&detail.subject.live, &standing.paths_on_trial()).is_some();
        if detail.is_writable && finding.outcome.change.touches_spec() && !self.no_wait {
            Some(Duty::InWave)
        } else if is_open && !is_dormant && !self.no_wait {
            Some(Duty::Resume)
        } else if detail.is_writable {
            Some(Duty::Direct)
        } else {
            let is_due = standing.is_outdated || (is_dormant && planner.rules.retry_failed);
            (is_due && !planner.is_undoing()).then_some(Duty::Tidy)
        }
    }

    /// Whether this run is going to learn how the instance's open trial ends.
    pub fn waits_for(&self, planner: &Planner, finding: &Finding) -> bool {
        matches!(self.duty(planner, finding), Some(Duty::InWave | Duty::Resume))
    }

    pub fn forecast(&self, planner: &Planner, findings: &[Finding]) -> Vec<Forecast> {
        let mut services: BTreeMap<_, (usize, Vec<_>)> = BTreeMap::new();
        for finding in findings {
            let service = finding.outcome.row.service();
            match self.duty(planner, finding) {
                Some(Duty::InWave) => {
                    services.entry(service).or_default().1.push((candidate(planner, finding), finding))
                }
                Some(Duty::Resume) => services.entry(service).or_default().0 += 1,
                _ => {}
            }
        }
        let forecast = |(service, (resumed, mut members)): (&str, (usize, Vec<Member>))| {
            members.sort_by_key(|(candidate, _)| candidate.rank);
            let waves = self.waves.sizes(members.len(), resumed > 0);
            let mut soaks = members.iter().enumerate().map(|(place, (candidate, finding))| {
                let (profile, is_canary) = (planner.profile(&finding.outcome.row), place == 0 && resumed == 0);
                let paths = candidate.paths();
                let has_proof = finding.detail.as_ref().is_some_and(|it| profile.gives_proof(&it.subject.live, &paths));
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

/// The finding must have a duty.
pub(super) fn candidate(planner: &Planner, finding: &Finding) -> Candidate {
    let detail = finding.detail.as_ref().expect("a finding with a duty has its detail");
    let nothing = Change::default();
    planner.candidate(detail, if detail.is_writable { &finding.outcome.change } else { &nothing })
}
