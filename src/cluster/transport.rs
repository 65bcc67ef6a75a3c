//! Sends requests to one control plane: limits, timeouts and retries.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use bytes::Bytes;
use http::{Method, Response, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use kube::{
    client::Body,
    core::{Status, request},
};
use serde::de::DeserializeOwned;
use tokio::{
    sync::Semaphore,
    time::{Instant, sleep, timeout},
};

use super::{
    Error,
    attempt::{AttemptError, BROKEN, PATIENCE, TIMED_OUT, retryable},
    auth::{Authenticated, Login},
    breaker::Breaker,
    discovery::Discovery,
};
use crate::model::{Diagnostic, plumbing::lock, text};

/// After decompression.
pub(super) const MAX_RESPONSE_BYTES: usize = 128 * 1024 * 1024;
#[derive(Clone, Copy)]
pub struct Limits {
    pub timeout: Duration,
    pub concurrency: usize,
}

pub struct Cluster {
    pub name: Arc<str>,
    /// The URL, without any password.
    pub server: String,
    pub limits: Limits,
    pub(super) credentials_hint: String,
    login: Login,
    turns: Semaphore,
    pub(super) down: Breaker,
    last_answer: Mutex<Option<Instant>>,
    /// When it was last asked whether it is up at all.
    probed: tokio::sync::Mutex<Option<Instant>>,
    pub(super) discovery: Discovery,
}

pub(super) struct Request {
    pub method: Method,
    /// With the query.
    pub path: String,
    pub body: Vec<u8>,
    /// Sending it twice could change something twice.
    pub is_write: bool,
    /// What it does in the words of RBAC, such as `patch widgets.example.com`.
    pub action: String,
}

pub(super) struct Reply {
    pub body: Bytes,
    pub warnings: Vec<String>,
}

impl Request {
    /// From one of kube's request builders.
    pub fn new(built: Result<http::Request<Vec<u8>>, request::Error>, action: String) -> Result<Self, Error> {
        let (head, body) = built.map_err(|error| Diagnostic::new(format!("cannot {action}: {error}")))?.into_parts();
        Ok(Self { method: head.method, path: head.uri.to_string(), body, is_write: false, action })
    }

    /// For a path that is not a resource, such as those of discovery.
    pub fn get(path: String) -> Self {
        let action = format!("get {path}");
        Self { method: Method::GET, path, body: Vec::new(), is_write: false, action }
    }
}

impl Cluster {
    pub(super) fn new(name: Arc<str>, server: String, credentials_hint: String, login: Login, limits: Limits) -> Self {
        Self {
            name,
            server,
            limits,
            credentials_hint,
            login,
            turns: Semaphore::new(limits.concurrency),
            down: Breaker::default(),
            last_answer: Mutex::default(),
            probed: tokio::sync::Mutex::default(),
            discovery: Discovery::default(),
        }
    }

    /// Whether it has been given up for the rest of the run.
    pub fn is_down(&self) -> bool {
        self.down.check().is_err()
    }

    /// Reads are retried. A write is sent again only if it is known not to have been carried out.
    pub(super) async fn send(&self, request: &Request, breaker: &Breaker) -> Result<Reply, Error> {
        let _turn = self.turns.acquire().await;
        let started = Instant::now();
        let (mut spent, mut backoff) = (0, Duration::from_millis(100));
        let result = loop {
            self.down.check().and_then(|()| breaker.check())?;
            let attempted = Instant::now();
            match self.attempt(request).await {
                Ok(reply) => break Ok(reply),
                Err(AttemptError::Final(error)) => break Err(error),
                Err(AttemptError::Retryable { failure, may_have_arrived: true, .. }) if request.is_write => {
                    break Err(Error::Uncertain(failure));
                }
                Err(AttemptError::Retryable { failure, price, retry_after, .. }) => {
                    let pause = retry_after.unwrap_or_else(|| backoff.mul_f64(0.75 + fastrand::f64() / 2.0));
                    (spent, backoff) = (spent + price, (backoff * 3).min(Duration::from_secs(1)));
                    let is_late = started.elapsed().saturating_add(pause) > self.limits.timeout * 3;
                    if is_late || spent >= PATIENCE {
                        if self.still_answers(attempted).await {
                            break Err(Error::Unavailable(failure));
                        }
                        // One that has worked before gets the time to restart.
                        if is_late || self.last_answer().is_none() || started.elapsed() > self.limits.timeout {
                            break Err(Error::Unavailable(self.down.trip(failure.diagnostic.into())));
                        }
                    }
                    sleep(pause).await;
                }
            }
        };
        breaker.record(&result, started, self.limits.timeout * 2);
        result
    }

    pub(super) async fn fetch<T: DeserializeOwned>(&self, request: &Request) -> Result<T, Error> {
        let reply = self.send(request, &Breaker::default()).await?;
        serde_json::from_slice(&reply.body).map_err(|_| self.not_kubernetes("an answer of another shape").into())
    }

    /// Tells a request that fails from a control plane that is down.
    async fn still_answers(&self, since: Instant) -> bool {
        let mut probed = self.probed.lock().await;
        if self.last_answer().max(*probed) < Some(since) && !self.is_down() {
            let _ = self.attempt(&Request::get("/version".into())).await;
            *probed = Some(Instant::now());
        }
        self.last_answer() > Some(since) && !self.is_down()
    }

    fn last_answer(&self) -> Option<Instant> {
        *lock(&self.last_answer)
    }

    async fn attempt(&self, request: &Request) -> Result<Reply, AttemptError> {
        // Logging in anew may wait for a person, which is no part of the request's time.
        self.session().await?;
        let exchange = async {
            let (head, body) = self.open(request).await?.into_parts();
            let body = self.read_body(body).await?;
            // A gateway's login page comes with status 200 too.
            if !body.trim_ascii_start().starts_with(b"{") || !body.trim_ascii_end().ends_with(b"}") {
                return Err(retryable(self.not_kubernetes("something other than JSON").into(), BROKEN));
            }
            self.note_answer();
            let warnings = head.headers.get_all(header::WARNING).into_iter();
            Ok(Reply {
                body,
                warnings: warnings.map(|value| String::from_utf8_lossy(value.as_bytes()).into()).collect(),
            })
        };
        timeout(self.limits.timeout, exchange).await.unwrap_or_else(|_| {
            log::debug!("{}: {} {} timed out", self.name, request.method, request.path);
            let diagnostic =
                self.diagnostic(&format!("gives no answer within {}", text::duration(self.limits.timeout)));
            Err(retryable(
                diagnostic.hint("check the network path to it, or raise --request-timeout").into(),
                TIMED_OUT,
            ))
        })
    }

    async fn session(&self) -> Result<Arc<Authenticated>, AttemptError> {
        self.login.session().await.map_err(|failure| {
            let diagnostic = self.diagnostic(&format!("cannot be logged in to again: {failure}"));
            not_sent(diagnostic.hint(failure.hint.as_ref().unwrap_or(&self.credentials_hint)), None)
        })
    }

    /// Sends the request, and returns a successful response with its body unread.
    pub(super) async fn open(&self, request: &Request) -> Result<Response<Body>, AttemptError> {
        let Request { method, path, body, .. } = request;
        let content_type = if method == Method::PATCH { "application/json-patch+json" } else { "application/json" };
        let mut built = http::Request::builder()
            .method(method)
            .uri(path)
            .header(header::USER_AGENT, concat!("reconcile/", env!("CARGO_PKG_VERSION")))
            .header(header::ACCEPT, "application/json")
            .header(header::CONTENT_TYPE, content_type)
            .body(Body::from(body.clone()))
            .map_err(|error| {
                AttemptError::Final(Diagnostic::new(format!("cannot {}: {error}", request.action)).into())
            })?;
        let session = self.session().await?;
        built.headers_mut().extend(session.authorization.clone().map(|value| (header::AUTHORIZATION, value)));
        let started = Instant::now();
        let response = session.client.send(built).await.map_err(|error| self.unreachable(&error))?;
        let code = response.status().as_u16();
        log::debug!("{}: {method} {path} {code} in {} ms", self.name, started.elapsed().as_millis());
        if code == 401 && self.login.note_refusal(&session) {
            let diagnostic = self.diagnostic("refuses the credentials (401)").hint(&self.credentials_hint);
            return Err(not_sent(diagnostic, Some(Duration::ZERO)));
        }
        if response.status().is_success() {
            session.note_acceptance();
            return Ok(response);
        }
        let (head, body) = response.into_parts();
        let retry_after = head.headers.get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        let status = serde_json::from_slice::<Status>(&self.read_body(body).await?).ok();
        let status = status.filter(|status| status.code == code);
        Err(self.refusal(request, code, status, retry_after.map(Duration::from_secs)))
    }

    async fn read_body(&self, body: Body) -> Result<Bytes, AttemptError> {
        match Limited::new(body, MAX_RESPONSE_BYTES).collect().await {
            Ok(collected) => Ok(collected.to_bytes()),
            Err(error) if error.is::<LengthLimitError>() => {
                let diagnostic = self.diagnostic("sent an answer larger than the limit of 128 MiB");
                Err(AttemptError::Final(Error::TooLarge(diagnostic.hint("check that the URL leads to the API server"))))
            }
            Err(error) => Err(self.unreachable(&*error)),
        }
    }

    pub(super) fn note_answer(&self) {
        *lock(&self.last_answer) = Some(Instant::now());
    }
}

/// A failure to log in. Nothing was carried out, so a write may be sent again too.
fn not_sent(diagnostic: Diagnostic, retry_after: Option<Duration>) -> AttemptError {
    AttemptError::Retryable { failure: diagnostic.into(), price: BROKEN, may_have_arrived: false, retry_after }
}
