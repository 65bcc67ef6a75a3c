//! Gets a context's credentials, and new ones when they expire or are refused.

use std::{
    fs,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use base64::prelude::*;
use http::HeaderValue;
use jiff::Timestamp;
use kube::config::AuthInfo;
use secrecy::{ExposeSecret, SecretString};
use tokio::{sync::Mutex, time::Instant};

use super::{client, exec, kubeconfig::KubeContext, oidc};
use crate::{
    model::{Diagnostic, text},
    tls::Identity,
};

/// For so long, the outcome of getting credentials also stands for the requests that were waiting.
const FRESH: Duration = Duration::from_secs(1);

/// What one source of credentials has given.
#[derive(Default)]
pub(super) struct Issued {
    pub token: Option<SecretString>,
    pub identity: Option<Identity>,
    pub expires_at: Option<Timestamp>,
}

/// One set of credentials, with the connections that use it.
pub struct Authenticated {
    pub client: kube::Client,
    pub authorization: Option<HeaderValue>,
    grant: Issued,
    started: Instant,
    /// Not while it is the replacement of one that was refused, and has yet to be accepted.
    deserves_renewal: AtomicBool,
    is_refused: AtomicBool,
}

pub struct Login {
    source: CredentialSource,
    state: Mutex<LoginState>,
}

pub(super) struct CredentialSource {
    pub context: KubeContext,
    /// Whether an exec plugin may ask the operator.
    pub is_interactive: bool,
    pub patience: Duration,
}

struct LoginState {
    session: Arc<Authenticated>,
    last_failure: Option<(Instant, Diagnostic)>,
}

impl Login {
    pub(super) async fn start(source: CredentialSource) -> Result<Self, Diagnostic> {
        let session = source.session(None).await?;
        Ok(Self { source, state: Mutex::new(LoginState { session, last_failure: None }) })
    }

    /// The session for the next request.
    pub async fn session(&self) -> Result<Arc<Authenticated>, Diagnostic> {
        let mut state = self.state.lock().await;
        let current = state.session.clone();
        let is_refused = current.is_refused.load(Relaxed);
        let has_expired = current.grant.expires_at.is_some_and(|expiry| expiry <= Timestamp::now());
        if !is_refused && (!has_expired || current.started.elapsed() < FRESH) {
            return Ok(current);
        }
        if let Some((_, failure)) = state.last_failure.as_ref().filter(|(at, _)| at.elapsed() < FRESH) {
            return Err(failure.clone());
        }
        match self.source.session(is_refused.then_some(&current.grant)).await {
            Ok(session) => state.session = session,
            Err(failure) => return Err(state.last_failure.insert((Instant::now(), failure)).1.clone()),
        }
        Ok(state.session.clone())
    }

    /// Notes a 401. Returns whether the next session may do better.
    pub fn note_refusal(&self, session: &Authenticated) -> bool {
        let AuthInfo { exec, auth_provider, token_file, client_certificate, .. } =
            &self.source.context.config.auth_info;
        let can_change =
            exec.is_some() || auth_provider.is_some() || token_file.is_some() || client_certificate.is_some();
        let is_worth_it = can_change && session.deserves_renewal.load(Relaxed);
        session.is_refused.fetch_or(is_worth_it, Relaxed);
        is_worth_it
    }
}

impl Authenticated {
    pub fn note_acceptance(&self) {
        self.deserves_renewal.store(true, Relaxed);
    }
}

impl CredentialSource {
    async fn session(&self, refused: Option<&Issued>) -> Result<Arc<Authenticated>, Diagnostic> {
        let grant = tokio::time::timeout(self.patience, self.grant(refused)).await.map_err(|_| {
            Diagnostic::new(format!(
                "its exec plugin or OIDC provider gave no answer in {}",
                text::duration(self.patience)
            ))
            .hint("log in with kubectl first, or use a plugin that needs no terminal")
        })??;
        let config = &self.context.config;
        Ok(Arc::new(Authenticated {
            client: client::build(config, grant.identity.as_ref())?,
            authorization: authorization(&config.auth_info, grant.token.as_ref())?,
            grant,
            started: Instant::now(),
            deserves_renewal: refused.is_none().into(),
            is_refused: false.into(),
        }))
    }

    /// In kubectl's order: a token file beats a token, and a plugin runs only if there is nothing else.
    async fn grant(&self, refused: Option<&Issued>) -> Result<Issued, Diagnostic> {
        let user = &self.context.config.auth_info;
        let token = match user.token_file.as_deref().map(read) {
            Some(Ok(token)) => Some(String::from_utf8_lossy(&token).trim().into()),
            Some(Err(unreadable)) => Some(user.token.clone().ok_or(unreadable)?),
            None => user.token.clone(),
        };
        let written = Issued { token, identity: identity(user)?, expires_at: None };
        let has_header = written.token.is_some() || user.username.is_some();
        match (&user.exec, &user.auth_provider, &self.context.user) {
            (Some(plugin), ..) if !has_header && written.identity.is_none() => {
                exec::run(plugin, self.is_interactive).await
            }
            (_, Some(provider), Some(place)) if provider.name == "oidc" && !has_header => {
                let refused = refused.and_then(|grant| grant.token.as_ref());
                Ok(Issued { identity: written.identity, ..oidc::grant(&provider.config, place, refused).await? })
            }
            (_, Some(provider), _) if provider.name != "oidc" => Err(Diagnostic::new(format!(
                "the auth-provider {} is not supported, nor is it by kubectl",
                provider.name
            ))
            .hint("use its exec plugin, such as gke-gcloud-auth-plugin or kubelogin")),
            _ => Ok(written),
        }
    }
}

fn read(path: &str) -> Result<Vec<u8>, Diagnostic> {
    fs::read(path).map_err(|error| Diagnostic::new(format!("cannot read {path}: {error}")))
}

fn identity(user: &AuthInfo) -> Result<Option<Identity>, Diagnostic> {
    let load = |key: &str, data: Option<&str>, file: &Option<String>| match data {
        Some(data) => {
            BASE64_STANDARD.decode(data).map(Some).map_err(|_| Diagnostic::new(format!("its {key}-data is not base64")))
        }
        None => file.as_deref().map(read).transpose(),
    };
    let Some(certificate) =
        load("client-certificate", user.client_certificate_data.as_deref(), &user.client_certificate)?
    else {
        return Ok(None);
    };
    let key = load("client-key", user.client_key_data.as_ref().map(ExposeSecret::expose_secret), &user.client_key)?;
    Ok(Some(Identity {
        certificate,
        key: key.ok_or_else(|| Diagnostic::new("its client certificate has no client-key"))?,
    }))
}

pub(super) fn basic(user: &str, password: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
}

fn authorization(user: &AuthInfo, token: Option<&SecretString>) -> Result<Option<HeaderValue>, Diagnostic> {
    let text = match (token, &user.username) {
        (Some(token), _) => format!("Bearer {}", token.expose_secret().trim()),
        (None, Some(name)) => basic(name, user.password.as_ref().map_or("", ExposeSecret::expose_secret)),
        (None, None) => return Ok(None),
    };
    let mut header = HeaderValue::try_from(text).map_err(|_| Diagnostic::new("its token has a line break in it"))?;
    header.set_sensitive(true);
    Ok(Some(header))
}
