//! How fast a rollout goes, and what it does with each instance. Pure.

use std::{collections::BTreeMap, time::Duration};

use super::Waves;
use crate::{
    model::Change,
    plan::{Candidate, Detail, Finding, Planner},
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

type Member<'a> = (Candidate, &'a Finding);

/// A trial from an earlier run that has neither passed nor failed.
#[derive(PartialEq)]
enum OpenTrial {
    Awake,
    /// The instance has been suspended or pinned since, so it cannot pass.
    Dormant,
}

fn open_trial(planner: &Planner, Detail { subject, standing, .. }: &Detail) -> Option<OpenTrial> {
    if planner.is_undoing() || standing.on_trial.is_empty() || standing.failure.is_some() {
        return None;
    }
    let dormancy = planner.profile(&subject.row).dormancy(&subject.live, &standing.paths_on_trial());
    Some(dormancy.map_or(OpenTrial::Awake, |_| OpenTrial::Dormant))
}

impl Pace {
    pub fn soak(&self, tries_version: bool) -> Duration {
        self.soak.unwrap_or(if tries_version { VERSION_SOAK } else { SOAK })
    }

    pub fn duty(&self, planner: &Planner, finding: &Finding) -> Option<Duty> {
        let detail = finding.detail.as_ref().filter(|detail| !detail.is_off_limits)?;
        if detail.is_writable && finding.outcome.change.touches_spec() && !self.no_wait {
            Some(Duty::InWave)
        } else if open_trial(planner, detail) == Some(OpenTrial::Awake) && !self.no_wait {
            Some(Duty::Resume)
        } else if detail.is_writable {
            Some(Duty::Direct)
        } else if planner.is_undoing() {
            (finding.outcome.change.is_empty() && planner.lacks_rollback_mark(detail)).then_some(Duty::Tidy)
        } else {
            (detail.standing.is_outdated || self.drops_trial(planner, detail)).then_some(Duty::Tidy)
        }
    }

    /// Whether the operator's flags end an open trial without a verdict.
    pub fn drops_trial(&self, planner: &Planner, detail: &Detail) -> bool {
        match open_trial(planner, detail) {
            Some(OpenTrial::Awake) => self.no_wait && detail.standing.unwell_after.is_empty(),
            Some(OpenTrial::Dormant) => planner.rules.retry_failed,
            None => false,
        }
    }

    /// Whether this run is going to bring the instance's trial to an end.
    pub fn settles(&self, planner: &Planner, finding: &Finding) -> bool {
        match self.duty(planner, finding) {
            Some(Duty::InWave | Duty::Resume) => true,
            Some(_) => finding.detail.as_ref().is_some_and(|detail| self.drops_trial(planner, detail)),
            None => false,
        }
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
pub fn candidate(planner: &Planner, finding: &Finding) -> Candidate {
    let detail = finding.detail.as_ref().expect("a finding with a duty has its detail");
    let nothing = Change::default();
    planner.candidate(detail, if detail.is_writable { &finding.outcome.change } else { &nothing })
}
