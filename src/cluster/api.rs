//! Reads and writes single objects of one kind.

use std::{fmt::Display, sync::Arc};

use bytes::Bytes;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResource;
use kube::core::params::{self, DeleteParams, GetParams, PatchParams, Preconditions};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{
    Cluster, Error,
    breaker::Breaker,
    discovery,
    transport::{Reply, Request},
};
use crate::model::{InstanceId, Kind, Object, Patch};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// Text as one piece of a URL.
pub(super) fn segment(text: &str) -> impl Display {
    utf8_percent_encode(text, RESERVED)
}

pub(super) struct Resource {
    pub kind: Arc<Kind>,
    plural: String,
    is_namespaced: bool,
    honours_dry_run: bool,
    /// Apart, since a webhook that is down fails writes alone.
    pub reads: Breaker,
    writes: Breaker,
}

impl Resource {
    pub fn new(api_version: &str, discovered: APIResource) -> Self {
        Self {
            kind: Kind::new(api_version, &discovered.kind).into(),
            plural: discovered.name,
            is_namespaced: discovered.namespaced,
            // Only Kubernetes' generic store has this hash. An aggregated API without it may drop `dryRun`.
            honours_dry_run: discovered.storage_version_hash.is_some_and(|hash| !hash.is_empty()),
            reads: Breaker::default(),
            writes: Breaker::default(),
        }
    }
}

/// One kind on one control plane.
#[derive(Clone)]
pub struct Api {
    pub cluster: Arc<Cluster>,
    pub(super) resource: Arc<Resource>,
}

/// The object as a patch left it, or would leave it.
pub struct Patched {
    pub object: Object,
    pub warnings: Vec<String>,
}

/// Sends dry runs. It exists only for a kind whose server is known to honour them.
#[derive(Clone, Copy)]
pub struct DryRun<'a>(&'a Api);

impl DryRun<'_> {
    pub async fn patch(self, id: &InstanceId, patch: &Patch) -> Result<Patched, Error> {
        self.0.send_patch(id, patch, false).await
    }

    pub async fn delete(self, id: &InstanceId, uid: &str) -> Result<(), Error> {
        self.0.send_delete(id, uid, true).await
    }
}

impl Api {
    pub(super) fn new(cluster: Arc<Cluster>, resource: Arc<Resource>) -> Self {
        Self { cluster, resource }
    }

    pub fn kind(&self) -> &Arc<Kind> {
        &self.resource.kind
    }

    pub fn plural(&self) -> &str {
        &self.resource.plural
    }

    /// Whether reading has been given up for the rest of the run.
    pub fn is_given_up(&self) -> bool {
        self.cluster.is_down() || self.resource.reads.check().is_err()
    }

    pub fn is_namespaced(&self) -> bool {
        self.resource.is_namespaced
    }

    /// As roles name it, such as `widgets.example.com`.
    pub fn resource_name(&self) -> String {
        format!("{}.{}", self.plural(), self.kind().group()).trim_end_matches('.').to_owned()
    }

    pub fn id(&self, namespace: &str, name: &str) -> InstanceId {
        let (control_plane, kind) = (self.cluster.name.clone(), self.kind().clone());
        InstanceId { control_plane, namespace: namespace.into(), name: name.into(), kind }
    }

    pub async fn get(&self, id: &InstanceId) -> Result<Object, Error> {
        self.decode(&self.get_whole(id).await?)
    }

    /// The object's JSON, with nothing left out.
    pub async fn get_whole(&self, id: &InstanceId) -> Result<Bytes, Error> {
        let request =
            Request::new(self.collection(&id.namespace).get(&id.name, &GetParams::default()), self.action("get"))?;
        Ok(self.cluster.send(&request, &self.resource.reads).await?.body)
    }

    pub async fn patch(&self, id: &InstanceId, patch: &Patch) -> Result<Patched, Error> {
        self.send_patch(id, patch, true).await
    }

    /// `None` where a dry run could be carried out for real.
    pub fn dry_run(&self) -> Option<DryRun<'_>> {
        self.resource.honours_dry_run.then_some(DryRun(self))
    }

    /// Asks for deletion, unless another object has taken the name. That makes it safe to repeat.
    pub async fn delete(&self, id: &InstanceId, uid: &str) -> Result<(), Error> {
        self.send_delete(id, uid, false).await
    }

    async fn send_delete(&self, id: &InstanceId, uid: &str, is_dry_run: bool) -> Result<(), Error> {
        let preconditions = Some(Preconditions { uid: Some(uid.to_owned()), resource_version: None });
        let params = DeleteParams { dry_run: is_dry_run, preconditions, ..DeleteParams::default() };
        let built = self.collection(&id.namespace).delete(&id.name, &params);
        let request = Request { is_write: !is_dry_run, ..Request::new(built, self.action("delete"))? };
        self.cluster.send(&request, &self.resource.writes).await.map(drop)
    }

    async fn send_patch(&self, id: &InstanceId, patch: &Patch, is_write: bool) -> Result<Patched, Error> {
        let params =
            PatchParams { dry_run: !is_write, field_manager: Some("reconcile".into()), ..PatchParams::default() };
        // kube gives the URL alone, since the server compares the patch's bytes and kube would spell them anew.
        let built = self.collection(&id.namespace).patch(&id.name, &params, &params::Patch::Merge(()));
        let request = Request { body: patch.to_bytes(), is_write, ..Request::new(built, self.action("patch"))? };
        let Reply { body, warnings } = self.cluster.send(&request, &self.resource.writes).await?;
        match self.decode(&body) {
            Ok(object) => Ok(Patched { object, warnings }),
            Err(Error::Unavailable(failure)) if is_write => Err(Error::Uncertain(failure)),
            Err(error) => Err(error),
        }
    }

    fn decode(&self, json: &[u8]) -> Result<Object, Error> {
        Object::from_json(json).map_err(|diagnostic| diagnostic.about(&self.cluster.name).into())
    }

    /// An empty namespace means all of them.
    pub(super) fn collection(&self, namespace: &str) -> kube::core::Request {
        let (root, plural) = (discovery::root(&self.kind().api_version), segment(self.plural()));
        kube::core::Request::new(match namespace {
            "" => format!("{root}/{plural}"),
            _ => format!("{root}/namespaces/{}/{plural}", segment(namespace)),
        })
    }

    pub(super) fn action(&self, verb: &str) -> String {
        format!("{verb} {}", self.resource_name())
    }
}
