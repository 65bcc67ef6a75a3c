//! Finds out how to reach each control plane, and connects on first use.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use kube::config::{ExecInteractiveMode, KubeConfigOptions, Kubeconfig, KubeconfigError};
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;
use tokio::sync::OnceCell;

use super::{Cluster, Limits, error::describe};
use crate::model::{ControlPlaneRow, Credentials, Diagnostic, text};

/// Turns a control plane's stored credentials into plain ones. It may block.
pub type Decrypt = Box<dyn Fn(&SecretString) -> Result<Credentials, Diagnostic> + Send + Sync>;

/// What is needed, besides the portal, to log in.
pub struct AuthConfig {
    pub decrypt: Decrypt,
    /// The kubeconfig context of each control plane that the config file names.
    pub contexts: BTreeMap<String, String>,
    pub kubeconfigs: Vec<PathBuf>,
    /// Whether an exec plugin may ask the operator.
    pub is_interactive: bool,
    pub limits: Limits,
}

#[derive(Clone)]
enum Access {
    Context(String),
    Stored(SecretString),
    Impossible(Diagnostic),
}

type Connection = Result<Arc<Cluster>, Diagnostic>;

pub struct ControlPlanes {
    auth: Arc<AuthConfig>,
    known: BTreeMap<Arc<str>, (Access, OnceCell<Connection>)>,
}

impl ControlPlanes {
    pub fn new(rows: Vec<ControlPlaneRow>, auth: AuthConfig) -> Self {
        let mut known = BTreeMap::new();
        for ControlPlaneRow { name, credentials } in rows {
            let access = match (known.get(&name), credentials) {
                (Some(Access::Stored(first)), Some(second)) if first.expose_secret() == second.expose_secret() => {
                    continue;
                }
                (Some(_), _) => Access::Impossible(
                    Diagnostic::new("the portal has two control planes of this name")
                        .hint("make queries.control_planes return each name once"),
                ),
                (None, Some(credentials)) => Access::Stored(credentials),
                (None, None) => Access::Impossible(no_credentials(&name)),
            };
            known.insert(name, access);
        }
        known.extend(
            auth.contexts.iter().map(|(name, context)| (name.as_str().into(), Access::Context(context.clone()))),
        );
        let known = known.into_iter().map(|(name, access)| (name, (access, OnceCell::new()))).collect();
        Self { auth: auth.into(), known }
    }

    pub fn names(&self) -> impl Iterator<Item = &Arc<str>> {
        self.known.keys()
    }

    /// The control planes that have been connected to.
    pub fn in_use(&self) -> impl Iterator<Item = &Arc<Cluster>> {
        self.known.values().filter_map(|(_, connection)| connection.get()?.as_ref().ok())
    }

    pub async fn connect(&self, name: &str) -> Connection {
        let about = |diagnostic: Diagnostic| diagnostic.about(format_args!("cannot log in to {name}"));
        let Some((name, (access, connection))) = self.known.get_key_value(name) else {
            return Err(about(no_credentials(name)));
        };
        let connect = async || {
            let (auth, name, access) = (self.auth.clone(), name.clone(), access.clone());
            // Deriving keys and running exec plugins both block.
            let task = tokio::task::spawn_blocking(move || auth.connect(name, &access));
            let AuthConfig { is_interactive, limits, .. } = *self.auth;
            let patience = if is_interactive { limits.timeout.max(PERSON_LOGS_IN) } else { limits.timeout * 2 };
            match tokio::time::timeout(patience, task).await {
                Ok(connected) => connected.expect("connecting does not panic").map(Arc::new),
                Err(_) => {
                    Err(Diagnostic::new(format!("its exec plugin gave no answer in {}", text::duration(patience)))
                        .hint("log in with kubectl first, or use a plugin that needs no terminal"))
                }
            }
            .map_err(about)
        };
        connection.get_or_init(connect).await.clone()
    }
}

const PERSON_LOGS_IN: std::time::Duration = std::time::Duration::from_secs(300);

fn no_credentials(name: &str) -> Diagnostic {
    Diagnostic::new("queries.control_planes gives no credentials for it")
        .hint(format!("store them in the portal, or set control_planes.{name}.context in the config file"))
}

impl AuthConfig {
    fn connect(&self, name: Arc<str>, access: &Access) -> Result<Cluster, Diagnostic> {
        let (kubeconfig, context, hint) = match access {
            Access::Impossible(diagnostic) => return Err(diagnostic.clone()),
            Access::Stored(column) => (
                in_memory((self.decrypt)(column)?)?,
                "portal",
                format!("correct the credentials of {name} in the portal"),
            ),
            Access::Context(context) => {
                let hint = format!("check the context with:\nkubectl --context {context} get --raw /version");
                (self.with_context(context)?, context.as_str(), hint)
            }
        };
        let options = KubeConfigOptions { context: Some(context.to_owned()), ..Default::default() };
        let config =
            tokio::runtime::Handle::current().block_on(kube::Config::from_custom_kubeconfig(kubeconfig, &options));
        let mut config = config.map_err(|error| Diagnostic::new(error.to_string()).hint(&hint))?;
        if let Some(exec) = config.auth_info.exec.as_mut().filter(|_| !self.is_interactive) {
            exec.interactive_mode = Some(ExecInteractiveMode::Never);
        }
        // kube takes a token file's final newline for part of the token; kubectl does not.
        let written = config.auth_info.token_file.as_ref().and_then(|path| std::fs::read_to_string(path).ok());
        if let Some(token) = written.filter(|token| token.trim() != token) {
            (config.auth_info.token, config.auth_info.token_file) = (Some(token.trim().into()), None);
        }
        // kube would repeat writes too. The transport retries, and times each request itself.
        config.default_retry = false;
        (config.connect_timeout, config.read_timeout, config.write_timeout) = (None, None, None);
        let url = &config.cluster_url;
        let host = url.authority().and_then(|authority| authority.as_str().rsplit('@').next()).unwrap_or_default();
        let server = format!("{}://{host}{}", url.scheme_str().unwrap_or_default(), url.path().trim_end_matches('/'));
        let client = kube::Client::try_from(config).map_err(|error| Diagnostic::new(describe(&error)).hint(&hint))?;
        Ok(Cluster::new(name, server, hint, client, self.limits))
    }

    fn with_context(&self, context: &str) -> Result<Kubeconfig, Diagnostic> {
        let mut merged = Kubeconfig::default();
        // As kubectl does, skip those of several files that do not exist.
        for path in self.kubeconfigs.iter().filter(|path| self.kubeconfigs.len() == 1 || path.exists()) {
            merged = Kubeconfig::read_from(path).and_then(|next| merged.merge(next)).map_err(|error| {
                Diagnostic::new(match error {
                    // The parser would quote the line, which may hold a token.
                    KubeconfigError::Parse(_) => format!("{} is not a valid kubeconfig", path.display()),
                    other => other.to_string(),
                })
                .hint("name the file with --kubeconfig or KUBECONFIG, and check it with: kubectl config view")
            })?;
        }
        let names = || merged.contexts.iter().map(|named| named.name.as_str());
        if !names().any(|name| name == context) {
            let files = text::list(self.kubeconfigs.iter().map(|path| path.display()));
            let hint =
                text::did_you_mean(context, names()).unwrap_or_else(|| "kubectl config get-contexts lists them".into());
            return Err(Diagnostic::new(format!("there is no context {context} in {files}")).hint(hint));
        }
        Ok(merged)
    }
}

fn in_memory(Credentials { server, certificate_authority_data, token }: Credentials) -> Result<Kubeconfig, Diagnostic> {
    if !server.to_ascii_lowercase().starts_with("https://") {
        return Err(Diagnostic::new("its server in the portal does not start with https://")
            .hint("a portal's token is only sent over TLS; correct the URL in the portal"));
    }
    let kubeconfig = json!({
        "clusters": [{"name": "portal", "cluster": {"server": server, "certificate-authority-data": certificate_authority_data}}],
        "users": [{"name": "portal", "user": {"token": token.expose_secret()}}],
        "contexts": [{"name": "portal", "context": {"cluster": "portal", "user": "portal"}}],
    });
    Ok(serde_json::from_value(kubeconfig).expect("this is the shape of a kubeconfig"))
}
