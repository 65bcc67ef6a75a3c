//! The copy of the instances and their bindings that `kubectl create -f` takes.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Deletable, DeletionTarget, WAKE_ANNOTATION};
use crate::{
    cluster::Error,
    model::{Diagnostic, ROLLOUT_ANNOTATION, text},
    profile::platform::Teardown,
};

/// Tells the objects of several control planes apart, for `kubectl create -l`.
const CONTROL_PLANE_LABEL: &str = "reconcile/control-plane";

pub struct Backup {
    pub list: Value,
    /// Each control plane with the selector for its objects. Empty if all are on one.
    pub selectors: BTreeMap<String, String>,
}

pub async fn backup(targets: &[DeletionTarget<'_>]) -> Result<Backup, Diagnostic> {
    let is_spread = targets.windows(2).any(|pair| pair[0].row.id.control_plane != pair[1].row.id.control_plane);
    let (mut items, mut selectors) = (Vec::new(), BTreeMap::new());
    for target in targets {
        for part in target.parts() {
            let json = match part.api.get_whole(&part.id).await {
                // It has gone by itself.
                Err(Error::NotFound) => continue,
                json => json.map_err(|error| error.diagnostic().about(format_args!("cannot save {part}")))?,
            };
            let mut object = creatable(part, &json, &target.profile.platform().teardown())?;
            if is_spread {
                let control_plane = &*part.id.control_plane;
                let label = label_value(control_plane);
                selectors.insert(control_plane.to_owned(), format!("{CONTROL_PLANE_LABEL}={label}"));
                object["metadata"]["labels"][CONTROL_PLANE_LABEL] = label.into();
            }
            items.push(object);
        }
    }
    Ok(Backup { list: json!({"apiVersion": "v1", "kind": "List", "items": items}), selectors })
}

fn creatable(part: &Deletable, json: &[u8], teardown: &Teardown) -> Result<Value, Diagnostic> {
    let mut object: Value = serde_json::from_slice(json).unwrap_or_default();
    if object["metadata"]["uid"] != part.live.uid {
        return Err(part.replaced());
    }
    // The rest is the server's or a controller's. An owner's old UID would get the copy collected.
    if let Some(metadata) = object["metadata"].as_object_mut() {
        metadata.retain(|key, _| ["name", "namespace", "labels", "annotations"].contains(&key.as_str()));
    }
    if let Some(annotations) = object["metadata"].get_mut("annotations").and_then(Value::as_object_mut) {
        let own = [Some(ROLLOUT_ANNOTATION), Some(WAKE_ANNOTATION), teardown.purge_annotation];
        annotations.retain(|key, _| !own.contains(&Some(key)));
    }
    if let Some(spec) = object.get_mut("spec").and_then(Value::as_object_mut) {
        spec.retain(|key, _| !teardown.resolved.contains(&key.as_str()));
    }
    object.as_object_mut().map(|object| object.remove("status"));
    Ok(object)
}

/// The name, or a digest of it where Kubernetes would refuse it as a label's value.
fn label_value(name: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric();
    let is_valid = name.len() <= 63
        && name.starts_with(is_plain)
        && name.ends_with(is_plain)
        && name.chars().all(|c| is_plain(c) || "-_.".contains(c));
    if is_valid { name.to_owned() } else { text::sha256_hex(name.as_bytes())[..16].to_owned() }
}
