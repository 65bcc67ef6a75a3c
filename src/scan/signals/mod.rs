//! Reads the signals of an instance's health that are not in its object: pods, its composite, and its probe.

mod access;
mod composites;
mod pod_list;
mod pods;
mod probe;

use std::{
    collections::HashMap,
    hash::Hash,
    sync::{Arc, Mutex},
};

use access::Access;
use futures::future::join_all;
pub use pod_list::PodList;
use probe::Prober;
pub use probe::exit_with_probes;
use tokio::time::{Instant, sleep_until};

use crate::{
    cluster::{Api, Pace},
    health::Signals,
    model::{Diagnostic, Kind, plumbing::lock},
    plan::LiveInstance,
    profile::Profile,
};

/// One for a whole run: it remembers what each role may not read, and keeps the pace of all calls.
#[derive(Default)]
pub struct SignalReader {
    control_planes: Mutex<HashMap<Arc<str>, Arc<PlaneAccess>>>,
    prober: Prober,
}

#[derive(Clone, Copy)]
pub struct Reading {
    /// Whether probes are run.
    pub probe: bool,
    /// For calls in a loop. Together they send a control plane at most eight requests a second.
    pub paced: bool,
}

#[derive(Default)]
struct PlaneAccess {
    pace: Pace,
    pods: Access,
    composites: Mutex<HashMap<Kind, Arc<Access>>>,
}

/// What was read for one instance. `None` is no signal, and an error is a failure that may pass.
type Found<T> = Result<Option<T>, Diagnostic>;

impl SignalReader {
    /// The signals of instances of one kind on one control plane, in their order. Each comes from a request that was
    /// sent after this call began. A missing permission is no signal; an error means that the instance is out of sight.
    pub async fn read(
        &self,
        api: &Api,
        instances: &[(&Profile, &LiveInstance)],
        how: Reading,
    ) -> Vec<Result<Signals, Diagnostic>> {
        let began = Instant::now();
        let plane = shared(&self.control_planes, &api.cluster.name);
        let pace = how.paced.then_some(&plane.pace);
        let to_probe = if how.probe { instances } else { &[] };
        let probes: Vec<_> =
            to_probe.iter().map(|(profile, instance)| self.prober.run(profile, instance, how.paced)).collect();
        let (pods, composites, probes) = tokio::join!(
            pods::read(&api.cluster, &plane.pods, instances, pace),
            composites::read(&api.cluster, &plane.composites, instances, pace),
            join_all(probes),
        );
        if how.paced {
            // With nothing to ask for, the caller's loop would spin.
            sleep_until(began + Pace::INTERVAL).await;
        }
        let mut probes = probes.into_iter();
        let signals = pods.into_iter().zip(composites).map(|(pods, composite)| {
            let probe = probes.next().flatten();
            Ok(Signals { pods: pods?, composite: composite?, probe })
        });
        signals.collect()
    }
}

fn shared<K: Clone + Eq + Hash, V: Default>(map: &Mutex<HashMap<K, Arc<V>>>, key: &K) -> Arc<V> {
    lock(map).entry(key.clone()).or_default().clone()
}
