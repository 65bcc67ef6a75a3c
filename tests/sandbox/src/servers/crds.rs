//! Installs the custom resource definitions.

use std::path::Path;

use serde_json::{Value, json};

use crate::{Api, Kind, eventually};

pub(super) fn install(api: &Api) {
    let schemas: Value = serde_yaml::from_str(include_str!("../../crds/schemas.yaml")).unwrap();
    let kinds = || Kind::CUSTOM.into_iter().chain([Kind::CODEY_COMPOSITE]);
    for kind in kinds() {
        let definition = replacement(kind).unwrap_or_else(|| definition(kind, &schemas[kind.name]));
        api.create(Kind::CRD, "", definition);
    }
    for kind in kinds() {
        eventually(&format!("{} is served", kind.name), || is_served(api, kind));
    }
}

fn is_served(api: &Api, kind: Kind) -> bool {
    let (_, discovery) = api.request("GET", &format!("/apis/{}", kind.api_version()), None);
    let mut resources = discovery["resources"].as_array().into_iter().flatten();
    // A list at version 0 succeeds only once the watch cache is filled.
    resources.any(|resource| resource["name"] == kind.plural)
        && api.request("GET", &format!("{}?resourceVersion=0", kind.path("")), None).0 == 200
}

fn replacement(kind: Kind) -> Option<Value> {
    let folder = std::env::var_os("SANDBOX_CRDS")?;
    assert!(Path::new(&folder).is_dir(), "SANDBOX_CRDS={folder:?} is not a folder");
    let path = Path::new(&folder).join(format!("{}.{}.json", kind.plural, kind.group));
    path.exists().then(|| {
        serde_json::from_slice(&std::fs::read(&path).unwrap())
            .unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    })
}

fn definition(kind: Kind, properties: &Value) -> Value {
    json!({
        "metadata": {
            "name": format!("{}.{}", kind.plural, kind.group),
            // Required of groups under k8s.io.
            "annotations": {"api-approved.kubernetes.io": "unapproved, for tests only"},
        },
        "spec": {
            "group": kind.group,
            "scope": if kind.namespaced { "Namespaced" } else { "Cluster" },
            "names": {"kind": kind.name, "plural": kind.plural},
            "versions": [{
                "name": kind.version, "served": true, "storage": true,
                "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": {"type": "object", "properties": properties}},
            }],
        },
    })
}
