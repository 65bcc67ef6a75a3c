//! Connects to PostgreSQL, for the portal and for the state store.

use std::fmt;

use secrecy::{ExposeSecret, SecretString};
use sqlx::{ConnectOptions, PgConnection, postgres::PgConnectOptions};

use crate::model::Diagnostic;

/// A database and the way to log in to it. It displays without its password.
#[derive(Clone)]
pub struct Target(Box<PgConnectOptions>);

impl Target {
    pub fn parse(url: &SecretString) -> Result<Self, Diagnostic> {
        let url = url.expose_secret().trim();
        let invalid = |why: &dyn fmt::Display| {
            Diagnostic::new(format!("the database URL is not valid: {why}"))
                .hint("write postgres://USER:PASSWORD@HOST:PORT/DATABASE, with / ? # @ in the password percent-encoded")
        };
        let Some(("postgres" | "postgresql", rest)) = url.split_once(':') else {
            return Err(invalid(&"it does not start with postgres://"));
        };
        // Otherwise part of the password would be taken for the port or database, and shown.
        let rest = rest.trim_start_matches('/');
        let (authority, after) = rest.split_once(['/', '?', '#']).unwrap_or((rest, ""));
        if authority.contains(':') && after.split('=').next().is_some_and(|path| path.contains('@')) {
            return Err(invalid(&"its password holds a character that must be encoded"));
        }
        url.parse().map(|options| Self(Box::new(options))).map_err(|error| invalid(&error))
    }

    pub async fn connect(&self) -> Result<PgConnection, sqlx::Error> {
        self.0.connect().await
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let options = &self.0;
        let host = options.get_socket().map_or_else(|| options.get_host().into(), |path| path.to_string_lossy());
        let (user, port) = (options.get_username(), options.get_port());
        write!(f, "postgres://{user}@{host}:{port}/{}", options.get_database().unwrap_or(user))
    }
}
