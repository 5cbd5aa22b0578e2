//! `Placement`, for the commands.

use hubside_core::{
    object::{Kind, View, or_default},
    ocm::{PLACEMENT, Toleration},
};
use serde::Deserialize;
use serde_json::Value;

/// OCM turns these labels to [`SILENT`] when a cluster goes Unknown, whatever its taints.
const ADDON_LABEL: &str = "feature.open-cluster-management.io/addon-";
const SILENT: &str = "unreachable";

#[derive(Debug, Deserialize)]
pub(crate) struct Placement {
    #[serde(default, deserialize_with = "or_default")]
    pub(crate) spec: PlacementSpec,
}

impl View for Placement {
    const KIND: Kind = PLACEMENT;
}

#[derive(Debug, Default, Deserialize)]
pub(crate) struct PlacementSpec {
    #[serde(default, deserialize_with = "or_default")]
    pub(crate) tolerations: Vec<Toleration>,
    #[serde(default, deserialize_with = "or_default")]
    predicates: Vec<Value>,
}

impl Placement {
    /// Whether it selects on an add-on's label in a way that drops a silent cluster without any taint.
    pub(crate) fn drops_silent_clusters(&self) -> bool {
        let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
        self.spec.predicates.iter().map(|predicate| &predicate["requiredClusterSelector"]).any(|selector| {
            let mut labels = selector["labelSelector"]["matchLabels"].as_object().into_iter().flatten();
            let by_expression = |expression: &Value| {
                let admits_silent = items(&expression["values"]).contains(&SILENT.into());
                expression["key"].as_str().is_some_and(|key| key.starts_with(ADDON_LABEL))
                    && expression["operator"] == if admits_silent { "NotIn" } else { "In" }
            };
            labels.any(|(key, value)| key.starts_with(ADDON_LABEL) && value != SILENT)
                || items(&selector["labelSelector"]["matchExpressions"]).iter().any(by_expression)
                || selector["celSelector"].to_string().contains(ADDON_LABEL)
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_selector_that_refuses_an_unreachable_addon_drops_silent_clusters() {
        let key = format!("{ADDON_LABEL}mesh");
        let expression = |operator, values: &[&str]| json!({"labelSelector": {"matchExpressions": [{"key": key, "operator": operator, "values": values}]}});
        let cases = [
            (json!({"labelSelector": {"matchLabels": {&key: "available"}}}), true),
            (json!({"labelSelector": {"matchLabels": {"tier": "available"}}}), false),
            (expression("In", &["available"]), true),
            (expression("In", &["available", SILENT]), false),
            (expression("NotIn", &[SILENT]), true),
            (expression("NotIn", &["unhealthy"]), false),
            (expression("Exists", &[]), false),
            (json!({"celSelector": {"celExpressions": [format!("labels['{key}'] == 'available'")]}}), true),
        ];
        for (selector, want) in cases {
            let placement = json!({"spec": {"predicates": [{"requiredClusterSelector": selector}]}});
            assert_eq!(
                Placement::deserialize(placement).unwrap().drops_silent_clusters(),
                want,
                "{selector}"
            );
        }
    }
}
