//! One service as it really is. The product sees it only through `scan`.

use std::{
    fmt,
    sync::{Arc, LazyLock},
    time::Duration,
};

use fastrand::Rng;
use jiff::Timestamp;
use reconcile::{
    model::{Digest, FieldPath, Health, InstanceId, Kind},
    plan::{FieldValue, annotation::Annotation},
    rollout::Stage,
};

use crate::{
    calendar::{self, HOUR, SECOND, WINDOWS, Window, up_to},
    tally::Tally,
};

pub const PLANES: [&str; 3] = ["a", "b", "c"];
pub const PLANS: usize = 3;
pub const PATH_NAMES: [&str; 3] = ["spec.version", "spec.size", "metadata.tier"];
pub const PATHS: std::ops::Range<usize> = 0..3;
pub const SPEC_PATHS: std::ops::Range<usize> = 0..2;

/// A place in `World::values` for each path.
pub type Values = [usize; 3];

pub struct World {
    pub rng: Rng,
    pub now: Timestamp,
    pub instances: Vec<Instance>,
    /// Every value that the portal has ever asked for.
    pub values: Vec<Value>,
    pub outages: [Option<Outage>; 3],
    pub stages: Arc<[Stage]>,
    pub tally: Tally,
    is_told: bool,
}

pub struct Value {
    pub field: FieldValue,
    /// The number of the edit of the portal that brought it.
    pub edit: usize,
    pub flaw: Option<Flaw>,
}

/// What makes a value bad. It breaks every instance that holds it.
#[derive(Clone, Copy, Debug)]
pub struct Flaw {
    /// Counted from when the controller acts.
    pub shows_after: Duration,
    /// The platform says that it has given up, and not only that the instance is unhealthy.
    pub is_final: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outage {
    Unreachable,
    /// Runs do not even try: it is held as a whole, or its credentials are gone.
    GivenUp,
}

pub struct Instance {
    pub id: InstanceId,
    pub plane: usize,
    pub plan: usize,
    pub stage: usize,
    pub window: Option<&'static Window>,
    pub signal: Signal,
    /// How long its controller takes to act.
    pub lag: Duration,
    /// What the portal asks for. `None` once its row is gone.
    pub row: Option<Values>,
    pub object: Option<Object>,
    pub is_held: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Signal {
    /// Its status says which generation it is about.
    Status,
    /// Its status stays as it was until the controller acts, which can take minutes.
    Stale,
    Broker,
    /// Its pods stay as they are, whatever is written.
    NoRestart,
    Blind,
}

pub struct Object {
    pub uid: String,
    pub generation: i64,
    pub values: Values,
    pub set_at: [Timestamp; 3],
    /// When the controller acts on the current generation.
    pub acts_at: Timestamp,
    /// It was broken before that generation.
    pub was_broken: bool,
    /// It is unhealthy for a reason of its own until then.
    pub sick_until: Timestamp,
    pub is_suspended: bool,
    pub annotation: Option<Annotation>,
}

impl Flaw {
    /// The shortest soak is 30 seconds.
    pub fn shows_within_soak(self) -> bool {
        self.shows_after < SECOND * 30
    }
}

impl Signal {
    pub fn is_verifiable(self) -> bool {
        !matches!(self, Self::NoRestart | Self::Blind)
    }
}

impl Object {
    pub fn new(uid: String, values: Values, now: Timestamp) -> Self {
        Self {
            uid,
            generation: 1,
            values,
            set_at: [now; 3],
            acts_at: now,
            was_broken: false,
            sick_until: now,
            is_suspended: false,
            annotation: None,
        }
    }
}

impl World {
    /// A small fleet that is in sync. With `is_told`, all that happens is printed.
    pub fn new(seed: u64, is_told: bool) -> Self {
        let mut rng = Rng::with_seed(seed);
        let now = calendar::start(&mut rng);
        let stage = |name: &str| Stage { name: name.into(), bake: HOUR * [0, 1, 24, 60][rng.usize(..4)] };
        let stages = ["staging", "free"].map(stage)[..[0, 0, 1, 2][rng.usize(..4)]].into();
        let (instances, values, tally) = Default::default();
        let mut world = Self { rng, now, instances, values, outages: [None; 3], stages, tally, is_told };
        world.tell(format_args!("stages {:?}", Vec::from_iter(world.stages.iter().map(|it| (&it.name, it.bake)))));

        let values = [0, 1, 2].map(|path| world.new_value(path, 0, None));
        let (has_windows, is_motley, usual) = (world.one_in(3), world.one_in(6), world.any_signal());
        let kind = Arc::new(Kind::new("v1", "Widget"));
        for number in 0..world.rng.usize(2..=7) {
            let signal = if is_motley { world.any_signal() } else { usual };
            let rng = &mut world.rng;
            let (plane, plan, stage) = (rng.usize(..3), rng.usize(..PLANS), rng.usize(..=world.stages.len()));
            let window = WINDOWS.get(rng.usize(..=WINDOWS.len())).filter(|_| has_windows);
            let lag = up_to(rng, SECOND * if signal == Signal::Stale { 200 } else { 20 });
            let (control_plane, name) = (PLANES[plane].into(), number.to_string().into());
            let id = InstanceId { control_plane, namespace: "n".into(), name, kind: kind.clone() };
            let (row, object) = (Some(values), Some(Object::new("first".into(), values, now)));
            world.tell(format_args!(
                "#{number} is on {}, in plan {plan} and stage {stage}, with {signal:?}, lag {lag:?}, window {:?}",
                PLANES[plane],
                window.map(|window| window.text)
            ));
            world.instances.push(Instance { id, plane, plan, stage, window, signal, lag, row, object, is_held: false });
        }
        world
    }

    fn any_signal(&mut self) -> Signal {
        match self.rng.usize(..12) {
            0 => Signal::Blind,
            1 => Signal::NoRestart,
            2 | 3 => Signal::Broker,
            4..=6 => Signal::Stale,
            _ => Signal::Status,
        }
    }

    pub fn tell(&self, what: fmt::Arguments) {
        if self.is_told {
            println!("{} {what}", self.now.strftime("%a %m-%d %T%.3f"));
        }
    }

    pub fn one_in(&mut self, chances: usize) -> bool {
        self.rng.usize(..chances) == 0
    }

    /// Lets a moment pass, so that no two things happen at the same time.
    pub fn tick(&mut self) -> Timestamp {
        self.now += Duration::from_millis(1);
        self.now
    }

    pub fn new_value(&mut self, path: usize, edit: usize, flaw: Option<Flaw>) -> usize {
        static FIELDS: LazyLock<[FieldPath; 3]> = LazyLock::new(|| PATH_NAMES.map(|name| name.parse().unwrap()));
        let digest = Digest::try_from(self.values.len().to_string()).unwrap();
        let field = FieldValue { path: FIELDS[path].clone(), digest, is_delivery: false };
        self.values.push(Value { field, edit, flaw });
        self.values.len() - 1
    }

    pub fn field(&self, value: usize) -> &FieldValue {
        &self.values[value].field
    }

    pub fn numbers(&self) -> std::ops::Range<usize> {
        0..self.instances.len()
    }

    pub fn number_of(id: &InstanceId) -> usize {
        id.name.parse().unwrap()
    }

    pub fn object(&self, number: usize) -> Option<&Object> {
        self.instances[number].object.as_ref()
    }

    pub fn outage(&self, number: usize) -> Option<Outage> {
        self.outages[self.instances[number].plane]
    }

    /// The value that the portal asks for at this path, if the instance has another.
    pub fn lacks(&self, number: usize, path: usize) -> Option<usize> {
        let asked = self.instances[number].row?[path];
        (self.object(number)?.values[path] != asked).then_some(asked)
    }

    pub fn is_in_sync(&self) -> bool {
        self.numbers().all(|number| PATHS.clone().all(|path| self.lacks(number, path).is_none()))
    }

    /// Changes an object. A change to `spec` starts a new generation.
    pub fn edit(&mut self, number: usize, values: Values) {
        let was_broken = self.shown_flaw(number).is_some();
        let Instance { object: Some(object), lag, .. } = &mut self.instances[number] else { return };
        if object.values[SPEC_PATHS] != values[SPEC_PATHS] {
            (object.generation, object.acts_at, object.was_broken) =
                (object.generation + 1, self.now + *lag, was_broken);
        }
        PATHS.filter(|path| object.values[*path] != values[*path]).for_each(|path| object.set_at[path] = self.now);
        object.values = values;
    }

    /// The flaws of an instance's values, each with the time from which it shows.
    pub fn flaws(&self, number: usize) -> impl Iterator<Item = (Flaw, Timestamp)> {
        let Instance { object, lag, signal, .. } = &self.instances[number];
        SPEC_PATHS.filter_map(move |path| {
            let object = object.as_ref()?;
            let flaw = self.values[object.values[path]].flaw?;
            // A broker's answer is there as soon as the controller has acted.
            let is_answered = *signal == Signal::Broker && flaw.shows_within_soak();
            Some((flaw, object.set_at[path] + *lag + if is_answered { Duration::ZERO } else { flaw.shows_after }))
        })
    }

    pub fn holds_flaw(&self, number: usize) -> bool {
        self.flaws(number).next().is_some()
    }

    fn shown_flaw(&self, number: usize) -> Option<Flaw> {
        self.flaws(number).find(|(_, shows_at)| *shows_at <= self.now).map(|(flaw, _)| flaw)
    }

    /// What the instance says about itself.
    pub fn health(&self, number: usize) -> Health {
        let (Some(object), signal) = (self.object(number), self.instances[number].signal) else {
            return Health::NoSignal;
        };
        let has_acted = object.acts_at <= self.now;
        match (signal, self.shown_flaw(number)) {
            (Signal::Blind, _) => Health::NoSignal,
            _ if object.sick_until > self.now => Health::Unhealthy("sick".into()),
            (Signal::NoRestart, _) => Health::Healthy { confirmed: false },
            (_, Some(Flaw { is_final: true, .. })) if has_acted => Health::Failed("broken".into()),
            (_, Some(_)) => Health::Unhealthy("broken".into()),
            (Signal::Stale, _) if !has_acted && object.was_broken => Health::Unhealthy("broken".into()),
            (Signal::Status | Signal::Broker, _) if !has_acted => Health::NotObserved("behind".into()),
            _ => Health::Healthy { confirmed: signal == Signal::Broker },
        }
    }

    /// The next moment at which an instance says something else by itself.
    pub fn next_change(&self, after: Timestamp) -> Option<Timestamp> {
        let own = self.instances.iter().flat_map(|it| &it.object).flat_map(|it| [it.acts_at, it.sick_until]);
        let flaws = self.numbers().flat_map(|number| self.flaws(number)).map(|(_, shows_at)| shows_at);
        own.chain(flaws).filter(|time| *time > after).min()
    }
}
