//! Finds out how to reach each control plane, and connects on first use.

mod client;
mod exec;
mod kubeconfig;
mod login;
mod oidc;

use std::{collections::BTreeMap, path::PathBuf, sync::Arc, time::Duration};

use kubeconfig::KubeContext;
use login::CredentialSource;
pub(super) use login::{Authenticated, Login};
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::OnceCell;

use super::{Cluster, Limits};
use crate::model::{ControlPlaneRow, Credentials, Diagnostic};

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
enum CredentialPlace {
    Context(String),
    Stored(SecretString),
    Impossible(Diagnostic),
}

type Connected = Result<Arc<Cluster>, Diagnostic>;

pub struct ControlPlanes {
    auth: Arc<AuthConfig>,
    known: BTreeMap<Arc<str>, (CredentialPlace, OnceCell<Connected>)>,
}

impl ControlPlanes {
    pub fn new(rows: Vec<ControlPlaneRow>, auth: AuthConfig) -> Self {
        let mut known = BTreeMap::new();
        for ControlPlaneRow { name, credentials } in rows {
            let access = match (known.get(&name), credentials) {
                (Some(CredentialPlace::Stored(first)), Some(second))
                    if first.expose_secret() == second.expose_secret() =>
                {
                    continue;
                }
                (Some(_), _) => CredentialPlace::Impossible(
                    Diagnostic::new("the portal has two control planes of this name")
                        .hint("make queries.control_planes return each name once"),
                ),
                (None, Some(credentials)) => CredentialPlace::Stored(credentials),
                (None, None) => CredentialPlace::Impossible(no_credentials(&name)),
            };
            known.insert(name, access);
        }
        known.extend(
            auth.contexts
                .iter()
                .map(|(name, context)| (name.as_str().into(), CredentialPlace::Context(context.clone()))),
        );
        let known = known.into_iter().map(|(name, access)| (name, (access, OnceCell::new()))).collect();
        Self { auth: auth.into(), known }
    }

    pub fn limits(&self) -> Limits {
        self.auth.limits
    }

    pub fn names(&self) -> impl Iterator<Item = &Arc<str>> {
        self.known.keys()
    }

    /// The control planes that have been connected to.
    pub fn in_use(&self) -> impl Iterator<Item = &Arc<Cluster>> {
        self.known.values().filter_map(|(_, connection)| connection.get()?.as_ref().ok())
    }

    pub async fn connect(&self, name: &str) -> Connected {
        let about = |diagnostic: Diagnostic| diagnostic.about(format_args!("cannot log in to {name}"));
        let Some((name, (access, connection))) = self.known.get_key_value(name) else {
            return Err(about(no_credentials(name)));
        };
        let connect =
            async || self.auth.clone().connect(name.clone(), access.clone()).await.map(Arc::new).map_err(about);
        connection.get_or_init(connect).await.clone()
    }
}

const PERSON_LOGS_IN: Duration = Duration::from_secs(300);

fn no_credentials(name: &str) -> Diagnostic {
    Diagnostic::new("queries.control_planes gives no credentials for it")
        .hint(format!("store them in the portal, or set control_planes.{name}.context in the config file"))
}

impl AuthConfig {
    async fn connect(self: Arc<Self>, name: Arc<str>, access: CredentialPlace) -> Result<Cluster, Diagnostic> {
        let Self { is_interactive, limits, .. } = *self;
        let (context, hint) = match access {
            CredentialPlace::Impossible(diagnostic) => return Err(diagnostic),
            CredentialPlace::Stored(column) => {
                // Deriving a key takes long enough to hold up other control planes.
                let decrypted = tokio::task::spawn_blocking(move || (self.decrypt)(&column));
                let credentials = decrypted.await.expect("decrypting does not panic")?;
                (KubeContext::from_portal(credentials), format!("correct the credentials of {name} in the portal"))
            }
            CredentialPlace::Context(context) => {
                let hint = format!("check the context with:\nkubectl --context {context} get --raw /version");
                (KubeContext::named(&context, &self.kubeconfigs), hint)
            }
        };
        let with_hint =
            |diagnostic: Diagnostic| Diagnostic { hint: diagnostic.hint.or(Some(hint.clone())), ..diagnostic };
        let context = context.map_err(with_hint)?;
        let url = &context.config.cluster_url;
        let host = url.authority().and_then(|authority| authority.as_str().rsplit('@').next()).unwrap_or_default();
        let server = format!("{}://{host}{}", url.scheme_str().unwrap_or_default(), url.path().trim_end_matches('/'));
        let patience = if is_interactive { limits.timeout.max(PERSON_LOGS_IN) } else { limits.timeout * 2 };
        let login = Login::start(CredentialSource { context, is_interactive, patience }).await.map_err(with_hint)?;
        Ok(Cluster::new(name, server, hint, login, limits))
    }
}
