//! What the portal says about a control plane.

use std::sync::Arc;

use secrecy::SecretString;

pub struct ControlPlaneRow {
    pub name: Arc<str>,
    /// As they are stored, which may be encrypted.
    pub credentials: Option<SecretString>,
}

/// What it takes to log in to a control plane.
pub struct Credentials {
    pub server: String,
    pub certificate_authority_data: Option<String>,
    pub token: SecretString,
}
