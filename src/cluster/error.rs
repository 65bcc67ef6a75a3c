//! The ways in which a request ends badly.

use kube::core::Status;

use crate::model::{Diagnostic, redact::Secrets};

#[derive(Clone)]
pub enum Error {
    /// The API server itself says that the object does not exist.
    NotFound,
    /// The role lacks the permission.
    Forbidden(Diagnostic),
    /// A precondition failed: the object is no longer as it was read.
    Conflict,
    /// The version to list or watch from is too old.
    Expired,
    TooLarge(Diagnostic),
    Rejected(Rejection),
    /// No usable answer. A write was not carried out.
    Unavailable(TransportError),
    /// No usable answer to a write that may have been carried out.
    Uncertain(TransportError),
}

/// Validation or admission said no. The message can repeat any value of the object.
#[derive(Clone)]
pub struct Rejection(String);

/// Why there was no usable answer.
#[derive(Clone)]
pub struct TransportError {
    pub(super) diagnostic: Diagnostic,
    /// What the server said. It can repeat any value of the object.
    pub(super) said: Option<String>,
}

impl From<Diagnostic> for TransportError {
    fn from(diagnostic: Diagnostic) -> Self {
        Self { diagnostic, said: None }
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Unavailable(diagnostic.into())
    }
}

impl Rejection {
    pub(super) fn of(status: &Status) -> Self {
        // The causes say the same as the message, without the object's name, so instances group.
        let causes = status.details.iter().flat_map(|details| &details.causes);
        let causes: Vec<_> = causes.map(|cause| format!("at {}, {}", cause.field, cause.message)).collect();
        Self(if causes.is_empty() { status.message.clone() } else { causes.join("; ") })
    }

    pub fn redacted(&self, secrets: &Secrets) -> String {
        secrets.redact(&self.0)
    }
}

impl Error {
    /// The server refused a dry run because a webhook has side effects. The real request may well succeed.
    pub fn is_dry_run_unsupported(&self) -> bool {
        let Self::Rejected(Rejection(message)) = self else { return false };
        let after_name = message.strip_prefix("admission webhook \"").and_then(|rest| rest.split_once('"'));
        after_name.is_some_and(|(_, rest)| rest == " does not support dry run")
    }

    /// For a request that carried none of an object's values.
    pub fn diagnostic(&self) -> Diagnostic {
        self.redacted(&Secrets::default())
    }

    pub fn redacted(&self, secrets: &Secrets) -> Diagnostic {
        match self {
            Self::NotFound => Diagnostic::new("it does not exist"),
            Self::Conflict => Diagnostic::new("it keeps changing").hint("run it again"),
            Self::Expired => Diagnostic::new("the list expired while it was being read").hint("run it again"),
            Self::Forbidden(diagnostic) | Self::TooLarge(diagnostic) => diagnostic.clone(),
            Self::Rejected(rejection) => {
                Diagnostic::new(format!("the server refuses: {}", rejection.redacted(secrets)))
            }
            Self::Unavailable(failure) | Self::Uncertain(failure) => match &failure.said {
                Some(said) => Diagnostic {
                    message: format!("{}: {}", failure.diagnostic.message, secrets.redact(said)),
                    ..failure.diagnostic.clone()
                },
                None => failure.diagnostic.clone(),
            },
        }
    }
}
