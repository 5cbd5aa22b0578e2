//! A reference to objects that must be propagated along with another, and Karmada's rules for it.

use std::collections::BTreeMap;

use hubside_core::label;
use serde::{Deserialize, Serialize};

/// Sorts by API version, kind, namespace and name.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Dependency {
    pub(crate) api_version: String,
    pub(crate) kind: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) namespace: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) label_selector: Option<LabelSelector>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct LabelSelector {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) match_labels: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) match_expressions: Vec<Expression>,
}

/// One condition of a node selector or a label selector.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Expression {
    pub(crate) key: String,
    pub(crate) operator: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) values: Vec<String>,
}

impl Dependency {
    /// A reference by name to an object of the core group.
    pub(crate) fn core(kind: &str, namespace: &str, name: &str) -> Self {
        Self {
            api_version: "v1".into(),
            kind: kind.into(),
            namespace: namespace.into(),
            name: name.into(),
            label_selector: None,
        }
    }

    /// Says why Karmada would refuse this entry, if it would.
    pub(crate) fn validate(&self) -> Result<(), String> {
        if self.api_version.is_empty() || self.kind.is_empty() {
            return Err("a dependency needs an apiVersion and a kind".into());
        }
        match &self.label_selector {
            Some(selector) => {
                selector.validate().map_err(|cause| format!("a dependency's selector: {cause}"))
            }
            None if self.name.is_empty() => Err("a dependency needs a name or a labelSelector".into()),
            None => Ok(()),
        }
    }
}

impl LabelSelector {
    fn validate(&self) -> Result<(), String> {
        for (key, value) in &self.match_labels {
            label::check(key, "In", [value.as_str()])?;
        }
        for Expression { key, operator, values } in &self.match_expressions {
            label::check(key, operator, values.iter().map(String::as_str))?;
        }
        Ok(())
    }
}
