//! libpq's parameters, from the connection string, then its service file, then the environment.

use std::{collections::BTreeMap, fs, path::PathBuf, str::FromStr};

use super::conninfo::{self, Pairs, invalid};
use crate::model::{Diagnostic, text};

/// Each keyword that libpq knows, with its variable.
const KEYWORDS: &[(&str, Option<&str>)] = &[
    ("application_name", Some("PGAPPNAME")),
    ("channel_binding", Some("PGCHANNELBINDING")),
    ("connect_timeout", Some("PGCONNECT_TIMEOUT")),
    ("dbname", Some("PGDATABASE")),
    ("fallback_application_name", None),
    ("gssencmode", Some("PGGSSENCMODE")),
    ("host", Some("PGHOST")),
    ("hostaddr", Some("PGHOSTADDR")),
    ("keepalives", None),
    ("keepalives_count", None),
    ("keepalives_idle", None),
    ("keepalives_interval", None),
    ("load_balance_hosts", Some("PGLOADBALANCEHOSTS")),
    ("min_protocol_version", Some("PGMINPROTOCOLVERSION")),
    ("options", Some("PGOPTIONS")),
    ("passfile", Some("PGPASSFILE")),
    ("password", Some("PGPASSWORD")),
    ("port", Some("PGPORT")),
    ("replication", None),
    ("require_auth", Some("PGREQUIREAUTH")),
    ("requirepeer", Some("PGREQUIREPEER")),
    ("service", Some("PGSERVICE")),
    ("ssl_max_protocol_version", Some("PGSSLMAXPROTOCOLVERSION")),
    ("ssl_min_protocol_version", Some("PGSSLMINPROTOCOLVERSION")),
    ("sslcert", Some("PGSSLCERT")),
    ("sslcertmode", Some("PGSSLCERTMODE")),
    ("sslcrl", Some("PGSSLCRL")),
    ("sslcrldir", Some("PGSSLCRLDIR")),
    ("sslkey", Some("PGSSLKEY")),
    ("sslmode", Some("PGSSLMODE")),
    ("sslnegotiation", Some("PGSSLNEGOTIATION")),
    ("sslrootcert", Some("PGSSLROOTCERT")),
    ("sslsni", Some("PGSSLSNI")),
    ("target_session_attrs", Some("PGTARGETSESSIONATTRS")),
    ("tcp_user_timeout", None),
    ("user", Some("PGUSER")),
    // These have no effect. Text is always UTF-8, and Kerberos and encrypted keys are refused where they are met.
    ("client_encoding", None),
    ("gssdelegation", None),
    ("gsslib", None),
    ("krbsrvname", None),
    ("max_protocol_version", None),
    ("sslcompression", None),
    ("sslpassword", None),
];

/// Keywords that reconcile cannot honour, the values of each that ask for nothing, and what to write.
const UNSUPPORTED: &[(&str, &[&str], &str)] = &[
    ("gssencmode", &["disable", "prefer"], "encrypt with TLS: write gssencmode=disable and sslmode=verify-full"),
    ("min_protocol_version", &["3.0"], "write min_protocol_version=3.0"),
    ("replication", &["0", "false", "no", "off"], "leave it out, since reconcile runs ordinary queries"),
    ("requirepeer", &[], "leave it out, and keep the socket in a folder that only the server may write"),
    ("sslcertmode", &["allow", "disable"], "write sslcertmode=allow"),
    ("sslcrldir", &[], "put the revocation lists in one file, and name it with sslcrl"),
];

/// Looks up an environment variable.
pub type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

pub struct Parameters {
    values: BTreeMap<&'static str, String>,
    home: Option<PathBuf>,
}

impl Parameters {
    pub fn read(text: &str, environment: Environment) -> Result<Self, Diagnostic> {
        let home = environment("HOME").map(PathBuf::from).or_else(std::env::home_dir);
        let mut parameters = Self { values: BTreeMap::new(), home };
        parameters.values = known(conninfo::parse(text)?)?.into_iter().collect();
        if let Some(service) = parameters.get("service").map(str::to_owned).or_else(|| environment("PGSERVICE")) {
            let pairs = parameters.service(&service, environment)?;
            parameters.fill(known(pairs).map_err(|diagnostic| diagnostic.about(format_args!("service {service}")))?);
        }
        parameters.fill(KEYWORDS.iter().filter_map(|&(key, variable)| Some((key, environment(variable?)?))));
        if environment("PGREQUIRESSL").is_some_and(|value| value.starts_with('1')) {
            parameters.fill([("sslmode", "require".into())]);
        }
        for (key, harmless, advice) in UNSUPPORTED {
            if let Some(value) = parameters.get(key).filter(|value| !harmless.contains(value)) {
                return Err(
                    Diagnostic::new(format!("the PostgreSQL parameter {key}={value} is not supported")).hint(*advice)
                );
            }
        }
        Ok(parameters)
    }

    fn fill(&mut self, defaults: impl IntoIterator<Item = (&'static str, String)>) {
        for (key, value) in defaults {
            self.values.entry(key).or_insert(value);
        }
    }

    /// An empty value means the default.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// A file that is named, or else the one of this name in the home folder.
    pub fn file(&self, key: &str, in_home: &str) -> Option<PathBuf> {
        self.get(key).map(PathBuf::from).or_else(|| self.in_home(in_home))
    }

    fn in_home(&self, path: &str) -> Option<PathBuf> {
        Some(self.home.as_ref()?.join(path))
    }

    pub fn number<T: FromStr>(&self, key: &str) -> Result<Option<T>, Diagnostic> {
        let wrong = |_| invalid(format_args!("{key} is not a number")).hint("write a whole number, such as 10");
        self.get(key).map(|value| value.trim().parse().map_err(wrong)).transpose()
    }

    pub fn choice<T: Copy>(&self, key: &str, choices: &[(&str, T)]) -> Result<Option<T>, Diagnostic> {
        self.values.get(key).map(|value| choose(key, value, choices)).transpose()
    }

    /// The lines under `[service]` in the first service file that has it.
    fn service(&self, service: &str, environment: Environment) -> Result<Pairs, Diagnostic> {
        let own = environment("PGSERVICEFILE").map(PathBuf::from).or_else(|| self.in_home(".pg_service.conf"));
        let shared = environment("PGSYSCONFDIR").unwrap_or_else(|| "/etc/postgresql-common".into());
        let files: Vec<_> = own.into_iter().chain([PathBuf::from(shared).join("pg_service.conf")]).collect();
        let heading = format!("[{service}]");
        for file in &files {
            let content = fs::read_to_string(file).unwrap_or_default();
            let lines = content.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
            let mut section = lines.skip_while(|line| !line.starts_with(&heading));
            if section.next().is_some() {
                let lines = section.take_while(|line| !line.starts_with('['));
                let pairs = lines.map(|line| line.split_once('=').map(|(key, value)| (key.into(), value.into())));
                return pairs.collect::<Option<_>>().ok_or_else(|| {
                    Diagnostic::new(format!("{} has a line without = under {heading}", file.display()))
                        .hint("write each as keyword=value; looking a service up in LDAP is not supported")
                });
            }
        }
        let files = text::list(files.iter().map(|file| file.display()));
        Err(Diagnostic::new(format!("there is no PostgreSQL service {service} in {files}"))
            .hint("correct service= or PGSERVICE, or name the file with PGSERVICEFILE"))
    }
}

pub fn choose<T: Copy>(key: &str, value: &str, choices: &[(&str, T)]) -> Result<T, Diagnostic> {
    choices.iter().find(|(word, _)| *word == value).map(|(_, choice)| *choice).ok_or_else(|| {
        let words = choices.iter().map(|(word, _)| *word).collect::<Vec<_>>().join(", ");
        invalid(format_args!("{key} cannot be {value:?}"))
            .hint(format!("write one of these, in the URL or its PG variable: {words}"))
    })
}

fn known(pairs: Pairs) -> Result<Vec<(&'static str, String)>, Diagnostic> {
    let keywords = || KEYWORDS.iter().map(|(key, _)| *key);
    let mut known: Vec<(&str, String)> = Vec::new();
    for (key, value) in pairs {
        // The old spelling of sslmode. Turning it off leaves the default.
        if key == "requiressl" {
            known.extend(value.starts_with('1').then(|| ("sslmode", "require".into())));
            continue;
        }
        let Some(keyword) = keywords().find(|keyword| *keyword == key) else {
            let hint = text::did_you_mean(&key, keywords());
            // It may be the rest of a password that has a blank or & in it.
            let follows_password = known.last().is_some_and(|(last, _)| last.ends_with("password"));
            let which = if follows_password && hint.is_none() { "after the password" } else { &key };
            return Err(invalid(format_args!("the parameter {which} is unknown"))
                .hint(hint.unwrap_or_else(|| "leave it out: reconcile takes the parameters that psql takes".into())));
        };
        known.push((keyword, value));
    }
    Ok(known)
}
