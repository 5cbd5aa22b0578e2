//! What a pod needs from a node: resources, and the nodes that it may run on.

use std::collections::BTreeMap;

use hubside_core::{
    label,
    quantity::{Family, Quantity},
};
use serde::Deserialize;
use smol_str::SmolStr;

use crate::api::{
    answer::{Answer, NodeClaim, NodeSelector, Requirements, Toleration},
    error::Error,
};

/// An amount as short as `1e999` prints as a thousand digits.
const MAX_RESOURCES: usize = 1000;

type Amounts = BTreeMap<SmolStr, Quantity>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PodSpec {
    containers: Vec<Container>,
    init_containers: Vec<Container>,
    overhead: Amounts,
    node_selector: Option<BTreeMap<String, String>>,
    tolerations: Vec<Toleration>,
    affinity: Affinity,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Container {
    resources: Resources,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resources {
    requests: Amounts,
    limits: Amounts,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Affinity {
    node_affinity: NodeAffinity,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    required: Option<NodeSelector>,
}

impl PodSpec {
    /// The answer to `InterpretReplica`, for so many of these pods.
    pub(super) fn replicas_answer(self, replicas: i32) -> Result<Answer, Error> {
        Ok(Answer::Replicas { replicas, requirements: self.requirements()? })
    }

    pub(super) fn requirements(self) -> Result<Option<Requirements>, Error> {
        let resource_request = self.resource_request()?;
        let hard_node_affinity = self.affinity.node_affinity.required;
        let claims =
            self.node_selector.is_some() || hard_node_affinity.is_some() || !self.tolerations.is_empty();
        let node_claim = claims.then(|| NodeClaim {
            hard_node_affinity,
            node_selector: self.node_selector.unwrap_or_default(),
            tolerations: self.tolerations,
        });
        Ok((claims || !resource_request.is_empty()).then(|| Requirements {
            node_claim,
            resource_request,
            ..Requirements::default()
        }))
    }

    fn resource_request(&self) -> Result<BTreeMap<String, Quantity>, Error> {
        let mut totals: BTreeMap<&str, Quantity> = BTreeMap::new();
        for (name, amount) in self.containers.iter().flat_map(Container::amounts) {
            *totals.entry(name).or_default() += &amount;
        }
        // Init containers run one at a time. Karmada counts sidecars among them.
        for (name, amount) in self.init_containers.iter().flat_map(Container::amounts) {
            let total = totals.entry(name).or_default();
            if amount > *total {
                *total = amount;
            }
        }
        for (name, amount) in self.overhead.iter().map(rounded) {
            *totals.entry(name).or_default() += &amount;
        }
        if totals.len() > MAX_RESOURCES {
            return Err(Error::Invalid(format!("a pod names more than {MAX_RESOURCES} resources")));
        }
        Ok(totals
            .into_iter()
            .filter(|(_, total)| *total > Quantity::default())
            .filter_map(|(name, total)| Some((name.to_owned(), total.in_family(family(name)?))))
            .collect())
    }
}

impl Container {
    /// A limit stands in for a missing request, as the API server would have it.
    fn amounts(&self) -> impl Iterator<Item = (&str, Quantity)> {
        let Resources { requests, limits } = &self.resources;
        requests.iter().chain(limits.iter().filter(|(name, _)| !requests.contains_key(*name))).map(rounded)
    }
}

fn rounded<'a>((name, amount): (&'a SmolStr, &Quantity)) -> (&'a str, Quantity) {
    (name, if name == "cpu" { amount.round_to_millis() } else { amount.round_to_whole() })
}

/// How a resource is printed, or `None` if Karmada does not schedule by it.
fn family(name: &str) -> Option<Family> {
    if matches!(name, "memory" | "ephemeral-storage") || name.starts_with("hugepages-") {
        return Some(Family::Binary);
    }
    // A quota must be able to name an extended resource, as `requests.<name>`.
    let is_extended =
        || name.contains('/') && !name.starts_with("requests.") && label::is_key(&format!("requests.{name}"));
    let counts = matches!(name, "cpu" | "pods")
        || name.starts_with("attachable-volumes-")
        || name.contains("kubernetes.io/")
        || is_extended();
    counts.then_some(Family::Decimal)
}
