//! TLS for PostgreSQL and for the control planes, trusting what psql and kubectl trust.

mod verifier;

use std::{error::Error, io, sync::Arc};

use rustls::{
    CertificateError, ClientConfig, InconsistentKeys, SupportedProtocolVersion,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::{CertifiedKey, SingleCertAndKey},
};
use verifier::Verifier;
pub use verifier::{Authorities, Dialect, Trust, parse};

use crate::model::Diagnostic;

/// A client certificate and its key, both in PEM.
#[derive(Clone, PartialEq)]
pub struct Identity {
    pub certificate: Vec<u8>,
    pub key: Vec<u8>,
}

pub fn client_config(
    trust: Trust,
    identity: Option<&Identity>,
    versions: &[&'static SupportedProtocolVersion],
) -> Result<ClientConfig, Diagnostic> {
    let provider = Arc::new(provider());
    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_protocol_versions(versions)
        .map_err(|_| Diagnostic::new("only TLS 1.2 and 1.3 are supported"))?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Verifier::new(trust, provider.clone())?));
    Ok(match identity {
        Some(identity) => builder.with_client_cert_resolver(Arc::new(identity.load(&provider)?)),
        None => builder.with_no_client_auth(),
    })
}

/// The first group is the one that the handshake starts with. PostgreSQL takes only P-256 by default, so
/// any other would cost a round trip, and P-384, which rustls puts first, is many times slower.
fn provider() -> CryptoProvider {
    use rustls::crypto::ring::kx_group::{SECP256R1, SECP384R1, X25519};
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, and needs no C toolchain of its own")]
    CryptoProvider { kx_groups: vec![SECP256R1, X25519, SECP384R1], ..rustls::crypto::ring::default_provider() }
}

/// The certificates in a PEM text, of which there must be one. `what` names it in the error.
pub fn certificates(pem: &[u8], what: &str) -> Result<Vec<CertificateDer<'static>>, Diagnostic> {
    match CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>() {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        _ => Err(Diagnostic::new(format!("{what} holds no certificate in PEM"))
            .hint("it must have a block that starts with -----BEGIN CERTIFICATE-----")),
    }
}

impl Identity {
    fn load(&self, provider: &CryptoProvider) -> Result<SingleCertAndKey, Diagnostic> {
        let chain = certificates(&self.certificate, "the client certificate")?;
        let key = PrivateKeyDer::from_pem_slice(&self.key).ok();
        let key = key.and_then(|key| provider.key_provider.load_private_key(key).ok()).ok_or_else(|| {
            Diagnostic::new("the client key is encrypted, is not in PEM, or is of an unsupported type").hint(
                "use an RSA key of 2048 bits or more, or a P-256, P-384 or Ed25519 key; \
                 remove a passphrase with: openssl pkey -in OLD -out NEW",
            )
        })?;
        let pair = CertifiedKey::new(chain, key);
        // Any other failure is rustls declining to read an X.509 v1 certificate, which is for the server to judge.
        if pair.keys_match() == Err(InconsistentKeys::KeyMismatch.into()) {
            return Err(Diagnostic::new("the client key does not belong to the client certificate"));
        }
        Ok(pair.into())
    }
}

/// Why a handshake failed, if that is what happened and it will happen again.
pub fn explain(error: &(dyn Error + 'static)) -> Option<String> {
    // `io::Error::source` skips the error that it wraps.
    let causes = std::iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
        Some(error) => error.get_ref().map(|inner| inner as &(dyn Error + 'static)),
        None => error.source(),
    });
    causes.filter_map(|cause| cause.downcast_ref()).find_map(describe)
}

fn describe(error: &rustls::Error) -> Option<String> {
    use rustls::AlertDescription::*;
    Some(match error {
        rustls::Error::InvalidCertificate(error) => format!("its TLS certificate {}", describe_certificate(error)),
        rustls::Error::AlertReceived(
            BadCertificate | CertificateExpired | CertificateRequired | CertificateRevoked | CertificateUnknown
            | UnknownCA,
        ) => "it wants a client certificate that it trusts, and got none".into(),
        rustls::Error::AlertReceived(HandshakeFailure | ProtocolVersion) | rustls::Error::PeerIncompatible(_) => {
            "it shares no TLS version, cipher or key type with reconcile, which needs TLS 1.2 or 1.3 \
             and an RSA, P-256, P-384 or Ed25519 key"
                .into()
        }
        _ => return None,
    })
}

fn describe_certificate(error: &CertificateError) -> String {
    use CertificateError::*;
    let unsigned = "is not signed by a trusted certificate authority";
    match error {
        UnknownIssuer | BadSignature => unsigned.into(),
        Expired | ExpiredContext { .. } => "has expired".into(),
        NotValidYet | NotValidYetContext { .. } => "is not valid yet".into(),
        Revoked => "has been revoked".into(),
        UnknownRevocationStatus => "is not covered by the revocation list".into(),
        NotValidForNameContext { expected, .. } => format!("is not for the name {}", expected.to_str()),
        Other(other) => match other.0.downcast_ref() {
            Some(webpki::Error::CaUsedAsEndEntity) => {
                format!("{unsigned}: it is an authority's own, which counts only if it is given as the CA itself")
            }
            Some(webpki::Error::UnsupportedCertVersion) => {
                "is of X.509 version 1, which reconcile cannot verify; issue it anew with a subjectAltName".into()
            }
            _ => format!("cannot be verified: {other}"),
        },
        other => format!("cannot be verified: {other}"),
    }
}
