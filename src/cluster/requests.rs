//! The few requests about Kubernetes' own kinds: Secrets, Events and access reviews.

use jiff::Timestamp;
use k8s_openapi::api::{
    authorization::v1::SelfSubjectAccessReview,
    core::v1::{Event, Secret},
};
use kube::core::{
    Resource,
    params::{GetParams, PostParams},
};
use serde_json::{Value, json};

use super::{Cluster, Error, transport::Request};
use crate::model::{InstanceId, SecretStamp, SecretValue};

impl Cluster {
    /// `None` if the Secret has no such key.
    pub async fn secret(&self, namespace: &str, name: &str, key: &str) -> Result<Option<SecretValue>, Error> {
        let built = collection::<Secret>(Some(namespace)).get(name, &GetParams::default());
        let secret: Secret = self.fetch(&Request::new(built, "get secrets".into())?).await?;
        let resource_version = secret.metadata.resource_version.unwrap_or_default();
        Ok(secret.data.unwrap_or_default().remove(key).map(|bytes| SecretValue {
            stamp: SecretStamp { name: name.to_owned(), key: key.to_owned(), resource_version },
            content: String::from_utf8_lossy(&bytes.0).into_owned().into(),
        }))
    }

    pub async fn record_event(&self, id: &InstanceId, uid: &str, message: &str) -> Result<(), Error> {
        // Kubernetes keeps the Events of cluster-scoped objects in the default namespace.
        let namespace = if id.namespace.is_empty() { "default" } else { &id.namespace };
        let now = format!("{:.0}", Timestamp::now());
        let event = json!({
            "metadata": {"generateName": "reconcile-"},
            "involvedObject": {
                "apiVersion": id.kind.api_version, "kind": id.kind.name,
                "namespace": id.namespace, "name": id.name, "uid": uid,
            },
            "type": "Normal", "reason": "Reconciled", "message": message, "source": {"component": "reconcile"},
            "count": 1, "firstTimestamp": now, "lastTimestamp": now,
        });
        let request = create::<Event>(Some(namespace), &event)?;
        self.fetch::<Value>(&Request { is_write: true, ..request }).await.map(drop)
    }

    /// Whether the credentials may do this. An empty namespace means in all of them.
    pub async fn may(&self, verb: &str, group: &str, plural: &str, namespace: &str) -> Result<bool, Error> {
        let attributes = json!({"verb": verb, "group": group, "resource": plural, "namespace": namespace});
        let request = create::<SelfSubjectAccessReview>(None, &json!({"spec": {"resourceAttributes": attributes}}))?;
        let review: SelfSubjectAccessReview = self.fetch(&request).await?;
        Ok(review.status.is_some_and(|status| status.allowed))
    }
}

fn collection<K: Resource<DynamicType = ()>>(namespace: Option<&str>) -> kube::core::Request {
    kube::core::Request::new(K::url_path(&(), namespace))
}

fn create<K: Resource<DynamicType = ()>>(namespace: Option<&str>, object: &Value) -> Result<Request, Error> {
    let built = collection::<K>(namespace).create(&PostParams::default(), object.to_string().into());
    Request::new(built, format!("create {}", K::plural(&())))
}
