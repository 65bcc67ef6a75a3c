//! One of the servers that a connection string lists.

use std::{
    fmt, fs, io,
    net::{IpAddr, SocketAddr},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use secrecy::SecretString;

use super::{conninfo::invalid, parameters::Parameters};
use crate::model::Diagnostic;

/// Where the usual builds of libpq look when no host is named.
const SOCKET_FOLDER: &str = if cfg!(target_os = "linux") { "/var/run/postgresql" } else { "/tmp" };

pub struct Endpoint {
    /// A name, an IP address, or the folder of a Unix socket.
    pub host: String,
    /// Where to connect, in place of looking the host up.
    address: Option<IpAddr>,
    port: u16,
}

pub enum Route {
    Tcp(SocketAddr),
    Unix(String),
}

impl Endpoint {
    pub fn all(parameters: &Parameters) -> Result<Vec<Self>, Diagnostic> {
        let list = |key| parameters.get(key).map_or_else(Vec::new, |list| list.split(',').collect());
        let (hosts, addresses, ports) = (list("host"), list("hostaddr"), list("port"));
        let count = hosts.len().max(addresses.len()).max(1);
        if ![0, count].contains(&hosts.len()) || ![0, count].contains(&addresses.len()) {
            return Err(invalid("host and hostaddr are lists of different lengths"));
        }
        if ![0, 1, count].contains(&ports.len()) {
            return Err(invalid("it needs one port, or one for each host"));
        }
        let endpoint = |index: usize| {
            let item = |list: &[_]| list.get(index).or(list.first()).copied().filter(|item: &&str| !item.is_empty());
            let address = item(&addresses).map(str::parse).transpose();
            let port = item(&ports).map_or(Ok(5432), |port| port.trim().parse());
            Ok(Self {
                host: item(&hosts).or(item(&addresses)).unwrap_or(SOCKET_FOLDER).to_owned(),
                address: address.map_err(|_| invalid("hostaddr is not an IP address"))?,
                port: port.ok().filter(|port| *port > 0).ok_or_else(|| invalid("its port is not from 1 to 65535"))?,
            })
        };
        (0..count).map(endpoint).collect()
    }

    pub fn is_socket(&self) -> bool {
        self.address.is_none() && self.host.starts_with(['/', '@'])
    }

    /// Judged by what is written, so that no name server has a say. A tunnel from here to a named host is not.
    pub fn is_this_machine(&self) -> bool {
        let is_loopback = |address: IpAddr| address.to_canonical().is_loopback();
        let is_named_so = self.host.eq_ignore_ascii_case("localhost") || self.host.parse().is_ok_and(is_loopback);
        self.is_socket() || (is_named_so && self.address.is_none_or(is_loopback))
    }

    pub async fn routes(&self) -> io::Result<Vec<Route>> {
        if self.is_socket() {
            // A leading @ stands for Linux's abstract namespace.
            let folder = self.host.strip_prefix('@').map_or_else(|| self.host.clone(), |name| format!("\0{name}"));
            return Ok(vec![Route::Unix(format!("{folder}/.s.PGSQL.{}", self.port))]);
        }
        Ok(match self.address {
            Some(address) => vec![Route::Tcp((address, self.port).into())],
            None => tokio::net::lookup_host((self.host.as_str(), self.port)).await?.map(Route::Tcp).collect(),
        })
    }

    /// The password on the first line of a `.pgpass` file that fits. The error says why the file was passed over.
    pub fn password_in(&self, file: &Path, database: &str, user: &str) -> Result<Option<SecretString>, String> {
        let Ok(metadata) = fs::metadata(file) else { return Ok(None) };
        if !metadata.is_file() || metadata.permissions().mode() & 0o077 != 0 {
            return Err(format!("{0} is ignored, as others may read it; run: chmod 600 {0}", file.display()));
        }
        let content = fs::read(file).map_err(|error| format!("cannot read {}: {error}", file.display()))?;
        let host = if self.host == SOCKET_FOLDER { "localhost" } else { &self.host };
        let wanted = [host, &self.port.to_string(), database, user];
        let password_on = |mut line: &str| {
            for wanted in wanted {
                let (field, rest) = next_field(line);
                if field != wanted && !line.starts_with("*:") {
                    return None;
                }
                line = rest?;
            }
            Some(next_field(line).0.into())
        };
        Ok(String::from_utf8_lossy(&content).lines().filter(|line| !line.starts_with('#')).find_map(password_on))
    }
}

/// The text up to the next colon that has no backslash, and what follows that colon.
fn next_field(line: &str) -> (String, Option<&str>) {
    let (mut field, mut characters) = (String::new(), line.chars());
    while let Some(character) = characters.next() {
        match character {
            ':' => return (field, Some(characters.as_str())),
            '\\' => field.push(characters.next().unwrap_or('\\')),
            _ => field.push(character),
        }
    }
    (field, None)
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.host.contains(':') && !self.is_socket() {
            true => write!(f, "[{}]:{}", self.host, self.port),
            false => write!(f, "{}:{}", self.host, self.port),
        }
    }
}
