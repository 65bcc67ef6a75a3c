//! The copy of an instance and its bindings that `kubectl create -f` takes.

use serde_json::{Value, json};

use super::DeletionTarget;
use crate::{
    cluster::Error,
    model::{Diagnostic, ROLLOUT_ANNOTATION},
};

pub async fn backup(target: &DeletionTarget<'_>) -> Result<Value, Diagnostic> {
    let purge = target.profile.platform().teardown().purge_annotation;
    let mut items = Vec::new();
    for part in [&target.instance].into_iter().chain(&target.bindings) {
        let json = match part.api.get_whole(&part.id).await {
            Err(Error::NotFound) if part.id != target.instance.id => continue,
            json => json.map_err(|error| error.diagnostic().about(format_args!("cannot save {part}")))?,
        };
        let mut object: Value = serde_json::from_slice(&json).unwrap_or_default();
        if object["metadata"]["uid"] != part.live.uid {
            return Err(part.replaced());
        }
        // The rest is the server's or a controller's. An owner's old UID would get the copy collected.
        if let Some(metadata) = object["metadata"].as_object_mut() {
            metadata.retain(|key, _| ["name", "namespace", "labels", "annotations"].contains(&key.as_str()));
        }
        if let Some(annotations) = object["metadata"].get_mut("annotations").and_then(Value::as_object_mut) {
            annotations.retain(|key, _| key != ROLLOUT_ANNOTATION && Some(key.as_str()) != purge);
        }
        object.as_object_mut().map(|object| object.remove("status"));
        items.push(object);
    }
    Ok(json!({"apiVersion": "v1", "kind": "List", "items": items}))
}
