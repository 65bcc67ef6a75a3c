//! Finds the pods of each instance.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use super::{Access, Found};
use crate::{
    cluster::{Api, Cluster, Error, Pace, PodListing},
    health::{Pod, RawPod},
    plan::LiveInstance,
    profile::{Context, LabelSelector, PodQuery, Profile},
};

/// The instances whose pods are in one namespace, by their places in the call.
#[derive(Default)]
pub struct Namespace {
    selectors: Vec<(usize, LabelSelector)>,
    /// Which selectors to try on a pod that has a label, by its key and value. Thousands can share a namespace.
    by_label: HashMap<String, HashMap<String, Vec<usize>>>,
    /// The selectors that demand no particular label.
    unindexed: Vec<usize>,
}

pub async fn read(
    cluster: &Arc<Cluster>,
    access: &Access,
    instances: &[(&Profile, &LiveInstance)],
    pace: Option<&Pace>,
) -> Vec<Found<Vec<Pod>>> {
    let query = |(profile, instance): &(&Profile, &LiveInstance)| {
        profile.pods.as_ref()?.query(&Context::new(&instance.row, &instance.live))
    };
    read_queries(cluster, access, instances.iter().map(query).collect(), pace).await
}

pub async fn read_queries(
    cluster: &Arc<Cluster>,
    access: &Access,
    queries: Vec<Option<PodQuery>>,
    pace: Option<&Pace>,
) -> Vec<Found<Vec<Pod>>> {
    let api = cluster.pods();
    let mut results: Vec<Found<Vec<Pod>>> = vec![Ok(None); queries.len()];
    let namespaces = namespaces(queries);

    let mut pods = Vec::new();
    let take = |json: &str| {
        let pod: RawPod = serde_json::from_str(json)?;
        if let Some(namespace) = namespaces.get(pod.namespace()) {
            namespace.assign(&pod, &mut pods);
        }
        Ok(())
    };
    match access.list_all(&api, namespaces.len(), pace, take).await {
        Ok(true) => record(&mut results, namespaces.values(), Ok(Some(pods))),
        Err(diagnostic) => record(&mut results, namespaces.values(), Err(diagnostic)),
        Ok(false) => {
            let requests: Vec<_> = namespaces.iter().map(|(name, it)| (&name[..], it.list(&api, name, pace))).collect();
            for (namespace, found) in namespaces.values().zip(access.read_each(&api, requests).await) {
                record(&mut results, [namespace], found);
            }
        }
    }
    results
}

pub fn namespaces(queries: impl IntoIterator<Item = Option<PodQuery>>) -> BTreeMap<String, Namespace> {
    let mut namespaces = BTreeMap::<_, Namespace>::new();
    for (place, query) in queries.into_iter().enumerate() {
        if let Some(PodQuery { namespace, selector }) = query {
            namespaces.entry(namespace).or_default().selectors.push((place, selector));
        }
    }
    namespaces.values_mut().for_each(Namespace::index);
    namespaces
}

/// Gives each instance of these namespaces its share of what was found in them.
fn record<'a>(
    results: &mut [Found<Vec<Pod>>],
    namespaces: impl IntoIterator<Item = &'a Namespace>,
    found: Found<Vec<(usize, Pod)>>,
) {
    for (place, _) in namespaces.into_iter().flat_map(|namespace| &namespace.selectors) {
        results[*place] = match &found {
            Ok(pods) => Ok(pods.as_ref().map(|_| Vec::with_capacity(1))),
            Err(diagnostic) => Err(diagnostic.clone()),
        };
    }
    for (place, pod) in found.into_iter().flatten().flatten() {
        if let Ok(Some(pods)) = &mut results[place] {
            pods.push(pod);
        }
    }
}

impl Namespace {
    /// Files each selector under the label that the fewest others demand.
    fn index(&mut self) {
        let mut demand = HashMap::<_, usize>::new();
        for label in self.selectors.iter().flat_map(|(_, selector)| selector.required()) {
            *demand.entry(label).or_default() += 1;
        }
        for (number, (_, selector)) in self.selectors.iter().enumerate() {
            let filed = match selector.required().min_by_key(|label| demand[label]) {
                Some((key, value)) => self.by_label.entry(key.into()).or_default().entry(value.into()).or_default(),
                None => &mut self.unindexed,
            };
            filed.push(number);
        }
    }

    /// The places of the instances that a pod with these labels belongs to.
    pub fn owners<'a>(&self, label: impl Fn(&str) -> Option<&'a str> + Copy) -> impl Iterator<Item = usize> {
        let indexed = self.by_label.iter().filter_map(move |(key, by_value)| by_value.get(label(key)?)).flatten();
        let candidates = indexed.chain(&self.unindexed).map(|number| &self.selectors[*number]);
        candidates.filter(move |(_, selector)| selector.matches(label)).map(|(place, _)| *place)
    }

    fn assign(&self, pod: &RawPod, pods: &mut Vec<(usize, Pod)>) {
        for place in self.owners(|key| pod.label(key)) {
            pods.extend(pod.summary().map(|pod| (place, pod)));
        }
    }

    async fn list(&self, api: &Api, name: &str, pace: Option<&Pace>) -> Result<Vec<(usize, Pod)>, Error> {
        let labels = match &self.selectors[..] {
            [(_, only)] => only.to_string(),
            _ => String::new(),
        };
        let mut pods = Vec::new();
        let take = |json: &str| serde_json::from_str(json).map(|pod| self.assign(&pod, &mut pods));
        api.list_each(PodListing { namespace: name, labels: &labels, most: usize::MAX, pace }, take).await?;
        Ok(pods)
    }
}
