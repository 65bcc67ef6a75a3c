//! One certificate authority for all API servers, proxies and webhooks of this process.

use std::net::{SocketAddr, TcpStream};
use std::sync::{Arc, LazyLock};
use std::time::SystemTime;

use base64::prelude::*;
use rcgen::{BasicConstraints, Certificate, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, SigningKey};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::crypto::{CryptoProvider, ring};
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;
use tokio_rustls::rustls::{ClientConfig, ClientConnection, RootCertStore, ServerConfig};

static AUTHORITY: LazyLock<CertifiedIssuer<'static, KeyPair>> = LazyLock::new(new_authority);

/// P-256, as in k3s. rcgen's default is many times slower to verify than the keys that clusters have.
fn new_key() -> KeyPair {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap()
}

fn new_authority() -> CertifiedIssuer<'static, KeyPair> {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, "sandbox authority");
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    CertifiedIssuer::self_signed(params, new_key()).unwrap()
}

/// The certificate of the authority that signs the sandbox's.
pub fn authority_pem() -> String {
    AUTHORITY.pem()
}

/// `certificate-authority-data` of an authority that signed none of the sandbox's certificates.
pub fn unrelated_authority() -> String {
    BASE64_STANDARD.encode(new_authority().pem())
}

/// A certificate that serves on loopback, and that names an administrator when a client shows it.
pub(crate) fn issue() -> (Certificate, KeyPair) {
    let mut params = CertificateParams::new(["127.0.0.1".into(), "localhost".into()]).unwrap();
    params.distinguished_name.push(DnType::CommonName, "sandbox");
    params.distinguished_name.push(DnType::OrganizationName, "system:masters");
    let key = new_key();
    (params.signed_by(&key, &AUTHORITY).unwrap(), key)
}

pub(crate) fn client_config() -> ClientConfig {
    let mut roots = RootCertStore::empty();
    roots.add(AUTHORITY.der().clone()).unwrap();
    ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth()
}

pub(crate) fn acceptor() -> TlsAcceptor {
    let (certificate, key) = issue();
    let config = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certificate.der().clone()], PrivatePkcs8KeyDer::from(key.serialize_der()).into())
        .unwrap();
    Arc::new(config).into()
}

#[allow(deprecated, reason = "ring has no post-quantum key exchange, which loopback does not need")]
fn provider() -> Arc<CryptoProvider> {
    // The product's choice, so that the benchmark's floor pays no more for a handshake than it does.
    let kx_groups = vec![ring::kx_group::SECP256R1, ring::kx_group::X25519];
    CryptoProvider { kx_groups, ..ring::default_provider() }.into()
}

/// A certificate with its key.
#[derive(Clone)]
pub struct Pem {
    pub certificate: String,
    pub key: String,
}

/// A certificate that has yet to be signed.
pub struct Draft(CertificateParams);

impl Pem {
    /// With these alternative names, and a common name that is no host's.
    pub fn server(names: &[&str]) -> Draft {
        let mut draft = Self::named("sandbox server");
        let names: Vec<_> = names.iter().map(|name| name.to_string()).collect();
        draft.0.subject_alt_names = CertificateParams::new(names).unwrap().subject_alt_names;
        draft
    }

    /// With a common name alone. To an API server, it is an administrator's.
    pub fn named(common_name: &str) -> Draft {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, common_name);
        params.distinguished_name.push(DnType::OrganizationName, "system:masters");
        Draft(params)
    }
}

impl Draft {
    pub fn valid_until(mut self, end: SystemTime) -> Self {
        self.0.not_after = end.into();
        self
    }

    pub fn serial_number(mut self, number: u64) -> Self {
        self.0.serial_number = Some(number.into());
        self
    }

    /// Signed by the sandbox's authority.
    pub fn issue(self) -> Pem {
        let key = new_key();
        Pem { certificate: self.0.signed_by(&key, &AUTHORITY).unwrap().pem(), key: key.serialize_pem() }
    }

    /// Its own authority, as `openssl req -x509` makes it.
    pub fn self_signed(mut self) -> Pem {
        self.0.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let key = new_key();
        Pem { certificate: self.0.self_signed(&key).unwrap().pem(), key: key.serialize_pem() }
    }

    /// Signed by a new intermediate of the sandbox's authority, whose certificate is returned too.
    pub fn issue_through_intermediate(self) -> (Pem, String) {
        let Draft(mut params) = Pem::named("sandbox intermediate");
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let intermediate = CertifiedIssuer::signed_by(params, new_key(), &AUTHORITY).unwrap();
        let key = new_key();
        let certificate = self.0.signed_by(&key, &intermediate).unwrap().pem();
        (Pem { certificate, key: key.serialize_pem() }, intermediate.pem())
    }

    /// X.509 version 1, as MicroK8s issues them: the same, without its version and extensions.
    pub fn issue_version_1(self) -> Pem {
        let key = new_key();
        let modern = self.0.signed_by(&key, &AUTHORITY).unwrap();
        let [content, algorithm, _] = der_items(modern.der())[..] else { panic!("a certificate has three parts") };
        let content = der(0x30, &der_items(content)[1..7].concat());
        let signature = der(0x03, &[vec![0], AUTHORITY.key().sign(&content).unwrap()].concat());
        let certificate = der(0x30, &[&content, algorithm, &signature].concat());
        Pem { certificate: pem(&certificate), key: key.serialize_pem() }
    }
}

/// The sandbox's authority revokes the certificate with this serial number.
pub fn revocation_list(serial_number: u64) -> String {
    let revoked = rcgen::RevokedCertParams {
        serial_number: serial_number.into(),
        revocation_time: rcgen::date_time_ymd(2020, 1, 1),
        reason_code: None,
        invalidity_date: None,
    };
    let params = rcgen::CertificateRevocationListParams {
        this_update: rcgen::date_time_ymd(2020, 1, 1),
        next_update: rcgen::date_time_ymd(2200, 1, 1),
        crl_number: 1.into(),
        issuing_distribution_point: None,
        revoked_certs: vec![revoked],
        key_identifier_method: rcgen::KeyIdMethod::Sha256,
    };
    params.signed_by(&AUTHORITY).unwrap().pem().unwrap()
}

/// The certificate that one of the sandbox's HTTPS servers shows.
pub fn certificate_of(server: SocketAddr) -> String {
    let mut tls = ClientConnection::new(client_config().into(), server.ip().into()).unwrap();
    tls.complete_io(&mut TcpStream::connect(server).unwrap()).unwrap();
    pem(&tls.peer_certificates().unwrap()[0])
}

fn pem(certificate: &[u8]) -> String {
    let lines: Vec<_> = certificate.chunks(48).map(|line| BASE64_STANDARD.encode(line)).collect();
    format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", lines.join("\n"))
}

fn der(tag: u8, content: &[u8]) -> Vec<u8> {
    let head = match u16::try_from(content.len()).unwrap().to_be_bytes() {
        [0, short @ ..128] => vec![tag, short],
        [0, low] => vec![tag, 0x81, low],
        [high, low] => vec![tag, 0x82, high, low],
    };
    [&head, content].concat()
}

/// The items of a DER sequence, each with its head.
fn der_items(sequence: &[u8]) -> Vec<&[u8]> {
    let lengths = |item: &[u8]| match item[1] {
        0x81 => (3, usize::from(item[2])),
        0x82 => (4, usize::from(u16::from_be_bytes([item[2], item[3]]))),
        short => (2, usize::from(short)),
    };
    let (mut rest, mut items) = (&sequence[lengths(sequence).0..], Vec::new());
    while !rest.is_empty() {
        let (head, content) = lengths(rest);
        items.push(rest.split_off(..head + content).unwrap());
    }
    items
}
