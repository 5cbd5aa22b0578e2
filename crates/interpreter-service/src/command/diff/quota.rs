//! Finds the quotas that our requirements would overflow. Karmada then denies every change of the workload.

use std::collections::BTreeMap;

use hubside_core::{
    client::{Client, Error, Filter},
    object::{Kind, View},
    quantity::Quantity,
};
use serde::Deserialize;

use super::compare::Finding;

type Amounts = BTreeMap<String, Quantity>;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Quota {
    spec: Spec,
    status: Status,
}

impl View for Quota {
    const KIND: Kind = Kind {
        group: "policy.karmada.io",
        version: "v1alpha1",
        name: "FederatedResourceQuota",
        plural: "federatedresourcequotas",
        namespaced: true,
    };
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Spec {
    overall: Amounts,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    overall_used: Amounts,
}

/// A sentence for each resource of each quota that would overflow.
pub(super) async fn overflows(
    client: &Client,
    filter: &Filter,
    findings: &[Finding],
) -> Result<Vec<String>, Error> {
    let mut growth = BTreeMap::<_, f64>::new();
    for finding in findings {
        let Some(resource) = finding.field.strip_prefix("replicaRequirements.resourceRequest.") else {
            continue;
        };
        let amount = |value| Quantity::deserialize(value).map_or(0.0, |amount| amount.to_f64());
        *growth.entry((&*finding.object.namespace, resource)).or_default() +=
            (amount(&finding.answer) - amount(&finding.recorded)) * finding.placed_replicas;
    }
    if growth.is_empty() {
        return Ok(Vec::new());
    }
    let mut overflows = Vec::new();
    for object in client.list::<Quota>(filter).await?.objects {
        let Ok(Quota { spec, status }) = &object.view else { continue };
        for (resource, limit) in &spec.overall {
            let name = resource.strip_prefix("requests.").unwrap_or(resource);
            let more = growth.get(&(&*object.key.namespace, name)).copied().unwrap_or_default();
            let used = status.overall_used.get(resource).map_or(0.0, Quantity::to_f64);
            // Thousandths are as fine as Karmada counts, and rounding to them drops the error of a double.
            let needed = ((used + more) * 1000.0).round() / 1000.0;
            if more > 0.0 && needed > (limit.to_f64() * 1000.0).round() / 1000.0 {
                overflows.push(format!(
                    "the FederatedResourceQuota {} would overflow: {resource} {needed} of {limit}. \
                     Raise it first, or Karmada denies changes to these workloads",
                    object.key
                ));
            }
        }
    }
    Ok(overflows)
}
