//! The annotations of an add-on that steer its rollout. They leave its spec alone, and outlast a failover.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Not,
};

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use smol_str::SmolStr;

use crate::api::Config;

const PAUSED: &str = "hubside.io/paused";
const RECORD: &str = "hubside.io/rollout-record";

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(from = "Annotations")]
pub(crate) struct Steering {
    pub(crate) is_paused: bool,
    pub(crate) ignores_health: bool,
    pub(crate) undoes_on_halt: bool,
    /// An annotation that does not parse counts as none, and is replaced.
    pub(crate) record: Record,
}

/// What no other object says about a rollout, by the `NAMESPACE/NAME` of its placement.
pub(crate) type Record = BTreeMap<SmolStr, Notes>;

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Notes {
    /// The last known good configs, if the status cannot list them, as after one was removed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) known_good: Vec<Config>,
    /// The fields below hold only while these are the placement's configs.
    pub(crate) configs: Vec<Config>,
    #[serde(skip_serializing_if = "Not::not")]
    pub(crate) undone: bool,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) skipped: BTreeSet<SmolStr>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) lost: BTreeMap<SmolStr, Loss>,
}

/// A cluster that went offline before its soak had ended. It may since have lost its decision and its installation.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(crate) struct Loss {
    /// Its deadline counts from this.
    pub(crate) since: Timestamp,
    /// `None` if it had left its placement before we saw it.
    pub(crate) group: Option<Group>,
}

/// A decision group. Groups go in the order of their indexes.
#[derive(Clone, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub(crate) struct Group {
    pub(crate) index: u32,
    pub(crate) name: SmolStr,
}

impl Notes {
    pub(crate) fn is_empty(&self) -> bool {
        self.known_good.is_empty() && !self.undone && self.skipped.is_empty() && self.lost.is_empty()
    }
}

/// The merge patch that pauses an add-on, stores its record, or both.
pub(crate) fn patch(is_paused: Option<bool>, record: Option<&Record>) -> Value {
    let paused = is_paused.map(|is_paused| (PAUSED, json!(is_paused.then_some("true"))));
    let text = |record: &Record| (!record.is_empty()).then(|| json!(record).to_string());
    let record = record.map(|record| (RECORD, json!(text(record))));
    json!({ "metadata": { "annotations": paused.into_iter().chain(record).collect::<Value>() } })
}

#[derive(Deserialize)]
struct Annotations {
    #[serde(rename = "hubside.io/paused")]
    paused: Option<SmolStr>,
    #[serde(rename = "hubside.io/health-gate")]
    health_gate: Option<SmolStr>,
    #[serde(rename = "hubside.io/on-halt")]
    on_halt: Option<SmolStr>,
    #[serde(rename = "hubside.io/rollout-record")]
    record: Option<String>,
}

impl From<Annotations> for Steering {
    fn from(Annotations { paused, health_gate, on_halt, record }: Annotations) -> Self {
        let says = |value: &SmolStr, word: &str| value.trim().eq_ignore_ascii_case(word);
        Self {
            is_paused: paused.is_some_and(|value| !says(&value, "false")),
            ignores_health: health_gate.is_some_and(|value| says(&value, "false")),
            undoes_on_halt: on_halt.is_some_and(|value| says(&value, "undo")),
            record: record.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default(),
        }
    }
}
