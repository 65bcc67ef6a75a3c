//! Reads and writes the `reconcile/rollout` annotation.

use reconcile::{
    plan::annotation::Annotation,
    rollout::{Annotated, Present, annotation_for},
};

use crate::{
    run::Run,
    store::Store,
    world::{Instance, Values, World},
};

pub fn read(world: &World, number: usize) -> Option<Annotated> {
    let Instance { id, row, object, .. } = &world.instances[number];
    let (live, annotation) = (object.as_ref()?, object.as_ref()?.annotation.as_ref()?);
    let fields = |values: Values| values.map(|value| world.field(value).clone()).to_vec();
    let asked = row.map(fields);
    let known = [asked.clone().unwrap_or_default(), fields(live.values)].concat();
    let written = annotation.write.as_ref().map(|write| annotation.resolve(&write.values, &known)).unwrap_or_default();
    Some(Annotated {
        id: id.clone(),
        uid: live.uid.clone(),
        annotation: annotation.clone(),
        changes_version: written.iter().any(|value| value.path == world.field(0).path),
        written,
        rolled_back: annotation.resolve(&annotation.rolled_back, &known),
        asked,
    })
}

pub fn set(world: &mut World, number: usize, annotation: Annotation) {
    let has_content = annotation.write.is_some() || !annotation.rolled_back.is_empty();
    world.instances[number].object.as_mut().expect("it exists").annotation = has_content.then_some(annotation);
}

/// Brings the annotations of these instances in step with the record.
pub fn update(run: &Run, world: &mut World, store: &Store, touched: &[usize], present: Present) {
    for &number in touched {
        let (id, Some(live)) = (&world.instances[number].id, world.object(number)) else { continue };
        let member = store.rollout.member(id);
        let is_anothers = member.is_some_and(|it| it.is_pending() && present.other_runs.contains(&it.watcher));
        let is_idle = live.annotation.is_none() && member.is_none_or(|member| !member.needs_annotation());
        let is_under_way = member.is_some_and(|it| it.unconfirmed.is_some() && it.write.run == run.id);
        let is_left_alone = run.request.undoes.is_some() && !run.landed.contains(&number);
        if is_anothers || is_idle || is_under_way || is_left_alone || world.outage(number).is_some() {
            continue;
        }
        let undone = run.undone_on(world, number);
        let by = (&run.id, run.scan.assignment.demand.read_at);
        let found = read(world, number);
        let annotation = annotation_for(&store.rollout, id, &live.uid, found.as_ref(), &undone, by);
        set(world, number, annotation);
    }
}
