//! One history: a time of edits, runs and faults, and then a calm in which cron must finish.

use jiff::Timestamp;
use reconcile::rollout::{Fitness, Rollout, RolloutOptions, Timing, Wait};

use crate::{
    calendar::{DAY, MINUTE, SECOND, a_while, have_clocks_changed, up_to},
    checks::{Referee, Ruling},
    events::{FAULTS, Fault, Portal},
    run::{Run, Status},
    scan::Request,
    store::Store,
    tally::Case,
    world::{PLANES, World},
};

/// How long a killed run still counts as alive.
const LEASE: std::time::Duration = std::time::Duration::from_secs(15);
const MOST_STEPS: u32 = 1000;

pub struct History {
    pub world: World,
    pub portal: Portal,
    pub referee: Referee,
    pub stores: [Store; 2],
    pub options: RolloutOptions,
    /// Cron writes only what has been approved.
    pub cron_needs_approval: bool,
    runs: Vec<Run>,
    run_count: usize,
    /// The last run that ended by itself.
    pub last_run: Option<Run>,
}

impl History {
    pub fn new(seed: u64, is_told: bool) -> Self {
        let mut world = World::new(seed, is_told);
        let waves = ["1,10%", "1,1,2", "100%"][world.rng.usize(..3)];
        let options = RolloutOptions {
            waves: waves.parse().unwrap(),
            max_in_flight: [2, 50, 50][world.rng.usize(..3)],
            max_failures: usize::from(world.one_in(6)),
            soak: world.one_in(8).then_some(MINUTE * 4),
            ..RolloutOptions::default()
        };
        let RolloutOptions { max_in_flight, max_failures, soak, .. } = options;
        world.tell(format_args!("waves {waves}, {max_in_flight} in flight, {max_failures} failures, soak {soak:?}"));
        let (has_two_stores, cron_needs_approval) = (world.one_in(8), world.rng.bool());
        let (portal, referee) = (Portal::new(&world), Referee::new(&world, has_two_stores));
        let (stores, runs, run_count, last_run) = Default::default();
        Self { world, portal, referee, stores, options, cron_needs_approval, runs, run_count, last_run }
    }

    pub fn play(&mut self) -> Ruling<()> {
        let began = self.world.now;
        // With only a few kinds of fault in each history, every kind gets to matter.
        let faults: Vec<Fault> = FAULTS.into_iter().filter(|_| self.world.one_in(5)).collect();
        let has_bad_values = !self.world.one_in(4);
        for step in 0..self.world.rng.usize(4..16) {
            let until = self.world.tick() + a_while(&mut self.world.rng);
            let (world, truth) = (&mut self.world, &mut self.referee.truth);
            match (step, world.rng.usize(..10), world.rng.choice(&faults)) {
                (0, ..) | (2.., 0..2, _) => self.portal.edit(world, truth, has_bad_values),
                (2.., 2..6, Some(fault)) => self.portal.inflict(world, truth, *fault),
                _ => self.start_any_run(),
            }
            self.referee.truth.forget_withdrawn(&self.world);
            self.referee.truth.note_mended(&self.world);
            self.run_until(Some(until))?;
        }
        crate::calm::finish(self)?;
        self.world.tally.count_if(have_clocks_changed(began, self.world.now), Case::ClockChange);
        Ok(())
    }

    /// A run with no selectors and no flags of its own.
    pub fn request(&self) -> Request {
        let (selected, options) = (self.world.numbers().collect(), self.options.clone());
        Request { store: 0, selected, options, retry_failed: false, needs_approval: false, undoes: None }
    }

    fn start_any_run(&mut self) {
        let mut request = self.request();
        let (world, journal) = (&mut self.world, &self.referee.journal);
        match world.rng.usize(..20) {
            0..2 if !journal.is_empty() => {
                let (run, _) = &journal[world.rng.usize(journal.len().saturating_sub(3)..journal.len())];
                let writes: Vec<_> = journal.iter().filter(|(by, _)| by == run).map(|(_, it)| it.clone()).collect();
                request.selected = writes.iter().map(|write| write.number).collect();
                request.undoes = Some(writes);
                (request.options.allow_unverified, request.options.ignores_timing) = (true, true);
            }
            2 => request.retry_failed = true,
            3 => request.options.no_wait = true,
            4 => request.options.ignores_timing = true,
            5 => request.options.allow_unverified = true,
            6..10 => request.needs_approval = self.cron_needs_approval && self.run_count > 0,
            _ => {}
        }
        // The portal's locks keep two runs off one control plane.
        let plane_of = |number: &usize| world.instances[*number].plane;
        let locked: Vec<_> = self.runs.iter().flat_map(|run| &run.request.selected).map(plane_of).collect();
        if self.referee.truth.has_two_stores {
            request.store = world.rng.usize(..2);
            request.selected.retain(|_| locked.is_empty());
        } else if request.undoes.is_none() {
            let (plane, narrowing) = (world.rng.usize(..PLANES.len()), world.rng.usize(..6));
            request.selected.retain(|number| match narrowing {
                0 | 1 => world.instances[*number].plane == plane,
                2 => world.rng.bool(),
                _ => true,
            });
        }
        request.selected.retain(|number| !locked.contains(&world.instances[*number].plane));
        if request.selected.is_empty() {
            return;
        }
        let life = world.one_in(3).then(|| world.rng.u32(1..16));
        let question = world.one_in(6).then(|| up_to(&mut world.rng, MINUTE * 5));
        let run = self.start(request);
        run.life = life;
        run.wake = run.wake.map(|now| now + question.unwrap_or_default());
    }

    pub fn start(&mut self, request: Request) -> &mut Run {
        let (world, store) = (&mut self.world, &mut self.stores[request.store]);
        self.run_count += 1;
        let id = format!("run-{}", self.run_count);
        let Request { selected, options, retry_failed, needs_approval, undoes, .. } = &request;
        let flags = [
            (undoes.is_some(), " rollback"),
            (*retry_failed, " --retry-failed"),
            (options.no_wait, " --no-wait"),
            (options.ignores_timing, " --now"),
            (options.allow_unverified, " --allow-unverified"),
            (*needs_approval, " --max-changes 0"),
            (request.store > 0, " with another store"),
        ];
        let flags = std::fmt::from_fn(|f| flags.iter().filter(|it| it.0).try_for_each(|it| f.write_str(it.1)));
        world.tick();
        world.tell(format_args!("{id} scans {selected:?}{flags}"));
        world.tally.count(Case::Run);
        world.tally.count_if(undoes.is_some(), Case::Rollback);
        world.tally.count_if(*retry_failed, Case::Retry);
        world.tally.count_if(selected.len() < world.instances.len(), Case::NarrowedRun);
        world.tally.count_if(!self.runs.is_empty(), Case::ConcurrentRun);
        store.reload();
        self.runs.push(Run::new(id.as_str().into(), request, world, store));
        self.runs.last_mut().expect("it was just added")
    }

    /// Lets the runs work until this time, or else until all have ended.
    pub fn run_until(&mut self, until: Option<Timestamp>) -> Ruling<()> {
        while !self.runs.is_empty() {
            let (commits, before) = (self.stores[0].commits, self.world.now);
            for place in (0..self.runs.len()).rev() {
                self.step(place)?;
            }
            let now = self.world.now;
            let has_news = self.stores[0].commits != commits && self.run_count > 1;
            let leases = self.stores.iter().flat_map(|store| store.leases.values().copied());
            let wakes = self.runs.iter().filter_map(|run| run.wake).chain(self.world.next_change(before));
            let next = wakes.chain(leases.filter(|time| *time > before && *time < Timestamp::MAX));
            let next = next.chain(has_news.then_some(now + SECOND / 2)).chain(until).min();
            match (self.runs.first(), next) {
                (None, _) => break,
                (Some(run), None) => return Err(format!("{} waits for ever", run.id)),
                (_, Some(next)) => self.world.now = next.max(now),
            }
            if until.is_some_and(|until| until <= self.world.now) {
                return Ok(());
            }
        }
        self.world.now = self.world.now.max(until.unwrap_or_default());
        Ok(())
    }

    fn step(&mut self, place: usize) -> Ruling<()> {
        let (world, run) = (&mut self.world, &mut self.runs[place]);
        if run.driver.is_none() && run.wake > Some(world.now) {
            return Ok(());
        }
        let store = &mut self.stores[run.request.store];
        let status = run.step(world, store, &mut self.referee)?;
        if run.steps > MOST_STEPS || world.now > run.scan.assignment.demand.read_at + DAY / 2 {
            return Err(format!("{} does not end", run.id));
        }
        if status == Status::AtWork {
            return Ok(());
        }
        let run = self.runs.remove(place);
        store.commits += 1;
        store.leases.retain(|id, until| *id != run.id && *until > world.now);
        if status == Status::Killed {
            store.leases.insert(run.id, world.now + LEASE);
            return Ok(());
        }
        tell_ending(world, &run);
        check_promised_times(world, &run)?;
        self.check_rollback(&run)?;
        self.last_run = Some(run);
        Ok(())
    }

    /// A rollback stops only if it breaks a healthy instance, or somebody else does.
    fn check_rollback(&self, run: &Run) -> Ruling<()> {
        let (world, assignment) = (&self.world, &run.scan.assignment);
        let mut healthy = assignment.candidates.iter().filter(|candidate| candidate.fitness() != Fitness::Unhealthy);
        let has_cause = self.referee.truth.last_fault > assignment.demand.read_at
            || healthy.any(|candidate| world.holds_flaw(World::number_of(&candidate.id)));
        match run.waits().next() {
            Some((number, wait)) if run.request.undoes.is_some() && !has_cause => {
                Err(format!("the rollback leaves #{number} out: {}", describe(wait)))
            }
            _ => Ok(()),
        }
    }
}

/// The time that a run gives for a window is when that opens, also across a change of the clocks.
fn check_promised_times(world: &World, run: &Run) -> Ruling<()> {
    for (number, wait) in run.waits() {
        if let (Wait::Until { time, cause: Timing::Window }, Some(window)) = (wait, world.instances[number].window)
            && (!window.is_open(*time) || window.is_open(*time - SECOND))
        {
            return Err(format!("the window of #{number} does not open at {time}"));
        }
    }
    Ok(())
}

fn describe(wait: &Wait) -> impl std::fmt::Display {
    std::fmt::from_fn(move |f| f.write_str(&wait.explain(&"widget".into(), &Rollout::default()).message))
}

fn tell_ending(world: &mut World, run: &Run) {
    world.tell(format_args!("{} ends", run.id));
    for (number, wait) in run.waits() {
        world.tell(format_args!("    #{number} waits: {}", describe(wait)));
        world.tally.count(match wait {
            Wait::Halt(_) => Case::WaitForHalt,
            Wait::Blocked { .. } => Case::WaitForBlock,
            Wait::Unverified { .. } => Case::WaitForUnverified,
            Wait::Stage { .. } => Case::WaitForStage,
            Wait::Until { cause: Timing::Stage(_), .. } => Case::WaitForBake,
            Wait::Until { .. } => Case::WaitForWindow,
            _ => continue,
        });
    }
}
