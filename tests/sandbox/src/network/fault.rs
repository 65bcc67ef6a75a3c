//! What a [`FaultProxy`](super::FaultProxy) sees, and what it can do about it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

/// A request that reached the proxy.
#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// With the query.
    pub path: String,
    pub headers: http::HeaderMap,
    pub body: String,
    pub received: Instant,
    /// In the log, what the client was told, if anything.
    pub status: Option<u16>,
}

impl Request {
    /// A parameter of the query, still percent-encoded.
    pub fn query(&self, name: &str) -> Option<&str> {
        let (_, query) = self.path.split_once('?')?;
        query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
    }

    pub fn is_watch(&self) -> bool {
        matches!(self.query("watch"), Some("true" | "1"))
    }

    /// Whether it reads a collection, or a page of one.
    pub fn is_list(&self) -> bool {
        let path = self.path.split('?').next().unwrap_or_default();
        let segments: Vec<_> = path.trim_matches('/').split('/').collect();
        let is_collection = matches!(
            segments[..],
            ["api", _, _] | ["api", _, "namespaces", _, _] | ["apis", _, _, _] | ["apis", _, _, "namespaces", _, _]
        );
        self.method == "GET" && is_collection && !self.is_watch()
    }

    pub fn is_dry_run(&self) -> bool {
        self.query("dryRun").is_some() || (self.method == "DELETE" && self.body.contains("\"dryRun\""))
    }

    /// Whether it would change something: not a read, a dry run or an access review.
    pub fn is_write(&self) -> bool {
        self.method != "GET" && !self.is_dry_run() && !self.path.contains("/selfsubject")
    }

    /// The body; null if it is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }
}

/// What becomes of a request.
#[derive(Clone)]
pub enum Fault {
    Pass,
    /// Waits, then passes it on, unless the client has given up by then.
    Delay(Duration),
    /// Neither passes it on nor answers.
    Silence,
    /// Closes the connection without passing it on.
    Reset,
    /// Passes it on, sends half of the response's body, and closes the connection.
    CutShort,
    /// Passes it on, and closes the connection in place of the response.
    DropReply,
    /// Answers without passing it on.
    Respond {
        status: u16,
        headers: Vec<(&'static str, String)>,
        body: String,
    },
    /// Passes this request on in its place.
    Replace(Box<Request>),
    /// See [`Fault::rewrite`].
    Rewrite(Arc<dyn Fn(&mut Value) + Send + Sync>),
}

impl Fault {
    /// A Kubernetes `Status` with this code, such as 401, 403, 410 or 500.
    pub fn status(code: u16) -> Self {
        let reason = match code {
            401 => "Unauthorized",
            403 => "Forbidden",
            404 => "NotFound",
            409 => "Conflict",
            410 => "Expired",
            422 => "Invalid",
            429 => "TooManyRequests",
            503 => "ServiceUnavailable",
            504 => "Timeout",
            _ => "InternalError",
        };
        let body = json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": reason});
        Self::Respond {
            status: code,
            headers: vec![("content-type", "application/json".into())],
            body: body.to_string(),
        }
    }

    /// A rule that acts as Cozystack's aggregated API does: its discovery has no `storageVersionHash`,
    /// and it drops `dryRun` and a deletion's preconditions.
    pub fn ignore_dry_runs(request: &Request) -> Self {
        if request.path.starts_with("/apis/") && request.path.matches('/').count() == 3 {
            return Self::rewrite(|discovery| {
                for resource in discovery["resources"].as_array_mut().into_iter().flatten() {
                    resource.as_object_mut().unwrap().remove("storageVersionHash");
                }
            });
        }
        let mut request = request.clone();
        request.path = request.path.replace("dryRun=All", "");
        if request.method == "DELETE" {
            request.body.clear();
            request.headers.remove(http::header::CONTENT_LENGTH);
        }
        Self::Replace(request.into())
    }

    /// A gateway's error page, such as 404 or 502.
    pub fn html(status: u16) -> Self {
        let body = format!("<html><body><h1>Error {status}</h1></body></html>");
        Self::Respond { status, headers: vec![("content-type", "text/html".into())], body }
    }

    /// 429 with `Retry-After` and a body that is not JSON.
    pub fn too_many_requests(retry_after_seconds: u32) -> Self {
        let headers = vec![("content-type", "text/plain".into()), ("retry-after", retry_after_seconds.to_string())];
        Self::Respond { status: 429, headers, body: "Slow down.\n".into() }
    }

    /// Passes it on and edits the JSON response, which must not be a watch. `edit` may use the
    /// sandbox, so it is also the way to act after the server has, and before the client knows.
    pub fn rewrite(edit: impl Fn(&mut Value) + Send + Sync + 'static) -> Self {
        Self::Rewrite(Arc::new(edit))
    }
}
