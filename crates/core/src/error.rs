//! Why a request failed.

use std::time::Duration;

use kube::core::Status;

use crate::object::Kind;

/// Why a request failed. After `Unreachable` or `TimedOut`, a write may still have been applied.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The API server said no.
    #[error("the hub answered {code}: {message}")]
    Refused {
        /// The HTTP status.
        code: u16,
        /// Kubernetes' name for the cause, such as `AlreadyExists`.
        reason: String,
        /// The API server's own words.
        message: String,
    },
    /// The kind's CRD is not installed.
    #[error("the hub does not serve {0} at {version}: is its CRD installed?", version = .0.version)]
    NotServed(Kind),
    /// The connection failed.
    #[error("cannot reach the hub {0}")]
    Unreachable(String),
    /// The deadline passed.
    #[error("the hub did not answer within {0:?}")]
    TimedOut(Duration),
    /// The write was not sent.
    #[error("not written, because this replica does not lead")]
    NotLeader,
    /// The write was not sent.
    #[error("not written, because the hub was restored and is being listed again")]
    Restored,
    /// A watch ended before or after its time.
    #[error("the watch broke")]
    WatchBroke,
    /// A watch stays open and delivers nothing.
    #[error("the watch is silent while the hub has changes")]
    WatchSilent,
    /// The answer was not what this request returns.
    #[error("the hub's answer is unreadable: {0}")]
    Unreadable(serde_json::Error),
    /// The request could not be put together.
    #[error("{0}")]
    Invalid(String),
}

impl Error {
    /// The HTTP status, if the API server answered.
    pub(crate) fn code(&self) -> Option<u16> {
        if let Self::Refused { code, .. } = self { Some(*code) } else { None }
    }

    /// Whether the API server itself said that the object or its namespace does not exist.
    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Refused { code: 404, reason, .. } if reason == "NotFound")
    }

    /// Whether another writer came first: a precondition failed, or the object exists already.
    pub fn is_conflict(&self) -> bool {
        self.code() == Some(409)
    }

    /// Whether the API server could not convert objects to the version that was asked for.
    pub fn is_conversion_failure(&self) -> bool {
        matches!(self, Self::Refused { message, .. } if message.contains("conversion webhook"))
    }

    /// Whether another version of the kind may work.
    pub(crate) fn is_of_version(&self) -> bool {
        matches!(self, Self::NotServed(_)) || self.is_conversion_failure()
    }

    pub(crate) fn refused(code: u16, body: &[u8]) -> Self {
        // A proxy in between may answer with a whole page, which is no use in a log.
        let Status { mut reason, message, details, .. } =
            serde_json::from_slice(body).unwrap_or_else(|_| Status {
                message: String::from_utf8_lossy(body).trim().chars().take(200).collect(),
                ..Status::default()
            });
        // A 404 that names no object is about the path.
        if code == 404 && details.is_none_or(|details| details.name.is_empty()) {
            reason.clear();
        }
        Self::Refused { code, reason, message }
    }
}

impl From<kube::core::request::Error> for Error {
    fn from(error: kube::core::request::Error) -> Self {
        Self::Invalid(error.to_string())
    }
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Service(cause) => {
                cause.downcast().map_or_else(|other| Self::Unreachable(format!("({other})")), |ours| *ours)
            }
            kube::Error::Api(status) => {
                Self::Refused { code: status.code, reason: status.reason, message: status.message }
            }
            kube::Error::SerdeError(cause) => Self::Unreadable(cause),
            kube::Error::BuildRequest(cause) => cause.into(),
            other => Self::Unreachable(format!("({other})")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_api_servers_own_404_says_that_an_object_is_gone() {
        let cases = [
            (r#"{"kind": "Status", "reason": "NotFound", "details": {"name": "east"}, "code": 404}"#, true),
            (r#"{"kind": "Status", "reason": "NotFound", "details": {}, "code": 404}"#, false),
            (r#"{"message": "no Route matched with those values"}"#, false),
            ("404 page not found", false),
        ];
        for (body, is_gone) in cases {
            assert_eq!(Error::refused(404, body.as_bytes()).is_not_found(), is_gone, "{body}");
        }
    }
}
