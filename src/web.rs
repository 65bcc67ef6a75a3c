//! One request to a web server, for probes and notifications. The client knows no credentials,
//! cookies or redirects.

use std::{
    error::Error,
    sync::{Arc, OnceLock},
};

use bytes::Bytes;
use http::{HeaderValue, Request, StatusCode, header, uri::Scheme};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper_rustls::HttpsConnector;
use hyper_util::{
    client::{
        legacy::{
            self,
            connect::{HttpConnector, proxy::Tunnel},
        },
        proxy::matcher::Matcher,
    },
    rt::TokioExecutor,
};
use rustls::ClientConfig;
use rustls_platform_verifier::ConfigVerifierExt;

use crate::model::plumbing::root_cause;

#[derive(Default)]
pub struct Client {
    proxies: Option<Matcher>,
    /// Holds the system's certificates once a request has needed them.
    tls: OnceLock<Result<Arc<ClientConfig>, String>>,
}

pub enum WebError {
    /// With the cause, which may name the host, but no other part of the URL.
    NoAnswer(String),
    TooLong,
}

impl Client {
    /// It obeys `HTTPS_PROXY` and `NO_PROXY`, for https:// URLs.
    pub fn with_https_proxy() -> Self {
        Self { proxies: Some(Matcher::from_env()), ..Self::default() }
    }

    /// The status, and a body of at most `limit` bytes.
    pub async fn send(&self, request: Request<Bytes>, limit: usize) -> Result<(StatusCode, Bytes), WebError> {
        let mut request = request.map(Full::new);
        let agent = HeaderValue::from_static(concat!("reconcile/", env!("CARGO_PKG_VERSION")));
        request.headers_mut().insert(header::USER_AGENT, agent);
        // A client of its own each time, so that a connection to an old pod does not answer for the new one.
        let client = legacy::Client::builder(TokioExecutor::new());
        let response = if request.uri().scheme() == Some(&Scheme::HTTPS) {
            let mut tcp = HttpConnector::new();
            tcp.enforce_http(false);
            let direct = HttpsConnector::from((tcp, self.tls()?));
            match self.proxies.as_ref().and_then(|proxies| proxies.intercept(request.uri())) {
                None => client.build(direct).request(request),
                Some(proxy) => {
                    let mut tunnel = Tunnel::new(proxy.uri().clone(), direct);
                    if let Some(login) = proxy.basic_auth() {
                        tunnel = tunnel.with_auth(login.clone());
                    }
                    client.build(HttpsConnector::from((tunnel, self.tls()?))).request(request)
                }
            }
        } else {
            client.build_http().request(request)
        };
        let (head, body) = response.await.map_err(|error| no_answer(&error))?.into_parts();
        match Limited::new(body, limit).collect().await {
            Ok(body) => Ok((head.status, body.to_bytes())),
            Err(error) if error.is::<LengthLimitError>() => Err(WebError::TooLong),
            Err(error) => Err(no_answer(&*error)),
        }
    }

    fn tls(&self) -> Result<Arc<ClientConfig>, WebError> {
        let build = || match ClientConfig::with_platform_verifier() {
            Ok(config) => Ok(Arc::new(config)),
            Err(error) => Err(format!("cannot read this machine's CA certificates: {error}")),
        };
        self.tls.get_or_init(build).clone().map_err(WebError::NoAnswer)
    }
}

fn no_answer(error: &(dyn Error + 'static)) -> WebError {
    WebError::NoAnswer(root_cause(error))
}
