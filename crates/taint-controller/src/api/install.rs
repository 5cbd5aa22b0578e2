//! Our own Deployment, and the admission policy that goes by it.

use hubside_core::object::{Kind, View, or_default};
use serde::Deserialize;
use smol_str::SmolStr;

const POLICY: Kind = Kind {
    group: "admissionregistration.k8s.io",
    version: "v1",
    name: "ValidatingAdmissionPolicy",
    plural: "validatingadmissionpolicies",
    namespaced: false,
};
pub(crate) const SERVICE_ACCOUNT: Kind =
    Kind { group: "", version: "v1", name: "ServiceAccount", plural: "serviceaccounts", namespaced: true };
pub(crate) const ROLE_BINDING: Kind = Kind {
    group: "rbac.authorization.k8s.io",
    name: "ClusterRoleBinding",
    plural: "clusterrolebindings",
    ..POLICY
};

#[derive(Debug, Deserialize)]
pub(crate) struct Deployment {
    spec: serde_json::Value,
    #[serde(default)]
    status: serde_json::Value,
}

impl View for Deployment {
    const KIND: Kind = Kind { group: "apps", name: "Deployment", plural: "deployments", ..SERVICE_ACCOUNT };
}

impl Deployment {
    pub(crate) fn has_ready_replica(&self) -> bool {
        self.status["readyReplicas"].as_u64().is_some_and(|ready| ready > 0)
    }

    pub(crate) fn is_dry_run(&self) -> bool {
        let args = self.spec["template"]["spec"]["containers"][0]["args"].as_array();
        args.into_iter().flatten().any(|arg| arg == "--dry-run" || arg == "--dry-run=true")
    }
}

#[derive(Debug, Deserialize)]
pub(crate) struct Policy {
    pub(crate) spec: PolicySpec,
}

impl View for Policy {
    const KIND: Kind = POLICY;
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PolicySpec {
    pub(crate) param_kind: ParamKind,
    pub(crate) match_conditions: Vec<MatchCondition>,
}

#[derive(Debug, Default, Deserialize)]
pub(crate) struct ParamKind {
    pub(crate) kind: SmolStr,
}

#[derive(Debug, Deserialize)]
pub(crate) struct MatchCondition {
    pub(crate) expression: String,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Binding {
    pub(crate) metadata: BindingMetadata,
    pub(crate) spec: BindingSpec,
}

impl View for Binding {
    const KIND: Kind = Kind {
        name: "ValidatingAdmissionPolicyBinding",
        plural: "validatingadmissionpolicybindings",
        ..POLICY
    };
}

#[derive(Debug, Deserialize)]
pub(crate) struct BindingMetadata {
    #[serde(default, deserialize_with = "or_default")]
    pub(crate) annotations: BindingAnnotations,
}

#[derive(Debug, Default, Deserialize)]
pub(crate) struct BindingAnnotations {
    /// The shard that its `objectSelector` was made from.
    #[serde(default, rename = "hubside.io/cluster-selector")]
    pub(crate) cluster_selector: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct BindingSpec {
    pub(crate) policy_name: SmolStr,
    pub(crate) validation_actions: Vec<SmolStr>,
    pub(crate) param_ref: ParamRef,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct ParamRef {
    pub(crate) namespace: SmolStr,
    pub(crate) name: SmolStr,
}
