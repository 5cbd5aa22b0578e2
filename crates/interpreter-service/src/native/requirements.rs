//! What a pod needs from a node: resources, and the nodes that it may run on.

use std::collections::BTreeMap;

use hubside_core::{
    label,
    quantity::{Family, Quantity},
};
use serde::Deserialize;
use serde_json::value::RawValue;
use smol_str::SmolStr;

use crate::api::{
    answer::{Answer, NodeClaim, NodeSelector, Requirements, Toleration},
    error::Error,
    fix::{Fix, Fixes},
    go_json,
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
    /// This and the next are read only by `pod-requirements`, so without that fix a wrong type is no error.
    resources: Option<Box<RawValue>>,
    priority_class_name: Option<Box<RawValue>>,
    node_selector: Option<BTreeMap<String, String>>,
    tolerations: Vec<Toleration>,
    affinity: Affinity,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    resources: Resources,
    restart_policy: Option<Box<RawValue>>,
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
    pub(super) fn replicas_answer(self, replicas: i32, fixes: Fixes) -> Result<Answer, Error> {
        Ok(Answer::Replicas { replicas, requirements: self.requirements(fixes)? })
    }

    pub(super) fn requirements(self, fixes: Fixes) -> Result<Option<Requirements>, Error> {
        let resource_request = self.resource_request(fixes.has(Fix::PodRequirements))?;
        // Karmada sends the class only under a feature gate, which a webhook cannot see. It does no harm without.
        let class = self.priority_class_name.filter(|_| fixes.has(Fix::PodRequirements));
        let priority_class_name = class.map(|json| go_json::read(&json, "priorityClassName")).transpose()?;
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
            priority_class_name: priority_class_name.unwrap_or_default(),
            ..Requirements::default()
        }))
    }

    /// Karmada takes a sidecar for an ordinary init container, and ignores pod-level resources.
    /// With `as_scheduler`, both count as kube-scheduler counts them.
    fn resource_request(&self, as_scheduler: bool) -> Result<BTreeMap<String, Quantity>, Error> {
        let pod_level = self.resources.as_deref().filter(|_| as_scheduler);
        let pod_level: Option<Resources> =
            pod_level.map(|json| go_json::read_any_case(json, "the pod's resources")).transpose()?;
        let mut totals: BTreeMap<&str, Quantity> = BTreeMap::new();
        let is_sidecar = |container: &&Container| as_scheduler && container.is_sidecar();
        let running = self.containers.iter().chain(self.init_containers.iter().filter(is_sidecar));
        for (name, amount) in running.flat_map(Container::amounts) {
            *totals.entry(name).or_default() += &amount;
        }
        // Init containers run one at a time, each beside the sidecars that started before it.
        let mut started: BTreeMap<&str, Quantity> = BTreeMap::new();
        for container in &self.init_containers {
            for (name, mut amount) in container.amounts() {
                if let Some(sidecars) = started.get(name) {
                    amount += sidecars;
                }
                if is_sidecar(&container) {
                    started.insert(name, amount.clone());
                }
                let total = totals.entry(name).or_default();
                if amount > *total {
                    *total = amount;
                }
            }
        }
        if let Some(pod_level) = &pod_level {
            apply_pod_level(pod_level, &mut totals);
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

/// Lets the pod's own amounts of CPU, memory and huge pages stand in for its containers' totals.
fn apply_pod_level<'a>(pod: &'a Resources, totals: &mut BTreeMap<&'a str, Quantity>) {
    let is_huge_pages = |name: &str| name.starts_with("hugepages-");
    let is_supported =
        |(name, _): &(&str, Quantity)| matches!(*name, "cpu" | "memory") || is_huge_pages(name);
    // The API server fills in a missing request: from the containers if they have one, else from the limit.
    // Huge pages cannot be overcommitted, so they always take the limit.
    for (name, limit) in pod.limits.iter().map(rounded).filter(is_supported) {
        if is_huge_pages(name) || !totals.contains_key(name) {
            totals.insert(name, limit);
        }
    }
    totals.extend(pod.requests.iter().map(rounded).filter(is_supported));
}

impl Container {
    /// Whether this init container keeps running beside the others.
    fn is_sidecar(&self) -> bool {
        self.restart_policy.as_ref().is_some_and(|policy| policy.get() == r#""Always""#)
    }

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
