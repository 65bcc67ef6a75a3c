//! Asks a control plane which kinds it serves, and under which names.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResourceList};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::OnceCell;

use super::{
    Api, Cluster, Error,
    api::{Resource, segment},
    transport::Request,
};
use crate::model::{Diagnostic, Kind, plumbing::lock, text};

type Resources = Result<Arc<[Arc<Resource>]>, Error>;

/// The answers so far, by API version.
#[derive(Default)]
pub(super) struct Discovery(Mutex<HashMap<String, Arc<OnceCell<Resources>>>>);

/// Whether the path is that of an API version. For one that it lacks, the server sends a bare 404.
pub(super) fn is_root(path: &str) -> bool {
    matches!(path.split('/').collect::<Vec<_>>()[..], ["", "api", _] | ["", "apis", _, _])
}

pub(super) fn root(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", segment(group), segment(version)),
        None => format!("/api/{}", segment(api_version)),
    }
}

impl Cluster {
    pub async fn version(&self) -> Result<String, Error> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Version {
            git_version: String,
        }
        let version: Version = self.fetch(&Request::get("/version".into())).await?;
        Ok(version.git_version)
    }

    /// Each API group with the API version that the server prefers.
    pub async fn groups(&self) -> Result<Vec<(String, String)>, Error> {
        let list: APIGroupList = self.fetch(&Request::get("/apis".into())).await?;
        Ok(list
            .groups
            .into_iter()
            .filter_map(|group| Some((group.name, group.preferred_version?.group_version)))
            .collect())
    }

    /// `None` if the control plane does not serve the kind.
    pub async fn find_api(self: &Arc<Self>, kind: &Kind) -> Result<Option<Api>, Error> {
        let resources = self.resources(&kind.api_version).await?;
        let found = resources.iter().find(|resource| *resource.kind == *kind);
        Ok(found.map(|resource| Api::new(self.clone(), resource.clone())))
    }

    pub async fn api(self: &Arc<Self>, kind: &Kind) -> Result<Api, Diagnostic> {
        if let Some(api) = self.find_api(kind).await.map_err(|error| error.diagnostic())? {
            return Ok(api);
        }
        let resources = self.resources(&kind.api_version).await.map_err(|error| error.diagnostic())?;
        let nearest = text::did_you_mean(&kind.name, resources.iter().map(|resource| resource.kind.name.as_str()));
        let hint = "install its CRD there, or correct the kind and api_version in the portal";
        Err(Diagnostic::new(format!("{} does not serve the kind {} in {}", self.name, kind.name, kind.api_version))
            .hint(nearest.unwrap_or_else(|| hint.into())))
    }

    async fn resources(&self, api_version: &str) -> Resources {
        let cell = lock(&self.discovery.0).entry(api_version.to_owned()).or_default().clone();
        let ask = async || {
            let path = root(api_version);
            match self.fetch::<APIResourceList>(&Request::get(path)).await {
                Ok(list) => {
                    let main = list.resources.into_iter().filter(|resource| !resource.name.contains('/'));
                    Ok(main.map(|discovered| Arc::new(Resource::new(api_version, discovered))).collect())
                }
                // A proxy's 404 looks the same, so make sure that the API server is the one answering.
                Err(Error::NotFound) => self.version().await.map(|_| Arc::default()),
                Err(error) => Err(error),
            }
        };
        cell.get_or_init(ask).await.clone()
    }
}

impl Api {
    /// The kind's OpenAPI schema, if the server publishes one.
    pub async fn schema(&self) -> Option<Value> {
        let kind = self.kind();
        let path = format!("/openapi/v3{}", root(&kind.api_version));
        let mut document: Value = self.cluster.fetch(&Request::get(path)).await.ok()?;
        let mut schemas = document.pointer_mut("/components/schemas")?.as_object_mut()?.values_mut();
        schemas.find(|schema| schema["x-kubernetes-group-version-kind"][0]["kind"] == kind.name).map(Value::take)
    }
}
