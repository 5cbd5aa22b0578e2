//! The replies that the proxy makes itself.

use anyhow::Result;
use bytes::Bytes;
use http::{Response, StatusCode, header};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full};
use serde_json::{Value, json};

/// An error, in a body or in place of a response, closes the connection.
pub(super) type Body = BoxBody<Bytes, anyhow::Error>;

pub(super) fn refusal(code: u16, retry_after: Option<u32>) -> Result<Response<Body>> {
    let mut response = Response::builder().status(code).header(header::CONTENT_TYPE, "application/json");
    if let Some(seconds) = retry_after {
        response = response.header(header::RETRY_AFTER, seconds);
    }
    Ok(response.body(Full::from(failure(code).to_string()).map_err(Into::into).boxed())?)
}

/// The `Status` object that an API server sends with `code`.
pub(super) fn failure(code: u16) -> Value {
    let phrase = StatusCode::from_u16(code).ok().and_then(|status| status.canonical_reason());
    let reason = match code {
        410 => "Expired".to_owned(),
        500 => "InternalError".to_owned(),
        _ => phrase.unwrap_or_default().replace(' ', ""),
    };
    json!({
        "apiVersion": "v1",
        "kind": "Status",
        "metadata": {},
        "status": "Failure",
        "code": code,
        "reason": reason,
        "message": "a fault injected by the test proxy",
    })
}
