//! A control plane's credentials as the portal stores them: plain, or each value encrypted by
//! django-fernet-encrypted-fields.

use std::{num::NonZeroU32, sync::OnceLock};

use base64::prelude::*;
use fernet::Fernet;
use ring::pbkdf2;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Map, Value};

use crate::{
    config::Encryption,
    model::{Credentials, Diagnostic},
};

const ROUNDS: NonZeroU32 = NonZeroU32::new(100_000).unwrap();
/// Fernet's version byte and the leading zeros of its timestamp.
const ENCRYPTED_PREFIX: &str = "gAAAAA";
const SHAPE: &str = r#"store {"server": ..., "certificate-authority-data": ..., "token": ...} in the portal, or set control_planes.NAME.context in the config file"#;

/// Every pair of secret and salt. A key is derived when it is first needed, since that is slow.
pub struct Keyring(Vec<(SecretString, SecretString, OnceLock<Fernet>)>);

impl Keyring {
    pub fn new(Encryption { secret_keys, salt_keys }: &Encryption) -> Self {
        let pairs = secret_keys.iter().flat_map(|secret| salt_keys.iter().map(move |salt| (secret, salt)));
        Self(pairs.map(|(secret, salt)| (secret.clone(), salt.clone(), OnceLock::new())).collect())
    }

    /// Derives the key that is tried first. It blocks.
    pub fn prepare(&self) {
        if let Some((secret, salt, key)) = self.0.first() {
            key.get_or_init(|| derive(secret, salt));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn open(&self, column: &SecretString) -> Result<Credentials, Diagnostic> {
        // The parser's own message could quote the token.
        let stored: Map<String, Value> = serde_json::from_str(column.expose_secret())
            .map_err(|_| Diagnostic::new("its credentials in the portal are not a JSON object").hint(SHAPE))?;
        let optional = |key| match stored.get(key).and_then(Value::as_str).map(str::trim) {
            None | Some("") => Ok(None),
            Some(text) if text.starts_with(ENCRYPTED_PREFIX) => self.decrypt(text).map(Some),
            Some(text) => Ok(Some(text.to_owned())),
        };
        let required = |key| {
            optional(key)?
                .ok_or_else(|| Diagnostic::new(format!("its credentials in the portal have no {key}")).hint(SHAPE))
        };
        Ok(Credentials {
            server: required("server")?,
            certificate_authority_data: optional("certificate-authority-data")?,
            token: required("token")?.into(),
        })
    }

    fn decrypt(&self, token: &str) -> Result<String, Diagnostic> {
        let mut keys = self.0.iter().map(|(secret, salt, key)| key.get_or_init(|| derive(secret, salt)));
        let plain = keys.find_map(|key| key.decrypt(token).ok());
        plain.map(|bytes| String::from_utf8_lossy(&bytes).trim().to_owned()).ok_or_else(|| {
            Diagnostic::new(match self.is_empty() {
                true => "its credentials are encrypted, and the secret key or the salt key is not set",
                false => "its credentials cannot be decrypted: the secret key or the salt key is wrong",
            })
            .hint(
                "set RECONCILE_SECRET_KEY and RECONCILE_SALT_KEY to the portal's SECRET_KEY and SALT_KEY, \
                 or list old and new keys under encryption: in the config file",
            )
        })
    }
}

fn derive(secret: &SecretString, salt: &SecretString) -> Fernet {
    let [secret, salt] = [secret, salt].map(|text| text.expose_secret().as_bytes());
    let mut key = [0; 32];
    pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, ROUNDS, salt, secret, &mut key);
    Fernet::new(&BASE64_URL_SAFE.encode(key)).expect("32 bytes are a Fernet key")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_the_django_library_encrypted_opens_with_any_pair_of_the_listed_keys() {
        let sample = std::fs::read("tests/data/portal/encrypted-credentials.json").unwrap();
        let sample: Value = serde_json::from_slice(&sample).unwrap();
        let keys = |key: &str| vec!["newer".into(), sample[key].as_str().unwrap().into()];
        let keyring = Keyring::new(&Encryption { secret_keys: keys("secret_key"), salt_keys: keys("salt_key") });

        let opened = keyring.open(&sample["stored"].to_string().into()).unwrap();

        assert_eq!(opened.server, sample["plain"]["server"]);
        assert_eq!(opened.certificate_authority_data.unwrap(), sample["plain"]["certificate-authority-data"]);
        assert_eq!(opened.token.expose_secret(), sample["plain"]["token"]);
    }
}
