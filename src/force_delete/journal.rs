//! Records a run of force-delete: one entry for each instance and each binding.

use super::{DeletionTarget, Removal};
use crate::{
    model::{Diagnostic, RunId, State},
    store::{Ending, Entry, EntryResult, Footer, RunHeader, Store, tally},
};

/// Nothing may be deleted unless this has worked.
pub async fn record_start(
    store: &mut Store,
    header: RunHeader,
    targets: &[DeletionTarget<'_>],
) -> Result<(), Diagnostic> {
    let mut entries = Vec::new();
    for target in targets {
        entries.extend(target.parts().map(|part| Entry::new(&part.id, &target.row, &part.live.uid)));
    }
    let begun = store.update(|_, batch| {
        for (place, entry) in entries.iter().enumerate() {
            batch.entry(&header.id, place, entry);
            batch.ending(&header.id, place, &Ending::started());
        }
        batch.begin_run(header);
    });
    begun.await
}

/// `removals` are in the order of the targets.
pub async fn record_end(
    store: &mut Store,
    run: &RunId,
    targets: &[DeletionTarget<'_>],
    removals: &[Removal],
) -> Result<(), Diagnostic> {
    let mut endings = Vec::new();
    for (target, removal) in targets.iter().zip(removals) {
        let ending = match &removal.result {
            Ok(()) => Ending::new(EntryResult::Deleted, None, true),
            Err(why) => Ending::new(EntryResult::State(State::Stuck), Some(why.message.clone()), true),
        };
        endings.extend(target.parts().map(|_| ending.clone()));
    }
    let results = tally(endings.iter().map(|ending| ending.result));
    let footer = Footer { time: store.clock().now(), results, has_written: false };
    let ended = store.update(|_, batch| {
        for (place, ending) in endings.iter().enumerate() {
            batch.ending(run, place, ending);
        }
        batch.finish_run(run, footer);
    });
    ended.await
}
