//! Lists a control plane's pods before it is known whose they are, so that this goes on while the instances are read.

use std::{collections::HashMap, sync::Arc};

use super::{Found, SignalReader, pods, shared};
use crate::{
    cluster::Cluster,
    health::{Pod, RawPod},
    model::Diagnostic,
    profile::PodQuery,
};

/// The pods in each namespace.
#[derive(Default)]
pub struct PodList(HashMap<Box<str>, Vec<ListedPod>>);

struct ListedPod {
    /// As `key=value,key=value`, which is far smaller than a map. Neither can hold those two signs.
    labels: Box<str>,
    pod: Pod,
}

impl ListedPod {
    fn label(&self, key: &str) -> Option<&str> {
        self.labels.split(',').find_map(|label| label.strip_prefix(key)?.strip_prefix('='))
    }
}

impl SignalReader {
    /// `None` if the role may not list them all, or if asking for those of so many `instances` is cheaper.
    pub async fn list_pods(
        &self,
        cluster: &Arc<Cluster>,
        instances: usize,
        keeps_labels: bool,
    ) -> Result<Option<PodList>, Diagnostic> {
        let mut list = PodList::default();
        let take = |json: &str| {
            let raw: RawPod = serde_json::from_str(json)?;
            if let Some(pod) = raw.summary() {
                let labels = raw.labels().filter(|_| keeps_labels).map(|(key, value)| format!("{key}={value}"));
                let listed = ListedPod { labels: labels.collect::<Vec<_>>().join(",").into(), pod };
                list.0.entry(raw.namespace().into()).or_insert_with(|| Vec::with_capacity(1)).push(listed);
            }
            Ok(())
        };
        let plane = shared(&self.control_planes, &cluster.name);
        let is_whole = plane.pods.list_all(&cluster.pods(), instances, None, take).await?;
        Ok(is_whole.then_some(list))
    }

    /// The pods for each query, in order: from the list, or else from the server.
    pub async fn find_pods(
        &self,
        cluster: &Arc<Cluster>,
        list: Option<PodList>,
        queries: Vec<PodQuery>,
    ) -> Vec<Found<Vec<Pod>>> {
        let count = queries.len();
        let Some(PodList(mut list)) = list else {
            let plane = shared(&self.control_planes, &cluster.name);
            return pods::read_queries(cluster, &plane.pods, queries.into_iter().map(Some).collect(), None).await;
        };
        let mut found = vec![Vec::new(); count];
        for (name, namespace) in pods::namespaces(queries.into_iter().map(Some)) {
            for listed in list.remove(name.as_str()).unwrap_or_default() {
                for place in namespace.owners(|key| listed.label(key)) {
                    found[place].push(listed.pod.clone());
                }
            }
        }
        found.into_iter().map(|pods| Ok(Some(pods))).collect()
    }
}
