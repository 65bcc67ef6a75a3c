//! A PostgreSQL of one test's own, with TLS, a Unix socket and a user for each way to log in; and its standby.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::install::{self, run};
use super::pki::{self, Pem};
use super::postgres::{Installation, url};
use super::supervisor::{Server, free_address};
use crate::{Portal, eventually};

const RULES: &str = "
local     all         all      scram-sha-256
host      replication all      127.0.0.1/32 scram-sha-256
hostssl   all         by_cert  127.0.0.1/32 cert
hostssl   all         only_tls 127.0.0.1/32 scram-sha-256
hostnossl all         no_tls   127.0.0.1/32 scram-sha-256
host      all         by_md5   127.0.0.1/32 md5
host      all         by_text  127.0.0.1/32 password
host      all         trusted  127.0.0.1/32 trust
host      all         portal   127.0.0.1/32 scram-sha-256
";

/// It stops when dropped. Besides the superuser `portal`, it has the users `by_cert`, `only_tls`,
/// `no_tls`, `by_md5`, `by_text` and `trusted`, all with one password.
pub struct PrivatePostgres {
    pub address: SocketAddr,
    pub password: String,
    server: Option<Server>,
    installation: Installation,
}

/// The psql that comes with the sandbox's PostgreSQL.
pub fn psql() -> PathBuf {
    install::postgres_prefix().join("bin/psql")
}

impl PrivatePostgres {
    /// Its certificate is for 127.0.0.1 and localhost, from the [sandbox's authority](crate::authority_pem).
    pub fn start() -> Self {
        let installation = Installation::new();
        let password = installation.init();
        installation.write("data/pg_hba.conf", RULES);
        let server = Self::serving(installation, password);
        let users = ["by_cert", "only_tls", "no_tls", "by_text", "trusted", "by_md5"].map(|user| {
            let encryption = if user == "by_md5" { "md5" } else { "scram-sha-256" };
            format!("SET password_encryption = '{encryption}'; CREATE USER {user} PASSWORD '{}';", server.password)
        });
        server.sql(&users.concat());
        server
    }

    /// A server that streams from this one, and has all that it has now.
    pub fn standby(&self) -> Self {
        let installation = Installation::new();
        let options = ["--pgdata=data", "--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--dbname"];
        run(installation.program("pg_basebackup").args(options).arg(self.url()));
        Self::serving(installation, self.password.clone())
    }

    fn serving(installation: Installation, password: String) -> Self {
        let mut server = Self { address: free_address(), password, server: None, installation };
        server.restart(Some(&Pem::server(&["127.0.0.1", "localhost"]).issue()), &[]);
        server
    }

    /// Starts it anew with this certificate, or without TLS, and with more arguments.
    pub fn restart(&mut self, certificate: Option<&Pem>, arguments: &[&str]) {
        self.server = None;
        let mut arguments: Vec<_> = arguments.iter().map(|argument| argument.to_string()).collect();
        arguments.push(format!("--unix_socket_directories={}", self.socket_folder().display()));
        if let Some(Pem { certificate, key }) = certificate {
            self.installation.write("data/server.crt", certificate);
            self.installation.write("data/server.key", key);
            self.installation.write("data/clients.crt", &pki::authority_pem());
            arguments.extend(["--ssl=on".into(), "--ssl_ca_file=clients.crt".into()]);
        }
        self.server = Some(self.installation.serve(self.address, &self.password, &arguments));
    }

    /// That of psql too.
    pub fn major_version(&self) -> u32 {
        self.sql("SHOW server_version_num").parse::<u32>().unwrap() / 10_000
    }

    pub fn socket_folder(&self) -> &Path {
        &self.installation.scratch.path
    }

    /// The superuser's URL of the database `postgres`.
    pub fn url(&self) -> String {
        url(self.address, &self.password, "postgres")
    }

    /// Runs statements in the database `postgres`, and returns what psql prints.
    #[track_caller]
    pub fn sql(&self, sql: &str) -> String {
        let mut command = Command::new(psql());
        let output = command.env_clear().args(["-XAtq", "-c", sql, &self.url()]).output().unwrap();
        assert!(output.status.success(), "{sql}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    /// Copies a PostgreSQL portal's tables into the database `postgres`.
    pub fn load(&self, portal: &Portal) {
        run(self.installation.program("pg_dump").args(["--file=portal.sql", portal.url()]));
        run(self.installation.program("psql").args(["-Xq", "-vON_ERROR_STOP=1", "--file=portal.sql", &self.url()]));
    }

    /// Makes a standby stop at what it has.
    pub fn pause_replay(&self) {
        self.sql("SELECT pg_wal_replay_pause()");
        eventually("replay is paused", || self.sql("SELECT pg_get_wal_replay_pause_state()") == "paused");
    }
}
