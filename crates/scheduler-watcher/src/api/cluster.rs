//! The fields of a `MemberCluster` that scheduling reads.

use std::sync::OnceLock;

use hubside_core::{
    object::or_default,
    quantity::{self, Quantity},
};
use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Deserializer};
use smol_str::{SmolStr, ToSmolStr};

use super::Condition;
use crate::api::names::{Name, NameMap};

#[derive(Debug, Default, Deserialize)]
#[serde(from = "Wire")]
pub(crate) struct Cluster {
    pub(crate) name: Name,
    pub(crate) deletion: Option<Box<Deletion>>,
    /// KubeFleet's watcher tells absent labels from empty ones.
    pub(crate) labels: Option<NameMap<Name>>,
    pub(crate) taints: Box<[Taint]>,
    pub(crate) agent: Option<Agent>,
    pub(crate) properties: NameMap<Property>,
    pub(crate) usage: Usage,
    pub(crate) namespaces: NameMap<Name>,
    pub(crate) namespace_report: NamespaceReport,
}

#[derive(Debug)]
pub(crate) struct Deletion {
    pub(crate) since: Timestamp,
    pub(crate) finalizers: Vec<Name>,
}

/// Whether `namespaces` says which namespaces the cluster has.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum NamespaceReport {
    /// The cluster does not report its namespaces.
    #[default]
    Absent,
    Present,
    /// The cluster reports them, but the object was saved at `v1`, whose schema leaves them out.
    Omitted,
}

impl Cluster {
    pub(crate) fn named(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    pub(crate) fn is_leaving(&self) -> bool {
        self.deletion.is_some()
    }

    pub(crate) fn label(&self, key: &Name) -> Option<&Name> {
        self.labels.as_ref()?.get(key)
    }
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(crate) struct Taint {
    #[serde(deserialize_with = "or_default")]
    pub(crate) key: Name,
    #[serde(deserialize_with = "or_default")]
    pub(crate) value: Name,
    #[serde(deserialize_with = "or_default")]
    pub(crate) effect: Name,
}

/// What the member agent last reported.
#[derive(Debug)]
pub(crate) struct Agent {
    pub(crate) heartbeat: Option<Timestamp>,
    pub(crate) joined: bool,
    /// `Joined` is `False`: the agent has let go of its Works.
    pub(crate) detached: bool,
    pub(crate) joined_changed: Option<Timestamp>,
    pub(crate) health: Health,
}

#[derive(Debug)]
pub(crate) enum Health {
    Unreported,
    Healthy,
    Unhealthy { since: Option<Timestamp> },
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Property {
    #[serde(deserialize_with = "text")]
    pub(crate) value: Amount,
}

/// Unlike a resource, a property is a string, and its spaces count.
fn text<'de, D: Deserializer<'de>>(from: D) -> Result<Amount, D::Error> {
    or_default(from).map(Amount::new)
}

/// KubeFleet compares properties as text, so `3` differs from `3.0`.
impl PartialEq for Property {
    fn eq(&self, other: &Self) -> bool {
        self.value.text == other.value.text
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Usage {
    #[serde(deserialize_with = "or_default")]
    pub(crate) capacity: NameMap<Amount>,
    #[serde(deserialize_with = "or_default")]
    pub(crate) allocatable: NameMap<Amount>,
    #[serde(deserialize_with = "or_default")]
    pub(crate) available: NameMap<Amount>,
}

/// A quantity as written, so that one we cannot parse spoils only the selectors that read it.
#[derive(Debug, Default, Deserialize)]
#[serde(from = "WireAmount")]
pub(crate) struct Amount {
    pub(crate) text: SmolStr,
    /// Parsed when a selector first reads it, as thousands may read the same one.
    parsed: OnceLock<Box<Result<Number, quantity::Error>>>,
}

#[derive(Debug)]
pub(crate) struct Number {
    pub(crate) exact: Quantity,
    /// What the scheduler scores with. It is infinite if the quantity overflows.
    pub(crate) float: f64,
}

impl Amount {
    fn new(text: SmolStr) -> Self {
        Self { text, parsed: OnceLock::new() }
    }

    pub(crate) fn number(&self) -> Result<&Number, &quantity::Error> {
        let parse = || self.text.parse().map(|exact: Quantity| Number { float: exact.to_f64(), exact });
        Result::as_ref(self.parsed.get_or_init(|| Box::new(parse())))
    }
}

/// Resources compare by value, so `4` equals `4000m`.
impl PartialEq for Amount {
    fn eq(&self, other: &Self) -> bool {
        let value = |amount: &Self| amount.text.parse::<Quantity>().ok();
        self.text == other.text || value(self).is_some_and(|one| Some(one) == value(other))
    }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a quantity")]
enum WireAmount {
    Text(SmolStr),
    Number(serde_json::Number),
    Null,
}

impl From<WireAmount> for Amount {
    fn from(wire: WireAmount) -> Self {
        Self::new(match wire {
            WireAmount::Text(text) => text.trim().into(),
            WireAmount::Number(number) => number.to_smolstr(),
            WireAmount::Null => "0".into(),
        })
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Wire {
    api_version: Option<SmolStr>,
    metadata: Metadata,
    spec: Option<Spec>,
    #[serde(default, deserialize_with = "or_default")]
    status: Status,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    name: Name,
    labels: Option<NameMap<Name>>,
    deletion_timestamp: Option<Timestamp>,
    #[serde(default, deserialize_with = "or_default")]
    finalizers: Vec<Name>,
}

#[derive(Deserialize)]
struct Spec {
    taints: Option<Box<[Taint]>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    conditions: Option<Vec<Condition>>,
    #[serde(rename = "agentStatus")]
    agents: Option<Vec<WireAgent>>,
    properties: Option<NameMap<Property>>,
    resource_usage: Option<Usage>,
    namespaces: Option<NameMap<Name>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WireAgent {
    r#type: Option<SmolStr>,
    #[serde(default, deserialize_with = "or_default")]
    conditions: Vec<Condition>,
    last_received_heartbeat: Option<Timestamp>,
}

impl From<WireAgent> for Agent {
    fn from(wire: WireAgent) -> Self {
        let health = match Condition::find(&wire.conditions, "Healthy") {
            None => Health::Unreported,
            Some(healthy) if healthy.holds() => Health::Healthy,
            Some(healthy) => Health::Unhealthy { since: healthy.last_transition_time },
        };
        let joined = Condition::find(&wire.conditions, "Joined");
        Self {
            heartbeat: wire.last_received_heartbeat,
            joined: joined.is_some_and(Condition::holds),
            detached: joined.is_some_and(Condition::fails),
            joined_changed: joined.and_then(|joined| joined.last_transition_time),
            health,
        }
    }
}

impl From<Wire> for Cluster {
    fn from(Wire { api_version, metadata, spec, status }: Wire) -> Self {
        let mut agents = status.agents.into_iter().flatten();
        let conditions = status.conditions.unwrap_or_default();
        let is_v1 = api_version.is_some_and(|version| version.ends_with("/v1"));
        let namespace_report = match Condition::find(&conditions, "NamespaceCollectionSucceeded") {
            None => NamespaceReport::Absent,
            Some(_) if is_v1 && status.namespaces.is_none() => NamespaceReport::Omitted,
            Some(_) => NamespaceReport::Present,
        };
        Self {
            name: metadata.name,
            deletion: metadata
                .deletion_timestamp
                .map(|since| Box::new(Deletion { since, finalizers: metadata.finalizers })),
            labels: metadata.labels,
            taints: spec.and_then(|spec| spec.taints).unwrap_or_default(),
            agent: agents.find(|agent| agent.r#type.as_deref() == Some("MemberAgent")).map(Agent::from),
            properties: status.properties.unwrap_or_default(),
            usage: status.resource_usage.unwrap_or_default(),
            namespaces: status.namespaces.unwrap_or_default(),
            namespace_report,
        }
    }
}
