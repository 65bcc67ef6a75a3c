//! Opens a connection to one server, with or without TLS.

use std::{io, sync::Arc, time::Duration};

use bytes::BytesMut;
use postgres_protocol::message::frontend;
use ring::digest;
use rustls::pki_types::{CertificateDer, ServerName};
use socket2::{SockRef, TcpKeepalive};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::{TcpStream, UnixStream},
};
use tokio_rustls::TlsConnector;

use super::{
    ConnectError,
    endpoint::Route,
    parameters::Parameters,
    ssl::{Ssl, SslMode},
};
use crate::{model::Diagnostic, tls};

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

pub struct Socket {
    pub stream: Box<dyn Stream>,
    /// The server's, if the connection is encrypted.
    pub certificate: Option<CertificateDer<'static>>,
}

pub struct TcpOptions {
    keepalive: Option<TcpKeepalive>,
    #[cfg(target_os = "linux")]
    user_timeout: Option<Duration>,
}

impl TcpOptions {
    pub fn new(parameters: &Parameters) -> Result<Self, Diagnostic> {
        let positive = |key| Ok(parameters.number::<u32>(key)?.filter(|number| *number > 0));
        let mut keepalive = TcpKeepalive::new();
        if let Some(seconds) = positive("keepalives_idle")? {
            keepalive = keepalive.with_time(Duration::from_secs(seconds.into()));
        }
        if let Some(seconds) = positive("keepalives_interval")? {
            keepalive = keepalive.with_interval(Duration::from_secs(seconds.into()));
        }
        if let Some(count) = positive("keepalives_count")? {
            keepalive = keepalive.with_retries(count);
        }
        Ok(Self {
            keepalive: (parameters.number("keepalives")? != Some(0)).then_some(keepalive),
            #[cfg(target_os = "linux")]
            user_timeout: positive("tcp_user_timeout")?.map(|milliseconds| Duration::from_millis(milliseconds.into())),
        })
    }

    fn apply(&self, stream: &TcpStream) -> io::Result<()> {
        let socket = SockRef::from(stream);
        #[cfg(target_os = "linux")]
        socket.set_tcp_user_timeout(self.user_timeout)?;
        self.keepalive.iter().try_for_each(|keepalive| socket.set_tcp_keepalive(keepalive))?;
        stream.set_nodelay(true)
    }
}

impl Socket {
    pub async fn open(route: &Route, options: &TcpOptions) -> io::Result<Self> {
        let stream: Box<dyn Stream> = match route {
            Route::Unix(path) => Box::new(UnixStream::connect(path).await?),
            Route::Tcp(address) => {
                let stream = TcpStream::connect(address).await?;
                options.apply(&stream)?;
                Box::new(stream)
            }
        };
        Ok(Self { stream, certificate: None })
    }

    /// Asks whether the server has TLS. Nothing past its one byte is read, since that would not be encrypted.
    pub async fn offers_tls(&mut self) -> io::Result<bool> {
        let mut request = BytesMut::new();
        frontend::ssl_request(&mut request);
        self.stream.write_all(&request).await?;
        match self.stream.read_u8().await? {
            b'S' => Ok(true),
            b'N' => Ok(false),
            _ => Err(io::Error::other("it does not answer as PostgreSQL would")),
        }
    }

    pub async fn encrypt(self, host: &str, ssl: &Ssl, mode: SslMode) -> Result<Self, ConnectError> {
        let config = ssl.client_config(mode).map_err(ConnectError::Refused)?;
        let name = ServerName::try_from(host.to_owned())
            .map_err(|_| ConnectError::Refused(Diagnostic::new(format!("{host} is not a name that TLS allows"))))?;
        let stream =
            TlsConnector::from(Arc::new(config)).connect(name, self.stream).await.map_err(
                |error| match tls::explain(&error) {
                    Some(why) => ConnectError::Refused(Diagnostic::new(why).hint(ssl.hint())),
                    None => error.into(),
                },
            )?;
        let session = stream.get_ref().1;
        if ssl.is_direct && session.alpn_protocol().is_none() {
            let diagnostic =
                Diagnostic::new("it does not take sslnegotiation=direct").hint("leave that out of the URL");
            return Err(ConnectError::Refused(diagnostic));
        }
        let certificate = session.peer_certificates().and_then(<[_]>::first).cloned();
        Ok(Self { stream: Box::new(stream), certificate })
    }

    /// The digest that ties a SCRAM login to this connection (RFC 5929). `None` without TLS, and for
    /// a signature whose algorithm names no hash.
    pub fn channel_binding(&self) -> Option<Vec<u8>> {
        use x509_cert::der::oid::db::rfc5912::*;
        let certificate = self.certificate.as_ref()?;
        let hash = match tls::parse(certificate).ok()?.signature_algorithm().oid {
            SHA_1_WITH_RSA_ENCRYPTION | SHA_256_WITH_RSA_ENCRYPTION | ECDSA_WITH_SHA_256 => &digest::SHA256,
            SHA_384_WITH_RSA_ENCRYPTION | ECDSA_WITH_SHA_384 => &digest::SHA384,
            SHA_512_WITH_RSA_ENCRYPTION | ECDSA_WITH_SHA_512 => &digest::SHA512,
            _ => return None,
        };
        Some(digest::digest(hash, certificate).as_ref().to_vec())
    }
}
