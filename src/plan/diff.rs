//! Finds the change: first from the intent, then from what the server made of it.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{
    model::{
        Change, Diagnostic, FieldChange, FieldPath, Object, ROLLOUT_ANNOTATION, Segment, Source,
        items::{self, ListOrder},
    },
    profile::{
        DesiredField, Profile,
        compare::{equal, holds, same},
    },
};

/// The desired fields that the live object does not have.
pub fn differing<'a>(
    profile: &Profile,
    live: &Object,
    desired: impl IntoIterator<Item = &'a DesiredField>,
) -> Vec<FieldChange> {
    let differs = |field: &&DesiredField| !same(profile, &field.path, field.value.as_ref(), live.get(&field.path));
    desired.into_iter().filter(differs).map(|field| field.against(profile, live)).collect()
}

/// Puts the fields in order, and notes the parents that they create and the lists that they enter by position.
pub fn complete(change: &mut Change, live: &Object) {
    change.fields.sort_by(|a, b| a.path.cmp(&b.path));
    let added = change.fields.iter().filter(|field| field.path.is_in_spec() && field.new.is_some());
    // `spec` itself is left out: it is never managed as a whole.
    let first_absent = |field: &FieldChange| parents(&field.path).skip(1).find(|parent| live.get(parent).is_none());
    change.created = added.filter_map(first_absent).collect();
    change.created.dedup();

    let mut lists = BTreeSet::new();
    for path in change.fields.iter().map(|field| &field.path) {
        let positions = (0..path.depth()).filter(|depth| matches!(path.segments()[*depth], Segment::Index(_)));
        lists.extend(positions.map(|depth| path.prefix(depth)));
    }
    let after = (!lists.is_empty()).then(|| change.applied_to(live));
    let order = |path: FieldPath| {
        let (before, after) = (live.get(&path)?.as_array()?, after.as_ref()?.get(&path)?.as_array()?);
        Some(ListOrder::new(path, before, after))
    };
    change.lists = lists.into_iter().filter_map(order).collect();
}

/// Outermost first.
fn parents(path: &FieldPath) -> impl Iterator<Item = FieldPath> {
    (1..path.depth()).map(|depth| path.prefix(depth))
}

/// Refuses a field that would have to be written inside something that is not an object.
pub fn check_parents(change: &Change, live: &Object) -> Result<(), Diagnostic> {
    for path in change.fields.iter().map(|field| &field.path) {
        for parent in parents(path).filter(|parent| !path.segments()[parent.depth()].is_item()) {
            let hint = match live.get(&parent) {
                None | Some(Value::Object(_)) => continue,
                Some(Value::Array(_)) => format!("name one of its items, as in {parent}[name=a] or {parent}[0]"),
                Some(_) => format!("give {parent} a value as a whole"),
            };
            return Err(Diagnostic::new(format!("cannot set {path}, because {parent} is not an object")).hint(hint));
        }
    }
    Ok(())
}

/// The first field that was sent and that the server's result does not hold. Where a rollback
/// removes a field, the default that takes its place is as good as its absence.
pub fn first_lost<'a>(profile: &Profile, sent: &'a Change, result: &Object) -> Option<&'a FieldChange> {
    let mut lasting = sent.intended().filter(|field| field.source != Source::Rollback || field.new.is_some());
    lasting.find(|field| !holds(profile, &field.path, field.new.as_ref(), result.get(&field.path)))
}

/// Whether an object that is read later shows the write. A reference that the platform wants
/// cleared may be back by then.
pub fn is_carried_out(profile: &Profile, change: &Change, live: &Object) -> bool {
    let mut lasting = change.sent().filter(|field| field.is_intended() || field.new.is_some());
    lasting.all(|field| {
        let (path, now) = (&field.path, live.get(&field.path));
        // An old list holds a new one that only drops or reorders its items.
        let is_untouched = field.old != field.new && same(profile, path, field.old.as_ref(), now);
        holds(profile, path, field.new.as_ref(), now) && !is_untouched
    })
}

/// The change as the server carries it out: live against its result.
pub fn as_served(profile: &Profile, live: &Object, sent: &Change, result: &Object) -> Change {
    let served = sent.sent().map(|field| DesiredField {
        path: field.path.clone(),
        value: result.get(&field.path).cloned(),
        source: field.source,
    });
    let mut fields = differing(profile, live, &served.collect::<Vec<_>>());
    if fields.is_empty() {
        return Change::default();
    }
    for field in &mut fields {
        field.sensitive |= sent.fields.iter().any(|asked| asked.sensitive && asked.path == field.path);
    }
    let asked = Change { fields: sent.sent().cloned().collect(), ..Change::default() }.applied_to(live);
    let mut moved = Moved { live, sent, fields: Vec::new() };
    for root in [&["spec"][..], &["metadata", "labels"], &["metadata", "annotations"]] {
        moved.find(&FieldPath::of(root), asked.at(root), result.at(root));
    }
    moved.fields.retain(|field| !profile.platform().is_bookkeeping(&field.path));
    fields.extend(moved.fields.iter().map(|field| field.against(profile, live)));
    let mut change = Change { fields, secrets: sent.secrets.clone(), ..Change::default() };
    complete(&mut change, live);
    change
}

/// Collects the fields that the server has changed by itself.
struct Moved<'a> {
    live: &'a Object,
    sent: &'a Change,
    fields: Vec<DesiredField>,
}

impl Moved<'_> {
    fn find(&mut self, path: &FieldPath, old: Option<&Value>, new: Option<&Value>) {
        if old == new || old.zip(new).is_some_and(|(old, new)| equal(old, new)) {
            return;
        }
        let place = self.live.locate(path).unwrap_or_else(|_| path.clone());
        let is_inside = |sent: &&FieldPath| self.live.locate(sent).is_ok_and(|sent| sent.starts_with(&place));
        let sent_inside: Vec<_> = self.sent.sent().map(|field| &field.path).filter(is_inside).collect();
        if sent_inside.iter().any(|sent| sent.depth() == path.depth()) {
            return;
        }
        let sides = || [old, new].into_iter().flatten();
        let keys: BTreeSet<_> = sides().filter_map(Value::as_object).flat_map(|map| map.keys()).collect();
        match (old, new) {
            (Some(Value::Array(old)), Some(Value::Array(new))) if !sent_inside.is_empty() => {
                let successors = items::successors(old, new);
                for (index, label) in items::labels(old).into_iter().enumerate() {
                    // An item is spelt as the change spells it, so that the diff shows it once.
                    let mut spellings = sent_inside.iter().map(|sent| &sent.segments()[path.depth()]);
                    let item = spellings.find(|item| item.position_in(old) == Some(index)).cloned().unwrap_or(label);
                    if let Some(successor) = successors[index] {
                        self.find(&path.join(item), Some(&old[index]), Some(&new[successor]));
                    }
                }
            }
            _ if !keys.is_empty() && sides().all(Value::is_object) => {
                for key in keys {
                    let [old, new] = [old, new].map(|side| side?.get(key).filter(|value| !value.is_null()));
                    self.find(&path.child(key), old, new);
                }
            }
            _ if !sent_inside.is_empty() || *path == FieldPath::annotation(ROLLOUT_ANNOTATION) => {}
            _ if path.is_in_spec() || path.is_in_metadata() => {
                self.fields.push(DesiredField { path: path.clone(), value: new.cloned(), source: Source::Server });
            }
            _ => {}
        }
    }
}
