//! Builds an HTTP client. kube's own leaves Nagle's algorithm on, which stalls each connection's first
//! request for 40 ms, and refuses certificates that kubectl takes.

use std::{error::Error, sync::Arc};

use http::Uri;
use hyper::rt::{Read, Write};
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::{
        legacy::{
            Client,
            connect::{
                Connection, HttpConnector,
                proxy::{SocksV5, Tunnel},
            },
        },
        proxy::matcher::Matcher,
    },
    rt::{TokioExecutor, TokioTimer},
};
use kube::{
    Config,
    client::{Body, ConfigExt},
};
use rustls::{ClientConfig, pki_types::ServerName};
use tower::{Service, ServiceBuilder};
use tower_http::decompression::DecompressionLayer;

use crate::{
    model::Diagnostic,
    tls::{self, Authorities, Dialect, Identity, Trust},
};

/// It adds no credentials to a request, apart from the client certificate.
pub fn build(config: &Config, identity: Option<&Identity>) -> Result<kube::Client, Diagnostic> {
    let tls = Arc::new(tls::client_config(trust(config)?, identity, rustls::DEFAULT_VERSIONS)?);
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let Some(proxy) = &config.proxy_url else { return over(tcp, config, &tls) };

    let unsupported =
        || Diagnostic::new("its proxy is not supported").hint("use an http://, https:// or socks5:// proxy");
    let proxy = Matcher::builder()
        .all(proxy.to_string())
        .build_lossy()
        .intercept(&config.cluster_url)
        .ok_or_else(unsupported)?;
    match proxy.uri().scheme_str() {
        Some("http" | "https") => {
            let mut tunnel = Tunnel::new(proxy.uri().clone(), HttpsConnector::from((tcp, tls.clone())));
            if let Some(login) = proxy.basic_auth() {
                tunnel = tunnel.with_auth(login.clone());
            }
            over(tunnel, config, &tls)
        }
        Some("socks5" | "socks5h") => {
            let mut socks = SocksV5::new(proxy.uri().clone(), tcp);
            if let Some((user, password)) = proxy.raw_auth() {
                socks = socks.with_auth(user.into(), password.into());
            }
            over(socks, config, &tls)
        }
        _ => Err(unsupported()),
    }
}

fn trust(config: &Config) -> Result<Trust, Diagnostic> {
    Ok(match &config.root_cert {
        _ if config.accept_invalid_certs || config.cluster_url.scheme_str() == Some("http") => Trust::Anyone,
        None => Trust::System,
        Some(roots) if roots.is_empty() => return Err(Diagnostic::new("its CA data holds no certificate in PEM")),
        Some(roots) => Trust::Only(Authorities {
            certificates: roots.iter().map(|root| root.clone().into()).collect(),
            revocations: Vec::new(),
            checks_name: true,
            dialect: Dialect::Kubectl,
        }),
    })
}

fn over<C>(connector: C, config: &Config, tls: &ClientConfig) -> Result<kube::Client, Diagnostic>
where
    C: Service<Uri> + Clone + Send + Sync + 'static,
    C::Response: Connection + Read + Write + Send + Unpin + 'static,
    C::Future: Send + 'static,
    C::Error: Into<Box<dyn Error + Send + Sync>>,
{
    let mut https = HttpsConnectorBuilder::new().with_tls_config(tls.clone()).https_or_http();
    if let Some(name) = &config.tls_server_name {
        let name =
            ServerName::try_from(name.clone()).map_err(|_| Diagnostic::new("its tls-server-name is not a name"))?;
        https = https.with_server_name_resolver(FixedServerNameResolver::new(name));
    }
    let connections = Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .build::<_, Body>(https.enable_http1().wrap_connector(connector));
    let impersonation =
        config.extra_headers_layer().map_err(|_| Diagnostic::new("its as or as-groups is not valid"))?;
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .layer(DecompressionLayer::new().gzip(!config.disable_compression))
        .layer(impersonation)
        .service(connections);
    Ok(kube::Client::new(service, "default"))
}
