//! A probe that is a URL. The client knows no credentials, cookies, proxies or redirects.

use std::{error::Error, iter, sync::OnceLock};

use bytes::Bytes;
use http::{Request, Uri, header, uri::Scheme};
use http_body_util::{BodyExt, Empty, LengthLimitError, Limited};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::TokioExecutor,
};
use rustls::ClientConfig;
use rustls_platform_verifier::ConfigVerifierExt;

use super::{MAX_OUTPUT, flood, quoting};

/// Holds the system's certificates once a probe has needed them.
#[derive(Default)]
pub struct Requester(OnceLock<Result<HttpsConnector<HttpConnector>, String>>);

impl Requester {
    /// The failure names the host alone, since the rest of a URL can hold a token.
    pub async fn get(&self, url: Uri) -> Result<(), String> {
        let host = url.authority().map(ToString::to_string).unwrap_or_default();
        let failed = |error: &(dyn Error + 'static)| {
            let cause = iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error);
            format!("no answer from {host}: {cause}")
        };
        let is_https = url.scheme() == Some(&Scheme::HTTPS);
        let request = Request::get(url).header(header::USER_AGENT, concat!("reconcile/", env!("CARGO_PKG_VERSION")));
        let request = request.body(Empty::<Bytes>::new()).map_err(|error| failed(&error))?;
        // A client of its own each time, so that a connection to an old pod does not answer for the new one.
        let client = Client::builder(TokioExecutor::new());
        let response = match is_https {
            true => client.build(self.tls()?).request(request),
            false => client.build_http().request(request),
        };
        let (head, body) = response.await.map_err(|error| failed(&error))?.into_parts();
        let body = match Limited::new(body, MAX_OUTPUT).collect().await {
            Ok(body) => body.to_bytes(),
            Err(error) if error.is::<LengthLimitError>() => return Err(flood()),
            Err(error) => return Err(failed(&*error)),
        };
        match head.status {
            status if status.is_success() => Ok(()),
            status if status.is_redirection() => Err(format!("{host} answers {status}, and no redirect is followed")),
            status => Err(quoting(format!("{host} answers {status}"), &body)),
        }
    }

    fn tls(&self) -> Result<HttpsConnector<HttpConnector>, String> {
        let build = || match ClientConfig::with_platform_verifier() {
            Ok(config) => Ok(HttpsConnectorBuilder::new().with_tls_config(config).https_only().enable_http1().build()),
            Err(error) => Err(format!("cannot read this machine's CA certificates: {error}")),
        };
        self.0.get_or_init(build).clone()
    }
}
