//! An incoming webhook, as Slack and Mattermost have them.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use http::{Method, Response, header};
use http_body_util::BodyExt;
use serde_json::Value;

use super::https;
use crate::runtime::{Task, lock};
use crate::{Invocation, World, authority_pem};

/// It listens by HTTPS on loopback, and stops when dropped.
pub struct Chat {
    address: SocketAddr,
    authority: String,
    state: Arc<Mutex<State>>,
    _listener: Task,
}

struct State {
    status: Option<u16>,
    requests: usize,
    messages: Vec<String>,
}

impl World {
    pub fn chat(&self) -> Chat {
        let state = Arc::new(Mutex::new(State { status: Some(200), requests: 0, messages: Vec::new() }));
        let shared = state.clone();
        let (address, listener) = https::serve(move |request| {
            let state = shared.clone();
            async move {
                let (head, body) = request.into_parts();
                let body: Value = serde_json::from_slice(&body.collect().await?.to_bytes()).unwrap_or_default();
                let is_json = head.headers.get(header::CONTENT_TYPE).is_some_and(|it| it == "application/json");
                let is_right = is_json && head.method == Method::POST && head.uri.path().ends_with(Chat::KEY);
                let status = lock(&state).receive(body["text"].as_str().filter(|_| is_right));
                let Some(status) = status else { return std::future::pending().await };
                let response = Response::builder().status(status).header(header::LOCATION, head.uri.path());
                Ok(response.body(https::body(format!("about {}", head.uri)))?)
            }
        });
        Chat { address, authority: self.write("chat-ca.pem", authority_pem()), state, _listener: listener }
    }
}

impl State {
    fn receive(&mut self, text: Option<&str>) -> Option<u16> {
        self.requests += 1;
        let Some(text) = text else { return Some(400) };
        self.messages.extend((self.status == Some(200)).then(|| text.to_owned()));
        self.status
    }
}

impl Chat {
    /// The secret part of its URL. Each answer repeats it, as error pages do.
    pub const KEY: &str = "xk3m9q7w2e5r8t1y";

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn url(&self) -> String {
        format!("https://{}/hooks/{}", self.address, Self::KEY)
    }

    /// Gives a command the URL, and has it trust the certificate.
    pub fn hears(&self, command: Invocation) -> Invocation {
        command.env("RECONCILE_NOTIFY_URL", self.url()).env("SSL_CERT_FILE", &self.authority)
    }

    /// The status of its answers from now on. With `None`, it never answers.
    pub fn answer(&self, status: Option<u16>) {
        lock(&self.state).status = status;
    }

    /// The messages that it has accepted since the last call.
    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.state).messages)
    }

    pub fn requests(&self) -> usize {
        lock(&self.state).requests
    }
}
