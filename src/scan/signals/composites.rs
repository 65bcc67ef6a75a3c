//! Finds the composite of each Crossplane claim.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex},
};

use serde_json::json;

use super::{Access, Found, shared};
use crate::{
    cluster::{Api, Cluster, Error, Pace},
    model::{Diagnostic, InstanceId, Kind, Object, RawObject},
    plan::LiveInstance,
    profile::Profile,
};

/// The places in the call of the claims that name each composite.
type Claims = BTreeMap<Arc<str>, Vec<usize>>;

pub async fn read(
    cluster: &Arc<Cluster>,
    accesses: &Mutex<HashMap<Kind, Arc<Access>>>,
    instances: &[(&Profile, &LiveInstance)],
    pace: Option<&Pace>,
) -> Vec<Found<Object>> {
    let mut kinds = BTreeMap::<_, Claims>::new();
    for (place, (_, instance)) in instances.iter().enumerate() {
        if let Some(InstanceId { kind, name, .. }) = composite_of(instance) {
            kinds.entry(kind).or_default().entry(name).or_default().push(place);
        }
    }
    let mut results: Vec<Found<Object>> = vec![Ok(None); instances.len()];
    for (kind, claims) in &kinds {
        let found = read_kind(cluster, kind, &shared(accesses, kind), claims, pace).await;
        let found = found.unwrap_or_else(|diagnostic| vec![Err(diagnostic); claims.len()]);
        for (places, found) in claims.values().zip(found) {
            places.iter().for_each(|place| results[*place] = found.clone());
        }
    }
    results
}

fn composite_of(claim: &LiveInstance) -> Option<InstanceId> {
    let reference = |key| claim.live.text(&["spec", "resourceRef", key]);
    let id = InstanceId {
        name: reference("name")?.into(),
        kind: Kind::new(reference("apiVersion")?, reference("kind")?).into(),
        namespace: "".into(),
        control_plane: claim.row.id.control_plane.clone(),
    };
    // A composite is in its claim's API group. Other kinds use `resourceRef` for other things.
    (id.kind.group() == claim.row.id.kind.group() && id.defect().is_none()).then_some(id)
}

/// The composites in the order of their names, or none at all if the kind is not served.
async fn read_kind(
    cluster: &Arc<Cluster>,
    kind: &Kind,
    access: &Access,
    claims: &Claims,
    pace: Option<&Pace>,
) -> Result<Vec<Found<Object>>, Diagnostic> {
    // Only the first discovery of an API version is a request.
    if let Some(pace) = pace.filter(|_| access.is_untried()) {
        pace.turn().await;
    }
    let api = match cluster.find_api(kind).await {
        Ok(Some(api)) if !api.is_namespaced() => api,
        Ok(_) | Err(Error::Forbidden(_)) => return Ok(Vec::new()),
        Err(error) => return Err(error.diagnostic()),
    };
    let mut listed = HashMap::new();
    let take = |json: &str| {
        let composite: RawObject = serde_json::from_str(json)?;
        if let Some((name, _)) = claims.get_key_value(composite.name()) {
            listed.insert(name, composite.decode().map(reduced));
        }
        Ok(())
    };
    if access.list_all(&api, claims.len(), pace, take).await? {
        return Ok(claims.keys().map(|name| listed.remove(name).transpose()).collect());
    }
    let requests: Vec<_> = claims.keys().map(|name| ("", get(&api, name, pace))).collect();
    Ok(access.read_each(&api, requests).await)
}

async fn get(api: &Api, name: &str, pace: Option<&Pace>) -> Result<Object, Error> {
    if let Some(pace) = pace {
        pace.turn().await;
    }
    api.get(&api.id("", name)).await.map(reduced)
}

/// Only its conditions say anything, and its spec repeats the claim's.
fn reduced(mut composite: Object) -> Object {
    let conditions = composite.root.pointer("/status/conditions");
    composite.root = json!({"metadata": {"name": composite.name()}, "status": {"conditions": conditions}}).into();
    composite
}
