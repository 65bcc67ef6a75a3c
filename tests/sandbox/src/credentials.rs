//! Ways to reach an API server, in the portal's form and in kubectl's.

use std::net::SocketAddr;
use std::num::NonZeroU32;

use base64::prelude::*;
use ring::pbkdf2;
use serde_json::{Value, json};

use crate::servers::pki;
use crate::{Cluster, Kind, eventually};

/// What the portal stores for a control plane. Change a field to make them wrong.
#[derive(Clone)]
pub struct Credentials {
    pub server: String,
    pub certificate_authority_data: String,
    pub token: String,
}

impl Credentials {
    pub(crate) fn new(address: SocketAddr, token: &str) -> Self {
        Self {
            server: format!("https://{address}"),
            certificate_authority_data: BASE64_STANDARD.encode(pki::authority_pem()),
            token: token.to_owned(),
        }
    }

    /// The same user, through a proxy.
    pub fn via(self, proxy: SocketAddr) -> Self {
        Self { server: format!("https://{proxy}"), ..self }
    }

    pub fn with_token(self, token: &str) -> Self {
        Self { token: token.to_owned(), ..self }
    }

    /// The portal's column, unencrypted.
    pub fn plain(&self) -> Value {
        json!({"server": self.server, "certificate-authority-data": self.certificate_authority_data, "token": self.token})
    }

    /// The portal's column as django-fernet-encrypted-fields writes it.
    pub fn encrypted(&self, secret_key: &str, salt_key: &str) -> Value {
        let mut key = [0; 32];
        let rounds = NonZeroU32::new(100_000).unwrap();
        pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, rounds, salt_key.as_bytes(), secret_key.as_bytes(), &mut key);
        let fernet = fernet::Fernet::new(&BASE64_URL_SAFE.encode(key)).unwrap();
        let mut column = self.plain();
        for value in column.as_object_mut().unwrap().values_mut() {
            *value = json!(fernet.encrypt(value.as_str().unwrap().as_bytes()));
        }
        column
    }
}

/// A kubeconfig with one context, cluster and user of each name; the first is current.
/// Edit `["users"][0]["user"]` for other ways to log in, such as [`client_certificate_user`].
pub fn kubeconfig(contexts: &[(&str, Credentials)]) -> Value {
    let section = |key: &str, entry: fn(&str, &Credentials) -> Value| -> Value {
        contexts.iter().map(|(name, credentials)| json!({"name": name, key: entry(name, credentials)})).collect()
    };
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": contexts.first().map(|(name, _)| name),
        "contexts": section("context", |name, _| json!({"cluster": name, "user": name})),
        "users": section("user", |_, credentials| json!({"token": credentials.token})),
        "clusters": section("cluster", |_, credentials| json!({
            "server": credentials.server, "certificate-authority-data": credentials.certificate_authority_data,
        })),
    })
}

/// A kubeconfig `user` for an administrator with a client certificate. It does not get through a
/// [`FaultProxy`](crate::FaultProxy), which ends TLS.
pub fn client_certificate_user() -> Value {
    let (certificate, key) = pki::issue();
    json!({
        "client-certificate-data": BASE64_STANDARD.encode(certificate.pem()),
        "client-key-data": BASE64_STANDARD.encode(key.serialize_pem()),
    })
}

impl Cluster {
    /// A new user with these verbs on all the sandbox's custom kinds, and no access to Secrets.
    pub fn user_with_verbs(&self, verbs: &[&str]) -> Credentials {
        let groups = Kind::CUSTOM.map(|kind| kind.group);
        self.user_with_rules(json!([{"apiGroups": groups, "resources": ["*"], "verbs": verbs}]))
    }

    /// A new user with the role that the portal documents: it may get, create, patch and delete
    /// instances, and list pods. It may not list or watch instances, or read composites.
    pub fn portal_user(&self) -> Credentials {
        let (groups, resources) = (Kind::CUSTOM.map(|kind| kind.group), Kind::CUSTOM.map(|kind| kind.plural));
        self.user_with_rules(json!([
            {"apiGroups": groups, "resources": resources, "verbs": ["get", "create", "patch", "delete"]},
            {"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]},
        ]))
    }

    /// A new user with exactly these ClusterRole rules, which are in effect on return.
    pub fn user_with_rules(&self, rules: Value) -> Credentials {
        let generated = json!({"metadata": {"generateName": "user-"}});
        let name = self.create(Kind::SERVICE_ACCOUNT, "kube-system", generated).name;
        let metadata = json!({"name": name});
        self.create(Kind::CLUSTER_ROLE, "", json!({"metadata": metadata, "rules": rules}));
        self.create(
            Kind::CLUSTER_ROLE_BINDING,
            "",
            json!({
                "metadata": metadata,
                "roleRef": {"kind": "ClusterRole", "name": name},
                "subjects": [{"kind": "ServiceAccount", "namespace": "kube-system", "name": name}],
            }),
        );
        let credentials = self.service_account("kube-system", &name);
        let user = self.with_token(&credentials.token);
        let rule = &rules[0];
        let review = json!({"spec": {"resourceAttributes": {
            "group": rule["apiGroups"][0], "resource": rule["resources"][0], "verb": rule["verbs"][0], "name": rule["resourceNames"][0],
        }}});
        eventually("the new role is in effect", || {
            let path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
            rule.is_null() || user.request("POST", path, Some(&review)).1["status"]["allowed"] == true
        });
        credentials
    }

    /// Credentials of a ServiceAccount that exists.
    pub fn service_account(&self, namespace: &str, name: &str) -> Credentials {
        let path = format!("{}/{name}/token", Kind::SERVICE_ACCOUNT.path(namespace));
        let reply = self.call("POST", &path, Some(&json!({"spec": {"expirationSeconds": 86_400}})));
        self.credentials().with_token(reply["status"]["token"].as_str().unwrap())
    }
}
