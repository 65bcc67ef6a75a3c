//! The `oidc` auth-provider. As kubectl does, it trades the refresh token for a new ID token, and writes
//! both back: many providers take a refresh token only once, and the operator would be logged out.

use std::{
    collections::{BTreeMap, HashMap},
    fs,
    io::{self, Write},
    os::unix::fs::{MetadataExt, fchown},
    path::Path,
};

use base64::prelude::*;
use http::{Request, Uri, header};
use http_body_util::{BodyExt, Limited};
use jiff::{SignedDuration, Timestamp};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::{
    client,
    kubeconfig::{self, UserPlace},
    login::{Issued, basic},
};
use crate::{
    model::{Diagnostic, plumbing::root_cause},
    tls,
};

const EXPIRY_MARGIN: SignedDuration = SignedDuration::from_secs(10);
const MAX_ANSWER_BYTES: usize = 1024 * 1024;

type ProviderConfig = HashMap<String, String>;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Tokens {
    id: String,
    refresh: String,
}

/// What has replaced the tokens that were read, in case the file could not be written. The lock also
/// keeps two control planes that share a user from spending its refresh token twice.
static REPLACED: Mutex<BTreeMap<Tokens, Tokens>> = Mutex::const_new(BTreeMap::new());

pub(super) async fn grant(
    settings: &ProviderConfig,
    user: &UserPlace,
    refused: Option<&SecretString>,
) -> Result<Issued, Diagnostic> {
    let mut replaced = REPLACED.lock().await;
    let written = read_tokens(settings, user);
    let mut tokens = replaced.get(&written).unwrap_or(&written).clone();
    let is_current = expiry(&tokens.id).is_some_and(|expiry| Timestamp::now() < expiry);
    if !is_current || refused.is_some_and(|refused| refused.expose_secret() == tokens.id) {
        tokens = refresh(settings, &tokens.refresh).await.map_err(|why| {
            Diagnostic::new(format!("its OIDC token cannot be renewed: {why}"))
                .hint("log in again, in the way that made this kubeconfig")
        })?;
        if let Err(error) = save(user, &written, &tokens) {
            log::debug!("cannot keep the new OIDC tokens in {}: {error}", user.file.display());
        }
        replaced.insert(written, tokens.clone());
    }
    Ok(Issued { expires_at: expiry(&tokens.id), token: Some(tokens.id.into()), identity: None })
}

/// From the file as it is now, since kubectl may have renewed them meanwhile.
fn read_tokens(settings: &ProviderConfig, user: &UserPlace) -> Tokens {
    let mut file = kubeconfig::read(&user.file).unwrap_or_default();
    let at_start = json!(settings);
    let is_same_client = |now: &&mut Value| ["idp-issuer-url", "client-id"].iter().all(|key| now[key] == at_start[key]);
    let settings = settings_in(&mut file, user).filter(is_same_client).map_or(&at_start, |now| now);
    let [id, refresh] = ["id-token", "refresh-token"].map(|key| settings[key].as_str().unwrap_or_default().to_owned());
    Tokens { id, refresh }
}

fn settings_in<'a>(file: &'a mut Value, user: &UserPlace) -> Option<&'a mut Value> {
    let place = kubeconfig::entries(file, "user").iter().position(|entry| entry["name"] == user.name)?;
    file.pointer_mut(&format!("/users/{place}/user/auth-provider/config"))
}

/// Changes the two tokens in the text, and nothing else.
fn save(user: &UserPlace, old: &Tokens, new: &Tokens) -> io::Result<()> {
    let path = user.file.canonicalize()?;
    let mut text = fs::read_to_string(&path)?;
    let mut expected = kubeconfig::parse(&text).unwrap_or_default();
    let settings = settings_in(&mut expected, user).ok_or_else(|| io::Error::other("the user is gone"))?;
    for (key, old, new) in [("id-token", &old.id, &new.id), ("refresh-token", &old.refresh, &new.refresh)] {
        if !old.is_empty() {
            text = text.replace(old, new);
            settings[key] = json!(new);
        }
    }
    if kubeconfig::parse(&text) != Some(expected) {
        return Err(io::Error::other("something else in it would change too"));
    }
    let metadata = fs::metadata(&path)?;
    if metadata.permissions().readonly() {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    fchown(&file, Some(metadata.uid()), Some(metadata.gid()))?;
    file.as_file().set_permissions(metadata.permissions())?;
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    Ok(file.persist(&path).map(drop)?)
}

/// A little before the token's own `exp`.
fn expiry(id_token: &str) -> Option<Timestamp> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(id_token.split('.').nth(1)?.trim_end_matches('=')).ok()?;
    let seconds = serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_f64()?;
    Timestamp::from_second(seconds as i64).ok()?.checked_sub(EXPIRY_MARGIN).ok()
}

async fn refresh(settings: &ProviderConfig, refresh_token: &str) -> Result<Tokens, String> {
    if refresh_token.is_empty() {
        return Err("the kubeconfig has no refresh-token".into());
    }
    let setting = |key| settings.get(key).map_or("", String::as_str);
    let issuer = setting("idp-issuer-url").trim_end_matches('/');
    let discovery = Request::get(format!("{issuer}/.well-known/openid-configuration")).body(Vec::new());
    let discovery = ask(settings, discovery).await?;
    let endpoint = discovery["token_endpoint"].as_str().ok_or("the provider names no token endpoint")?;

    let (id, secret) = (setting("client-id"), setting("client-secret"));
    let post = |client: &[(&str, &str)]| {
        let grant = [("grant_type", "refresh_token"), ("refresh_token", refresh_token)];
        let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(grant).extend_pairs(client).finish();
        (Request::post(endpoint).header(header::CONTENT_TYPE, "application/x-www-form-urlencoded"), form.into_bytes())
    };
    // A provider takes the client's name in one of two places, and does not say in which.
    let [encoded_id, encoded_secret] =
        [id, secret].map(|text| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>());
    let (request, form) = post(&[]);
    let answer = match ask(
        settings,
        request.header(header::AUTHORIZATION, basic(&encoded_id, &encoded_secret)).body(form),
    )
    .await
    {
        Ok(answer) => answer,
        Err(_) => {
            let client = [("client_id", id), ("client_secret", secret)];
            let (request, form) = post(if secret.is_empty() { &client[..1] } else { &client });
            ask(settings, request.body(form)).await?
        }
    };
    Ok(Tokens {
        id: answer["id_token"].as_str().ok_or("the provider gave no ID token")?.to_owned(),
        refresh: answer["refresh_token"].as_str().unwrap_or(refresh_token).to_owned(),
    })
}

async fn ask(settings: &ProviderConfig, request: http::Result<Request<Vec<u8>>>) -> Result<Value, String> {
    let is_https = |request: &Request<_>| request.uri().scheme_str() == Some("https");
    let mut request =
        request.ok().filter(is_https).ok_or("idp-issuer-url and its token endpoint must be https:// URLs")?;
    let url = std::mem::take(request.uri_mut()).into_parts();
    *request.uri_mut() = url.path_and_query.map(Uri::from).unwrap_or_default();
    let provider = json!({
        "server": url.authority.map(|authority| format!("https://{authority}")),
        "certificate-authority": settings.get("idp-certificate-authority"),
        "certificate-authority-data": settings.get("idp-certificate-authority-data"),
    });
    let config = kubeconfig::tidy(&provider, Path::new(""))
        .and_then(|provider| kubeconfig::config(provider, Default::default()));
    let client = config.and_then(|config| client::build(&config, None)).map_err(|diagnostic| diagnostic.message)?;
    let unreachable = |error: &(dyn std::error::Error + 'static)| {
        format!("the provider cannot be reached: {}", tls::explain(error).unwrap_or_else(|| root_cause(error)))
    };
    let response = client.send(request.map(Into::into)).await.map_err(|error| unreachable(&error))?;
    if !response.status().is_success() {
        return Err(format!("the provider answers {}", response.status()));
    }
    let body =
        Limited::new(response.into_body(), MAX_ANSWER_BYTES).collect().await.map_err(|error| unreachable(&*error))?;
    serde_json::from_slice(&body.to_bytes()).map_err(|_| "the provider does not answer in JSON".into())
}
