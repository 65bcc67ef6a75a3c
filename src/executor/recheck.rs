//! Keeps reading the portal during a rollout, so that nothing is written on an outdated intent or
//! without the lock.

use std::{cell::OnceCell, collections::BTreeSet, sync::Arc, time::Duration};

use tokio::{sync::Mutex, time::Instant};

use crate::{
    model::{Diagnostic, InstanceId, Row},
    portal::Portal,
};

/// How old a reading may be at a write: at least this, and this many times as long as it took.
const FRESH: Duration = Duration::from_millis(200);
const REST: u32 = 20;
/// Up to this many instances are asked for by name.
const FEW: usize = 200;

pub struct PortalRecheck {
    reader: Mutex<LastReading>,
    names: Option<Vec<String>>,
    closed: OnceCell<Diagnostic>,
}

struct LastReading {
    portal: Portal,
    rows: Vec<Arc<Row>>,
    /// When the last reading started, and until when it will do.
    last: Option<(Instant, Instant)>,
}

impl PortalRecheck {
    pub fn new<'a>(portal: Portal, ids: impl Iterator<Item = &'a InstanceId>) -> Self {
        let names: BTreeSet<_> = ids.map(|id| &*id.name).collect();
        let names = (names.len() <= FEW).then(|| names.into_iter().map(str::to_owned).collect());
        Self {
            reader: Mutex::new(LastReading { portal, rows: Vec::new(), last: None }),
            names,
            closed: OnceCell::new(),
        }
    }

    /// Why nothing more may be written.
    pub fn closed(&self) -> Option<&Diagnostic> {
        self.closed.get()
    }

    /// The instance's row from a recent reading that started after `since`; `None` if it is gone.
    pub async fn row(&self, id: &InstanceId, since: Instant) -> Result<Option<Arc<Row>>, Diagnostic> {
        let asked = Instant::now();
        let mut reader = self.reader.lock().await;
        if self.closed().is_none() && reader.last.is_none_or(|(started, expiry)| started < since || expiry < asked) {
            let started = Instant::now();
            match reader.portal.read_again(self.names.as_deref()).await {
                Ok(snapshot) => reader.rows = snapshot.rows,
                Err(diagnostic) => drop(self.closed.set(diagnostic.about("stopped writing"))),
            }
            reader.last = Some((started, Instant::now() + FRESH.max(started.elapsed() * REST)));
        }
        if let Some(diagnostic) = self.closed() {
            return Err(diagnostic.clone());
        }
        Ok(Row::find(&reader.rows, id).cloned())
    }
}
