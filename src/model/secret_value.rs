//! What was read from a Kubernetes Secret.

use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

use super::{FieldPath, SecretStamp, redact::Secrets};

/// One key of a Secret.
#[derive(Clone)]
pub struct SecretValue {
    pub stamp: SecretStamp,
    pub content: SecretString,
}

impl SecretValue {
    pub fn json(&self) -> Option<Value> {
        serde_json::from_str(self.content.expose_secret()).ok()
    }

    pub fn register(&self, secrets: &mut Secrets) {
        let content = self.json().unwrap_or_else(|| self.content.expose_secret().into());
        secrets.register(&FieldPath::of(&["data"]), &content, true);
    }
}
