//! Keeps what is already gone off the list of what is left running.

use futures::future::join_all;

use super::Deletable;
use crate::{
    cluster::Error,
    profile::platform::{Leftover, Reference},
};

/// Describes each leftover of `owner`, unless the API server says that it does not exist.
pub(super) async fn existing(owner: &Deletable, leftovers: Vec<Leftover>) -> Vec<String> {
    let checks = leftovers.into_iter().map(async |leftover| match &leftover.object {
        Some(object) if is_gone(owner, object).await => None,
        _ => Some(leftover.description),
    });
    join_all(checks).await.into_iter().flatten().collect()
}

async fn is_gone(owner: &Deletable, object: &Reference) -> bool {
    let Ok(Some(api)) = owner.api.cluster.find_api(&object.kind).await else { return false };
    let namespace = if api.is_namespaced() { object.namespace.as_deref().unwrap_or(&owner.id.namespace) } else { "" };
    let id = api.id(namespace, &object.name);
    let is_addressable = id.defect().is_none() && api.is_namespaced() != namespace.is_empty();
    is_addressable && matches!(api.get_whole(&id).await, Err(Error::NotFound))
}
