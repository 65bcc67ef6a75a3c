//! An HTTPS proxy that logs requests to an API server and injects faults.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use http::Response;
use http::header::{ACCEPT_ENCODING, CONTENT_LENGTH, HOST};
use http_body_util::{BodyExt, BodyStream, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use tokio::sync::Notify;
use tokio::task::spawn_blocking;

use super::https::{self, Reply};
use super::{Fault, Request};
use crate::api::Failure;
use crate::runtime::{Task, lock};
use crate::{Cluster, Credentials, World};

type Rule = Box<dyn FnMut(&Request) -> Fault + Send>;

/// Passes everything on until it is given a rule. It stops when dropped.
pub struct FaultProxy {
    address: SocketAddr,
    state: Arc<State>,
    _listener: Task,
}

struct State {
    cluster: Cluster,
    rule: Mutex<Rule>,
    log: Mutex<Vec<Request>>,
    watches_dropped: Arc<Notify>,
}

impl World {
    /// Starts a proxy in front of a control plane, and points the portal's credentials at it.
    pub fn proxy(&self, control_plane: &str) -> FaultProxy {
        let proxy = FaultProxy::start(&self.cluster(control_plane));
        self.portal.set_credentials(control_plane, proxy.credentials().plain());
        proxy
    }
}

impl FaultProxy {
    pub fn start(cluster: &Cluster) -> Self {
        let state = Arc::new(State {
            cluster: cluster.clone(),
            rule: Mutex::new(Box::new(|_| Fault::Pass)),
            log: Mutex::default(),
            watches_dropped: Arc::default(),
        });
        let shared = state.clone();
        let (address, listener) = https::serve(move |request| shared.clone().handle(request));
        Self { address, state, _listener: listener }
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// An administrator's credentials through this proxy. For another user, see [`Credentials::via`].
    pub fn credentials(&self) -> Credentials {
        self.state.cluster.credentials().via(self.address)
    }

    /// Decides on each request from now on, one at a time. The rule may block and use the sandbox.
    pub fn set_rule(&self, rule: impl FnMut(&Request) -> Fault + Send + 'static) {
        *lock(&self.state.rule) = Box::new(rule);
    }

    /// Sets a rule that runs `act` for the first request that `matches`, and passes all others.
    pub fn once(
        &self,
        matches: impl Fn(&Request) -> bool + Send + 'static,
        act: impl FnOnce() -> Fault + Send + 'static,
    ) {
        let mut act = Some(act);
        self.set_rule(move |request| act.take_if(|_| matches(request)).map_or(Fault::Pass, |act| act()));
    }

    /// Passes everything again.
    pub fn heal(&self) {
        self.set_rule(|_| Fault::Pass);
    }

    /// Breaks the watches that are open now.
    pub fn drop_watches(&self) {
        self.state.watches_dropped.notify_waiters();
    }

    /// Every request so far, in order of arrival.
    pub fn requests(&self) -> Vec<Request> {
        lock(&self.state.log).clone()
    }

    /// The requests that are [writes](Request::is_write), whether or not they got through.
    pub fn writes(&self) -> Vec<Request> {
        self.requests().into_iter().filter(Request::is_write).collect()
    }
}

impl State {
    async fn handle(self: Arc<Self>, request: http::Request<Incoming>) -> Reply {
        let (head, body) = request.into_parts();
        let request = Request {
            method: head.method.to_string(),
            path: head.uri.path_and_query().ok_or("no path")?.to_string(),
            headers: head.headers,
            body: String::from_utf8(body.collect().await?.to_bytes().into())?,
            received: Instant::now(),
            status: None,
        };
        let index = {
            let mut log = lock(&self.log);
            log.push(request.clone());
            log.len() - 1
        };
        let (state, seen) = (self.clone(), request.clone());
        let fault = spawn_blocking(move || lock(&state.rule)(&seen)).await?;
        let response = self.inflict(fault, request).await?;
        lock(&self.log)[index].status = Some(response.status().as_u16());
        Ok(response)
    }

    async fn inflict(&self, fault: Fault, mut request: Request) -> Reply {
        match fault {
            Fault::Pass => self.forward(request).await,
            Fault::Replace(other) => self.forward(*other).await,
            Fault::Delay(delay) => {
                tokio::time::sleep(delay).await;
                self.forward(request).await
            }
            Fault::Silence => std::future::pending().await,
            Fault::Reset => Err("reset".into()),
            Fault::DropReply => self.forward(request).await.and(Err("reply dropped".into())),
            Fault::CutShort => {
                let response = self.forward(request).await?;
                Ok(response.map(|body| {
                    let half = BodyStream::new(body)
                        .take(1)
                        .map(|frame| Ok(frame?.map_data(|data| data.slice(..data.len() / 2))));
                    StreamBody::new(half.chain(stream::once(break_off()))).boxed_unsync()
                }))
            }
            Fault::Respond { status, headers, body } => {
                let response = headers
                    .into_iter()
                    .fold(Response::builder(), |response, (name, value)| response.header(name, value));
                Ok(response.status(status).body(https::body(body))?)
            }
            Fault::Rewrite(edit) => {
                request.headers.remove(ACCEPT_ENCODING);
                let (mut head, body) = self.forward(request).await?.into_parts();
                let mut document = serde_json::from_slice(&body.collect().await?.to_bytes())?;
                let edited = spawn_blocking(move || {
                    edit(&mut document);
                    document.to_string()
                });
                head.headers.remove(CONTENT_LENGTH);
                Ok(Response::from_parts(head, https::body(edited.await?)))
            }
        }
    }

    async fn forward(&self, request: Request) -> Reply {
        let is_watch = request.is_watch();
        let dropped = self.watches_dropped.clone().notified_owned();
        let mut upstream = http::Request::builder()
            .method(request.method.as_str())
            .uri(format!("https://{}{}", self.cluster.address(), request.path))
            .body(Full::from(request.body))?;
        *upstream.headers_mut() = request.headers;
        upstream.headers_mut().remove(HOST);
        let response = self.cluster.client.request(upstream).await?;
        Ok(response.map(|body| {
            let body = body.map_err(Failure::from);
            if !is_watch {
                return body.boxed_unsync();
            }
            let frames = stream::unfold((body, Box::pin(dropped)), |(mut body, mut dropped)| async {
                let frame = tokio::select! {
                    frame = body.frame() => frame?,
                    () = &mut dropped => Err("watch dropped".into()),
                };
                Some((frame, (body, dropped)))
            });
            StreamBody::new(frames).boxed_unsync()
        }))
    }
}

async fn break_off() -> Result<Frame<bytes::Bytes>, Failure> {
    // What was sent before is flushed only while the body is pending.
    tokio::time::sleep(Duration::from_millis(20)).await;
    Err("cut short".into())
}
