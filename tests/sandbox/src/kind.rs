//! The kinds that the sandbox's API servers serve. Their schemas are in `crds/schemas.yaml`.

use serde_json::{Value, json};

/// A kind of Kubernetes object. Any other can be written as a literal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Kind {
    pub group: &'static str,
    pub version: &'static str,
    pub name: &'static str,
    pub plural: &'static str,
    pub namespaced: bool,
}

const APPCAT: &str = "vshn.appcat.vshn.io";
const CATALOG: &str = "servicecatalog.k8s.io";
const KORIFI: &str = "korifi.cloudfoundry.org";
const RBAC: &str = "rbac.authorization.k8s.io";
const ADMISSION: &str = "admissionregistration.k8s.io";

impl Kind {
    /// Service `forgejo`. Starts at `spec.parameters.service.majorVersion` 14.0.0.
    pub const FORGEJO: Self = Self::new(APPCAT, "v1", "VSHNForgejo", "vshnforgejoes");
    /// Service `postgresql`. Starts at `spec.parameters.service.majorVersion` 15.
    pub const POSTGRESQL: Self = Self::new(APPCAT, "v1", "VSHNPostgreSQL", "vshnpostgresqls");
    /// Service `redis`. Starts at `spec.parameters.service.version` 7.2.
    pub const REDIS: Self = Self::new(APPCAT, "v1", "VSHNRedis", "vshnredis");
    /// Service `codey`. Starts at `spec.parameters.service.majorVersion` 14.0.0, on plan `mini`.
    pub const CODEY: Self = Self::new("codey.io", "v1", "CodeyInstance", "codeyinstances");
    /// Service `catalog`. Starts on plan `small` of a cluster broker's class `db`.
    pub const SERVICE_INSTANCE: Self = Self::new(CATALOG, "v1beta1", "ServiceInstance", "serviceinstances");
    pub const SERVICE_BINDING: Self = Self::new(CATALOG, "v1beta1", "ServiceBinding", "servicebindings");
    /// Service `korifi`. Starts as a managed instance with `spec.planGuid` `small`.
    pub const CF_SERVICE_INSTANCE: Self = Self::new(KORIFI, "v1alpha1", "CFServiceInstance", "cfserviceinstances");
    pub const CF_SERVICE_BINDING: Self = Self::new(KORIFI, "v1alpha1", "CFServiceBinding", "cfservicebindings");
    /// Service `widget`, with no built-in profile. Starts at `spec.version` 1.0.
    pub const WIDGET: Self = Self::new("example.com", "v1", "Widget", "widgets");
    /// Service `gadget`: a cluster-scoped [`Kind::WIDGET`].
    pub const GADGET: Self = Self::new("example.com", "v1", "Gadget", "gadgets").cluster_scoped();

    /// The composite of a [`Kind::CODEY`]. The stand-in controller neither makes nor touches one.
    pub const CODEY_COMPOSITE: Self = Self::new("codey.io", "v1", "XCodeyInstance", "xcodeyinstances").cluster_scoped();

    pub const POD: Self = Self::new("", "v1", "Pod", "pods");
    pub const DEPLOYMENT: Self = Self::new("apps", "v1", "Deployment", "deployments");
    pub const STATEFUL_SET: Self = Self::new("apps", "v1", "StatefulSet", "statefulsets");
    pub const SECRET: Self = Self::new("", "v1", "Secret", "secrets");
    pub const EVENT: Self = Self::new("", "v1", "Event", "events");
    pub const SERVICE_ACCOUNT: Self = Self::new("", "v1", "ServiceAccount", "serviceaccounts");
    pub const NAMESPACE: Self = Self::new("", "v1", "Namespace", "namespaces").cluster_scoped();
    pub const CLUSTER_ROLE: Self = Self::new(RBAC, "v1", "ClusterRole", "clusterroles").cluster_scoped();
    pub const CLUSTER_ROLE_BINDING: Self =
        Self::new(RBAC, "v1", "ClusterRoleBinding", "clusterrolebindings").cluster_scoped();
    pub const CRD: Self =
        Self::new("apiextensions.k8s.io", "v1", "CustomResourceDefinition", "customresourcedefinitions")
            .cluster_scoped();
    pub const VALIDATING_WEBHOOK: Self =
        Self::new(ADMISSION, "v1", "ValidatingWebhookConfiguration", "validatingwebhookconfigurations")
            .cluster_scoped();
    pub const MUTATING_WEBHOOK: Self =
        Self::new(ADMISSION, "v1", "MutatingWebhookConfiguration", "mutatingwebhookconfigurations").cluster_scoped();

    pub(crate) const CUSTOM: [Self; 10] = [
        Self::FORGEJO,
        Self::POSTGRESQL,
        Self::REDIS,
        Self::CODEY,
        Self::SERVICE_INSTANCE,
        Self::SERVICE_BINDING,
        Self::CF_SERVICE_INSTANCE,
        Self::CF_SERVICE_BINDING,
        Self::WIDGET,
        Self::GADGET,
    ];

    const fn new(group: &'static str, version: &'static str, name: &'static str, plural: &'static str) -> Self {
        Self { group, version, name, plural, namespaced: true }
    }

    const fn cluster_scoped(self) -> Self {
        Self { namespaced: false, ..self }
    }

    pub fn api_version(self) -> String {
        match self.group {
            "" => self.version.to_owned(),
            group => format!("{group}/{}", self.version),
        }
    }

    /// The URL path of the collection in `namespace`, or in all namespaces if that is empty.
    pub fn path(self, namespace: &str) -> String {
        let root = if self.group.is_empty() { "api" } else { "apis" };
        let scope =
            if self.namespaced && !namespace.is_empty() { format!("/namespaces/{namespace}") } else { String::new() };
        format!("/{root}/{}{scope}/{}", self.api_version(), self.plural)
    }

    pub(crate) fn is_claim(self) -> bool {
        matches!(self, Self::FORGEJO | Self::POSTGRESQL | Self::REDIS | Self::CODEY)
    }

    pub(crate) fn is_generic(self) -> bool {
        matches!(self, Self::WIDGET | Self::GADGET)
    }

    pub(crate) fn default_service(self) -> String {
        match self {
            Self::CODEY => "codey".into(),
            Self::SERVICE_INSTANCE => "catalog".into(),
            Self::CF_SERVICE_INSTANCE => "korifi".into(),
            _ => self.name.trim_start_matches("VSHN").to_lowercase(),
        }
    }

    /// The least that is valid, under the sandbox's schemas and the real ones.
    pub(crate) fn default_spec(self) -> Value {
        match self {
            Self::FORGEJO => json!({"parameters": {"service": {"fqdn": ["git.example.com"]}}}),
            Self::CODEY => {
                json!({"parameters": {"service": {"adminEmail": "admin@example.com", "majorVersion": "14.0.0"}}})
            }
            Self::SERVICE_INSTANCE => {
                json!({"clusterServiceClassExternalName": "db", "clusterServicePlanExternalName": "small"})
            }
            Self::CF_SERVICE_INSTANCE => {
                json!({"displayName": "db", "type": "managed", "planGuid": "small", "secretName": "credentials"})
            }
            Self::WIDGET | Self::GADGET => json!({"version": "1.0"}),
            _ => json!({}),
        }
    }
}

/// The version that an object of any of the sandbox's kinds asks for.
pub fn version_of(object: &Value) -> Option<&str> {
    ["/spec/parameters/service/majorVersion", "/spec/parameters/service/version", "/spec/version"]
        .iter()
        .find_map(|pointer| object.pointer(pointer)?.as_str())
}
