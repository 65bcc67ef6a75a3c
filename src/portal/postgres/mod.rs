//! Connects to PostgreSQL as psql would, for the portal and for the state store.

mod bridge;
mod conninfo;
mod endpoint;
mod login;
mod parameters;
mod socket;
mod ssl;

use std::{fmt, io, path::PathBuf, sync::Arc, time::Duration};

pub(super) use conninfo::is_conninfo;
use endpoint::{Endpoint, Route};
use login::{Account, Password};
use parameters::{Environment, Parameters};
use secrecy::{ExposeSecret, SecretString};
use socket::{Socket, TcpOptions};
use sqlx::{Executor, PgConnection, Row};
use ssl::Ssl;
pub use ssl::SslMode;

use crate::{model::Diagnostic, tls};

/// Without a `connect_timeout`, how long a server may be silent while there is another to try.
const NEXT_HOST_AFTER: Duration = Duration::from_secs(10);

/// A database and the way to log in to it. It displays without its password.
#[derive(Clone)]
pub struct Server(Arc<ServerSettings>);

struct ServerSettings {
    endpoints: Vec<Endpoint>,
    login: Account,
    password: Option<SecretString>,
    password_file: Option<PathBuf>,
    ssl: Ssl,
    tcp: TcpOptions,
    timeout: Option<Duration>,
    /// From `target_session_attrs`, in the order of preference.
    wanted: &'static [SessionAttrs],
    is_shuffled: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum SessionAttrs {
    Any,
    ReadWrite,
    ReadOnly,
    Primary,
    Standby,
}

const SESSIONS: [(&str, &[SessionAttrs]); 6] = [
    ("any", &[SessionAttrs::Any]),
    ("read-write", &[SessionAttrs::ReadWrite]),
    ("read-only", &[SessionAttrs::ReadOnly]),
    ("primary", &[SessionAttrs::Primary]),
    ("standby", &[SessionAttrs::Standby]),
    ("prefer-standby", &[SessionAttrs::Standby, SessionAttrs::Any]),
];

enum ConnectError {
    /// Another server, or another try, may work.
    Unreachable(String),
    Refused(Diagnostic),
    WrongPassword(Diagnostic),
}

impl From<io::Error> for ConnectError {
    fn from(error: io::Error) -> Self {
        match tls::explain(&error) {
            Some(why) => Self::Refused(Diagnostic::new(why).hint("check sslcert and sslkey in the URL")),
            None if error.kind() == io::ErrorKind::UnexpectedEof => {
                Self::Unreachable("it closed the connection".into())
            }
            None => Self::Unreachable(error.to_string()),
        }
    }
}

impl From<sqlx::Error> for ConnectError {
    fn from(error: sqlx::Error) -> Self {
        Self::Unreachable(error.to_string())
    }
}

/// Why a server was refused or has refused, with the way to fix it, if [`Server::connect`] failed for that.
pub fn refusal(error: &sqlx::Error) -> Option<&Diagnostic> {
    let sqlx::Error::Configuration(cause) = error else { return None };
    cause.downcast_ref()
}

impl Server {
    /// Takes a URL or `keyword=value` pairs. What they leave out comes from libpq's variables and files.
    pub fn parse(url: &SecretString) -> Result<Self, Diagnostic> {
        Self::parse_in(url, &|name| std::env::var(name).ok().filter(|value| !value.is_empty()))
    }

    /// The same, with other environment variables than those of the process.
    pub fn parse_in(url: &SecretString, environment: Environment) -> Result<Self, Diagnostic> {
        let parameters = Parameters::read(url.expose_secret().trim(), environment)?;
        let endpoints = Endpoint::all(&parameters)?;
        let timeout = match parameters.number::<i32>("connect_timeout")? {
            Some(seconds) => (seconds > 0).then(|| Duration::from_secs(seconds.unsigned_abs().into())),
            None => (endpoints.len() > 1).then_some(NEXT_HOST_AFTER),
        };
        Ok(Self(Arc::new(ServerSettings {
            endpoints,
            login: Account::new(&parameters)?,
            password: parameters.get("password").map(Into::into),
            password_file: parameters.file("passfile", ".pgpass"),
            ssl: Ssl::new(&parameters)?,
            tcp: TcpOptions::new(&parameters)?,
            timeout,
            wanted: parameters.choice("target_session_attrs", &SESSIONS)?.unwrap_or(&[SessionAttrs::Any]),
            is_shuffled: parameters.choice("load_balance_hosts", &[("disable", false), ("random", true)])?
                == Some(true),
        })))
    }

    /// The mode that applies to each host.
    pub fn ssl_modes(&self) -> Vec<SslMode> {
        self.0.endpoints.iter().map(|endpoint| self.0.ssl.mode(endpoint)).collect()
    }

    /// Connects to the first server that answers and fits. [`sqlx::Error::Io`] means that none did, which
    /// may pass. Any other error has a [`refusal`].
    pub async fn connect(&self) -> Result<PgConnection, sqlx::Error> {
        let settings = &self.0;
        let mut endpoints: Vec<_> = settings.endpoints.iter().collect();
        if settings.is_shuffled {
            fastrand::shuffle(&mut endpoints);
        }
        let mut failures = Vec::new();
        for &wanted in settings.wanted {
            failures.clear();
            for endpoint in &endpoints {
                let which = if endpoints.len() > 1 { format!("{endpoint}: ") } else { String::new() };
                match settings.connect_to(endpoint, wanted).await {
                    Ok(connection) => return Ok(connection),
                    Err(ConnectError::Unreachable(why)) => failures.push(which + &why),
                    Err(ConnectError::Refused(diagnostic) | ConnectError::WrongPassword(diagnostic)) => {
                        let diagnostic = Diagnostic { message: which + &diagnostic.message, ..diagnostic };
                        return Err(sqlx::Error::Configuration(diagnostic.into()));
                    }
                }
            }
        }
        Err(io::Error::other(failures.join("; ")).into())
    }
}

impl ServerSettings {
    /// Tries each of the host's addresses.
    async fn connect_to(&self, endpoint: &Endpoint, wanted: SessionAttrs) -> Result<PgConnection, ConnectError> {
        let mut routes = endpoint.routes().await?;
        if self.is_shuffled {
            fastrand::shuffle(&mut routes);
        }
        let mut failure = "its name has no address".to_owned();
        for route in routes {
            let attempt = async {
                let (socket, welcome) = self.log_in(endpoint, &route).await?;
                let mut connection = bridge::hand_over(socket.stream, &welcome).await?;
                wanted.check(&mut connection).await.map(|()| connection)
            };
            failure = match tokio::time::timeout(self.timeout.unwrap_or(Duration::MAX), attempt).await {
                Ok(Err(ConnectError::Unreachable(why))) => why,
                Ok(result) => return result,
                Err(_) => "no answer within connect_timeout".into(),
            };
        }
        Err(ConnectError::Unreachable(failure))
    }

    /// `allow` and `prefer` try one way, and the other if the server or its certificate is refused.
    async fn log_in(&self, endpoint: &Endpoint, route: &Route) -> Result<(Socket, Vec<u8>), ConnectError> {
        let (mode, password) = (self.ssl.mode(endpoint), self.password(endpoint));
        let ways: &[bool] = match mode {
            SslMode::Disable => &[false],
            SslMode::Allow => &[false, true],
            SslMode::Prefer => &[true, false],
            _ => &[true],
        };
        let mut first_refusal = None;
        for &wants_tls in ways {
            let mut socket = Socket::open(route, &self.tcp).await?;
            let has_tls = wants_tls && (self.ssl.is_direct || socket.offers_tls().await?);
            if mode >= SslMode::Require && !has_tls {
                return Err(ConnectError::Refused(Diagnostic::new("it offers no TLS").hint(self.ssl.hint())));
            }
            let attempt = async {
                let mut socket = if has_tls { socket.encrypt(&endpoint.host, &self.ssl, mode).await? } else { socket };
                let welcome = self.login.run(&mut socket, &password).await?;
                Ok((socket, welcome))
            };
            match attempt.await {
                Err(ConnectError::Refused(diagnostic)) => first_refusal.get_or_insert(diagnostic),
                result => return result,
            };
            if wants_tls && !has_tls {
                break;
            }
        }
        Err(ConnectError::Refused(first_refusal.expect("there is at least one way")))
    }

    fn password(&self, endpoint: &Endpoint) -> Password {
        let found = match (&self.password, &self.password_file) {
            (None, Some(file)) => endpoint.password_in(file, &self.login.database, &self.login.user)?,
            (password, _) => password.clone(),
        };
        found.ok_or_else(|| "put it in the URL, in PGPASSWORD or in ~/.pgpass".into())
    }
}

impl SessionAttrs {
    async fn check(self, connection: &mut PgConnection) -> Result<(), ConnectError> {
        let (condition, otherwise) = match self {
            Self::Any => return Ok(()),
            Self::ReadWrite => ("current_setting('transaction_read_only') = 'off'", "its session is read-only"),
            Self::ReadOnly => ("current_setting('transaction_read_only') = 'on'", "its session is not read-only"),
            Self::Primary => ("NOT pg_is_in_recovery()", "it is a standby"),
            Self::Standby => ("pg_is_in_recovery()", "it is not a standby"),
        };
        match connection.fetch_one(sqlx::AssertSqlSafe(format!("SELECT {condition}"))).await?.try_get(0)? {
            true => Ok(()),
            false => Err(ConnectError::Unreachable(format!("{otherwise}, against target_session_attrs"))),
        }
    }
}

impl Server {
    pub fn without_user(&self) -> String {
        let servers: Vec<_> = self.0.endpoints.iter().map(Endpoint::to_string).collect();
        format!("{}/{}", servers.join(","), self.0.login.database)
    }
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "postgres://{}@{}", self.0.login.user, self.without_user())
    }
}
