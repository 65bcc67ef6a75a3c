//! The inverse of a change, or of several in a row.

use serde_json::Value;

use super::{Allowances, ProposedChange, diff, guard};
use crate::{
    model::{Change, FieldChange, FieldPath, Object, Segment, Source, select},
    profile::{
        DesiredField, Profile,
        compare::{is_reordered, same},
    },
};

/// What one or more past runs did, or may have done, to one object.
#[derive(Clone)]
pub struct Undo {
    pub uid: String,
    /// Each path that they wrote, with its oldest old value and its newest written one.
    pub change: Change,
    /// Each run's own change, oldest first. Two runs may spell one field differently, or one may
    /// write inside what the other wrote, so they are undone one by one.
    runs: Vec<Change>,
}

#[derive(Default)]
pub struct Restoration {
    pub desired: Vec<DesiredField>,
    /// Fields that somebody has changed since, and that stay as they are.
    pub left_alone: Vec<FieldPath>,
}

impl Undo {
    pub fn new(uid: String, change: Change) -> Self {
        Self { uid, runs: vec![change.clone()], change }
    }

    /// Undoes this and a later run together. If the object was made anew in between, only the
    /// later run's object can still exist.
    pub fn followed_by(mut self, later: Undo) -> Undo {
        if self.uid != later.uid {
            return later;
        }
        let Change { fields, created, secrets, .. } = &mut self.change;
        for field in later.change.fields {
            match fields.iter_mut().find(|earlier| earlier.path == field.path) {
                Some(earlier) => {
                    earlier.source = if field.is_intended() { field.source } else { earlier.source };
                    earlier.sensitive |= field.sensitive;
                    earlier.new = field.new;
                }
                None => fields.push(field),
            }
        }
        fields.sort_by(|a, b| a.path.cmp(&b.path));
        created.extend(later.change.created);
        created.sort();
        created.dedup_by(|inner, outer| inner.starts_with(outer));
        secrets.extend(later.change.secrets);
        self.runs.extend(later.runs);
        self
    }

    /// The part that came from these sources, with what came along with it. None given means all.
    pub fn limited_to(self, sources: &[Source]) -> Self {
        if sources.is_empty() {
            return self;
        }
        let runs = self.runs.into_iter().map(|change| Self::new(self.uid.clone(), limited(change, sources)));
        runs.reduce(Self::followed_by).expect("an undo has a run")
    }

    /// Whether a run masked this field. The profile that said so may be missing from today's config file.
    pub fn was_sensitive(&self, path: &FieldPath) -> bool {
        self.change.fields.iter().any(|past| past.sensitive && past.path.concerns(path))
    }

    /// Makes the restoration the change of this proposal.
    pub(super) fn propose(&self, profile: &Profile, live: &Object, allow: Allowances, proposal: &mut ProposedChange) {
        if self.uid != live.uid {
            proposal.left_alone = self.change.intended().map(|field| field.path.clone()).collect();
            proposal.notes.push("it has been deleted and made again since that run".into());
            return;
        }
        let restoration = self.restoration(profile, live);
        proposal.change.fields = diff::differing(profile, live, &restoration.desired);
        for field in &mut proposal.change.fields {
            // The profile that said so then may be missing from this run's config file.
            field.sensitive |= self.was_sensitive(&field.path);
        }
        (proposal.desired, proposal.left_alone) = (restoration.desired, restoration.left_alone);
        if !allow.destructive {
            for (path, why) in guard::spare_in_rollback(profile, live, &mut proposal.change) {
                proposal.left_alone.push(path);
                proposal.notes.push(why);
            }
        }
        if !self.change.secrets.is_empty() {
            proposal.notes.push("a Secret that was delivered to the broker cannot be undone".into());
        }
    }

    /// The old value of each field that still holds what was written.
    pub fn restoration(&self, profile: &Profile, live: &Object) -> Restoration {
        let mut rewind = Rewind { profile, object: live.clone(), restored: Vec::new(), left_alone: Vec::new() };
        for change in self.runs.iter().rev() {
            rewind.undo(change);
        }
        rewind.finish(live)
    }
}

fn limited(mut change: Change, sources: &[Source]) -> Change {
    let Change { fields, created, .. } = &mut change;
    fields.retain(|field| !field.is_intended() || sources.contains(&field.source));
    if !fields.iter().any(|field| field.is_intended() && field.path.is_in_spec()) {
        fields.retain(FieldChange::is_intended);
    }
    created.retain(|parent| fields.iter().any(|field| field.is_intended() && field.path.starts_with(parent)));
    change
}

/// Takes a copy of the object back in time, one run after another.
struct Rewind<'a> {
    profile: &'a Profile,
    object: Object,
    restored: Vec<Restored>,
    left_alone: Vec<FieldPath>,
}

struct Restored {
    path: FieldPath,
    /// The path as `Object::locate` gives it.
    place: FieldPath,
    source: Source,
    /// It held what the run wrote, as opposed to being back at its old value already.
    was_written: bool,
}

impl Rewind<'_> {
    fn undo(&mut self, change: &Change) {
        // A counter that asks the broker to act must never go down again.
        let fields = change.fields.iter().filter(|field| field.source != Source::Platform);
        let mut found = Vec::new();
        for field in fields {
            match self.follow(change, &field.path) {
                Some(path) => found.push(FieldChange { path, ..field.clone() }),
                None if field.is_intended() => self.left_alone.push(field.path.clone()),
                None => {}
            }
        }
        let created: Vec<_> = change.created.iter().filter_map(|parent| self.follow(change, parent)).collect();
        let is_created = |field: &FieldChange| created.iter().any(|parent| field.path.starts_with(parent));
        let (inside, outside): (Vec<_>, Vec<_>) = found.into_iter().partition(is_created);
        for field in &outside {
            self.undo_field(field);
        }
        for parent in &created {
            self.remove_created(parent, &inside);
        }
    }

    /// The path with each position moved to where its item is now. `None` if an item is gone.
    fn follow(&self, change: &Change, path: &FieldPath) -> Option<FieldPath> {
        let mut segments = path.segments().to_vec();
        for depth in 0..segments.len() {
            if let Segment::Index(index) = segments[depth] {
                let order = change.lists.iter().find(|order| order.path.segments() == &path.segments()[..depth])?;
                let items = select(&self.object.root, &segments[..depth])?.as_array()?;
                segments[depth] = Segment::Index(order.follow(index, items)?);
            }
        }
        let path = segments.into_iter().collect();
        self.object.locate(&path).is_ok().then_some(path)
    }

    fn undo_field(&mut self, field: &FieldChange) {
        let was_written = self.is_written(&field.path, field.new.as_ref());
        if was_written || same(self.profile, &field.path, field.old.as_ref(), self.object.get(&field.path)) {
            // A webhook that stamps each update is going to stamp this one too.
            let source = if field.is_intended() { Source::Rollback } else { Source::Platform };
            self.restore(&field.path, field.old.clone(), source, was_written);
        } else if field.old.is_none() && field.new.as_ref().is_some_and(Value::is_object) && field.is_intended() {
            self.remove_created(&field.path, std::slice::from_ref(field));
        } else if field.is_intended() {
            self.left_alone.push(field.path.clone());
        }
    }

    /// Whether the field holds this value, or would if a later run had not overwritten it.
    fn is_written(&self, path: &FieldPath, written: Option<&Value>) -> bool {
        let now = self.object.get(path);
        let is_overwritten = |place: FieldPath| {
            self.restored
                .iter()
                .any(|later| later.was_written && later.source == Source::Rollback && later.place == place)
        };
        same(self.profile, path, written, now)
            || written.zip(now).is_some_and(|(written, now)| is_reordered(written, now))
            || self.object.locate(path).is_ok_and(is_overwritten)
    }

    /// Removes as much of a created object as is the run's own. It goes whole if it can, since the
    /// server would put its defaults back if they were removed one by one.
    fn remove_created(&mut self, path: &FieldPath, fields: &[FieldChange]) {
        let is_asked_for = |field: &FieldChange| {
            field.is_intended() && (field.path.starts_with(path) || path.starts_with(&field.path))
        };
        let is_intended = fields.iter().any(is_asked_for);
        if self.is_all_written(path, fields) {
            let source = if is_intended { Source::Rollback } else { Source::Platform };
            return self.restore(path, None, source, self.object.get(path).is_some());
        }
        if !is_intended {
            return;
        }
        let keys = written_keys(path, fields);
        if keys.is_empty() || !self.object.get(path).is_some_and(Value::is_object) {
            return self.left_alone.push(path.clone());
        }
        for child in keys.iter().map(|key| path.child(key)) {
            // A default beside somebody else's field stays: they may rely on it.
            if fields.iter().any(|field| field.is_intended() && field.path.overlaps(&child)) {
                self.remove_created(&child, fields);
            }
        }
    }

    /// Whether nothing is at the path but what these fields wrote.
    fn is_all_written(&self, path: &FieldPath, fields: &[FieldChange]) -> bool {
        let keys = written_keys(path, fields);
        match self.object.get(path) {
            None => true,
            Some(Value::Object(now)) if !keys.is_empty() => {
                now.keys().all(|key| keys.contains(key) && self.is_all_written(&path.child(key), fields))
            }
            Some(_) => self.is_written(path, written_at(path, fields)),
        }
    }

    fn restore(&mut self, path: &FieldPath, value: Option<Value>, source: Source, was_written: bool) {
        let Ok(place) = self.object.locate(path) else { return };
        self.object.set(&place, value);
        // A later run's value was not there, because that run never landed or is already undone.
        self.left_alone.retain(|later| !later.starts_with(path));
        self.restored.push(Restored { path: path.clone(), place, source, was_written });
    }

    fn finish(mut self, live: &Object) -> Restoration {
        // Each parent now comes just before what is in it, and has its value.
        self.restored.sort_by(|a, b| a.place.cmp(&b.place));
        self.restored.dedup_by(|inner, outer| {
            let is_inside = inner.place.starts_with(&outer.place);
            if is_inside && inner.source == Source::Rollback {
                outer.source = Source::Rollback;
            }
            is_inside
        });
        let desired = self.restored.into_iter().map(|Restored { path, place, source, .. }| DesiredField {
            value: self.object.get(&place).cloned(),
            // A later run may have changed the key that the path selects by.
            path: if live.locate(&path).as_ref() == Ok(&place) { path } else { place },
            source,
        });
        self.left_alone.sort();
        self.left_alone.dedup();
        Restoration { desired: desired.collect(), left_alone: self.left_alone }
    }
}

/// The value that one of the fields wrote at the path, or around it.
fn written_at<'a>(path: &FieldPath, fields: &'a [FieldChange]) -> Option<&'a Value> {
    let field = fields.iter().find(|field| path.starts_with(&field.path))?;
    select(field.new.as_ref()?, &path.segments()[field.path.depth()..])
}

/// The keys that the fields wrote in the object at the path.
fn written_keys(path: &FieldPath, fields: &[FieldChange]) -> Vec<String> {
    if let Some(Value::Object(written)) = written_at(path, fields) {
        return written.keys().cloned().collect();
    }
    let inside = fields.iter().filter(|field| field.path.starts_with(path));
    let mut keys: Vec<_> =
        inside.filter_map(|field| Some(field.path.segments().get(path.depth())?.key()?.to_owned())).collect();
    keys.dedup();
    keys
}
