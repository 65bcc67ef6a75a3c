//! A small HTTPS server with a certificate from the sandbox's authority.

use std::net::SocketAddr;

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;

use crate::api::Failure;
use crate::runtime::Task;
use crate::servers::pki;

pub(super) type Body = UnsyncBoxBody<Bytes, Failure>;

/// An error closes the connection with no response.
pub(super) type Reply = Result<Response<Body>, Failure>;

pub(super) fn body(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into()).map_err(Failure::from).boxed_unsync()
}

pub(super) fn serve<F>(handle: impl Fn(Request<Incoming>) -> F + Clone + Send + 'static) -> (SocketAddr, Task)
where
    F: Future<Output = Reply> + Send + 'static,
{
    let acceptor = pki::acceptor();
    super::listen(move |stream| {
        let (handshake, service) = (acceptor.accept(stream), service_fn(handle.clone()));
        async move {
            if let Ok(stream) = handshake.await {
                let _ = http1::Builder::new().serve_connection(TokioIo::new(stream), service).await;
            }
        }
    })
}
