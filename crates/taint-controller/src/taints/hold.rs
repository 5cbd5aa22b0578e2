//! Why a cluster's taints differ from those that OCM would give it.

use std::fmt;

use k8s_openapi::jiff::Timestamp;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Hold {
    pub(crate) flag: &'static str,
    /// What the flag does here, as the rest of a sentence that begins with it.
    pub(crate) does: &'static str,
    pub(crate) since: Option<Timestamp>,
    /// `None` if time alone does not end the hold.
    pub(crate) until: Option<Timestamp>,
}

impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.flag, self.does)?;
        match (self.until, self.since) {
            (Some(until), _) => write!(f, " until {until:.0}"),
            (None, Some(since)) => write!(f, ", since {since:.0}"),
            (None, None) => Ok(()),
        }
    }
}
