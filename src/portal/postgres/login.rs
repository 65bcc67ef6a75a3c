//! Logs in over an open socket, by the methods that `channel_binding` and `require_auth` allow.

use std::io;

use bytes::BytesMut;
use fallible_iterator::FallibleIterator;
use postgres_protocol::{
    authentication::{
        md5_hash,
        sasl::{ChannelBinding, SCRAM_SHA_256, SCRAM_SHA_256_PLUS, ScramSha256},
    },
    message::{
        backend::{AuthenticationSaslBody, ErrorResponseBody, Message},
        frontend,
    },
};
use secrecy::{ExposeSecret, SecretString};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{
    ConnectError,
    conninfo::invalid,
    parameters::{Parameters, choose},
    socket::Socket,
};
use crate::model::Diagnostic;

/// No message of a login comes near this.
const MAX_MESSAGE_BYTES: usize = 64 * 1024;
const METHODS: [&str; 7] = ["password", "md5", "scram-sha-256", "none", "gss", "sspi", "oauth"];

#[derive(Clone, Copy, PartialEq)]
enum BindingMode {
    Disable,
    Prefer,
    Require,
}

pub struct Account {
    pub user: String,
    pub database: String,
    application_name: String,
    options: Option<String>,
    binding: BindingMode,
    methods: Vec<&'static str>,
}

/// The password, or where one could be put.
pub type Password = Result<SecretString, String>;

impl Account {
    pub fn new(parameters: &Parameters) -> Result<Self, Diagnostic> {
        let user = parameters.get("user").map(str::to_owned).or_else(|| whoami::username().ok());
        let user = user.ok_or_else(|| invalid("it names no user"))?;
        let bindings =
            [("disable", BindingMode::Disable), ("prefer", BindingMode::Prefer), ("require", BindingMode::Require)];
        let application_name = parameters.get("application_name").or(parameters.get("fallback_application_name"));
        Ok(Self {
            database: parameters.get("dbname").unwrap_or(&user).to_owned(),
            user,
            application_name: application_name.unwrap_or("reconcile").to_owned(),
            options: parameters.get("options").map(str::to_owned),
            binding: parameters.choice("channel_binding", &bindings)?.unwrap_or(BindingMode::Prefer),
            methods: parameters.get("require_auth").map_or(Ok(METHODS.into()), allowed_methods)?,
        })
    }

    /// Returns all that the server has said from accepting the login until it is ready for a query.
    pub async fn run(&self, socket: &mut Socket, password: &Password) -> Result<Vec<u8>, ConnectError> {
        // PgBouncer refuses all but a few settings here.
        let settings = [
            ("user", self.user.as_str()),
            ("database", &self.database),
            ("application_name", &self.application_name),
            ("client_encoding", "UTF8"),
            ("DateStyle", "ISO, MDY"),
            ("TimeZone", "UTC"),
        ];
        let settings = settings.into_iter().chain(self.options.as_deref().map(|options| ("options", options)));
        let mut exchange = Exchange { socket, heard: Vec::new() };
        exchange.send(|out| frontend::startup_message(settings, out)).await?;
        self.authenticate(&mut exchange, password).await?;
        while !matches!(exchange.receive().await?, Message::ReadyForQuery(_)) {}
        Ok(exchange.heard)
    }

    async fn authenticate(&self, exchange: &mut Exchange<'_>, password: &Password) -> Result<(), ConnectError> {
        let password = || {
            let missing = |hint| ConnectError::Refused(Diagnostic::new("it asks for a password").hint(hint));
            password.as_ref().map(|password| password.expose_secret().as_bytes()).map_err(missing)
        };
        match exchange.receive().await? {
            Message::AuthenticationOk => return self.allow("none", false),
            Message::AuthenticationCleartextPassword => {
                self.allow("password", false)?;
                let password = password()?;
                exchange.send(|out| frontend::password_message(password, out)).await?;
            }
            Message::AuthenticationMd5Password(body) => {
                self.allow("md5", false)?;
                let hash = md5_hash(self.user.as_bytes(), password()?, body.salt());
                exchange.send(|out| frontend::password_message(hash.as_bytes(), out)).await?;
            }
            Message::AuthenticationSasl(body) => self.scram(exchange, &body, password()?).await?,
            _ => return Err(unsupported_method()),
        }
        exchange.heard.clear();
        match exchange.receive().await? {
            Message::AuthenticationOk => Ok(()),
            _ => Err(out_of_turn()),
        }
    }

    async fn scram(
        &self,
        exchange: &mut Exchange<'_>,
        offer: &AuthenticationSaslBody,
        password: &[u8],
    ) -> Result<(), ConnectError> {
        let is_offered = |wanted| offer.mechanisms().any(|mechanism| Ok(mechanism == wanted));
        let (mechanism, binding) =
            match exchange.socket.channel_binding().filter(|_| self.binding != BindingMode::Disable) {
                Some(digest) if is_offered(SCRAM_SHA_256_PLUS)? => {
                    (SCRAM_SHA_256_PLUS, ChannelBinding::tls_server_end_point(digest))
                }
                _ if !is_offered(SCRAM_SHA_256)? => return Err(unsupported_method()),
                // This lets the server notice if someone has struck its offer to bind.
                Some(_) => (SCRAM_SHA_256, ChannelBinding::unrequested()),
                None => (SCRAM_SHA_256, ChannelBinding::unsupported()),
            };
        self.allow("scram-sha-256", mechanism == SCRAM_SHA_256_PLUS)?;
        let mut scram = ScramSha256::new(password, binding);
        exchange.send(|out| frontend::sasl_initial_response(mechanism, scram.message(), out)).await?;
        let Message::AuthenticationSaslContinue(challenge) = exchange.receive().await? else {
            return Err(out_of_turn());
        };
        scram.update(challenge.data())?;
        exchange.send(|out| frontend::sasl_response(scram.message(), out)).await?;
        let Message::AuthenticationSaslFinal(proof) = exchange.receive().await? else { return Err(out_of_turn()) };
        Ok(scram.finish(proof.data())?)
    }

    /// Asked before anything of the password is sent.
    fn allow(&self, method: &str, is_bound: bool) -> Result<(), ConnectError> {
        let diagnostic = if self.binding == BindingMode::Require && !is_bound {
            Diagnostic::new("channel_binding=require, and the server offers no channel binding")
                .hint("it takes TLS and scram-sha-256 on the server; or write sslmode=verify-full in its place")
        } else if !self.methods.contains(&method) {
            Diagnostic::new(format!("it logs in by the method {method}, which require_auth does not allow"))
                .hint("change require_auth, or the server's pg_hba.conf")
        } else {
            return Ok(());
        };
        Err(ConnectError::Refused(diagnostic))
    }
}

/// Either the methods that are allowed, or each with `!` in front, those that are not.
fn allowed_methods(list: &str) -> Result<Vec<&'static str>, Diagnostic> {
    let is_negated = list.starts_with('!');
    let method = |word| {
        let word = if is_negated { str::strip_prefix(word, '!').unwrap_or_default() } else { word };
        choose("require_auth", word, &METHODS.map(|method| (method, method)))
    };
    let listed = list.split(',').map(method).collect::<Result<Vec<_>, _>>()?;
    Ok(METHODS.into_iter().filter(|method| listed.contains(method) != is_negated).collect())
}

fn unsupported_method() -> ConnectError {
    ConnectError::Refused(
        Diagnostic::new("it asks for a login by GSSAPI, SSPI or OAuth, which is not supported")
            .hint("let this user in by scram-sha-256 or cert in the server's pg_hba.conf"),
    )
}

fn out_of_turn() -> ConnectError {
    io::Error::other("it does not answer as PostgreSQL would").into()
}

struct Exchange<'a> {
    socket: &'a mut Socket,
    heard: Vec<u8>,
}

impl Exchange<'_> {
    async fn send(&mut self, write: impl FnOnce(&mut BytesMut) -> io::Result<()>) -> io::Result<()> {
        let mut message = BytesMut::new();
        write(&mut message)?;
        self.socket.stream.write_all(&message).await?;
        self.socket.stream.flush().await
    }

    /// Reads one message and no more, as what follows the last one is for the driver.
    async fn receive(&mut self) -> Result<Message, ConnectError> {
        let mut head = [0; 5];
        self.socket.stream.read_exact(&mut head).await?;
        let [_tag, length @ ..] = head;
        let length = u32::from_be_bytes(length) as usize + 1;
        if length < head.len() || self.heard.len() + length > MAX_MESSAGE_BYTES {
            return Err(out_of_turn());
        }
        let mut bytes = BytesMut::from(&head[..]);
        bytes.resize(length, 0);
        self.socket.stream.read_exact(&mut bytes[head.len()..]).await?;
        self.heard.extend_from_slice(&bytes);
        match Message::parse(&mut bytes)?.ok_or_else(out_of_turn)? {
            Message::ErrorResponse(body) => Err(refusal(&body)?),
            message => Ok(message),
        }
    }
}

fn refusal(body: &ErrorResponseBody) -> io::Result<ConnectError> {
    let field = |tag| {
        let field = body.fields().find(|field| Ok(field.type_() == tag))?;
        io::Result::Ok(field.map(|field| String::from_utf8_lossy(field.value_bytes()).into_owned()).unwrap_or_default())
    };
    let (code, message) = (field(b'C')?, field(b'M')?);
    // These are too many connections, and a server that is starting or stopping.
    if code.starts_with("53") || code.starts_with("57P") {
        return Ok(ConnectError::Unreachable(message));
    }
    let diagnostic = Diagnostic::new(message).hint("check the user, the password and the database in the URL");
    Ok(if code == "28P01" { ConnectError::WrongPassword(diagnostic) } else { ConnectError::Refused(diagnostic) })
}
