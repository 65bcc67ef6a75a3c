//! An administrator's client for one API server.

use std::error::Error;
use std::net::SocketAddr;

use bytes::Bytes;
use futures::{StreamExt, stream};
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::{Client, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use serde_json::{Value, json};

use crate::runtime::{PATIENCE, block_on};
use crate::servers::pki;
use crate::{Kind, Object};

pub(crate) type Failure = Box<dyn Error + Send + Sync>;

/// Talks to an API server directly, never through a proxy, as field manager `portal`.
#[derive(Clone)]
pub struct Api {
    pub(crate) address: SocketAddr,
    pub(crate) token: String,
    pub(crate) client: Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
}

impl Api {
    pub(crate) fn new(address: SocketAddr, token: String) -> Self {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        let tls = HttpsConnectorBuilder::new()
            .with_tls_config(pki::client_config())
            .https_only()
            .enable_http1()
            .wrap_connector(tcp);
        Self { address, token, client: Client::builder(TokioExecutor::new()).build(tls) }
    }

    /// The same server, as another user.
    pub fn with_token(&self, token: &str) -> Self {
        Self { token: token.to_owned(), ..self.clone() }
    }

    /// Sends any request, and returns the status and the body, which is a string if it is not JSON.
    /// A `PATCH` is a JSON Patch if its body is an array, and otherwise a merge patch.
    #[track_caller]
    pub fn request(&self, method: &str, path: &str, body: Option<&Value>) -> (u16, Value) {
        match block_on(self.exchange(method, path, body)) {
            Ok(reply) => reply,
            Err(error) => panic!("{method} {path}: {error:?}"),
        }
    }

    /// Like [`Api::request`], but panics unless the server accepts it.
    #[track_caller]
    pub fn call(&self, method: &str, path: &str, body: Option<&Value>) -> Value {
        let (status, reply) = self.request(method, path, body);
        assert!(status < 300, "{method} {path}: {status} {reply}");
        reply
    }

    /// A handle on an object, which need not exist. A cluster-scoped one has an empty namespace.
    pub fn object(&self, kind: Kind, namespace: &str, name: &str) -> Object {
        Object { api: self.clone(), kind, namespace: namespace.to_owned(), name: name.to_owned() }
    }

    /// Creates an object, filling in its `apiVersion` and `kind`.
    #[track_caller]
    pub fn create(&self, kind: Kind, namespace: &str, object: Value) -> Object {
        let created = self.call("POST", &kind.path(namespace), Some(&typed(kind, object)));
        self.object(kind, namespace, created["metadata"]["name"].as_str().unwrap())
    }

    /// The objects in `namespace`, or in all namespaces if that is empty.
    #[track_caller]
    pub fn list(&self, kind: Kind, namespace: &str) -> Vec<Value> {
        serde_json::from_value(self.call("GET", &kind.path(namespace), None)["items"].take()).unwrap()
    }

    /// Sends one request for each path and body, 32 at a time, and panics unless all are accepted.
    pub fn call_all(&self, method: &str, requests: impl IntoIterator<Item = (String, Value)>) {
        block_on(stream::iter(requests).for_each_concurrent(32, |(path, body)| async move {
            let reply = self.exchange(method, &path, Some(&body)).await;
            assert!(matches!(reply, Ok((..300, _))), "{method} {path}: {reply:?}");
        }));
    }

    /// A client with no open connections, for the same user at another address.
    pub fn reconnected(&self, address: SocketAddr) -> Self {
        Self::new(address, self.token.clone())
    }

    /// The least that a client can do: sends the requests 32 at a time, and discards the answers.
    pub fn send_raw(&self, method: &str, paths: impl IntoIterator<Item = String>, body: Option<&Value>) {
        block_on(stream::iter(paths).for_each_concurrent(32, |path| async move {
            let mut response = self.send(method, &path, body).await.unwrap();
            assert!(response.status().is_success(), "{method} {path}: {}", response.status());
            while response.frame().await.transpose().unwrap().is_some() {}
        }));
    }

    pub(crate) fn is_ready(&self) -> bool {
        matches!(block_on(self.exchange("GET", "/readyz", None)), Ok((200, _)))
    }

    pub(crate) async fn exchange(
        &self,
        method: &str,
        path: &str,
        body: Option<&Value>,
    ) -> Result<(u16, Value), Failure> {
        tokio::time::timeout(PATIENCE, async {
            let response = self.send(method, path, body).await?;
            let status = response.status().as_u16();
            let bytes = response.into_body().collect().await?.to_bytes();
            Ok((status, serde_json::from_slice(&bytes).unwrap_or_else(|_| json!(String::from_utf8_lossy(&bytes)))))
        })
        .await?
    }

    pub(crate) async fn send(
        &self,
        method: &str,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Response<Incoming>, Failure> {
        let content_type = match (method, body) {
            ("PATCH", Some(Value::Array(_))) => "application/json-patch+json",
            ("PATCH", _) => "application/merge-patch+json",
            _ => "application/json",
        };
        let request = Request::builder()
            .method(method)
            .uri(format!("https://{}{path}", self.address))
            .header("authorization", format!("Bearer {}", self.token))
            .header("content-type", content_type)
            .header("user-agent", "portal")
            .body(Full::from(body.map(Value::to_string).unwrap_or_default()))?;
        Ok(self.client.request(request).await?)
    }
}

pub(crate) fn typed(kind: Kind, mut object: Value) -> Value {
    object["apiVersion"] = json!(kind.api_version());
    object["kind"] = json!(kind.name);
    object
}
