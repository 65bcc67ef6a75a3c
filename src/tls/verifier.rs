//! Decides whether a server's certificate is to be trusted.

use std::sync::Arc;

use rustls::{
    CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_name,
    },
    crypto::{CryptoProvider, verify_tls13_signature_with_raw_key},
    pki_types::{CertificateDer, CertificateRevocationListDer, ServerName, SubjectPublicKeyInfoDer, UnixTime},
    server::ParsedCertificate,
};
use x509_cert::{
    Certificate,
    der::{Decode, Encode},
    ext::pkix::SubjectAltName,
};

use crate::model::Diagnostic;

pub enum Trust {
    /// The connection is encrypted, to whoever answers.
    Anyone,
    /// The system's authorities, for the server's name.
    System,
    /// These authorities and no others.
    Only(Authorities),
}

#[derive(Debug)]
pub struct Authorities {
    pub certificates: Vec<CertificateDer<'static>>,
    pub revocations: Vec<CertificateRevocationListDer<'static>>,
    pub checks_name: bool,
    pub dialect: Dialect,
}

/// Whose rules to follow where they differ.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    /// A chain may end at any of the certificates. Only alternative names count.
    Kubectl,
    /// A chain must end at a self-signed one. The common name counts where there is no other.
    Libpq,
}

#[derive(Debug)]
pub(super) struct Verifier {
    check: Verification,
    provider: Arc<CryptoProvider>,
}

#[derive(Debug)]
enum Verification {
    None,
    System(rustls_platform_verifier::Verifier),
    Only { authorities: Authorities, anchors: Vec<CertificateDer<'static>>, chains: Arc<WebPkiServerVerifier> },
}

/// Unlike rustls, it also reads X.509 version 1.
pub fn parse(certificate: &CertificateDer) -> Result<Certificate, Error> {
    Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding.into())
}

impl Verifier {
    pub fn new(trust: Trust, provider: Arc<CryptoProvider>) -> Result<Self, Diagnostic> {
        let check = match trust {
            Trust::Anyone => Verification::None,
            Trust::System => {
                Verification::System(rustls_platform_verifier::Verifier::new(provider.clone()).map_err(|_| {
                    Diagnostic::new("this system has no certificate authorities")
                        .hint("install ca-certificates, or name the server's authority")
                })?)
            }
            Trust::Only(authorities) => {
                let anchors = authorities.anchors()?;
                let mut roots = RootCertStore::empty();
                roots.add_parsable_certificates(anchors.iter().cloned());
                let chains = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone())
                    .with_crls(authorities.revocations.iter().cloned())
                    .enforce_revocation_expiration()
                    .build()
                    .map_err(|error| Diagnostic::new(format!("the CA or its revocation list is unusable: {error}")))?;
                Verification::Only { authorities, anchors, chains }
            }
        };
        Ok(Self { check, provider })
    }
}

impl Authorities {
    /// Those at which a chain may end. rustls alone would also take one that has expired.
    fn anchors(&self) -> Result<Vec<CertificateDer<'static>>, Diagnostic> {
        let now = UnixTime::now().as_secs();
        let is_anchor = |certificate: &&CertificateDer| {
            parse(certificate).is_ok_and(|certificate| {
                let content = certificate.tbs_certificate();
                let [from, until] = [content.validity().not_before, content.validity().not_after];
                let is_current =
                    (from.to_unix_duration().as_secs()..=until.to_unix_duration().as_secs()).contains(&now);
                is_current && (self.dialect == Dialect::Kubectl || content.issuer() == content.subject())
            })
        };
        let anchors: Vec<_> = self.certificates.iter().filter(is_anchor).cloned().collect();
        if anchors.is_empty() {
            return Err(Diagnostic::new("the CA certificate has expired, is not valid yet, or is not that of a root")
                .hint("look at it with: openssl x509 -noout -subject -issuer -dates"));
        }
        Ok(anchors)
    }

    fn verify_name(&self, certificate: &CertificateDer, name: &ServerName) -> Result<(), Error> {
        if !self.checks_name || (self.dialect == Dialect::Libpq && has_only_common_name(certificate, name)) {
            return Ok(());
        }
        verify_server_name(&ParsedCertificate::try_from(certificate)?, name)
    }
}

fn has_only_common_name(certificate: &CertificateDer, name: &ServerName) -> bool {
    let Ok(certificate) = parse(certificate) else { return false };
    let content = certificate.tbs_certificate();
    let Ok(Some(common_name)) = content.subject().common_name() else { return false };
    matches!(content.get_extension::<SubjectAltName>(), Ok(None))
        && common_name.value().eq_ignore_ascii_case(&name.to_str())
}

fn public_key(certificate: &CertificateDer) -> Result<SubjectPublicKeyInfoDer<'static>, Error> {
    let key = parse(certificate)?.tbs_certificate().subject_public_key_info().to_der();
    Ok(key.map_err(|_| CertificateError::BadEncoding)?.into())
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        use CertificateError::{NotValidForName, NotValidForNameContext};
        let (authorities, anchors, chains) = match &self.check {
            Verification::None => return Ok(ServerCertVerified::assertion()),
            Verification::System(system) => {
                return system.verify_server_cert(certificate, intermediates, name, ocsp, now);
            }
            Verification::Only { authorities, anchors, chains } => (authorities, anchors, chains),
        };
        // A server's own certificate may stand in for its authority.
        let is_pinned = authorities.revocations.is_empty() && anchors.iter().any(|anchor| anchor == certificate);
        if !is_pinned {
            let intermediates = [intermediates, &authorities.certificates].concat();
            match chains.verify_server_cert(certificate, &intermediates, name, ocsp, now) {
                // The name is looked at last, so the chain is good.
                Ok(_) | Err(Error::InvalidCertificate(NotValidForName | NotValidForNameContext { .. })) => {}
                Err(error) => return Err(error),
            }
        }
        authorities.verify_name(certificate, name)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = public_key(certificate)?;
        let key = webpki::RawPublicKeyEntity::try_from(&key).map_err(|_| CertificateError::BadEncoding)?;
        let schemes = self.provider.signature_verification_algorithms.mapping.iter();
        let mut algorithms = schemes.filter(|(scheme, _)| *scheme == signed.scheme).flat_map(|(_, all)| *all);
        match algorithms.any(|algorithm| key.verify_signature(*algorithm, message, signed.signature()).is_ok()) {
            true => Ok(HandshakeSignatureValid::assertion()),
            false => Err(CertificateError::BadSignature.into()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        verify_tls13_signature_with_raw_key(message, &public_key(certificate)?, signed, algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
