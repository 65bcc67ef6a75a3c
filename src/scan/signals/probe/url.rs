//! A probe that is a URL.

use bytes::Bytes;
use http::{Request, Uri};

use super::{MAX_OUTPUT, flood, quoting};
use crate::web::{Client, WebError};

/// The failure names the host alone, since the rest of a URL can hold a token.
pub async fn get(client: &Client, url: Uri) -> Result<(), String> {
    let host = url.authority().map(ToString::to_string).unwrap_or_default();
    let mut request = Request::new(Bytes::new());
    *request.uri_mut() = url;
    match client.send(request, MAX_OUTPUT).await {
        Ok((status, _)) if status.is_success() => Ok(()),
        Ok((status, _)) if status.is_redirection() => {
            Err(format!("{host} answers {status}, and no redirect is followed"))
        }
        Ok((status, body)) => Err(quoting(format!("{host} answers {status}"), &body)),
        Err(WebError::NoAnswer(cause)) => Err(format!("no answer from {host}: {cause}")),
        Err(WebError::TooLong) => Err(flood()),
    }
}
