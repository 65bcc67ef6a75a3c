//! What `sslmode` and its neighbours ask for.

use std::{
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use rustls::{
    ClientConfig, SupportedProtocolVersion,
    pki_types::{CertificateRevocationListDer, pem::PemObject},
    version::{TLS12, TLS13},
};

use super::{conninfo::invalid, endpoint::Endpoint, parameters::Parameters};
use crate::{
    model::Diagnostic,
    tls::{self, Authorities, Dialect, Identity, Trust},
};

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum SslMode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

const MODES: [(&str, SslMode); 6] = [
    ("disable", SslMode::Disable),
    ("allow", SslMode::Allow),
    ("prefer", SslMode::Prefer),
    ("require", SslMode::Require),
    ("verify-ca", SslMode::VerifyCa),
    ("verify-full", SslMode::VerifyFull),
];
const VERSIONS: [(&str, u8); 5] = [("TLSv1", 0), ("TLSv1.1", 1), ("TLSv1.2", 2), ("TLSv1.3", 3), ("", u8::MAX)];

pub struct Ssl {
    mode: Option<SslMode>,
    /// The handshake starts at once, without asking the server, which PostgreSQL 17 allows.
    pub is_direct: bool,
    trusts_system: bool,
    root: Option<PathBuf>,
    revocations: Option<PathBuf>,
    certificate: Option<PathBuf>,
    key: Option<PathBuf>,
    sends_name: bool,
    versions: Vec<&'static SupportedProtocolVersion>,
}

impl Ssl {
    pub fn new(parameters: &Parameters) -> Result<Self, Diagnostic> {
        let trusts_system = parameters.get("sslrootcert") == Some("system");
        let mode = parameters.choice("sslmode", &MODES)?.or(trusts_system.then_some(SslMode::VerifyFull));
        if trusts_system && mode != Some(SslMode::VerifyFull) {
            return Err(invalid("sslrootcert=system goes only with sslmode=verify-full")
                .hint("anyone can get a certificate from a public authority, so write sslmode=verify-full"));
        }
        if mode == Some(SslMode::VerifyFull) && parameters.get("host").is_none() && parameters.get("hostaddr").is_some()
        {
            return Err(invalid("sslmode=verify-full needs a host").hint("add host=NAME, as the certificate has it"));
        }
        let is_direct = parameters.choice("sslnegotiation", &[("postgres", false), ("direct", true)])? == Some(true);
        if is_direct && mode < Some(SslMode::Require) {
            return Err(invalid("sslnegotiation=direct needs TLS").hint("write sslmode=require or a stricter one"));
        }
        let version = |key| Ok(parameters.choice(key, &VERSIONS)?.filter(|minor| *minor != u8::MAX));
        let allowed =
            version("ssl_min_protocol_version")?.unwrap_or(2)..=version("ssl_max_protocol_version")?.unwrap_or(3);
        let versions = [(3, &TLS13), (2, &TLS12)].into_iter().filter(|(minor, _)| allowed.contains(minor));
        let shows_certificate = parameters.get("sslcertmode") != Some("disable");
        Ok(Self {
            mode,
            is_direct,
            trusts_system,
            root: parameters.file("sslrootcert", ".postgresql/root.crt"),
            revocations: parameters.file("sslcrl", ".postgresql/root.crl"),
            certificate: parameters.file("sslcert", ".postgresql/postgresql.crt").filter(|_| shows_certificate),
            key: parameters.file("sslkey", ".postgresql/postgresql.key"),
            sends_name: parameters.get("sslsni").is_none_or(|value| value.starts_with('1')),
            versions: versions.map(|(_, version)| version).collect(),
        })
    }

    /// Unlike libpq, which would take anyone's word or none, it verifies another machine unless told otherwise.
    pub fn mode(&self, endpoint: &Endpoint) -> SslMode {
        match self.mode {
            _ if endpoint.is_socket() => SslMode::Disable,
            Some(mode) => mode,
            None if endpoint.is_this_machine() => SslMode::Prefer,
            None => SslMode::VerifyFull,
        }
    }

    /// What to do about a server that has no TLS, or whose certificate is refused.
    pub fn hint(&self) -> &'static str {
        match self.mode {
            None => {
                "without an sslmode, another machine must pass sslmode=verify-full; add one of these to the URL:\n\
                 sslrootcert=FILE   verify it with its own certificate authority\n\
                 sslmode=require    encrypt, without verifying who answers\n\
                 sslmode=disable    do not encrypt"
            }
            Some(_) => "check sslmode and sslrootcert in the URL, PGSSLMODE, and the files in ~/.postgresql",
        }
    }

    pub fn client_config(&self, mode: SslMode) -> Result<ClientConfig, Diagnostic> {
        let mut config = tls::client_config(self.trust(mode)?, self.identity()?.as_ref(), &self.versions)?;
        config.enable_sni = self.sends_name;
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(config)
    }

    fn trust(&self, mode: SslMode) -> Result<Trust, Diagnostic> {
        if self.trusts_system {
            return Ok(Trust::System);
        }
        let path = self.root.as_deref().unwrap_or(Path::new("~/.postgresql/root.crt"));
        // As in libpq, a root certificate that exists is used whatever the mode.
        let Some(root) = read(&self.root)? else {
            return match mode {
                _ if mode < SslMode::VerifyCa => Ok(Trust::Anyone),
                _ if self.mode.is_none() && path.ends_with(".postgresql/root.crt") => Ok(Trust::System),
                _ => Err(Diagnostic::new(format!("the root certificate {} does not exist", path.display())).hint(
                    "name the server's certificate authority with sslrootcert=FILE, \
                     or trust the public ones with sslmode=verify-full&sslrootcert=system",
                )),
            };
        };
        let revocations = read(&self.revocations)?.unwrap_or_default();
        let revocations = CertificateRevocationListDer::pem_slice_iter(&revocations).collect::<Result<_, _>>();
        Ok(Trust::Only(Authorities {
            certificates: tls::certificates(&root, &path.display().to_string())?,
            revocations: revocations.map_err(|_| Diagnostic::new("the revocation list (sslcrl) is not in PEM"))?,
            checks_name: mode == SslMode::VerifyFull,
            dialect: Dialect::Libpq,
        }))
    }

    fn identity(&self) -> Result<Option<Identity>, Diagnostic> {
        let Some(certificate) = read(&self.certificate)? else { return Ok(None) };
        let (Some(key), Some(path)) = (read(&self.key)?, &self.key) else {
            return Err(Diagnostic::new("the client certificate has no key").hint("name its file with sslkey=FILE"));
        };
        // Root may share a key with a group, as Kubernetes does with a mounted Secret.
        let is_private = |file: fs::Metadata| file.mode() & if file.uid() == 0 { 0o037 } else { 0o077 } == 0;
        if !fs::metadata(path).is_ok_and(is_private) {
            return Err(Diagnostic::new(format!("others may read the client key {}", path.display()))
                .hint("give it the mode 0600, or 0640 if root owns it"));
        }
        Ok(Some(Identity { certificate, key }))
    }
}

/// `None` if there is no such file, or no way to its folder, as under another user's home.
fn read(path: &Option<PathBuf>) -> Result<Option<Vec<u8>>, Diagnostic> {
    let Some(path) = path.as_ref().filter(|path| path.exists()) else { return Ok(None) };
    let unreadable = |error: io::Error| Diagnostic::new(format!("cannot read {}: {error}", path.display()));
    fs::read(path).map(Some).map_err(unreadable)
}
