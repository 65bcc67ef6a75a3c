//! One live object.

use serde_json::{Value, json};

use crate::{Api, Kind};

/// A handle on an object of an API server. Every method asks the server, and panics if it refuses.
#[derive(Clone)]
pub struct Object {
    pub(crate) api: Api,
    pub kind: Kind,
    /// Empty for a cluster-scoped kind.
    pub namespace: String,
    pub name: String,
}

impl Object {
    /// Its URL path.
    pub fn path(&self) -> String {
        format!("{}/{}", self.kind.path(&self.namespace), self.name)
    }

    #[track_caller]
    pub fn get(&self) -> Value {
        self.api.call("GET", &self.path(), None)
    }

    /// The value at a JSON pointer such as `/spec/version`; null if there is none.
    #[track_caller]
    pub fn at(&self, pointer: &str) -> Value {
        self.get().pointer(pointer).cloned().unwrap_or_default()
    }

    #[track_caller]
    pub fn annotation(&self, key: &str) -> Option<String> {
        self.get()["metadata"]["annotations"][key].as_str().map(str::to_owned)
    }

    /// The condition of this type; null if there is none.
    #[track_caller]
    pub fn condition(&self, condition_type: &str) -> Value {
        find_condition(&self.get(), condition_type).cloned().unwrap_or_default()
    }

    #[track_caller]
    pub fn exists(&self) -> bool {
        let (status, reply) = self.api.request("GET", &self.path(), None);
        assert!(matches!(status, 200 | 404), "GET {}: {reply}", self.path());
        status == 200
    }

    /// Applies a merge patch, or a JSON Patch if `patch` is an array. Returns the new object.
    #[track_caller]
    pub fn patch(&self, patch: Value) -> Value {
        self.api.call("PATCH", &self.path(), Some(&patch))
    }

    /// Merges `status` into the object's status.
    #[track_caller]
    pub fn patch_status(&self, status: Value) -> Value {
        self.api.call("PATCH", &format!("{}/status", self.path()), Some(&json!({"status": status})))
    }

    #[track_caller]
    pub fn annotate(&self, key: &str, value: &str) {
        self.patch(json!({"metadata": {"annotations": {key: value}}}));
    }

    /// Asks for deletion. An object with finalizers stays.
    #[track_caller]
    pub fn delete(&self) {
        self.api.call("DELETE", &self.path(), None);
    }

    /// Replaces the object, finalizers or not, by one with the same name, spec, labels and
    /// annotations and a new UID.
    #[track_caller]
    pub fn recreate(&self) {
        let old = self.patch(json!({"metadata": {"finalizers": null}}));
        if self.exists() {
            self.delete();
        }
        let metadata = json!({"name": self.name, "labels": old["metadata"]["labels"], "annotations": old["metadata"]["annotations"]});
        self.api.create(self.kind, &self.namespace, json!({"metadata": metadata, "spec": old["spec"]}));
    }

    /// Creates a binding to this service-catalog or Korifi instance.
    #[track_caller]
    pub fn add_binding(&self, name: &str) -> Object {
        let (kind, spec) = match self.kind {
            Kind::SERVICE_INSTANCE => (Kind::SERVICE_BINDING, json!({"instanceRef": {"name": self.name}})),
            Kind::CF_SERVICE_INSTANCE => (
                Kind::CF_SERVICE_BINDING,
                json!({"type": "app", "appRef": {"name": "app"}, "parameters": {}, "service": {"kind": self.kind.name, "name": self.name}}),
            ),
            other => panic!("{} has no bindings", other.name),
        };
        self.api.create(kind, &self.namespace, json!({"metadata": {"name": name}, "spec": spec}))
    }
}

pub(crate) fn find_condition<'a>(object: &'a Value, condition_type: &str) -> Option<&'a Value> {
    object["status"]["conditions"].as_array()?.iter().find(|condition| condition["type"] == condition_type)
}

/// JSON Merge Patch (RFC 7386).
pub(crate) fn merge(target: &mut Value, patch: Value) {
    let Value::Object(fields) = patch else {
        *target = patch;
        return;
    };
    if !target.is_object() {
        *target = json!({});
    }
    for (key, value) in fields {
        if value.is_null() {
            target.as_object_mut().unwrap().remove(&key);
        } else {
            merge(&mut target[key], value);
        }
    }
}
