//! A kind and an operation: what a webhook claims, and what a script answers.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::operation::Operation;

/// Prints and serializes as `apps/v1/Deployment/Retain`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Pair {
    pub(crate) api_version: String,
    pub(crate) kind: String,
    pub(crate) operation: Operation,
}

impl Pair {
    pub(crate) fn new(api_version: &str, kind: &str, operation: Operation) -> Self {
        Self { api_version: api_version.into(), kind: kind.into(), operation }
    }

    /// Another operation on the same kind.
    pub(crate) fn with(&self, operation: Operation) -> Self {
        Self { operation, ..self.clone() }
    }

    /// The API version and the kind.
    pub(crate) fn kind(&self) -> (String, String) {
        (self.api_version.clone(), self.kind.clone())
    }

    /// The API group, which may be empty, and the version.
    pub(crate) fn group_and_version(&self) -> (&str, &str) {
        self.api_version.split_once('/').unwrap_or(("", &self.api_version))
    }

    /// Whether a flag's `Deployment` or `apps/v1/Deployment`, in any letter case, means this kind.
    pub(crate) fn is_named(&self, given: &str) -> bool {
        let (api_version, kind) = given.trim().rsplit_once('/').unwrap_or((&self.api_version, given.trim()));
        api_version == self.api_version && kind.eq_ignore_ascii_case(&self.kind)
    }
}

impl From<(&str, &str, Operation)> for Pair {
    fn from((api_version, kind, operation): (&str, &str, Operation)) -> Self {
        Self::new(api_version, kind, operation)
    }
}

impl fmt::Display for Pair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.api_version, self.kind, self.operation)
    }
}

impl Serialize for Pair {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Pair {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let pair = text.rsplit_once('/').and_then(|(kind, operation)| {
            let (api_version, kind) = kind.rsplit_once('/')?;
            Some(Self::new(api_version, kind, Operation::from_name(operation)?))
        });
        pair.ok_or_else(|| de::Error::custom(format_args!("{text:?} is no API version, kind and operation")))
    }
}
