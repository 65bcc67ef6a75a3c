//! What operators, customers and chance do to the world.

use crate::{
    calendar::{HOUR, MINUTE, SECOND, a_while, up_to},
    truth::Truth,
    world::{Flaw, Object, Outage, PATH_NAMES, PATHS, PLANES, PLANS, SPEC_PATHS, Values, World},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Delete,
    DeleteObject,
    LoseRow,
    Recreate,
    LoseAnnotation,
    Hold,
    Suspend,
    Sicken,
    /// The customer puts a field back to its first value.
    Undo,
    /// The customer moves to a plan whose values are good.
    MovePlan,
    Outage,
}

pub const FAULTS: [Fault; 11] = {
    use Fault::*;
    [Delete, DeleteObject, LoseRow, Recreate, LoseAnnotation, Hold, Suspend, Sicken, Undo, MovePlan, Outage]
};

/// Which instances get the same value.
#[derive(Clone, Copy, Debug)]
enum Shape {
    Shared,
    PerPlan,
    PerInstance,
}

/// What the portal has asked for besides what its rows show.
pub struct Portal {
    /// The values of each plan, for the paths that go by plan.
    by_plan: [Option<[usize; PLANS]>; 3],
    /// For each instance, the last values that were good.
    last_good: Vec<Values>,
}

impl Portal {
    pub fn new(world: &World) -> Self {
        Self { by_plan: [None; 3], last_good: world.instances.iter().flat_map(|instance| instance.row).collect() }
    }

    /// An edit to a whole path or to one instance, with good values, bad ones or both.
    pub fn edit(&mut self, world: &mut World, truth: &mut Truth, may_be_bad: bool) {
        let path = [0, 0, 0, 1, 1, 2][world.rng.usize(..6)];
        let flaw = (may_be_bad && SPEC_PATHS.contains(&path) && world.rng.bool()).then(|| any_flaw(world));
        match world.rng.usize(..8) {
            0 => self.revert(world, truth, path),
            1 => self.edit_one(world, truth, path, flaw),
            _ => self.edit_all(world, truth, path, flaw),
        }
    }

    pub fn edit_all(&mut self, world: &mut World, truth: &mut Truth, path: usize, flaw: Option<Flaw>) {
        let shape = [Shape::Shared, Shape::PerPlan, Shape::PerInstance][world.rng.usize(..3)];
        let count = [1, PLANS, world.instances.len()][shape as usize];
        let only_bad = (count > 1 && world.one_in(3)).then(|| world.rng.usize(..count));
        let edit = truth.note_edit(world, only_bad.is_some());
        let flaw_of = |place| flaw.filter(|_| only_bad.is_none_or(|bad| bad == place));
        let values: Vec<_> = (0..count).map(|place| world.new_value(path, edit, flaw_of(place))).collect();
        let bad = Vec::from_iter(values.iter().filter(|value| world.values[**value].flaw.is_some()));
        world.tell(format_args!("the portal sets {} {shape:?} to {values:?}; bad: {bad:?} {flaw:?}", PATH_NAMES[path]));

        self.by_plan[path] = matches!(shape, Shape::PerPlan).then(|| [values[0], values[1], values[2]]);
        for number in world.numbers() {
            let place = [0, world.instances[number].plan, number][shape as usize];
            self.ask(world, truth, number, path, values[place]);
        }
    }

    fn edit_one(&mut self, world: &mut World, truth: &mut Truth, path: usize, flaw: Option<Flaw>) {
        let number = pick(world, truth);
        truth.note_mixing(world, path);
        let edit = truth.note_edit(world, true);
        let value = world.new_value(path, edit, flaw);
        world.tell(format_args!("the portal sets {} of #{number} to {value}; flaw: {flaw:?}", PATH_NAMES[path]));
        self.ask(world, truth, number, path, value);
    }

    /// Goes back to good values wherever the portal asks for a bad one.
    pub fn revert(&mut self, world: &mut World, truth: &mut Truth, path: usize) {
        world.tell(format_args!("the portal reverts the bad values of {}", PATH_NAMES[path]));
        self.by_plan[path] = None;
        for number in world.numbers() {
            self.ask(world, truth, number, path, self.last_good[number][path]);
        }
    }

    fn ask(&mut self, world: &mut World, truth: &mut Truth, number: usize, path: usize, value: usize) {
        if world.values[value].flaw.is_none() {
            self.last_good[number][path] = value;
        }
        if let Some(row) = world.instances[number].row.as_mut().filter(|row| row[path] != value) {
            row[path] = value;
            truth.note_asked(world, number, path);
        }
    }

    pub fn inflict(&mut self, world: &mut World, truth: &mut Truth, fault: Fault) {
        let (number, now) = (pick(world, truth), world.now);
        let (plane, Some(live)) = (world.instances[number].plane, world.object(number)) else { return };
        let mut values = live.values;
        world.tell(format_args!("{fault:?} #{number}"));
        truth.note_fault(world, number, fault);

        let instance = &mut world.instances[number];
        let live = instance.object.as_mut().expect("it exists");
        match fault {
            Fault::Delete => (instance.row, instance.object) = (None, None),
            Fault::DeleteObject => instance.object = None,
            Fault::LoseRow => instance.row = None,
            Fault::Recreate => *live = Object::new(now.to_string(), [0, 1, 2], now),
            Fault::LoseAnnotation => live.annotation = None,
            Fault::Hold => instance.is_held ^= true,
            Fault::Suspend => (live.is_suspended, live.generation) = (!live.is_suspended, live.generation + 1),
            Fault::Sicken => live.sick_until = live.sick_until.max(now + a_while(&mut world.rng)),
            Fault::Undo => {
                let path = world.rng.usize(PATHS);
                values[path] = path;
                world.edit(number, values);
            }
            Fault::MovePlan => {
                let plan = world.rng.usize(..PLANS);
                let of_plan = Vec::from_iter(PATHS.filter_map(|path| Some((path, self.by_plan[path]?[plan]))));
                if of_plan.iter().all(|(_, value)| world.values[*value].flaw.is_none()) {
                    world.instances[number].plan = plan;
                    // The portal changes its row and the object together.
                    for (path, value) in of_plan {
                        self.ask(world, truth, number, path, value);
                        values[path] = value;
                    }
                    world.edit(number, values);
                }
            }
            Fault::Outage => {
                let outage = if world.rng.bool() { Outage::Unreachable } else { Outage::GivenUp };
                world.outages[plane] = world.outages[plane].xor(Some(outage));
                world.tell(format_args!("control plane {} is now {:?}", PLANES[plane], world.outages[plane]));
            }
        }
        if let Some(live) = world.object(number).filter(|_| matches!(fault, Fault::Undo | Fault::MovePlan)) {
            world.tell(format_args!("#{number} now has {:?}", live.values));
        }
    }
}

fn any_flaw(world: &mut World) -> Flaw {
    let shows_after = match world.one_in(5) {
        true => MINUTE + up_to(&mut world.rng, HOUR / 4),
        false => up_to(&mut world.rng, SECOND * 25),
    };
    Flaw { shows_after, is_final: world.one_in(4) }
}

/// Things happen most often to the instance that was written last.
fn pick(world: &mut World, truth: &Truth) -> usize {
    let any = world.rng.usize(world.numbers());
    truth.last_started.filter(|_| !world.one_in(3)).unwrap_or(any)
}
