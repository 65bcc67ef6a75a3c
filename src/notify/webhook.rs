//! Posts a message. No part of the URL is ever shown, since even its host can be the secret.

use std::time::Duration;

use http::{Request, Uri, header};
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;

use crate::{
    model::{Diagnostic, text},
    web::{Client, WebError},
};

/// A full outbox must be delivered before the claim on it runs out.
const TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_ANSWER: usize = 1024 * 1024;

pub struct Webhook {
    url: Uri,
    client: Client,
}

impl Webhook {
    pub fn new(url: &SecretString) -> Result<Self, Diagnostic> {
        let is_web = |url: &Uri| matches!(url.scheme_str(), Some("http" | "https")) && url.host() != Some("");
        let what = match url.expose_secret().trim().parse::<Uri>().ok().filter(is_web) {
            Some(url) if url.authority().is_some_and(|it| it.as_str().contains('@')) => {
                "has a user or a password in it"
            }
            Some(url) => return Ok(Self { url, client: Client::with_https_proxy() }),
            None => "is not an http:// or https:// URL",
        };
        Err(Diagnostic::new(format!("the URL for notifications {what}")).hint(
            "set RECONCILE_NOTIFY_URL, or notify.url in the config file, to the URL of an incoming webhook, \
             such as https://chat.example.com/hooks/KEY",
        ))
    }

    pub(super) async fn post(&self, text: &str, patience: Duration) -> Result<(), Diagnostic> {
        let request = Request::post(&self.url).header(header::CONTENT_TYPE, "application/json");
        let request = request.body(json!({"text": text}).to_string().into()).expect("its parts are valid");
        let patience = patience.min(TIMEOUT);
        // The answer's body is left out, since error pages repeat the path.
        let why = match tokio::time::timeout(patience, self.client.send(request, LONGEST_ANSWER)).await {
            Ok(Ok((status, _))) if status.is_success() => return Ok(()),
            Ok(Ok((status, _))) if status.is_redirection() => format!("answers {status}, and no redirect is followed"),
            Ok(Ok((status, _))) => format!("answers {status}"),
            Ok(Err(WebError::TooLong)) => "answers with more than 1 MiB".to_owned(),
            Ok(Err(WebError::NoAnswer(cause))) => format!("does not answer: {}", self.without_host(&cause)),
            Err(_) => format!("does not answer within {}", text::duration(patience)),
        };
        Err(Diagnostic::new(format!("a notification was not delivered: the webhook {why}"))
            .hint("the next run that applies changes tries again; check RECONCILE_NOTIFY_URL or notify.url"))
    }

    /// An error about a certificate names the host.
    fn without_host(&self, cause: &str) -> String {
        cause.replace(self.url.host().unwrap_or_default(), "its host")
    }
}
