//! Why a request got no answer.

use std::fmt::Display;

/// The message goes to the caller. It may quote the object, so it is never logged.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    /// The request, or a field of an object in it, cannot be read.
    #[error("{0}")]
    Invalid(String),
    /// Neither a script nor native code answers this kind and operation.
    #[error("{0}")]
    Unsupported(String),
    /// A script failed, ran out of time or memory, or gave a result of the wrong form.
    #[error("{0}")]
    Script(String),
    /// There is no room for the request now. Karmada's client tries again.
    #[error("{0}")]
    Busy(String),
}

impl Error {
    pub(crate) fn invalid(cause: impl Display) -> Self {
        Self::Invalid(cause.to_string())
    }
}
