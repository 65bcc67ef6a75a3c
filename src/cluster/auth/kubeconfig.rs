//! Reads one context out of kubeconfig files as kubectl does. No other entry has to make sense.

use std::{
    fs,
    path::{Path, PathBuf},
};

use kube::config::{Config, Kubeconfig};
use secrecy::ExposeSecret;
use serde_json::{Map, Value, json};
use serde_saphyr::DuplicateKeyPolicy;

use crate::model::{Credentials, Diagnostic, text};

type Fields = Map<String, Value>;

/// kubectl refuses an entry that has both.
const CONFLICTS: [(&str, &str); 8] = [
    ("certificate-authority", "certificate-authority-data"),
    ("certificate-authority", "insecure-skip-tls-verify"),
    ("certificate-authority-data", "insecure-skip-tls-verify"),
    ("client-certificate", "client-certificate-data"),
    ("client-key", "client-key-data"),
    ("token", "username"),
    ("token", "password"),
    ("exec", "auth-provider"),
];
const PATHS: [&str; 4] = ["certificate-authority", "client-certificate", "client-key", "tokenFile"];

pub struct KubeContext {
    pub config: Config,
    /// Where its user is written, for an `auth-provider` that keeps its tokens there.
    pub user: Option<UserPlace>,
}

pub struct UserPlace {
    pub file: PathBuf,
    pub name: String,
}

struct Files<'a>(Vec<(&'a Path, Value)>);

impl KubeContext {
    pub fn named(name: &str, paths: &[PathBuf]) -> Result<Self, Diagnostic> {
        // As kubectl does, skip those of several files that do not exist.
        let present = paths.iter().filter(|path| paths.len() == 1 || path.exists());
        let files = Files(present.map(|path| Ok((path.as_path(), read(path)?))).collect::<Result<_, _>>()?);
        let missing = |section: &str, name: &str| {
            let hint = text::did_you_mean(name, files.names(section));
            let paths = text::list(paths.iter().map(|path| path.display()));
            Diagnostic::new(format!("there is no {section} {name} in {paths}"))
                .hint(hint.unwrap_or_else(|| format!("kubectl config get-{section}s lists them")))
        };
        let find = |section, name| files.entry(section, name)?.ok_or_else(|| missing(section, name));
        let (_, context) = find("context", name)?;
        let named = |key| context.get(key).and_then(Value::as_str);
        let cluster = named("cluster").ok_or_else(|| {
            Diagnostic::new(format!("the context {name} names no cluster"))
                .hint(format!("run: kubectl config set-context {name} --cluster CLUSTER"))
        })?;
        let (_, cluster) = find("cluster", cluster)?;
        let (place, user) = match named("user") {
            Some(name) => {
                let (file, user) = find("user", name)?;
                (Some(UserPlace { file: file.to_owned(), name: name.to_owned() }), user)
            }
            None => (None, Fields::new()),
        };
        Ok(Self { config: config(cluster, user)?, user: place })
    }

    pub fn from_portal(credentials: Credentials) -> Result<Self, Diagnostic> {
        let Credentials { server, certificate_authority_data, token } = credentials;
        if !server.to_ascii_lowercase().starts_with("https://") {
            return Err(Diagnostic::new("its server in the portal does not start with https://")
                .hint("a portal's token is only sent over TLS; correct the URL in the portal"));
        }
        let cluster = json!({"server": server, "certificate-authority-data": certificate_authority_data});
        let user = json!({"token": token.expose_secret()});
        Ok(Self { config: config(tidy(&cluster, Path::new(""))?, tidy(&user, Path::new(""))?)?, user: None })
    }
}

impl<'a> Files<'a> {
    fn names(&self, section: &str) -> impl Iterator<Item = &str> {
        self.0.iter().flat_map(move |(_, file)| entries(file, section)).filter_map(|entry| entry["name"].as_str())
    }

    /// From the first file that has it.
    fn entry(&self, section: &str, name: &str) -> Result<Option<(&'a Path, Fields)>, Diagnostic> {
        for (path, file) in &self.0 {
            let mut named = entries(file, section).iter().filter(|entry| entry["name"] == name);
            let Some(entry) = named.next() else { continue };
            let about =
                |diagnostic: Diagnostic| diagnostic.about(format_args!("{section} {name} in {}", path.display()));
            if named.next().is_some() {
                return Err(about(Diagnostic::new("it is there twice").hint("remove or rename one")));
            }
            let folder = path.parent().unwrap_or(path);
            return Ok(Some((path, tidy(&entry[section], folder).map_err(about)?)));
        }
        Ok(None)
    }
}

pub fn entries<'a>(file: &'a Value, section: &str) -> &'a [Value] {
    file[format!("{section}s")].as_array().map_or(&[], Vec::as_slice)
}

pub fn read(path: &Path) -> Result<Value, Diagnostic> {
    let failed = |message| {
        Diagnostic::new(message)
            .hint("name the file with --kubeconfig or KUBECONFIG, and check it with: kubectl config view")
    };
    let bytes = fs::read(path).map_err(|error| failed(format!("cannot read {}: {error}", path.display())))?;
    // The parser's own message would quote the line, which may hold a token.
    parse(&encoding_rs::UTF_8.decode(&bytes).0)
        .ok_or_else(|| failed(format!("{} is not a valid kubeconfig", path.display())))
}

/// The first document, as in kubectl.
pub fn parse(text: &str) -> Option<Value> {
    let options = serde_saphyr::options! { duplicate_keys: DuplicateKeyPolicy::LastWins };
    let documents: Vec<Value> = serde_saphyr::from_multiple_with_options(text, options).ok()?;
    Some(documents.into_iter().next().unwrap_or_default()).filter(|file| file.is_object() || file.is_null())
}

/// An entry as Go reads it: what is empty is absent, base64 may be wrapped, and paths start at `folder`.
pub fn tidy(entry: &Value, folder: &Path) -> Result<Fields, Diagnostic> {
    let mut fields = entry.as_object().cloned().unwrap_or_default();
    fields.retain(|_, value| !value.is_null() && *value != "" && *value != false);
    let resolve = |path: &mut String| *path = folder.join(&path).to_string_lossy().into_owned();
    for (key, value) in &mut fields {
        match value {
            Value::String(data) if key.ends_with("-data") => data.retain(|c| !c.is_ascii_whitespace()),
            Value::String(path) if PATHS.contains(&key.as_str()) => resolve(path),
            Value::Object(exec) if key == "exec" => {
                exec.retain(|_, value| !value.is_null() && *value != "");
                // A bare name is looked up in PATH.
                if let Some(Value::String(command)) = exec.get_mut("command")
                    && command.contains('/')
                {
                    resolve(command);
                }
            }
            _ => {}
        }
    }
    match CONFLICTS.iter().find(|(one, other)| fields.contains_key(*one) && fields.contains_key(*other)) {
        Some((one, other)) => Err(Diagnostic::new(format!("it has both {one} and {other}")).hint("remove one of them")),
        None => Ok(fields),
    }
}

pub fn config(cluster: Fields, mut user: Fields) -> Result<Config, Diagnostic> {
    let text = |key| cluster.get(key).and_then(Value::as_str).map(str::to_owned);
    let (server, proxy) = (text("server").unwrap_or_default().to_ascii_lowercase(), text("proxy-url"));
    let is_plain = server.starts_with("http://");
    if !is_plain && !server.starts_with("https://") {
        return Err(
            Diagnostic::new("its cluster has no server that starts with https://").hint("write https://HOST:PORT")
        );
    }
    // kubectl sends no credentials without TLS.
    user.retain(|key, _| !is_plain || key == "as" || key.starts_with("as-"));
    let kubeconfig = json!({
        "current-context": "it",
        "clusters": [{"name": "it", "cluster": cluster}],
        "users": [{"name": "it", "user": user}],
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
    });
    // The message could quote a token.
    let kubeconfig: Kubeconfig = serde_json::from_value(kubeconfig)
        .map_err(|_| Diagnostic::new("its cluster or its user has a value of the wrong type"))?;
    let mut config = Config::try_from(kubeconfig).map_err(|error| Diagnostic::new(error.to_string()))?;
    // NO_PROXY has no say over a proxy-url, and HTTPS_PROXY is for TLS to other machines.
    if let Some(proxy) = proxy {
        config.proxy_url = proxy.parse().ok();
    } else if is_plain || config.cluster_url.host().is_some_and(is_loopback) {
        config.proxy_url = None;
    }
    Ok(config)
}

fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|it: std::net::IpAddr| it.is_loopback())
}
