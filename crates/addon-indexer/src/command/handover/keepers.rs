//! Who else has a say in a hand-over: whoever wrote the lifecycle annotation, and the chart's admission policy.

use std::collections::BTreeMap;

use hubside_core::{
    cache::Watch,
    client::{Error, Filter},
    object::{Kind, View, or_default},
    source::Source,
};
use serde::Deserialize;
use serde_json::Value;
use smol_str::SmolStr;

use crate::api::Addon;

const LIFECYCLE_FIELD: &str = "f:addon.open-cluster-management.io/lifecycle";
/// These leave no manifest behind that would be applied again.
const BY_HAND: [&str; 3] = ["kubectl-annotate", "kubectl-edit", "kubectl-patch"];
/// On the binding of the policy that refuses the stock manager's erasing, with the lifecycle that it guards.
const KEEPS_SETTINGS: &str = "hubside.io/keeps-settings";

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    #[serde(default, deserialize_with = "or_default")]
    annotations: BTreeMap<SmolStr, Option<SmolStr>>,
    #[serde(default, deserialize_with = "or_default")]
    managed_fields: Vec<Value>,
}

#[derive(Debug, Deserialize)]
struct AddonWriters {
    metadata: Metadata,
}

impl View for AddonWriters {
    const KIND: Kind = Addon::KIND;
    const FALLBACK: Option<Kind> = Addon::FALLBACK;
    const METADATA_ONLY: bool = true;
}

#[derive(Debug, Deserialize)]
struct PolicyBinding {
    metadata: Metadata,
}

impl View for PolicyBinding {
    const KIND: Kind = Kind {
        group: "admissionregistration.k8s.io",
        version: "v1",
        name: "ValidatingAdmissionPolicyBinding",
        plural: "validatingadmissionpolicybindings",
        namespaced: false,
    };
    const METADATA_ONLY: bool = true;
}

/// The field managers that would set the add-on's lifecycle back.
pub(super) async fn of_lifecycle(source: &Source, addon: &str) -> anyhow::Result<Vec<String>> {
    let addons = source.all::<AddonWriters>().await?;
    let writers = addons.iter().filter(|found| found.key.name == addon).flat_map(|found| &found.view);
    let owners = writers
        .flat_map(|writers| &writers.metadata.managed_fields)
        .filter(|entry| entry["fieldsV1"]["f:metadata"]["f:annotations"].get(LIFECYCLE_FIELD).is_some());
    let names = owners.filter_map(|entry| entry["manager"].as_str());
    Ok(names.filter(|name| !BY_HAND.contains(name)).map(str::to_owned).collect())
}

/// Whether a policy is seen to keep the stock manager from erasing the settings of this lifecycle's installations.
pub(super) async fn keep_settings(source: &Source, lifecycle: &str) -> anyhow::Result<bool> {
    let ours = Filter { labels: "app.kubernetes.io/part-of=hubside".into(), ..Filter::default() };
    let bindings =
        match source.list::<PolicyBinding>(&Watch::of::<PolicyBinding>().filter(ours).optional()).await {
            Err(error) if matches!(error.downcast_ref(), Some(Error::Refused { code: 403, .. })) => {
                return Ok(false);
            }
            bindings => bindings?,
        };
    let mut guarded = bindings.iter().flat_map(|found| &found.view).map(|view| &view.metadata.annotations);
    Ok(guarded
        .any(|annotations| annotations.get(KEEPS_SETTINGS).and_then(Option::as_deref) == Some(lifecycle)))
}
