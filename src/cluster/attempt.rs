//! What a failed attempt means: whether to try again, and what to tell the operator.

use std::time::Duration;

use http::Method;
use kube::core::Status;

use super::{Cluster, Error, Rejection, discovery, error::TransportError, transport::Request};
use crate::{
    model::{Diagnostic, plumbing::root_cause},
    tls,
};

/// What one request may spend on failures, and the price of each kind.
pub(super) const PATIENCE: u32 = 12;
const THROTTLED: u32 = 1;
pub(super) const BROKEN: u32 = 3;
pub(super) const TIMED_OUT: u32 = 6;

/// How one attempt failed.
pub(super) enum AttemptError {
    Final(Error),
    Retryable { failure: TransportError, price: u32, may_have_arrived: bool, retry_after: Option<Duration> },
}

impl Cluster {
    pub(super) fn unreachable(&self, error: &(dyn std::error::Error + 'static)) -> AttemptError {
        let cause = root_cause(error);
        log::debug!("{}: {cause}", self.name);
        if let Some(why) = tls::explain(error) {
            return self.bad_credentials(&format!("cannot be connected to: {why}"));
        }
        let diagnostic = self.diagnostic(&format!("cannot be reached: {cause}"));
        let failure = diagnostic.hint("check that it is up, and that its server URL is right").into();
        AttemptError::Retryable { failure, price: BROKEN, may_have_arrived: true, retry_after: None }
    }

    fn bad_credentials(&self, what: &str) -> AttemptError {
        AttemptError::Final(Error::Unavailable(
            self.down.trip(self.diagnostic(what).hint(&self.credentials_hint).into()),
        ))
    }

    /// `status` is absent where something other than the API server has answered.
    pub(super) fn refusal(
        &self,
        request: &Request,
        code: u16,
        status: Option<Status>,
        retry_after: Option<Duration>,
    ) -> AttemptError {
        let status = match (code, status) {
            // A webhook or a policy picks its own code, and that says nothing about the server.
            (_, Some(status)) if is_denial(&status) => {
                self.note_answer();
                return AttemptError::Final(Error::Rejected(Rejection::of(&status)));
            }
            (401, _) => return self.bad_credentials("refuses the credentials (401), which are wrong or have expired"),
            (429, _) => {
                let diagnostic =
                    self.diagnostic("keeps asking to slow down (429)").hint("try later, or lower --concurrency");
                return AttemptError::Retryable {
                    failure: diagnostic.into(),
                    price: THROTTLED,
                    may_have_arrived: false,
                    retry_after,
                };
            }
            (500.., status) => {
                let diagnostic =
                    self.diagnostic(&format!("answers {code}")).hint("check the API server and its webhooks");
                // Admission comes before storage.
                let may_have_arrived = !status.as_ref().is_some_and(|it| it.message.contains("failed calling webhook"));
                let failure = TransportError { diagnostic, said: status.map(|status| status.message) };
                return AttemptError::Retryable { failure, price: BROKEN, may_have_arrived, retry_after };
            }
            (404, _) if discovery::is_root(&request.path) => return AttemptError::Final(Error::NotFound),
            (_, None) => return AttemptError::Final(self.not_kubernetes(&format!("a {code} page")).into()),
            (_, Some(status)) => status,
        };
        self.note_answer();
        let details = status.details.as_ref();
        let is_admission = details.is_some_and(|details| !details.causes.is_empty());
        AttemptError::Final(match code {
            410 => Error::Expired,
            _ if is_admission => Error::Rejected(Rejection::of(&status)),
            404 if details.is_some_and(|details| !details.name.is_empty()) => Error::NotFound,
            404 => self.not_kubernetes("a 404 that names no object").into(),
            403 if request.method == Method::GET || status.message.contains(" cannot ") || details.is_none() => {
                let diagnostic =
                    Diagnostic::new(format!("the credentials for {} may not {}", self.name, request.action));
                Error::Forbidden(diagnostic.hint("add that to their role; reconcile check lists what is needed"))
            }
            // A JSON Patch whose test fails gives a 422 with no cause.
            409 | 422 => Error::Conflict,
            _ => Error::Rejected(Rejection::of(&status)),
        })
    }

    pub(super) fn diagnostic(&self, what: &str) -> Diagnostic {
        Diagnostic::new(format!("{} ({}) {what}", self.name, self.server))
    }

    pub(super) fn not_kubernetes(&self, what: &str) -> Diagnostic {
        self.diagnostic(&format!("answers with {what}, not as a Kubernetes API server would"))
            .hint("check its server URL, and any proxy or gateway in front of it")
    }
}

/// A webhook that cannot be reached is an outage, and reads "Internal error occurred: failed calling webhook".
fn is_denial(status: &Status) -> bool {
    let message = &status.message;
    message.starts_with("admission webhook \"")
        || (message.contains("ValidatingAdmissionPolicy '") && message.contains(" denied request"))
}

pub(super) fn retryable(failure: TransportError, price: u32) -> AttemptError {
    AttemptError::Retryable { failure, price, may_have_arrived: true, retry_after: None }
}
