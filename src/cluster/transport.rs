//! Sends requests to one control plane: limits, timeouts, retries, and what each answer means.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use bytes::Bytes;
use http::{Method, Response, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use kube::{client::Body, core::Status};
use serde::de::DeserializeOwned;
use tokio::{
    sync::Semaphore,
    time::{Instant, sleep, timeout},
};

use super::{
    Error, Rejection,
    breaker::Breaker,
    discovery::{self, Discovery},
    error::{Trouble, causes, describe},
};
use crate::model::{Problem, text};

/// After decompression.
pub(super) const MAX_RESPONSE_BYTES: usize = 128 * 1024 * 1024;
/// What one request may spend on failures. Each kind of failure has its price.
const PATIENCE: u32 = 12;
const THROTTLED: u32 = 1;
const BROKEN: u32 = 3;
const TIMED_OUT: u32 = 6;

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
    credentials_hint: String,
    client: kube::Client,
    turns: Semaphore,
    down: Breaker,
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

/// How one attempt failed.
pub(super) enum Miss {
    Final(Error),
    Passing { trouble: Trouble, price: u32, may_have_arrived: bool, retry_after: Option<Duration> },
}

impl Request {
    pub fn get(path: String, action: String) -> Self {
        Self { method: Method::GET, path, body: Vec::new(), is_write: false, action }
    }
}

impl Cluster {
    pub(super) fn new(
        name: Arc<str>,
        server: String,
        credentials_hint: String,
        client: kube::Client,
        limits: Limits,
    ) -> Self {
        Self {
            name,
            server,
            limits,
            credentials_hint,
            client,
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
                Err(Miss::Final(error)) => break Err(error),
                Err(Miss::Passing { trouble, may_have_arrived: true, .. }) if request.is_write => {
                    break Err(Error::Uncertain(trouble));
                }
                Err(Miss::Passing { trouble, price, retry_after, .. }) => {
                    let pause = retry_after.unwrap_or_else(|| backoff.mul_f64(0.75 + fastrand::f64() / 2.0));
                    (spent, backoff) = (spent + price, (backoff * 3).min(Duration::from_secs(1)));
                    let is_late = started.elapsed().saturating_add(pause) > self.limits.timeout * 3;
                    if is_late || spent >= PATIENCE {
                        if self.still_answers(attempted).await {
                            break Err(Error::Unavailable(trouble));
                        }
                        // One that has worked before gets the time to restart.
                        if is_late || self.last_answer().is_none() || started.elapsed() > self.limits.timeout {
                            break Err(Error::Unavailable(self.down.trip(trouble.problem.into())));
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
            let _ = self.attempt(&Request::get("/version".into(), "get /version".into())).await;
            *probed = Some(Instant::now());
        }
        self.last_answer() > Some(since) && !self.is_down()
    }

    fn last_answer(&self) -> Option<Instant> {
        *self.last_answer.lock().ok()?
    }

    async fn attempt(&self, request: &Request) -> Result<Reply, Miss> {
        let exchange = async {
            let (head, body) = self.open(request).await?.into_parts();
            let body = self.read_body(body).await?;
            // A gateway's login page comes with status 200 too.
            if !body.trim_ascii_start().starts_with(b"{") || !body.trim_ascii_end().ends_with(b"}") {
                return Err(passing(self.not_kubernetes("something other than JSON").into(), BROKEN));
            }
            self.note_answer();
            let warnings = head.headers.get_all(header::WARNING).into_iter().filter_map(|value| value.to_str().ok());
            Ok(Reply { body, warnings: warnings.map(str::to_owned).collect() })
        };
        timeout(self.limits.timeout, exchange).await.unwrap_or_else(|_| {
            log::debug!("{}: {} {} timed out", self.name, request.method, request.path);
            let problem = self.problem(&format!("gives no answer within {}", text::duration(self.limits.timeout)));
            Err(passing(problem.hint("check the network path to it, or raise --request-timeout").into(), TIMED_OUT))
        })
    }

    /// Sends the request, and returns a successful response with its body unread.
    pub(super) async fn open(&self, request: &Request) -> Result<Response<Body>, Miss> {
        let Request { method, path, body, .. } = request;
        let content_type = if method == Method::PATCH { "application/json-patch+json" } else { "application/json" };
        let built = http::Request::builder()
            .method(method)
            .uri(path)
            .header(header::USER_AGENT, concat!("reconcile/", env!("CARGO_PKG_VERSION")))
            .header(header::ACCEPT, "application/json")
            .header(header::CONTENT_TYPE, content_type)
            .body(Body::from(body.clone()))
            .map_err(|error| Miss::Final(Problem::new(format!("cannot {}: {error}", request.action)).into()))?;
        let started = Instant::now();
        let response = self.client.send(built).await.map_err(|error| self.unreachable(&error))?;
        let code = response.status().as_u16();
        log::debug!("{}: {method} {path} {code} in {} ms", self.name, started.elapsed().as_millis());
        if response.status().is_success() {
            return Ok(response);
        }
        let (head, body) = response.into_parts();
        let retry_after = head.headers.get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        let status = serde_json::from_slice::<Status>(&self.read_body(body).await?).ok();
        let status = status.filter(|status| status.code == code);
        Err(self.refusal(request, code, status, retry_after.map(Duration::from_secs)))
    }

    async fn read_body(&self, body: Body) -> Result<Bytes, Miss> {
        match Limited::new(body, MAX_RESPONSE_BYTES).collect().await {
            Ok(collected) => Ok(collected.to_bytes()),
            Err(error) if error.is::<LengthLimitError>() => {
                let problem = self.problem("sent an answer larger than the limit of 128 MiB");
                Err(Miss::Final(Error::TooLarge(problem.hint("check that the URL leads to the API server"))))
            }
            Err(error) => Err(self.unreachable(&*error)),
        }
    }

    fn unreachable(&self, error: &(dyn std::error::Error + 'static)) -> Miss {
        let cause = describe(error);
        log::debug!("{}: {cause}", self.name);
        let is_login = causes(error).any(|cause| cause.is::<kube::client::AuthError>());
        if is_login || cause.contains("certificate") {
            let what = if is_login {
                "cannot be logged in to"
            } else {
                "has a TLS certificate that its CA data does not verify"
            };
            return self.bad_credentials(&format!("{what}: {cause}"));
        }
        let problem = self.problem(&format!("cannot be reached: {cause}"));
        let trouble = problem.hint("check that it is up, and that its server URL is right").into();
        Miss::Passing { trouble, price: BROKEN, may_have_arrived: true, retry_after: None }
    }

    fn bad_credentials(&self, what: &str) -> Miss {
        Miss::Final(Error::Unavailable(self.down.trip(self.problem(what).hint(&self.credentials_hint).into())))
    }

    /// `status` is absent where something other than the API server has answered.
    fn refusal(&self, request: &Request, code: u16, status: Option<Status>, retry_after: Option<Duration>) -> Miss {
        let status = match (code, status) {
            (401, _) => return self.bad_credentials("refuses the credentials (401), which are wrong or have expired"),
            (429, _) => {
                let problem = self.problem("keeps asking to slow down (429)").hint("try later, or lower --concurrency");
                return Miss::Passing {
                    trouble: problem.into(),
                    price: THROTTLED,
                    may_have_arrived: false,
                    retry_after,
                };
            }
            (500.., status) => {
                let problem = self.problem(&format!("answers {code}")).hint("check the API server and its webhooks");
                return passing(Trouble { problem, said: status.map(|status| status.message) }, BROKEN);
            }
            (404, _) if discovery::is_root(&request.path) => return Miss::Final(Error::NotFound),
            (_, None) => return Miss::Final(self.not_kubernetes(&format!("a {code} page")).into()),
            (_, Some(status)) => status,
        };
        self.note_answer();
        let details = status.details.as_ref();
        let is_admission = status.message.starts_with("admission webhook")
            || details.is_some_and(|details| !details.causes.is_empty());
        Miss::Final(match code {
            410 => Error::Expired,
            _ if is_admission => Error::Rejected(Rejection::of(&status)),
            404 if details.is_some_and(|details| !details.name.is_empty()) => Error::NotFound,
            404 => self.not_kubernetes("a 404 that names no object").into(),
            403 if request.method == Method::GET || status.message.contains(" cannot ") || details.is_none() => {
                let problem = Problem::new(format!("the credentials for {} may not {}", self.name, request.action));
                Error::Forbidden(problem.hint("add that to their role; reconcile check lists what is needed"))
            }
            // A JSON Patch whose test fails gives a 422 with no cause.
            409 | 422 => Error::Conflict,
            _ => Error::Rejected(Rejection::of(&status)),
        })
    }

    fn note_answer(&self) {
        if let Ok(mut last) = self.last_answer.lock() {
            *last = Some(Instant::now());
        }
    }

    fn problem(&self, what: &str) -> Problem {
        Problem::new(format!("{} ({}) {what}", self.name, self.server))
    }

    pub(super) fn not_kubernetes(&self, what: &str) -> Problem {
        self.problem(&format!("answers with {what}, not as a Kubernetes API server would"))
            .hint("check its server URL, and any proxy or gateway in front of it")
    }
}

fn passing(trouble: Trouble, price: u32) -> Miss {
    Miss::Passing { trouble, price, may_have_arrived: true, retry_after: None }
}
