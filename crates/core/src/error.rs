//! Why a request failed.

use std::time::Duration;

use kube::core::Status;

use crate::object::Kind;

/// Why a request failed. After `Unreachable` or `TimedOut`, a write may still have been applied.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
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
    #[error("cannot reach the hub at {host}: {cause}")]
    Unreachable {
        /// Where we tried.
        host: String,
        /// What went wrong there.
        cause: String,
    },
    /// The deadline passed.
    #[error("the hub did not answer within {0:?}")]
    TimedOut(Duration),
    /// The write was not sent.
    #[error("not written, because this replica does not lead")]
    NotLeader,
    /// The answer was not what this request returns.
    #[error("the hub's answer is unreadable: {0}")]
    Unreadable(serde_json::Error),
    /// The request could not be put together.
    #[error("invalid request")]
    Invalid(#[from] http::Error),
}

impl Error {
    /// The HTTP status, if the API server answered.
    pub(crate) fn code(&self) -> Option<u16> {
        if let Self::Refused { code, .. } = self { Some(*code) } else { None }
    }

    /// Whether the object, its namespace or its kind does not exist.
    pub fn is_not_found(&self) -> bool {
        self.code() == Some(404)
    }

    /// Whether another writer came first: a precondition failed, or the object exists already.
    pub fn is_conflict(&self) -> bool {
        self.code() == Some(409)
    }

    /// Whether the API server could not convert objects to the version that was asked for.
    pub fn is_conversion_failure(&self) -> bool {
        matches!(self, Self::Refused { message, .. } if message.contains("conversion webhook"))
    }

    pub(crate) fn refused(code: u16, body: &[u8]) -> Self {
        // A proxy in between may answer with a whole page, which is no use in a log.
        let Status { reason, message, .. } = serde_json::from_slice(body).unwrap_or_else(|_| Status {
            message: String::from_utf8_lossy(body).trim().chars().take(200).collect(),
            ..Status::default()
        });
        Self::Refused { code, reason, message }
    }
}
