//! What a run reads from the world before it asks.

use std::{collections::BTreeMap, sync::LazyLock};

use reconcile::{
    health::{Baseline, Effect, Restarts},
    model::{Change, FieldChange, Health, RunId, Source},
    plan::FieldValue,
    rollout::{
        Ask, Assignment, Candidate, Coverage, Demand, Fitness, Look, Member, Observation, Policy, RolloutOptions,
        Sample, Writable,
    },
};

use crate::{
    annotations,
    store::Store,
    world::{Instance, Outage, PATHS, PLANES, SPEC_PATHS, Signal, Values, World},
};

/// A command line.
#[derive(Clone)]
pub struct Request {
    /// The place of its state store. The team's is the first.
    pub store: usize,
    pub selected: Vec<usize>,
    pub options: RolloutOptions,
    pub retry_failed: bool,
    /// Cron under a `--max-changes` that lets nothing through without an approval.
    pub needs_approval: bool,
    /// For a rollback, the writes that it undoes.
    pub undoes: Option<Vec<Plan>>,
}

/// One write to one instance.
#[derive(Clone)]
pub struct Plan {
    pub number: usize,
    pub uid: String,
    pub from: Values,
    pub to: Values,
}

pub struct Scan {
    pub assignment: Assignment,
    pub looks: Vec<Look>,
    pub plans: BTreeMap<usize, Plan>,
    /// The instances whose stored approval still holds.
    pub approved: Vec<usize>,
}

impl Plan {
    pub fn paths(&self) -> impl Iterator<Item = usize> {
        PATHS.filter(|path| self.from[*path] != self.to[*path])
    }

    pub fn spec_paths(&self) -> impl Iterator<Item = usize> {
        self.paths().filter(|path| SPEC_PATHS.contains(path))
    }

    pub fn change(&self, world: &World) -> Change {
        let field = |path: usize| FieldChange {
            path: world.field(self.to[path]).path.clone(),
            old: Some(self.from[path].into()),
            new: Some(self.to[path].into()),
            source: Source::Hardcoded,
            sensitive: false,
            public: Vec::new(),
        };
        Change { fields: self.paths().map(field).collect(), ..Change::default() }
    }
}

pub fn scan(world: &World, store: &Store, request: &Request, run: &RunId) -> Scan {
    let is_rollback = request.undoes.is_some();
    let last_stage = request.selected.iter().map(|number| world.instances[*number].stage).max();
    let mut demand = Demand { values: BTreeMap::new(), coverage: Coverage::AllObjects, read_at: world.now };
    let (mut candidates, mut annotated, mut plans, mut approved) = (vec![], vec![], BTreeMap::new(), vec![]);

    for (number, instance) in world.instances.iter().enumerate() {
        let Some(asked) = goal(world, request, number) else { continue };
        let is_selected = request.selected.contains(&number);
        let is_earlier = !is_rollback && Some(instance.stage) < last_stage;
        let is_read = (is_selected || is_earlier) && world.outage(number).is_none();
        let live = instance.object.as_ref().filter(|_| is_read);
        let lacks = |path: &usize| !is_read || live.is_some_and(|live| live.values[*path] != asked[*path]);
        for path in PATHS {
            let ask = demand.values.entry(world.field(asked[path]).clone()).or_default();
            let (needed_by, is_seen) = (ask.needed_by + usize::from(lacks(&path)), is_read && lacks(&path));
            *ask = Ask { needed_by, is_seen: ask.is_seen || is_seen, is_in_row: true };
        }
        if !is_read {
            demand.coverage = Coverage::AllRows;
        }
        annotated.extend(
            annotations::read(world, number).filter(|_| is_read && !is_rollback).map(|it| (it, instance.stage)),
        );

        let values: Vec<_> = PATHS.filter(lacks).map(|path| world.field(asked[path]).clone()).collect();
        let holds_up_stages = (is_selected || is_earlier) && instance.stage < world.stages.len() && !is_rollback;
        if values.is_empty() || is_held(world, number) || !(is_read || holds_up_stages) {
            continue;
        }
        let mut writable = None;
        if let Some(live) = live.filter(|_| is_selected) {
            let plan = Plan { number, uid: live.uid.clone(), from: live.values, to: asked };
            let approval = store.approvals.get(&number).filter(|approval| !approval.has_lapsed(world.now));
            let is_approved = approval.is_some_and(|approval| approval.covers(&plan.uid, &plan.change(world)));
            let member = store.rollout.member(&instance.id).filter(|it| it.is_pending() || it.failure.is_some());
            let is_busy = matches!(world.health(number), Health::NotObserved(_)) && member.is_none() && !is_rollback;
            if !is_busy && (is_approved || !request.needs_approval) {
                let is_failing = member.is_some_and(|member| member.failure.is_some() || member.trouble().is_some());
                let read = subject_of(world, &plan);
                writable = Some(if is_rollback { read.for_rollback(is_failing) } else { read });
                approved.extend(is_approved.then_some(number));
                plans.insert(number, plan);
            }
        }
        let window = instance.window.filter(|_| !is_rollback);
        let opening = window.map(|window| window.opening.clone()).unwrap_or_default();
        let stage = if is_rollback { 0 } else { instance.stage };
        candidates.push(Candidate {
            id: instance.id.clone(),
            values,
            stage,
            opening,
            is_left_to_others: false,
            writable,
        });
    }

    if is_rollback {
        demand.coverage = Coverage::Partial;
    }

    let members = store.rollout.members().filter(|(_, member)| member.is_watched() && !is_rollback);
    let looks = members.map(|(id, member)| look(world, World::number_of(id), member)).collect();
    let assignment = Assignment {
        run: run.clone(),
        who: String::new(),
        policy: if is_rollback { Policy::Rollback } else { Policy::Forward },
        options: request.options.clone(),
        stages: if is_rollback { [].into() } else { world.stages.clone() },
        demand,
        candidates,
        annotated,
        unreadable: None,
        control_planes: request.selected.iter().map(|it| PLANES[world.instances[*it].plane].into()).collect(),
        is_whole: request.selected.len() == world.instances.len(),
        has_approvals: store.approvals.values().any(|approval| !approval.has_lapsed(world.now)),
        retry_failed: request.retry_failed,
    };
    Scan { assignment, looks, plans, approved }
}

/// The portal's values, or those that a rollback restores where the written ones are still there.
fn goal(world: &World, request: &Request, number: usize) -> Option<Values> {
    let Some(writes) = &request.undoes else { return world.instances[number].row };
    let live = world.object(number)?;
    let write = writes.iter().find(|write| write.number == number && write.uid == live.uid)?;
    Some([0, 1, 2].map(|path| if live.values[path] == write.to[path] { write.from[path] } else { live.values[path] }))
}

pub fn is_held(world: &World, number: usize) -> bool {
    world.instances[number].is_held || world.outage(number) == Some(Outage::GivenUp)
}

pub fn subject_of(world: &World, plan: &Plan) -> Writable {
    static BLIND: LazyLock<Baseline> = LazyLock::new(|| serde_json::from_str(r#"{"is_blind": true}"#).unwrap());
    let (live, health) = (world.object(plan.number).expect("it has been read"), world.health(plan.number));
    let inert = plan.spec_paths().filter(|_| live.is_suspended);
    Writable {
        uid: live.uid.clone(),
        generation: Some(live.generation),
        fitness: match health {
            _ if live.is_suspended || plan.spec_paths().next().is_none() => Fitness::Dormant,
            Health::Healthy { .. } => Fitness::Healthy,
            Health::NoSignal => Fitness::NoSignal,
            _ => Fitness::Unhealthy,
        },
        inert: inert.map(|path| world.field(plan.to[path]).path.clone()).collect(),
        changes_version: !live.is_suspended && plan.paths().any(|path| path == 0),
        confirms: health == Health::Healthy { confirmed: true },
        secrets: Vec::new(),
        baseline: if health == Health::NoSignal { BLIND.clone() } else { Baseline::default() },
    }
}

pub fn look(world: &World, number: usize, member: &Member) -> Look {
    let Instance { id, row, object, signal, .. } = &world.instances[number];
    let observation = match (world.outage(number), object.as_ref().filter(|live| live.uid == member.write.uid)) {
        (Some(outage), _) => Observation::OutOfSight { why: "down".into(), is_lasting: outage == Outage::GivenUp },
        (None, None) => Observation::Deleted,
        (None, Some(live)) => {
            let is_live = |value: &&FieldValue| live.values.iter().any(|it| world.field(*it).digest == value.digest);
            let is_written = |path: usize| member.write.values.iter().any(|it| it.path == world.field(path).path);
            let has_acted = live.acts_at <= world.now;
            Observation::Seen(Sample {
                holds: member.write.values.iter().filter(is_live).cloned().collect(),
                is_as_asked: row.is_some()
                    && !SPEC_PATHS.clone().any(|it| world.lacks(number, it).is_some() && is_written(it)),
                generation: Some(live.generation),
                is_annotated: live.annotation.as_ref().is_some_and(|annotation| annotation.run == member.write.run),
                dormancy: live.is_suspended.then_some("suspended"),
                health: world.health(number),
                effect: match signal {
                    Signal::NoRestart => Effect::NoRestart,
                    Signal::Blind => Effect::NotShown,
                    _ if has_acted => Effect::Shown,
                    _ => Effect::NotShown,
                },
                epoch: live.generation as u64 - u64::from(!has_acted),
                restarts: Restarts::default(),
                is_read: true,
            })
        }
    };
    Look { id: id.clone(), write: member.write.at, at: world.now, observation }
}

/// How a rollback takes the portal to ask for the values that it undoes.
pub const SEEN_IN_ROW: Ask = Ask { needed_by: 1, is_seen: true, is_in_row: true };
