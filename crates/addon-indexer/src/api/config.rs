//! A config of an add-on. We never read the config object, and its hash is opaque to us.

use std::fmt;

use hubside_core::object::or_default;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

#[derive(Clone, Debug, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
pub(crate) struct ConfigKind {
    #[serde(default, deserialize_with = "or_default")]
    pub(crate) group: SmolStr,
    pub(crate) resource: SmolStr,
}

/// One version of a config, as `desiredConfig` and `lastAppliedConfig` hold it.
#[derive(Clone, Debug, Default, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Referent {
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "SmolStr::is_empty")]
    pub(crate) namespace: SmolStr,
    #[serde(default, deserialize_with = "or_default")]
    pub(crate) name: SmolStr,
    /// Empty until the add-on's own manager has read the config.
    #[serde(default, deserialize_with = "or_default")]
    pub(crate) spec_hash: SmolStr,
}

#[derive(Clone, Debug, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
pub(crate) struct Config {
    #[serde(flatten)]
    pub(crate) kind: ConfigKind,
    #[serde(flatten)]
    pub(crate) referent: Referent,
}

impl Config {
    /// Whether a status entry names this config, at any hash.
    pub(crate) fn is_named(&self, kind: &ConfigKind, referent: Option<&Referent>) -> bool {
        let Referent { namespace, name, .. } = &self.referent;
        self.kind == *kind
            && referent.is_some_and(|other| other.name == *name && other.namespace == *namespace)
    }

    pub(crate) fn with_hash(&self, spec_hash: SmolStr) -> Self {
        Self { kind: self.kind.clone(), referent: Referent { spec_hash, ..self.referent.clone() } }
    }
}

/// `resource.group`, as kubectl takes it.
impl fmt::Display for ConfigKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dot = if self.group.is_empty() { "" } else { "." };
        write!(f, "{}{dot}{}", self.resource, self.group)
    }
}

/// `resource/namespace/name@hash`, with the start of the hash.
impl fmt::Display for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Referent { namespace, name, spec_hash } = &self.referent;
        let slash = if namespace.is_empty() { "" } else { "/" };
        let at = if spec_hash.is_empty() { "" } else { "@" };
        write!(f, "{}/{namespace}{slash}{name}{at}{spec_hash:.8}", self.kind.resource)
    }
}
